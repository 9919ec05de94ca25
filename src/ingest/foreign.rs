//! Archives imported files without recording cursors or synced state for them.

use std::fs::File;

use rayon::prelude::*;

use super::{FileReader, ReadResult, Source};
use crate::agents::Entry;
use crate::error::{Error, Result};
use crate::state::{Cursor, FileStat, LocalFile};
use crate::workspace::{AgentInstance, Projects, Workspace};

/// A file that is read as if it were `entry` in `instance`.
pub struct ForeignFile<'a> {
    pub instance: &'a AgentInstance,
    pub entry: Entry,
    /// The file's actual path. It is absolute, so it is not resolved relative to `instance`.
    pub path: String,
    /// The cursor at which reading starts.
    pub cursor: Cursor,
}

/// The result of archiving one imported file.
#[derive(Default)]
pub struct ForeignFileResult {
    /// Whether the file had content that was not archived yet.
    pub has_new_segments: bool,
    pub problem: Option<Error>,
}

impl<'a> ForeignFile<'a> {
    fn create_source(&self, workspace: &Workspace) -> Result<Source<'a>> {
        let file = File::open(&self.path)?;
        let file_stat = FileStat::from(&file.metadata()?);
        let fingerprint = self.cursor.compute_fingerprint(&file, file_stat)?;
        // A matching fingerprint prevents the file from being treated as a rewrite of a local file.
        let cursor = Some(Cursor { fingerprint, ..self.cursor.clone() });
        let stream = workspace.machine.get_stream(self.instance, &self.entry);
        let file = LocalFile {
            path: self.path.clone(),
            session: self.entry.session.clone(),
            group_id: stream.group_id,
            file_stat,
            unread: true,
            cursor,
        };
        Ok(Source {
            instance: self.instance,
            entry: self.entry.clone(),
            stream,
            file,
            transcript: None,
            has_restored_transcript: false,
            has_backlog: false,
        })
    }
}

/// Adds the new content of `files` to the archive in one commit.
pub fn archive_foreign_files(
    workspace: &Workspace,
    files: &[&ForeignFile],
) -> Result<Vec<ForeignFileResult>> {
    let projects = Projects::new(workspace)?;
    let pack = workspace.repository.store().create_pack_writer();
    let read_file = |file: &&ForeignFile| {
        let mut result = ReadResult::default();
        let mut source = match file.create_source(workspace) {
            Ok(source) => source,
            Err(cause) => return Ok(ReadResult { error: Some(cause), ..result }),
        };
        loop {
            let source = &mut source;
            result = FileReader { workspace, projects: &projects, pack: &pack, source, result }
                .read_file()?;
            if !std::mem::take(&mut result.is_unfinished) {
                return Ok(result);
            }
        }
    };
    let mut segments = Vec::new();
    let mut file_results = Vec::new();
    for result in files.par_iter().with_max_len(1).map(read_file).collect::<Result<Vec<_>>>()? {
        file_results.push(ForeignFileResult {
            has_new_segments: !result.segments.is_empty(),
            problem: result.error,
        });
        segments.extend(result.segments);
    }
    workspace.repository.archive_segments(pack, &segments)?;
    Ok(file_results)
}
