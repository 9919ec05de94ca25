//! The command that resumes a session in an agent.

use std::path::{Path, PathBuf};

/// The variable that disables the hooks of an agent started by a run, so that they do not start
/// another run.
pub const NO_HOOKS: &str = "CHRONICLE_NO_HOOKS";

/// A local session to resume.
pub struct Resumed<'a> {
    /// The session id, which does not start with a dash.
    pub id: &'a str,
    /// The path of the transcript.
    pub file: &'a Path,
    /// The directory to resume in, if that is not the session's project.
    pub directory_override: Option<&'a Path>,
}

/// The command and environment that start an agent.
pub struct Launch {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// The variable that selects the agent's directory, and the path of that directory.
    pub directory: (&'static str, PathBuf),
}

impl Launch {
    pub(super) fn new(command: &[&str], variable: &'static str, directory: &Path) -> Self {
        let command = command.iter().map(|&argument| argument.to_owned()).collect();
        Self { command, directory: (variable, directory.to_owned()) }
    }
}
