//! Adds the fetched lines that only a remote has to the archive.

use git2::ObjectType;
use rayon::prelude::*;

use super::StageResult;
use crate::error::Result;
use crate::format::{LineId, Stream, Tombstone, is_group_record};
use crate::manifest::Remote;
use crate::outcome::{Action, Change, Outcome};
use crate::publishing::{Purpose, may_have_duplicates, relabel_streams};
use crate::remote::{load_codec, update_remote_catalog};
use crate::repository::StreamCopies;
use crate::state::{Queue, SegmentLocation};
use crate::workspace::{Workspace, apply_tombstones, match_repositories};

/// The number of streams whose line ids are in memory at a time.
const STREAM_BATCH_SIZE: usize = 4096;

/// Adds the segments that were fetched from `remote` to the archive.
pub fn run_stage(workspace: &Workspace, remote: &Remote) -> StageResult {
    Outcome::collect_from(|outcome| {
        merge_fetched_segments(workspace, remote, outcome)?;
        match_repositories(workspace, outcome)
    })
}

fn merge_fetched_segments(
    workspace: &Workspace,
    remote: &Remote,
    outcome: &mut Outcome,
) -> Result<()> {
    let repository = &workspace.repository;
    let store = repository.store();
    let state = repository.state();
    let queue = Queue::Merge(&remote.storage_name);
    update_remote_catalog(workspace, remote, &[])?;
    let queued = state.list_queued(queue)?;
    if queued.is_empty() {
        return Ok(());
    }
    let codec = load_codec(workspace, remote)?;
    let remote_id = remote.derive_id();
    // Tombstones are merged first, so that no segment that they match is archived.
    let (tombstones, others): (Vec<_>, Vec<_>) =
        queued.iter().partition(|(stream, _)| stream.agent == Tombstone::AGENT);
    for streams in [&tombstones[..]].into_iter().chain(others.chunks(STREAM_BATCH_SIZE)) {
        let mut new_segments = Vec::new();
        let mut overlapping_streams = Vec::new();
        let mut copied_headers = Vec::new();
        for (stream, line) in streams {
            if state.is_forgotten(stream)? {
                continue;
            }
            let (copies, line) = load_connected_copies(workspace, remote, stream, *line)?;
            // Tombstones, token declarations and group records have no text to compare.
            let has_text = !stream.agent.starts_with('@') && !is_group_record(&stream.file);
            if has_text
                && may_have_duplicates(&copies.source_segments, &copies.destination_segments, line)
            {
                overlapping_streams.push((stream.clone(), line));
            }
            if !copies.destination_segments.is_empty() {
                // After a loss of the store, only the remote's copy of a line may name its clone.
                let headers = copies.source_segments.iter().map(|segment| &segment.header);
                copied_headers.extend(headers.filter(|header| !header.tokens.is_empty()).cloned());
            }
            new_segments.extend(copies.into_missing(true));
        }
        for segment in &mut new_segments {
            segment.annotations.source = Some(remote_id);
        }
        let pack = store.create_pack_writer();
        if codec.0.is_some() {
            new_segments.par_iter_mut().try_for_each(|segment| -> Result<()> {
                let encrypted = store.read_object(segment.id)?;
                let decrypted = codec.decode_blob(encrypted.data())?;
                segment.id = pack.add(ObjectType::Blob, &decrypted)?;
                Ok(())
            })?;
        }
        repository.archive_segments(pack, &new_segments)?;
        if !copied_headers.is_empty() {
            state.run_transaction(|| {
                copied_headers.iter().try_for_each(|header| state.add_clone_tokens(header))
            })?;
        }
        apply_tombstones(workspace)?;
        relabel_streams(workspace, &overlapping_streams, Purpose::Unify)?;
        outcome.record_changes(new_segments.iter().map(|segment| {
            Change::to_segment(Action::Received, &segment.header, Some(&remote.name))
        }));
    }
    state.run_transaction(|| {
        queued.iter().try_for_each(|(stream, _)| state.dequeue_stream(queue, stream))
    })
}

/// Loads the copies of `stream` from `line` on, and returns them with the first loaded line. Loads
/// from line 0 if the archive lacks a line that the remote's segments continue, which happens after
/// the earlier lines were relabelled.
fn load_connected_copies(
    workspace: &Workspace,
    remote: &Remote,
    stream: &Stream,
    line: u32,
) -> Result<(StreamCopies, u32)> {
    let location = SegmentLocation::Remote(&remote.storage_name);
    let copies =
        workspace.repository.load_copies(location, SegmentLocation::Archive, stream, line)?;
    let is_archived = |line_id: LineId| {
        let mut archived = copies.destination_segments.iter();
        archived.any(|segment| {
            segment.header.start.line_id == line_id || segment.line_ids.contains(&line_id)
        })
    };
    let mut starts = copies.source_segments.iter().map(|segment| segment.header.start);
    if line == 0
        || starts.all(|start| start.line == 0 || start.line > line || is_archived(start.line_id))
    {
        return Ok((copies, line));
    }
    Ok((workspace.repository.load_copies(location, SegmentLocation::Archive, stream, 0)?, 0))
}
