//! Turns the new lines of changed files into segments, and adds them to the archive.

use std::collections::VecDeque;

use rayon::prelude::*;

use super::StageResult;
use crate::error::{Error, Result};
use crate::format::LineId;
use crate::ingest::{
    FileReader, MAX_CHECKSUM_BYTES, MAX_PASS_BYTES, ReadResult, Source,
    assign_transcript_positions, flag_restored_instances,
};
use crate::outcome::{Action, Change, FileDiagnostic, Outcome};
use crate::publishing::Backlog;
use crate::remote::{Deadline, update_remote_catalog};
use crate::state::{Queue, SegmentLocation};
use crate::store::PackWriter;
use crate::workspace::{Projects, Workspace, match_repositories, record_exclusions};

/// The approximate number of bytes that are read between checkpoints. An interrupted run resumes at
/// the last checkpoint.
const MAX_BATCH_BYTES: u64 = 512 << 20;
/// The maximum number of files in a batch. Each file's header and cursor stay in memory until the
/// checkpoint, regardless of the file's size.
const FILE_BATCH_SIZE: usize = 4096;

/// Archives the unread files. No further batch is started after `deadline`.
pub fn run_stage(workspace: &Workspace, deadline: Deadline) -> StageResult {
    Outcome::collect_from(|outcome| {
        declare_tokens(workspace, outcome)?;
        archive_unread_files(workspace, deadline, outcome)?;
        match_repositories(workspace, outcome)?;
        record_exclusions(workspace, outcome)
    })
}

fn archive_unread_files(
    workspace: &Workspace,
    deadline: Deadline,
    outcome: &mut Outcome,
) -> Result<()> {
    let backlog = Backlog::load_backlog(workspace)?;
    if backlog.has_new_policy() {
        // The new policy may publish withheld lines that the user has since edited, so long logs
        // are read again to detect the edits.
        workspace.repository.state().mark_long_logs_unread(MAX_CHECKSUM_BYTES)?;
    }
    let mut unread_sources = Vec::new();
    for instance in &workspace.instances {
        for file in workspace.repository.state().list_unread_files(&instance.key)? {
            let Some(entry) = instance.get_entry(&file) else { continue };
            let stream = workspace.machine.get_stream(instance, &entry);
            unread_sources.push(Source {
                has_backlog: backlog.contains(&stream),
                instance,
                entry,
                stream,
                file,
                transcript: None,
                has_restored_transcript: false,
            });
        }
    }
    // Read the largest files first, so that the batch does not end with a single busy thread.
    unread_sources.sort_by_key(|source| std::cmp::Reverse(source.count_remaining_bytes()));
    workspace
        .progress
        .start_bytes("archiving", unread_sources.iter().map(Source::count_remaining_bytes).sum());

    // Read documents last, because a memory file's project is inferred from the sessions in its
    // directory.
    let (mut documents, logs) =
        unread_sources.into_iter().partition(|source| source.entry.file_kind.is_document());
    flag_restored_instances(&logs, &mut documents);
    if !documents.is_empty() {
        catalog_unlisted_remotes(workspace)?;
    }
    for mut sources in [logs, documents] as [VecDeque<Source>; 2] {
        assign_transcript_positions(workspace.repository.state(), sources.make_contiguous())?;
        while !sources.is_empty() {
            let batch = take_batch(&mut sources);
            sources.extend(archive_batch(workspace, batch, outcome)?);
            // Return `Ok`, so that the segments that are already archived are still pushed.
            if !sources.is_empty()
                && let Err(timeout_error) = deadline.check_not_expired()
            {
                outcome.record_failure(timeout_error);
                return Ok(());
            }
        }
    }
    Ok(())
}

/// Removes and returns the first `sources`, up to `FILE_BATCH_SIZE` files and `MAX_BATCH_BYTES`.
fn take_batch<'a>(sources: &mut VecDeque<Source<'a>>) -> Vec<Source<'a>> {
    let mut byte_count = 0;
    let mut file_count = 0;
    for source in sources.iter().take(FILE_BATCH_SIZE) {
        byte_count += source.count_remaining_bytes().min(MAX_PASS_BYTES);
        if byte_count > MAX_BATCH_BYTES {
            break;
        }
        file_count += 1;
    }
    sources.drain(..file_count).collect()
}

/// Catalogs each remote that has no recorded tree. After the state database is deleted, only the
/// remotes' trees show which versions were sent.
fn catalog_unlisted_remotes(workspace: &Workspace) -> Result<()> {
    for remote in &workspace.config.remotes {
        if workspace
            .repository
            .state()
            .get_tree(SegmentLocation::Remote(&remote.storage_name))?
            .is_none()
        {
            // The merge stage repeats this call and reports a failure for that remote only.
            let _ = update_remote_catalog(workspace, remote, &[]);
        }
    }
    Ok(())
}

