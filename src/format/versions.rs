//! The version graph of a document, in which each version names its parents.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;

use super::{Header, LineId, Position, Segment, Version};
use crate::clock::is_future;
use crate::digest::ContentHash;
use crate::merge::Graph;

/// The document versions in a set of segments. A version's id is its end position.
pub struct Versions<'a> {
    parts: HashMap<Position, &'a Segment>,
    /// Maps a version without parents to an earlier version with equal bytes. A machine that has
    /// lost its store archives its file again as such a version.
    aliases: HashMap<Position, Position>,
}

impl<'a> Versions<'a> {
    /// Indexes the versions in `segments`.
    pub fn new(segments: &'a [Segment]) -> Self {
        let parts = segments.iter().map(|segment| (segment.get_end_position(), segment)).collect();
        let mut versions = Self { parts, aliases: HashMap::new() };
        let (roots, edits): (Vec<_>, Vec<_>) = segments
            .iter()
            .filter_map(|segment| {
                Some((segment.get_end_position(), segment.header.version.as_ref()?))
            })
            .partition(|(_, version)| version.parents.is_empty());
        for (root, Version { digest, .. }) in roots {
            let equal_ids =
                edits.iter().filter(|(_, edit)| edit.digest == *digest).map(|(id, _)| *id);
            if let Some(original) =
                equal_ids.filter(|&id| !versions.collect_ancestors([id]).contains(&root)).min()
            {
                versions.aliases.insert(root, original);
            }
        }
        versions
    }

    /// Returns the `ids` that are not ancestors of other `ids`, the least recently active first. A
    /// time in the future is unreliable, and sorts as the earliest.
    pub fn find_heads(&self, ids: impl IntoIterator<Item = Position>) -> Vec<Position> {
        let ids: BTreeSet<_> = ids.into_iter().map(|id| self.resolve_alias(id)).collect();
        let ids: Vec<_> = ids.into_iter().filter(|&id| self.get_version(id).is_some()).collect();
        let ancestors = self.collect_ancestors(ids.iter().flat_map(|&id| self.list_parents(id)));
        let mut heads: Vec<_> = ids.into_iter().filter(|id| !ancestors.contains(id)).collect();
        heads.sort_by_cached_key(|&id| {
            let time = self.get_edit_time(id);
            (!is_future(time), time)
        });
        heads
    }

    /// Returns whether the last of `heads` takes precedence only while another head's time is in
    /// the future.
    pub fn has_provisional_winner(&self, heads: &[Position]) -> bool {
        let has_future_time = |id: &Position| is_future(self.get_edit_time(*id));
        heads.iter().any(has_future_time) && !heads.last().is_some_and(has_future_time)
    }

    /// Returns the header of the last part of the version `id`. Panics if `id` is unknown.
    pub fn get_header(&self, id: Position) -> &'a Header {
        &self.parts[&id].header
    }

    fn get_edit_time(&self, id: Position) -> Timestamp {
        let header = self.get_header(id);
        header.active.min(header.written)
    }

    /// Returns the graph of `heads` and their archived ancestors.
    pub fn build_graph(&self, heads: &[Position]) -> Graph<Position> {
        Graph::new(heads, |id| {
            let parents = self.list_parents(id).map(|parent| self.resolve_alias(parent));
            parents.filter(|&parent| self.find_parts(parent).is_some()).collect()
        })
    }

    /// Returns whether `ids` and all parents that any version names are among these versions.
    pub fn is_complete(&self, ids: &[Position]) -> bool {
        let parents = self.parts.keys().flat_map(|&id| self.list_parents(id));
        parents.chain(ids.iter().copied()).all(|id| self.get_version(id).is_some())
    }

    /// Returns whether the canonical bytes of the version `id` have `digest`.
    pub fn has_digest(&self, id: Position, digest: ContentHash) -> bool {
        self.get_version(id).is_some_and(|version| version.digest == digest)
    }

    /// Returns whether undoing at most one edit or merge leads from `current` to `earlier`.
    pub fn is_one_edit_behind(&self, earlier: &[Position], current: &[Position]) -> bool {
        if earlier.iter().all(|id| current.contains(id)) {
            return true;
        }
        let earlier_ancestors = self.collect_ancestors(earlier.iter().copied());
        let is_next = |id: Position| {
            self.list_parents(id)
                .all(|parent| earlier_ancestors.contains(&self.resolve_alias(parent)))
        };
        let current_ancestors = self.collect_ancestors(current.iter().copied());
        let later_ids = Vec::from_iter(current_ancestors.difference(&earlier_ancestors).copied());
        // After an undo, the last edit is the edit that first produced the current bytes.
        let is_repeated = |id: Position| match (current, self.get_version(id)) {
            ([only], Some(version)) => self.has_digest(*only, version.digest),
            _ => false,
        };
        later_ids.len() == 1 || later_ids.iter().any(|&id| is_repeated(id) && is_next(id))
    }

    /// Returns the segments that hold the version `id`, in order, or `None` if any is missing.
    pub fn find_parts(&self, id: Position) -> Option<Vec<&'a Segment>> {
        let first_position = Self::derive_start_position(&self.get_version(id)?.parents);
        let mut parts = vec![*self.parts.get(&id)?];
        while let Some(start) = parts.last().map(|part| part.header.start)
            && start != first_position
        {
            parts.push(self.parts.get(&start).filter(|part| part.header.start.line < start.line)?);
        }
        parts.reverse();
        Some(parts)
    }

    /// Returns the position that the first part of a version with `parents` continues.
    pub fn derive_start_position(parents: &[Position]) -> Position {
        Position {
            line: parents.iter().map(|parent| parent.line).max().unwrap_or_default(),
            line_id: parents.iter().fold(LineId::default(), |line_id, parent| {
                line_id.derive_next_id(parent.line_id.0)
            }),
        }
    }

    /// Returns the parents and the digest of the version `id`.
    pub fn get_version(&self, id: Position) -> Option<&'a Version> {
        self.parts.get(&id)?.header.version.as_ref()
    }

    /// Returns the version that `id` is an alias of, or else `id`.
    pub fn resolve_alias(&self, id: Position) -> Position {
        self.aliases.get(&id).copied().unwrap_or(id)
    }

    fn list_parents(&self, id: Position) -> impl Iterator<Item = Position> {
        self.get_version(id).into_iter().flat_map(|version| version.parents.iter().copied())
    }

    /// Returns `ids` and all their ancestors.
    pub fn collect_ancestors(&self, ids: impl IntoIterator<Item = Position>) -> BTreeSet<Position> {
        let mut ancestors = BTreeSet::new();
        let mut pending_ids = Vec::from_iter(ids);
        while let Some(id) = pending_ids.pop().map(|id| self.resolve_alias(id)) {
            if ancestors.insert(id) {
                pending_ids.extend(self.list_parents(id));
            }
        }
        ancestors
    }
}
