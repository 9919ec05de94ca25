//! Creates and extends transcripts and other logs.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::FileExt;
use std::time::SystemTime;

use crate::agents::{Entry, FileKind};
use crate::canonical::{MAX_LINE_BYTES, Providers};
use crate::disk;
use crate::error::Result;
use crate::format::{Branch, Stream};
use crate::pipeline::stages::materialize::log_appender::LogAppender;
use crate::pipeline::stages::materialize::plan::create_changed_error;
use crate::pipeline::stages::materialize::writer::Writer;
use crate::pipeline::stages::materialize::{Precondition, write_file};
use crate::state::{Cursor, FileStat, LocalFile, SyncedLog};

impl Writer<'_> {
    /// Writes `lines` as the whole file `entry`.
    pub(super) fn write_log(
        &mut self,
        entry: &Entry,
        lines: &Branch,
        precondition: Precondition,
    ) -> Result<()> {
        let Some(last_header) = lines.get_last_header() else { return Ok(()) };
        let destination = self.destination;
        let mapper = destination.create_mapper(entry, lines, &mut self.effects.missing_bases)?;
        let project = lines
            .get_location_header()
            .and_then(|header| destination.projects.resolve_project(header));
        let mut cursor =
            Cursor { project, moved: lines.find_last_move().is_some(), ..Cursor::default() };
        let file = self.write_entry(entry, last_header, precondition, |sink| {
            destination.render_lines(&mapper, entry, lines, &mut |bytes| {
                cursor.advance_past(bytes);
                sink(bytes)
            })
        })?;
        self.record_written_lines(entry, &file, cursor, lines)
    }

    /// Appends `lines`, which follow the last whole line of `record`.
    pub(super) fn extend_log(
        &mut self,
        entry: &Entry,
        record: LocalFile,
        lines: &Branch,
    ) -> Result<()> {
        let Some(last_header) = lines.get_last_header() else { return Ok(()) };
        let cursor = record.cursor.as_ref().ok_or_else(create_changed_error)?;
        let destination = self.destination;
        let mapper = destination.create_mapper(entry, lines, &mut self.effects.missing_bases)?;
        let file = self.open_for_append(&record.path)?;
        let old_mtime = file.metadata()?.modified()?;
        let mut appender = LogAppender::new(&file, record.file_stat, cursor)?;

        // If this write is interrupted, the next run can detect that the partial line is not the
        // agent's.
        let cut_short = cursor.cut_short || cursor.offset == record.file_stat.size;
        let pending_record =
            LocalFile { cursor: Some(Cursor { cut_short, ..cursor.clone() }), ..record.clone() };
        destination
            .workspace
            .repository
            .state()
            .save_file(&destination.instance.key, &pending_record)?;

        destination
            .render_lines(&mapper, entry, lines, &mut |bytes| appender.append_lines(bytes))?;
        if appender.has_closed_partial_line {
            file.set_modified(old_mtime)?;
            self.mark_unread(record);
            self.effects.requeued_streams.push((last_header.stream.clone(), 0));
            return Ok(());
        }
        if appender.has_expected_size()? {
            file.set_modified(
                self.compute_mtime(last_header).max(old_mtime.min(SystemTime::now())),
            )?;
        }
        self.record_written_lines(entry, &file, appender.flush_lines()?, lines)
    }

    /// Replaces the compressed file in `record` with an uncompressed file, and requeues `stream`.
    pub(super) fn decompress_log(
        &mut self,
        entry: &Entry,
        record: LocalFile,
        stream: Stream,
    ) -> Result<()> {
        let instance = self.destination.instance;
        let path = Entry { is_compressed: false, ..entry.clone() }.get_path();
        let old_path = instance.get_full_path(&record.path);
        let new_path = instance.get_full_path(&path);
        let old_file = disk::open_regular(&old_path, File::options().read(true))?;
        let mtime = old_file.metadata()?.modified()?;
        let new_file = write_file(&new_path, mtime, Precondition::Absent, |sink| {
            let mut reader = BufReader::with_capacity(256 << 10, zstd::Decoder::new(&old_file)?);
            while let bytes @ [_, ..] = reader.fill_buf()? {
                sink(bytes)?;
                let byte_count = bytes.len();
                reader.consume(byte_count);
            }
            Ok(())
        })?;
        disk::flush_parent(&new_path)?;
        fs::remove_file(old_path)?;
        let file_stat = FileStat::from(&new_file.metadata()?);
        self.effects.removed_paths.push(record.path.clone());
        self.mark_unread(LocalFile { path, file_stat, cursor: None, ..record });
        self.effects.requeued_streams.push((stream, 0));
        Ok(())
    }

    /// Appends a record with the title in `line`. The record is archived and published as a new
    /// line.
    pub(super) fn repeat_title(&mut self, entry: &Entry, line: &[u8]) -> Result<()> {
        let Some(record) = self.find_current_file(entry).filter(|record| !record.unread) else {
            return Ok(());
        };
        let Some(cursor) = &record.cursor else { return Ok(()) };
        let file = self.open_for_append(&record.path)?;
        let old_mtime = file.metadata()?.modified()?;
        let mut appender = LogAppender::new(&file, record.file_stat, cursor)?;
        let last_line = read_last_line(&file, cursor.offset)?;
        let mut new_line =
            self.destination.instance.get_schema().repeat_title(line.trim_ascii_end(), &last_line);
        new_line.push(b'\n');
        appender.append_lines(&new_line)?;
        appender.flush_lines()?;
        file.set_modified(old_mtime)?;
        self.mark_unread(record);
        self.effects.has_repeated_title = true;
        Ok(())
    }

    /// Writes `lines` as the new session `entry`, with `provider` as their model provider.
    pub(super) fn copy_log(&mut self, entry: &Entry, lines: &Branch, provider: &str) -> Result<()> {
        let Some(last_header) = lines.get_last_header() else { return Ok(()) };
        let destination = self.destination;
        let mapper = destination.create_mapper(entry, lines, &mut self.effects.missing_bases)?;
        let mapper = mapper.with_providers(Providers::All(provider));
        let file = self.write_entry(entry, last_header, Precondition::Absent, |sink| {
            destination.render_lines(&mapper, entry, lines, sink)
        })?;
        self.effects.unregistered_paths.push(entry.get_path());
        // The archive has nothing under the new id, so the file is read as a new file.
        self.mark_unread(self.create_file_record(entry, &file)?);
        Ok(())
    }

    pub(super) fn open_for_append(&self, path: &str) -> Result<File> {
        let full_path = self.destination.instance.get_full_path(path);
        match disk::open_regular(&full_path, File::options().read(true).append(true)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(create_changed_error()),
            result => Ok(result?),
        }
    }

    /// Records that `lines` were written to `file`, and end at the offset of `cursor`.
    fn record_written_lines(
        &mut self,
        entry: &Entry,
        file: &File,
        mut cursor: Cursor,
        lines: &Branch,
    ) -> Result<()> {
        let Some(last_header) = lines.get_last_header() else { return Ok(()) };
        let file_stat = FileStat::from(&file.metadata()?);
        for line_id in lines.list_line_ids() {
            cursor.chain.push(line_id);
        }
        cursor.cut_short = false;
        cursor.latest = cursor.latest.max(Some(last_header.active));
        cursor.writer = last_header.writer;
        if let Some(title) = lines.get_title() {
            cursor.update_title(title);
        }
        cursor.fingerprint = cursor.compute_fingerprint(file, file_stat)?;

        let synced = SyncedLog {
            session: entry.session.clone().unwrap_or_default(),
            generation: cursor.chain.generation,
            position: cursor.chain.position,
            active: last_header.active,
            was_closed: false,
        };
        self.effects.logs.push((last_header.stream.clone(), synced));
        if entry.file_kind == FileKind::Transcript {
            self.effects.unregistered_paths.push(entry.get_path());
        }
        self.effects.files.push(LocalFile {
            session: entry.session.clone(),
            path: entry.get_path(),
            group_id: last_header.stream.group_id,
            file_stat,
            unread: file_stat.size != cursor.offset,
            cursor: Some(cursor),
        });
        Ok(())
    }
}

/// Returns the last line that is not blank, among the bytes before the offset `end`.
fn read_last_line(file: &File, end: u64) -> Result<Vec<u8>> {
    let mut length = 4096;
    loop {
        let start = end.saturating_sub(length);
        let mut tail = vec![0; (end - start) as usize];
        file.read_exact_at(&mut tail, start)?;
        let text = tail.trim_ascii_end();
        match memchr::memrchr(b'\n', text) {
            Some(newline) => return Ok(text[newline + 1..].to_vec()),
            None if start == 0 || length > MAX_LINE_BYTES as u64 => return Ok(text.to_vec()),
            None => length *= 16,
        }
    }
}
