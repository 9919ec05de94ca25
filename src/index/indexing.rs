//! Adds the records that are not indexed yet to the full-text index and the catalog.
//!
//! Secrets are masked first. If their terms were indexed, a search could confirm a guessed secret.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::{ControlFlow, Range};
use std::path::Path;

use rayon::prelude::*;

use super::full_text::{FullTextIndex, FullTextWriter, PassageOrigin};
use super::indexed_threads::{IndexCursor, IndexedThreads};
use super::thread_stats::ThreadStats;
use super::update::GROUP_BATCH_SIZE;
use super::{Catalog, Role, extract_passages};
use crate::conversation::Anchor;
use crate::error::{Error, Result};
use crate::format::{LineId, SessionGroupId, TitleSource};
use crate::outcome::FileDiagnostic;
use crate::secrets::Scanner;
use crate::sessions::{Archive, ArchivedSession, SecretScan, Thread, ThreadRecord};
use crate::workspace::Projects;

/// The approximate number of bytes between two commits. An interrupted build resumes at the last
/// commit.
const CHECKPOINT_BYTES: usize = 1 << 30;

/// The unindexed records of one thread.
struct IndexJob<'m> {
    thread: &'m Thread<'m>,
    project: Option<&'m Path>,
    session: i64,
    key: i64,
    records: Range<usize>,
    index_cursor: IndexCursor,
    stats: ThreadStats,
    /// The error from reading the thread. An error from writing the index aborts the update
    /// instead.
    read_error: Option<Error>,
}

struct Indexer<'a> {
    archive: &'a Archive<'a>,
    catalog: &'a Catalog,
    projects: Projects<'a>,
    scanner: Scanner,
    skipped: Vec<FileDiagnostic>,
}

/// Indexes every stale session group, and returns the files that could not be read.
pub fn index_stale_groups(
    archive: &Archive,
    catalog: &Catalog,
    full_text_index: &mut FullTextIndex,
) -> Result<Vec<FileDiagnostic>> {
    let stale_groups = Vec::from_iter(catalog.query_groups("SELECT agent, family FROM stale")?);
    if stale_groups.is_empty() {
        return Ok(Vec::new());
    }
    let workspace = &archive.workspace;
    let projects = Projects::new(workspace)?;
    let scanner = Scanner::new(&workspace.config.secrets);
    let mut indexer = Indexer { archive, catalog, projects, scanner, skipped: Vec::new() };
    workspace.progress.start_sessions("indexing", stale_groups.len() as u64);
    let mut batches = stale_groups.chunks(GROUP_BATCH_SIZE).peekable();
    while batches.peek().is_some() {
        catalog.0.run_transaction(|| {
            let writer = full_text_index.create_writer()?;
            let mut byte_count = 0;
            while byte_count < CHECKPOINT_BYTES
                && let Some(batch) = batches.next()
            {
                byte_count += indexer.index_groups(batch, &writer)?;
            }
            let generation = catalog.get_generation()? + 1;
            catalog.set_setting("generation", &generation.to_string())?;
            writer.commit(generation)
        })?;
    }
    full_text_index.wait_for_merges()?;
    workspace.progress.finish_operation();
    Ok(indexer.skipped)
}

