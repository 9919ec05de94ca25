//! Identifies a turn with an id that is equal on every machine.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};

/// The id of a turn, formatted as `9e01ab3c`, or as `9e01ab3c.2` for the third turn of a record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Anchor {
    /// The first 32 bits of the record's line id.
    pub record: u32,
    /// The index of the turn in its record.
    pub turn: u32,
}

impl Anchor {
    /// Splits `hit`, such as `3f2a9c1d:9e01ab3c`, into a session id and an optional anchor.
    pub fn split_hit(hit: &str) -> (&str, Option<Self>) {
        let hit = hit.trim();
        if let Some((session_id, suffix)) = hit.rsplit_once(':')
            && let Ok(anchor) = suffix.parse()
        {
            return (session_id, Some(anchor));
        }
        (hit, None)
    }
}

impl From<Anchor> for u64 {
    fn from(anchor: Anchor) -> Self {
        Self::from(anchor.turn) << 32 | Self::from(anchor.record)
    }
}

impl From<u64> for Anchor {
    fn from(number: u64) -> Self {
        Self { record: number as u32, turn: (number >> 32) as u32 }
    }
}

impl fmt::Display for Anchor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:08x}", self.record)?;
        if self.turn > 0 { write!(f, ".{}", self.turn) } else { Ok(()) }
    }
}

impl FromStr for Anchor {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (record, turn) = text.split_once('.').unwrap_or((text, "0"));
        Ok(Self { record: u32::from_str_radix(record, 16)?, turn: turn.parse()? })
    }
}

impl Serialize for Anchor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
