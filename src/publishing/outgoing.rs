//! Selects the segments for one remote, and commits them in batches.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::Publisher;
use super::publisher::Prepared;
use super::scan::invalidate_scan;
use super::undetermined::UndeterminedStream;
use super::withheld::{WithheldChanges, can_withhold};
use crate::error::{Error, Result};
use crate::format::{Segment, Stream, is_extracted_blob};
use crate::manifest::SecretAction;
use crate::mode::Mode;
use crate::outcome::{Action, Change, FileDiagnostic, Outcome};
use crate::remote::PushLimit;
use crate::repository::StreamCopies;
use crate::state::{Queue, SegmentLocation};
use crate::store::History;
use crate::workspace::{ExclusionResult, RemoteFilter, Workspace};

/// The maximum number of segments in one commit, which limits the headers in memory.
const MAX_BATCH_SEGMENT_COUNT: usize = 4096;

/// Collects segments, and commits them to one remote's outbox.
pub struct Outgoing<'a> {
    workspace: &'a Workspace<'a>,
    publisher: Publisher<'a>,
    filter: RemoteFilter<'a>,
    withheld: WithheldChanges,
    /// The uncommitted segments, by session group, because a group is scanned as a whole.
    pending_groups: Vec<Vec<Segment>>,
    pending_size: BatchSize,
    /// The size at which a commit is full, so that it fits into one push.
    max_batch_bytes: usize,
    /// The streams that stay queued for the next run.
    postponed_streams: HashSet<Stream>,
    /// The keys of the withheld sessions, by the path of the manifest that they were received
    /// through.
    foreign_sessions: BTreeMap<&'a str, BTreeSet<String>>,
}

#[derive(Default)]
struct BatchSize {
    byte_count: usize,
    segment_count: usize,
}

impl BatchSize {
    fn add(&mut self, workspace: &Workspace, segment: &Segment) {
        // An unreadable segment is reported when its batch is committed.
        self.byte_count +=
            workspace.repository.store().get_object_size(segment.id).unwrap_or_default();
        self.segment_count += 1;
    }

    fn is_full(&self, max_bytes: usize) -> bool {
        self.byte_count >= max_bytes || self.segment_count >= MAX_BATCH_SEGMENT_COUNT
    }
}

impl<'a> Outgoing<'a> {
    pub fn new(workspace: &'a Workspace, publisher: Publisher<'a>) -> Result<Self> {
        Ok(Self {
            workspace,
            filter: RemoteFilter::new(workspace, publisher.remote)?,
            max_batch_bytes: PushLimit::new(publisher.remote, workspace.env).read_byte_count(),
            publisher,
            withheld: WithheldChanges::default(),
            pending_groups: Vec::new(),
            pending_size: BatchSize::default(),
            postponed_streams: HashSet::new(),
            foreign_sessions: BTreeMap::new(),
        })
    }

    /// Adds the segments of one session group's `queued` streams that the remote lacks and is
    /// allowed to receive.
    pub fn add_group(&mut self, queued: &[(Stream, u32)], outcome: &mut Outcome) -> Result<()> {
        let mut queued = BTreeMap::from_iter(queued.iter().cloned());
        let mut segments = self.select_segments(&queued, outcome)?;
        if !segments.is_empty() && self.add_withheld_streams(&mut queued)? {
            segments = self.select_segments(&queued, outcome)?;
        }
        if self.filter.is_unrecognized(&segments)? {
            self.withheld.added.extend(queued);
            return Ok(());
        }
        let Some(first) = segments.first() else { return Ok(()) };
        let remote = self.publisher.remote;
        if let Some(manifest) =
            self.workspace.find_foreign_manifest(remote, &first.header.stream)?
        {
            let stream = &first.header.stream;
            if !stream.agent.starts_with('@') {
                let keys = self.foreign_sessions.entry(&manifest.path).or_default();
                keys.insert(stream.format_session_key());
            }
            return Ok(());
        }
        if let Some((header, cause)) = self.publisher.find_blocking_secret(&segments)? {
            outcome.skipped.insert(FileDiagnostic::new(self.filter.get_local_path(header), cause));
            self.postponed_streams.extend(queued.into_keys());
            return Ok(());
        }
        self.add_segments(segments, outcome)
    }

