//! An agent that the manifest describes.

mod schema;

use std::path::{Path, PathBuf};

pub use self::schema::DeclaredSchema;
use super::{Agent, AgentSchema, DirectoryNaming, Entry, FileKind, ProjectLookup};
use crate::canonical::RecordSchema;
use crate::digest::compute_digest;
use crate::manifest::{AgentConfig, PatternCaptures, Written};

pub struct Declared {
    root: PathBuf,
    schema: DeclaredSchema,
}

impl Declared {
    pub fn new(config: &AgentConfig) -> Self {
        Self { root: config.root.clone().unwrap_or_default(), schema: DeclaredSchema::new(config) }
    }
}

impl Agent for Declared {
    fn get_schema(&self) -> &dyn AgentSchema {
        &self.schema
    }

    fn get_session_directory(&self) -> &Path {
        &self.root
    }

    fn get_config_directory(&self) -> &Path {
        &self.root
    }

    fn get_directory_naming(&self) -> DirectoryNaming<'_> {
        if self.schema.declaration.directories.is_some() {
            DirectoryNaming::ByProject
        } else {
            DirectoryNaming::Carried
        }
    }

    fn derive_directory_name(&self, project: &str) -> String {
        self.schema.derive_directory_prefix(project)
            + self.schema.declaration.directories.as_ref().map_or("", |naming| &naming.suffix)
    }

    fn allows_hidden(&self, name: &str) -> bool {
        self.schema.declaration.files.iter().any(|pattern| pattern.matches_hidden_name(name))
    }

    fn may_contain_history(&self, directory: &str) -> bool {
        // Project trees contain many symbolic links that are unrelated to history.
        self.schema.declaration.files.iter().any(|pattern| {
            pattern.may_match_below(directory)
                && !(pattern.is_recursive() && self.root.join(directory).is_symlink())
        })
    }

    fn classify_path(&self, path: &str) -> Option<Entry> {
        let PatternCaptures { directory, id } = self.schema.match_path(path)?;
        let is_whole = self.schema.declaration.written == Written::Whole;
        // Two checkouts may contain a file with the same id, and neither may replace the other.
        let keeps_directory =
            !is_whole || self.get_directory_naming() == DirectoryNaming::ByProject;
        let directory = if keeps_directory { directory.unwrap_or_default() } else { "" };
        let start = directory.len() + usize::from(!directory.is_empty());
        let file_kind = if is_whole { FileKind::Attachment } else { FileKind::Transcript };
        Some(match id {
            Some(id) => {
                let parts = [&path[start..id.start], &path[id.clone()], &path[id.end..]];
                Entry::from_session_file(directory, parts, file_kind)
            }
            None => Entry {
                directory: directory.to_owned(),
                session: Some(format!("{:016x}", compute_digest([&path.as_bytes()[start..]]))),
                file: path[start..].to_owned(),
                file_kind,
                is_compressed: false,
            },
        })
    }

    fn find_enclosing_project(&self, path: &str) -> Option<PathBuf> {
        if self.get_directory_naming() != DirectoryNaming::Carried {
            return None;
        }
        let directory = self.schema.match_path(path)?.directory?;
        Some(self.root.join(directory).components().collect())
    }

    fn as_project_lookup(&self) -> Option<&dyn ProjectLookup> {
        Some(self)
    }
}

impl ProjectLookup for Declared {
    fn find_recorded_project(&self, directory: &str) -> Option<PathBuf> {
        let is_project_path =
            self.get_directory_naming() == DirectoryNaming::Carried && !directory.is_empty();
        is_project_path.then(|| self.root.join(directory))
    }
}
