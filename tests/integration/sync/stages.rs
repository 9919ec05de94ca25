//! Tests the six stages, separately and together, and the output of `run`.

use std::collections::BTreeSet;
use std::fs::File;

use serde_json::json;

use crate::support::agent::Agent::{self, Claude, Pi};
use crate::support::assert_contains;
use crate::support::environment::TestEnvironment;
use crate::support::files::Snapshot;
use crate::support::machine::{STAGES, STORE};
use crate::sync::{Pair, collect_field, list_reported_sessions};

#[test]
fn syncs_session_in_both_directions() {
    for agent in Agent::ALL {
        let pair = Pair::create_synced(agent);
        pair.copy.append_user_message("second");
        pair.desktop.sync();
        pair.laptop.sync();
        pair.original.assert_copy_of(&pair.copy);
        pair.assert_converged(&["first", "second"]);
    }
}

#[test]
fn does_not_commit_or_write_without_changes() {
    for agent in Agent::ALL {
        Pair::create_synced(agent).assert_idempotent();
    }
}

#[test]
fn does_nothing_without_sessions() {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    laptop.sync();
    desktop.sync();
    test_env.assert_idempotent(&[&laptop, &desktop]);
    assert!(laptop.take_snapshot().list_paths().is_empty());
}

#[test]
fn runs_stages_as_separate_processes() {
    for agent in Agent::ALL {
        let pair = Pair::create_unsynced(agent);
        for machine in [&pair.laptop, &pair.desktop] {
            for stage in STAGES {
                let report = machine.run_json(&["run", "--stage", stage], 0);
                assert_eq!(collect_field(report["stages"].as_array().unwrap(), "stage"), [stage]);
            }
        }
        pair.copy.assert_copy_of(&pair.original);
        pair.assert_idempotent();
    }
}

#[test]
fn runs_each_stage_idempotently() {
    let pair = Pair::create_unsynced(Claude);
    pair.laptop.sync();
    let local_session = pair.desktop.start_session(Pi, "notes", "from the desktop");
    for stage in STAGES {
        let first = pair.desktop.run_json(&["run", "--stage", stage], 0);
        assert_ne!(first["stages"][0]["changes"], json!([]), "{first:#}");
        let files = pair.desktop.take_snapshot();
        let tip = pair.test_env.get_remote().get_tip();
        let second = pair.desktop.run_json(&["run", "--stage", stage], 0);
        assert_eq!(second["stages"][0]["changes"], json!([]), "{second:#}");
        pair.desktop.take_snapshot().assert_unchanged_since(&files);
        assert_eq!(pair.test_env.get_remote().get_tip(), tip);
    }
    pair.laptop.sync();
    local_session.locate_on(&pair.laptop).assert_copy_of(&local_session);
}

#[test]
fn modifies_remote_only_in_push_and_agent_files_only_in_materialize() {
    let pair = Pair::create_unsynced(Claude);
    pair.laptop.sync();
    pair.desktop.start_session(Pi, "notes", "from the desktop");
    for stage in STAGES {
        let tip = pair.test_env.get_remote().get_tip();
        pair.desktop.run(&["run", "--stage", stage], 0);
        assert_eq!(pair.test_env.get_remote().get_tip() != tip, stage == "push", "{stage}");
        assert_eq!(pair.copy.exists(), stage == "materialize", "{stage}");
    }
}

#[test]
fn requires_remote_only_for_merge_and_push() {
    let pair = Pair::create_synced(Claude);
    pair.original.append_user_message("second");
    pair.test_env.get_remote().with_outage(|| {
        for stage in ["discover", "canonicalize", "commit", "materialize"] {
            pair.laptop.run(&["run", "--stage", stage], 0);
        }
        pair.laptop.run(&["run", "--stage", "merge"], 75);
    });
}

#[test]
fn accepts_any_stage_as_first_run() {
    for stage in STAGES {
        let pair = Pair::create_unsynced(Claude);
        pair.laptop.run(&["run", "--stage", stage], 0);
        pair.sync_laptop_to_desktop();
        pair.copy.assert_copy_of(&pair.original);
    }
}

#[test]
fn runs_stages_in_pipeline_order() {
    let pair = Pair::create_unsynced(Claude);
    let report =
        pair.laptop.run_json(&["run", "--stage", "canonicalize", "--stage", "discover"], 0);
    assert_eq!(collect_field(report["stages"].as_array().unwrap(), "stage"), STAGES[..2]);
    assert_contains(&pair.laptop.run(&["run", "--stage", "pull"], 2).stderr, "materialize");
}

