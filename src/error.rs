//! The error type, which has a message, a cause and a hint for the next step.

use std::fmt::{self, Display};
use std::io;
use std::sync::Arc;

/// The result type of chronicle's fallible operations.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The category of an error, which determines the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ErrorKind {
    /// The user has to fix the cause.
    Failed,
    /// The command line or the manifest is invalid.
    Usage,
    /// The error is temporary, and a retry may succeed.
    Retry,
}

/// Why an operation failed, for callers that handle some failures themselves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Another process holds the run lock.
    LockHeld,
    /// An agent's file has changed since it was last read.
    FileChanged,
    /// An object disappeared from a remote during a fetch, as it does when the remote is pruned.
    RemoteObjectMissing,
    /// A server has rejected a push because of its size, or has closed the connection during it.
    PushTooLarge,
    /// A server has received a push, and has refused to move the branch.
    PushRefused,
    /// Stored data is corrupt.
    Corrupt,
    /// The search index is corrupt or outdated, and has to be rebuilt.
    InvalidIndex,
    /// The operating system reported an error, which does not imply that stored data is corrupt.
    Io(io::ErrorKind),
    /// Any other failure.
    Other,
}

/// An error with a message for the user.
#[derive(Clone, Debug, miette::Diagnostic, serde::Serialize)]
pub struct Error {
    /// The category, which determines the exit status.
    pub kind: ErrorKind,
    /// The failed operation and its cause.
    pub message: String,
    /// The next step.
    #[help]
    pub hint: Option<String>,
    /// The cause, for callers that match on it.
    #[serde(skip)]
    pub cause: Cause,
    /// The underlying error. `message` already includes its text.
    #[serde(skip)]
    pub source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// Creates an error of `kind`, with no hint and no specific cause.
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        let message = message.to_string();
        Self { kind, message, hint: None, cause: Cause::Other, source: None }
    }

    /// Creates an error that the user has to fix.
    pub fn failed(message: impl Display) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    /// Creates an error for an invalid command line or manifest.
    pub fn usage(message: impl Display) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    /// Creates a temporary error, after which a later run may succeed.
    pub fn retry(message: impl Display) -> Self {
        Self::new(ErrorKind::Retry, message)
    }

    /// Sets `hint`, the next step for the user.
    #[must_use]
    pub fn hint(mut self, hint: impl Display) -> Self {
        self.hint = Some(hint.to_string());
        self
    }

    /// Sets the cause that callers can match.
    #[must_use]
    pub fn with_cause(mut self, cause: Cause) -> Self {
        self.cause = cause;
        self
    }

    /// Keeps `source` for [`std::error::Error::source`].
    #[must_use]
    pub fn with_source(mut self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.source = Some(Arc::new(source));
        self
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        let source = self.source.as_deref()?;
        Some(source)
    }
}

/// Compares all fields except `source`, which does not implement `PartialEq`.
impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind
            && self.cause == other.cause
            && self.message == other.message
            && self.hint == other.hint
    }
}

impl From<io::Error> for Error {
    fn from(source: io::Error) -> Self {
        use io::ErrorKind::{PermissionDenied, QuotaExceeded, StorageFull};
        let io_kind = source.kind();
        let error = Self::failed(&source).with_cause(Cause::Io(io_kind)).with_source(source);
        match io_kind {
            StorageFull | QuotaExceeded => error.hint("free some disk space, then run again"),
            PermissionDenied => error.hint("check its owner and permissions, then run again"),
            _ => error,
        }
    }
}

impl From<git2::Error> for Error {
    fn from(source: git2::Error) -> Self {
        let cause = match source.class() {
            git2::ErrorClass::Os => Cause::Io(io::ErrorKind::Other),
            git2::ErrorClass::Zlib => Cause::Corrupt,
            _ => Cause::Other,
        };
        Self::failed(source.message()).with_cause(cause).with_source(source)
    }
}

impl From<rusqlite::Error> for Error {
    fn from(source: rusqlite::Error) -> Self {
        use rusqlite::ErrorCode as Code;
        let cause = match source.sqlite_error_code() {
            Some(Code::DatabaseCorrupt | Code::NotADatabase) => Cause::Corrupt,
            Some(Code::DiskFull) => Cause::Io(io::ErrorKind::StorageFull),
            Some(Code::OutOfMemory) => Cause::Io(io::ErrorKind::OutOfMemory),
            Some(Code::PermissionDenied | Code::ReadOnly) => {
                Cause::Io(io::ErrorKind::PermissionDenied)
            }
            Some(Code::DatabaseBusy | Code::DatabaseLocked | Code::FileLockingProtocolFailed) => {
                Cause::Io(io::ErrorKind::ResourceBusy)
            }
            Some(Code::SystemIoFailure | Code::CannotOpen) => Cause::Io(io::ErrorKind::Other),
            _ => Cause::Other,
        };
        Self::failed(&source).with_cause(cause).with_source(source)
    }
}

impl From<tantivy::TantivyError> for Error {
    fn from(source: tantivy::TantivyError) -> Self {
        let cause = classify_tantivy_error(&source);
        Self::failed(&source).with_cause(cause).with_source(source)
    }
}

impl From<serde_json::Error> for Error {
    fn from(source: serde_json::Error) -> Self {
        let cause = source.io_error_kind().map_or(Cause::Other, Cause::Io);
        Self::failed(&source).with_cause(cause).with_source(source)
    }
}

fn classify_tantivy_error(error: &tantivy::TantivyError) -> Cause {
    use tantivy::TantivyError as Tantivy;
    use tantivy::directory::error::{LockError, OpenDirectoryError, OpenReadError, OpenWriteError};
    match error {
        Tantivy::IoError(io_error)
        | Tantivy::LockFailure(LockError::IoError(io_error), _)
        | Tantivy::OpenDirectoryError(OpenDirectoryError::IoError { io_error, .. })
        | Tantivy::OpenReadError(OpenReadError::IoError { io_error, .. })
        | Tantivy::OpenWriteError(OpenWriteError::IoError { io_error, .. }) => {
            classify_index_io_error(io_error)
        }
        Tantivy::LockFailure(LockError::LockBusy, _) => Cause::Io(io::ErrorKind::ResourceBusy),
        // A writer thread failed. tantivy keeps only the text of the original error.
        Tantivy::ErrorInThread(_) | Tantivy::SystemError(_) | Tantivy::Poisoned => Cause::Other,
        _ => Cause::InvalidIndex,
    }
}

/// Classifies an `error` from reading or writing a file of the search index. tantivy reports
/// undecodable data as an `io::Error` that has no OS error code.
fn classify_index_io_error(error: &io::Error) -> Cause {
    if error.raw_os_error().is_none() || error.kind() == io::ErrorKind::NotFound {
        Cause::InvalidIndex
    } else {
        Cause::Io(error.kind())
    }
}

/// Adds the failed operation to an error's message.
pub trait Context<T> {
    /// Prefixes the message with the result of `describe_operation`, as in `cannot read x:
    /// permission denied`.
    fn context<D: Display>(self, describe_operation: impl FnOnce() -> D) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn context<D: Display>(self, describe_operation: impl FnOnce() -> D) -> Result<T> {
        self.map_err(|cause| {
            let mut error = cause.into();
            error.message = format!("{}: {}", describe_operation(), error.message);
            error
        })
    }
}
