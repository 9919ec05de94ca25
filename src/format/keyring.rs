//! The encryption keys of a remote, and the recipients that can decrypt them.

#![allow(deprecated, reason = "the age command in today's distributions reads only these keys")]

use std::fmt;
use std::io::{Read, Write};
use std::str::FromStr;

use age::secrecy::ExposeSecret;
use age::x25519::Identity;
use age::{Decryptor, Encryptor};

use super::Membership;
use crate::error::{Context, Error, Result};
use crate::manifest::Recipient;

/// The keys of one remote. The text form is an age identity file, with the recipients in comments.
#[derive(Clone)]
pub struct Keyring {
    /// The keys, oldest first. Never empty. New segments are encrypted for the last key.
    identities: Vec<Identity>,
    membership: Membership,
}

impl Keyring {
    /// The file name, in the root of an encrypted remote's tree.
    pub const FILE: &str = "keys.age";

    /// Returns a keyring with a new random key and no recipients.
    pub fn generate_keys() -> Self {
        Self { identities: vec![Identity::generate()], membership: Membership::default() }
    }

    /// Returns the recipients that can decrypt the keyring.
    pub fn membership(&self) -> &Membership {
        &self.membership
    }

    /// Replaces the membership. If a recipient is removed, adds a key that this recipient cannot
    /// read.
    pub fn set_membership(&mut self, membership: Membership) {
        if !self.membership.recipients.is_subset(&membership.recipients) {
            self.identities.push(Identity::generate());
        }
        self.membership = membership;
    }

    /// Returns whether the keyring has all keys of `earlier`, which proves that the keyring's
    /// author had those keys.
    pub fn contains_keys_of(&self, earlier: &Self) -> bool {
        let is_same_key = |(key, earlier_key): (&Identity, &Identity)| {
            key.to_string().expose_secret() == earlier_key.to_string().expose_secret()
        };
        self.identities.len() >= earlier.identities.len()
            && self.identities.iter().zip(&earlier.identities).all(is_same_key)
    }

    /// Encrypts the keyring for its recipients.
    pub fn wrap_keys(&self) -> Result<Vec<u8>> {
        let parse = |key: &String| {
            key.parse().map_err(|()| Error::failed(format!("`{key}` is not a public key")))
        };
        let recipients =
            self.membership.recipients.iter().map(parse).collect::<Result<Vec<Recipient>>>()?;
        // The manifest's list is not mixed, but other machines may have added keys.
        if Recipient::are_mixed(&recipients) {
            let message =
                "the remote's recipients and the manifest's mix post-quantum and classic keys";
            return Err(Error::failed(message)
                .hint("use only `age1pq1…` keys on every machine, or none of them"));
        }
        encrypt(recipients.iter().map(Recipient::key), self.to_string().as_bytes())
    }

    /// Decrypts `wrapped`, an output of [`Self::wrap_keys`], with a recipient's private `keys`.
    pub fn unwrap_keys(
        wrapped: &[u8],
        keys: &[Box<dyn age::Identity + Send + Sync>],
    ) -> Result<Self> {
        String::from_utf8_lossy(&decrypt(keys.iter().map(|key| &**key as _), wrapped)?).parse()
    }

    pub(super) fn encrypt(&self, plaintext: &[u8]) -> Result<Vec<u8>> {
        let newest_key = self.identities.last().map(Identity::to_public);
        encrypt(newest_key.iter().map(|key| key as _), plaintext)
    }

    pub(super) fn decrypt(&self, ciphertext: &[u8]) -> Result<Vec<u8>> {
        decrypt(self.identities.iter().rev().map(|key| key as _), ciphertext)
    }

    /// Returns the HMAC key for paths. It is the oldest key, so that key rotation does not change a
    /// stream's directory.
    pub(super) fn get_naming_key(&self) -> Vec<u8> {
        self.identities[0].to_string().expose_secret().into()
    }
}

impl fmt::Display for Keyring {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.membership)?;
        for key in &self.identities {
            writeln!(formatter, "{}", key.to_string().expose_secret())?;
        }
        Ok(())
    }
}

impl FromStr for Keyring {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let identities =
            text.lines().filter(|line| !line.starts_with('#')).map(|line| line.parse().ok());
        let identities = identities.collect::<Option<Vec<_>>>().filter(|keys| !keys.is_empty());
        let identities =
            identities.ok_or_else(|| Error::failed("the keyring has an invalid key, or no key"))?;
        Ok(Self { identities, membership: Membership::parse(text) })
    }
}

fn encrypt<'a>(
    recipients: impl Iterator<Item = &'a dyn age::Recipient>,
    plaintext: &[u8],
) -> Result<Vec<u8>> {
    let encryptor = Encryptor::with_recipients(recipients)
        .map_err(Error::failed)
        .context(|| "cannot encrypt")?;
    let mut ciphertext = encryptor
        .wrap_output(Vec::with_capacity(plaintext.len() + plaintext.len() / 1024 + 512))?;
    ciphertext.write_all(plaintext)?;
    Ok(ciphertext.finish()?)
}

fn decrypt<'a>(
    identities: impl Iterator<Item = &'a dyn age::Identity>,
    ciphertext: &[u8],
) -> Result<Vec<u8>> {
    let reader =
        Decryptor::new_buffered(ciphertext).and_then(|decryptor| decryptor.decrypt(identities));
    let mut plaintext = Vec::with_capacity(ciphertext.len());
    reader.map_err(Error::failed)?.read_to_end(&mut plaintext)?;
    Ok(plaintext)
}
