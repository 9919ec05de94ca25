//! Tests the `status` and `list` commands.

use std::time::SystemTime;

use serde_json::{Value, json};

use crate::support::agent::Agent::{Claude, Pi};
use crate::support::environment::TestEnvironment;
use crate::support::files::read_mtime;
use crate::support::machine::STATE;
use crate::support::{assert_contains, assert_not_contains};
use crate::sync::sidecars::set_title;
use crate::sync::{Pair, collect_field};

#[track_caller]
fn parse_time(value: &Value) -> SystemTime {
    humantime::parse_rfc3339(value.as_str().unwrap()).unwrap()
}

#[test]
fn status_and_list_succeed_before_first_run() {
    let (test_env, laptop, _) = TestEnvironment::create_pair();
    let status = laptop.run_json(&["status"], 0);
    assert_eq!(status["machine"], "laptop");
    assert_eq!(status["remotes"][0]["name"], "origin");
    assert_eq!(status["remotes"][0]["url"], json!(test_env.get_remote().path));
    assert!(status["last_success"].is_null() && status["last_failure"].is_null());
    assert!(laptop.list_archived_sessions(&[]).is_empty());
    assert_contains(&laptop.run(&["status"], 0).stdout, "laptop");
}

#[test]
fn status_shows_outgoing_sessions() {
    let pair = Pair::create_synced(Claude);
    let get_outgoing = || pair.laptop.run_json(&["status"], 0)["remotes"][0]["outgoing"].clone();
    assert_eq!(get_outgoing(), json!([]));
    pair.original.append_user_message("second");
    pair.test_env.get_remote().with_outage(|| {
        pair.laptop.run(&["run"], 75);
        assert_eq!(get_outgoing(), json!([pair.original.id]));
    });
    pair.laptop.sync();
    assert_eq!(get_outgoing(), json!([]));
}

#[test]
fn status_counts_unarchived_lines_as_outgoing() {
    let pair = Pair::create_synced(Claude);
    pair.original.append_user_message("second");
    let status = pair.laptop.run_json(&["status"], 0);
    assert_eq!(status["remotes"][0]["outgoing"], json!([pair.original.id]));
}

#[test]
fn status_omits_excluded_session_from_outgoing() {
    let pair = Pair::create_unsynced(Claude);
    pair.laptop.configure("exclude: ['~/dev']");
    pair.laptop.sync();
    assert_eq!(pair.laptop.run_json(&["status"], 0)["remotes"][0]["outgoing"], json!([]));
}

#[test]
fn status_shows_incoming_sessions_without_fetching() {
    let pair = Pair::create_unsynced(Claude);
    let get_incoming = || pair.desktop.run_json(&["status"], 0)["incoming"].clone();
    pair.laptop.sync();
    assert_eq!(get_incoming(), json!([]));
    pair.desktop.run(&["run", "--stage", "merge", "--stage", "commit"], 0);
    assert_eq!(get_incoming(), json!([pair.original.id]));
    assert!(!pair.copy.exists());
    pair.desktop.sync();
    assert_eq!(get_incoming(), json!([]));
}

#[test]
fn status_shows_last_success_and_failure() {
    let pair = Pair::create_synced(Claude);
    let success_status = pair.laptop.run_json(&["status"], 0);
    assert!(success_status["last_failure"].is_null());

    pair.test_env.get_remote().with_outage(|| pair.laptop.run(&["run"], 75));
    let failure_status = pair.laptop.run_json(&["status"], 0);
    assert_eq!(failure_status["last_success"], success_status["last_success"]);
    assert!(
        parse_time(&failure_status["last_failure"]["time"])
            >= parse_time(&success_status["last_success"])
    );
    let message = failure_status["last_failure"]["message"].as_str().unwrap();
    assert_contains(&pair.laptop.run(&["status"], 0).stdout, message.lines().next().unwrap());

    pair.laptop.sync();
    let recovered = pair.laptop.run_json(&["status"], 0);
    assert!(
        parse_time(&recovered["last_success"])
            >= parse_time(&failure_status["last_failure"]["time"])
    );
}

