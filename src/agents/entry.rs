//! A machine-independent description of a history file.

use crate::canonical::Syntax;

/// The placeholder for the session id in a file name.
const ID: &str = "{id}";
/// The placeholder for the first eight characters of the session id.
pub(super) const SHORT_ID: &str = "{id:8}";

/// A file in an agent's session directory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The name of the project's directory, or empty if all sessions share one directory.
    pub directory: String,
    /// The id of the session that the file belongs to. Project memory has no session.
    pub session: Option<String>,
    /// The path relative to `directory`, with `{id}` for the session id.
    pub file: String,
    /// How the agent modifies the file.
    pub file_kind: FileKind,
    /// Whether the agent has compressed the file with zstd and appended `.zst` to its name.
    pub is_compressed: bool,
}

/// The way in which a file is modified, which determines how two machines' copies are merged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// An append-only conversation. Each branch becomes a session.
    Transcript,
    /// An append-only sidecar of a transcript.
    Log,
    /// A log that every session appends to. Its lines are merged as a set.
    SharedLog,
    /// An edited document. The edits of both machines are kept.
    MergedDocument,
    /// A file that is replaced on each write. The latest version takes precedence.
    Attachment,
}

impl FileKind {
    /// Returns whether the file is stored as versions instead of lines.
    pub fn is_document(self) -> bool {
        matches!(self, Self::MergedDocument | Self::Attachment)
    }

    /// Returns the syntax that encodes paths in a file of this kind with the name `file`.
    pub fn get_syntax(self, file: &str) -> Syntax {
        if self.is_document() && !file.ends_with(".json") { Syntax::Text } else { Syntax::Json }
    }
}

impl Entry {
    /// Creates the entry whose path in `directory` is `prefix`, the id `session`, then `suffix`.
    pub(super) fn from_session_file(
        directory: &str,
        [prefix, session, suffix]: [&str; 3],
        file_kind: FileKind,
    ) -> Self {
        let file = [prefix, ID, suffix].concat();
        Self {
            directory: directory.to_owned(),
            session: Some(session.to_owned()),
            file,
            file_kind,
            is_compressed: false,
        }
    }

    /// Returns the path of `file` relative to the session directory, with the id filled in.
    pub fn format_path(directory: &str, session: Option<&str>, file: &str) -> String {
        let name = match session {
            None => file.to_owned(),
            Some(id) if file.contains(SHORT_ID) => file.replacen(SHORT_ID, &format!("{id:.8}"), 1),
            Some(id) => file.replace(ID, id),
        };
        if directory.is_empty() { name } else { format!("{directory}/{name}") }
    }

    /// Returns the file's path relative to the session directory.
    pub fn get_path(&self) -> String {
        Self::format_path(&self.directory, self.session.as_deref(), &self.file)
            + if self.is_compressed { ".zst" } else { "" }
    }

    /// Returns the syntax that encodes paths in the file.
    pub fn get_syntax(&self) -> Syntax {
        self.file_kind.get_syntax(&self.file)
    }
}
