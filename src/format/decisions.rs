//! The user's decisions about which sides of a fork stay open.
//!
//! A decision keeps one side and closes others, with one segment for each side. It supersedes the
//! decisions that its writer had, so concurrent decisions all apply and no clock orders them.

use std::collections::{BTreeSet, HashSet};

use super::{Branch, LineId, Position, Segment, SideDecision};
use crate::digest::ContentHash;

/// The result of all decisions for one branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SideState {
    /// No decision applies, or the branch has grown since it was closed.
    Undecided,
    /// The branch contains the tip that a decision keeps.
    Kept,
    /// The branch ends at a tip that a decision closes.
    Closed,
}

/// The decisions of one session group, each with the tip of its side.
#[derive(Default)]
pub struct Decisions(Vec<(SideDecision, Position)>);

impl Decisions {
    /// Reads the decisions in the headers of `segments`.
    pub fn from_segments(segments: Vec<Segment>) -> Self {
        let read_decision = |Segment { header, .. }| Some((*header.decision?, header.transcript?));
        Self(segments.into_iter().filter_map(read_decision).collect())
    }

    /// Returns whether a decision names a position at or after `line`.
    pub fn reaches_line(&self, line: u32) -> bool {
        self.0.iter().any(|(_, tip)| tip.line >= line)
    }

    /// Returns the parts of a new decision `id` that keeps `kept` and closes `closed`. A decision
    /// that closes nothing only reopens `kept`, and leaves the other decisions in force.
    pub fn create_decision(
        &self,
        id: ContentHash,
        kept: &Branch,
        closed: &[&Branch],
    ) -> Vec<(SideDecision, Position)> {
        let describe_side = |branch: &Branch, keeps: bool| {
            let mut segments = branch.line_ranges().iter().map(|(segment, _)| segment);
            let segment =
                segments.rfind(|segment| segment.line_ids.contains(&branch.tip.line_id))?;
            let mut supersedes = BTreeSet::new();
            if keeps && !closed.is_empty() {
                supersedes.extend(self.0.iter().map(|(side, _)| side.id));
            }
            let origin = segment.header.derive_origin_id();
            Some((SideDecision { id, keeps, origin, supersedes }, branch.tip))
        };
        let closed_sides = closed.iter().filter_map(|branch| describe_side(branch, false));
        closed_sides.chain(describe_side(kept, true)).collect()
    }

    /// Returns the state of each of `branches`, which were built from `segments`.
    ///
    /// A decision applies only once its kept side is here, and keeping takes precedence over
    /// closing. One branch is therefore always open.
    pub fn compute_states(&self, segments: &[Segment], branches: &[Branch]) -> Vec<SideState> {
        let mut kept_indexes = Vec::new();
        let mut superseded_ids = HashSet::<ContentHash>::new();
        for (side, tip) in self.0.iter().filter(|(side, _)| side.keeps) {
            let tips = list_equivalent_positions(side, *tip, segments);
            for (index, branch) in branches.iter().enumerate() {
                if tips.iter().any(|tip| branch.contains(*tip)) {
                    kept_indexes.push((side.id, index));
                    superseded_ids.extend(&side.supersedes);
                }
            }
        }
        kept_indexes.retain(|(id, _)| !superseded_ids.contains(id));

        let mut closed_tips = HashSet::new();
        for (side, tip) in self.0.iter().filter(|(side, _)| !side.keeps) {
            if kept_indexes.iter().any(|(id, _)| *id == side.id) {
                closed_tips.extend(list_equivalent_positions(side, *tip, segments));
            }
        }
        let compute_state = |(index, branch): (usize, &Branch)| {
            if kept_indexes.iter().any(|(_, kept_index)| *kept_index == index) {
                SideState::Kept
            } else if closed_tips.contains(&branch.tip) {
                SideState::Closed
            } else {
                SideState::Undecided
            }
        };
        branches.iter().enumerate().map(compute_state).collect()
    }
}

/// Returns `tip`, and the same position under each line id that `segments` have for it.
fn list_equivalent_positions(
    side: &SideDecision,
    tip: Position,
    segments: &[Segment],
) -> Vec<Position> {
    let has_origin = |segment: &&Segment| segment.header.derive_origin_id() == side.origin;
    let lines = segments.iter().filter(has_origin).flat_map(Segment::iter_positions);
    let advance = |(position, line_id): (Position, LineId)| position.advance_past(line_id);
    lines.map(advance).filter(|position| position.line == tip.line).chain([tip]).collect()
}

#[cfg(test)]
mod tests;
