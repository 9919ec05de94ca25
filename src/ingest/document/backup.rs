//! Detects from the file system that a document was copied from a backup since it was last synced.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fs::{self, File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};

use crate::agents::{Entry, FileKind};
use crate::clock::is_future;
use crate::disk;
use crate::error::Result;
use crate::format::{Chain, LineId, Segment};
use crate::ingest::{FileReader, Source};
use crate::state::{Journal, LocalFile, SegmentLocation};
use crate::workspace::{IdentifiedLine, LineIdentifier, LineIndex, Lines};

/// The maximum lag of the coarse clock for file timestamps behind the system clock.
const FILE_TIME_LAG: SignedDuration = SignedDuration::from_millis(20);
/// The maximum delay between an editor's last write and its rename, which sets the ctime.
const MAX_WRITE_DURATION: SignedDuration = SignedDuration::from_secs(1);
/// Files whose times differ by at most this much may have been written by one command.
const MAX_COMMAND_DURATION: SignedDuration = SignedDuration::from_secs(5);
/// The maximum number of other projects' transcripts that are compared with the archive.
const MAX_OTHER_TRANSCRIPT_COUNT: usize = 16;

/// The evidence that a document was restored from a backup.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BackupEvidence {
    /// The file has an old mtime or is being imported, so it was not edited after it was copied.
    UneditedCopy,
    /// The file's parent directory or the agent's transcripts were restored.
    RestoredDirectory,
}

/// The effect of a write on a transcript.
#[derive(PartialEq, Eq)]
enum TranscriptChange {
    /// The file has exactly the turns that were archived before the write.
    Unchanged,
    /// The file has a proper prefix of the archived turns.
    Truncated,
    Edited,
    Other,
}

/// Sets `has_restored_transcript` in `documents`. The `logs` must not have been read yet.
pub fn flag_restored_instances(logs: &VecDeque<Source>, documents: &mut VecDeque<Source>) {
    if documents.is_empty() {
        return;
    }
    let restored = logs.iter().filter(|source| is_replaced_by_old_copy(source));
    let instance_keys: HashSet<_> = restored.map(|source| &source.instance.key).collect();
    for document in documents {
        document.has_restored_transcript = instance_keys.contains(&document.instance.key);
    }
}

/// Returns whether `source` is a transcript with a preserved mtime that shrank or was recreated.
fn is_replaced_by_old_copy(source: &Source) -> bool {
    let Source { instance, entry, file: local_file, .. } = source;
    let Some(cursor) = &local_file.cursor else { return false };
    if entry.file_kind != FileKind::Transcript || entry.is_compressed {
        return false;
    }
    // `FileReader::read_file` reports the error if the transcript cannot be opened.
    let opened =
        disk::open_regular(&instance.get_full_path(&local_file.path), File::options().read(true));
    let Ok(file) = opened else { return false };
    let change_time = file.metadata().ok().and_then(|metadata| get_change_time(&metadata));
    let is_preserved = |time: Timestamp| {
        time.duration_since(local_file.file_stat.get_mtime()) > MAX_WRITE_DURATION
    };
    change_time.is_some_and(is_preserved)
        && cursor.compute_fingerprint(&file, local_file.file_stat).ok() != Some(cursor.fingerprint)
}

impl FileReader<'_, '_> {
    /// Returns the evidence that the file was restored after it was last synced.
    ///
    /// `recorded_at` is the time of that sync, if known. `archived_at` is the time at which the synced
    /// version was stored.
    pub(super) fn find_backup_evidence(
        &self,
        recorded_at: Option<Timestamp>,
        archived_at: Timestamp,
    ) -> Result<Option<BackupEvidence>> {
        if !self.source.is_local() {
            return Ok(Some(BackupEvidence::UneditedCopy));
        }
        let recorded_at = recorded_at.filter(|&time| !is_future(time));
        let since = recorded_at.unwrap_or(archived_at);
        let path = self.source.instance.get_full_path(&self.source.file.path);
        // An edit after the clock was set back has an mtime before `since`, but not before its ctime.
        let change_time = fs::metadata(&path).ok().and_then(|metadata| get_change_time(&metadata));
        let age = change_time
            .unwrap_or(since)
            .min(since)
            .duration_since(self.source.file.file_stat.get_mtime());
        if age > FILE_TIME_LAG {
            return Ok(Some(BackupEvidence::UneditedCopy));
        }
        let created = path.parent().and_then(get_creation_time);
        let is_restored = self.source.has_restored_transcript
            || created.zip(recorded_at).is_some_and(|(created, recorded_at)| created > recorded_at)
            || self.has_copied_transcripts(since)?;
        Ok(is_restored.then_some(BackupEvidence::RestoredDirectory))
    }

