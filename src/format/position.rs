//! Line ids. Each id is a hash of the line and the conversation lines before it, so machines derive
//! equal ids for equal history.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::digest::{ContentHash, compute_digest};

/// The id of one line at one position. It is odd for a metadata line, and even for a conversation
/// line.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(into = "ContentHash", from = "ContentHash")]
pub struct LineId(pub(crate) u64);

impl LineId {
    /// Returns whether the id belongs to a conversation line.
    pub fn is_conversation_line(self) -> bool {
        self.0.is_multiple_of(2)
    }

    /// Returns the id of the first metadata line with `identity` that follows this line.
    pub fn derive_metadata_id(self, identity: u64) -> Self {
        Self(self.derive_next_id(identity).0 | 1)
    }

    /// Returns the id of the next repeat of this metadata line.
    pub fn to_next_repeat(self) -> Self {
        Self(self.0.wrapping_add(2))
    }

    /// Returns whether `self` and `other` identify repeats of one metadata line.
    pub fn is_repeat_of(self, other: Self) -> bool {
        /// Two unrelated ids differ by less than this distance with a probability of 2^-31.
        const MAX_DISTANCE: u64 = 1 << 32;
        !self.is_conversation_line()
            && !other.is_conversation_line()
            && self.0.abs_diff(other.0) < MAX_DISTANCE
    }

    /// Returns the id of the conversation line with `identity` that follows this line.
    pub fn derive_next_id(self, identity: u64) -> Self {
        Self(compute_digest([&self.0.to_be_bytes()[..], &identity.to_be_bytes()]) & !1)
    }
}

impl fmt::Display for LineId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        ContentHash::from(*self).fmt(formatter)
    }
}

impl FromStr for LineId {
    type Err = std::num::ParseIntError;

    fn from_str(hex: &str) -> Result<Self, Self::Err> {
        ContentHash::from_str(hex).map(Self::from)
    }
}

impl From<LineId> for ContentHash {
    fn from(line_id: LineId) -> Self {
        Self(line_id.0)
    }
}

impl From<ContentHash> for LineId {
    fn from(hash: ContentHash) -> Self {
        Self(hash.0)
    }
}

/// A position in a conversation. The default is the start.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Position {
    /// The number of conversation lines before the position.
    pub line: u32,
    /// The id of the last conversation line before the position.
    #[serde(rename = "mark")]
    pub line_id: LineId,
}

impl Position {
    /// Returns the position after the line `line_id`. A metadata line does not change the position.
    pub fn advance_past(self, line_id: LineId) -> Self {
        if line_id.is_conversation_line() {
            Self { line: self.line.saturating_add(1), line_id }
        } else {
            self
        }
    }
}

/// The state at the end of a file, from which the next line's id is derived.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Chain {
    /// The id of the file's first conversation line, which changes only if the file is rewritten.
    pub generation: LineId,
    /// The position after the last conversation line.
    pub position: Position,
    /// The ids of the metadata lines after `position`.
    #[serde(rename = "bookkeeping")]
    pub metadata_lines: HashSet<LineId>,
    /// The latest repeat's id for each metadata line's first id, so that a repeat needs no search.
    #[serde(skip)]
    repeats: HashMap<LineId, LineId>,
}

impl Chain {
    /// Returns the id of the file's next line, which has `identity`.
    pub fn derive_line_id(&mut self, identity: u64, is_conversation_line: bool) -> LineId {
        if is_conversation_line {
            return self.position.line_id.derive_next_id(identity);
        }
        let first = self.position.line_id.derive_metadata_id(identity);
        let repeat = self.repeats.entry(first).or_insert(first);
        while self.metadata_lines.contains(repeat) {
            *repeat = repeat.to_next_repeat();
        }
        *repeat
    }

    /// Replaces each line id that is a key of `new_line_ids` with its value.
    pub fn replace_line_ids(&mut self, new_line_ids: &HashMap<LineId, LineId>) {
        let replace = |line_id: &LineId| *new_line_ids.get(line_id).unwrap_or(line_id);
        self.generation = replace(&self.generation);
        self.position.line_id = replace(&self.position.line_id);
        self.metadata_lines = self.metadata_lines.iter().map(replace).collect();
        self.repeats.clear();
    }

