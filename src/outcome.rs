//! The changes and the errors of an operation.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;

use crate::agents::Entry;
use crate::error::{Error, ErrorKind, Result};
use crate::format::{Header, is_extracted_blob};

/// The changes and problems of one stage or command.
#[derive(Debug, Default, Serialize)]
pub struct Outcome {
    /// The files that were changed or, in a dry run, would be changed.
    #[serde(skip)]
    pub changes: BTreeSet<Change>,
    /// The files that need the user's attention.
    pub skipped: BTreeSet<FileDiagnostic>,
    /// The files that a later run will process.
    pub waiting: BTreeSet<FileDiagnostic>,
    /// Messages for the user that indicate no error.
    pub notices: BTreeSet<String>,
    /// The fork ids of the sides that were written beside another open side.
    pub forks: BTreeSet<String>,
    /// The errors that left work unfinished.
    pub failures: Vec<Error>,
    /// The ids of the sessions whose new lines could not be written yet.
    #[serde(skip)]
    pub postponed: BTreeSet<String>,
}

impl Outcome {
    /// Runs `work` on an empty outcome, and returns the outcome even if `work` fails.
    pub fn collect_from<T>(work: impl FnOnce(&mut Self) -> Result<T>) -> (Self, Result<T>) {
        let mut outcome = Self::default();
        let result = work(&mut outcome);
        (outcome, result)
    }

    /// Adds `changes`, except changes to extracted blobs, which are not the user's files.
    pub fn record_changes(&mut self, changes: impl IntoIterator<Item = Change>) {
        self.changes.extend(changes.into_iter().filter(|change| !is_extracted_blob(&change.file)));
    }

    /// Adds `error` unless its message is a duplicate, as when several stages need one missing key.
    pub fn record_failure(&mut self, error: Error) {
        if self.failures.iter().all(|earlier| earlier.message != error.message) {
            self.failures.push(error);
        }
    }

    /// Adds `path` to `waiting` if `error` is temporary, and to `skipped` otherwise.
    pub fn record_file_error(&mut self, path: impl AsRef<Path>, error: Error) {
        match error.kind {
            ErrorKind::Retry => self.waiting.insert(FileDiagnostic::new(path, error)),
            _ => self.skipped.insert(FileDiagnostic::new(path, error)),
        };
    }

    /// Adds all changes and diagnostics of `other`.
    pub fn extend(&mut self, mut other: Self) {
        self.changes.extend(std::mem::take(&mut other.changes));
        self.waiting.extend(std::mem::take(&mut other.waiting));
        self.postponed.extend(std::mem::take(&mut other.postponed));
        self.forks.extend(std::mem::take(&mut other.forks));
        self.add_problems(other);
    }

    /// Adds only the skipped files, the notices and the failures of `other`.
    pub fn add_problems(&mut self, other: Self) {
        self.skipped.extend(other.skipped);
        self.notices.extend(other.notices);
        for failure in other.failures {
            self.record_failure(failure);
        }
    }
}

/// A change to one file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Change {
    /// The kind of change.
    pub action: Action,
    /// The agent's name.
    pub agent: String,
    /// The session's id. Project memory has none.
    pub session: Option<String>,
    /// The file's path below its project's directory.
    pub file: String,
    /// The remote that the file was received from or is sent to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remote: Option<String>,
}

/// The kind of a [`Change`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "the variant names are shown to the user")]
pub enum Action {
    Changed,
    Gone,
    Archived,
    Received,
    Committed,
    Sent,
    Created,
    Forked,
    Extended,
    Updated,
    Moved,
    Replaced,
    Removed,
}

impl Action {
    /// Returns the lowercase name that is shown to the user.
    pub fn get_name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl Change {
    pub fn to_file(action: Action, agent: &str, entry: &Entry) -> Self {
        let file = Entry::format_path("", entry.session.as_deref(), &entry.file);
        Self { action, agent: agent.to_owned(), session: entry.session.clone(), file, remote: None }
    }

    pub fn to_segment(action: Action, header: &Header, remote: Option<&str>) -> Self {
        Self {
            action,
            agent: header.stream.agent.clone(),
            session: header.session.clone(),
            file: Entry::format_path("", header.session.as_deref(), &header.stream.file),
            remote: remote.map(str::to_owned),
        }
    }
}

/// A file that was skipped or deferred, with the reason.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct FileDiagnostic {
    /// The file's path.
    pub path: String,
    /// The error message.
    pub reason: String,
    /// The next step.
    pub hint: Option<String>,
}

impl FileDiagnostic {
    pub fn new(path: impl AsRef<Path>, cause: Error) -> Self {
        Self {
            path: path.as_ref().to_string_lossy().into_owned(),
            reason: cause.message,
            hint: cause.hint,
        }
    }
}
