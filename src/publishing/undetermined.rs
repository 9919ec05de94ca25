//! Names and retries the streams that are withheld because their repository is undetermined.

use std::collections::BTreeSet;

use crate::error::Result;
use crate::format::Stream;
use crate::manifest::Remote;
use crate::outcome::Outcome;
use crate::state::Queue;
use crate::workspace::{Workspace, describe_clones};

/// A withheld stream with a working directory whose repository is undetermined.
pub struct UndeterminedStream {
    pub stream: Stream,
    pub first_unsent_line: u32,
    pub directory: String,
}

/// Records `streams` for a retry, and names the directories of those that are not yet in the queue
/// of withheld streams.
pub fn record_undetermined(
    workspace: &Workspace,
    remote: &Remote,
    streams: &[UndeterminedStream],
    outcome: &mut Outcome,
) -> Result<()> {
    if streams.is_empty() {
        return Ok(());
    }
    let state = workspace.repository.state();
    let name = format_queue_name(remote);
    let mut new_directories = BTreeSet::new();
    for UndeterminedStream { stream, first_unsent_line, directory } in streams {
        if state.list_queued_in_group(Queue::Withheld(&remote.storage_name), stream)?.is_empty() {
            new_directories.insert(directory);
        }
        state.enqueue_stream(Queue::Withheld(&name), stream, *first_unsent_line)?;
    }
    for directory in new_directories {
        outcome.notices.insert(format!(
            "History in {directory} is not sent to the remote `{}`: `exclude` has a repository \
             pattern, and the repository of that directory cannot be determined. To send it, \
             restore the clone and run chronicle in it, or add `!{directory}` after that pattern.",
            remote.name
        ));
    }
    Ok(())
}

/// Queues the undetermined streams of `remote` again if the local or archived clones have changed.
pub fn requeue_undetermined(workspace: &Workspace, remote: &Remote) -> Result<()> {
    let excludes = [&workspace.config.exclude, &remote.filter.exclude];
    if !excludes.iter().any(|exclude| exclude.has_repository_patterns()) {
        return Ok(());
    }
    let state = workspace.repository.state();
    let name = format_queue_name(remote);
    let queue = Queue::Withheld(&name);
    let queued = state.list_queued(queue)?;
    if queued.is_empty() {
        return Ok(());
    }
    let clones = format!("{} {}", describe_clones(workspace), state.list_archived_clones()?.len());
    if state.get_policy(queue)?.as_ref() == Some(&clones) {
        return Ok(());
    }
    state.run_transaction(|| {
        for (stream, line) in &queued {
            state.dequeue_stream(queue, stream)?;
            state.enqueue_stream(Queue::Publish(&remote.storage_name), stream, *line)?;
        }
        state.set_policy(queue, &clones)
    })
}

/// Returns the name of a separate queue, so that a retry does not match every excluded session.
fn format_queue_name(remote: &Remote) -> String {
    format!("{}/undetermined", remote.storage_name)
}
