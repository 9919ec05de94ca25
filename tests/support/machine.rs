//! A temporary home directory in which the real binary runs.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::agent::Agent;
use super::environment::TestEnvironment;
use super::files::{self, Snapshot};
use super::session::Session;

pub const MANIFEST: &str = ".config/chronicle/chronicle.yaml";
pub const STORE: &str = ".local/share/chronicle";
pub const STATE: &str = ".local/state/chronicle";
const DECLARATION: &str = "examples/agents/pi-like.yaml";
pub const STAGES: [&str; 6] =
    ["discover", "canonicalize", "merge", "commit", "push", "materialize"];

#[derive(Clone)]
pub struct Machine {
    pub test_env: TestEnvironment,
    pub name: String,
    pub home: PathBuf,
    /// The directory in which commands run.
    working_directory: Option<PathBuf>,
    /// The complete environment of the binary. A later entry overrides an earlier entry.
    pub vars: Vec<(String, OsString)>,
    /// The agent declarations, in YAML, that every manifest of this machine includes.
    declarations: String,
    /// The program that runs chronicle, and the arguments before chronicle's own.
    launcher: Vec<OsString>,
}

/// The captured output of a command.
pub struct CommandOutput {
    pub stdout: String,
    pub stderr: String,
}

impl Machine {
    pub(super) fn new(test_env: TestEnvironment, name: &str, home: PathBuf) -> Self {
        let default_binary = env!("CARGO_BIN_EXE_chronicle").into();
        let binary = std::env::var_os("CHRONICLE_TEST_BINARY").unwrap_or(default_binary);
        Self {
            test_env,
            name: name.to_owned(),
            home: home.clone(),
            working_directory: None,
            vars: Vec::new(),
            declarations: String::new(),
            launcher: vec![binary],
        }
        .with_variable("HOME", home)
        .with_variable("PATH", std::env::var_os("PATH").unwrap())
    }

    pub fn with_variable(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.vars.push((name.to_owned(), value.as_ref().to_owned()));
        self
    }

    /// Returns a clone of this machine that runs commands in `directory`.
    pub fn with_directory(&self, directory: impl AsRef<Path>) -> Self {
        Self { working_directory: Some(self.resolve_path(directory)), ..self.clone() }
    }

    /// Returns a clone of this machine that runs `binary` as chronicle.
    pub fn with_binary(&self, binary: impl AsRef<OsStr>) -> Self {
        Self { launcher: vec![binary.as_ref().to_owned()], ..self.clone() }
    }

    /// Returns a clone of this machine whose chronicle clock is a year ahead. Requires `faketime`.
    pub fn with_clock_ahead(&self) -> Self {
        let mut machine = self
            .clone()
            .with_variable("NO_FAKE_STAT", "1")
            .with_variable("DONT_FAKE_MONOTONIC", "1");
        machine.launcher.splice(..0, ["faketime", "-f", "+366d"].map(OsString::from));
        machine
    }

    /// Configures this machine for `agent`, and shadows `codex` and `opencode` with failing stubs.
    pub fn with_agent(mut self, agent: Agent) -> Self {
        if agent == Agent::Declared {
            self.declarations = files::read_text(&super::get_project_file(DECLARATION));
            self.configure("");
        }
        let bin = self.test_env.root().join("bin");
        let path = std::env::var("PATH").unwrap();
        if !bin.exists() {
            fs::create_dir(&bin).unwrap();
            for program in ["codex", "opencode"] {
                symlink("/usr/bin/false", bin.join(program)).unwrap();
            }
        }
        self.with_variable("PATH", format!("{}:{path}", bin.display()))
    }

