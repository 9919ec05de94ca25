//! Matches the branches of a transcript with this machine's existing and deleted files.

use std::collections::{BTreeSet, HashSet};

use super::AgentInstance;
use super::fork_ids::{Assignment, BranchStatus, LocalCopy, assign_session_ids, list_fork_ids};
use crate::agents::FileKind;
use crate::error::Result;
use crate::format::{Branch, Decisions, Forks, Segment, SessionGroupId, SideState, build_branches};
use crate::state::{Activity, Cursor, LocalFile, SegmentLocation, State, SyncedLog};

/// One branch, as a session that can be resumed.
pub struct Session<'a> {
    /// The session id on this machine.
    pub id: String,
    pub branch: Branch<'a>,
    pub local_status: LocalStatus,
    /// The fork ids that resolve to this session. If the branch has a fork id, it is the last.
    pub fork_ids: Vec<String>,
    /// Whether the user kept another side of a fork, and this side has not grown since.
    pub is_closed: bool,
}

impl Session<'_> {
    /// Returns whether this session is only archived, and has the conversation of `other` from
    /// before or after a rewrite.
    fn is_other_generation_of(&self, other: &Self) -> bool {
        let get_rewrite = |session: &Self| session.branch.get_last_rewrite();
        let is_older = get_rewrite(other).is_some_and(|old| {
            old.position == self.branch.tip && old.position.line <= other.branch.tip.line
        });
        let is_newer =
            get_rewrite(self).zip(self.branch.get_last_header()).is_some_and(|(old, new)| {
                !old.has_new_turns(self.branch.tip, new)
                    && other.local_status.get_local_file().is_some()
                    && other.branch.contains(old.position)
            });
        matches!(self.local_status, LocalStatus::Archived) && (is_older || is_newer)
    }

    /// Returns whether the branch differs from the others only because its agent rewrote the file.
    fn is_agent_rewrite(&self) -> bool {
        let mut segments = self.branch.line_ranges().iter().map(|(segment, _)| segment);
        let fork_line = self.branch.forks.last();
        let first =
            segments.find(|segment| fork_line.is_some_and(|id| segment.line_ids.contains(id)));
        first.is_some_and(|first| {
            first.header.replaces.is_some() && first.header.supersedes.is_empty()
        })
    }
}

/// Returns `sessions` without the other generations of a session, which gets their fork ids.
pub fn merge_generations(mut sessions: Vec<Session>) -> Vec<Session> {
    let find_current = |session: &Session| {
        // A closed generation must not hide the kept one.
        sessions.iter().position(|other| {
            session.is_other_generation_of(other) && (session.is_closed || !other.is_closed)
        })
    };
    let current_indexes = Vec::from_iter(sessions.iter().map(find_current));
    for (index, current_index) in current_indexes.iter().enumerate() {
        if let Some(current_index) = *current_index {
            let fork_ids = sessions[index].fork_ids.clone();
            sessions[current_index].fork_ids.splice(..0, fork_ids);
        }
    }
    let pairs = sessions.into_iter().zip(current_indexes);
    pairs
        .filter_map(|(session, current_index)| current_index.is_none().then_some(session))
        .collect()
}

/// Returns the fork ids of the open sides among `sessions`, or none if only one side is open.
pub fn list_open_fork_ids(sessions: &[Session]) -> BTreeSet<String> {
    let is_open_side = |session: &&Session| {
        !session.is_closed
            && !session.is_agent_rewrite()
            && !sessions.iter().any(|other| session.is_other_generation_of(other))
    };
    let sides = sessions.iter().filter(is_open_side);
    let ids = BTreeSet::from_iter(sides.filter_map(|side| side.fork_ids.last().cloned()));
    if ids.len() > 1 { ids } else { BTreeSet::new() }
}

/// Whether a branch has a local file.
pub enum LocalStatus {
    /// The local file is on the branch, and may end before its tip.
    Present(Box<LocalFile>),
    /// The branch has new lines and no local file.
    Absent,
    /// This machine had the whole branch and deleted it, or has another generation of it, or the
    /// branch is closed.
    Archived,
}

impl LocalStatus {
    pub fn get_local_file(&self) -> Option<&LocalFile> {
        match self {
            Self::Present(file) => Some(file),
            Self::Absent | Self::Archived => None,
        }
    }
}

/// Returns the archived streams that are sessions: transcripts, and whole-session files in groups
/// without a transcript.
pub fn list_session_streams(state: &State, instance: &AgentInstance) -> Result<Vec<Activity>> {
    let (mut sessions, mut others): (Vec<_>, Vec<_>) =
        state.list_stream_activity(&instance.name, None)?.into_iter().partition(|activity| {
            instance.get_file_kind(&activity.stream.file) == Some(FileKind::Transcript)
        });
    let group_ids: HashSet<_> = sessions.iter().map(|activity| activity.stream.group_id).collect();
    others.retain(|activity| {
        instance.get_schema().is_whole_session(&activity.stream.file)
            && !group_ids.contains(&activity.stream.group_id)
    });
    sessions.append(&mut others);
    Ok(sessions)
}

/// Loads the branches of the transcripts in `group_id`.
pub fn load_forks(
    state: &State,
    instance: &AgentInstance,
    group_id: SessionGroupId,
) -> Result<Forks> {
    let mut forks = Forks::default();
    for Activity { stream, .. } in state.list_stream_activity(&instance.name, Some(group_id))? {
        if instance.get_file_kind(&stream.file) == Some(FileKind::Transcript) {
            forks.add_transcript(&state.list_segments(SegmentLocation::Archive, &stream, 0)?);
        }
    }
    Ok(forks)
}

/// Returns the sessions in `segments`, which must be all segments of one transcript that reach
/// `first_line`. `files` are the existing local files, and `synced` also includes deleted files.
pub fn build_sessions<'a>(
    instance: &AgentInstance,
    segments: &'a [Segment],
    first_line: u32,
    files: &[LocalFile],
    synced: &[SyncedLog],
    decisions: &Decisions,
) -> Vec<Session<'a>> {
    let Some(first_segment) = segments.first() else { return Vec::new() };
    let mut present_files = Vec::new();
    let mut copies = Vec::new();
    for file in files {
        if let Some(entry) = instance.get_entry(file)
            && entry.file == first_segment.header.stream.file
            && let Some(id) = entry.session
            && let Some(Cursor { chain, .. }) = &file.cursor
        {
            copies.push(LocalCopy {
                id,
                generation: chain.generation,
                end: chain.position,
                is_present: true,
                was_closed: false,
            });
            present_files.push(file);
        }
    }
    for SyncedLog { session: id, generation, position, was_closed, .. } in synced.iter().cloned() {
        if !copies.iter().any(|copy| copy.id == id && copy.generation == generation) {
            copies.push(LocalCopy { id, generation, end: position, is_present: false, was_closed });
        }
    }

    let branches = build_branches(segments, first_line);
    let states = decisions.compute_states(segments, &branches);
    let create_session = |Assignment { id, branch_index, status }| {
        let local_status = match status {
            BranchStatus::Present(index) => {
                LocalStatus::Present(Box::new(present_files[index].clone()))
            }
            BranchStatus::New => LocalStatus::Absent,
            BranchStatus::Known => LocalStatus::Archived,
        };
        Session {
            id,
            branch: branches[branch_index].clone(),
            local_status,
            fork_ids: list_fork_ids(first_segment.header.stream.group_id, &branches, branch_index),
            is_closed: states[branch_index] == SideState::Closed,
        }
    };
    assign_session_ids(segments, &branches, &states, first_line, &copies)
        .into_iter()
        .map(create_session)
        .collect()
}
