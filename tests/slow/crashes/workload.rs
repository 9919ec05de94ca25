//! Generates random agent activity on several machines, and records the data that must be
//! preserved.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, thread};

use age::secrecy::ExposeSecret;
use fastrand::Rng;

use crate::support::agent::Agent;
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::files::{append, list_files_recursively, read_text, write};
use crate::support::machine::Machine;
use crate::support::session::Session;

const PROJECT: &str = "dev/app";

pub struct Workload {
    pub test_env: TestEnvironment,
    pub machines: Vec<Machine>,
    /// The maximum size of a turn or tool result.
    pub max_text_bytes: usize,
    /// The settings in every manifest. An odd seed enables encryption.
    pub settings: String,
    seed: u64,
    written: Mutex<ExpectedData>,
}

#[derive(Default)]
struct ExpectedData {
    /// The list of turn names of a session after each of its turns.
    conversations: BTreeSet<Vec<String>>,
    /// The content of each sidecar, by its name.
    sidecars: BTreeMap<String, String>,
    memory: BTreeSet<String>,
}

impl Workload {
    pub fn new(seed: u64, machine_count: usize) -> Self {
        let test_env = TestEnvironment::new();
        let create_machine = |index| {
            test_env.create_machine(
                &format!("m{index}"),
                &format!("home{}/u{index}", "s".repeat(index)),
            )
        };
        let machines: Vec<_> = (0..machine_count).map(create_machine).collect();
        let settings = if seed % 2 == 1 { format_encryption(&test_env) } else { String::new() };
        for machine in &machines {
            machine.configure(&settings);
        }
        Self {
            test_env,
            machines,
            max_text_bytes: 20_000,
            settings,
            seed,
            written: Mutex::default(),
        }
    }

    /// Appends one to three random turns on `machine`. Two machines often continue the same
    /// session.
    pub fn append_turns(&self, machine: &Machine, rng: &mut Rng) {
        for _ in 0..rng.usize(1..4) {
            let agent = if rng.u8(..3) == 0 { Agent::Pi } else { Agent::Claude };
            let name = self.test_env.generate_uuid();
            let random_text: String =
                (0..rng.usize(..self.max_text_bytes)).map(|_| rng.alphanumeric()).collect();
            let text = format!("{name} {random_text}");
            let session = match rng.choice(machine.list_sessions(agent)) {
                Some(session) if rng.u8(..8) > 0 => {
                    session.append_user_message(&text);
                    session
                }
                _ => machine.start_session(agent, PROJECT, &text),
            };
            let mut written = self.written.lock().unwrap();
            written.conversations.insert(list_turn_names(&session));
            let (path, content) = match (agent, rng.u8(..5)) {
                (Agent::Claude, 0) => (format!("tool-results/{name}.txt"), text),
                (Agent::Claude, 1) => {
                    let line = serde_json::json!({ "uuid": name, "text": random_text });
                    (format!("subagents/agent-{name}.jsonl"), format!("{line}\n"))
                }
                (Agent::Claude, 2) => {
                    append(&session.get_memory_path("MEMORY.md"), format!("{name}\n"));
                    written.memory.insert(name);
                    continue;
                }
                _ => {
                    session.append_exit_records();
                    continue;
                }
            };
            write(&session.get_sidecar_path(&path), &content);
            written.sidecars.insert(path, content);
        }
    }

    /// Asserts that uninterrupted runs sync all written data to every machine, including a new one.
    pub fn assert_recovers(&self) {
        let new_machine = self.test_env.create_machine("newcomer", "srv/new");
        new_machine.configure(&self.settings);
        let machines: Vec<_> = self.machines.iter().chain([&new_machine]).collect();
        sync_all(&machines);
        let written = self.written.lock().unwrap();
        let conversations = &written.conversations;
        let is_leaf = |prefix: &&Vec<String>| {
            !conversations.iter().any(|other| other != *prefix && other.starts_with(prefix))
        };
        let expected: Vec<_> = conversations.iter().filter(is_leaf).cloned().collect();

        for machine in &machines {
            let sessions = Agent::ALL.map(|agent| machine.list_sessions(agent)).concat();
            let mut actual: Vec<_> = sessions.iter().map(list_turn_names).collect();
            actual.sort();
            assert_eq!(
                actual, expected,
                "{} has a missing turn or an unexpected fork",
                machine.name
            );

            let files = machine.take_snapshot().0;
            for (name, content) in &written.sidecars {
                let mut copies = files.iter().filter(|(path, _)| path.ends_with(name)).peekable();
                assert!(copies.peek().is_some(), "{} lacks {name}", machine.name);
                for (path, copy) in copies {
                    assert!(copy.bytes == content.as_bytes(), "{path:?}");
                }
            }
            let memory = files.keys().filter(|path| path.ends_with("MEMORY.md"));
            let memory: String = memory.map(|path| read_text(path)).collect();
            let lines = memory.lines().filter(|line| !line.is_empty()).map(String::from);
            assert_eq!(lines.collect::<BTreeSet<_>>(), written.memory, "on {}", machine.name);
        }
        self.test_env.assert_idempotent(&machines);
        assert_no_temporary_files(self.test_env.root());
        self.test_env.get_remote().git(&["fsck", "--strict"]);
    }
}

impl Drop for Workload {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("failed with CHRONICLE_TEST_SEEDS={}", self.seed);
        }
    }
}

#[allow(deprecated, reason = "it is the kind of key that `age-keygen` makes")]
fn format_encryption(test_env: &TestEnvironment) -> String {
    let key = age::x25519::Identity::generate();
    let path = test_env.root().join("key");
    write(&path, key.to_string().expose_secret());
    format!("encryption: {{ recipients: [{}], identity: {path:?} }}", key.to_public())
}

/// Returns the 8-character name at the start of each turn of `session`.
fn list_turn_names(session: &Session) -> Vec<String> {
    session.read_messages().iter().map(|text| text[..8].to_owned()).collect()
}

fn assert_no_temporary_files(root: &Path) {
    // Git keeps the objects of an interrupted push until `git gc` removes them.
    let is_git_quarantine =
        |path: &PathBuf| path.to_str().unwrap().contains("remote.git/objects/tmp_objdir");
    for path in list_files_recursively(root).into_iter().filter(|path| !is_git_quarantine(path)) {
        let name = path.strip_prefix(root).unwrap().to_str().unwrap();
        let is_temporary =
            name.contains("/tmp_") || [".tmp", ".lock"].iter().any(|suffix| name.ends_with(suffix));
        let is_unindexed_pack =
            name.ends_with(".pack") && !fs::exists(path.with_extension("idx")).unwrap();
        assert!(
            !is_temporary && !is_unindexed_pack && !name.contains("store.new"),
            "temporary file {name} was not removed"
        );
    }
}
