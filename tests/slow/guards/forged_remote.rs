//! A temporary remote with one valid session, to which tests add objects that chronicle never
//! writes.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::agent::Agent;
use crate::support::environment::TestEnvironment;
use crate::support::files::{Snapshot, list_files_recursively, write};
use crate::support::machine::{CommandOutput, Machine, STATE, STORE};
use crate::support::remote::{Remote, git};
use crate::support::session::Session;

pub const FILE: &str = "100644";
pub const DIRECTORY: &str = "40000";
pub const SETTINGS: &str = ".claude/settings.json";

/// A git tree entry: mode, name and object id.
pub type Entry<'a> = (&'a str, &'a str, &'a str);

pub struct ForgedRemote {
    pub test_env: TestEnvironment,
    pub remote: Remote,
    pub reader: Machine,
    pub valid_session: Session,
}

impl ForgedRemote {
    pub fn new() -> Self {
        let (test_env, writer, reader) = TestEnvironment::create_pair();
        let valid_session = writer.start_session(Agent::Claude, "dev/app", "honest");
        writer.sync();
        reader.write(SETTINGS, "{}");
        Self { remote: test_env.get_remote(), test_env, reader, valid_session }
    }

    /// Writes an object without git's validation, and returns its id.
    pub fn write_object(&self, kind: &str, bytes: &[u8]) -> String {
        write(&self.remote.path.join("object"), bytes);
        self.remote.git(&["hash-object", "-w", "--literally", "-t", kind, "object"]).trim().into()
    }

    pub fn write_tree(&self, entries: &[Entry]) -> String {
        self.write_object("tree", &encode_tree(entries))
    }

    /// Writes a segment of one line or one document, with a valid header that `changes` overrides.
    pub fn write_segment(&self, changes: &Value) -> String {
        let time = "2026-01-01T00:00:00Z";
        let id = self.test_env.generate_uuid();
        let mut header = json!({
            "agent": "claude", "kind": "claude", "family": &id[..8], "file": "{id}.jsonl",
            "session": id, "start": { "line": 0, "mark": "0" }, "machine": "forger", "writer": "2",
            "written": time, "active": time, "level": "text", "project": "~/dev/app",
            "version": { "parents": [], "digest": "2" },
        });
        header.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let text = format!("{header}\n{}0\n{{\"uuid\":\"forged\"}}\n", &id[..8]);
        self.write_object("blob", &zstd::bulk::compress(text.as_bytes(), 1).unwrap())
    }

    /// Commits the root tree with `entries` added.
    pub fn add_root_entries(&self, entries: &[Entry]) {
        let root_tree = git(&self.remote.path, &["cat-file", "tree", "main^{tree}"]);
        self.commit(&self.write_object("tree", &[root_tree, encode_tree(entries)].concat()));
    }

    pub fn commit(&self, tree: &str) {
        let commit = self.remote.git(&["commit-tree", "-p", "main", "-m", "Forged", tree]);
        self.remote.git(&["update-ref", "refs/heads/main", commit.trim()]);
    }

    /// Runs a command on `reader`, and asserts that it wrote only to chronicle's directories and
    /// the session directories.
    #[track_caller]
    pub fn run_confined(&self, args: &[&str], status: i32) -> CommandOutput {
        let sessions = Agent::ALL.map(|agent| {
            format!("{}/{}", agent.get_default_directory(), agent.get_session_directory())
        });
        let allowed = [&*sessions[0], &sessions[1], STORE, STATE, ".cache/chronicle"]
            .map(|dir| self.reader.resolve_path(dir));
        let list_outside_files = || -> Vec<PathBuf> {
            let mut paths = list_files_recursively(self.test_env.root());
            paths.retain(|path| !allowed.iter().any(|dir| path.starts_with(dir)));
            paths
        };
        let before = Snapshot::from_files(list_outside_files());
        let output = self.reader.run(args, status);
        Snapshot::from_files(list_outside_files()).assert_unchanged_since(&before);
        assert!(
            !list_files_recursively(self.test_env.root()).iter().any(|path| path.is_symlink()),
            "a symlink was created"
        );
        output
    }

    /// Asserts that a run writes only to chronicle's directories and the session directories, and
    /// that the valid session is still materialized.
    #[track_caller]
    pub fn assert_sync_is_confined(&self, status: i32) -> CommandOutput {
        let output = self.run_confined(&["run"], status);
        self.valid_session.locate_on(&self.reader).assert_copy_of(&self.valid_session);
        output
    }

    /// Asserts that a new turn on `reader` still syncs to the writer.
    #[track_caller]
    pub fn assert_still_syncs(&self, status: i32) {
        let copy = self.valid_session.locate_on(&self.reader);
        copy.append_user_message("reply");
        self.reader.run(&["run"], status);
        self.valid_session.machine.run(&["run"], status);
        assert_eq!(self.valid_session.read_messages(), ["honest", "reply"]);
    }
}

fn encode_tree(entries: &[Entry]) -> Vec<u8> {
    let entry = |(mode, name, id): &Entry| {
        let id = git2::Oid::from_str(id).unwrap();
        [format!("{mode} {name}\0").as_bytes(), id.as_bytes()].concat()
    };
    entries.iter().flat_map(entry).collect()
}
