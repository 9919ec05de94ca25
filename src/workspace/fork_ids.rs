//! Decides which session id each branch of a transcript has on this machine.
//!
//! When two machines continue one session differently, its stream has two branches. An agent keeps
//! one conversation in each file, so each branch becomes a session with an id of its own:
//!
//! 1. A local file keeps its id, and is assigned a branch that contains its end. So is a deleted
//!    file, so that it has the same id if it is written again. Longer files are assigned first.
//! 2. The original id is assigned to the first of the other branches, unless a local file has it.
//! 3. Every remaining branch is a fork. Its id is derived from the session group and from the id of
//!    its last fork line, which no other branch has. See [`SessionGroupId::derive_fork_ids`].
//!
//! So each machine keeps the original id for its own side. That side has a fork id too, which is
//! an alias here and names the same branch on every machine. A fork id contains its session group,
//! so the turns that are added to a fork return to the same stream. This file does no I/O.

use std::cmp::Reverse;

use crate::format::{Branch, LineId, Position, Segment, SessionGroupId, SideState};

/// An existing or deleted local transcript.
pub struct LocalCopy {
    pub id: String,
    /// The id of its first conversation line, which changes only when the agent rewrites the file.
    pub generation: LineId,
    pub end: Position,
    /// Whether the file still exists.
    pub is_present: bool,
    /// Whether a run removed the file because its side was closed.
    pub was_closed: bool,
}

/// The id of one branch on this machine.
#[derive(Debug, PartialEq)]
pub struct Assignment {
    pub id: String,
    pub branch_index: usize,
    pub status: BranchStatus,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BranchStatus {
    /// The local copy with this index is on the branch.
    Present(usize),
    /// The branch has lines that this machine never had.
    New,
    /// This machine had the whole branch and deleted it, or has another generation of it, or the
    /// branch is closed.
    Known,
}

/// A local copy, and the branch that it continues with.
struct Claim<'a> {
    copy: &'a LocalCopy,
    copy_index: usize,
    branch_index: usize,
}

/// A branch without a local file.
struct MissingBranch<'a> {
    index: usize,
    deleted_copy: Option<&'a LocalCopy>,
    status: BranchStatus,
}

/// Assigns a session id to each of `branches`, which were built from `segments` and start at
/// `first_line`, and have the `states` with the same index. A branch with several local files is
/// returned once for each file.
pub fn assign_session_ids(
    segments: &[Segment],
    branches: &[Branch],
    states: &[SideState],
    first_line: u32,
    copies: &[LocalCopy],
) -> Vec<Assignment> {
    let Some(first_segment) = segments.first() else { return Vec::new() };
    let claims = claim_branches(copies, branches, states, first_line);
    let mut assignments = Vec::new();
    let mut missing_branches = Vec::new();
    for index in 0..branches.len() {
        let branch_claims =
            Vec::from_iter(claims.iter().filter(|claim| claim.branch_index == index));
        for claim in branch_claims.iter().filter(|claim| claim.copy.is_present) {
            let status = BranchStatus::Present(claim.copy_index);
            assignments.push(Assignment { id: claim.copy.id.clone(), branch_index: index, status });
        }
        if branch_claims.iter().any(|claim| claim.copy.is_present) {
            continue;
        }
        let deleted_copy = branch_claims.first().map(|claim| claim.copy);
        let is_new = match deleted_copy {
            _ if states[index] == SideState::Closed => false,
            Some(copy) => copy.was_closed || copy.end != branches[index].tip,
            // The generation that this machine has may be among the closed sides.
            None if states[index] == SideState::Kept => true,
            None => has_new_turns(&branches[index], segments, branches, &claims),
        };
        let status = if is_new { BranchStatus::New } else { BranchStatus::Known };
        missing_branches.push(MissingBranch { index, deleted_copy, status });
    }

    // The branches that will be written are assigned their ids first.
    missing_branches
        .sort_by_key(|branch| (branch.status != BranchStatus::New, branch.deleted_copy.is_none()));
    let original_id = find_original_id(segments);
    let group_id = first_segment.header.stream.group_id;
    for MissingBranch { index, deleted_copy, status } in missing_branches {
        let branch = &branches[index];
        let generation = get_generation(branch);
        let deleted_id = deleted_copy.map(|copy| copy.id.clone());
        let is_free = |id: &String| {
            let is_assigned = assignments.iter().any(|assignment| assignment.id == *id);
            let is_reserved =
                copies.iter().any(|copy| copy.id == *id && copy.generation == generation);
            !is_assigned && (deleted_id.as_ref() == Some(id) || !is_reserved)
        };
        let fork_line = *branch.forks.last().unwrap_or(&generation);
        let preferred_ids = deleted_id.iter().chain(original_id).cloned();
        let mut candidate_ids = preferred_ids.chain(group_id.derive_fork_ids(fork_line));
        let id = candidate_ids.find(is_free).expect("the fork ids are an infinite sequence");
        assignments.push(Assignment { id, branch_index: index, status });
    }
    assignments
}

