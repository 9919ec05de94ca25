//! `chronicle hooks install | uninstall`

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::Value;

use crate::support::agent::Agent;
use crate::support::assert_contains;
use crate::support::environment::TestEnvironment;
use crate::support::files::read_text;
use crate::support::machine::Machine;
use crate::support::remote::git;
use crate::triggers::PLUGIN_HOOKS;

const SETTINGS: &str = ".claude/settings.json";
const EXTENSION: &str = ".pi/agent/extensions/chronicle.ts";
const USER_SETTINGS: &str = r#"{
    "model": "opus",
    "hooks": {
        "SessionEnd": [
            {
                "hooks": [
                    {
                        "type": "command",
                        "command": "chronicle hook && say bye"
                    }
                ]
            }
        ]
    },
    "env": {}
}
"#;

/// Returns a machine that has neither an agent's directory nor an agent's program on `PATH`.
fn create_fresh_machine() -> Machine {
    let (_, laptop, _) = TestEnvironment::create_pair();
    laptop.clone().with_variable("PATH", laptop.resolve_path("bin"))
}

fn create_laptop() -> Machine {
    let laptop = create_fresh_machine();
    laptop.create_parent_directories(SETTINGS);
    laptop.create_parent_directories(".pi/agent/sessions");
    laptop
}

/// Runs `chronicle hooks` with `args`, and returns the effects on the Claude Code, Pi and git
/// hooks.
#[track_caller]
fn list_effects(machine: &Machine, args: &[&str], status: i32) -> Vec<Value> {
    let report = machine.run_json(&[&["hooks"], args].concat(), status);
    let hooks = report["hooks"].as_array().unwrap().iter();
    let known = ["claude", "pi", "git"].map(Value::from);
    hooks.filter(|hook| known.contains(&hook["name"])).map(|hook| hook["effect"].clone()).collect()
}

#[test]
fn waiting_install_and_uninstall_are_idempotent_and_preserve_symlinked_settings() {
    let laptop = create_laptop();
    let target_path = laptop.resolve_path("dotfiles/claude.json");
    laptop.write("dotfiles/claude.json", USER_SETTINGS);
    fs::set_permissions(&target_path, Permissions::from_mode(0o640)).unwrap();
    symlink("../dotfiles/claude.json", laptop.resolve_path(SETTINGS)).unwrap();

    for (action, effect) in [(&["install", "--wait"][..], "installed"), (&["uninstall"], "removed")]
    {
        let before = laptop.take_snapshot();
        assert_eq!(list_effects(&laptop, &[action, &["--dry-run"]].concat(), 0), [effect; 2]);
        laptop.take_snapshot().assert_unchanged_since(&before);
        assert_eq!(list_effects(&laptop, action, 0), [effect; 2]);
        let after = laptop.take_snapshot();
        assert_eq!(list_effects(&laptop, action, 0), ["unchanged"; 2]);
        laptop.take_snapshot().assert_unchanged_since(&after);
        assert_contains(&read_text(&target_path), "say bye");
    }
    assert_eq!(read_text(&target_path), USER_SETTINGS);
    assert_eq!(fs::metadata(&target_path).unwrap().permissions().mode() & 0o777, 0o640);
    assert!(laptop.resolve_path(SETTINGS).is_symlink() && !laptop.resolve_path(EXTENSION).exists());
}

#[test]
fn skips_read_only_file_and_prints_nix_option() {
    let laptop = create_laptop();
    laptop.write(PLUGIN_HOOKS, USER_SETTINGS);
    fs::set_permissions(laptop.resolve_path(PLUGIN_HOOKS), Permissions::from_mode(0o444)).unwrap();
    let stdout = laptop.run(&["hooks", "install", "--quiet"], 3).stdout;
    assert_contains(&stdout, "services.chronicle.hooks.enable = true;");
    assert_eq!(read_text(&laptop.resolve_path(PLUGIN_HOOKS)), USER_SETTINGS);
    assert!(laptop.resolve_path(EXTENSION).exists());
}

#[test]
fn rejects_unrecognized_file_and_reports_its_path() {
    let laptop = create_laptop();
    laptop.write(EXTENSION, "// mine\n");
    for text in ["{ // why\n}", "[]", r#"{"hooks": []}"#, r#"{"hooks": {"SessionEnd": 1}}"#] {
        laptop.write(SETTINGS, text);
        let before = laptop.take_snapshot();
        let stderr = laptop.run(&["hooks", "install", "--wait"], 1).stderr;
        assert_contains(&stderr, SETTINGS);
        assert_contains(&stderr, EXTENSION);
        laptop.run(&["hooks", "uninstall"], 0);
        laptop.take_snapshot().assert_unchanged_since(&before);
    }
}

