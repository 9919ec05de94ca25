//! Writes the streams in each agent's queue once.

use std::collections::BTreeSet;

use super::destination::Destination;
use super::effects::save_effects;
use super::job::{Job, remove_closed_sides};
use super::{io_pool, window};
use crate::agents::FileKind;
use crate::error::{Error, Result};
use crate::format::{Base, Stream, is_group_record};
use crate::outcome::Outcome;
use crate::pipeline::stages::StageResult;
use crate::state::{Activity, Queue, SegmentLocation};
use crate::workspace::{AgentInstance, Workspace, subscribe_agent};

/// The number of sessions that are written between two checkpoints.
const SESSION_BATCH_SIZE: usize = 512;

/// The follow-up work that the runner has to do after a pass.
#[derive(Default)]
pub struct PassResult {
    /// Whether a written file has to be read again, for example after a partial line was closed.
    pub has_unread_files: bool,
    /// Whether a file has moved, and may lack lines.
    pub has_moved_files: bool,
    /// Whether a title was appended, which is a new line for the remotes.
    pub has_repeated_titles: bool,
    /// The base sessions that other sessions continue, and that have no local file.
    pub missing_bases: Vec<Base>,
}

/// Writes the queued streams, and `required_bases` even if they are outside the window.
pub fn run_pass(workspace: &Workspace, required_bases: &[Base]) -> StageResult<PassResult> {
    Outcome::collect_from(|outcome| {
        let mut pass = PassResult::default();
        for instance in &workspace.instances {
            let jobs = list_jobs(workspace, instance, required_bases, outcome)?;
            if jobs.is_empty() {
                continue;
            }
            workspace.progress.start_bytes("writing", 0);
            let destination =
                Destination { required_bases, ..Destination::new(workspace, instance)? };
            let mut decision_streams = BTreeSet::new();
            for batch in jobs.chunks(SESSION_BATCH_SIZE) {
                let results =
                    io_pool::map_concurrently(batch, |job| job.write_files(&destination))?;
                for effects in &results {
                    pass.has_unread_files |= effects.has_unread_files;
                    pass.has_moved_files |= effects.has_moved_files;
                    pass.has_repeated_titles |= effects.has_repeated_title;
                    pass.missing_bases.extend_from_slice(&effects.missing_bases);
                    let streams = effects.requeued_streams.iter().map(|(stream, _)| stream);
                    decision_streams.extend(
                        streams.filter(|stream| stream.file == Stream::DECISIONS_FILE).cloned(),
                    );
                }
                save_effects(&destination, results, outcome)?;
            }
            // Removals come last, because any job may have written a file that needs a closed side
            // as its base.
            for stream in decision_streams {
                let effects = remove_closed_sides(&destination, stream)?;
                pass.has_unread_files |= effects.has_unread_files;
                save_effects(&destination, vec![effects], outcome)?;
            }
        }
        workspace.save_clones()?;
        Ok(pass)
    })
}

fn list_jobs(
    workspace: &Workspace,
    instance: &AgentInstance,
    required_bases: &[Base],
    outcome: &mut Outcome,
) -> Result<Vec<Job>> {
    let state = workspace.repository.state();
    let queue = Queue::Materialize(&instance.key);
    // Until the discover stage has listed the local files, each file would be written again.
    if state.get_policy(queue)?.is_none() {
        let error =
            Error::retry("the agent's files have not been discovered yet").hint("run all stages");
        outcome.record_file_error(instance.agent.get_session_directory(), error);
        return Ok(Vec::new());
    }
    subscribe_agent(workspace, instance)?;
    window::requeue_after_wrong_clock(workspace, instance)?;
    for base in required_bases.iter().filter(|base| base.stream.agent == instance.name) {
        state.enqueue_stream(queue, &base.stream, 0)?;
    }
    let mut queued = take_own_streams(workspace, queue)?;
    if enqueue_recorded_groups(workspace, instance, &queued)? {
        queued = take_own_streams(workspace, queue)?;
    }
    Ok(Job::group_streams(instance, queued))
}

/// Queues the whole transcripts that the group records among `queued` apply to. Returns whether
/// there are any such records.
fn enqueue_recorded_groups(
    workspace: &Workspace,
    instance: &AgentInstance,
    queued: &[(Stream, u32)],
) -> Result<bool> {
    let state = workspace.repository.state();
    let records = Vec::from_iter(queued.iter().filter(|(stream, _)| is_group_record(&stream.file)));
    if records.is_empty() {
        return Ok(false);
    }
    state.run_transaction(|| {
        for (record, _) in records {
            for Activity { stream, .. } in
                state.list_stream_activity(&instance.name, Some(record.group_id))?
            {
                if instance.get_file_kind(&stream.file) == Some(FileKind::Transcript) {
                    state.enqueue_stream(Queue::Materialize(&instance.key), &stream, 0)?;
                }
            }
        }
        Ok(true)
    })
}

/// Returns the streams in `queue` for this agent instance. Dequeues each stream whose new segments
/// all belong to another manifest's instance.
fn take_own_streams(workspace: &Workspace, queue: Queue) -> Result<Vec<(Stream, u32)>> {
    let state = workspace.repository.state();
    let queued = state.list_queued(queue)?;
    if queued.is_empty() || workspace.config.context.records.others.is_empty() {
        return Ok(queued);
    }
    state.run_transaction(|| {
        let mut own_streams = Vec::new();
        for (stream, line) in queued {
            let segments = state.list_segments(SegmentLocation::Archive, &stream, line)?;
            let is_separate = |segment| workspace.is_from_separate_instance(segment);
            if !segments.is_empty() && segments.iter().all(is_separate) {
                state.dequeue_stream(queue, &stream)?;
            } else {
                own_streams.push((stream, line));
            }
        }
        Ok(own_streams)
    })
}
