//! Reads the lines that were appended to a transcript or to another log.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::path::Path;

use jiff::Timestamp;

use super::edits::FileEdits;
use super::{FileReader, MAX_PASS_BYTES, Source};
use crate::agents::{DirectoryNaming, FileKind};
use crate::clock;
use crate::error::{Error, Result};
use crate::format::{Base, LineId, Position, Rewrite, SEGMENT_SIZE, Title};
use crate::state::{Cursor, SegmentLocation, SyncedLog};
use crate::workspace::{BaseLookup, IdentifiedLine, LineIdentifier, Lines, resolve_base};

/// The maximum number of lines in a segment. Line ids also use space, so a file with very short
/// lines is split before `SEGMENT_SIZE`.
const MAX_LINE_COUNT: usize = 100_000;

/// The segment that is being filled.
#[derive(Default)]
struct Batch {
    start: Position,
    skipped: usize,
    line_ids: Vec<LineId>,
    body: Vec<u8>,
    dirs: BTreeSet<String>,
    directories: BTreeSet<String>,
    base: Option<Base>,
    moved: bool,
    /// The generation that the file replaces. It is kept until a segment with a conversation line
    /// records it.
    replaces: Option<Rewrite>,
    title: Option<Title>,
}

impl FileReader<'_, '_> {
    pub(super) fn read_log(&mut self, file: &File) -> Result<()> {
        let file_stat = self.source.file.file_stat;
        let saved_cursor = self.source.file.cursor.take();
        let previous_cursor = if self.source.entry.is_compressed { None } else { saved_cursor };
        let has_shrunk =
            previous_cursor.as_ref().is_some_and(|cursor| cursor.offset > file_stat.size);
        let resumed_cursor =
            previous_cursor.and_then(|cursor| self.source.resume_cursor(cursor, file));
        self.result.is_restarted = resumed_cursor.is_none();
        let mut cursor = resumed_cursor.unwrap_or_default();

        cursor.latest = cursor.latest.filter(|latest| !clock::is_future(*latest));
        cursor.project = cursor
            .project
            .or_else(|| self.source.instance.find_recorded_project(&self.source.entry.directory));
        self.read_lines(file, &mut cursor)?;
        // New segments show that an agent has written to the file since the truncation.
        cursor.cut_short = (has_shrunk || cursor.cut_short)
            && cursor.offset < file_stat.size
            && self.result.segments.is_empty();

        // If the file shrank during the read, the fingerprint does not match, and the next run
        // reads from offset 0.
        cursor.fingerprint = cursor.compute_fingerprint(file, file_stat).unwrap_or_default();
        self.result.synced_log = Some(SyncedLog {
            was_closed: false,
            session: self.source.entry.session.clone().unwrap_or_default(),
            generation: cursor.chain.generation,
            position: cursor.chain.position,
            active: self.get_last_activity(&cursor),
        });
        self.source.file.cursor = Some(cursor);
        Ok(())
    }

