//! Tests zero or several remotes, and remotes that are unreachable, reject pushes or contain
//! unrelated data.

use std::fs;

use serde_json::json;

use crate::support::agent::Agent::{Claude, Pi};
use crate::support::assert_contains;
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::files::{Snapshot, write};
use crate::support::machine::Machine;
use crate::support::pair::{Pair, collect_field, list_conversations};
use crate::support::remote::{Remote, git};

/// Commits the file `name` to `branch` of the remote through a separate git clone.
fn commit_with_git(test_env: &TestEnvironment, branch: &str, name: &str, content: &str) {
    let clone = test_env.root().join(test_env.generate_uuid());
    git(test_env.root(), &["clone", "--quiet", "remote.git", clone.to_str().unwrap()]);
    write(&clone.join(name), content);
    git(&clone, &["add", "."]);
    git(&clone, &["commit", "--quiet", "--message", "By hand"]);
    git(&clone, &["push", "--quiet", "origin", &format!("HEAD:refs/heads/{branch}")]);
}

fn configure_remotes(machine: &Machine, remotes: &[(&str, &Remote)]) {
    let format_entry =
        |(name, remote): &(&str, &Remote)| format!("{name}: {}", json!({ "url": remote.path }));
    let entries: Vec<String> = remotes.iter().map(format_entry).collect();
    machine.write_manifest(&format!("remotes: {{ {} }}", entries.join(", ")));
}

#[test]
fn archives_locally_without_manifest() {
    let laptop = TestEnvironment::new().create_blank_machine("laptop", "Users/alice");
    let sessions = [
        laptop.start_session(Claude, "dev/app", "one"),
        laptop.start_session(Pi, "dev/app", "two"),
    ];
    let before = laptop.take_snapshot();
    laptop.sync();
    laptop.take_snapshot().assert_unchanged_since(&before);
    for session in &sessions {
        session.delete();
    }
    laptop.run(&["restore", "--all"], 0);
    for session in sessions {
        assert_eq!(session.read_bytes(), before.0[&session.path].bytes);
    }
}

#[test]
fn archives_offline_and_pushes_on_next_run() {
    let pair = Pair::create_synced(Claude);
    pair.original.append_user_message("second");
    let report = pair.test_env.get_remote().with_outage(|| pair.laptop.run_json(&["run"], 75));
    assert_contains(report["failures"][0]["message"].as_str().unwrap(), "origin");
    // After this deletion, only the archive has the new line.
    pair.original.delete();
    pair.sync_laptop_to_desktop();
    assert_eq!(pair.copy.read_messages(), ["first", "second"]);
    pair.assert_idempotent();
}

#[test]
fn materializes_fetched_sessions_offline() {
    let pair = Pair::create_unsynced(Claude);
    pair.laptop.sync();
    pair.desktop.run(&["run", "--stage", "merge"], 0);
    pair.test_env.get_remote().with_outage(|| pair.desktop.run(&["run"], 75));
    pair.copy.assert_copy_of(&pair.original);
}

#[test]
fn rejects_unrelated_repository_without_modifying_it() {
    for branch in ["main", "master"] {
        let pair = Pair::create_unsynced(Claude);
        commit_with_git(&pair.test_env, branch, "main.c", "Someone's project\n");
        let before = Snapshot::from_directory(&pair.test_env.get_remote().path);
        assert_contains(&pair.laptop.run(&["run"], 1).stderr, "origin");
        Snapshot::from_directory(&pair.test_env.get_remote().path).assert_unchanged_since(&before);
    }
}

#[test]
fn rejects_remote_with_invalid_descriptor() {
    let pair = Pair::create_synced(Claude);
    commit_with_git(&pair.test_env, "main", "chronicle.json", "<<<<<<< not JSON\n");
    let tip = pair.test_env.get_remote().get_tip();
    pair.original.append_user_message("second");
    assert_contains(&pair.laptop.run(&["run"], 1).stderr, "origin");
    assert_eq!(pair.test_env.get_remote().get_tip(), tip);
}

