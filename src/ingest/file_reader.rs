//! Reads one file into segments.

use std::fs::File;
use std::io::ErrorKind;

use super::Source;
use crate::agents::FileKind;
use crate::disk;
use crate::error::{Error, Result};
use crate::format::{Header, LineId, Segment, Title, TitleSource, extract_blobs};
use crate::secrets::Scanner;
use crate::state::{FileStat, SyncedDocument, SyncedLog};
use crate::store::PackWriter;
use crate::workspace::{Projects, Workspace, has_undetermined_repository};

/// The maximum number of bytes that are read from one log before a checkpoint.
pub const MAX_PASS_BYTES: u64 = 256 << 20;

/// Reads one file into a pack.
pub struct FileReader<'a, 'r> {
    pub workspace: &'a Workspace<'a>,
    pub projects: &'a Projects<'a>,
    pub pack: &'a PackWriter<'a>,
    pub source: &'a mut Source<'r>,
    pub result: ReadResult,
}

/// The result of reading one file.
#[derive(Default)]
pub struct ReadResult {
    pub segments: Vec<Segment>,
    /// The archived segments whose lines the user has edited.
    pub superseded: Vec<Segment>,
    /// The unsent versions of a document with text that the user has removed.
    pub retracted: Vec<Segment>,
    pub synced_log: Option<SyncedLog>,
    /// The ids of the shared log lines that are not yet recorded as synced on this machine.
    pub shared_log_line_ids: Vec<LineId>,
    pub synced_document: Option<SyncedDocument>,
    /// Whether lines of a changed memory file were omitted because they were forgotten.
    pub has_forgotten_lines: bool,
    /// Whether a document reverted to an earlier version and is treated as restored from a backup.
    pub is_restored: bool,
    /// Whether the file was read from offset 0, and so may lack archived content.
    pub is_restarted: bool,
    /// Whether the file has unread bytes that are deferred to the next batch.
    pub is_unfinished: bool,
    /// The error in reading the file. A store error aborts the run instead.
    pub error: Option<Error>,
}

impl FileReader<'_, '_> {
    /// Returns the title of a session whose first prompt is `prompt`.
    pub(super) fn derive_prompt_title(&self, prompt: &str) -> Option<Title> {
        Scanner::new(&self.workspace.config.secrets).truncate_title(prompt, TitleSource::Prompt)
    }

    pub fn read_file(mut self) -> Result<ReadResult> {
        let path = self.source.instance.get_full_path(&self.source.file.path);
        let opened = disk::open_regular(&path, File::options().read(true))
            .and_then(|file| Ok((FileStat::from(&file.metadata()?), file)));
        match opened {
            // The next discover stage records the deletion.
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(self.result),
            Err(cause) => self.result.error = Some(cause.into()),
            Ok((file_stat, file)) => {
                self.source.file.file_stat = file_stat;
                match self.source.entry.file_kind {
                    FileKind::MergedDocument | FileKind::Attachment => self.read_document(&file)?,
                    FileKind::Transcript | FileKind::Log => self.read_log(&file)?,
                    FileKind::SharedLog => self.read_shared_log(&file)?,
                }
            }
        }
        self.source.file.unread = self.result.is_unfinished || self.result.error.is_some();
        Ok(self.result)
    }

    pub(super) fn store_segment(
        &mut self,
        mut header: Header,
        line_ids: Vec<LineId>,
        body: &[u8],
    ) -> Result<()> {
        let Source { instance, entry, .. } = &self.source;
        header.tokens =
            self.workspace.machine.select_tokens(instance, &header, body, entry.get_syntax());
        header.has_undetermined_repository =
            has_undetermined_repository(&self.workspace.machine, &header);
        let home = &self.workspace.machine.home;
        // Record the main worktrees now, because a linked worktree is often deleted soon after its
        // session.
        let directories = header.dirs.iter().map(|directory| home.expand_path(directory));
        let repositories = directories.filter_map(|path| self.projects.find_main_worktree(&path));
        header.repositories = repositories.map(|path| home.abbreviate_path(&path)).collect();
        let store = self.workspace.repository.store();
        let store_blob = |bytes: &[u8]| store.add_blob_if_missing(self.pack, bytes);
        let (body, blobs) = match entry.file_kind {
            FileKind::Transcript | FileKind::Log => {
                extract_blobs(&header, body, instance.get_schema(), store_blob)?
            }
            _ => (body.into(), Vec::new()),
        };
        header.has_extracted_blobs = !blobs.is_empty();
        if self.result.segments.last().is_none_or(|last| last.header.stream != header.stream) {
            let originals = self.result.superseded.iter().rev().map(|original| &original.header);
            let originals = originals.take_while(|original| original.stream == header.stream);
            header.supersedes = originals.map(Header::derive_origin_id).collect();
        }
        let mut segment = self.pack.add_segment(header, line_ids, &body)?;
        segment.annotations.instance_id = self.source.is_local().then(|| instance.derive_id());
        self.result.segments.push(segment);
        self.result.segments.extend(blobs);
        Ok(())
    }
}
