//! Commands report the files that they could not read or write.

use std::fs;

use crate::query::{
    CACHE, assert_finds, create_token, install_mock_agents, run_unprivileged, set_mode,
};
use crate::support::agent::Agent::{Claude, Codex};
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::files::{read, write};
use crate::support::{assert_contains, assert_not_contains};

#[test]
fn reports_unreadable_transcript_and_sets_status_only_if_result_is_affected() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let laptop = laptop.with_agent(Codex);
    let readable = laptop.start_session(Claude, "app", "readable");
    let codex_session = laptop.start_session(Codex, "app", "codex");
    let unreadable = laptop.start_session(Claude, "app", "first");
    laptop.sync();
    unreadable.append_user_message(&create_token());
    set_mode(&unreadable.path, 0o000);

    let project = laptop.format_path("app");
    let cases: [(&[&str], i32); 16] = [
        (&["list"], 3),
        (&["list", "--agent=codex"], 0),
        (&["list", "--branch=main"], 3),
        (&["forks"], 3),
        (&["secrets"], 3),
        (&["show", &unreadable.id], 3),
        (&["show", &readable.id], 0),
        (&["export", &unreadable.id], 3),
        (&["convert", &unreadable.id, "--to=pi"], 1),
        (&["restore", &unreadable.id], 3),
        (&["restore", &readable.id], 0),
        (&["resume", &unreadable.id, "--here", "--print"], 3),
        (&["clone", &codex_session.id, "--provider=other"], 0),
        (&["clone", "--project", &project, "--provider=other"], 3),
        (&["forget", &readable.id, "--yes"], 0),
        (&["forget", "--project", &project, "--yes"], 3),
    ];
    for (args, expected_status) in cases {
        let output = run_unprivileged(&laptop, args, expected_status);
        assert_contains(&output.stderr, unreadable.path.to_str().unwrap());
        assert_not_contains(&output.stdout, "No secrets found");
    }
}

#[test]
fn lists_unread_transcripts_in_lookup_error() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", "first");
    set_mode(&session.path, 0o000);
    for command in ["show", "export", "resume", "restore"] {
        let output = run_unprivileged(&laptop, &[command, &session.id], 2);
        assert_contains(&output.stderr, session.path.to_str().unwrap());
    }
}

#[test]
fn resume_does_not_start_agent_on_stale_transcript() {
    let (_test_env, laptop, desktop) = TestEnvironment::create_pair();
    let desktop = install_mock_agents(desktop);
    let session = laptop.start_session(Claude, "", "one");
    sync_all(&[&laptop, &desktop]);
    session.append_user_message("two");
    laptop.sync();
    desktop.run(&["run", "--stage=merge"], 0);
    let copy = session.locate_on(&desktop);

    set_mode(&copy.path, 0o400);
    let output = run_unprivileged(&desktop, &["resume", &session.id], 1);
    assert_contains(&output.stderr, copy.path.to_str().unwrap());
    assert_not_contains(&output.stdout, "started in");
    let output = run_unprivileged(&desktop, &["resume", &session.id, "--print"], 3);
    assert_contains(&output.stdout, "claude --resume");

    set_mode(&copy.path, 0o600);
    let registration = copy.mark_open(std::process::id());
    assert_contains(&desktop.run(&["resume", &session.id], 1).stderr, "the session is open");

    fs::remove_file(registration).unwrap();
    assert_contains(&desktop.run(&["resume", &session.id], 0).stdout, "started in");
    assert_eq!(copy.read_messages(), ["one", "two"]);
}

#[test]
fn keeps_index_after_io_error() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", "first");
    laptop.sync();
    assert_finds(&laptop, &["first"], &[&session]);
    let sentinel = laptop.resolve_path(CACHE).join("words/sentinel");
    write(&sentinel, "kept");
    session.append_user_message("second");
    laptop.sync();

    let metadata_file = laptop.resolve_path(CACHE).join("words/meta.json");
    set_mode(&metadata_file, 0o000);
    assert_contains(&run_unprivileged(&laptop, &["search", "second"], 1).stderr, "ermission");

    set_mode(&metadata_file, 0o600);
    assert_finds(&laptop, &["second"], &[&session]);
    assert_eq!(read(&sentinel), b"kept");
}