    fn read_lines(&mut self, file: &File, cursor: &mut Cursor) -> Result<()> {
        let workspace = self.workspace;
        let instance = self.source.instance;
        let entry = self.source.entry.clone();
        let schema = instance.get_schema();
        let level = workspace.config.level;
        let mut mapper = instance.create_mapper(&workspace.machine.home, &entry);
        let archived_segments = workspace.repository.state().list_segments(
            SegmentLocation::Archive,
            &self.source.stream,
            cursor.chain.position.line,
        )?;
        let mut identifier =
            LineIdentifier::new(workspace.repository.store(), self.projects, archived_segments);
        let mut edits = FileEdits::default();
        if self.result.is_restarted && self.source.is_local() {
            match self.find_edits(file, &mut identifier) {
                Ok(file_edits) => edits = file_edits,
                Err(cause) => {
                    self.result.error = Some(cause);
                    return Ok(());
                }
            }
        }
        // A line that only superseded segments have is stored again.
        let mut archived_line_ids = HashSet::<LineId>::new();
        for (index, segment) in identifier.segments().iter().enumerate() {
            if edits.superseded.contains(&index) {
                self.result.superseded.push(segment.clone());
            } else if !segment.annotations.is_superseded {
                archived_line_ids.extend(&segment.line_ids);
            }
        }

        let start_offset = cursor.offset;
        let end_offset = self.source.file.file_stat.size;
        let mut lines = if entry.is_compressed {
            Lines::read_all(file, &entry)?
        } else {
            Lines::new(file, start_offset, end_offset)?
        };
        let mut batch = Batch { replaces: edits.rewrite, ..Batch::default() };
        let mut last_dir = String::new();
        let latest_plausible_time = clock::get_latest_plausible_time();
        loop {
            let identify_line = |line| {
                check_line_ending(line)?;
                identifier.identify_line(line, schema, &mapper, &mut cursor.chain)
            };
            let IdentifiedLine { record, mut record_metadata, line_id } =
                match lines.next().and_then(identify_line) {
                    Ok(Some(identified)) => identified,
                    Ok(None) => break,
                    Err(cause) => {
                        self.result.error = Some(cause);
                        break;
                    }
                };
            let line = record.bytes();

            if !cursor.titled && record_metadata.title.is_none() && record.is_complete_json() {
                record_metadata.title =
                    schema.extract_prompt(line).and_then(|text| self.derive_prompt_title(&text));
            }
            // Agents repeat the title when they quit, which must not undo another machine's change.
            if record_metadata.title.as_ref().is_some_and(|title| !cursor.update_title(title)) {
                record_metadata.title = None;
            }
            let time = record_metadata.time.filter(|time| {
                record_metadata.is_conversation_line && *time <= latest_plausible_time
            });
            cursor.latest = cursor.latest.max(time);
            let dir = record_metadata.dir.as_deref().filter(|dir| dir.starts_with('/'));
            if let Some(dir) = dir.filter(|dir| record_metadata.moved || **dir != last_dir) {
                record_metadata.moved =
                    self.infer_project(cursor, Path::new(dir), record_metadata.moved);
                cursor.moved |= record_metadata.moved;
                dir.clone_into(&mut last_dir);
            }

            // A segment starts at an unarchived line and includes every following line.
            if !batch.line_ids.is_empty() || !archived_line_ids.contains(&line_id) {
                if batch.line_ids.is_empty() {
                    batch.start = cursor.chain.position;
                    batch.skipped = cursor.chain.metadata_lines.len();
                }
                if let Some(base) = &record_metadata.base
                    && batch.base.is_none()
                {
                    match resolve_base(workspace, instance, base)? {
                        BaseLookup::Found(resolved_base) if mapper.read_base(&record) => {
                            batch.base = Some(resolved_base);
                        }
                        BaseLookup::Found(_) | BaseLookup::Missing => {}
                        BaseLookup::Unreadable(error) => {
                            self.result.error = Some(error);
                            break;
                        }
                    }
                }
                mapper.canonicalize_record(&record, level, &mut batch.body);
                batch.line_ids.push(line_id);
                batch.moved |= record_metadata.moved && dir.is_some();
                batch.dirs.extend(record_metadata.other_dirs.iter().map(|dir| dir.to_string()));
                batch.directories.extend(
                    record_metadata
                        .source
                        .and_then(|source| self.derive_directory_name(Path::new(&*source))),
                );
                if let Some(dir) = dir.filter(|dir| !batch.dirs.contains(*dir)) {
                    batch.dirs.insert(dir.to_owned());
                }
                batch.title = batch
                    .title
                    .into_iter()
                    .chain(record_metadata.title)
                    .max_by_key(|title| title.source);
                cursor.writer = workspace.machine.writer;
            }
            cursor.chain.push(line_id);
            cursor.advance_past(line);
            workspace.progress.add_completed(line.len() as u64);

            if batch.body.len() >= SEGMENT_SIZE || batch.line_ids.len() >= MAX_LINE_COUNT {
                self.store_lines(&mut batch, cursor)?;
            }
            if batch.line_ids.is_empty()
                && cursor.offset - start_offset >= MAX_PASS_BYTES
                && cursor.offset < end_offset
                && !entry.is_compressed
            {
                self.result.is_unfinished = true;
                break;
            }
        }
        self.store_lines(&mut batch, cursor)
    }

