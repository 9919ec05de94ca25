//! Tests that an unsupported file is reported and skipped while the other files sync.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::json;

use crate::support::agent::Agent::{self, Claude, Pi};
use crate::support::assert_contains;
use crate::support::files::{assert_bytes, list_files_recursively, write};
use crate::support::session::Session;
use crate::sync::{Pair, sync_or_skip};

/// Asserts that every run skips the file that `create_file` creates at a transcript path, until
/// that file is removed.
#[track_caller]
fn assert_skipped(create_file: impl Fn(&Pair, &Path)) {
    for agent in Agent::ALL {
        let pair = Pair::create_unsynced(agent);
        let invalid_session = Session::new(
            &pair.laptop,
            agent,
            agent.get_default_directory(),
            "dev/app",
            &pair.test_env.generate_uuid(),
        );
        create_file(&pair, &invalid_session.path);

        assert_contains(&pair.laptop.run(&["run", "--quiet"], 3).stderr, &invalid_session.id);
        let report = pair.laptop.run_json(&["run"], 3);
        assert_eq!(report["skipped"][0]["path"], json!(invalid_session.path));
        assert_ne!(report["skipped"][0]["reason"].as_str().unwrap(), "");
        assert_eq!(pair.laptop.run_json(&["status"], 0)["skipped"], report["skipped"]);
        pair.desktop.sync();
        assert_eq!(pair.desktop.take_snapshot().list_paths(), [&pair.copy.path]);

        fs::remove_file(&invalid_session.path).unwrap();
        pair.laptop.sync();
        assert_eq!(pair.laptop.run_json(&["status"], 0)["skipped"], json!([]));
    }
}

#[test]
fn skips_named_pipe() {
    assert_skipped(|pair, path| {
        assert!(pair.laptop.create_program_command("mkfifo").arg(path).status().unwrap().success());
    });
}

#[test]
fn skips_dangling_symlink() {
    assert_skipped(|_, path| symlink("gone", path).unwrap());
}

#[test]
fn skips_symlink_loop() {
    assert_skipped(|_, path| symlink(path, path).unwrap());
}

#[test]
#[cfg(target_os = "linux")]
fn skips_non_utf8_file_name() {
    use std::os::unix::ffi::OsStrExt;

    let pair = Pair::create_unsynced(Claude);
    let name = std::ffi::OsStr::from_bytes(b"caf\xe9.jsonl");
    write(&pair.original.get_directory().join(name), pair.original.read_bytes());
    assert_contains(&pair.laptop.run_json(&["run"], 3)["skipped"].to_string(), "caf");
    pair.desktop.sync();
    pair.copy.assert_copy_of(&pair.original);
}

#[test]
fn defers_empty_transcript_until_it_has_lines() {
    for agent in Agent::ALL {
        let pair = Pair::create_unsynced(agent);
        let empty = Session::new(
            &pair.laptop,
            agent,
            agent.get_default_directory(),
            "dev/app",
            &pair.test_env.generate_uuid(),
        );
        empty.append("");
        pair.sync_laptop_to_desktop();
        assert!(!empty.locate_on(&pair.desktop).exists());
        empty.create_with_prompt("at last");
        pair.sync_laptop_to_desktop();
        empty.locate_on(&pair.desktop).assert_copy_of(&empty);
    }
}

#[test]
fn assigns_project_recorded_in_later_line() {
    let pair = Pair::create_unsynced(Claude);
    let session = Session::new(
        &pair.laptop,
        Claude,
        ".claude",
        "dev/new_app",
        &pair.test_env.generate_uuid(),
    );
    session.append_record(&json!({ "type": "queue-operation", "operation": "enqueue" }));
    sync_or_skip(&pair.laptop);
    pair.desktop.sync();
    session.append_user_message("at last");
    pair.sync_laptop_to_desktop();
    session.locate_on(&pair.desktop).assert_copy_of(&session);
    assert_eq!(pair.desktop.list_sessions(Claude).len(), 2);
}

#[test]
fn reports_pi_file_without_header_and_syncs_others() {
    let pair = Pair::create_unsynced(Pi);
    let headerless_session = Session::new(
        &pair.laptop,
        Pi,
        Pi.get_default_directory(),
        "dev/app",
        &pair.test_env.generate_uuid(),
    );
    headerless_session.append_user_message("no header");
    let report = sync_or_skip(&pair.laptop);
    let is_reported = report["skipped"].to_string().contains(&headerless_session.id);
    assert!(is_reported || pair.test_env.get_remote().contains_text("no header"), "{report:#}");
    sync_or_skip(&pair.desktop);
    pair.copy.assert_copy_of(&pair.original);
}

