//! Appends to a log that all sessions share.

use std::path::PathBuf;
use std::time::SystemTime;

use crate::agents::Entry;
use crate::error::Result;
use crate::pipeline::stages::materialize::destination::Destination;
use crate::pipeline::stages::materialize::log_appender::LogAppender;
use crate::pipeline::stages::materialize::plan::{SharedLogAppend, create_changed_error};
use crate::pipeline::stages::materialize::writer::Writer;
use crate::pipeline::stages::materialize::{Precondition, write_file};
use crate::state::{FileStat, LocalFile};

impl Writer<'_> {
    pub(super) fn extend_shared_log(
        &mut self,
        entry: &Entry,
        append: SharedLogAppend,
    ) -> Result<()> {
        let Destination { workspace, instance, .. } = self.destination;
        let record = match append.file {
            Some(record) if record.unread => return Err(create_changed_error()),
            Some(record) => record,
            None => self.create_empty_log(entry)?,
        };
        let file = self.open_for_append(&entry.file)?;
        let mut appender = LogAppender::new(&file, record.file_stat, &append.cursor)?;
        appender.append_lines(&append.bytes)?;
        if appender.has_closed_partial_line {
            self.mark_unread(record);
            return Err(create_changed_error());
        }
        let file_stat = FileStat::from(&file.metadata()?);
        let mut cursor = appender.flush_lines()?;
        cursor.fingerprint = cursor.compute_fingerprint(&file, file_stat)?;
        let unread = file_stat.size != cursor.offset;
        self.effects.files.push(LocalFile { file_stat, unread, cursor: Some(cursor), ..record });
        let stream = workspace.machine.get_stream(instance, entry);
        self.effects.shared_log_line_ids.push((stream, append.line_ids));
        self.effects.unregistered_paths.extend(append.renamed_transcripts);
        Ok(())
    }

    fn create_empty_log(&mut self, entry: &Entry) -> Result<LocalFile> {
        let path = self.destination.instance.get_full_path(&entry.file);
        let file = write_file(&path, SystemTime::now(), Precondition::Absent, |_| Ok(()))?;
        self.effects.changed_directories.extend(path.parent().map(PathBuf::from));
        let record = self.create_file_record(entry, &file)?;
        // The agent may have appended since the file was created.
        if record.file_stat.size > 0 {
            return Err(create_changed_error());
        }
        Ok(record)
    }
}