    /// Advances the chain past the line `line_id`.
    pub fn push(&mut self, line_id: LineId) {
        if !line_id.is_conversation_line() {
            self.metadata_lines.insert(line_id);
            return;
        }
        if self.position.line == 0 {
            self.generation = line_id;
        }
        self.position = self.position.advance_past(line_id);
        self.metadata_lines.clear();
        self.repeats.clear();
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::format::property_config::create_seeded_config;

    fn append_line(chain: &mut Chain, identity: u64, is_conversation_line: bool) -> LineId {
        let line_id = chain.derive_line_id(identity, is_conversation_line);
        chain.push(line_id);
        line_id
    }

    /// Segments store these values. A change to them would fork every archived session.
    #[test]
    fn line_ids_match_test_vectors() {
        let mut chain = Chain::default();
        for (identity, is_conversation_line, expected) in [
            (7, false, "6bae426822df52cb"),
            (1, true, "7c3ccd10bb7ec37a"),
            (7, false, "3dbdcc9319e4ff3b"),
            (7, false, "3dbdcc9319e4ff3d"),
            (2, true, "e7709da82e21eece"),
            (7, false, "31cfb8532d2b647b"),
        ] {
            assert_eq!(
                append_line(&mut chain, identity, is_conversation_line).to_string(),
                expected
            );
        }
        assert_eq!(chain.generation.to_string(), "7c3ccd10bb7ec37a");
        let json = serde_json::to_string(&chain.position).unwrap();
        assert_eq!(json, r#"{"line":2,"mark":"e7709da82e21eece"}"#);
    }

    #[test]
    fn repeat_wraps_at_largest_line_id() {
        assert_eq!(LineId(u64::MAX).to_next_repeat(), LineId(1));
    }

    proptest! {
        #![proptest_config(create_seeded_config())]

        #[test]
        fn metadata_lines_do_not_affect_conversation_line_ids(
            lines in vec((0..4u64, any::<bool>()), 0..30),
        ) {
            let mut chain = Chain::default();
            let mut conversation_chain = Chain::default();
            for (identity, is_conversation_line) in lines {
                let line_id = append_line(&mut chain, identity, is_conversation_line);
                prop_assert_eq!(line_id.is_conversation_line(), is_conversation_line);
                if is_conversation_line {
                    prop_assert_eq!(line_id, append_line(&mut conversation_chain, identity, true));
                }
                prop_assert_eq!(chain.position, conversation_chain.position);
            }
        }

        #[test]
        fn metadata_repeats_have_distinct_related_ids(identities in vec(0..3u64, 0..20)) {
            let mut chain = Chain::default();
            let mut earlier_lines = Vec::new();
            for identity in identities {
                let line_id = append_line(&mut chain, identity, false);
                for &(earlier_identity, earlier_id) in &earlier_lines {
                    prop_assert_ne!(line_id, earlier_id);
                    prop_assert_eq!(line_id.is_repeat_of(earlier_id), identity == earlier_identity);
                }
                earlier_lines.push((identity, line_id));
            }
        }

        #[test]
        fn deserialized_chain_derives_same_ids(lines in vec((0..3u64, any::<bool>()), 0..30)) {
            let mut chain = Chain::default();
            for (identity, is_conversation_line) in lines {
                let json = serde_json::to_string(&chain).unwrap();
                let mut restored: Chain = serde_json::from_str(&json).unwrap();
                let expected = append_line(&mut chain, identity, is_conversation_line);
                prop_assert_eq!(restored.derive_line_id(identity, is_conversation_line), expected);
            }
        }

        #[test]
        fn line_id_round_trips_through_text(value in any::<u64>()) {
            prop_assert_eq!(LineId(value).to_string().parse(), Ok(LineId(value)));
        }
    }
}
