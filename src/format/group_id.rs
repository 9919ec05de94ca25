//! The id that a session shares with its forks, and the fork ids that are derived from it.

use std::fmt;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::LineId;
use crate::digest::compute_digest;

/// Identifies a session with all its forks and sidecars, or one project's memory.
///
/// A fork's id is a version 8 UUID that ends in its session group id, so a machine that has lost
/// its store and state can derive the session group from the file name.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(into = "String", try_from = "String")]
pub struct SessionGroupId(pub(crate) i64);

impl SessionGroupId {
    /// The UUID's variant takes the two highest bits.
    const ID_MASK: u64 = u64::MAX >> 2;

    /// Derives the group id by hashing `name`.
    pub fn from_name(name: &str) -> Self {
        Self((compute_digest([name.as_bytes()]) & Self::ID_MASK) as i64)
    }

    /// Returns the group id for the `id` of a session or a fork.
    pub fn from_session_id(id: &str) -> Self {
        Self::from_fork_id(id).unwrap_or_else(|| Self::from_name(id))
    }

    /// Returns the group id that `id` contains, or `None` if `id` is not a fork id.
    pub fn from_fork_id(id: &str) -> Option<Self> {
        let number = u128::from_str_radix(&id.replace('-', ""), 16).ok()?;
        let group_id = Self((number as u64 & Self::ID_MASK) as i64);
        (group_id.format_uuid((number >> 80) as u64) == id).then_some(group_id)
    }

    /// Returns the id that every machine derives for the side that starts with `fork_line`.
    pub fn derive_fork_id(self, fork_line: LineId) -> String {
        self.format_uuid(fork_line.0 >> 16)
    }

    /// Returns the candidate ids for the branch whose first line after the fork is `first`, in
    /// order of preference.
    pub fn derive_fork_ids(self, first: LineId) -> impl Iterator<Item = String> {
        (0..).map(move |attempt| self.format_uuid(first.0.wrapping_add(attempt << 16) >> 16))
    }

    fn format_uuid(self, branch: u64) -> String {
        let checksum = compute_digest([&branch.to_be_bytes()[..], &self.0.to_be_bytes()]) & 0xfff;
        let version = 8;
        let variant = 1 << 63;
        Uuid::from_u64_pair(branch << 16 | version << 12 | checksum, self.0 as u64 | variant)
            .to_string()
    }
}

impl fmt::Display for SessionGroupId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

impl From<SessionGroupId> for String {
    fn from(group_id: SessionGroupId) -> Self {
        group_id.to_string()
    }
}

impl TryFrom<String> for SessionGroupId {
    type Error = std::num::ParseIntError;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        Ok(Self((u64::from_str_radix(&hex, 16)? & Self::ID_MASK) as i64))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::prelude::*;

    use super::*;
    use crate::format::property_config::create_seeded_config;

    /// Segment headers and file names store these values.
    #[test]
    fn ids_match_test_vectors() {
        let group_id = SessionGroupId::from_session_id("session");
        assert_eq!(group_id.to_string(), "3f3af1ecebbd1410");
        let fork_ids: Vec<_> =
            group_id.derive_fork_ids(LineId(0x0123_4567_89ab_cdee)).take(2).collect();
        assert_eq!(
            fork_ids,
            ["01234567-89ab-8b60-bf3a-f1ecebbd1410", "01234567-89ac-8a60-bf3a-f1ecebbd1410"]
        );
    }

    #[test]
    fn rejects_malformed_fork_ids() {
        let group_id = SessionGroupId::from_name("session");
        let fork_id = group_id.derive_fork_ids(LineId(0)).next().unwrap();
        let wrong_checksum = fork_id.replacen('0', "1", 1);
        for id in
            ["", "session", &fork_id.to_uppercase(), &fork_id.replace('-', ""), &wrong_checksum]
        {
            assert_eq!(SessionGroupId::from_fork_id(id), None, "{id}");
        }
    }

    proptest! {
        #![proptest_config(create_seeded_config())]

        #[test]
        fn fork_ids_are_distinct_and_round_trip(name in ".{0,40}", first in any::<u64>()) {
            let group_id = SessionGroupId::from_name(&name);
            let fork_ids: HashSet<_> = group_id.derive_fork_ids(LineId(first)).take(4).collect();
            prop_assert_eq!(fork_ids.len(), 4);
            for fork_id in fork_ids {
                prop_assert_eq!(Uuid::parse_str(&fork_id).unwrap().get_version_num(), 8);
                prop_assert_eq!(SessionGroupId::from_fork_id(&fork_id), Some(group_id));
                prop_assert_eq!(SessionGroupId::from_session_id(&fork_id), group_id);
            }
        }

        #[test]
        fn random_uuid_is_not_fork_id(bytes in any::<[u8; 16]>()) {
            let id = uuid::Builder::from_random_bytes(bytes).into_uuid().to_string();
            prop_assert_eq!(SessionGroupId::from_fork_id(&id), None);
        }

        #[test]
        fn group_id_round_trips_through_text(name in ".{0,40}") {
            let group_id = SessionGroupId::from_name(&name);
            prop_assert_eq!(SessionGroupId::try_from(group_id.to_string()), Ok(group_id));
        }
    }
}
