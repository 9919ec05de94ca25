//! Removes the files of the closed sides of a fork.

use std::fs;

use super::relocation::remove_empty_parents;
use crate::agents::Entry;
use crate::disk;
use crate::error::Result;
use crate::format::Stream;
use crate::pipeline::stages::materialize::destination::Destination;
use crate::pipeline::stages::materialize::log_appender::LogAppender;
use crate::pipeline::stages::materialize::plan::create_changed_error;
use crate::pipeline::stages::materialize::writer::Writer;
use crate::state::{FileStat, LocalFile, SyncedLog};

impl Writer<'_> {
    /// Appends a newline to the partial line of `record`, unless it is still being written.
    pub(super) fn terminate_line(
        &mut self,
        record: LocalFile,
        decision_stream: Stream,
    ) -> Result<()> {
        let cursor = record.cursor.as_ref().ok_or_else(create_changed_error)?;
        let file = self.open_for_append(&record.path)?;
        let old_mtime = file.metadata()?.modified()?;
        let mut appender = LogAppender::new(&file, record.file_stat, cursor)?;
        appender.append_lines(b"\n")?;
        appender.flush_lines()?;
        file.set_modified(old_mtime)?;
        self.mark_unread(record);
        self.effects.requeued_streams.push((decision_stream, 0));
        Ok(())
    }

    /// Removes `file`, unless it has changed since it was compared with the archive.
    pub(super) fn remove_file(
        &mut self,
        entry: &Entry,
        file: &LocalFile,
        record: Option<(Stream, SyncedLog)>,
    ) -> Result<()> {
        let Destination { workspace, instance, .. } = self.destination;
        let path = instance.get_full_path(&file.path);
        let check_unchanged = || match path.symlink_metadata() {
            Ok(metadata) if FileStat::from(&metadata) == file.file_stat => Ok(()),
            _ => Err(create_changed_error()),
        };
        if let Some((stream, record)) = record {
            check_unchanged()?;
            // Without this record, a crash would make the removal look like the user's deletion,
            // and the side would not be written again when it reopens.
            workspace.repository.synced().save_records(&[(&instance.key, stream, record)], &[])?;
            if let Some(registry) = instance.agent.as_session_registry() {
                registry.unregister_session(entry)?;
            }
        }
        check_unchanged()?;
        fs::remove_file(&path)?;
        disk::flush_parent(&path)?;
        remove_empty_parents(&path, entry.file.matches('/').count());
        self.effects.removed_paths.push(file.path.clone());
        Ok(())
    }
}
