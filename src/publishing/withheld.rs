//! Tracks the streams that the remotes' filters reject, and names those that no remote accepts.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::is_policy_stale;
use super::undetermined::{UndeterminedStream, record_undetermined, requeue_undetermined};
use crate::error::Result;
use crate::format::{Header, Stream};
use crate::manifest::Remote;
use crate::outcome::Outcome;
use crate::state::{Queue, SegmentLocation};
use crate::workspace::{Exclusion, RemoteFilter, Workspace, describe_clones};

/// The number of sessions that a notice names. `status` has the others.
const MAX_NOTICE_NAME_COUNT: usize = 3;

/// The changes that one commit stage makes to a remote's queue of withheld streams.
#[derive(Default)]
pub struct WithheldChanges {
    /// The withheld streams that were matched again, each with its first unsent line.
    pub removed: Vec<(Stream, u32)>,
    /// The rejected streams, each with its first unsent line.
    pub added: Vec<(Stream, u32)>,
    /// The streams among `added` whose repository is undetermined.
    pub undetermined: Vec<UndeterminedStream>,
}

impl WithheldChanges {
    /// Applies the changes in the caller's transaction, and names the new sessions that no remote
    /// accepts. `postponed_streams` stay queued for publishing.
    pub fn apply_changes(
        &self,
        workspace: &Workspace,
        remote: &Remote,
        postponed_streams: &HashSet<Stream>,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let state = workspace.repository.state();
        let queue = Queue::Withheld(&remote.storage_name);
        record_undetermined(workspace, remote, &self.undetermined, outcome)?;
        let mut new_streams = Vec::new();
        for (stream, _) in &self.added {
            if state.list_queued_in_group(queue, stream)?.is_empty() {
                new_streams.push(stream.clone());
            }
        }
        for (stream, line) in &self.removed {
            state.dequeue_stream(queue, stream)?;
            if postponed_streams.contains(stream) {
                state.enqueue_stream(Queue::Publish(&remote.storage_name), stream, *line)?;
            }
        }
        for (stream, line) in &self.added {
            state.enqueue_stream(queue, stream, *line)?;
        }
        for other in workspace.config.remotes.iter().filter(|other| other.name != remote.name) {
            new_streams = remove_newly_accepted(workspace, other, new_streams)?;
        }
        report_unaccepted(workspace, &new_streams, outcome)
    }
}

/// Returns whether `remote` can have a queue of withheld streams.
pub fn can_withhold(workspace: &Workspace, remote: &Remote) -> bool {
    !remote.filter.is_empty() || workspace.config.exclude.has_repository_patterns()
}

/// Returns `streams` without those that `remote` rejected earlier, but accepts with their new lines.
/// Its commit stage may not have run yet.
fn remove_newly_accepted(
    workspace: &Workspace,
    remote: &Remote,
    streams: Vec<Stream>,
) -> Result<Vec<Stream>> {
    let repository = &workspace.repository;
    let state = repository.state();
    let name = &remote.storage_name;
    let mut remaining = Vec::new();
    for stream in streams {
        if state.list_queued_in_group(Queue::Withheld(name), &stream)?.is_empty()
            || state.list_queued_in_group(Queue::Publish(name), &stream)?.is_empty()
        {
            remaining.push(stream);
            continue;
        }
        let location = SegmentLocation::Remote(name);
        let mut missing =
            repository.find_missing_segments(SegmentLocation::Archive, location, &stream, 0)?;
        let mut filter = RemoteFilter::new(workspace, remote)?;
        filter.retain_accepted(&mut missing)?;
        if missing.is_empty() || filter.is_unrecognized(&missing)? {
            remaining.push(stream);
        }
    }
    Ok(remaining)
}

/// Queues the withheld streams of `remote` again if the clones have changed, because a pattern may
/// now match their repository.
pub fn requeue_withheld(workspace: &Workspace, remote: &Remote) -> Result<()> {
    requeue_undetermined(workspace, remote)?;
    if remote.filter.include.is_none() {
        return Ok(());
    }
    let state = workspace.repository.state();
    let queue = Queue::Withheld(&remote.storage_name);
    let clones = describe_clones(workspace);
    if state.get_policy(queue)?.as_ref() == Some(&clones) {
        return Ok(());
    }
    state.run_transaction(|| {
        for (stream, line) in state.list_queued(queue)? {
            state.enqueue_stream(Queue::Publish(&remote.storage_name), &stream, line)?;
        }
        state.set_policy(queue, &clones)
    })
}

/// Returns the ids of the sessions, and the paths of the other files, that no remote accepts.
pub fn list_unaccepted(workspace: &Workspace) -> Result<BTreeSet<String>> {
    let Some(remote) = workspace.config.remotes.first() else { return Ok(BTreeSet::new()) };
    let queued = workspace.repository.state().list_queued(Queue::Withheld(&remote.storage_name))?;
    name_unaccepted(workspace, &Vec::from_iter(queued.into_iter().map(|(stream, _)| stream)))
}

fn report_unaccepted(
    workspace: &Workspace,
    streams: &[Stream],
    outcome: &mut Outcome,
) -> Result<()> {
    if streams.is_empty() {
        return Ok(());
    }
    for remote in &workspace.config.remotes {
        // That remote reports the streams when it has matched them against its new filter.
        if is_policy_stale(workspace, remote)? {
            return Ok(());
        }
    }
    let names = Vec::from_iter(name_unaccepted(workspace, streams)?);
    if names.is_empty() {
        return Ok(());
    }
    let (listed, others) = names.split_at(names.len().min(MAX_NOTICE_NAME_COUNT));
    let suffix =
        if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
    outcome.notices.insert(format!(
        "No remote accepts {}{suffix}. Such history stays on this machine until you change a \
         remote's `include` or `exclude`, and `chronicle status` lists it.",
        listed.join(", ")
    ));
    Ok(())
}

fn name_unaccepted(workspace: &Workspace, streams: &[Stream]) -> Result<BTreeSet<String>> {
    let mut headers = Vec::new();
    for stream in streams.iter().filter(|stream| !stream.agent.starts_with('@')) {
        headers.extend(find_unaccepted_header(workspace, stream)?);
    }
    if headers.is_empty() {
        return Ok(BTreeSet::new());
    }
    let exclusion = Exclusion::new(workspace)?;
    let get_name = |header: &Header| match &header.session {
        Some(id) if !id.is_empty() => id.clone(),
        _ => exclusion.get_local_path(header).display().to_string(),
    };
    Ok(headers.iter().map(get_name).collect())
}

/// Returns the header of a segment of `stream` that every remote has rejected and lacks.
fn find_unaccepted_header(workspace: &Workspace, stream: &Stream) -> Result<Option<Header>> {
    let Workspace { config, repository, .. } = workspace;
    for remote in &config.remotes {
        let queue = Queue::Withheld(&remote.storage_name);
        let withheld = repository.state().list_queued_in_group(queue, stream)?;
        if withheld.iter().all(|(other, _)| other != stream) {
            return Ok(None);
        }
    }
    // The versions in one stream of memory can go to different remotes.
    let mut missing_counts = BTreeMap::new();
    for remote in &config.remotes {
        let location = SegmentLocation::Remote(&remote.storage_name);
        for segment in
            repository.find_missing_segments(SegmentLocation::Archive, location, stream, 0)?
        {
            let count = missing_counts.entry(segment.id).or_insert(0);
            *count += 1;
            if *count == config.remotes.len() {
                return Ok(Some(segment.header));
            }
        }
    }
    Ok(None)
}
