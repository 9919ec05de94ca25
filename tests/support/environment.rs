//! The temporary directory, remote and clock of one test.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tempfile::TempDir;

use super::files::Snapshot;
use super::machine::Machine;
use super::remote::Remote;

pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// A temporary directory that is removed when the last clone of this handle is dropped.
#[derive(Clone)]
pub struct TestEnvironment(Arc<Shared>);

struct Shared {
    root: PathBuf,
    clock: Mutex<SystemTime>,
    ids: Mutex<fastrand::Rng>,
    _scratch: TempDir,
}

impl TestEnvironment {
    /// Creates an environment whose clock starts a day ago, so that no timestamp is in the future.
    pub fn new() -> Self {
        let scratch = TempDir::new().unwrap();
        Self(Arc::new(Shared {
            root: scratch.path().canonicalize().unwrap(),
            clock: Mutex::new(get_past_time(DAY)),
            ids: Mutex::new(fastrand::Rng::with_seed(1)),
            _scratch: scratch,
        }))
    }

    /// Creates an environment with a laptop at `Users/alice` and a desktop at `home/bob` that share
    /// a remote.
    pub fn create_pair() -> (Self, Machine, Machine) {
        let test_env = Self::new();
        let laptop = test_env.create_machine("laptop", "Users/alice");
        let desktop = test_env.create_machine("desktop", "home/bob");
        (test_env, laptop, desktop)
    }

    pub fn root(&self) -> &Path {
        &self.0.root
    }

    /// Returns the shared bare repository, and creates it on first use.
    pub fn get_remote(&self) -> Remote {
        self.get_named_remote("remote.git")
    }

    pub fn get_named_remote(&self, name: &str) -> Remote {
        let remote = Remote { path: self.root().join(name) };
        if !remote.path.exists() {
            remote.create();
        }
        remote
    }

    /// Creates a machine with an empty home directory and no manifest.
    pub fn create_blank_machine(&self, name: &str, home: &str) -> Machine {
        let home = self.root().join(home);
        fs::create_dir_all(&home).unwrap();
        Machine::new(self.clone(), name, home)
    }

    /// Creates a machine whose manifest names the shared remote.
    pub fn create_machine(&self, name: &str, home: &str) -> Machine {
        self.get_remote();
        let machine = self.create_blank_machine(name, home);
        machine.configure("");
        machine
    }

    /// Sets the clock for subsequent lines to `age` before the current time.
    pub fn set_clock(&self, age: Duration) {
        *self.0.clock.lock().unwrap() = get_past_time(age);
    }

    /// Sets the clock for subsequent lines to `time`.
    pub fn set_time(&self, time: SystemTime) {
        *self.0.clock.lock().unwrap() = time;
    }

    /// Advances the clock by one second, and returns the new time.
    pub fn advance_clock(&self) -> SystemTime {
        let mut clock = self.0.clock.lock().unwrap();
        *clock += Duration::from_secs(1);
        *clock
    }

    /// Returns the next UUID of a sequence that is identical in every environment.
    pub fn generate_uuid(&self) -> String {
        let hex = format!("{:032x}", self.0.ids.lock().unwrap().u128(..));
        format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
    }

    /// Asserts that further runs make no commit, write no agent's file and report no change.
    #[track_caller]
    pub fn assert_idempotent(&self, machines: &[&Machine]) {
        let tip = self.get_remote().get_tip();
        let before: Vec<Snapshot> =
            machines.iter().map(|machine| machine.take_snapshot()).collect();
        for round in 0..2 {
            for (machine, before) in machines.iter().zip(&before) {
                let report = machine.run_json(&["run"], 0);
                machine.take_snapshot().assert_unchanged_since(before);
                assert_eq!(self.get_remote().get_tip(), tip, "{} pushed: {report:#}", machine.name);
                // The first round may still report what the preceding run wrote or pushed.
                if round == 1 {
                    for stage in report["stages"].as_array().unwrap() {
                        assert_eq!(stage["changes"], serde_json::json!([]), "{report:#}");
                    }
                }
            }
        }
    }
}

/// Syncs each machine, and then all except the last again, so that every machine has all changes.
#[track_caller]
pub fn sync_all(machines: &[&Machine]) {
    for machine in machines.iter().chain(&machines[..machines.len() - 1]) {
        machine.sync();
    }
}

/// Returns the time `age` ago, truncated to whole seconds.
pub fn get_past_time(age: Duration) -> SystemTime {
    let since_epoch = (SystemTime::now() - age).duration_since(UNIX_EPOCH).unwrap();
    UNIX_EPOCH + Duration::from_secs(since_epoch.as_secs())
}