#[test]
fn status_shows_failure_caused_by_empty_path_variable() {
    let pair = Pair::create_unsynced(Claude);
    // The script mocks `ssh`: it runs its last argument locally, which requires `git` on `PATH`.
    pair.laptop.write("ssh", "for last; do :; done; eval \"$last\"\n");
    let settings = json!({
        "url": format!("server.invalid:{}", pair.test_env.get_remote().path.display()),
        "ssh_command": format!("/bin/sh {}", pair.laptop.format_path("ssh")),
    });
    pair.laptop.write_manifest(&format!("remotes: {{ origin: {settings} }}"));

    let machine_without_git =
        pair.laptop.clone().with_variable("PATH", pair.laptop.resolve_path("empty"));
    let output = machine_without_git.create_command(&["run"]).output().unwrap();
    assert!(matches!(output.status.code(), Some(1 | 75)), "{output:?}");
    let status = machine_without_git.run_json(&["status"], 0);
    assert_contains(status["last_failure"]["message"].as_str().unwrap(), "origin");

    pair.sync_laptop_to_desktop();
    pair.copy.assert_copy_of(&pair.original);
}

#[test]
fn list_shows_sessions_with_local_paths() {
    let pair = Pair::create_unsynced(Claude);
    set_title(&pair.original, "Fix the parser");
    pair.original.append_user_message("second");
    pair.sync_laptop_to_desktop();
    let rows = pair.desktop.list_archived_sessions(&[]);
    assert_eq!(collect_field(&rows, "id"), [&pair.original.id]);
    let expected = json!({
        "agent": "claude", "project": pair.copy.project, "title": "Fix the parser",
        "machine": "laptop", "here": true, "path": pair.copy.path,
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&rows[0][key], value, "{key}");
    }
    assert_eq!(parse_time(&rows[0]["last_activity"]), read_mtime(&pair.original.path));

    let text = pair.desktop.run(&["list"], 0).stdout;
    for part in [&pair.original.id[..8], "claude", "dev/app", "Fix the parser", "laptop"] {
        assert_contains(&text, part);
    }
}

#[test]
fn list_uses_latest_title_or_first_prompt() {
    let pair = Pair::create_unsynced(Claude);
    let pi = pair.laptop.start_session(Pi, "dev/app", "Tidy the docs");
    pair.laptop.sync();
    assert_eq!(
        collect_field(&pair.laptop.list_archived_sessions(&[]), "title"),
        ["Tidy the docs", "first"]
    );

    for (id, name) in [("0000000a", "Old"), ("0000000b", "New")] {
        set_title(&pair.original, name);
        pi.append_record(&json!({ "type": "session_info", "id": id, "name": name }));
        pair.sync_laptop_to_desktop();
    }
    assert_eq!(collect_field(&pair.desktop.list_archived_sessions(&[]), "title"), ["New", "New"]);
}

#[test]
fn list_sanitizes_control_characters_in_title() {
    let pair = Pair::create_unsynced(Claude);
    set_title(&pair.original, "Red \u{1b}[31m alert");
    pair.laptop.sync();
    let text = pair.laptop.run(&["list"], 0).stdout;
    assert_contains(&text, "Red");
    assert_not_contains(&text, "\u{1b}");
}

#[test]
fn list_sorts_newest_first_and_applies_filters() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let a = laptop.start_session(Claude, "dev/app", "a");
    let b = laptop.start_session(Pi, "dev/app", "b");
    let c = laptop.start_session(Claude, "dev/apple", "c");
    a.append_user_message("again");
    laptop.sync();
    let a = &*a.id;
    let b = &*b.id;
    let c = &*c.id;
    for (filters, expected) in [
        (&[][..], &[a, c, b][..]),
        (&["--limit", "2"], &[a, c]),
        (&["--agent", "pi"], &[b]),
        (&["--agent", "pi", "--limit", "1"], &[b]),
        (&["--project", &laptop.format_path("dev/app")], &[a, b]),
        (&["--project", "dev/apple/"], &[c]),
    ] {
        assert_eq!(
            collect_field(&laptop.list_archived_sessions(filters), "id"),
            expected,
            "{filters:?}"
        );
    }
}

#[test]
fn list_shows_deleted_session_as_archived() {
    let pair = Pair::create_synced(Claude);
    pair.copy.delete();
    pair.desktop.remove_directory(STATE);
    let rows = pair.desktop.list_archived_sessions(&[]);
    assert_eq!(collect_field(&rows, "id"), [&pair.copy.id]);
    assert_eq!(rows[0]["here"], false);
}

#[test]
fn list_shows_fork_as_separate_row() {
    let pair = Pair::create_synced(Claude);
    pair.original.append_user_message("left");
    pair.copy.append_user_message("right");
    pair.sync_both_ways();
    let rows = pair.laptop.list_archived_sessions(&[]);
    assert_eq!(collect_field(&rows, "id"), [&pair.original.find_fork().id, &pair.original.id]);
    assert_eq!(collect_field(&rows, "machine"), ["desktop", "laptop"]);
}
