//! Sidecars of the same name that were written on two machines.

use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::agent::Agent::Claude;
use crate::support::environment::{DAY, sync_all};
use crate::support::files::{assert_bytes, set_mtime, write};
use crate::support::machine::{Machine, STATE, STORE};
use crate::support::pair::Pair;
use crate::support::remote::{Remote, git};
use crate::support::session::Session;

fn get_result_path(session: &Session) -> PathBuf {
    session.get_sidecar_path("tool-results/same.txt")
}

/// Commits the segments of `remote` again, with `edit_header` applied to each header.
fn rewrite_headers(remote: &Remote, edit_header: impl Fn(&mut Value)) {
    remote.git(&["read-tree", "main"]);
    let paths = remote.git(&["ls-tree", "-r", "--name-only", "main"]);
    for path in paths.lines().filter(|path| path.ends_with(".zst")) {
        let blob = git(&remote.path, &["cat-file", "blob", &format!("main:{path}")]);
        let segment = String::from_utf8(zstd::decode_all(&blob[..]).unwrap()).unwrap();
        let (header, rest) = segment.split_once('\n').unwrap();
        let mut header = serde_json::from_str(header).unwrap();
        edit_header(&mut header);
        let blob = zstd::bulk::compress(format!("{header}\n{rest}").as_bytes(), 1).unwrap();
        write(&remote.path.join("blob"), blob);
        let id = remote.git(&["hash-object", "-w", "blob"]);
        remote.git(&["update-index", "--cacheinfo", "100644", id.trim(), path]);
    }
    let tree = remote.git(&["write-tree"]);
    let commit = remote.git(&["commit-tree", "-p", "main", "-m", "Rewrite", tree.trim()]);
    remote.git(&["update-ref", "refs/heads/main", commit.trim()]);
}

/// Continues the session on both machines, each with a different tool result at the same path.
fn create_fork(pair: &Pair) {
    for (session, side) in [(&pair.original, "left"), (&pair.copy, "right")] {
        session.append_user_message(side);
        write(&get_result_path(session), format!("{side}output"));
    }
    pair.sync_both_ways();
}

#[track_caller]
fn assert_tool_result_per_branch(machine: &Machine) {
    let sessions = machine.list_sessions(Claude);
    assert_eq!(sessions.len(), 2);
    for session in sessions {
        let expected = format!("{}output", session.read_messages()[1]);
        assert_bytes(&get_result_path(&session), &expected);
        let results = machine.run_json(&["search", &expected], 0);
        let [result] = &results["sessions"].as_array().unwrap()[..] else { panic!("{results}") };
        assert_eq!(result["id"], session.id);
        let context = machine.run(&["context", result["hits"][0]["hit"].as_str().unwrap()], 0);
        assert!(context.stdout.contains(&expected), "{}", context.stdout);
    }
}

#[test]
fn keeps_separate_tool_result_per_branch() {
    let pair = Pair::create_synced(Claude);
    create_fork(&pair);
    // After one machine has continued both branches, the writer id no longer distinguishes them.
    pair.original.find_fork().append_user_message("more");
    pair.sync_both_ways();
    for machine in [&pair.laptop, &pair.desktop, &pair.create_synced_machine()] {
        assert_tool_result_per_branch(machine);
    }
    pair.desktop.remove_directory(STATE);
    pair.assert_idempotent();

    fs::remove_dir_all(pair.copy.get_directory()).unwrap();
    pair.desktop.sync();
    pair.desktop.run(&["restore", "--all"], 0);
    assert_tool_result_per_branch(&pair.desktop);
}

#[test]
fn does_not_propagate_sidecar_rewrite_to_other_branch() {
    let pair = Pair::create_unsynced(Claude);
    write(&get_result_path(&pair.original), "rightoutput");
    pair.sync_laptop_to_desktop();
    create_fork(&pair);
    for machine in [&pair.laptop, &pair.desktop, &pair.create_synced_machine()] {
        assert_tool_result_per_branch(machine);
    }
    pair.assert_idempotent();
}

#[test]
fn assigns_results_synced_before_fork_to_writer_branch() {
    let pair = Pair::create_synced(Claude);
    write(&get_result_path(&pair.original), "leftoutput");
    write(&get_result_path(&pair.copy), "rightoutput");
    pair.sync_both_ways();
    pair.original.append_user_message("left");
    pair.copy.append_user_message("right");
    pair.sync_both_ways();
    for machine in [&pair.laptop, &pair.desktop] {
        assert_tool_result_per_branch(machine);
    }
    pair.assert_idempotent();
}

#[test]
fn falls_back_to_writer_without_valid_transcript_position() {
    for position in [Value::Null, json!({ "line": 9, "mark": "0000000000000002" })] {
        let pair = Pair::create_synced(Claude);
        create_fork(&pair);
        rewrite_headers(&pair.test_env.get_remote(), |header| {
            header["transcript"] = position.clone()
        });
        assert_tool_result_per_branch(&pair.create_synced_machine());
    }
}

#[test]
fn prefers_later_edit_over_future_mtime() {
    let pair = Pair::create_synced(Claude);
    write(&get_result_path(&pair.original), "earlier");
    set_mtime(&get_result_path(&pair.original), SystemTime::now() + 365 * DAY);
    pair.laptop.sync();
    write(&get_result_path(&pair.copy), "later");
    // The mtime of a written file lags the system clock.
    set_mtime(&get_result_path(&pair.copy), SystemTime::now());
    pair.sync_both_ways();
    assert_bytes(&get_result_path(&pair.original), "later");
    assert_bytes(&get_result_path(&pair.copy), "later");
}

#[test]
fn prefers_later_edit_after_future_timestamp_has_passed() {
    let pair = Pair::create_synced(Claude);
    write(&get_result_path(&pair.original), "earlier");
    pair.laptop.sync();
    let set_laptop_time = |time: SystemTime| {
        rewrite_headers(&pair.test_env.get_remote(), |header| {
            if header["machine"] == "laptop" && header["version"].is_object() {
                header["active"] = json!(Timestamp::try_from(time).unwrap());
                header["written"] = header["active"].clone();
            }
        });
    };
    set_laptop_time(SystemTime::now() + 365 * DAY);
    write(&get_result_path(&pair.copy), "later");
    pair.desktop.sync();
    pair.desktop.sync();
    assert_bytes(&get_result_path(&pair.copy), "later");

    set_laptop_time(SystemTime::now());
    let server = pair.create_synced_machine();
    assert_bytes(&get_result_path(&pair.original.locate_on(&server)), "later");
    pair.laptop.remove_directory(STATE);
    pair.laptop.remove_directory(STORE);
    sync_all(&[&pair.laptop, &pair.desktop]);
    assert_bytes(&get_result_path(&pair.original), "later");
    pair.assert_idempotent();
}
