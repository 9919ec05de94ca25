//! Sandboxes that run the real agents against a mock model, without network access.

use std::collections::BTreeSet;
use std::fs;
use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::files::read_mtime;
use crate::support::remote::Remote;

const SANDBOX: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/slow/real_agents/harness/sandbox.sh");

#[derive(Clone, Copy)]
pub enum Agent {
    Claude,
    Pi,
}

impl Agent {
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Pi => "pi",
        }
    }
}

/// The directory that every sandbox mounts at `/mnt`. It contains the binary and the remote.
pub struct SharedMount(TempDir);

impl SharedMount {
    pub fn new() -> Self {
        let directory = TempDir::new().unwrap();
        fs::copy(env!("CARGO_BIN_EXE_chronicle"), directory.path().join("chronicle")).unwrap();
        git2::Repository::init_bare(directory.path().join("sessions.git")).unwrap();
        Self(directory)
    }

    /// Makes the remote accept each push only after `seconds`.
    pub fn delay_pushes(&self, seconds: u32) {
        let script = self.0.path().join("sessions.git/hooks/pre-receive");
        fs::write(&script, format!("#!/bin/sh\nsleep {seconds}\n")).unwrap();
        fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn remote_contains(&self, text: &str) -> bool {
        let remote = Remote { path: self.0.path().join("sessions.git") };
        remote.get_tip().is_some() && remote.contains_text(text)
    }

    pub fn get_remote_tip(&self) -> git2::Oid {
        let remote = git2::Repository::open(self.0.path().join("sessions.git")).unwrap();
        remote.refname_to_id("refs/heads/main").unwrap()
    }
}

/// A separate root file system with one home directory, which contains the project `app`.
pub struct Sandbox<'a> {
    root: TempDir,
    shared_mount: &'a SharedMount,
    pub home: &'a str,
}

/// A sandbox for Claude Code or Pi.
pub struct Machine<'a> {
    sandbox: Sandbox<'a>,
    agent: Agent,
}

impl<'a> Deref for Machine<'a> {
    type Target = Sandbox<'a>;

    fn deref(&self) -> &Self::Target {
        &self.sandbox
    }
}

impl<'a> Machine<'a> {
    pub fn new(shared_mount: &'a SharedMount, agent: Agent, name: &str, home: &'a str) -> Self {
        Self { sandbox: Sandbox::new(shared_mount, name, home), agent }
    }

    pub fn sync(&self) {
        self.run(&["env", &format!("HOME={}", self.home), "/mnt/chronicle", "run"]);
    }

    /// Sends `prompt` to a new session, or to the session that the `resume` arguments select, and
    /// returns the last model request.
    pub fn send_prompt(&self, resume: &[&str], prompt: &str) -> Value {
        let agent = self.agent.name();
        let project = format!("{}/app", self.home);
        let log = format!("{}/model.log", self.home);
        let driver = ["node", "/opt/harness/drive.mjs", agent, "--home", self.home];
        let options = ["--cwd", &project, "--log", &log, "--prompt", prompt];
        self.write("model.log", "");
        self.run(&[&driver[..], &options, resume].concat());
        let log = fs::read_to_string(self.get_path("model.log")).unwrap();
        let mut requests = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        // Requests without tools are auxiliary requests, such as title generation.
        requests.rfind(|request| request["tools"][0].is_object()).expect("a request to the model")
    }

    /// Sends a turn with `quit.sh`, and returns the time from the end of the turn until
    /// `is_synced` returns true.
    pub fn measure_sync_latency(&self, trigger: &str, is_synced: impl Fn() -> bool) -> Duration {
        let script = ["/opt/harness/quit.sh", self.agent.name(), self.home, trigger];
        thread::scope(|scope| {
            let machine = scope.spawn(|| self.run(&script));
            while !(self.get_path("began").exists() && is_synced()) {
                assert!(!machine.is_finished(), "quit.sh exited before the turn was synced");
                thread::sleep(Duration::from_millis(50));
            }
            self.write("done", "");
            read_mtime(&self.get_path("began")).elapsed().unwrap()
        })
    }

    /// Returns the ids of the sessions in the agent's directory for the project.
    pub fn list_session_ids(&self) -> BTreeSet<String> {
        let project = format!("{}/app", self.home).replace('/', "-");
        let directory = match self.agent {
            Agent::Claude => format!(".claude/projects/{project}"),
            _ => format!(".pi/agent/sessions/-{project}--"),
        };
        let entries = fs::read_dir(self.get_path(&directory)).unwrap();
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        // Pi puts the time and an underscore before the id.
        names
            .filter_map(|name| Some(name.strip_suffix(".jsonl")?.rsplit('_').next()?.into()))
            .collect()
    }
}

impl<'a> Sandbox<'a> {
    pub fn new(shared_mount: &'a SharedMount, name: &str, home: &'a str) -> Self {
        let machine = Self { root: TempDir::new().unwrap(), shared_mount, home };
        let manifest = format!("machine: {name}\nremotes: {{origin: {{url: /mnt/sessions.git}}}}");
        machine.write(".config/chronicle/chronicle.yaml", &manifest);
        machine.write("app/README.md", "# App\n");
        machine
    }

    pub fn get_path(&self, relative_path: &str) -> PathBuf {
        self.root.path().join(&self.home[1..]).join(relative_path)
    }

    pub fn write(&self, relative_path: &str, text: &str) {
        let path = self.get_path(relative_path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Runs `command` in the sandbox and returns its stdout.
    pub fn run(&self, command: &[&str]) -> String {
        let agents = std::env::var_os("CHRONICLE_TEST_AGENTS")
            .expect("CHRONICLE_TEST_AGENTS names a directory that .ci/install-agents has filled");
        let output = Command::new(SANDBOX)
            .arg(self.root.path())
            .args(command)
            .env_clear()
            .env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin")
            .env("AGENTS", Path::new(&agents).canonicalize().unwrap())
            .env("SHARED", self.shared_mount.0.path())
            .output()
            .unwrap();
        assert!(output.status.success(), "{command:?} in {}: {output:#?}", self.home);
        String::from_utf8(output.stdout).unwrap()
    }
}
