//! Writes and reads one session's transcript on one machine, in its agent's format.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::{Value, json};

use super::agent::{Agent, Context};
use super::files;
use super::machine::Machine;

/// The actual or expected location of a session. The file need not exist.
#[derive(Clone)]
pub struct Session {
    pub machine: Machine,
    pub agent: Agent,
    pub id: String,
    pub project: PathBuf,
    pub path: PathBuf,
}

impl Session {
    /// Returns a session without creating its file. `root` and `project` are relative to the home
    /// directory.
    pub fn new(machine: &Machine, agent: Agent, root: &str, project: &str, id: &str) -> Self {
        Self::in_project(machine, agent, root, machine.resolve_path(project), id)
    }

    /// Returns a session like [`Self::new`], but uses `project` unchanged.
    pub fn in_project(
        machine: &Machine,
        agent: Agent,
        root: &str,
        project: PathBuf,
        id: &str,
    ) -> Self {
        let dir = agent.find_project_directory(&machine.resolve_path(root), &project);
        let path = dir.join(agent.format_file_name(id, machine.test_env.advance_clock()));
        Self { machine: machine.clone(), agent, id: id.to_owned(), project, path }
    }

    /// Opens the session in the existing file at `path`.
    pub fn open(machine: &Machine, agent: Agent, path: PathBuf) -> Self {
        let records = parse_records(&files::read(&path));
        let project = records.iter().find_map(|record| agent.get_directory(record)).unwrap_or("/");
        let project = agent.find_owner(path.parent().unwrap()).unwrap_or_else(|| project.into());
        Self { machine: machine.clone(), agent, id: agent.parse_session_id(&path), project, path }
    }

    /// Returns this session's expected location on `other`, if only the home directories differ.
    pub fn locate_on(&self, other: &Machine) -> Self {
        let project = self.project.strip_prefix(&self.machine.home).unwrap_or(&self.project);
        self.locate_in(other, self.agent.get_default_directory(), project.to_str().unwrap())
    }

    /// Returns this session's expected location under `root` and `project` on `machine`.
    pub fn locate_in(&self, machine: &Machine, root: &str, project: &str) -> Self {
        let mut session = Self::new(machine, self.agent, root, project, &self.id);
        session.path.set_file_name(self.path.file_name().unwrap());
        session
    }

    /// Returns the only other session in this project directory, which is the fork after a
    /// divergence.
    #[track_caller]
    pub fn find_fork(&self) -> Self {
        let mut others = self.machine.list_sessions(self.agent);
        others.retain(|other| {
            other.path != self.path && other.get_directory() == self.get_directory()
        });
        let paths: Vec<&PathBuf> = others.iter().map(|other| &other.path).collect();
        assert_eq!(paths.len(), 1, "expected one fork on {}: {paths:#?}", self.machine.name);
        others.remove(0)
    }

    /// Returns the agent's directory for this session's project.
    pub fn get_directory(&self) -> &Path {
        self.path.ancestors().nth(1 + usize::from(self.agent.has_session_directories())).unwrap()
    }

    /// Returns the path of `relative` in Claude Code's sidecar directory for this session.
    pub fn get_sidecar_path(&self, relative: &str) -> PathBuf {
        self.get_directory().join(&self.id).join(relative)
    }