    /// Returns whether transcripts were overwritten with archived lines after `since`: either one
    /// transcript together with the document, or several since the last run. A single transcript is
    /// not enough otherwise, because opening a session also updates its mtime.
    fn has_copied_transcripts(&self, since: Timestamp) -> Result<bool> {
        let document_mtime = self.source.file.file_stat.get_mtime();
        let transcripts = self.list_written_transcripts(since)?;
        let mut copy_times = Vec::new();
        for (entry, file) in &transcripts {
            let is_copy = match self.classify_transcript(entry, file, false)? {
                TranscriptChange::Truncated => true,
                // `sed -i` replaces even a file that it does not change, and `cp` writes in place.
                TranscriptChange::Unchanged => {
                    let created =
                        get_creation_time(&self.source.instance.get_full_path(&file.path));
                    created.is_none_or(|created| created <= since)
                }
                TranscriptChange::Edited | TranscriptChange::Other => false,
            };
            if is_copy {
                copy_times.push(file.file_stat.get_mtime());
            }
        }
        copy_times.sort();
        let is_copied = copy_times.iter().any(|&time| is_same_command(time, document_mtime))
            || copy_times.windows(2).any(|pair| is_same_command(pair[0], pair[1]));
        if !is_copied {
            return Ok(false);
        }
        // A search and replace also rewrites the files in which it changes nothing.
        for (entry, file) in &transcripts {
            if is_same_command(file.file_stat.get_mtime(), document_mtime)
                && self.classify_transcript(entry, file, true)? == TranscriptChange::Edited
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Returns the transcripts written after `since` that may have been restored with the document.
    fn list_written_transcripts(&self, since: Timestamp) -> Result<Vec<(Entry, LocalFile)>> {
        let Source { instance, entry: document, .. } = &self.source;
        let document_mtime = self.source.file.file_stat.get_mtime();
        let last_success =
            Journal::new(&self.workspace.env.get_state_directory()).read_last_success();
        let mut transcripts = Vec::new();
        let mut other_transcripts = Vec::new();
        for file in
            self.workspace.repository.state().list_files_modified_after(&instance.key, since)?
        {
            let Some(entry) = instance.get_entry(&file) else { continue };
            let time = file.file_stat.get_mtime();
            let is_recent = is_same_command(time, document_mtime)
                || last_success.is_some_and(|last_success| time > last_success);
            if entry.file_kind == FileKind::Transcript && is_recent && !is_future(time) {
                if entry.directory == document.directory {
                    transcripts.push((entry, file));
                } else {
                    other_transcripts.push((entry, file));
                }
            }
        }
        other_transcripts.sort_by_key(|(_, file)| {
            file.file_stat.get_mtime().duration_since(document_mtime).abs()
        });
        transcripts.extend(other_transcripts.into_iter().take(MAX_OTHER_TRANSCRIPT_COUNT));
        Ok(transcripts)
    }

    /// Compares the transcript `entry` with the segments that were written before its mtime. An
    /// edit in a transcript that has also grown is detected only if `is_thorough` is set.
    fn classify_transcript(
        &self,
        entry: &Entry,
        local_file: &LocalFile,
        is_thorough: bool,
    ) -> Result<TranscriptChange> {
        let workspace = self.workspace;
        let instance = self.source.instance;
        let opened = disk::open_regular(
            &instance.get_full_path(&local_file.path),
            File::options().read(true),
        );
        // `FileReader::read_file` has already reported any error in the transcript.
        let Ok(file) = opened else { return Ok(TranscriptChange::Other) };
        if local_file.unread {
            return Ok(TranscriptChange::Other);
        }
        let stream = workspace.machine.get_stream(instance, entry);
        let mut segments =
            workspace.repository.state().list_segments(SegmentLocation::Archive, &stream, 0)?;
        segments.retain(|segment| {
            segment.header.written < local_file.file_stat.get_mtime()
                || is_future(segment.header.written)
        });
        let line_count =
            segments.iter().map(|segment| segment.get_end_position().line).max().unwrap_or(0);
        // Most document edits coincide with a new turn, and must not require a full transcript
        // scan.
        let has_grown = local_file
            .cursor
            .as_ref()
            .is_some_and(|cursor| cursor.chain.position.line > line_count);
        if has_grown && !is_thorough {
            return Ok(TranscriptChange::Other);
        }
        let index_by_line_id = index_line_ids(&segments);
        let mut identifier =
            LineIdentifier::new(workspace.repository.store(), self.projects, segments);

        let mut mapper = instance.create_mapper(&workspace.machine.home, entry);
        let mut lines = Lines::read_all(&file, entry)?;
        let mut chain = Chain::default();
        let mut is_empty = true;
        while let Some(IdentifiedLine { record, line_id, .. }) =
            identifier.identify_line(lines.next()?, instance.get_schema(), &mapper, &mut chain)?
        {
            mapper.read_base(&record);
            match index_by_line_id.get(&line_id) {
                Some(&index) if identifier.is_copy_of(&record, &mapper, index)? => {}
                None if chain.position.line >= line_count => return Ok(TranscriptChange::Other),
                _ => return Ok(TranscriptChange::Edited),
            }
            chain.push(line_id);
            is_empty = false;
        }
        Ok(match chain.position.line {
            _ if is_empty => TranscriptChange::Other,
            line if line < line_count => TranscriptChange::Truncated,
            _ => TranscriptChange::Unchanged,
        })
    }
}

fn index_line_ids(segments: &[Segment]) -> HashMap<LineId, LineIndex> {
    let mut index_by_line_id = HashMap::new();
    for (segment_index, segment) in segments.iter().enumerate() {
        for (line_index, line_id) in segment.line_ids.iter().enumerate() {
            index_by_line_id.insert(*line_id, (segment_index, line_index));
        }
    }
    index_by_line_id
}

fn is_same_command(time: Timestamp, other_time: Timestamp) -> bool {
    time.duration_since(other_time).abs() <= MAX_COMMAND_DURATION
}

fn get_change_time(metadata: &Metadata) -> Option<Timestamp> {
    Timestamp::new(metadata.ctime(), metadata.ctime_nsec().try_into().ok()?).ok()
}

/// Returns `None` if the file system does not record creation times.
fn get_creation_time(path: &Path) -> Option<Timestamp> {
    let created = fs::metadata(path).ok()?.created().ok()?;
    created.try_into().ok()
}
