//! Decides which versions of a sidecar belong to which side of a fork.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::{Header, LineId, Position, Segment, Versions, WriterId, build_branches};

/// A writer, and a session's id on that writer.
type WriterSession = (WriterId, Option<String>);

/// The branches of a session group's transcripts. The default has no branches, and gives all
/// versions equal affinity.
#[derive(Default)]
pub struct Forks {
    branches: Vec<BranchLineIds>,
    /// The end position and the `written` time of each segment, by its writer and session.
    ends_by_writer: HashMap<WriterSession, Vec<(Position, Timestamp)>>,
}

struct BranchLineIds {
    /// The id of the first conversation line. A branch with a different id is a rewrite, not a side
    /// of a fork.
    generation: Option<LineId>,
    line_ids: HashSet<LineId>,
}

/// How closely a version is associated with a branch, in ascending order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Affinity {
    /// The version was read on another side, after the fork.
    OtherSide,
    /// The version was read on this side, or before the fork.
    ThisSide {
        /// The number of sides that had diverged from this side when the version was read.
        diverged_count: usize,
        /// Whether the writer's own transcript continued along this side.
        has_writer: bool,
    },
}

impl Forks {
    /// Adds the branches of the transcript that consists of `segments`.
    pub fn add_transcript(&mut self, segments: &[Segment]) {
        let branches = build_branches(segments, 0);
        if branches.len() < 2 {
            return;
        }
        for branch in branches {
            let generation = branch.list_line_ids().find(|line_id| line_id.is_conversation_line());
            self.branches
                .push(BranchLineIds { generation, line_ids: branch.list_line_ids().collect() });
        }
        for segment in segments {
            let key = (segment.header.writer, segment.header.session.clone());
            let end = (segment.get_end_position(), segment.header.written);
            self.ends_by_writer.entry(key).or_default().push(end);
        }
    }

    /// Returns the heads among `segments` for the transcript that ends at `tip`, the winner last.
    ///
    /// `local_ids` are candidates regardless of their side. The versions of other sides are used
    /// only if this side has none.
    pub fn select_heads(
        &self,
        versions: &Versions,
        segments: &[Segment],
        tip: Option<LineId>,
        local_ids: &[Position],
    ) -> Vec<(Position, Affinity)> {
        let mut affinity_by_id = HashMap::new();
        for segment in segments.iter().filter(|segment| segment.header.version.is_some()) {
            let affinity = self.compute_affinity(&segment.header, tip);
            let id = versions.resolve_alias(segment.get_end_position());
            let highest = affinity_by_id.entry(id).or_insert(affinity);
            *highest = affinity.max(*highest);
        }
        let own_entries = affinity_by_id.iter().filter(|entry| *entry.1 != Affinity::OtherSide);
        let own_ids = own_entries.map(|(id, _)| *id);
        let mut heads = versions.find_heads(own_ids.chain(local_ids.iter().copied()));
        if heads.is_empty() {
            heads = versions.find_heads(affinity_by_id.keys().copied());
        }
        let mut heads = Vec::from_iter(heads.into_iter().map(|id| (id, affinity_by_id[&id])));
        heads.sort_by_key(|&(_, affinity)| affinity);
        heads
    }

    fn compute_affinity(&self, header: &Header, tip: Option<LineId>) -> Affinity {
        let Some(branch) = tip.and_then(|tip| self.find_branch(tip)) else {
            return Affinity::ThisSide { diverged_count: 0, has_writer: false };
        };
        let writer_tip = self.list_writer_ends(header).iter().map(|(end, _)| end).max();
        let has_writer = writer_tip.is_some_and(|end| branch.line_ids.contains(&end.line_id));
        let sides = || self.branches.iter().filter(|side| side.generation == branch.generation);
        let diverged_count = match self.locate_version(header) {
            Some(line_id) if branch.line_ids.contains(&line_id) => {
                sides().filter(|side| !side.line_ids.contains(&line_id)).count()
            }
            Some(line_id) if sides().any(|side| side.line_ids.contains(&line_id)) => {
                return Affinity::OtherSide;
            }
            _ => 0,
        };
        Affinity::ThisSide { diverged_count, has_writer }
    }

    /// Returns the id of the transcript's last conversation line at the time that the version with
    /// `header` was read.
    fn locate_version(&self, header: &Header) -> Option<LineId> {
        let recorded = header.transcript.map(|position| position.line_id);
        if recorded.is_some_and(|line_id| self.find_branch(line_id).is_some()) {
            return recorded;
        }
        // A run archives transcripts before documents, and both times are from the writer's clock.
        let ends = self.list_writer_ends(header).iter();
        let earlier_ends = ends.filter(|(_, written)| *written <= header.written);
        earlier_ends.map(|(end, _)| end).max().map(|end| end.line_id)
    }

    fn list_writer_ends(&self, header: &Header) -> &[(Position, Timestamp)] {
        let key = (header.writer, header.session.clone());
        self.ends_by_writer.get(&key).map_or(&[], Vec::as_slice)
    }

    fn find_branch(&self, line_id: LineId) -> Option<&BranchLineIds> {
        self.branches.iter().find(|branch| branch.line_ids.contains(&line_id))
    }
}
