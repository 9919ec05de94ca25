//! The version number of the stored format.

use serde::{Deserialize, Serialize};

/// A version of the stored format. The default is 1, whose headers have no `format` key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Format(pub u32);

impl Format {
    /// The format that this release writes.
    pub const CURRENT: Self = Self(2);
}

impl Default for Format {
    fn default() -> Self {
        Self(1)
    }
}
