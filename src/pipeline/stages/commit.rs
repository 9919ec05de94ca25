//! Commits the archived segments that a remote lacks and is allowed to receive.

use super::StageResult;
use crate::error::{Error, Result};
use crate::format::Tombstone;
use crate::manifest::Remote;
use crate::outcome::{FileDiagnostic, Outcome};
use crate::publishing::{
    Outgoing, Publisher, commit_tombstones, describe_policy, requeue_withheld,
};
use crate::remote::{prepare_keys, update_remote_catalog};
use crate::state::{Queue, SegmentLocation};
use crate::store::format_outbox_ref;
use crate::workspace::Workspace;

/// The result of the commit stage for one remote.
#[derive(PartialEq, Eq)]
pub enum CommitResult {
    Done,
    /// Enabling encryption replaces the remote's segments, and some of them are not merged yet.
    NeedsMerge,
}

/// Commits the publishable segments that `remote` lacks to its outbox.
pub fn run_stage(workspace: &Workspace, remote: &Remote) -> StageResult<CommitResult> {
    Outcome::collect_from(|outcome| commit_segments(workspace, remote, outcome))
}

fn commit_segments(
    workspace: &Workspace,
    remote: &Remote,
    outcome: &mut Outcome,
) -> Result<CommitResult> {
    let repository = &workspace.repository;
    let state = repository.state();
    let queue = Queue::Publish(&remote.storage_name);
    let policy = describe_policy(workspace, remote)?;
    if state.get_policy(queue)?.as_ref() != Some(&policy) {
        repository.store().set_reference(&format_outbox_ref(&remote.storage_name), None)?;
        state.clear_queue(Queue::Withheld(&remote.storage_name))?;
    }
    update_remote_catalog(workspace, remote, &[])?;
    let Some(codec) = prepare_keys(workspace, remote, outcome)? else {
        return Ok(CommitResult::NeedsMerge);
    };
    let publisher = Publisher::new(workspace, remote, codec);
    state.subscribe_queue(queue, None, &policy)?;
    requeue_withheld(workspace, remote)?;
    commit_tombstones(workspace, &publisher)?;
    for (path, cause) in state.list_damaged(SegmentLocation::Remote(&remote.storage_name))? {
        let cause = Error::failed(cause).hint("run `chronicle verify --remote --repair`");
        outcome.skipped.insert(FileDiagnostic::new(format!("{}:{path}", remote.name), cause));
    }
    let queued = state.list_queued(queue)?;
    if queued.is_empty() {
        return Ok(CommitResult::Done);
    }

    workspace.progress.start_bytes("preparing", 0);
    let mut outgoing = Outgoing::new(workspace, publisher)?;
    let groups = queued.chunk_by(|(left, _), (right, _)| {
        left.agent == right.agent && left.group_id == right.group_id
    });
    for group in groups {
        let (first_stream, _) = &group[0];
        if first_stream.agent != Tombstone::AGENT {
            outgoing.add_group(group, outcome)?;
        }
    }
    let postponed_streams = outgoing.finish(outcome)?;
    let mut completed = queued.iter().filter(|(stream, _)| !postponed_streams.contains(stream));
    state.run_transaction(|| {
        completed.try_for_each(|(stream, _)| state.dequeue_stream(queue, stream))
    })?;
    Ok(CommitResult::Done)
}