#[test]
fn preserves_and_ignores_manually_committed_file() {
    let pair = Pair::create_synced(Claude);
    commit_with_git(&pair.test_env, "main", "README.md", "My sessions\n");
    pair.original.append_user_message("second");
    pair.sync_laptop_to_desktop();
    assert_eq!(pair.test_env.get_remote().git(&["show", "main:README.md"]), "My sessions\n");
    assert_eq!(pair.desktop.take_snapshot().list_paths(), [&pair.copy.path]);
    pair.assert_converged(&["first", "second"]);
}

#[test]
fn reports_corrupt_segment_and_syncs_others() {
    let pair = Pair::create_unsynced(Claude);
    pair.laptop.sync();
    let paths = pair.test_env.get_remote().git(&["ls-tree", "-r", "--name-only", "main"]);
    let segment = paths.lines().find(|path| *path != "chronicle.json").unwrap();
    let other = pair.laptop.start_session(Pi, "notes", "undamaged");
    pair.laptop.sync();
    commit_with_git(&pair.test_env, "main", segment, "not a segment");

    let report = pair.desktop.run_json(&["run"], 3);
    assert_ne!(report["skipped"], json!([]));
    assert_eq!(pair.desktop.take_snapshot().list_paths(), [&other.locate_on(&pair.desktop).path]);
}

#[test]
fn reports_server_rejection_and_pushes_on_next_run() {
    let pair = Pair::create_synced(Claude);
    pair.test_env
        .get_remote()
        .install_hook("pre-receive", "echo 'The quota is used up' >&2; exit 1");
    pair.original.append_user_message("second");
    assert_contains(&pair.laptop.run(&["run"], 1).stderr, "The quota is used up");
    let failure = &pair.laptop.run_json(&["status"], 0)["last_failure"];
    assert_contains(failure["message"].as_str().unwrap(), "The quota is used up");

    pair.test_env.get_remote().remove_hook("pre-receive");
    pair.sync_laptop_to_desktop();
    pair.assert_converged(&["first", "second"]);
}

#[test]
fn materializes_despite_rejected_push() {
    let pair = Pair::create_unsynced(Claude);
    pair.laptop.sync();
    pair.test_env.get_remote().install_hook("pre-receive", "exit 1");
    pair.desktop.start_session(Pi, "notes", "refused");
    pair.desktop.run(&["run"], 1);
    pair.copy.assert_copy_of(&pair.original);
}

#[test]
fn retries_non_fast_forward_push() {
    for is_first_push in [true, false] {
        let pair =
            if is_first_push { Pair::create_unsynced(Claude) } else { Pair::create_synced(Claude) };
        let late = pair.desktop.start_session(Pi, "notes", "late");
        for stage in ["discover", "canonicalize", "merge", "commit"] {
            pair.desktop.run(&["run", "--stage", stage], 0);
        }
        pair.original.append_user_message("second");
        pair.laptop.sync();
        pair.desktop.run(&["run", "--stage", "push"], 0);

        let server = pair.create_synced_machine();
        assert_eq!(late.locate_on(&server).read_messages(), ["late"]);
        assert_eq!(pair.original.locate_on(&server).read_messages(), ["first", "second"]);
        assert_eq!(pair.test_env.get_remote().git(&["rev-list", "--merges", "main"]), "");
    }
}

#[test]
fn repopulates_recreated_remote() {
    let pair = Pair::create_synced(Claude);
    pair.test_env.get_remote().create();
    pair.desktop.sync();
    let server = pair.create_synced_machine();
    pair.original.locate_on(&server).assert_copy_of(&pair.original);

    pair.original.append_user_message("second");
    pair.sync_laptop_to_desktop();
    pair.assert_converged(&["first", "second"]);
}

#[test]
fn repopulates_rolled_back_remote() {
    let pair = Pair::create_synced(Claude);
    let old_tip = pair.test_env.get_remote().get_tip().unwrap();
    pair.original.append_user_message("second");
    pair.laptop.sync();
    pair.test_env.get_remote().git(&["update-ref", "refs/heads/main", &old_tip]);
    pair.test_env.get_remote().git(&["gc", "--quiet", "--prune=now"]);
    pair.sync_laptop_to_desktop();
    pair.assert_converged(&["first", "second"]);
}

