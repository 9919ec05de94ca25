//! The writes that bring local files up to date, as data.

use std::path::PathBuf;

use crate::agents::{Entry, FileKind};
use crate::canonical::DirectoryMap;
use crate::digest::ContentHash;
use crate::error::{Cause, Error, Result};
use crate::format::{Branch, LineId, Segment, SessionGroupId, Stream};
use crate::outcome::Action;
use crate::state::{Cursor, LocalFile, SyncedDocument, SyncedLog};

/// A stream, and the first line of it that may be new.
pub type QueuedStream = (Stream, u32);

/// Owns the segments that a plan refers to.
pub type SegmentArena = typed_arena::Arena<Vec<Segment>>;

/// The reason for writing files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trigger {
    /// The archive has changed. A file's mtime is set to the time of its last activity.
    Sync,
    /// The user requested the files. Their mtime is the current time, so that the agent's cleanup
    /// does not delete them.
    Request,
}

/// The steps for one file, in order. The first error skips the remaining steps, and affects no
/// other file.
pub struct FilePlan<'a> {
    /// The path relative to the session directory, for error messages.
    pub path: String,
    pub steps: Vec<Step<'a>>,
    /// The error that ended the planning after `steps`.
    pub error: Option<Error>,
    pub on_error: OnError,
}

/// The error handling for a failed [`FilePlan`].
pub enum OnError {
    /// The file is reported as skipped.
    Skip,
    /// The stream is reported as skipped under its stored name, because it has no local path.
    Reject,
    /// These streams are queued for the next run.
    Requeue(Vec<QueuedStream>),
    /// Like `Requeue`. If the transcript has changed, it may be on any branch, so the remaining
    /// sessions of its stream are deferred too.
    RequeueTranscript(QueuedStream),
}

/// One operation on the file `entry`.
pub struct Step<'a> {
    pub entry: Entry,
    pub operation: Operation<'a>,
}

pub enum Operation<'a> {
    /// Registers the file's directory with the agent as the directory of `project`.
    RegisterDirectory {
        project: PathBuf,
    },
    /// Writes the sidecars of a new transcript.
    WriteSidecars(Vec<FilePlan<'a>>),
    /// Moves a transcript and its sidecars to `directory`.
    MoveSession {
        directory: String,
    },
    /// Replaces the paths in `file`, which was in `old_directory` before its project moved.
    TranslateLog {
        file: LocalFile,
        old_directory: String,
        directories: DirectoryMap,
    },
    /// Saves the record of `file`, whose project has changed.
    SaveFile(LocalFile),
    CreateLog {
        lines: Branch<'a>,
    },
    /// Backs up `file`, and replaces it with `lines`.
    ReplaceLog {
        file: LocalFile,
        lines: Branch<'a>,
    },
    ExtendLog {
        file: LocalFile,
        lines: Branch<'a>,
    },
    /// Decompresses `file` as its agent would, so that a later pass can extend it.
    DecompressLog {
        file: LocalFile,
        stream: Stream,
    },
    /// Appends the title in `line`, which was set at a position before the end of the file.
    RepeatTitle {
        line: Vec<u8>,
    },
    /// Writes `lines` as a new session under `provider`.
    CopyLog {
        lines: Branch<'a>,
        provider: &'a str,
    },
    /// Creates a document, or replaces the one whose bytes have `old_digest`.
    WriteDocument {
        version: DocumentVersion<'a>,
        old_digest: Option<ContentHash>,
    },
    /// Saves `record`, which lists the versions that the document contains.
    SaveDocument {
        stream: Stream,
        record: SyncedDocument,
    },
    /// Removes the memory `file`, whose content has been written to its project's new directory.
    RemoveDocument {
        file: LocalFile,
        /// The record that replaces that of `file`.
        record: SyncedDocument,
    },
    /// Marks the document as unread, so that it is archived as a successor of all heads.
    RereadDocument {
        file: Option<LocalFile>,
    },
    ExtendSharedLog(Box<SharedLogAppend>),
    /// Reports that the new transcript is the side `fork_id` of a fork.
    ReportFork {
        fork_id: String,
    },
    /// Queues `decision_stream`, so that the files of closed sides are removed after all writes.
    QueueRemoval {
        decision_stream: Stream,
    },
    /// Ends the abandoned partial line of `file`, so that it is archived before `file` is removed.
    TerminateLine {
        file: LocalFile,
        decision_stream: Stream,
    },
    /// Removes `file` of a closed side. A transcript has the `record` that says so.
    RemoveFile {
        file: LocalFile,
        record: Option<(Stream, SyncedLog)>,
    },
    /// Reports why the file of a closed side stays.
    RetainFile {
        reason: String,
    },
}

/// The new content of a document.
pub struct DocumentVersion<'a> {
    /// The segments of the latest head.
    pub parts: Vec<&'a Segment>,
    /// The text to write instead of `parts`, if it results from a merge.
    pub merged_text: Option<Vec<u8>>,
}

/// The lines that a shared log lacks.
pub struct SharedLogAppend {
    /// The file's record, if it exists.
    pub file: Option<LocalFile>,
    /// The file's cursor, which already includes `line_ids`.
    pub cursor: Cursor,
    pub bytes: Vec<u8>,
    pub line_ids: Vec<LineId>,
    /// The transcripts that these lines rename, which have to be registered again.
    pub renamed_transcripts: Vec<String>,
}

impl<'a> FilePlan<'a> {
    /// Collects the steps that `add_steps` adds, and its error if it fails.
    pub fn collect_steps(
        path: String,
        on_error: OnError,
        add_steps: impl FnOnce(&mut Vec<Step<'a>>) -> Result<()>,
    ) -> Self {
        let mut steps = Vec::new();
        let error = add_steps(&mut steps).err();
        Self { path, steps, error, on_error }
    }
}

impl<'a> Step<'a> {
    pub fn new(entry: &Entry, operation: Operation<'a>) -> Self {
        Self { entry: entry.clone(), operation }
    }

    /// Returns how the step is reported, or `None` if it does not change the file.
    pub fn get_action(&self) -> Option<Action> {
        let is_fork =
            || self.entry.session.as_deref().and_then(SessionGroupId::from_fork_id).is_some();
        Some(match self.operation {
            Operation::CreateLog { .. }
                if self.entry.file_kind == FileKind::Transcript && is_fork() =>
            {
                Action::Forked
            }
            Operation::CreateLog { .. }
            | Operation::CopyLog { .. }
            | Operation::WriteDocument { old_digest: None, .. } => Action::Created,
            Operation::WriteDocument { .. } => Action::Updated,
            Operation::MoveSession { .. }
            | Operation::TranslateLog { .. }
            | Operation::RemoveDocument { .. } => Action::Moved,
            Operation::ReplaceLog { .. } => Action::Replaced,
            Operation::RemoveFile { .. } => Action::Removed,
            Operation::ExtendLog { .. }
            | Operation::TerminateLine { .. }
            | Operation::DecompressLog { .. }
            | Operation::RepeatTitle { .. }
            | Operation::ExtendSharedLog(_) => Action::Extended,
            Operation::RegisterDirectory { .. }
            | Operation::WriteSidecars(_)
            | Operation::ReportFork { .. }
            | Operation::QueueRemoval { .. }
            | Operation::RetainFile { .. }
            | Operation::SaveFile(_)
            | Operation::SaveDocument { .. }
            | Operation::RereadDocument { .. } => return None,
        })
    }
}

/// Returns the error for a file that has changed since the canonicalize stage read it.
pub fn create_changed_error() -> Error {
    Error::retry("the file has changed since it was read").with_cause(Cause::FileChanged)
}
