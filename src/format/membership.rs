//! The recipients of an encrypted remote, which are stored as comments in `keys.age`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::digest::compute_digest;

const RECIPIENT: &str = "# recipient: ";
const REMOVED: &str = "# removed: ";
const GENERATION: &str = "# generation: ";
const LISTED: &str = "# listed: ";

/// The recipients of a keyring, and the change history that lets machines agree on them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Membership {
    /// The public keys that the keyring is encrypted for.
    pub recipients: BTreeSet<String>,
    /// The public keys that were removed, so that an outdated manifest does not add them again.
    pub removed: BTreeSet<String>,
    /// The number of times that each public key was added again after a removal. This count orders
    /// the removals and additions of different remotes.
    generations: BTreeMap<String, u32>,
    /// For each private key's id, the fingerprints of the recipients that its manifest has listed.
    listed_by: BTreeMap<String, BTreeSet<String>>,
}

impl Membership {
    /// Reads the comments of a keyring, and ignores all other lines.
    pub(super) fn parse(text: &str) -> Self {
        let mut membership = Self::default();
        for line in text.lines() {
            if let Some(key) = line.strip_prefix(RECIPIENT) {
                membership.recipients.insert(key.to_owned());
            } else if let Some(key) = line.strip_prefix(REMOVED) {
                membership.removed.insert(key.to_owned());
            } else if let Some((generation, key)) = split_comment(line, GENERATION) {
                membership.raise_generation(key, generation.parse().unwrap_or_default());
            } else if let Some((identity_id, fingerprints)) = split_comment(line, LISTED) {
                let fingerprints = fingerprints.split(' ').map(String::from).collect();
                membership.listed_by.insert(identity_id.to_owned(), fingerprints);
            }
        }
        membership
    }

    /// Makes `key` a recipient.
    pub fn add_recipient(&mut self, key: &str) {
        self.removed.remove(key);
        self.recipients.insert(key.to_owned());
    }

    /// Records `key` as removed, whether or not it is a recipient.
    pub fn remove_recipient(&mut self, key: &str) {
        self.recipients.remove(key);
        self.removed.insert(key.to_owned());
    }

    /// Returns the number of times that `key` was added again after a removal.
    pub fn get_generation(&self, key: &str) -> u32 {
        self.generations.get(key).copied().unwrap_or_default()
    }

    /// Sets the generation of `key`, unless it is higher already.
    pub fn raise_generation(&mut self, key: &str, generation: u32) {
        if generation > self.get_generation(key) {
            self.generations.insert(key.to_owned(), generation);
        }
    }

    /// Records that the machine with the private key `identity_id` has listed `key`.
    pub fn record_listed_key(&mut self, identity_id: &str, key: &str) {
        let fingerprints = self.listed_by.entry(identity_id.to_owned()).or_default();
        fingerprints.insert(compute_fingerprint(key));
    }

    /// Returns whether any listed key is recorded for `identity_id`.
    pub fn has_identity(&self, identity_id: &str) -> bool {
        self.listed_by.contains_key(identity_id)
    }

    /// Returns whether the machine with the private key `identity_id` has ever listed `key`.
    pub fn has_listed_key(&self, identity_id: &str, key: &str) -> bool {
        let Some(fingerprints) = self.listed_by.get(identity_id) else { return false };
        fingerprints.contains(&compute_fingerprint(key))
    }
}

impl fmt::Display for Membership {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for key in &self.recipients {
            writeln!(formatter, "{RECIPIENT}{key}")?;
        }
        for key in &self.removed {
            writeln!(formatter, "{REMOVED}{key}")?;
        }
        for (key, generation) in &self.generations {
            writeln!(formatter, "{GENERATION}{generation} {key}")?;
        }
        for (identity_id, fingerprints) in &self.listed_by {
            let fingerprints: Vec<&str> = fingerprints.iter().map(String::as_str).collect();
            writeln!(formatter, "{LISTED}{identity_id} {}", fingerprints.join(" "))?;
        }
        Ok(())
    }
}

/// Returns the first word after `prefix`, and the rest of `line`.
fn split_comment<'a>(line: &'a str, prefix: &str) -> Option<(&'a str, &'a str)> {
    line.strip_prefix(prefix)?.split_once(' ')
}

/// Returns a short name for `key`, because a post-quantum key has about 2,000 characters.
fn compute_fingerprint(key: &str) -> String {
    format!("{:016x}", compute_digest([key.as_bytes()]))
}
