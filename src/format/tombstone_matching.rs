//! Relates tombstones to the segments that store them and the segments that they cover.

use std::collections::BTreeSet;

use super::tombstone::{Extent, NamePrefix};
use super::{Format, Segment, Stream, Tombstone};
use crate::digest::ContentHash;

impl Tombstone {
    /// Creates a tombstone that covers the existing versions of a document, and no later versions.
    ///
    /// Only the `published` copies contribute line ids, because the ids in `archived` may be
    /// digests of unredacted text.
    pub fn for_versions(
        stream: &Stream,
        archived: &[Segment],
        published: &[Segment],
        purge: bool,
    ) -> Self {
        let mut ids = BTreeSet::new();
        for segment in archived {
            ids.insert(segment.header.derive_origin_id());
        }
        for segment in published {
            ids.extend(list_ids(segment));
        }
        Self { covers: Extent::Segments(ids), ..Self::new(stream, None, purge) }
    }

    /// Returns the tombstone that `segment` stores, if any.
    pub fn from_segment(segment: &Segment) -> Option<Self> {
        let header = &segment.header;
        if header.stream.agent != Self::AGENT {
            return None;
        }
        match &header.tombstone {
            Some(tombstone) => Some(Self::clone(tombstone)),
            None => Self::from_format_1(segment),
        }
    }

    /// Parses a tombstone of format 1, which has the agent and the prefix in the stream's name, and
    /// `purge` in the line id.
    fn from_format_1(segment: &Segment) -> Option<Self> {
        let stream = &segment.header.stream;
        let (agent, prefix) = stream.file.split_once('/')?;
        let is_memory = !prefix.is_empty() && !prefix.starts_with('@') && !prefix.contains("{id");
        Some(Self {
            agent: agent.to_owned(),
            group_id: stream.group_id,
            prefix: NamePrefix::new(prefix.as_bytes()),
            covers: if is_memory { Extent::Format1 } else { Extent::All },
            purge: segment.line_ids == [Self::derive_line_id(true)],
            is_private: false,
        })
    }

    /// Returns whether `segment` is a tombstone of format 1 that names a memory file.
    pub fn has_file_name(segment: &Segment) -> bool {
        Self::from_segment(segment).is_some_and(|tombstone| tombstone.covers == Extent::Format1)
    }

    /// Returns whether the tombstone covers `segment`.
    pub fn covers(&self, segment: &Segment) -> bool {
        self.applies_to(&segment.header.stream)
            && match &self.covers {
                Extent::All => true,
                Extent::Segments(ids) => list_ids(segment).any(|id| ids.contains(&id)),
                Extent::Format1 => segment.header.format == Format::default(),
            }
    }
}

/// Returns the ids by which a tombstone can name `segment`.
fn list_ids(segment: &Segment) -> impl Iterator<Item = ContentHash> {
    let content_digest = segment.header.version.as_ref().map(|version| version.digest);
    let line_ids = segment.line_ids.iter().copied().map(ContentHash::from);
    line_ids.chain(content_digest).chain([segment.header.derive_origin_id()])
}