    /// Returns the path of Claude Code's memory file `name` for this session's project.
    pub fn get_memory_path(&self, name: &str) -> PathBuf {
        self.get_directory().join("memory").join(name)
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    #[track_caller]
    pub fn read_bytes(&self) -> Vec<u8> {
        files::read(&self.path)
    }

    #[track_caller]
    pub fn read_text(&self) -> String {
        files::read_text(&self.path)
    }

    /// Parses the transcript, skipping lines that are not valid JSON.
    #[track_caller]
    pub fn read_records(&self) -> Vec<Value> {
        parse_records(&self.read_bytes())
    }

    /// Returns the first text block of each message, in file order.
    #[track_caller]
    pub fn read_messages(&self) -> Vec<String> {
        let text = |record: &Value| Some(self.agent.get_text(record)?.into());
        self.read_records().iter().filter_map(text).collect()
    }

    /// Writes the header line and a first user message.
    pub fn create_with_prompt(&self, text: &str) {
        self.create();
        self.append_user_message(text);
    }

    /// Creates the transcript file with its header line.
    pub fn create(&self) {
        self.agent.register_directory(self.get_directory(), &self.project);
        self.append("");
        if let Some(header) = self.with_next_context(|context| self.agent.build_header(context)) {
            self.append_record(&header);
        }
    }

    /// Appends a message from the user. The file's mtime becomes the message's time.
    pub fn append_user_message(&self, text: &str) {
        self.append_message("user", json!([{ "type": "text", "text": text }]));
    }

    /// Appends a message from the model.
    pub fn append_reply(&self, blocks: Value) {
        self.append_message("assistant", blocks);
    }

    fn append_message(&self, role: &str, blocks: Value) {
        let (record, time) = self.with_next_context(|context| {
            (self.agent.build_message(context, role, blocks), context.time)
        });
        self.append_record(&record);
        self.set_mtime(time);
    }

    /// Returns the line that [`Self::append_user_message`] would append, without its newline.
    pub fn format_next_line(&self, text: &str) -> String {
        let blocks = json!([{ "type": "text", "text": text }]);
        self.with_next_context(|context| self.agent.build_message(context, "user", blocks))
            .to_string()
    }

    /// Appends the records that the agent writes on exit.
    pub fn append_exit_records(&self) {
        for record in self.with_next_context(|context| self.agent.build_exit_records(context)) {
            self.append_record(&record);
        }
    }

    /// Appends `record`. Like the agents, first terminates a last line that has no newline.
    pub fn append_record(&self, record: &Value) {
        let lacks_newline =
            fs::read(&self.path).is_ok_and(|old| old.last().is_some_and(|&b| b != b'\n'));
        self.append(format!("{}{record}\n", if lacks_newline { "\n" } else { "" }));
    }

    /// Appends raw bytes to the transcript.
    pub fn append(&self, bytes: impl AsRef<[u8]>) {
        files::append(&self.path, bytes);
    }

    pub fn set_mtime(&self, time: SystemTime) {
        files::set_mtime(&self.path, time);
    }

    /// Removes the transcript and its sidecars, as Claude Code's cleanup does.
    pub fn delete(&self) {
        fs::remove_file(&self.path).unwrap();
        self.machine.remove_directory(self.get_sidecar_path("").to_str().unwrap());
    }

    /// Registers the session as open in process `pid`, as Claude Code does, and returns the
    /// registration file.
    pub fn mark_open(&self, pid: u32) -> PathBuf {
        let entry = self.machine.resolve_path(format!(".claude/sessions/{pid}.json"));
        let content =
            json!({ "pid": pid, "sessionId": self.id, "cwd": self.project, "status": "idle" });
        files::write(&entry, content.to_string());
        entry
    }

    /// Asserts that this transcript equals `source` byte for byte, except for the project path,
    /// home directory and session id.
    #[track_caller]
    pub fn assert_copy_of(&self, source: &Self) {
        let escape_path = |path: &Path| json!(path).to_string().trim_matches('"').to_owned();
        let bytes = files::replace(
            &source.read_bytes(),
            &escape_path(&source.project),
            "\u{1}project\u{1}",
        );
        let bytes = files::replace(
            &bytes,
            &escape_path(&source.machine.home),
            &escape_path(&self.machine.home),
        );
        let bytes = files::replace(&bytes, "\u{1}project\u{1}", &escape_path(&self.project));
        files::assert_bytes(&self.path, files::replace(&bytes, &source.id, &self.id));
    }

    /// Calls `build` with the context for the next line.
    pub fn with_next_context<T>(&self, build: impl FnOnce(&Context) -> T) -> T {
        let bytes = fs::read(&self.path).unwrap_or_default();
        let parent = bytes.rsplit(|&byte| byte == b'\n').find_map(|line| {
            Some(self.agent.get_node_id(&serde_json::from_slice(line).ok()?)?.to_owned())
        });
        build(&Context {
            session: &self.id,
            project: &self.project,
            id: &self.machine.test_env.generate_uuid(),
            parent: parent.as_deref(),
            ordinal: bytes.split(|&byte| byte == b'\n').filter(|line| line.ends_with(b"}")).count(),
            time: self.machine.test_env.advance_clock(),
        })
    }
}

fn parse_records(bytes: &[u8]) -> Vec<Value> {
    bytes
        .split(|&byte| byte == b'\n')
        .filter_map(|line| serde_json::from_slice(line).ok())
        .collect()
}

/// Returns the transcript of a subagent of `session`. Its lines contain the id of `session`.
pub fn locate_subagent(session: &Session) -> Session {
    Session { path: session.get_sidecar_path("subagents/agent-a1.jsonl"), ..session.clone() }
}
