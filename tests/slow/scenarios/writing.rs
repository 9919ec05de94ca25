//! Tests how a run writes files, including files that an agent is writing concurrently.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Stdio};
use std::sync::mpsc;
use std::thread;

use crate::support::agent::Agent::{self, Claude};
use crate::support::environment::{DAY, get_past_time};
use crate::support::files::{assert_bytes, read_mtime, write};
use crate::support::machine::{Machine, STAGES};
use crate::support::pair::{Pair, list_conversations};
use crate::support::{assert_contains, assert_not_contains};

/// Spawns a process that mocks a running agent until its stdin is closed.
fn spawn_mock_agent(machine: &Machine) -> Child {
    machine.create_program_command("cat").stdin(Stdio::piped()).spawn().unwrap()
}

#[test]
fn creates_files_with_mode_0600() {
    let pair = Pair::create_unsynced(Claude);
    pair.laptop.start_session(Agent::Pi, "dev/app", "second agent");
    write(&pair.original.get_sidecar_path("tool-results/a.txt"), "output");
    write(&pair.original.get_memory_path("MEMORY.md"), "notes");
    pair.sync_laptop_to_desktop();
    let snapshot = pair.desktop.take_snapshot();
    assert_eq!(snapshot.list_paths().len(), 4, "{:#?}", snapshot.list_paths());
    for path in snapshot.list_paths() {
        assert_eq!(fs::metadata(path).unwrap().mode() & 0o777, 0o600, "{path:?}");
    }
}

#[test]
fn sets_mtime_to_last_activity() {
    for agent in Agent::ALL {
        let pair = Pair::create_unsynced(agent);
        pair.test_env.set_clock(9 * DAY);
        let old = pair.laptop.start_session(agent, "dev/app", "old");
        pair.sync_laptop_to_desktop();
        assert_eq!(read_mtime(&old.locate_on(&pair.desktop).path), read_mtime(&old.path));
        assert_eq!(read_mtime(&pair.copy.path), read_mtime(&pair.original.path));

        pair.test_env.set_clock(5 * DAY);
        old.append_user_message("continued");
        pair.sync_laptop_to_desktop();
        assert_eq!(read_mtime(&old.locate_on(&pair.desktop).path), read_mtime(&old.path));
    }
}

#[test]
fn keeps_open_file_handle_valid_across_run() {
    for agent in Agent::ALL {
        let pair = Pair::create_synced(agent);
        let mut handle = File::options().append(true).open(&pair.copy.path).unwrap();
        pair.original.append_user_message("second");
        pair.sync_laptop_to_desktop();
        writeln!(handle, "{}", pair.copy.format_next_line("third")).unwrap();
        pair.desktop.sync();
        pair.laptop.sync();
        pair.assert_converged(&["first", "second", "third"]);
    }
}

#[test]
fn syncs_lines_appended_between_stages() {
    for agent in Agent::ALL {
        let pair = Pair::create_synced(agent);
        for stage in STAGES {
            pair.original.append_user_message(stage);
            pair.laptop.run(&["run", "--stage", stage], 0);
        }
        pair.sync_laptop_to_desktop();
        pair.assert_converged(&[&["first"][..], &STAGES].concat());
    }
}

#[test]
fn syncs_lines_appended_during_runs() {
    for agent in Agent::ALL {
        let pair = Pair::create_synced(agent);
        let (stop_sender, stop_receiver) = mpsc::channel::<()>();
        let session = pair.original.clone();
        let writer = thread::spawn(move || {
            let mut line_count = 0;
            while line_count < 2000 && stop_receiver.try_recv() == Err(mpsc::TryRecvError::Empty) {
                let line = session.format_next_line(&line_count.to_string()) + "\n";
                // The line takes two writes, so that a run can read a partial line.
                session.append(&line[..50]);
                session.append(&line[50..]);
                line_count += 1;
            }
            line_count
        });
        for _ in 0..4 {
            pair.sync_laptop_to_desktop();
        }
        drop(stop_sender);
        let line_count = writer.join().unwrap();
        pair.sync_laptop_to_desktop();
        assert_eq!(pair.original.read_messages().len(), 1 + line_count);
        pair.copy.assert_copy_of(&pair.original);
        assert_eq!(pair.desktop.list_sessions(agent).len(), 1);
        pair.assert_idempotent();
    }
}

