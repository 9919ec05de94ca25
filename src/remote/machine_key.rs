//! Selects or generates this machine's private key, for `init --encrypt`.

use std::path::{Path, PathBuf};

use super::identity::Identity;
use crate::error::Result;
use crate::manifest::{Environment, Recipient};

const SSH_KEY_PATH: &str = ".ssh/id_ed25519";
/// The manifest's directory is often in a public repository of dotfiles, and the data directory is
/// safe to delete, so neither can hold a private key.
const GENERATED_KEY_PATH: &str = ".ssh/chronicle.agekey";

/// A private key that unattended runs can use.
pub struct MachineKey {
    /// The file with the private key.
    pub path: PathBuf,
    /// The public key of each private key in the file. The list is not empty.
    pub public_keys: Vec<Recipient>,
    /// Whether the file was just generated.
    pub is_new: bool,
}

impl MachineKey {
    /// Returns the first usable key of: `configured_path`, a key that was generated earlier, the
    /// default SSH key, and a new key. No file is overwritten.
    pub fn select_key(configured_path: Option<&Path>, env: &Environment) -> Result<Self> {
        let generated_path = env.home().join(GENERATED_KEY_PATH);
        if let Some(Ok(key)) = configured_path.map(Self::read_file) {
            return Ok(key);
        }
        if generated_path.symlink_metadata().is_ok() {
            return Self::read_file(&generated_path);
        }
        // The other machines that share the manifest expect their keys at `configured_path` too.
        if configured_path != Some(&generated_path)
            && let Ok(key) = Self::read_file(&env.home().join(SSH_KEY_PATH))
        {
            return Ok(key);
        }
        let public_keys = Identity::generate_file(&generated_path)?.derive_public_keys()?;
        Ok(Self { path: generated_path, public_keys, is_new: true })
    }

    /// Returns the public key to list as a recipient.
    pub fn get_public_key(&self) -> &Recipient {
        &self.public_keys[0]
    }

    /// Returns whether the key can decrypt what is encrypted for `recipients`.
    pub fn is_among(&self, recipients: &[Recipient]) -> bool {
        let listed = Vec::from_iter(recipients.iter().map(Recipient::to_string));
        self.public_keys.iter().any(|key| listed.contains(&key.to_string()))
    }

    /// Returns the value for `encryption.identity`, with `~` so that it suits other machines too.
    pub fn format_identity(&self, env: &Environment) -> String {
        match self.path.strip_prefix(env.home()) {
            Ok(relative) => format!("~/{}", relative.display()),
            Err(_) => self.path.display().to_string(),
        }
    }

    fn read_file(path: &Path) -> Result<Self> {
        let public_keys = Identity::read_file(path)?.derive_public_keys()?;
        Ok(Self { path: path.to_owned(), public_keys, is_new: false })
    }
}