/// Returns the fork ids that resolve to the branch at `index`, its own fork id last.
///
/// A side that diverges again passes its id on to the first of its branches, so an id that was once
/// shown keeps resolving.
pub fn list_fork_ids(group_id: SessionGroupId, branches: &[Branch], index: usize) -> Vec<String> {
    let is_first = |line_id: &&LineId| {
        branches[..index].iter().all(|earlier| !earlier.forks.contains(line_id))
    };
    let fork_lines = branches[index].forks.iter().filter(is_first);
    fork_lines.map(|line_id| group_id.derive_fork_id(*line_id)).collect()
}

/// Assigns each of `copies` a branch that contains its end. It prefers an unclaimed branch, and
/// then an open one.
fn claim_branches<'a>(
    copies: &'a [LocalCopy],
    branches: &[Branch],
    states: &[SideState],
    first_line: u32,
) -> Vec<Claim<'a>> {
    let mut candidates = Vec::from_iter(copies.iter().enumerate());
    candidates.retain(|(_, copy)| copy.end.line >= first_line);
    candidates.sort_by_key(|(_, copy)| (Reverse(copy.end.line), !copy.is_present));
    let mut claims: Vec<Claim> = Vec::new();
    for (copy_index, copy) in candidates {
        let is_claimed = |index: &usize| claims.iter().any(|claim| claim.branch_index == *index);
        let matching_indexes =
            (0..branches.len()).filter(|&index| branches[index].contains(copy.end));
        let rank_branch = |index: &usize| (is_claimed(index), states[*index] == SideState::Closed);
        if let Some(branch_index) = matching_indexes.min_by_key(rank_branch) {
            claims.push(Claim { copy, copy_index, branch_index });
        }
    }
    claims
}

/// Returns the first session id in `segments`, preferring an id that is not a fork id.
fn find_original_id(segments: &[Segment]) -> Option<&String> {
    let ids = segments.iter().filter_map(|segment| segment.header.session.as_ref());
    ids.min_by_key(|id| SessionGroupId::from_fork_id(id).is_some())
}

fn get_generation(branch: &Branch) -> LineId {
    branch.list_line_ids().find(|line_id| line_id.is_conversation_line()).unwrap_or_default()
}

/// Returns whether an unclaimed `branch` has new turns, as opposed to being another generation of a
/// claimed branch. An agent starts a new generation when it rewrites a file, for example in an
/// upgrade.
fn has_new_turns(
    branch: &Branch,
    segments: &[Segment],
    branches: &[Branch],
    claims: &[Claim],
) -> bool {
    let mut rewrites = segments.iter().filter_map(|segment| segment.header.replaces);
    let is_replaced = rewrites.any(|rewrite| rewrite.position == branch.tip);
    if is_replaced {
        return false;
    }
    // Each step goes back one generation. The iteration limit guards against a cycle in a remote's
    // headers.
    let mut branch = branch;
    for _ in 0..branches.len() {
        let Some((rewrite, last_header)) = branch.get_last_rewrite().zip(branch.get_last_header())
        else {
            break;
        };
        if rewrite.has_new_turns(branch.tip, last_header) {
            break;
        }
        if claims.iter().any(|claim| branches[claim.branch_index].contains(rewrite.position)) {
            return false;
        }
        match branches.iter().find(|older| older.contains(rewrite.position)) {
            Some(older) => branch = older,
            None => break,
        }
    }
    true
}

#[cfg(test)]
mod tests;
