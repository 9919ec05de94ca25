//! Searching, reading and resuming, through the real binary.

mod agents;
mod browse;
mod clock;
mod convert;
mod export;
mod filters;
mod freshness;
mod index;
mod lock;
mod mcp;
mod purge;
mod queries;
mod resume;
mod revision;
mod samples;
mod scratch;
mod show;
mod titles;
mod unreadable;

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::agent::Agent::Claude;
use crate::support::files::{contains, list_files_recursively, read};
use crate::support::machine::{CommandOutput, Machine, STORE};
use crate::support::session::Session;

const CACHE: &str = ".cache/chronicle";

fn create_token() -> String {
    format!("ghp_{}", "a1B2".repeat(9))
}

/// Returns the sessions that `search` finds, highest score first.
#[track_caller]
fn run_search(machine: &Machine, args: &[&str]) -> Vec<Value> {
    serde_json::from_value(machine.run_json(&[&["search"], args].concat(), 0)["sessions"].take())
        .unwrap()
}

#[track_caller]
fn list_ids(machine: &Machine, args: &[&str]) -> Vec<String> {
    run_search(machine, args)
        .iter()
        .map(|session| session["id"].as_str().unwrap().to_owned())
        .collect()
}

#[track_caller]
fn assert_finds(machine: &Machine, args: &[&str], expected: &[&Session]) {
    let (mut actual, mut expected) =
        (list_ids(machine, args), Vec::from_iter(expected.iter().map(|session| &*session.id)));
    actual.sort();
    expected.sort();
    assert_eq!(actual, expected, "for {args:?}");
}

/// Appends a Claude Code call of the tool `name`, and a result with `output`.
fn append_tool_call(session: &Session, name: &str, input: Value, output: &str) {
    let id = session.machine.test_env.generate_uuid();
    session.append_reply(json!([{ "type": "tool_use", "id": id, "name": name, "input": input }]));
    let result = json!([{ "type": "tool_result", "tool_use_id": id, "content": output }]);
    session.append_record(
        &session.with_next_context(|context| Claude.build_message(context, "user", result)),
    );
}

fn append_reply(session: &Session, text: &str) {
    session.append_reply(json!([{ "type": "text", "text": text }]));
}

/// Returns the role and the first text of each turn that `show` prints.
#[track_caller]
fn read_turns(machine: &Machine, id: &str) -> Vec<String> {
    let line = |turn: &Value| {
        let (part, undone) =
            (&turn["parts"][0], if turn["undone"] == true { " (undone)" } else { "" });
        format!(
            "{}: {}{undone}",
            turn["role"].as_str().unwrap(),
            part["text"].as_str().or(part["name"].as_str()).unwrap()
        )
    };
    machine.run_json(&["show", id], 0)["turns"].as_array().unwrap().iter().map(line).collect()
}

/// Installs mock agent programs that print their working directory and arguments.
fn install_mock_agents(machine: Machine) -> Machine {
    for agent in ["claude", "codex", "gemini", "pi"] {
        let program = machine.create_parent_directories(&format!("bin/{agent}"));
        fs::write(&program, format!("#!/bin/sh\necho \"started in $(pwd): ${{CLAUDE_CONFIG_DIR:+$CLAUDE_CONFIG_DIR }}{agent} $*\"\n")).unwrap();
        fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let path = format!("{}:{}", machine.format_path("bin"), std::env::var("PATH").unwrap());
    machine.with_variable("PATH", path)
}

/// Acquires the run lock of `machine`, which is held until the returned file is dropped.
fn acquire_run_lock(machine: &Machine) -> File {
    let lock = File::open(machine.resolve_path(STORE).join("lock")).unwrap();
    lock.lock().unwrap();
    lock
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

/// Runs chronicle so that file modes apply to it, even as root, and asserts its exit status.
#[track_caller]
fn run_unprivileged(machine: &Machine, args: &[&str], expected_status: i32) -> CommandOutput {
    let mut command = machine.create_command(args);
    if rustix::process::geteuid().is_root() {
        command = machine.create_program_command("setpriv");
        command.args(["--bounding-set", "-dac_override,-dac_read_search", "--inh-caps", "-all"]);
        command.arg(env!("CARGO_BIN_EXE_chronicle")).args(args);
    }
    let output = command.output().unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(expected_status), "{args:?}\n{stdout}{stderr}");
    CommandOutput { stdout, stderr }
}

/// Asserts that no file in the cache directory contains `text`, in any letter case.
#[track_caller]
fn assert_cache_lacks(machine: &Machine, text: &str) {
    for path in list_files_recursively(&machine.resolve_path(CACHE)) {
        let content = read(&path).to_ascii_lowercase();
        assert!(!contains(&content, text.to_ascii_lowercase()), "{} has {text}", path.display());
    }
}
