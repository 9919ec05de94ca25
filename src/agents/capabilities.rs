//! The optional capabilities of an agent. Each agent implements only the traits that apply to it.

use std::any::Any;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::entry::Entry;
use super::launch::{Launch, Resumed};
use crate::canonical::Record;
use crate::conversation::ConversionInput;
use crate::error::{Error, Result};

/// An agent that can resume a session from the command line.
pub trait Resume {
    /// Returns the command that resumes `session`, or `None` if the agent cannot resume it in the
    /// requested directory.
    fn build_resume_command(&self, session: &Resumed) -> Option<Launch>;
}

/// An agent into whose format another agent's conversation can be converted.
pub trait ConversionTarget {
    /// Returns a new session for `input`: its path relative to the project's directory, and its
    /// records.
    fn serialize_session(&self, input: &ConversionInput) -> (String, Vec<Value>);
}

/// An agent whose sessions can be copied under another model provider.
pub trait ProviderCopy {
    /// Returns the entry for a copy of the transcript `entry` with the session id `id`. Returns
    /// `None` if `first_record` shows that the session must not be copied.
    fn create_copy_entry(&self, entry: &Entry, first_record: &Record, id: &str) -> Option<Entry>;
}

/// An agent that has logs to which all sessions append.
pub trait SharedLogs {
    /// Returns the shared logs, including those that do not exist yet.
    fn list_shared_logs(&self) -> Vec<SharedLog>;
}

/// An agent that records which sessions are open.
pub trait OpenSessions {
    /// Returns the ids of the open sessions.
    fn list_open_sessions(&self) -> HashSet<String>;
}

/// An agent that does not record its open sessions, but whose processes can be found.
pub trait ProcessLookup {
    /// Returns whether the agent is running in or below `directory`.
    fn is_running_in(&self, directory: &Path) -> bool;
}

/// An agent with which writes to a session must be coordinated.
pub trait SessionLock {
    /// Acquires the agent's lock on the session of `entry`, and returns a guard if there is a lock
    /// to hold during the write. Returns a retryable error if the agent is using the session.
    fn lock_session(&self, entry: &Entry) -> Result<Option<Box<dyn Any>>>;
}

/// An agent for which a directory's project can be found without reading a session.
pub trait ProjectLookup {
    /// Returns the project whose sessions are in `directory`, if it is known.
    fn find_recorded_project(&self, directory: &str) -> Option<PathBuf>;
}

/// An agent that ignores a directory until it is registered for a project.
pub trait DirectoryRegistry {
    /// Records that `directory` belongs to `project`. It is called before a session is written.
    fn register_directory(&self, directory: &str, project: &Path) -> Result<()>;
}

/// An agent that stores its history in a database. Its session directory is a mirror.
pub trait DatabaseMirror {
    /// Returns the database files that [`Self::refresh_mirror`] reads.
    fn list_source_files(&self) -> Vec<PathBuf>;

    /// Updates the mirror before discovery. Returns each file that failed, with the error.
    fn refresh_mirror(&self) -> Vec<(PathBuf, Error)>;

    /// Returns the files that [`Self::refresh_mirror`] would update, each with the reason. Writes
    /// nothing.
    fn list_unrefreshed_files(&self) -> Vec<(PathBuf, Error)>;
}

/// An agent that ignores a written transcript until the transcript is registered.
pub trait SessionRegistry {
    /// Registers the transcripts, and returns one result for each of `registrations`.
    fn register_sessions(&self, registrations: &[PendingRegistration]) -> Vec<Result<()>>;

    /// Removes the registration of the transcript `entry`, which is about to be removed.
    fn unregister_session(&self, _entry: &Entry) -> Result<()> {
        Ok(())
    }

    /// Returns the relative paths of the unregistered transcripts that can be found without
    /// chronicle's state database.
    fn list_unregistered_paths(&self) -> Vec<String> {
        Vec::new()
    }
}

/// A log that all sessions append to, such as the prompt history.
pub struct SharedLog {
    /// The log's name, which is the same on every machine.
    pub name: &'static str,
    /// The log's path on this machine.
    pub path: PathBuf,
}

/// A transcript that was created or extended.
pub struct PendingRegistration {
    /// The transcript's entry.
    pub entry: Entry,
    /// The path of the session's project on this machine.
    pub project: Option<PathBuf>,
}
