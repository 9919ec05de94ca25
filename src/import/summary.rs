//! The result of an import.

use std::path::PathBuf;

use serde::Serialize;

use super::source::SourceKind;

/// The result of an import, or the predicted result in a dry run.
#[derive(Serialize)]
pub struct Summary {
    /// The kind of the imported source.
    pub source: SourceKind,
    /// The home directory against which the source's paths were canonicalized.
    pub home: PathBuf,
    /// Whether `home` was inferred from the sessions.
    pub home_inferred: bool,
    /// The files that added content to the archive.
    pub imported: Vec<Imported>,
    /// The number of files that added no content.
    pub unchanged: usize,
    /// The number of files that were skipped because their sessions were forgotten.
    pub forgotten: usize,
}

impl Summary {
    pub(super) fn new(source: SourceKind, home: PathBuf, home_inferred: bool) -> Self {
        Self { source, home, home_inferred, imported: Vec::new(), unchanged: 0, forgotten: 0 }
    }
}

/// A file that added content to the archive.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Imported {
    /// The agent's name.
    pub agent: String,
    /// The session's id, or `None` for project memory.
    pub session: Option<String>,
    /// The file's path relative to its project's directory.
    pub file: String,
    /// The kind of content that the file added.
    pub action: Addition,
}

/// The kind of content that an imported file adds to the archive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Addition {
    /// The whole file.
    Added,
    /// Lines that continue an archived branch.
    Extended,
    /// Turns that diverge from an archived branch.
    Forked,
}
