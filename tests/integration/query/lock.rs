//! Reading the latest turns while a run holds the lock, and running while a query holds it.

use std::fs::File;
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use crate::query::{CACHE, acquire_run_lock, assert_finds};
use crate::support::agent::Agent::{Claude, Pi};
use crate::support::assert_contains;
use crate::support::environment::TestEnvironment;
use crate::support::files::Snapshot;
use crate::support::machine::STORE;

#[test]
fn show_export_and_convert_include_unarchived_turns() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", "archived");
    laptop.sync();
    assert_finds(&laptop, &["archived"], &[&session]);
    session.append_user_message("latest");
    let new_session = laptop.start_session(Claude, "app", "new");
    let line = new_session.format_next_line("on a branch");
    new_session.append(line.replacen('{', r#"{"gitBranch":"feature","#, 1) + "\n");
    let cache_before = Snapshot::from_directory(&laptop.resolve_path(CACHE));

    let lock = acquire_run_lock(&laptop);
    assert_contains(&laptop.run(&["show", &session.id], 0).stdout, "latest");
    assert_contains(&laptop.run(&["export", &session.id], 0).stdout, "latest");
    assert_contains(&laptop.run(&["show", &new_session.id], 0).stdout, "new");
    laptop.run(&["convert", &session.id, "--to=pi"], 0);
    let converted = laptop.list_sessions(Pi).pop().unwrap();
    assert_contains(&converted.read_text(), "latest");
    Snapshot::from_directory(&laptop.resolve_path(CACHE)).assert_unchanged_since(&cache_before);
    assert_eq!(laptop.list_archived_sessions(&["--branch=feature"])[0]["id"], new_session.id);
    drop(lock);

    laptop.sync();
    assert_finds(&laptop, &["latest"], &[&session, &converted]);
}

#[test]
fn run_waits_for_query_but_not_for_run() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", "archived");
    assert_finds(&laptop, &["archived"], &[&session]);
    let run_lock = acquire_run_lock(&laptop);
    laptop.run(&["run"], 75);

    // The search has created this file.
    let query_lock = File::open(laptop.resolve_path(STORE).join("query.lock")).unwrap();
    query_lock.lock().unwrap();
    let mut children = [&["run", "--quiet"][..], &["search", "archived"]]
        .map(|args| laptop.create_command(args).stdout(Stdio::null()).spawn().unwrap());
    thread::sleep(Duration::from_millis(500));
    for child in &mut children {
        assert!(child.try_wait().unwrap().is_none());
    }
    drop(run_lock);
    drop(query_lock);
    for child in &mut children {
        assert!(child.wait().unwrap().success());
    }
}
