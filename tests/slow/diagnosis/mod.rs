//! Tests of the commands that detect, repair and report corruption, which each test injects.

mod doctor;
mod local;
mod logging;
mod machines;
mod remote;
mod repacking;
mod reports;
mod unsynced;
mod why;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::agent::Agent::Claude;
use crate::support::environment::TestEnvironment;
use crate::support::files::{list_files_recursively, read};
use crate::support::machine::{Machine, STORE};
use crate::support::remote::git;
use crate::support::session::Session;

const MESSAGES: [&str; 3] = ["first", "second", "third"];

/// Creates a laptop with a session of three turns, each archived in a separate segment.
fn archive_three_turns() -> (TestEnvironment, Machine, Session) {
    let test_env = TestEnvironment::new();
    let laptop = test_env.create_machine("laptop", "Users/alice");
    let session = laptop.start_session(Claude, "dev/app", MESSAGES[0]);
    laptop.sync();
    for text in &MESSAGES[1..] {
        session.append_user_message(text);
        laptop.sync();
    }
    (test_env, laptop, session)
}

/// Asserts that a new machine receives the complete session from the remote, and no other session.
#[track_caller]
fn assert_remote_is_complete(test_env: &TestEnvironment) {
    let new_machine = test_env.create_machine("server", "srv/carol");
    new_machine.sync();
    assert_eq!(
        new_machine.list_sessions(Claude).iter().map(Session::read_messages).collect::<Vec<_>>(),
        [MESSAGES]
    );
}

/// Returns the `fault` field of each entry in `damage`.
#[track_caller]
fn list_faults(damage: &Value) -> Vec<&str> {
    damage.as_array().unwrap().iter().map(|entry| entry["fault"].as_str().unwrap()).collect()
}

/// The path of a store or remote, and the git reference that contains its segments.
struct Repository(PathBuf, &'static str);

impl Repository {
    fn open_archive(machine: &Machine) -> Self {
        Self(machine.resolve_path(STORE).join("store.git"), "refs/archive")
    }

    fn open_remote(test_env: &TestEnvironment) -> Self {
        Self(test_env.get_remote().path, "refs/heads/main")
    }

    fn run_git(&self, args: &[&str]) -> String {
        String::from_utf8(git(&self.0, args)).unwrap().trim().to_owned()
    }

    fn read_blob(&self, path: &str) -> Vec<u8> {
        git(&self.0, &["cat-file", "blob", &format!("{}:{path}", self.1)])
    }

    /// Returns the path of the segment with index `turn`, as written by [`archive_three_turns`].
    fn find_segment_path(&self, turn: usize) -> String {
        let listed = self.run_git(&["ls-tree", "-r", "--name-only", self.1]);
        listed.lines().filter(|path| path.ends_with(".zst")).nth(turn).unwrap().to_owned()
    }

    /// Commits `bytes` at `path`, or removes `path` if `bytes` is `None`.
    fn commit_file(&self, path: &str, bytes: Option<&[u8]>) {
        self.run_git(&["read-tree", self.1]);
        let file = self.0.join("content");
        match bytes {
            None => self.run_git(&["--work-tree=.", "update-index", "--force-remove", path]),
            Some(bytes) => {
                fs::write(&file, bytes).unwrap();
                let id = self.run_git(&["hash-object", "-w", "content"]);
                self.run_git(&["update-index", "--add", "--cacheinfo", "100644", &id, path])
            }
        };
        let commit = self.run_git(&[
            "commit-tree",
            &self.run_git(&["write-tree"]),
            "-p",
            self.1,
            "-m",
            "Damage",
        ]);
        self.run_git(&["update-ref", self.1, &commit]);
    }

    /// Calls `change` with the content of each pack that contains `bytes`, and the offset of
    /// `bytes`.
    fn modify_packs(&self, bytes: &[u8], change: impl Fn(&mut Vec<u8>, usize)) {
        let mut changed_count = 0;
        for pack in list_files_recursively(&self.0.join("objects/pack")) {
            let mut content = read(&pack);
            if let Some(offset) = memchr::memmem::find(&content, bytes) {
                change(&mut content, offset);
                overwrite_file(&pack, &content);
                changed_count += 1;
            }
        }
        assert!(changed_count > 0);
    }

    fn flip_bit(&self, turn: usize) {
        let blob = self.read_blob(&self.find_segment_path(turn));
        self.modify_packs(&blob, |pack, offset| pack[offset + blob.len() - 8] ^= 4);
    }
}

fn overwrite_file(path: &Path, bytes: &[u8]) {
    fs::set_permissions(path, fs::Permissions::from_mode(0o600)).unwrap();
    fs::write(path, bytes).unwrap();
}