#[test]
fn does_not_follow_sidecar_symlinks() {
    let pair = Pair::create_unsynced(Claude);
    pair.laptop.write("keys/key.txt", "private-words");
    write(&pair.original.get_sidecar_path("tool-results/a.txt"), "output");
    let keys = pair.laptop.resolve_path("keys");
    symlink(keys.join("key.txt"), pair.original.get_sidecar_path("tool-results/b.txt")).unwrap();
    symlink(keys, pair.original.get_sidecar_path("subagents")).unwrap();
    assert_contains(&pair.laptop.run_json(&["run"], 3)["skipped"].to_string(), "b.txt");
    assert!(pair.test_env.get_remote().contains_text("output"));
    assert!(!pair.test_env.get_remote().contains_text("private-words"));
}

#[test]
fn does_not_write_through_symlink_at_transcript_path() {
    let pair = Pair::create_unsynced(Claude);
    pair.desktop.write("notes.txt", "");
    fs::create_dir_all(pair.copy.get_directory()).unwrap();
    symlink(pair.desktop.resolve_path("notes.txt"), &pair.copy.path).unwrap();
    pair.laptop.sync();
    assert_contains(&pair.desktop.run(&["run"], 3).stderr, &pair.copy.id);
    assert_bytes(&pair.desktop.resolve_path("notes.txt"), "");
    assert!(pair.copy.path.is_symlink());
}

#[test]
fn reports_file_at_directory_path_and_syncs_others() {
    let pair = Pair::create_unsynced(Claude);
    let other = pair.laptop.start_session(Claude, "dev/site", "other");
    write(pair.copy.get_directory(), "in the way");
    pair.laptop.sync();
    assert_contains(&pair.desktop.run(&["run"], 3).stderr, &pair.copy.id);
    other.locate_on(&pair.desktop).assert_copy_of(&other);

    fs::remove_file(pair.copy.get_directory()).unwrap();
    pair.desktop.sync();
    pair.copy.assert_copy_of(&pair.original);
}

#[test]
fn rejects_path_traversal_in_session_id_and_project() {
    for agent in Agent::ALL {
        let pair = Pair::create_unsynced(agent);
        for project in ["..", "../../escaped", ""] {
            let invalid_session = pair.laptop.start_session(agent, "dev/app", "odd");
            let text =
                invalid_session.read_text().replace(&pair.laptop.format_path("dev/app"), project);
            fs::write(&invalid_session.path, text.replace(&invalid_session.id, "../../../escaped"))
                .unwrap();
        }
        sync_or_skip(&pair.laptop);
        sync_or_skip(&pair.desktop);
        pair.copy.assert_copy_of(&pair.original);
        let directory = pair
            .desktop
            .resolve_path(agent.get_default_directory())
            .join(agent.get_session_directory());
        for path in pair.desktop.take_snapshot().list_paths() {
            assert_eq!(path.ancestors().nth(2), Some(&*directory));
        }
        let homes = list_files_recursively(&pair.test_env.root().join("home"));
        assert!(homes.iter().all(|path| path.starts_with(&pair.desktop.home)), "{homes:#?}");
    }
}

#[test]
fn keeps_all_lines_of_session_duplicated_in_two_directories() {
    let pair = Pair::create_unsynced(Claude);
    let duplicate = pair.original.locate_in(&pair.laptop, ".claude", "dev/site");
    duplicate.append(pair.original.read_bytes());
    duplicate.append_user_message("in the twin");
    pair.original.append_user_message("in the original");
    for machine in [&pair.laptop, &pair.desktop, &pair.laptop] {
        sync_or_skip(machine);
    }
    let tip = pair.test_env.get_remote().get_tip();
    let before = pair.laptop.take_snapshot();
    let report = sync_or_skip(&pair.laptop);
    pair.laptop.take_snapshot().assert_unchanged_since(&before);
    assert_eq!(pair.test_env.get_remote().get_tip(), tip);
    let sent = ["in the twin", "in the original"]
        .map(|text| pair.test_env.get_remote().contains_text(text));
    assert!(
        sent == [true; 2] || report["skipped"].to_string().contains(&duplicate.id),
        "{report:#}"
    );
}