    /// Returns the segments of the `queued` streams that the remote lacks and its filter accepts.
    fn select_segments(
        &mut self,
        queued: &BTreeMap<Stream, u32>,
        outcome: &mut Outcome,
    ) -> Result<Vec<Segment>> {
        let mut segments = Vec::new();
        for (stream, line) in queued {
            let copies = self.load_copies(stream, *line)?;
            invalidate_scan(self.workspace, self.publisher.remote, &copies.source_segments)?;
            let mut missing = self.select_missing(copies);
            self.workspace.remove_separate_memory(&mut missing);
            match self.filter.retain_accepted(&mut missing)? {
                ExclusionResult::Publish | ExclusionResult::Excluded => {}
                ExclusionResult::Filtered => self.withhold_stream(stream, *line),
                ExclusionResult::Unknown(path) => {
                    let cause = Error::retry(
                        "the file is withheld: `exclude` or `include` is set, and its project directory is unknown",
                    );
                    outcome.waiting.insert(FileDiagnostic::new(
                        path,
                        cause.hint("start a session in that project"),
                    ));
                    self.postponed_streams.insert(stream.clone());
                }
            }
            segments.extend(missing);
        }
        Ok(segments)
    }

    fn withhold_stream(&mut self, stream: &Stream, first_unsent_line: u32) {
        self.withheld.added.push((stream.clone(), first_unsent_line));
        if let Some(directory) = self.filter.get_undetermined_directory(stream).cloned() {
            let stream = stream.clone();
            self.withheld.undetermined.push(UndeterminedStream {
                stream,
                first_unsent_line,
                directory,
            });
        }
    }

    /// Adds the lines of the session group that were withheld before to `queued`, because the new
    /// lines continue them. Returns whether there are any.
    fn add_withheld_streams(&mut self, queued: &mut BTreeMap<Stream, u32>) -> Result<bool> {
        let remote = self.publisher.remote;
        let Some(stream) = queued.keys().next().filter(|_| can_withhold(self.workspace, remote))
        else {
            return Ok(false);
        };
        let queue = Queue::Withheld(&remote.storage_name);
        let withheld = self.workspace.repository.state().list_queued_in_group(queue, stream)?;
        for (stream, line) in &withheld {
            let first_line = queued.entry(stream.clone()).or_insert(*line);
            *first_line = (*line).min(*first_line);
        }
        self.withheld.removed.extend_from_slice(&withheld);
        Ok(!withheld.is_empty())
    }

    /// Adds the `segments` of one session group, without checking exclusions, provenance or
    /// blocking secrets.
    pub fn add_segments(
        &mut self,
        mut segments: Vec<Segment>,
        outcome: &mut Outcome,
    ) -> Result<()> {
        // A batch may end at any segment, and an extracted blob must be committed before the line
        // that refers to it.
        segments.sort_by_key(|segment| !is_extracted_blob(&segment.header.stream.file));
        for segment in &segments {
            self.pending_size.add(self.workspace, segment);
        }
        self.pending_groups.push(segments);
        if self.pending_size.is_full(self.max_batch_bytes) {
            self.commit_pending(outcome)?;
        }
        Ok(())
    }

    /// Commits the pending segments, and returns the streams that stay queued for the next run.
    pub fn finish(mut self, outcome: &mut Outcome) -> Result<HashSet<Stream>> {
        self.filter.save_decisions(outcome)?;
        self.commit_pending(outcome)?;
        let Workspace { config, env, repository, .. } = self.workspace;
        for (manifest, keys) in self.foreign_sessions {
            let count = keys.len();
            if repository.mode() == Mode::Real {
                config.save_record(&config.exclude, env, |record| {
                    record.foreign_sessions.entry(manifest.to_owned()).or_default().extend(keys);
                })?;
            }
            let sessions = if count == 1 { "session or memory" } else { "sessions or memories" };
            outcome.notices.insert(format!(
                "The remote `{}` does not get {count} {sessions} with lines that arrived through the \
                 manifest {manifest}. To send them, list that manifest's remote in this one too.",
                self.publisher.remote.name
            ));
        }
        if can_withhold(self.workspace, self.publisher.remote) {
            repository.state().run_transaction(|| {
                let remote = self.publisher.remote;
                self.withheld.apply_changes(
                    self.workspace,
                    remote,
                    &self.postponed_streams,
                    outcome,
                )
            })?;
        }
        Ok(self.postponed_streams)
    }

    fn load_copies(&self, stream: &Stream, line: u32) -> Result<StreamCopies> {
        let location = SegmentLocation::Remote(&self.publisher.remote.storage_name);
        self.workspace.repository.load_copies(SegmentLocation::Archive, location, stream, line)
    }