#[test]
fn dry_run_reports_same_sessions_as_real_run() {
    let pair = Pair::create_synced(Claude);
    pair.original.append_user_message("second");
    let incoming = pair.laptop.start_session(Pi, "notes", "from the laptop");
    pair.laptop.sync();
    let outgoing = pair.desktop.start_session(Claude, "dev/site", "from the desktop");

    let dry_run_report = pair.desktop.run_json(&["run", "--dry-run"], 0);
    let run_report = pair.desktop.run_json(&["run"], 0);
    assert_eq!((&dry_run_report["dry_run"], &run_report["dry_run"]), (&json!(true), &json!(false)));
    for stage in STAGES {
        assert_eq!(
            list_reported_sessions(&dry_run_report, stage),
            list_reported_sessions(&run_report, stage),
            "{stage}"
        );
    }
    assert!(list_reported_sessions(&dry_run_report, "canonicalize").contains(&*outgoing.id));
    assert_eq!(
        list_reported_sessions(&dry_run_report, "materialize"),
        BTreeSet::from([&*incoming.id, &*pair.copy.id])
    );
}

#[test]
fn dry_run_lists_sessions_in_text_output() {
    let pair = Pair::create_unsynced(Claude);
    assert_contains(&pair.laptop.run(&["run", "--dry-run"], 0).stdout, &pair.original.id[..8]);
}

#[test]
fn dry_run_changes_no_files() {
    let pair = Pair::create_synced(Claude);
    pair.original.append_user_message("second");
    pair.laptop.sync();
    pair.desktop.start_session(Pi, "notes", "from the desktop");
    let before = Snapshot::from_directory(pair.test_env.root());
    pair.desktop.run(&["run", "--dry-run"], 0);
    Snapshot::from_directory(pair.test_env.root()).assert_unchanged_since(&before);
}

#[test]
fn dry_run_does_not_archive_or_push_on_new_machine() {
    let pair = Pair::create_unsynced(Claude);
    pair.laptop.run(&["run", "--dry-run"], 0);
    assert_eq!(pair.test_env.get_remote().get_tip(), None);
    pair.original.delete();
    assert!(pair.laptop.list_archived_sessions(&[]).is_empty());
}

#[test]
fn run_prints_one_line_per_stage() {
    let output = Pair::create_unsynced(Claude).laptop.sync();
    let lines: Vec<&str> = output.stdout.lines().collect();
    assert_eq!(lines.len(), STAGES.len(), "{}", output.stdout);
    for (line, stage) in lines.iter().zip(STAGES) {
        assert!(line.starts_with(stage), "{}", output.stdout);
    }
    assert_eq!(output.stderr, "");
}

#[test]
fn run_prints_only_errors_with_quiet_flag() {
    let pair = Pair::create_unsynced(Claude);
    let output = pair.laptop.run(&["run", "--quiet"], 0);
    assert_eq!((&*output.stdout, &*output.stderr), ("", ""));
    let output =
        pair.test_env.get_remote().with_outage(|| pair.laptop.run(&["run", "--quiet"], 75));
    assert_eq!(output.stdout, "");
    assert_contains(&output.stderr, "origin");
}

#[test]
fn run_exits_when_lock_is_held() {
    let pair = Pair::create_synced(Claude);
    pair.original.append_user_message("second");
    let tip = pair.test_env.get_remote().get_tip();
    let lock = File::open(pair.laptop.resolve_path(STORE).join("lock")).unwrap();
    lock.lock().unwrap();
    assert_contains(&pair.laptop.run(&["run"], 75).stderr.to_lowercase(), "another");
    assert_eq!(pair.test_env.get_remote().get_tip(), tip);
    // `status` and `list` are read-only, so they do not need the lock.
    pair.laptop.run(&["status"], 0);
    pair.laptop.run(&["list"], 0);

    lock.unlock().unwrap();
    pair.sync_laptop_to_desktop();
    pair.assert_converged(&["first", "second"]);
}

#[test]
fn run_rejects_unknown_manifest_key() {
    let pair = Pair::create_unsynced(Claude);
    pair.laptop.configure("exlude: [~/dev]");
    assert_contains(&pair.laptop.run(&["run"], 2).stderr, "exclude");
    assert_eq!(pair.test_env.get_remote().get_tip(), None);
}
