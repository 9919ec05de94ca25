//! The results of a verification or a repair.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::PathBuf;

use serde::Serialize;

use crate::agents::Entry;
use crate::error::Error;
use crate::format::Header;
use crate::outcome::FileDiagnostic;

/// The result of verifying the history.
#[derive(Debug, Default, Serialize)]
pub struct Verification {
    /// All damage that was detected.
    pub damage: BTreeSet<Damage>,
    /// The number of valid segments in the archive.
    pub segments: usize,
    /// The result of comparing the agents' files with the archive.
    pub local: FileCounts,
    /// The counts for each fetched remote.
    pub remotes: Vec<RemoteCounts>,
    /// Files that could not be compared.
    pub skipped: BTreeSet<FileDiagnostic>,
    /// The errors that prevented a remote from being checked.
    pub failures: Vec<Error>,
}

/// One detected integrity problem.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Damage {
    /// The category of the damage.
    pub fault: Fault,
    /// The name of the damaged remote, or `None` for local damage.
    pub remote: Option<String>,
    /// The damaged file.
    pub subject: String,
    /// The description of the damage.
    pub detail: String,
}

/// The kinds of damage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Fault {
    /// A pack, a reference or a tree cannot be read.
    Store,
    /// A segment exists but is invalid.
    Segment,
    /// Expected lines are missing.
    Missing,
    /// The database of synced files cannot be read.
    Record,
    /// The state database is missing or inconsistent with the archive.
    State,
    /// An agent's file has a line that differs from the archived one.
    Edited,
}

impl Fault {
    /// Returns whether this fault can cause a loss of history.
    pub(super) fn is_loss(self) -> bool {
        matches!(self, Self::Store | Self::Segment | Self::Missing)
    }
}

impl Damage {
    pub(super) fn new(fault: Fault, subject: impl Display, detail: impl Display) -> Self {
        Self { fault, remote: None, subject: subject.to_string(), detail: detail.to_string() }
    }

    /// Creates a `Damage` whose subject is the file that `header` names.
    pub(super) fn from_header(fault: Fault, header: &Header, detail: impl Display) -> Self {
        let file = Entry::format_path("", header.session.as_deref(), &header.stream.file);
        Self::new(fault, format_args!("{} {file}", header.stream.agent), detail)
    }
}

/// The counts from comparing the lines of the agents' files with the archive.
#[derive(Debug, Default, Serialize)]
pub struct FileCounts {
    /// The number of files that were read.
    pub files: usize,
    /// The number of lines that the archive reproduces byte for byte.
    pub identical: usize,
    /// The number of lines that differ only in paths, for example after a change of tokens.
    pub other_paths: usize,
    /// The number of lines of which the archive has only a redacted copy.
    pub redacted: usize,
    /// The number of lines that the next run will archive.
    pub unarchived: usize,
}

/// The counts from a full fetch of one remote.
#[derive(Debug, Default, Serialize)]
pub struct RemoteCounts {
    /// The remote's name in the manifest.
    pub name: String,
    /// The number of valid segments on the remote.
    pub segments: usize,
    /// The number of secrets that were redacted in the remote's segments.
    pub redacted: usize,
    /// The number of archived files that are excluded from the remote.
    pub excluded: usize,
    /// The number of archived files whose publication to the remote is blocked.
    pub held_back: usize,
}

/// The result of a repair.
#[derive(Debug, Serialize)]
pub struct Repair {
    /// The damage that was detected before the repair.
    pub found: BTreeSet<Damage>,
    /// The result of the verification after the repair.
    #[serde(flatten)]
    pub now: Verification,
    /// The path of the damaged store, if the store was kept because history is missing.
    pub kept: Option<PathBuf>,
}
