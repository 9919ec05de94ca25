//! Reads a log that all sessions append to, such as the prompt history.
//!
//! Each line is stored in its own session group, so that `exclude` and `forget` apply to the line.
//! The lines form a set: all are metadata lines at the start position of the stream.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::path::Path;

use jiff::Timestamp;

use super::rewrite::is_small_edit;
use super::{FileReader, Source};
use crate::agents::FileKind;
use crate::canonical::{Record, compute_text_identity};
use crate::error::Result;
use crate::format::{
    Chain, Format, Header, LineId, SEGMENT_SIZE, SessionGroupId, Stream, Title, TitleSource,
};
use crate::manifest::Level;
use crate::state::{Cursor, SegmentLocation};
use crate::workspace::{LineIdentifier, Lines, canonicalize_record};

/// The lines that were read for one session group.
struct SessionBatch<'a> {
    header: Header,
    identifier: LineIdentifier<'a>,
    /// The ids of all lines that were read, including archived lines.
    read_line_ids: HashSet<LineId>,
    /// The times of the lines that the archive lacks.
    new_times: HashSet<Timestamp>,
    /// The time of the oldest line that was read.
    oldest_time: Option<Timestamp>,
    line_ids: Vec<LineId>,
    body: Vec<u8>,
}

impl<'a> FileReader<'a, '_> {
    pub(super) fn read_shared_log(&mut self, file: &File) -> Result<()> {
        let file_stat = self.source.file.file_stat;
        let may_have_unsent_lines =
            self.source.has_backlog || self.workspace.config.remotes.is_empty();
        let previous_cursor = self.source.file.cursor.take();
        let previous_chain = previous_cursor.as_ref().map(|cursor| cursor.chain.clone());
        let resumed_cursor =
            previous_cursor.and_then(|cursor| self.source.resume_cursor(cursor, file));
        let mut cursor = match resumed_cursor.filter(|cursor| cursor.offset > 0) {
            Some(cursor) => cursor,
            None => Cursor { chain: self.restore_chain(previous_chain)?, ..Cursor::default() },
        };
        let is_restarted = cursor.offset == 0;

        let mut batches = self.read_batches(file, &mut cursor)?;
        let is_complete = is_restarted && self.result.error.is_none();
        let mut deleted_line_ids = HashSet::new();
        if is_complete && may_have_unsent_lines {
            deleted_line_ids = self.find_deleted_lines(&mut batches)?;
        }
        for mut batch in batches {
            if is_complete {
                self.supersede_edited_lines(&mut batch, &deleted_line_ids)?;
            }
            if !batch.line_ids.is_empty() {
                self.store_segment(batch.header, batch.line_ids, &batch.body)?;
            }
        }
        cursor.fingerprint = cursor.compute_fingerprint(file, file_stat).unwrap_or_default();
        self.source.file.cursor = Some(cursor);
        Ok(())
    }

    /// Returns a chain with the id of every line that the file ever contained, so that a trimmed
    /// line is not materialized again.
    fn restore_chain(&mut self, state_chain: Option<Chain>) -> Result<Chain> {
        let repository = &self.workspace.repository;
        let instance_key = &self.source.instance.key;
        let recorded_line_ids =
            repository.synced().list_shared_log_line_ids(instance_key, &self.source.stream)?;
        let has_state = state_chain.is_some();
        let mut chain = state_chain.unwrap_or_default();
        // Format 1 recorded the line ids only in the state database. Without that state, use every
        // line that was archived in format 1.
        if !has_state
            && recorded_line_ids.is_empty()
            && !repository.synced().list_files(instance_key)?.is_empty()
        {
            for segment in
                repository.state().list_versions(&self.source.stream, FileKind::MergedDocument)?
            {
                if segment.header.format == Format::default()
                    && segment.annotations.source.is_none()
                {
                    chain.metadata_lines.extend(segment.line_ids);
                }
            }
        }
        self.result.shared_log_line_ids.extend(chain.metadata_lines.difference(&recorded_line_ids));
        chain.metadata_lines.extend(recorded_line_ids);
        Ok(chain)
    }

    /// Reads the lines after `cursor`. Returns a batch for each session group that is not
    /// forgotten.
    fn read_batches(&mut self, file: &File, cursor: &mut Cursor) -> Result<Vec<SessionBatch<'a>>> {
        let workspace = self.workspace;
        let instance = self.source.instance;
        let entry = self.source.entry.clone();
        let file_stat = self.source.file.file_stat;
        let mapper = instance.create_mapper(&workspace.machine.home, &entry);
        // An appended line can only be a copy of a line that the file lacks. When reading from
        // offset 0, a line can be a copy of any archived line.
        let empty_chain = (cursor.offset == 0).then(Chain::default);
        let mut lines = Lines::new(file, cursor.offset, file_stat.size)?;
        let mut batches = BTreeMap::<SessionGroupId, Option<SessionBatch>>::new();
        loop {
            let line = match lines.next() {
                Ok(line) => line,
                Err(cause) => {
                    self.result.error = Some(cause);
                    break;
                }
            };
            let record = Record::scan(line, instance.get_schema());
            if !line.ends_with(b"\n") && !record.is_complete_json() {
                break;
            }
            let record_metadata = instance.get_schema().read_shared_log(&record);
            let session = record_metadata.session.as_deref().filter(|id| !id.is_empty());
            let directory = record_metadata
                .dir
                .as_deref()
                .map(|path| workspace.machine.home.abbreviate_path(Path::new(path)));
            // Skip a line without a session or directory, because no `exclude` rule could match it.
            let Some(group_id) =
                session.or(directory.as_deref()).map(SessionGroupId::from_session_id)
            else {
                cursor.advance_past(line);
                continue;
            };
            if let Entry::Vacant(vacant) = batches.entry(group_id) {
                vacant.insert(self.create_batch(group_id, session.unwrap_or_default())?);
            }
            let Some(Some(batch)) = batches.get_mut(&group_id) else {
                cursor.advance_past(line);
                continue;
            };

            let derive_identity =
                || compute_text_identity(&canonicalize_record(&mapper, &record, Level::Text));
            let mut line_id = LineId::default()
                .derive_metadata_id(record_metadata.identity.unwrap_or_else(derive_identity));
            if !batch.identifier.is_archived(line_id) {
                let chain = empty_chain.as_ref().unwrap_or(&cursor.chain);
                match batch.identifier.find_copy(&record, &mapper, chain) {
                    Ok(copy) => line_id = copy.unwrap_or(line_id),
                    Err(cause) => {
                        self.result.error = Some(cause);
                        break;
                    }
                }
            }
            cursor.advance_past(line);
            batch.oldest_time = batch.oldest_time.into_iter().chain(record_metadata.time).min();
            if cursor.chain.metadata_lines.insert(line_id) {
                self.result.shared_log_line_ids.push(line_id);
            }
            if !batch.read_line_ids.insert(line_id) || batch.identifier.is_archived(line_id) {
                continue;
            }
            mapper.canonicalize_record(&record, workspace.config.level, &mut batch.body);
            if cursor.unterminated {
                batch.body.push(b'\n');
            }
            batch.line_ids.push(line_id);
            batch.new_times.extend(record_metadata.time);
            batch.header.dirs.extend(directory);
            if let Some(name) = record_metadata.name {
                batch.header.title = Title::new(&name, TitleSource::User);
            }
            batch.header.active =
                record_metadata.time.unwrap_or(file_stat.get_mtime()).min(batch.header.written);
            if batch.body.len() >= SEGMENT_SIZE {
                let body = std::mem::take(&mut batch.body);
                self.store_segment(
                    batch.header.clone(),
                    std::mem::take(&mut batch.line_ids),
                    &body,
                )?;
                batch.header.written = Timestamp::now();
            }
        }
        Ok(batches.into_values().flatten().collect())
    }

    /// Returns an empty batch for `group_id`, or `None` if the session group is forgotten.
    fn create_batch(
        &self,
        group_id: SessionGroupId,
        session: &str,
    ) -> Result<Option<SessionBatch<'a>>> {
        let repository = &self.workspace.repository;
        let stream = Stream { group_id, ..self.source.stream.clone() };
        if repository.state().is_forgotten(&stream)? {
            return Ok(None);
        }
        let segments = repository.state().list_segments(SegmentLocation::Archive, &stream, 0)?;
        let header = Header {
            kind: self.source.instance.kind.name().to_owned(),
            session: Some(session.to_owned()),
            ..self.workspace.machine.build_empty_header(stream)
        };
        Ok(Some(SessionBatch {
            header,
            identifier: LineIdentifier::new(repository.store(), self.projects, segments),
            read_line_ids: HashSet::new(),
            new_times: HashSet::new(),
            oldest_time: None,
            line_ids: Vec::new(),
            body: Vec::new(),
        }))
    }

    /// Returns the ids of the unsent lines that the user deleted, if they are few. A missing line
    /// counts as deleted, and not as trimmed by the agent, if older lines remain. Adds a batch to
    /// `batches` for each affected session group.
    fn find_deleted_lines(&self, batches: &mut Vec<SessionBatch<'a>>) -> Result<HashSet<LineId>> {
        let Source { instance, stream, .. } = &self.source;
        let repository = &self.workspace.repository;
        let Some(oldest_time) = batches.iter().filter_map(|batch| batch.oldest_time).min() else {
            return Ok(HashSet::new());
        };
        let read_line_ids: HashSet<LineId> =
            batches.iter().flat_map(|batch| batch.read_line_ids.clone()).collect();
        let mut deleted_lines = Vec::new();
        for segment in repository.state().list_versions(stream, FileKind::MergedDocument)? {
            let is_own = segment.annotations.instance_id == Some(instance.derive_id());
            let has_all_lines =
                segment.line_ids.iter().all(|line_id| read_line_ids.contains(line_id));
            if !is_own
                || has_all_lines
                || segment.annotations.is_superseded
                || segment.header.active < oldest_time
            {
                continue;
            }
            let sent_line_ids = self
                .workspace
                .repository
                .list_sent_line_ids(&self.workspace.config.remotes, &segment.header.stream)?;
            let lines = repository.store().read_lines(&segment, 0..segment.line_ids.len())?;
            for (line, line_id) in lines.iter().zip(&segment.line_ids) {
                let time = instance
                    .get_schema()
                    .read_shared_log(&Record::scan(line, instance.get_schema()))
                    .time;
                if !read_line_ids.contains(line_id)
                    && !sent_line_ids.contains(line_id)
                    && time >= Some(oldest_time)
                {
                    deleted_lines.push((*line_id, segment.header.clone()));
                }
            }
        }
        if !is_small_edit(deleted_lines.len(), 0) {
            return Ok(HashSet::new());
        }
        for (_, Header { stream, session, .. }) in &deleted_lines {
            if batches.iter().all(|batch| batch.header.stream != *stream) {
                batches.extend(
                    self.create_batch(stream.group_id, session.as_deref().unwrap_or_default())?,
                );
            }
        }
        Ok(deleted_lines.into_iter().map(|(line_id, _)| line_id).collect())
    }

    /// Supersedes each segment that has a line in `deleted_line_ids`, or a line that the file now
    /// has with an equal time and different text. Moves the segment's other lines to `batch`.
    fn supersede_edited_lines(
        &mut self,
        batch: &mut SessionBatch,
        deleted_line_ids: &HashSet<LineId>,
    ) -> Result<()> {
        if batch.new_times.is_empty() && deleted_line_ids.is_empty() {
            return Ok(());
        }
        let schema = self.source.instance.get_schema();
        for (index, segment) in batch.identifier.segments().to_vec().into_iter().enumerate() {
            if !self.workspace.machine.is_writer_of(&segment) || segment.annotations.is_superseded {
                continue;
            }
            let mut kept_line_ids = Vec::new();
            let mut kept_lines = Vec::new();
            for (line_index, line_id) in segment.line_ids.iter().enumerate() {
                let line = batch.identifier.read_line((index, line_index))?;
                let time = schema.read_shared_log(&Record::scan(line, schema)).time;
                let is_edited = !batch.read_line_ids.contains(line_id)
                    && time.is_some_and(|time| batch.new_times.contains(&time));
                if !is_edited && !deleted_line_ids.contains(line_id) {
                    kept_line_ids.push(*line_id);
                    kept_lines.extend_from_slice(line);
                }
            }
            if kept_line_ids.len() < segment.line_ids.len() {
                batch.line_ids.extend(kept_line_ids);
                batch.body.extend(kept_lines);
                batch.header.dirs.extend(segment.header.dirs.iter().cloned());
                self.result.superseded.push(segment);
            }
        }
        Ok(())
    }
}
