//! One agent on this machine: its schema, its directories and its optional capabilities.

use std::path::{Path, PathBuf};

use super::capabilities::{
    ConversionTarget, DatabaseMirror, DirectoryRegistry, OpenSessions, ProcessLookup,
    ProjectLookup, ProviderCopy, Resume, SessionLock, SessionRegistry, SharedLogs,
};
use super::directory_naming::DirectoryNaming;
use super::entry::Entry;
use super::schema::AgentSchema;

/// Describes where one agent stores its history on this machine.
///
/// Each `as_*` method returns one optional capability. An agent that implements the capability's
/// trait overrides the method to return `Some(self)`.
pub trait Agent: Sync {
    /// Returns the schema of the agent's records and file names.
    fn get_schema(&self) -> &dyn AgentSchema;

    /// Returns the directory that contains the sessions. Only shared logs may be outside it.
    fn get_session_directory(&self) -> &Path;

    /// Returns the directory that contains the agent's settings.
    fn get_config_directory(&self) -> &Path {
        self.get_session_directory().parent().unwrap_or(self.get_session_directory())
    }

    /// Returns the naming scheme of the subdirectories of the session directory.
    fn get_directory_naming(&self) -> DirectoryNaming<'_>;

    /// Returns the [`DirectoryNaming::ByProject`] directory name for the real path `project`.
    fn derive_directory_name(&self, project: &str) -> String {
        self.get_schema().derive_directory_prefix(project)
    }

    /// Returns the project that contains the whole session at the relative `path`, if the agent
    /// stores sessions inside their projects.
    fn find_enclosing_project(&self, _path: &str) -> Option<PathBuf> {
        None
    }

    /// Returns whether the file or directory `name`, which starts with a dot, can contain history.
    fn allows_hidden(&self, _name: &str) -> bool {
        false
    }

    /// Returns whether `directory`, relative to the session directory, can contain history.
    fn may_contain_history(&self, directory: &str) -> bool;

    /// Returns the entry for `path`, relative to the session directory, if that file is history.
    /// This method is the allow-list of synced files.
    fn classify_path(&self, path: &str) -> Option<Entry>;

    /// Returns the capability to resume a session, if the agent has it.
    fn as_resumable(&self) -> Option<&dyn Resume> {
        None
    }

    /// Returns the capability to find the agent's processes, if the agent has it.
    fn as_process_lookup(&self) -> Option<&dyn ProcessLookup> {
        None
    }

    /// Returns the capability to receive another agent's conversation, if the agent has it.
    fn as_conversion_target(&self) -> Option<&dyn ConversionTarget> {
        None
    }

    /// Returns the capability to copy a session under another model provider, if the agent has it.
    fn as_provider_copy(&self) -> Option<&dyn ProviderCopy> {
        None
    }

    /// Returns the capability to list shared logs, if the agent has it.
    fn as_shared_logs(&self) -> Option<&dyn SharedLogs> {
        None
    }

    /// Returns the capability to list open sessions, if the agent has it.
    fn as_open_sessions(&self) -> Option<&dyn OpenSessions> {
        None
    }

    /// Returns the capability to lock a session, if the agent has it.
    fn as_session_lock(&self) -> Option<&dyn SessionLock> {
        None
    }

    /// Returns the capability to look up a directory's project, if the agent has it.
    fn as_project_lookup(&self) -> Option<&dyn ProjectLookup> {
        None
    }

    /// Returns the capability to register a project's directory, if the agent has it.
    fn as_directory_registry(&self) -> Option<&dyn DirectoryRegistry> {
        None
    }

    /// Returns the capability to mirror a database, if the agent has it.
    fn as_database_mirror(&self) -> Option<&dyn DatabaseMirror> {
        None
    }

    /// Returns the capability to register written transcripts, if the agent has it.
    fn as_session_registry(&self) -> Option<&dyn SessionRegistry> {
        None
    }
}
