//! This machine's private key, from the file that `encryption.identity` names.

#![allow(deprecated, reason = "most users' keys are not post-quantum")]

use std::fmt::Display;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use age::secrecy::ExposeSecret;

use super::recipient_lines::{format_recipient_lines, format_recipients_key};
use crate::digest::compute_digest;
use crate::disk::{self, AtomicFile};
use crate::error::{Context, Error, Result};
use crate::format::Keyring;
use crate::manifest::{Recipient, Remote};

/// The text of a private key file.
pub struct Identity {
    path: PathBuf,
    text: String,
}

enum ParsedIdentity {
    Ssh(Box<age::ssh::Identity>),
    Age(age::IdentityFile<age::NoCallbacks>),
}

impl Identity {
    /// Reads the file at `path`. The error for a missing file is temporary, because a timer can
    /// start a run before a secret manager has decrypted the file.
    pub fn read_file(path: &Path) -> Result<Self> {
        let text = fs::read_to_string(path).map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => create_missing_key_error(path),
            _ => create_key_error(path, cause),
        })?;
        let text = text.trim_start_matches('\u{feff}').trim().replace("\r\n", "\n") + "\n";
        Ok(Self { path: path.to_owned(), text })
    }

    /// Writes a new age key to `path`, with mode 0600. Fails if `path` exists.
    ///
    /// The key is not post-quantum, so that it can share a list with other machines' SSH keys.
    pub fn generate_file(path: &Path) -> Result<Self> {
        let key = age::x25519::Identity::generate();
        let text =
            format!("# public key: {}\n{}\n", key.to_public(), key.to_string().expose_secret());
        let write_file = || -> io::Result<()> {
            let mut temp_file = AtomicFile::new(path)?;
            temp_file.file.write_all(text.as_bytes())?;
            temp_file.create_target()?;
            disk::flush_parent(path)
        };
        write_file().context(|| format!("cannot write the key {}", path.display()))?;
        Ok(Self { path: path.to_owned(), text })
    }

    /// Returns the id of this key in `keys.age`. The id does not depend on the store or the host
    /// name.
    pub fn compute_id(&self) -> String {
        let key_text: String = self.text.lines().filter(|line| !line.starts_with('#')).collect();
        format!("{:016x}", compute_digest([b"identity id".as_slice(), key_text.as_bytes()]))
    }

    /// Returns the public key of each private key in the file. The list is not empty.
    pub fn derive_public_keys(&self) -> Result<Vec<Recipient>> {
        let public_keys = match self.parse_text()? {
            ParsedIdentity::Ssh(key) => Vec::from_iter((*key).try_into().map(Recipient::Ssh)),
            ParsedIdentity::Age(file) => {
                let mut lines = Vec::new();
                file.write_recipients_file(&mut lines).map_err(|_| self.create_invalid_error())?;
                String::from_utf8_lossy(&lines).lines().flat_map(str::parse).collect()
            }
        };
        if public_keys.is_empty() { Err(self.create_invalid_error()) } else { Ok(public_keys) }
    }

    /// Decrypts `wrapped`, which is the content of a `keys.age` for `remote`.
    pub fn unwrap_keyring(&self, wrapped: &[u8], remote: &Remote) -> Result<Keyring> {
        let result = Keyring::unwrap_keys(wrapped, &self.parse_keys()?).context(|| {
            let path = self.path.display();
            format!("the key {path} is not among its recipients, so nothing was fetched or pushed")
        });
        result.or_else(|error| {
            let public_keys = self.derive_public_keys()?;
            let lines = format_recipient_lines(&format_recipients_key(remote), &public_keys[..1]);
            Err(error.hint(format!(
                "add this line to every machine's manifest, and run chronicle on a machine that has access\n{lines}"
            )))
        })
    }

    fn parse_keys(&self) -> Result<Vec<Box<dyn age::Identity + Send + Sync>>> {
        match self.parse_text()? {
            ParsedIdentity::Ssh(key) => Ok(vec![key]),
            ParsedIdentity::Age(file) => {
                let keys = file.into_identities().ok().filter(|keys| !keys.is_empty());
                keys.ok_or_else(|| self.create_invalid_error())
            }
        }
    }

    fn parse_text(&self) -> Result<ParsedIdentity> {
        match age::ssh::Identity::from_buffer(self.text.as_bytes(), None) {
            Ok(key @ age::ssh::Identity::Unencrypted(_)) => Ok(ParsedIdentity::Ssh(Box::new(key))),
            Ok(_) => {
                let cause = "the key has a passphrase, or age does not support its type";
                Err(create_key_error(&self.path, cause))
            }
            Err(_) => age::IdentityFile::from_buffer(self.text.as_bytes())
                .map(ParsedIdentity::Age)
                .map_err(|_| self.create_invalid_error()),
        }
    }

    fn create_invalid_error(&self) -> Error {
        let cause = if self.text.contains("AGE-PLUGIN-") {
            "the key needs an age plugin, and plugins are not supported"
        } else {
            "the file is not a private key"
        };
        create_key_error(&self.path, cause)
    }
}

fn create_missing_key_error(path: &Path) -> Error {
    let path = path.display();
    Error::retry(format!("the key {path} does not exist")).hint(
        "if sops-nix or agenix provides the file, a later run will find it; otherwise correct \
         `encryption.identity`, or run `chronicle init --encrypt` to get a key",
    )
}

fn create_key_error(path: &Path, cause: impl Display) -> Error {
    let path = path.display();
    Error::failed(format!("cannot use the key {path}, so nothing was fetched or pushed: {cause}"))
        .hint("set `encryption.identity` to an age or SSH private key without a passphrase")
}
