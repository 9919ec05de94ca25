//! Tests that the next run recovers from data loss or a crash.

use std::fs;
use std::process::Stdio;
use std::thread;

use crate::support::agent::Agent::{self, Claude};
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::files::list_files_recursively;
use crate::support::machine::{Machine, STAGES, STATE, STORE};
use crate::support::pair::{Pair, list_conversations};

/// Asserts that applying `damage` to the laptop causes no commit or write, and that new lines still
/// sync in both directions.
#[track_caller]
fn assert_recovers(damage: impl Fn(&Machine)) {
    for agent in Agent::ALL {
        let pair = Pair::create_synced(agent);
        damage(&pair.laptop);
        pair.assert_idempotent();

        pair.original.append_user_message("second");
        damage(&pair.laptop);
        pair.sync_laptop_to_desktop();
        pair.copy.append_user_message("third");
        pair.desktop.sync();
        damage(&pair.laptop);
        pair.laptop.sync();
        pair.original.assert_copy_of(&pair.copy);
        pair.assert_converged(&["first", "second", "third"]);
    }
}

fn overwrite_state(machine: &Machine, content: &str) {
    let files = list_files_recursively(&machine.resolve_path(STATE));
    assert!(!files.is_empty());
    for path in &files {
        fs::write(path, content).unwrap();
    }
}

/// Runs `materialize` with a file size limit of about 100 KB, which simulates a full disk.
/// `on_signal` is the `trap` action for SIGXFSZ: `-` kills the process, and an empty string makes
/// the write fail.
fn materialize_with_file_size_limit(machine: &Machine, on_signal: &str) {
    for stage in &STAGES[..5] {
        machine.run(&["run", "--stage", stage], 0);
    }
    let script = format!("trap '{on_signal}' XFSZ; ulimit -c 0; ulimit -f 200; exec \"$@\"");
    let chronicle = [env!("CARGO_BIN_EXE_chronicle"), "run", "--stage", "materialize"];
    let output = machine
        .create_program_command("sh")
        .args(["-c", &script, "sh"])
        .args(chronicle)
        .output()
        .unwrap();
    assert!(!output.status.success(), "{output:?}");
}

#[test]
fn recomputes_lost_state() {
    assert_recovers(|machine| machine.remove_directory(STATE));
}

#[test]
fn recomputes_empty_state() {
    assert_recovers(|machine| overwrite_state(machine, ""));
}

#[test]
fn recomputes_corrupt_state() {
    assert_recovers(|machine| overwrite_state(machine, &"not what was here\n".repeat(500)));
}

#[test]
fn rebuilds_lost_store_with_existing_state() {
    assert_recovers(|machine| machine.remove_directory(STORE));
}

#[test]
fn rebuilds_lost_store_and_state() {
    assert_recovers(|machine| machine.remove_directory(".local"));
}

#[test]
fn rebuilds_lost_store_and_remote_from_agent_files() {
    let pair = Pair::create_unsynced(Claude);
    pair.laptop.sync();
    pair.laptop.remove_directory(STORE);
    pair.test_env.get_remote().create();
    pair.sync_laptop_to_desktop();
    pair.assert_converged(&["first"]);
}

#[test]
fn recovers_from_data_loss_between_any_stages() {
    for lost_directory in [STATE, STORE] {
        for loss_index in 1..STAGES.len() {
            let pair = Pair::create_synced(Claude);
            pair.original.append_user_message("second");
            for (index, stage) in STAGES.iter().enumerate() {
                if index == loss_index {
                    pair.laptop.remove_directory(lost_directory);
                }
                pair.laptop.run(&["run", "--stage", stage], 0);
            }
            pair.sync_laptop_to_desktop();
            pair.assert_converged(&["first", "second"]);
        }
    }
}

#[test]
fn converges_with_duplicate_machine_names() {
    let test_env = TestEnvironment::new();
    let first_machine = test_env.create_machine("mac", "Users/alice");
    let second_machine = test_env.create_machine("mac", "home/bob");
    first_machine.configure("tokens: { PROJECTS: ~/dev }");
    second_machine.configure("tokens: { PROJECTS: ~/code }");
    let original = first_machine.start_session(Claude, "dev/app", "first");
    sync_all(&[&first_machine, &second_machine]);
    original.append_user_message("left");
    original.locate_in(&second_machine, ".claude", "code/app").append_user_message("right");
    sync_all(&[&first_machine, &second_machine]);
    for machine in [&first_machine, &second_machine] {
        assert_eq!(list_conversations(machine, Claude), [["first", "left"], ["first", "right"]]);
    }
    test_env.assert_idempotent(&[&first_machine, &second_machine]);
}

#[test]
fn creates_file_atomically_on_full_disk() {
    for on_signal in ["-", ""] {
        let pair = Pair::create_unsynced(Claude);
        let long_text = "long ".repeat(100_000);
        pair.original.append_user_message(&long_text);
        pair.laptop.sync();
        materialize_with_file_size_limit(&pair.desktop, on_signal);
        assert!(!pair.copy.exists());

        pair.desktop.sync();
        pair.assert_converged(&["first", &long_text]);
        assert_eq!(pair.desktop.take_snapshot().list_paths(), [&pair.copy.path]);
    }
}

#[test]
fn completes_append_interrupted_by_full_disk_without_fork() {
    for on_signal in ["-", ""] {
        let pair = Pair::create_synced(Claude);
        let long_text = "long ".repeat(100_000);
        pair.original.append_user_message("second");
        pair.original.append_user_message(&long_text);
        pair.laptop.sync();
        materialize_with_file_size_limit(&pair.desktop, on_signal);

        pair.desktop.sync();
        pair.copy.assert_copy_of(&pair.original);
        pair.assert_converged(&["first", "second", &long_text]);
    }
}

#[test]
fn completes_run_killed_during_materialize() {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    let text = "some text ".repeat(5_000);
    let sessions: Vec<_> =
        (0..60).map(|_| laptop.start_session(Claude, "dev/app", &text)).collect();
    let copies: Vec<_> = sessions.iter().map(|session| session.locate_on(&desktop)).collect();
    laptop.sync();

    let mut run =
        desktop.create_command(&["run", "--quiet"]).stderr(Stdio::null()).spawn().unwrap();
    while !copies.iter().any(|copy| copy.exists()) && run.try_wait().unwrap().is_none() {
        thread::yield_now();
    }
    run.kill().unwrap();
    run.wait().unwrap();
    for (copy, session) in copies.iter().zip(&sessions).filter(|(copy, _)| copy.exists()) {
        copy.assert_copy_of(session);
    }

    desktop.sync();
    for (copy, session) in copies.iter().zip(&sessions) {
        copy.assert_copy_of(session);
    }
    assert_eq!(desktop.list_sessions(Claude).len(), sessions.len());
    test_env.assert_idempotent(&[&laptop, &desktop]);
}
