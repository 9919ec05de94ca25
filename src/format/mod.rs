//! The stored format: headers, line ids, branches, versions and tombstones. It does no I/O.
//!
//! `docs/format.md` specifies the bytes and their invariants.

mod annotations;
mod branches;
mod bundle;
mod codec;
mod decisions;
mod descriptor;
mod extracted_blob;
mod forks;
mod format_version;
mod group_id;
mod header;
mod keyring;
mod membership;
mod position;
#[cfg(test)]
mod property_config;
mod segment;
mod segment_lines;
mod side_decision;
mod stream;
mod superseded;
mod title;
mod tombstone;
mod tombstone_matching;
mod versions;
mod writer_id;

pub use self::annotations::Annotations;
pub use self::branches::{Branch, build_branches};
pub use self::bundle::{Bundle, BundleFile};
pub use self::codec::SegmentCodec;
pub use self::decisions::{Decisions, SideState};
pub use self::descriptor::Descriptor;
pub use self::extracted_blob::{extract_blobs, inline_blobs, is_extracted_blob};
pub use self::forks::{Affinity, Forks};
pub use self::format_version::Format;
pub use self::group_id::SessionGroupId;
pub use self::header::{Base, Header, Rewrite, Version};
pub use self::keyring::Keyring;
pub use self::membership::Membership;
pub use self::position::{Chain, LineId, Position};
pub use self::segment::{MAX_SEGMENT_BYTES, SEGMENT_SIZE, Segment};
pub use self::segment_lines::SegmentLines;
pub use self::side_decision::SideDecision;
pub use self::stream::{Stream, is_group_record};
pub use self::superseded::{remove_superseded, remove_superseded_on_any_machine};
pub use self::title::{Title, TitleSource};
pub use self::tombstone::Tombstone;
pub use self::versions::Versions;
pub use self::writer_id::WriterId;