#[test]
fn keeps_unsent_lines_when_new_lines_are_fetched() {
    for agent in Agent::ALL {
        let pair = Pair::create_synced(agent);
        pair.original.append_user_message("left");
        pair.laptop.sync();
        pair.copy.append_user_message("right");
        let unsent = pair.copy.read_bytes();
        pair.desktop.run(&["run", "--stage", "merge", "--stage", "commit"], 0);
        pair.desktop.run(&["run", "--stage", "materialize"], 0);
        assert_bytes(&pair.copy.path, unsent);

        pair.desktop.sync();
        pair.laptop.sync();
        for machine in [&pair.laptop, &pair.desktop] {
            assert_eq!(list_conversations(machine, agent), [["first", "left"], ["first", "right"]]);
        }
    }
}

#[test]
fn sends_open_session() {
    let pair = Pair::create_unsynced(Claude);
    let mut agent = spawn_mock_agent(&pair.laptop);
    pair.original.mark_open(agent.id());
    pair.sync_laptop_to_desktop();
    agent.wait().unwrap();
    pair.copy.assert_copy_of(&pair.original);
}

#[test]
fn defers_write_to_open_session() {
    let pair = Pair::create_synced(Claude);
    let mut agent = spawn_mock_agent(&pair.desktop);
    let entry = pair.copy.mark_open(agent.id());
    pair.original.append_user_message("second");
    let other = pair.laptop.start_session(Claude, "dev/app", "not open");
    pair.laptop.sync();

    let report = pair.desktop.run_json(&["run"], 0);
    assert_eq!(list_conversations(&pair.desktop, Claude), [["first"], ["not open"]]);
    assert_contains(&report["waiting"].to_string(), &pair.copy.id);
    assert_not_contains(&report["waiting"].to_string(), &other.id);
    assert_contains(&pair.desktop.run_json(&["status"], 0)["waiting"].to_string(), &pair.copy.id);

    agent.wait().unwrap();
    fs::remove_file(entry).unwrap();
    pair.desktop.sync();
    pair.copy.assert_copy_of(&pair.original);
}

#[test]
fn treats_session_of_crashed_agent_as_closed() {
    let pair = Pair::create_synced(Claude);
    let mut agent = spawn_mock_agent(&pair.desktop);
    pair.copy.mark_open(agent.id());
    agent.wait().unwrap();
    pair.desktop.write(".claude/sessions/7.json", "{\"pid\":");
    pair.original.append_user_message("second");
    pair.sync_laptop_to_desktop();
    pair.assert_converged(&["first", "second"]);
}

#[test]
fn completes_torn_line_that_is_prefix_of_next_stored_line() {
    for agent in Agent::ALL {
        let pair = Pair::create_synced(agent);
        let initial_length = pair.original.read_text().len();
        pair.original.append_user_message("second");
        // The prefix is most of the line, because all records start with similar bytes.
        let line = pair.original.read_text()[initial_length..]
            .replace(&pair.laptop.format_path(""), &pair.desktop.format_path(""));
        pair.copy.append(&line[..line.len() - 20]);
        pair.sync_both_ways();
        pair.copy.assert_copy_of(&pair.original);
        pair.assert_converged(&["first", "second"]);
    }
}

#[test]
fn terminates_other_torn_line_only_in_old_file() {
    for agent in Agent::ALL {
        let pair = Pair::create_synced(agent);
        pair.original.append_user_message("second");
        pair.laptop.sync();
        pair.copy.append("{\"torn\":");
        let torn_text = pair.copy.read_text();
        pair.desktop.sync();
        assert_eq!(pair.copy.read_text(), torn_text);

        pair.copy.set_mtime(get_past_time(DAY));
        pair.desktop.sync();
        assert!(pair.copy.read_text().starts_with(&format!("{torn_text}\n")));
        pair.sync_both_ways();
        pair.assert_converged(&["first", "second"]);

        pair.copy.append_user_message("third");
        pair.desktop.sync();
        pair.laptop.sync();
        pair.assert_converged(&["first", "second", "third"]);
    }
}

#[test]
fn defers_write_to_session_open_in_container_for_one_day() {
    let pair = Pair::create_synced(Claude);
    let entry =
        serde_json::json!({ "pid": 0, "sessionId": pair.copy.id, "pidDomain": "linux::pid:[1]" });
    pair.desktop.write(".claude/sessions/7.json", entry.to_string());
    pair.original.append_user_message("second");
    pair.sync_laptop_to_desktop();
    assert_eq!(pair.copy.read_messages(), ["first"]);
    crate::support::files::set_mtime(
        &pair.desktop.resolve_path(".claude/sessions/7.json"),
        get_past_time(2 * DAY),
    );
    pair.desktop.sync();
    assert_eq!(pair.copy.read_messages(), ["first", "second"]);
}