#[test]
fn installs_in_relocated_directories_and_skips_absent_agents() {
    let laptop = create_fresh_machine();
    laptop.create_parent_directories("work/projects");
    laptop.create_parent_directories(".pi/agent/auth.json");
    let laptop = laptop
        .with_variable("CLAUDE_CONFIG_DIR", "~/work")
        .with_variable("PI_CODING_AGENT_SESSION_DIR", "~/flat");
    laptop.run(&["hooks", "install"], 0);
    assert!(!laptop.resolve_path(".gemini").exists());
    assert!(
        laptop.resolve_path("work/skills/chronicle-hooks/hooks/hooks.json").exists()
            && laptop.resolve_path(EXTENSION).exists()
    );
}

#[test]
fn installs_git_hook_in_hooks_path_and_only_into_shell_script() {
    let laptop = create_laptop();
    laptop.run(&["hooks", "install", "--git"], 2);
    git(&laptop.home, &["init", "-q"]);
    git(&laptop.home, &["config", "core.hooksPath", "checks"]);
    let script = laptop.resolve_path("checks/pre-push");
    assert_eq!(list_effects(&laptop, &["install", "--git"], 0), ["installed"]);
    assert_eq!(list_effects(&laptop, &["install", "--git"], 0), ["unchanged"]);
    assert_eq!(list_effects(&laptop, &["uninstall", "--git"], 0), ["removed"]);
    assert!(!script.exists() && !laptop.resolve_path(SETTINGS).exists());

    laptop.write("checks/pre-push", "#!/usr/bin/env python3\n");
    fs::set_permissions(&script, Permissions::from_mode(0o755)).unwrap();
    assert_contains(&laptop.run(&["hooks", "install", "--git"], 1).stderr, "of a shell");
}

#[test]
fn fresh_home_gets_hooks_of_named_agents_and_of_programs_on_path_or_fails() {
    let laptop = create_fresh_machine();
    let before = laptop.take_snapshot();
    assert_contains(&laptop.run(&["hooks", "install"], 1).stderr, "--agent claude");
    assert_contains(&laptop.run(&["hooks", "install", "--agent", "cursor"], 2).stderr, "codex");
    laptop.take_snapshot().assert_unchanged_since(&before);

    laptop.write("bin/claude", "");
    assert_eq!(list_effects(&laptop, &["install"], 0), ["installed", "no-agent"]);
    assert_eq!(list_effects(&laptop, &["install", "--agent", "pi"], 0), ["installed"]);
    assert_eq!(list_effects(&laptop, &["uninstall", "--agent", "claude"], 0), ["removed"]);
    assert!(laptop.resolve_path(EXTENSION).exists() && !laptop.resolve_path(PLUGIN_HOOKS).exists());
}

#[test]
fn plugins_leave_settings_unchanged_and_are_removed_completely() {
    let laptop = create_laptop();
    let settings = [(SETTINGS, USER_SETTINGS), (".gemini/settings.json", "{ // a comment\n}")];
    settings.iter().for_each(|(path, text)| laptop.write(path, text));
    for (action, has_plugins) in [("install", true), ("uninstall", false)] {
        laptop.run(&["hooks", action], 0);
        for (path, text) in settings {
            assert_eq!(read_text(&laptop.resolve_path(path)), text);
        }
        for directory in [".claude/skills", ".gemini/extensions"] {
            assert_eq!(laptop.resolve_path(directory).exists(), has_plugins, "{directory}");
        }
    }
}

#[test]
fn keeps_one_copy_of_hook_and_doctor_reports_duplicate() {
    let laptop = create_laptop();
    laptop.start_session(Agent::Claude, "app", "first");
    laptop.write(SETTINGS, USER_SETTINGS);
    laptop.run(&["hooks", "install"], 0);
    let plugin_text = read_text(&laptop.resolve_path(PLUGIN_HOOKS));
    laptop.run(&["hooks", "install", "--wait", "20s"], 0);
    assert_contains(&read_text(&laptop.resolve_path(SETTINGS)), r#""timeout": 25"#);
    assert!(!laptop.resolve_path(PLUGIN_HOOKS).exists());

    // A read-only plugin is what home-manager installs.
    laptop.write(PLUGIN_HOOKS, &plugin_text);
    fs::set_permissions(laptop.resolve_path(PLUGIN_HOOKS), Permissions::from_mode(0o444)).unwrap();
    assert_contains(&describe_hook_checks(&laptop), "it keeps one");
    laptop.run(&["hooks", "install", "--wait"], 3);
    laptop.run(&["hooks", "install"], 0);
    assert_eq!(read_text(&laptop.resolve_path(SETTINGS)), USER_SETTINGS);
    assert_contains(&describe_hook_checks(&laptop), "hooks.json starts a run");

    laptop.write(SETTINGS, r#"{"disableAllHooks": true}"#);
    assert_contains(&describe_hook_checks(&laptop), "settings.json disables all hooks");
}

/// Returns the `hook` checks of `doctor` as JSON text, whatever the result of the other checks.
fn describe_hook_checks(machine: &Machine) -> String {
    let output = machine.create_command(&["doctor", "--json"]).output().unwrap();
    let checks: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
    checks.iter().filter(|check| check["name"] == "hook").map(Value::to_string).collect()
}