/// Archives `batch` and returns the sources that still have unread bytes.
fn archive_batch<'a>(
    workspace: &Workspace,
    mut batch: Vec<Source<'a>>,
    outcome: &mut Outcome,
) -> Result<Vec<Source<'a>>> {
    let projects = Projects::new(workspace)?;
    let pack = workspace.repository.store().create_pack_writer();
    let read_file = |source| {
        let result = ReadResult::default();
        FileReader { workspace, projects: &projects, pack: &pack, source, result }.read_file()
    };
    let mut results =
        batch.par_iter_mut().with_max_len(1).map(read_file).collect::<Result<Vec<_>>>()?;
    commit_segments(workspace, pack, &mut results, outcome)?;
    save_sync_state(workspace, &batch, &mut results, outcome)?;

    let mut unfinished_sources = Vec::new();
    for (source, result) in batch.into_iter().zip(results) {
        if result.is_unfinished {
            unfinished_sources.push(source);
        }
    }
    Ok(unfinished_sources)
}

/// Commits the new, superseded and retracted segments in `results` to the archive.
fn commit_segments(
    workspace: &Workspace,
    pack: PackWriter,
    results: &mut [ReadResult],
    outcome: &mut Outcome,
) -> Result<()> {
    let repository = &workspace.repository;
    let mut segments: Vec<_> =
        results.iter_mut().flat_map(|result| result.segments.drain(..)).collect();
    let changes: Vec<_> = segments
        .iter()
        .map(|segment| Change::to_segment(Action::Archived, &segment.header, None))
        .collect();
    let mut edited_segments = Vec::new();
    for result in results {
        for mut segment in result.superseded.drain(..) {
            edited_segments.push(segment.clone());
            segment.annotations.is_superseded = true;
            segments.push(segment);
        }
        for mut segment in result.retracted.drain(..) {
            edited_segments.push(segment.clone());
            segment.annotations.is_retracted = true;
            segments.push(segment);
        }
    }
    if !edited_segments.is_empty() {
        // An unsent commit may hold the text that the user removed.
        repository.drop_outboxes()?;
    }
    repository.update_archive(pack, &segments, &edited_segments, &[])?;
    outcome.record_changes(changes);
    Ok(())
}

/// Saves the synced records and cursors of `batch`, and reports each file's diagnostics.
fn save_sync_state(
    workspace: &Workspace,
    batch: &[Source],
    results: &mut [ReadResult],
    outcome: &mut Outcome,
) -> Result<()> {
    let repository = &workspace.repository;
    let mut logs = Vec::new();
    let mut documents = Vec::new();
    for (Source { instance, stream, file, .. }, result) in batch.iter().zip(results.iter_mut()) {
        repository.synced().add_shared_log_line_ids(
            &instance.key,
            stream,
            &result.shared_log_line_ids,
        )?;
        if let Some(synced) = result.synced_log.take() {
            logs.push((&*instance.key, stream.clone(), synced));
        }
        if let Some(synced) = result.synced_document.take() {
            documents.push((&*instance.key, stream.clone(), synced));
        }
        if result.is_restored {
            outcome.notices.insert(format!(
                "{} seems to be restored from a backup, so its latest version is written again. If \
                 you meant to change it, repeat the change.",
                instance.get_full_path(&file.path).display()
            ));
        }
        if result.has_forgotten_lines {
            let cause = Error::retry("the file contains forgotten lines, which are not archived")
                .hint("delete the forgotten lines, or reword those that should sync again");
            outcome.waiting.insert(FileDiagnostic::new(instance.get_full_path(&file.path), cause));
        }
        if let Some(cause) = result.error.take() {
            outcome.skipped.insert(FileDiagnostic::new(instance.get_full_path(&file.path), cause));
        }
    }
    repository.synced().save_records(&logs, &documents)?;
    repository.state().run_transaction(|| {
        for (Source { instance, stream, file, .. }, result) in batch.iter().zip(results.iter()) {
            repository.state().save_file(&instance.key, file)?;
            if result.is_restarted {
                repository.state().enqueue_stream(Queue::Materialize(&instance.key), stream, 0)?;
            }
        }
        Ok(())
    })
}

fn declare_tokens(workspace: &Workspace, outcome: &mut Outcome) -> Result<()> {
    let Workspace { machine, repository, .. } = workspace;
    let pack = repository.store().create_pack_writer();
    let mut segments = Vec::new();
    for header in machine.tokens.iter().map(|token| machine.build_token_header(token)) {
        if repository.state().list_segments(SegmentLocation::Archive, &header.stream, 0)?.is_empty()
        {
            outcome.record_changes([Change::to_segment(Action::Archived, &header, None)]);
            segments.push(pack.add_segment(
                header,
                vec![LineId::default().derive_next_id(0)],
                b"",
            )?);
        }
    }
    repository.archive_segments(pack, &segments)
}