    fn select_missing(&self, copies: StreamCopies) -> Vec<Segment> {
        copies.into_missing(self.publisher.remote.secret_action == SecretAction::Keep)
    }

    fn commit_pending(&mut self, outcome: &mut Outcome) -> Result<()> {
        let groups = std::mem::take(&mut self.pending_groups);
        let is_one_batch = !std::mem::take(&mut self.pending_size).is_full(self.max_batch_bytes);
        if groups.is_empty() {
            return Ok(());
        }
        self.publisher.scan_secrets(&groups.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
        let segments: Vec<Segment> = groups.into_iter().flatten().collect();
        let deferred = self.commit_segments(segments, is_one_batch, true, outcome)?;
        if deferred.is_empty() {
            return Ok(());
        }

        self.publisher.derive_public_line_ids(&deferred)?;
        let mut relabelled = Vec::new();
        for segments in deferred.chunk_by(|left, right| left.header.stream == right.header.stream) {
            let first = &segments[0].header;
            let origins: HashSet<_> =
                segments.iter().map(|segment| segment.header.derive_origin_id()).collect();
            for segment in self.select_missing(self.load_copies(&first.stream, first.start.line)?) {
                if origins.contains(&segment.header.derive_origin_id()) {
                    relabelled.push(segment);
                } else {
                    // This segment has not been matched against `exclude`.
                    self.postponed_streams.insert(first.stream.clone());
                }
            }
        }
        self.commit_segments(relabelled, is_one_batch, false, outcome)?;
        Ok(())
    }

    /// Commits `segments` in batches. Returns the uncommitted segments of each session group in
    /// which a segment needs new line ids first.
    fn commit_segments(
        &mut self,
        segments: Vec<Segment>,
        is_one_batch: bool,
        checks_line_ids: bool,
        outcome: &mut Outcome,
    ) -> Result<Vec<Segment>> {
        let mut deferred: Vec<Segment> = Vec::new();
        let mut batch = Vec::new();
        let mut size = BatchSize::default();
        for segment in segments {
            if deferred.last().is_some_and(|last| is_same_group(last, &segment)) {
                deferred.push(segment);
                continue;
            }
            if !is_one_batch {
                size.add(self.workspace, &segment);
            }
            batch.push(segment);
            if size.is_full(self.max_batch_bytes) {
                size = BatchSize::default();
                deferred.extend(self.commit_batch(
                    &std::mem::take(&mut batch),
                    checks_line_ids,
                    outcome,
                )?);
            }
        }
        deferred.extend(self.commit_batch(&batch, checks_line_ids, outcome)?);
        Ok(deferred)
    }

    fn commit_batch(
        &mut self,
        batch: &[Segment],
        checks_line_ids: bool,
        outcome: &mut Outcome,
    ) -> Result<Vec<Segment>> {
        let pack = self.workspace.repository.store().create_pack_writer();
        let mut prepared =
            self.publisher.prepare_segments(&pack, batch, checks_line_ids)?.into_iter();
        let mut ready = Vec::new();
        let mut deferred = Vec::new();
        for group in batch.chunk_by(is_same_group) {
            let results: Vec<Prepared> = prepared.by_ref().take(group.len()).collect();
            if results.iter().any(|result| matches!(result, Prepared::NeedsNewLineIds)) {
                deferred.extend_from_slice(group);
                continue;
            }
            for (segment, result) in group.iter().zip(results) {
                match result {
                    Prepared::Ready(copy) => ready.push(*copy),
                    Prepared::Unreadable(cause) => {
                        outcome.skipped.insert(FileDiagnostic::new(
                            self.filter.get_local_path(&segment.header),
                            cause,
                        ));
                        self.postponed_streams.insert(segment.header.stream.clone());
                    }
                    Prepared::NeedsNewLineIds => {}
                }
            }
        }
        self.publisher.commit_segments(pack, &ready, Vec::new(), History::Continued)?;
        let remote_name = Some(&*self.publisher.remote.name);
        let committed =
            ready.iter().filter(|copy| !self.postponed_streams.contains(&copy.header.stream));
        outcome.record_changes(
            committed.map(|copy| Change::to_segment(Action::Committed, &copy.header, remote_name)),
        );
        Ok(deferred)
    }
}

fn is_same_group(left: &Segment, right: &Segment) -> bool {
    let [left, right] = [left, right].map(|segment| &segment.header.stream);
    left.agent == right.agent && left.group_id == right.group_id
}
