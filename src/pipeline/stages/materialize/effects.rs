//! Records the written files in the state, after they have been flushed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::destination::Destination;
use super::io_pool;
use super::plan::QueuedStream;
use crate::disk;
use crate::error::{Context, Result};
use crate::format::{Base, LineId, Stream};
use crate::outcome::Outcome;
use crate::state::{LocalFile, Queue, SyncedDocument, SyncedLog};

/// The writes of one job, and the resulting changes to the state.
#[derive(Default)]
pub struct Effects {
    pub outcome: Outcome,
    pub dequeued_streams: Vec<Stream>,
    pub requeued_streams: Vec<QueuedStream>,
    /// The new file records. If a path has several records, the last one is current.
    pub files: Vec<LocalFile>,
    pub removed_paths: Vec<String>,
    /// The transcripts that have to be registered with the agent.
    pub unregistered_paths: Vec<String>,
    pub logs: Vec<(Stream, SyncedLog)>,
    pub documents: Vec<(Stream, SyncedDocument)>,
    pub shared_log_line_ids: Vec<(Stream, Vec<LineId>)>,
    /// The directories with new entries, which have to be flushed.
    pub changed_directories: Vec<PathBuf>,
    pub missing_bases: Vec<Base>,
    pub has_unread_files: bool,
    /// Whether a file has moved, so that `requeued_streams` can be written in this run.
    pub has_moved_files: bool,
    pub has_repeated_title: bool,
}

/// Flushes the changed directories, and then saves `results`. In the opposite order, a power
/// failure could lose a recorded file, which would count as deleted and not be written again.
pub fn save_effects(
    destination: &Destination,
    mut results: Vec<Effects>,
    outcome: &mut Outcome,
) -> Result<()> {
    flush_directories(results.iter().flat_map(|effects| &effects.changed_directories).collect())?;
    save_synced_files(destination, &mut results)?;
    destination.workspace.repository.state().run_transaction(|| {
        for effects in results {
            save_state(destination, &effects)?;
            outcome.extend(effects.outcome);
        }
        Ok(())
    })
}

/// Makes `directories` and their new files durable, with one flush of each drive's cache.
fn flush_directories(directories: BTreeSet<&PathBuf>) -> Result<()> {
    let describe_failure = |directory: &Path| format!("cannot write to {}", directory.display());
    let devices = io_pool::map_concurrently(&Vec::from_iter(directories), |&directory| {
        let fsync_directory = |file: File| disk::fsync_file(&file).and_then(|()| file.metadata());
        let metadata = File::open(directory).and_then(fsync_directory);
        Ok((metadata.context(|| describe_failure(directory))?.dev(), directory))
    })?;
    for directory in BTreeMap::from_iter(devices).into_values() {
        File::open(directory)
            .and_then(|file| disk::flush_data(&file))
            .context(|| describe_failure(directory))?;
    }
    Ok(())
}

fn save_synced_files(destination: &Destination, results: &mut [Effects]) -> Result<()> {
    let synced = destination.workspace.repository.synced();
    let key = destination.instance.key.as_str();
    let mut logs = Vec::new();
    let mut documents = Vec::new();
    for effects in results.iter_mut() {
        logs.extend(effects.logs.drain(..).map(|(stream, record)| (key, stream, record)));
        documents.extend(effects.documents.drain(..).map(|(stream, record)| (key, stream, record)));
    }
    synced.save_records(&logs, &documents)?;
    for (stream, line_ids) in results.iter().flat_map(|effects| &effects.shared_log_line_ids) {
        synced.add_shared_log_line_ids(key, stream, line_ids)?;
    }
    Ok(())
}

fn save_state(destination: &Destination, effects: &Effects) -> Result<()> {
    let state = destination.workspace.repository.state();
    let key = &destination.instance.key;
    for path in &effects.removed_paths {
        state.remove_file(key, path)?;
    }
    for file in &effects.files {
        state.save_file(key, file)?;
    }
    if destination.instance.agent.as_session_registry().is_some() {
        for path in &effects.unregistered_paths {
            state.add_pending_registration(key, path)?;
        }
    }
    for stream in &effects.dequeued_streams {
        state.dequeue_stream(Queue::Materialize(key), stream)?;
    }
    for (stream, line) in &effects.requeued_streams {
        state.enqueue_stream(Queue::Materialize(key), stream, *line)?;
    }
    Ok(())
}