impl Indexer<'_> {
    /// Indexes `groups`, and returns the number of bytes that were read.
    fn index_groups(
        &mut self,
        groups: &[(String, SessionGroupId)],
        writer: &FullTextWriter,
    ) -> Result<usize> {
        let sessions_by_group = self.archive.load_groups(&self.projects, groups)?;
        let scan_group = |(agent, group_id): &(String, SessionGroupId)| {
            self.catalog.scan_group(self.archive, agent, *group_id)
        };
        let scans =
            groups.par_iter().with_max_len(1).map(scan_group).collect::<Result<Vec<_>>>()?;
        let mut plans = Vec::new();
        for (((agent, group_id), archived_sessions), scan) in
            groups.iter().zip(&sessions_by_group).zip(&scans)
        {
            self.catalog.save_scan(agent, *group_id, scan)?;
            plans.push((self.plan_jobs(agent, *group_id, archived_sessions, scan, writer)?, scan));
        }
        // Start the largest groups first, so that the load is balanced across threads.
        plans.sort_by_key(|(jobs, _)| {
            Reverse(jobs.iter().map(|job| job.records.len()).sum::<usize>())
        });
        plans.iter_mut().par_bridge().try_for_each(|(jobs, scan)| {
            let scanner = scan.has_findings.then(|| self.scanner.with_known_values(&scan.values));
            let result =
                jobs.iter_mut().try_for_each(|job| self.index_job(job, scanner.as_ref(), writer));
            self.archive.workspace.progress.add_completed(1);
            if let Some((scanner, job)) = scanner.zip(jobs.first()) {
                self.record_repeats(
                    &scanner,
                    &job.thread.stream.agent,
                    job.thread.stream.group_id,
                )?;
            }
            result
        })?;

        let mut byte_count = 0;
        for IndexJob { thread, session, key, index_cursor, stats, read_error, .. } in
            plans.into_iter().flat_map(|(jobs, _)| jobs)
        {
            byte_count += stats.byte_count;
            index_cursor.save_cursor(self.catalog, key)?;
            stats.save_stats(self.catalog, session, key)?;
            if let Some(cause) = read_error {
                self.catalog.mark_stale(&thread.stream.agent, thread.stream.group_id)?;
                self.skipped.push(FileDiagnostic::new(thread.to_string(), cause));
            }
        }
        Ok(byte_count)
    }

    /// Returns the jobs for the unindexed records of `group_id`. A thread that changed other than
    /// by appending is removed from the index and indexed again.
    fn plan_jobs<'m>(
        &self,
        agent: &str,
        group_id: SessionGroupId,
        archived_sessions: &'m [ArchivedSession],
        scan: &SecretScan,
        writer: &FullTextWriter,
    ) -> Result<Vec<IndexJob<'m>>> {
        let scanner = self.scanner.with_known_values(&scan.values);
        self.catalog.save_titles(agent, group_id, archived_sessions, &scanner)?;
        let mut indexed_threads = IndexedThreads::open(self.catalog, agent, group_id)?;
        let rows = self.catalog.get_group_rows(agent, group_id)?;
        let mut jobs = Vec::<IndexJob>::new();
        for archived_session @ ArchivedSession { summary, threads, .. } in archived_sessions {
            let Some(row) = rows.iter().find(|row| row.summary.id == summary.id) else { continue };
            let session = row.key;
            let project = summary.project.as_deref();
            add_title(archived_session, session, &scanner, &mut indexed_threads, writer)?;
            for thread in threads {
                let line_ids = thread.list_line_ids();
                let shared_count = count_shared_records(thread, &line_ids, &jobs);
                // An edited line keeps its line id, so only `supersedes` in the headers shows the
                // edit.
                let edits =
                    Vec::from_iter(thread.list_headers().flat_map(|header| &header.supersedes));
                // The secret count is part of `lineage`, because a new secret may also occur in
                // records that are already indexed.
                let lineage = (&thread.lineage, shared_count, project, edits, scan.values.len());
                let (key, index_cursor) = indexed_threads.register_thread(
                    session,
                    &thread.stream.file,
                    lineage,
                    &line_ids,
                )?;
                let index_cursor = index_cursor.unwrap_or_default();
                let last_index =
                    line_ids.iter().rposition(|line_id| Some(*line_id) == index_cursor.last);
                let records = last_index.map_or(shared_count, |index| index + 1)..line_ids.len();
                jobs.push(IndexJob {
                    thread,
                    project,
                    session,
                    key,
                    records,
                    index_cursor,
                    stats: ThreadStats::default(),
                    read_error: None,
                });
            }
        }
        indexed_threads.finish_group(writer)?;
        self.record_repeats(&scanner, agent, group_id)?;
        jobs.retain(|job| !job.records.is_empty());
        Ok(jobs)
    }

    /// Adds `group_id` to `repeats` if `scanner` has masked a repeated secret, so that queries mask
    /// the repeats too.
    fn record_repeats(
        &self,
        scanner: &Scanner,
        agent: &str,
        group_id: SessionGroupId,
    ) -> Result<()> {
        if scanner.has_masked_repeat() {
            self.catalog.0.execute("REPLACE INTO repeats VALUES (?, ?)", (agent, group_id.0))?;
        }
        Ok(())
    }

    /// Indexes the records of `job`. `scanner` is `None` if the session group has no secrets.
    fn index_job(
        &self,
        job: &mut IndexJob,
        scanner: Option<&Scanner>,
        writer: &FullTextWriter,
    ) -> Result<()> {
        let IndexJob { thread, project, session, key, records, index_cursor, stats, read_error } =
            job;
        let mut index_record = |mut record: ThreadRecord| {
            for turn in
                record.parsed_record.iter_mut().flat_map(|parsed_record| &mut parsed_record.turns)
            {
                if let Some(scanner) = scanner {
                    scanner.mask_turn(turn);
                }
                let time = turn.time.unwrap_or(record.header.active);
                let machine = &record.header.machine;
                let origin = PassageOrigin {
                    session: *session,
                    thread: *key,
                    anchor: turn.anchor,
                    time,
                    machine,
                };
                for (role, passage) in extract_passages(thread.kind, turn) {
                    writer.add_passage(origin, role, &passage)?;
                }
            }
            stats.add_record(&record, thread.kind, *project);
            index_cursor.last = Some(record.line_id);
            Ok(())
        };
        let workspace = &self.archive.workspace;
        let reader = &mut index_cursor.reader;
        let mut write_result = Ok(());
        let read_result =
            thread.read_records(workspace, &self.projects, records.clone(), reader, |record| {
                write_result = index_record(record);
                if write_result.is_ok() {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            });
        *read_error = read_result.err();
        stats.mask_metadata(&self.scanner);
        write_result
    }
}

/// Indexes a session's name as a separate thread, with the time and machine of its last activity.
fn add_title(
    ArchivedSession { summary, title, .. }: &ArchivedSession,
    session: i64,
    scanner: &Scanner,
    indexed_threads: &mut IndexedThreads,
    writer: &FullTextWriter,
) -> Result<()> {
    let anchor = Anchor::default();
    let time = summary.last_activity;
    let machine = &*summary.machine;
    let explicit_title = title.as_ref().filter(|title| title.source != TitleSource::Prompt);
    if let Some(title) = explicit_title.map(|title| scanner.mask_title(&title.text))
        && let (thread, None) =
            indexed_threads.register_thread(session, "", (&title, time, machine), &[])?
    {
        writer.add_passage(
            PassageOrigin { session, thread, anchor, time, machine },
            Role::Title,
            &title,
        )?;
    }
    Ok(())
}

/// Returns the number of leading records that `thread` shares with a branch in `earlier_jobs`.
/// Shared records are counted and indexed only for that branch.
fn count_shared_records(thread: &Thread, line_ids: &[LineId], earlier_jobs: &[IndexJob]) -> usize {
    let siblings = earlier_jobs.iter().filter(|job| job.thread.stream == thread.stream);
    let sibling_line_ids =
        HashSet::<LineId>::from_iter(siblings.flat_map(|job| job.thread.list_line_ids()));
    line_ids
        .iter()
        .rposition(|line_id| line_id.is_conversation_line() && sibling_line_ids.contains(line_id))
        .map_or(0, |index| index + 1)
}