    /// Sets `cursor.project` to the ancestor of `dir` that the file's directory is named after, or
    /// else to the first `dir` in the log. Returns whether the session moved, which includes a
    /// manual rename of the project and its session directory.
    fn infer_project(&self, cursor: &mut Cursor, dir: &Path, moved: bool) -> bool {
        let Source { instance, entry, .. } = &self.source;
        let matches_directory =
            |project: &&Path| instance.is_project_directory(project, &entry.directory);
        if !moved && cursor.project.as_deref().filter(matches_directory).is_some() {
            return false;
        }
        let project = if moved { Some(dir) } else { dir.ancestors().find(matches_directory) };
        match project {
            Some(project) => {
                let previous_project = cursor.project.replace(project.to_owned());
                previous_project.is_some() || moved
            }
            None => {
                cursor.project.get_or_insert_with(|| dir.to_owned());
                false
            }
        }
    }

    /// Returns the canonical name of the project directory that contains the agent's `file`.
    fn derive_directory_name(&self, file: &Path) -> Option<String> {
        let instance = self.source.instance;
        let entry = instance.agent.classify_path(
            file.strip_prefix(instance.agent.get_session_directory()).ok()?.to_str()?,
        )?;
        (instance.agent.get_directory_naming() == DirectoryNaming::ByProject)
            .then(|| self.workspace.machine.canonicalize_directory_name(instance, &entry.directory))
    }

    fn store_lines(&mut self, batch: &mut Batch, cursor: &Cursor) -> Result<()> {
        if batch.line_ids.is_empty() {
            return Ok(());
        }
        let Batch {
            start,
            skipped,
            line_ids,
            mut body,
            dirs,
            directories,
            base,
            moved,
            replaces,
            title,
        } = std::mem::take(batch);
        let machine = &self.workspace.machine;
        let Source { instance, entry, .. } = &self.source;
        let project = match &cursor.project {
            Some(project) => Some(project.clone()),
            // The first lines of a session may name no directory yet.
            None => self
                .projects
                .find_projects_by_directory_name(instance, &entry.directory)?
                .pop_first(),
        };
        let mut header = machine.build_header(instance, entry, project.as_deref(), start);
        let dirs = dirs.iter().map(Path::new).chain(cursor.project.as_deref());
        header.dirs = dirs.map(|dir| machine.home.abbreviate_path(dir)).collect();
        header.skipped = skipped;
        header.moved = moved;
        header.title = title;
        header.active = self.get_last_activity(cursor);
        header.directories = directories;
        header.base = base;
        if entry.file_kind == FileKind::Transcript
            && instance.agent.get_directory_naming() == DirectoryNaming::ByProject
        {
            header.directories.extend(header.directory.clone());
        }
        if line_ids.iter().any(|line_id| line_id.is_conversation_line()) {
            header.replaces = replaces;
        } else {
            batch.replaces = replaces;
        }
        self.store_segment(header, line_ids, &body)?;
        body.clear();
        batch.body = body;
        Ok(())
    }

    /// Returns the latest line time, capped at the mtime. Line times are preferred because opening
    /// a session updates the mtime.
    fn get_last_activity(&self, cursor: &Cursor) -> Timestamp {
        let modified = self.source.file.file_stat.get_mtime().min(Timestamp::now());
        cursor.latest.map_or(modified, |latest| latest.min(modified))
    }
}

/// Rejects records that are separated only by carriage returns, which would be read as one
/// incomplete line.
fn check_line_ending(line: &[u8]) -> Result<()> {
    if line.ends_with(b"\n") || memchr::memmem::find(line, b"}\r{").is_none() {
        return Ok(());
    }
    Err(Error::failed("the records in the file end in carriage returns without line feeds")
        .hint("convert the line endings, for example with `tr '\\r' '\\n'`"))
}
