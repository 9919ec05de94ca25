//! Tests the `restore` command.

use std::fs;
use std::process::Stdio;

use crate::support::agent::Agent::{self, Claude, Pi};
use crate::support::assert_contains;
use crate::support::environment::{DAY, TestEnvironment, get_past_time};
use crate::support::files::{Snapshot, assert_bytes, read_mtime, write};
use crate::support::machine::STORE;
use crate::support::session::Session;
use crate::sync::{Pair, list_conversations};

#[test]
fn restores_cleaned_up_session_with_current_mtime() {
    let (test_env, laptop, _) = TestEnvironment::create_pair();
    test_env.set_clock(40 * DAY);
    let session =
        laptop.start_session(Claude, "dev/app", &format!("Open {}", laptop.format_path("a.rs")));
    let result = session.get_sidecar_path("tool-results/a.txt");
    write(&result, "output");
    let bytes = session.read_bytes();
    laptop.sync();
    session.delete();
    laptop.sync();

    let output = test_env.get_remote().with_outage(|| laptop.run(&["restore", &session.id], 0));
    assert_contains(&output.stdout, &session.id[..8]);
    assert_bytes(&session.path, bytes);
    assert_bytes(&result, "output");
    // With the original mtime, the agent's next cleanup would delete the session again.
    assert!(
        read_mtime(&session.path) > get_past_time(DAY) && read_mtime(&result) > get_past_time(DAY)
    );
    test_env.assert_idempotent(&[&laptop]);
}

#[test]
fn continues_syncing_restored_session() {
    for agent in Agent::ALL {
        let pair = Pair::create_synced(agent);
        pair.copy.delete();
        pair.desktop.sync();
        assert_contains(
            &pair.desktop.run_json(&["restore", &pair.copy.id], 0).to_string(),
            &pair.copy.id,
        );
        pair.copy.append_user_message("second");
        pair.desktop.sync();
        pair.laptop.sync();
        pair.assert_converged(&["first", "second"]);
    }
}

#[test]
fn accepts_unique_id_prefix() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let sessions = ["plan", "plan-b", "plot"]
        .map(|id| Session::new(&laptop, Pi, Pi.get_default_directory(), "a", id));
    for session in &sessions {
        session.create_with_prompt(&session.id);
    }
    laptop.sync();
    for session in &sessions {
        session.delete();
    }

    assert_contains(&laptop.run(&["restore", "pl"], 2).stderr, "plan-b");
    assert_contains(&laptop.run(&["restore", "nothing"], 2).stderr, "nothing");
    assert!(laptop.list_sessions(Pi).is_empty());

    laptop.run(&["restore", "plo", "plan"], 0);
    assert_eq!(list_conversations(&laptop, Pi), [["plan"], ["plot"]]);
}

#[test]
fn requires_id_project_or_all_flag() {
    let pair = Pair::create_unsynced(Claude);
    write(&pair.original.get_memory_path("MEMORY.md"), "notes\n");
    pair.laptop.start_session(Claude, "dev/apple", "other");
    pair.sync_laptop_to_desktop();
    pair.desktop.remove_directory(".claude");

    pair.desktop.run(&["restore"], 2);
    pair.desktop.run(&["restore", "--project", &pair.desktop.format_path("dev/app")], 0);
    assert_eq!(list_conversations(&pair.desktop, Claude), [["first"]]);
    pair.desktop.run(&["restore", "--all"], 0);
    assert_eq!(list_conversations(&pair.desktop, Claude), [["first"], ["other"]]);
    assert_bytes(&pair.copy.get_memory_path("MEMORY.md"), "notes\n");
}

#[test]
fn restores_fork_by_its_own_id() {
    let pair = Pair::create_synced(Claude);
    pair.original.append_user_message("left");
    pair.copy.append_user_message("right");
    pair.sync_both_ways();
    let fork = pair.original.find_fork();
    fork.delete();
    pair.original.delete();
    pair.laptop.sync();
    pair.laptop.run(&["restore", &fork.id], 0);
    assert_eq!(list_conversations(&pair.laptop, Claude), [["first", "right"]]);
    pair.laptop.run(&["restore", &pair.original.id], 0);
    assert_eq!(pair.original.read_messages(), ["first", "left"]);
}

#[test]
fn leaves_existing_session_unchanged() {
    let pair = Pair::create_synced(Claude);
    let bytes = pair.copy.read_bytes();
    pair.desktop.run(&["restore", "--all"], 0);
    assert_bytes(&pair.copy.path, bytes);
}

#[test]
fn treats_file_with_terminated_torn_line_as_unmodified() {
    let pair = Pair::create_synced(Claude);
    pair.copy.append("{\"torn\":");
    pair.copy.set_mtime(get_past_time(DAY));
    pair.original.append_user_message("second");
    pair.sync_laptop_to_desktop();
    assert_eq!(pair.copy.read_messages(), ["first", "second"]);
    pair.desktop.run(&["restore", "--all"], 0);
}

#[test]
fn replaces_modified_file_only_with_force_and_keeps_backup() {
    for agent in Agent::ALL {
        let pair = Pair::create_synced(agent);
        let edited = pair.copy.read_text().replace("first", "edited by hand");
        fs::write(&pair.copy.path, &edited).unwrap();

        assert_contains(&pair.desktop.run(&["restore", &pair.copy.id], 3).stderr, "--force");
        assert_bytes(&pair.copy.path, &edited);

        pair.desktop.run(&["restore", &pair.copy.id, "--force"], 0);
        pair.copy.assert_copy_of(&pair.original);
        let store = Snapshot::from_directory(&pair.desktop.resolve_path(STORE));
        assert!(store.0.values().any(|file| file.bytes == edited.as_bytes()));
    }
}

#[test]
fn keeps_unarchived_turn_with_force() {
    let pair = Pair::create_synced(Claude);
    pair.copy.append_user_message("second");
    pair.desktop.run(&["restore", &pair.copy.id, "--force"], 0);
    pair.desktop.sync();
    pair.laptop.sync();
    assert_eq!(pair.original.read_messages(), ["first", "second"]);
}

#[test]
fn does_not_replace_open_session_with_force() {
    let pair = Pair::create_synced(Claude);
    let edited = pair.copy.read_text().replace("first", "edited by hand");
    fs::write(&pair.copy.path, &edited).unwrap();
    let mut agent =
        pair.desktop.create_program_command("cat").stdin(Stdio::piped()).spawn().unwrap();
    pair.copy.mark_open(agent.id());
    let output =
        pair.desktop.create_command(&["restore", &pair.copy.id, "--force"]).output().unwrap();
    agent.wait().unwrap();
    assert!(!output.status.success(), "{output:?}");
    assert_bytes(&pair.copy.path, edited);
}