#[test]
fn pushes_all_sessions_after_url_change() {
    let pair = Pair::create_unsynced(Claude);
    pair.laptop.sync();
    let moved = pair.test_env.get_named_remote("moved.git");
    configure_remotes(&pair.laptop, &[("origin", &moved)]);
    configure_remotes(&pair.desktop, &[("origin", &moved)]);
    pair.sync_laptop_to_desktop();
    pair.copy.assert_copy_of(&pair.original);
}

#[test]
fn relays_sessions_between_two_remotes() {
    let pair = Pair::create_unsynced(Claude);
    let origin = pair.test_env.get_remote();
    let backup = pair.test_env.get_named_remote("backup.git");
    let server = pair.test_env.create_machine("server", "srv/carol");
    configure_remotes(&server, &[("origin", &origin), ("backup", &backup)]);
    configure_remotes(&pair.desktop, &[("origin", &backup)]);
    let machines = [&pair.laptop, &server, &pair.desktop];
    sync_all(&machines);
    pair.copy.assert_copy_of(&pair.original);

    let tip = backup.get_tip();
    pair.test_env.assert_idempotent(&machines);
    assert_eq!(backup.get_tip(), tip);
}

#[test]
fn syncs_other_remote_when_one_is_unreachable() {
    let pair = Pair::create_unsynced(Claude);
    let backup = pair.test_env.get_named_remote("backup.git");
    configure_remotes(
        &pair.laptop,
        &[("backup", &backup), ("origin", &pair.test_env.get_remote())],
    );
    backup.with_outage(|| pair.laptop.run(&["run"], 75));
    pair.desktop.sync();
    assert_eq!(list_conversations(&pair.desktop, Claude), [["first"]]);

    let status = pair.laptop.run_json(&["status"], 0);
    let remotes = status["remotes"].as_array().unwrap();
    assert_eq!(collect_field(remotes, "name"), ["backup", "origin"]);
    assert_eq!(remotes[0]["outgoing"], json!([pair.original.id]));
    assert_eq!(remotes[1]["outgoing"], json!([]));
}

#[test]
fn supports_custom_branch() {
    let pair = Pair::create_unsynced(Claude);
    let remote = pair.test_env.get_remote();
    let settings = json!({ "url": remote.path, "branch": "sessions" });
    for machine in [&pair.laptop, &pair.desktop] {
        machine.write_manifest(&format!("remotes: {{ origin: {settings} }}"));
    }
    pair.sync_laptop_to_desktop();
    pair.copy.assert_copy_of(&pair.original);
    assert_eq!(remote.git(&["for-each-ref", "--format=%(refname)"]), "refs/heads/sessions\n");
}

#[test]
fn writes_valid_repository_without_home_paths() {
    let pair = Pair::create_unsynced(Claude);
    pair.original.append_user_message(&format!("Open {}", pair.laptop.format_path("dev/app/a.rs")));
    pair.laptop.sync();
    let remote = pair.test_env.get_remote();
    assert_eq!(remote.git(&["fsck", "--strict", "--no-dangling"]), "");
    assert!(remote.contains_text("/dev/app/a.rs"));
    assert!(!remote.contains_text(&pair.laptop.format_path("dev/app/a.rs")));
}

#[test]
fn does_not_initialize_non_repository_directory() {
    let pair = Pair::create_unsynced(Claude);
    let remote = pair.test_env.get_remote();
    fs::remove_dir_all(&remote.path).unwrap();
    write(&remote.path.join("holiday.jpg"), "pixels");
    let before = Snapshot::from_directory(&remote.path);
    let output = pair.laptop.create_command(&["run"]).output().unwrap();
    assert!(matches!(output.status.code(), Some(1 | 75)), "{output:?}");
    Snapshot::from_directory(&remote.path).assert_unchanged_since(&before);
}
