//! A simulated machine and its expected state.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::simulation::history::{History, Turns};
use crate::support::agent::Agent;
use crate::support::files::append;
use crate::support::machine::Machine;
use crate::support::session::Session;

/// The directories in a home that can contain projects and be the value of the token.
pub const DIRECTORIES: [&str; 3] = ["dev", "code", "src"];
pub const PROJECTS: [&str; 2] = ["app", "my_site.v2"];
/// The name and home of the machine that is added at the end to check the remote's content.
pub const NEW_MACHINE: (&str, &str) = ("newcomer", "home/dave");

pub struct Host {
    pub machine: Machine,
    agent: Agent,
    pub level: &'static str,
    pub token: Option<&'static str>,
    pub is_clock_ahead: bool,
    /// The paths of the host's clone and of its linked worktree, relative to the home.
    pub clone: Option<String>,
    pub worktree: Option<String>,
    pub deleted_worktrees: Vec<String>,
    /// The turns that the host's store must contain.
    pub archived: Turns,
    /// The turns that the host's store must record as synced to or from a local file.
    pub synced: Turns,
    /// The turns in the files that the user deleted.
    pub deleted: Turns,
    /// The last turn of the side that the running command has to write.
    pub requested: Option<usize>,
    /// Maps each file with a partially written last line to the remainder of that line.
    pub unfinished_lines: BTreeMap<PathBuf, String>,
    /// The paths of the open transcript and of the registry entry that marks it as open.
    pub open: Option<(PathBuf, PathBuf)>,
}

impl Host {
    pub fn new(machine: Machine, agent: Agent) -> Self {
        Self {
            machine: machine.with_agent(agent),
            agent,
            level: "text",
            token: None,
            is_clock_ahead: false,
            clone: None,
            worktree: None,
            deleted_worktrees: Vec::new(),
            archived: Turns::new(),
            synced: Turns::new(),
            deleted: Turns::new(),
            requested: None,
            unfinished_lines: BTreeMap::new(),
            open: None,
        }
    }

    pub fn write_manifest(&self) {
        let token =
            self.token.map_or(String::new(), |directory| format!("PROJECTS: ~/{directory}"));
        let level = self.level;
        let roots = if self.clone.is_some() { "~/clones" } else { "" };
        self.machine.configure(&format!(
            "canonicalization: {{ level: {level} }}\ntokens: {{ {token} }}\n\
             projects: {{ roots: [{roots}] }}"
        ));
    }

    /// Returns the host's sessions with their turns, sorted by turns. File order is not
    /// deterministic, because a fork's id depends on the current time.
    pub fn list_sessions(&self, history: &History) -> Vec<(Vec<usize>, Session)> {
        let read = |session: Session| {
            let session = Session { project: self.find_project(&session, history), ..session };
            (history.read_turns(&session), session)
        };
        let mut sessions: Vec<_> =
            self.machine.list_sessions(self.agent).into_iter().map(read).collect();
        sessions.sort_by(|a, b| a.0.cmp(&b.0));
        sessions
    }

    /// Returns the turns in all session files of the host.
    pub fn list_turns(&self, history: &History) -> Turns {
        self.list_sessions(history).into_iter().flat_map(|(turns, _)| turns).collect()
    }

    /// Returns whether the agent is using `path`, in which case a run must not modify it.
    pub fn is_busy(&self, path: &Path) -> bool {
        self.unfinished_lines.contains_key(path)
            || self.open.as_ref().is_some_and(|open| open.0 == path)
    }

    /// Appends the remainder of the unfinished line of `path`, if there is one.
    pub fn finish_line(&mut self, path: &Path) {
        if let Some(rest) = self.unfinished_lines.remove(path) {
            append(path, rest);
        }
    }

    pub fn close_session(&mut self) {
        if let Some((_, entry)) = self.open.take() {
            fs::remove_file(entry).unwrap();
        }
    }

    /// Returns the project for which the agent would list `session`, regardless of its recorded
    /// paths.
    fn find_project(&self, session: &Session, history: &History) -> PathBuf {
        let list_projects =
            |directory| PROJECTS.map(|name| self.machine.resolve_path(directory).join(name));
        let checkouts = history.checkouts.iter().map(|path| self.machine.resolve_path(path));
        let mut projects = DIRECTORIES.into_iter().flat_map(list_projects).chain(checkouts);
        let found = projects.find(|project| match self.agent {
            // The directory names of these agents do not identify the project.
            Agent::Codex | Agent::Gemini | Agent::Copilot => *project == session.project,
            _ => session.get_directory().ends_with(self.agent.derive_directory_name(project)),
        });
        found
            .unwrap_or_else(|| panic!("{} is in no project of its machine", session.path.display()))
    }
}