    /// Resolves `relative` against the home directory. An absolute path is returned unchanged.
    pub fn resolve_path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.home.join(relative).components().collect()
    }

    /// Returns [`Self::resolve_path`] as a string.
    pub fn format_path(&self, relative: &str) -> String {
        self.resolve_path(relative).to_str().unwrap().to_owned()
    }

    /// Returns [`Self::resolve_path`] after creating its parent directories.
    pub fn create_parent_directories(&self, relative: &str) -> PathBuf {
        let path = self.resolve_path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        files::write(&self.resolve_path(relative), content);
    }

    /// Removes a directory, such as [`STORE`] or [`STATE`], if it exists.
    pub fn remove_directory(&self, relative: &str) {
        if self.resolve_path(relative).exists() {
            fs::remove_dir_all(self.resolve_path(relative)).unwrap();
        }
    }

    /// Writes a manifest with this machine's name, the shared remote and `extra_yaml`.
    pub fn configure(&self, extra_yaml: &str) {
        let url = json!(self.test_env.root().join("remote.git"));
        self.write_manifest(&format!("remotes: {{ origin: {{ url: {url} }} }}\n{extra_yaml}"));
    }

    /// Writes a manifest with this machine's name and `extra_yaml`.
    pub fn write_manifest(&self, extra_yaml: &str) {
        self.write(
            MANIFEST,
            format!("machine: {}\n{}{extra_yaml}\n", self.name, self.declarations),
        );
    }

    /// Returns a command that runs `program`, by default in the home directory, with only `self.vars` set.
    pub fn create_program_command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        let directory = self.working_directory.as_ref().unwrap_or(&self.home);
        command.env_clear().envs(self.vars.clone()).current_dir(directory).stdin(Stdio::null());
        command
    }

    pub fn create_command(&self, args: &[&str]) -> Command {
        let mut command = self.create_program_command(&self.launcher[0]);
        command.args(&self.launcher[1..]).args(args);
        command
    }

    /// Starts a process named `pi`, which runs until it is waited for.
    pub fn spawn_mock_pi(&self) -> Child {
        let program = self.resolve_path("pi");
        symlink("/bin/sh", &program).unwrap();
        self.create_program_command(program).stdin(Stdio::piped()).spawn().unwrap()
    }

    /// Runs chronicle and asserts its exit status.
    #[track_caller]
    pub fn run(&self, args: &[&str], status: i32) -> CommandOutput {
        let process_output = self.create_command(args).output().unwrap();
        let output = CommandOutput {
            stdout: String::from_utf8(process_output.stdout).unwrap(),
            stderr: String::from_utf8(process_output.stderr).unwrap(),
        };
        let name = &self.name;
        let code = process_output.status.code();
        assert_eq!(code, Some(status), "{args:?} on {name}\n{}{}", output.stdout, output.stderr);
        output
    }

    /// Runs chronicle with `--json`, asserts its exit status and parses what it prints.
    #[track_caller]
    pub fn run_json(&self, args: &[&str], status: i32) -> Value {
        let stdout = self.run(&[args, &["--json"]].concat(), status).stdout;
        serde_json::from_str(&stdout).unwrap_or_else(|error| panic!("{error} in:\n{stdout}"))
    }

    /// Runs all stages and asserts exit status 0.
    #[track_caller]
    pub fn sync(&self) -> CommandOutput {
        self.run(&["run"], 0)
    }

    /// Returns the rows of `chronicle list`, newest first.
    #[track_caller]
    pub fn list_archived_sessions(&self, filters: &[&str]) -> Vec<Value> {
        serde_json::from_value(self.run_json(&[&["list"], filters].concat(), 0)).unwrap()
    }

    /// Takes a snapshot of all files in the home directory, except those of chronicle.
    pub fn take_snapshot(&self) -> Snapshot {
        let chronicle_directories = [".config/chronicle", ".cache/chronicle", STORE, STATE]
            .map(|dir| self.resolve_path(dir));
        let all = files::list_files_recursively(&self.home).into_iter();
        Snapshot::from_files(
            all.filter(|path| !chronicle_directories.iter().any(|dir| path.starts_with(dir))),
        )
    }

    /// Starts a session with one turn in the agent's default directory.
    pub fn start_session(&self, agent: Agent, project: &str, text: &str) -> Session {
        self.start_session_in(agent.get_default_directory(), agent, project, text)
    }

    /// Starts a session with one turn in the agent directory `root`.
    pub fn start_session_in(&self, root: &str, agent: Agent, project: &str, text: &str) -> Session {
        let session = Session::new(self, agent, root, project, &self.test_env.generate_uuid());
        session.create_with_prompt(text);
        session
    }

    /// Returns the sessions that the agent would find in its default directory.
    pub fn list_sessions(&self, agent: Agent) -> Vec<Session> {
        let dir =
            self.resolve_path(agent.get_default_directory()).join(agent.get_session_directory());
        let is_transcript = |path: &PathBuf| agent.is_transcript(path.strip_prefix(&dir).unwrap());
        let transcripts = files::list_files_recursively(&dir).into_iter().filter(is_transcript);
        transcripts.map(|path| Session::open(self, agent, path)).collect()
    }
}
