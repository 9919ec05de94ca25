//! `chronicle hook`, and the installed commands that call it.

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Stdio;

use serde_json::Value;

use crate::support::agent::Agent;
use crate::support::assert_contains;
use crate::support::environment::TestEnvironment;
use crate::support::files::{read, read_text};
use crate::support::machine::{MANIFEST, Machine, STORE};
use crate::support::remote::git;
use crate::triggers::{PLUGIN_HOOKS, wait_until};

fn assert_silent(machine: &Machine) {
    let output = machine.run(&["hook"], 0);
    assert_eq!(output.stdout + &output.stderr, "");
}

#[test]
fn hook_returns_while_lock_is_held_and_pushes_afterwards() {
    let (test_env, laptop, _) = TestEnvironment::create_pair();
    laptop.sync();
    let lock = File::open(laptop.resolve_path(STORE).join("lock")).unwrap();
    lock.lock().unwrap();
    laptop.start_session(Agent::Claude, "app", "the last turn");
    // Stdin stays open, and stdout reaches EOF only when no process has it open.
    let mut hook = laptop.create_command(&["hook"]);
    let mut hook = hook.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let _stdin = hook.stdin.take();
    let output = hook.wait_with_output().unwrap();
    assert!(output.status.success() && output.stdout.is_empty());
    assert!(!test_env.get_remote().contains_text("the last turn"));
    drop(lock);
    wait_until("the turn is sent", || test_env.get_remote().contains_text("the last turn"));
}

#[test]
fn hook_succeeds_silently_with_invalid_manifest_or_no_home() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    laptop.write_manifest("remotez: [");
    assert_silent(&laptop);
    assert_silent(&laptop.with_variable("HOME", ""));
}

#[test]
fn hook_starts_no_run_when_disabled() {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    assert_silent(&laptop.clone().with_variable("CHRONICLE_NO_HOOKS", "1"));
    desktop.start_session(Agent::Pi, "app", "a later hook");
    assert_silent(&desktop);
    wait_until("the later hook has run", || test_env.get_remote().contains_text("a later hook"));
    assert!(!laptop.resolve_path(STORE).exists());
}

#[test]
fn quotes_special_paths_and_tolerates_and_reports_missing_binary() {
    let (test_env, laptop, _) = TestEnvironment::create_pair();
    let special_name = "a b $HOME 100% it's \"x\" `y` \\";
    let (link, manifest) = (
        laptop.create_parent_directories(&format!("{special_name}/chronicle")),
        format!("{special_name}/m.yaml"),
    );
    symlink(env!("CARGO_BIN_EXE_chronicle"), &link).unwrap();
    fs::rename(laptop.resolve_path(MANIFEST), laptop.resolve_path(&manifest)).unwrap();
    laptop.start_session(Agent::Claude, "app", "through odd paths");
    laptop.start_session(Agent::Pi, "app", "pi");
    let installer = laptop.clone().with_variable("PATH", laptop.resolve_path(special_name));
    installer.run(&["hooks", "install", "--manifest", &manifest], 0);

    let expected_args =
        serde_json::json!([link, "hook", "--manifest", laptop.resolve_path(&manifest)]);
    let extension = read_text(&laptop.resolve_path(".pi/agent/extensions/chronicle.ts"));
    assert!(extension.contains(&format!(" = {expected_args};")), "{extension}");
    let settings: Value =
        serde_json::from_slice(&read(&laptop.resolve_path(PLUGIN_HOOKS))).unwrap();
    let command = settings["hooks"]["SessionEnd"][0]["hooks"][0]["command"].as_str().unwrap();
    let run_hook = || {
        let output =
            laptop.create_program_command("/bin/sh").args(["-c", command]).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    };
    let list_grades = || -> Vec<Value> {
        let checks = laptop.run_json(&["doctor"], 0);
        let hooks = checks.as_array().unwrap().iter().filter(|check| check["name"] == "hook");
        let is_installed = |check: &&Value| {
            ["/.claude/", "/.pi/"].iter().any(|directory| check.to_string().contains(directory))
        };
        hooks.filter(is_installed).map(|check| check["grade"].clone()).collect()
    };
    run_hook();
    wait_until("the turn is sent", || test_env.get_remote().contains_text("through odd paths"));
    assert_eq!(list_grades(), ["ok", "ok"]);

    fs::remove_file(link).unwrap();
    run_hook();
    assert_eq!(list_grades(), ["warning", "warning"]);
    laptop.run(&["hooks", "install"], 0);
    assert_eq!(list_grades(), ["ok", "ok"]);
    assert_eq!(read_text(&laptop.resolve_path(PLUGIN_HOOKS)).matches(" hook ").count(), 1);
}

#[test]
fn git_push_starts_run_and_keeps_exit_status_of_existing_hook() {
    let (test_env, laptop, _) = TestEnvironment::create_pair();
    let (project, code_remote) = (
        laptop.create_parent_directories("app/x").with_file_name(""),
        test_env.get_named_remote("code"),
    );
    git(&project, &["init", "-q"]);
    let commit = ["-c", "user.name=a", "-c", "user.email=a@b", "commit", "--allow-empty", "-mx"];
    git(&project, &commit);
    let (script, original_script) =
        (project.join(".git/hooks/pre-push"), "#!/bin/sh\ngrep -q heads/good\n");
    laptop.write("app/.git/hooks/pre-push", original_script);
    laptop.run(&["hooks", "install", "--git", "app"], 1);
    fs::set_permissions(&script, fs::Permissions::from_mode(0o750)).unwrap();
    laptop.run(&["hooks", "install", "--git", "app"], 0);
    laptop.start_session(Agent::Claude, "app", "before the push");

    let push = |to: &str| {
        let mut git = laptop.create_program_command("git");
        git.args(["--git-dir=app/.git", "push"]).arg(&code_remote.path);
        git.arg(format!("HEAD:refs/heads/{to}")).output().unwrap().status.success()
    };
    assert_eq!([push("good"), push("bad")], [true, false]);
    wait_until("the turn is sent", || test_env.get_remote().contains_text("before the push"));
    laptop.run(&["hooks", "uninstall", "--git", "app"], 0);
    assert_eq!(read_text(&script), original_script);
}

#[test]
fn waiting_hook_returns_after_push_and_reports_timeout_and_failure() {
    let (test_env, laptop, _) = TestEnvironment::create_pair();
    laptop.start_session(Agent::Claude, "app", "the last turn");
    laptop.run(&["hook", "--wait"], 0);
    assert!(test_env.get_remote().contains_text("the last turn"));

    let lock = File::open(laptop.resolve_path(STORE).join("lock")).unwrap();
    lock.lock().unwrap();
    assert_contains(&laptop.run(&["hook", "--wait", "1s"], 1).stderr, "timed out after 1 s");
    drop(lock);

    laptop.write_manifest("remotez: {}");
    assert_contains(&laptop.run(&["hook", "--wait"], 1).stderr, "remotez");
    assert_contains(&laptop.run(&["hooks", "install", "--wait", "0s"], 2).stderr, "from 1s to 1h");
}
