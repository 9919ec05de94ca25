//! Tests the settings that differ between a work remote and a personal remote, and
//! `materialize.projects`.

mod durability;
mod encryption;
mod forwarding;
mod imports;
mod materialize;
mod routing;
mod undetermined;

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::agent::Agent::{self, Claude};
use crate::support::clones::APP_SSH_URL;
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::files::append;
use crate::support::machine::Machine;
use crate::support::memory::{read_memory, write_memory};
use crate::support::remote::Remote;
use crate::support::session::Session;
use crate::support::{assert_contains, assert_not_contains};

const WORK_CLONE: &str = "src/payroll";
const INCLUDE_ACME: &str = "include: [github.com/acme/**]";
const EXCLUDE_ACME: &str = "exclude: [github.com/acme/**]";

struct Fixture {
    test_env: TestEnvironment,
    laptop: Machine,
    desktop: Machine,
    work: Remote,
    personal: Remote,
}

impl Fixture {
    /// Creates two machines whose remotes have these keys, and a work clone on the laptop.
    fn new(work_keys: &str, personal_keys: &str) -> Self {
        let (test_env, laptop, desktop) = TestEnvironment::create_pair();
        let work = test_env.get_named_remote("work.git");
        let personal = test_env.get_remote();
        laptop.create_clone(WORK_CLONE, "app", APP_SSH_URL);
        // A repository pattern withholds the sessions of a missing directory.
        fs::create_dir(laptop.resolve_path("diary")).unwrap();
        let fixture = Self { test_env, laptop, desktop, work, personal };
        fixture.configure_machines(work_keys, personal_keys, "");
        fixture
    }

    fn configure_machines(&self, work_keys: &str, personal_keys: &str, extra_yaml: &str) {
        for machine in [&self.laptop, &self.desktop] {
            machine.write_manifest(&(self.format_remotes(work_keys, personal_keys) + extra_yaml));
        }
    }

    fn format_remotes(&self, work_keys: &str, personal_keys: &str) -> String {
        let [work, personal] = [&self.work, &self.personal].map(|remote| json!(remote.path));
        format!(
            "remotes:\n  work: {{ url: {work}, {work_keys} }}\n  personal: {{ url: {personal}, {personal_keys} }}\n"
        )
    }

    /// Asserts which of the work remote and the personal remote have `text` in any object.
    #[track_caller]
    fn assert_remotes(&self, text: &str, expected: [bool; 2]) {
        let actual = [&self.work, &self.personal].map(|remote| remote.contains_text(text));
        assert_eq!(actual, expected, "[work, personal] for `{text}`");
    }

    #[track_caller]
    fn assert_converged(&self) {
        sync_all(&[&self.laptop, &self.desktop]);
        let work_tip = self.work.get_tip();
        self.test_env.assert_idempotent(&[&self.laptop, &self.desktop]);
        assert_eq!(self.work.get_tip(), work_tip);
        for machine in [&self.laptop, &self.desktop] {
            machine.run(&["verify", "--remote"], 0);
        }
    }
}

/// Appends a turn whose working directory is `directory`.
fn visit_directory(session: &Session, directory: &str, text: &str) {
    let project = session.machine.resolve_path(directory);
    Session { project, ..session.clone() }.append_user_message(text);
}

fn get_history_path(machine: &Machine) -> PathBuf {
    machine.resolve_path(Claude.get_default_directory()).join("history.jsonl")
}

fn append_prompt(session: &Session, text: &str) {
    let record = session.with_next_context(|context| session.agent.build_prompt(context, text));
    append(&get_history_path(&session.machine), format!("{record}\n"));
}

#[track_caller]
fn list_unaccepted(machine: &Machine) -> Value {
    machine.run_json(&["status"], 0)["unaccepted"].clone()
}
