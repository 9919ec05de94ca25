//! Builds the segment header for a new version of a document.

use std::fs::File;
use std::path::PathBuf;

use jiff::Timestamp;

use crate::agents::whole;
use crate::canonical::{MAX_LINE_BYTES, Record};
use crate::error::{Error, Result};
use crate::format::{Header, Position, Title};
use crate::ingest::{FileReader, Source};

/// The metadata in a session that is stored as a single document.
#[derive(Default)]
struct SessionMetadata {
    /// The session's directories. The first is the project directory.
    dirs: Vec<PathBuf>,
    title: Option<Title>,
    time: Option<Timestamp>,
    is_partial: bool,
}

impl FileReader<'_, '_> {
    fn read_session_metadata(&self, file: &File) -> std::io::Result<SessionMetadata> {
        let Source { instance, entry, .. } = &self.source;
        if !instance.get_schema().is_whole_session(&entry.file) {
            return Ok(SessionMetadata::default());
        }
        let bytes = whole::read_document(file)?;
        let record = Record::scan(&bytes, instance.get_schema());
        let record_metadata = instance.get_schema().read_whole_metadata(&record);
        let primary_dir = record_metadata.dir.iter().map(|dir| PathBuf::from(&**dir));
        let other_dirs = record_metadata.other_dirs.iter().map(|dir| PathBuf::from(&**dir));
        let derive_title =
            || self.derive_prompt_title(&instance.get_schema().extract_prompt(&bytes)?);
        Ok(SessionMetadata {
            dirs: primary_dir
                .chain(instance.agent.find_enclosing_project(&entry.get_path()))
                .chain(other_dirs)
                .collect(),
            title: record_metadata.title.or_else(derive_title),
            time: record_metadata.time,
            is_partial: !record.is_complete_json() && bytes.len() < MAX_LINE_BYTES,
        })
    }

    /// Returns the header for a version with `parents`, or `None` after recording a file error.
    pub(super) fn create_header(
        &mut self,
        file: &File,
        parents: &[Position],
        is_first_version: bool,
    ) -> Result<Option<Header>> {
        let Source { instance, entry, .. } = &self.source;
        let machine = &self.workspace.machine;
        let metadata = match self.read_session_metadata(file) {
            // A partially written file may not contain its session id or project directory yet.
            Ok(metadata) if metadata.is_partial && is_first_version => {
                let cause = Error::failed("the file is not a complete JSON document")
                    .hint("if the agent has finished writing the file, repair or remove it");
                self.result.error = Some(cause);
                return Ok(None);
            }
            Ok(metadata) => metadata,
            Err(cause) => {
                self.result.error = Some(cause.into());
                return Ok(None);
            }
        };
        let mut directories = match entry.session {
            None => Vec::from_iter(
                self.projects.find_projects_by_directory_name(instance, &entry.directory)?,
            ),
            Some(_) => Vec::from_iter(instance.find_recorded_project(&entry.directory)),
        };
        // Different paths can have one directory name. The memory then follows the clone.
        directories.sort_by_key(|path| machine.clones.check_directory(path).is_none());
        directories.extend(metadata.dirs);
        let project = directories.first().map(PathBuf::as_path);
        let mut header = machine.build_header(instance, entry, project, Position::default());
        header.dirs = directories.iter().map(|path| machine.home.abbreviate_path(path)).collect();
        // A checkout gives an old file a new mtime, so a first version uses the time in the file. A
        // later version is an edit, which counts as activity regardless of that time.
        let modified = self.source.file.file_stat.get_mtime().min(header.written);
        let recorded_time = metadata.time.filter(|_| parents.is_empty());
        header.active = recorded_time.map_or(modified, |time| time.min(modified));
        header.title = metadata.title;
        header.transcript = self.source.transcript;
        Ok(Some(header))
    }
}
