//! Identifies the machine that wrote a segment.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::digest::{ContentHash, compute_digest};

/// A digest of a machine's name and home directory. It distinguishes machines that share a name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct WriterId(pub ContentHash);

impl WriterId {
    /// Derives the id of the machine with `machine_name` and `home`.
    pub fn new(machine_name: &str, home: &Path) -> Self {
        Self(ContentHash(compute_digest([
            machine_name.as_bytes(),
            home.as_os_str().as_encoded_bytes(),
        ])))
    }
}

impl fmt::Display for WriterId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
