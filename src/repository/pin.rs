//! The keyring that this machine trusts for one remote (trust on first use).

use std::collections::{BTreeMap, BTreeSet};

use git2::Oid;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::format::Keyring;

#[derive(Clone)]
pub struct Pin {
    /// The wrapped keyring that `keyring` was read from.
    pub blob: Oid,
    pub keyring: Keyring,
    /// `None` until the remote has accepted all recipient changes that the manifest requires.
    pub applied: Option<AppliedList>,
    /// Whether version 0.1 wrote the pin. That version omits unknown keyring comments.
    pub is_legacy: bool,
}

/// The manifest's recipients at the last time that the remote had accepted all resulting changes.
#[derive(Clone)]
pub struct AppliedList {
    pub listed: BTreeSet<String>,
    /// The keys that this manifest has stopped listing, each with its generation at that time.
    pub dropped: BTreeMap<String, u32>,
}

#[derive(Serialize, Deserialize)]
struct PinJson {
    blob: String,
    keyring: String,
    applied: Option<BTreeSet<String>>,
    dropped: Option<BTreeMap<String, u32>>,
}

impl Pin {
    pub fn from_json(bytes: &[u8]) -> Result<Self> {
        let json: PinJson = serde_json::from_slice(bytes)?;
        let keyring: Keyring = json.keyring.parse()?;
        let is_legacy = json.dropped.is_none();
        let applied = json.applied.map(|listed| {
            // A legacy pin has no `dropped`: version 0.1 allows adding any removed key that is not
            // in `listed`.
            let unlisted = keyring.membership().removed.difference(&listed);
            let dropped =
                json.dropped.unwrap_or_else(|| unlisted.map(|key| (key.clone(), 0)).collect());
            AppliedList { listed, dropped }
        });
        Ok(Self { blob: Oid::from_str(&json.blob)?, keyring, applied, is_legacy })
    }

    pub fn to_json(&self) -> Result<Vec<u8>> {
        let applied = self.applied.as_ref();
        let json = PinJson {
            blob: self.blob.to_string(),
            keyring: self.keyring.to_string(),
            applied: applied.map(|applied| applied.listed.clone()),
            dropped: Some(applied.map(|applied| applied.dropped.clone()).unwrap_or_default()),
        };
        Ok(serde_json::to_vec(&json)?)
    }
}
