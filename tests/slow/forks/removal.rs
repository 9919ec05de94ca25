//! Tests when the files of a closed side are removed.

use std::fs;

use serde_json::json;

use super::{assert_open_sides, create_diverged_pair, find_fork_id, keep_side};
use crate::support::agent::Agent::Claude;
use crate::support::assert_contains;
use crate::support::environment::{DAY, get_past_time};
use crate::support::files::{assert_bytes, write};
use crate::support::pair::Pair;
use crate::support::session::locate_subagent;

/// Returns a diverged pair whose desktop has sidecars, and has not received the decision that
/// closes its side.
fn create_pair_with_pending_decision() -> Pair {
    let pair = create_diverged_pair(Claude);
    keep_side(&pair.laptop, "left");
    write(&pair.copy.get_sidecar_path("tool-results/a.txt"), "output");
    locate_subagent(&pair.copy).append_user_message("subagent");
    pair
}

#[test]
fn removes_sidecars_and_restores_them() {
    let pair = create_pair_with_pending_decision();
    pair.desktop.sync();
    assert!(!pair.copy.exists() && !pair.copy.get_sidecar_path("").exists());
    pair.desktop.run(&["restore", &find_fork_id(&pair.desktop, "right")], 0);
    assert_bytes(&pair.copy.get_sidecar_path("tool-results/a.txt"), "output");
    assert_eq!(locate_subagent(&pair.copy).read_messages(), ["subagent"]);
}

#[test]
fn removes_side_with_image_and_secret() {
    let pair = create_diverged_pair(Claude);
    let source =
        json!({ "type": "base64", "media_type": "image/png", "data": "QUJD".repeat(20_000) });
    pair.copy.append_reply(json!([{ "type": "image", "source": source }]));
    pair.copy.append_user_message("DB_PASSWORD=Summer2026!");
    pair.sync_both_ways();
    keep_side(&pair.laptop, "left");
    pair.desktop.sync();
    assert_open_sides(&pair, &["left"]);
}

#[test]
fn retains_file_with_edit_that_no_run_has_read() {
    let pair = create_diverged_pair(Claude);
    // A run does not compare the old lines of a log that exceeds 4 MiB and has grown.
    pair.copy.append_user_message(&"word ".repeat(900_000));
    pair.sync_both_ways();
    pair.desktop.sync();
    keep_side(&pair.laptop, "left");
    fs::write(&pair.copy.path, pair.copy.read_text().replacen("right", "RIGHT", 1)).unwrap();
    pair.copy.append_exit_records();
    assert_contains(&pair.desktop.run(&["run"], 3).stderr, "the archive lacks lines");
    assert_eq!(pair.copy.read_messages()[1], "RIGHT");
}

#[test]
fn completes_removal_that_was_interrupted_after_transcript() {
    let pair = create_pair_with_pending_decision();
    pair.desktop.run(&["run", "--stage", "discover,canonicalize,merge"], 0);
    fs::remove_file(&pair.copy.path).unwrap();
    pair.desktop.sync();
    assert!(!pair.copy.get_sidecar_path("").exists());
}

#[test]
fn waits_while_session_is_open_and_ignores_exit_records() {
    let pair = create_pair_with_pending_decision();
    let registration = pair.copy.mark_open(std::process::id());
    assert_contains(&pair.desktop.sync().stdout, "the session is open");
    assert!(pair.copy.exists());
    pair.copy.append_exit_records();
    fs::remove_file(registration).unwrap();
    pair.sync_both_ways();
    assert_open_sides(&pair, &["left"]);
}

#[test]
fn keeps_file_that_changed_after_it_was_read() {
    let pair = create_pair_with_pending_decision();
    pair.desktop.run(&["run", "--stage", "discover,canonicalize,merge"], 0);
    pair.copy.append_user_message("more");
    pair.desktop.run(&["run", "--stage", "materialize"], 0);
    assert_eq!(pair.copy.read_messages(), ["first", "right", "more"]);
    pair.sync_both_ways();
    assert_open_sides(&pair, &["left", "more"]);
}

#[test]
fn archives_abandoned_partial_line_before_removal() {
    let pair = create_pair_with_pending_decision();
    pair.copy.append(r#"{"torn":"#);
    pair.copy.set_mtime(std::time::SystemTime::now());
    assert_contains(&pair.desktop.sync().stdout, "still being written");
    pair.copy.set_mtime(get_past_time(DAY));
    pair.desktop.sync();
    assert!(!pair.copy.exists());
    pair.desktop.run(&["restore", &pair.copy.id], 0);
    assert!(pair.copy.read_text().ends_with("{\"torn\":\n"));
}

#[test]
fn dry_runs_show_removal_and_change_nothing() {
    let pair = create_diverged_pair(Claude);
    let fork = pair.original.find_fork();
    let snapshots = [&pair.laptop, &pair.desktop].map(|machine| machine.take_snapshot());
    let stdout = pair.laptop.run(&["forks", "keep", "--dry-run", &pair.original.id], 0).stdout;
    assert_contains(&stdout, &format!("removed     claude {}.jsonl", fork.id));
    pair.laptop.sync();
    pair.laptop.take_snapshot().assert_unchanged_since(&snapshots[0]);

    keep_side(&pair.laptop, "left");
    let stdout = pair.desktop.run(&["run", "--dry-run"], 0).stdout;
    assert_contains(&stdout, &format!("removed     claude {}.jsonl", pair.copy.id));
    pair.desktop.take_snapshot().assert_unchanged_since(&snapshots[1]);
}

#[test]
#[cfg(target_os = "linux")]
fn keeps_closed_side_while_pi_runs_in_its_project() {
    let pair = create_diverged_pair(crate::support::agent::Agent::Pi);
    fs::create_dir_all(&pair.copy.project).unwrap();
    let mut process = pair.desktop.with_directory(&pair.copy.project).spawn_mock_pi();
    keep_side(&pair.laptop, "left");
    pair.sync_laptop_to_desktop();
    assert!(pair.copy.exists());

    process.wait().unwrap();
    pair.desktop.sync();
    assert_open_sides(&pair, &["left"]);
}
