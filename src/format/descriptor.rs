//! The file that identifies a tree as chronicle's, and declares its format version.

use serde::{Deserialize, Serialize};

use super::Format;
use crate::error::{Error, Result};

const FORMAT: u32 = Format::CURRENT.0;

/// The content of `chronicle.json`.
#[derive(Serialize, Deserialize)]
pub struct Descriptor {
    format: u32,
}

impl Default for Descriptor {
    fn default() -> Self {
        Self { format: FORMAT }
    }
}

impl Descriptor {
    /// The file name, in the root of the tree.
    pub const FILE: &str = "chronicle.json";

    /// A larger file of that name is not a descriptor.
    pub const MAX_BYTES: usize = 64 << 10;

    /// Parses `bytes`, or returns `None` if they are not a descriptor. Fails for a newer format.
    pub fn parse(bytes: &[u8]) -> Result<Option<Self>> {
        match serde_json::from_slice::<Self>(bytes) {
            Ok(Self { format }) if format > FORMAT => {
                let cause = format!(
                    "format {format} is not supported; the latest supported format is {FORMAT}"
                );
                Err(Error::failed(cause).hint("upgrade chronicle on this machine"))
            }
            parsed => Ok(parsed.ok()),
        }
    }

    /// Returns whether the descriptor declares the format that this release writes.
    pub fn is_current(&self) -> bool {
        self.format == FORMAT
    }

    /// Returns the content of the file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(format!("{}\n", serde_json::to_string_pretty(self)?).into_bytes())
    }
}
