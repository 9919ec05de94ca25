//! Moves files to another project, and backs up files before they are replaced.

use std::fs::{self, File};
use std::path::Path;

use jiff::Timestamp;

use crate::agents::{Entry, FileKind};
use crate::canonical::{DirectoryMap, Record};
use crate::disk;
use crate::error::{Context, Result};
use crate::format::Stream;
use crate::pipeline::stages::materialize::destination::Destination;
use crate::pipeline::stages::materialize::plan::create_changed_error;
use crate::pipeline::stages::materialize::writer::Writer;
use crate::pipeline::stages::materialize::{Precondition, write_file};
use crate::state::{Cursor, FileStat, LocalFile, SyncedDocument};
use crate::workspace::{Lines, canonicalize_record};

impl Writer<'_> {
    /// Moves `transcript` and its sidecars to `directory`. The transcript is moved last, so that
    /// the next run repeats an interrupted move.
    pub(super) fn move_session(&mut self, transcript: &Entry, directory: &str) -> Result<()> {
        let instance = self.destination.instance;
        let mut entries = Vec::new();
        for (index, file) in self.files.iter().enumerate() {
            if let Some(entry) = instance.get_entry(file)
                && entry.directory == transcript.directory
                && entry.session == transcript.session
            {
                entries.push((index, entry));
            }
        }
        entries.sort_by_key(|(_, entry)| entry.file_kind == FileKind::Transcript);
        for (index, entry) in entries {
            let is_moved = self.move_file(index, &entry, directory)?;
            if !is_moved && entry == *transcript {
                return Err(create_changed_error());
            }
        }
        Ok(())
    }

    /// Moves the file `entry`, whose record is at `index`. Returns false if the target exists.
    fn move_file(&mut self, index: usize, entry: &Entry, directory: &str) -> Result<bool> {
        let instance = self.destination.instance;
        let target =
            instance.validate_incoming_path(directory, entry.session.as_deref(), &entry.file)?;
        let old_path = instance.get_full_path(&entry.get_path());
        let new_path = instance.get_full_path(&target.get_path());
        if FileStat::from(&old_path.symlink_metadata()?) != self.files[index].file_stat {
            return Err(create_changed_error());
        }
        if new_path.exists() {
            return Ok(false);
        }
        disk::create_directories(new_path.parent().unwrap_or(&new_path))?;
        fs::rename(&old_path, &new_path)?;
        remove_empty_parents(&old_path, entry.file.matches('/').count());
        self.record_directory_entry(&new_path);

        let file = &mut self.files[index];
        self.effects.removed_paths.push(std::mem::replace(&mut file.path, target.get_path()));
        file.file_stat = FileStat::from(&new_path.metadata()?);
        self.moved_stats.insert(file.path.clone(), file.file_stat);
        self.effects.files.push(file.clone());
        Ok(true)
    }

    /// Replaces the paths in the transcript `entry`. The new bytes come from the file and not from
    /// the archive, so that no line can be lost and only paths change.
    pub(super) fn translate_log(
        &mut self,
        entry: &Entry,
        record: LocalFile,
        old_directory: String,
        directories: &DirectoryMap,
    ) -> Result<()> {
        let Destination { workspace, instance, .. } = self.destination;
        let old_cursor = record.cursor.clone().ok_or_else(create_changed_error)?;
        let old_entry = Entry { directory: old_directory, ..entry.clone() };
        let old_mapper = instance.create_mapper(&workspace.machine.home, &old_entry);
        let new_mapper = instance.create_mapper(&workspace.machine.home, entry);
        let translator = directories.create_translator(instance.get_schema(), entry.get_syntax());
        let level = workspace.config.level;

        let path = instance.get_full_path(&record.path);
        let old_file = disk::open_regular(&path, File::options().read(true))?;
        let mtime = old_file.metadata()?.modified()?;
        let mut cursor = Cursor { offset: 0, checksum: 0, ..old_cursor };
        let new_file = write_file(&path, mtime, Precondition::HasStat(record.file_stat), |sink| {
            let mut lines = Lines::new(&old_file, 0, old_cursor.offset)?;
            while let line @ [_, ..] = lines.next()? {
                let scanned = Record::scan(line, instance.get_schema());
                let mut canonical = canonicalize_record(&old_mapper, &scanned, level);
                if let Some(translator) = &translator {
                    translator.translate_record(
                        &std::mem::take(&mut canonical),
                        level,
                        &mut canonical,
                    );
                }
                let mut new_line = Vec::with_capacity(line.len());
                new_mapper.render_record(&canonical, &mut new_line);
                cursor.advance_past(&new_line);
                sink(&new_line)?;
            }
            let mut partial_lines =
                Lines::new(&old_file, old_cursor.offset, record.file_stat.size)?;
            while let partial_line @ [_, ..] = partial_lines.next()? {
                sink(partial_line)?;
            }
            Ok(())
        })?;
        self.record_directory_entry(&path);
        let file_stat = FileStat::from(&new_file.metadata()?);
        cursor.fingerprint = cursor.compute_fingerprint(&new_file, file_stat)?;
        self.effects.files.push(LocalFile { file_stat, cursor: Some(cursor), ..record });
        self.effects.unregistered_paths.push(entry.get_path());
        // The new lines are appended once the state has the new cursor.
        self.effects.requeued_streams.push((workspace.machine.get_stream(instance, entry), 0));
        self.effects.has_moved_files = true;
        Ok(())
    }

    /// Removes the memory file `entry`, after flushing the directories of its replacement.
    pub(super) fn remove_document(
        &mut self,
        entry: &Entry,
        file: &LocalFile,
        record: SyncedDocument,
    ) -> Result<()> {
        let instance = self.destination.instance;
        for directory in std::mem::take(&mut self.effects.changed_directories) {
            disk::flush_path(&directory)?;
        }
        let path = instance.get_full_path(&file.path);
        if FileStat::from(&path.symlink_metadata()?) != file.file_stat {
            return Err(create_changed_error());
        }
        fs::remove_file(&path)?;
        remove_empty_parents(&path, entry.file.matches('/').count());
        let stream = Stream {
            agent: instance.name.clone(),
            group_id: file.group_id,
            file: entry.file.clone(),
        };
        self.effects.removed_paths.push(file.path.clone());
        self.effects.documents.push((stream.clone(), record));
        // The directory may now receive the memory of another repository.
        self.effects.requeued_streams.push((stream, 0));
        self.effects.has_moved_files = true;
        Ok(())
    }

    /// Returns the planned record `file` with the stat that it has after a move.
    pub(super) fn apply_moved_stat(&self, file: LocalFile) -> LocalFile {
        let file_stat = self.moved_stats.get(&file.path).copied().unwrap_or(file.file_stat);
        LocalFile { file_stat, ..file }
    }

    /// Copies `file` into the data directory. Its lines are already archived, except for edited
    /// lines that kept their ids.
    pub(super) fn back_up_file(&self, file: &LocalFile) -> Result<()> {
        let Destination { workspace, instance, .. } = self.destination;
        let time = Timestamp::now().strftime("%Y-%m-%dT%H-%M-%S%.3fZ").to_string();
        let mut copy_path = workspace.env.get_data_directory();
        copy_path.extend([
            "replaced",
            &file.group_id.to_string(),
            &time,
            &instance.name,
            &file.path,
        ]);
        let describe_failure = || format!("cannot write the backup {}", copy_path.display());
        disk::create_private_directory(copy_path.parent().unwrap_or(&copy_path))
            .context(describe_failure)?;
        fs::copy(instance.get_full_path(&file.path), &copy_path).context(describe_failure)?;
        disk::flush_path(&copy_path).context(describe_failure)
    }
}

/// Removes up to `count` parent directories of `path`, until one is not empty.
pub(super) fn remove_empty_parents(path: &Path, count: usize) {
    for directory in path.ancestors().skip(1).take(count) {
        if fs::remove_dir(directory).is_err() {
            break;
        }
    }
}
