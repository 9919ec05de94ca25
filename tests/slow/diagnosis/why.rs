//! `chronicle why`, for each cause that stops a session.

use std::fs;

use crate::support::agent::Agent::Claude;
use crate::support::assert_contains;
use crate::support::environment::{DAY, TestEnvironment};
use crate::support::files::write;
use crate::support::machine::{Machine, STAGES, STORE};
use crate::support::pair::{Pair, create_diverged_pair};

/// Returns the status of each stage, in order.
#[track_caller]
fn list_statuses(machine: &Machine, target: &str) -> String {
    let explanation = machine.run_json(&["why", target], 0);
    let steps = explanation["steps"].as_array().unwrap().iter();
    Vec::from_iter(steps.map(|step| step["status"].as_str().unwrap())).join(" ")
}

#[track_caller]
fn assert_stopped(machine: &Machine, target: &str, stage: &str, expected_cause: &str) {
    let explanation = machine.run_json(&["why", target], 0);
    let mut steps = explanation["steps"].as_array().unwrap().iter();
    let step = steps.find(|step| step["status"] == "stopped");
    let step = step.unwrap_or_else(|| panic!("no stopped step in {explanation:#}"));
    assert_eq!(step["stage"], stage, "{explanation:#}");
    assert_contains(step["detail"].as_str().unwrap(), expected_cause);
}

#[test]
fn follows_session_through_each_stage() {
    let pair = Pair::create_unsynced(Claude);
    let prefix = &pair.original.id[..8];
    let expected_statuses = [
        "pending pending done pending pending done",
        "done pending done pending pending done",
        "done done done pending pending done",
        "done done done pending pending done",
        "done done done done pending done",
        "done done done done done done",
    ];
    for (stage, expected) in STAGES.into_iter().zip(expected_statuses) {
        assert_eq!(list_statuses(&pair.laptop, prefix), expected, "before {stage}");
        pair.laptop.run(&["run", "--stage", stage], 0);
    }
    assert_eq!(list_statuses(&pair.desktop, prefix), "skipped skipped pending done done pending");
    assert!(!pair.copy.exists());
    assert_eq!(pair.desktop.run_json(&["why", "--last"], 0)["session"], pair.original.id);
    pair.desktop.sync();
    let path = pair.copy.path.to_str().unwrap();
    assert_eq!(list_statuses(&pair.desktop, path), "done done done done done done");
}

#[test]
fn names_pattern_for_each_remote() {
    let (test_env, laptop, _) = TestEnvironment::create_pair();
    let work_url = test_env.get_named_remote("work.git").path;
    laptop.write_manifest(&format!(
        "exclude: [~/clients/**]\nremotes: {{ work: {{ url: {work_url:?}, include: [~/work/**] }} }}"
    ));
    let excluded = laptop.start_session(Claude, "clients/acme", "first");
    let personal = laptop.start_session(Claude, "dev/app", "first");
    write(&excluded.get_memory_path("MEMORY.md"), "fact\n");
    laptop.sync();
    let pattern = "the pattern `~/clients/**` in `exclude`";
    assert_stopped(&laptop, &excluded.id, "commit", pattern);
    let memory_path = excluded.get_memory_path("MEMORY.md");
    assert_stopped(&laptop, memory_path.to_str().unwrap(), "commit", pattern);
    assert_stopped(&laptop, &personal.id, "commit", "`remotes.work.include`");
}

#[test]
fn names_window() {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    test_env.set_clock(40 * DAY);
    let session = laptop.start_session(Claude, "dev/app", "first");
    laptop.sync();
    desktop.configure("materialize: { max_age: 30d }");
    desktop.sync();
    assert_stopped(&desktop, &session.id, "materialize", "`materialize.max_age`");
}

#[test]
fn names_open_session_and_deleted_file() {
    let pair = Pair::create_synced(Claude);
    let marker = pair.copy.mark_open(std::process::id());
    pair.original.append_user_message("second");
    pair.sync_laptop_to_desktop();
    assert_stopped(&pair.desktop, &pair.copy.id, "materialize", "the session is open");

    fs::remove_file(marker).unwrap();
    write(&pair.copy.get_sidecar_path("tool-results/a.txt"), "output");
    pair.desktop.sync();
    fs::remove_file(&pair.copy.path).unwrap();
    assert_stopped(&pair.desktop, &pair.copy.id, "materialize", "was deleted");
}

#[test]
fn names_unreachable_remote_and_held_lock() {
    let pair = Pair::create_synced(Claude);
    pair.test_env.get_remote().with_outage(|| {
        assert_stopped(&pair.laptop, &pair.original.id, "merge", "does not exist");
    });
    let lock = fs::File::open(pair.laptop.resolve_path(STORE).join("lock")).unwrap();
    lock.lock().unwrap();
    assert_contains(&pair.laptop.run(&["why", &pair.original.id], 0).stdout, "a run holds");
}

#[test]
fn names_forgotten_session() {
    let pair = Pair::create_synced(Claude);
    pair.laptop.run(&["forget", &pair.original.id, "--yes"], 0);
    assert_stopped(&pair.laptop, &pair.original.id, "canonicalize", "`chronicle forget`");
}

#[test]
fn names_other_branch_as_doctor_does() {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "dev/app", &"long ".repeat(9));
    laptop.sync();
    let remote = test_env.get_remote();
    let empty_tree = remote.git(&["mktree"]);
    let commit = remote.git(&["commit-tree", "-m", "Unrelated", empty_tree.trim()]);
    remote.git(&["branch", "pages", commit.trim()]);
    desktop.write_manifest(&format!(
        "remotes: {{ origin: {{ url: {:?}, branch: master }} }}",
        remote.path
    ));
    desktop.sync();

    let expected = "does not see the chronicle history on `main`";
    assert_contains(&desktop.run(&["why", &session.id], 2).stderr, expected);
    let checks = desktop.run_json(&["doctor"], 0);
    let check = checks.as_array().unwrap().iter().find(|check| check["name"] == "branch").unwrap();
    assert_eq!(check["grade"], "warning");
    assert!(check["detail"].as_str().unwrap().ends_with(expected), "{check}");
}

#[test]
fn names_moved_agent_directory_as_doctor_does() {
    let pair = Pair::create_synced(Claude);
    let laptop = &pair.laptop;
    fs::rename(laptop.resolve_path(".claude"), laptop.resolve_path("moved")).unwrap();
    assert_contains(&laptop.run(&["doctor"], 0).stdout, "which no longer exists");
    assert_contains(&laptop.run(&["why", &pair.original.id], 0).stdout, "agents.claude.root");

    pair.desktop.start_session(Claude, "dev/app", "recreates the directory");
    pair.desktop.sync();
    assert_contains(&laptop.sync().stderr, "has disappeared");
    assert_contains(&laptop.run(&["doctor"], 0).stdout, "has not written there since");

    let session = laptop.start_session_in("moved", Claude, "dev/app", "new");
    let output = laptop.run(&["why", session.path.to_str().unwrap()], 2);
    assert_contains(&output.stderr, "outside every directory that a run scans");
    let shell = laptop.clone().with_variable("CLAUDE_CONFIG_DIR", laptop.resolve_path("moved"));
    assert_contains(&shell.run(&["doctor"], 0).stdout, "the last run read the sessions of claude");
}

#[test]
fn names_fork_and_closed_side() {
    let pair = create_diverged_pair(Claude);
    pair.sync_both_ways();
    let forks = pair.laptop.run_json(&["forks"], 0);
    let [kept_id, closed_id] =
        [0, 1].map(|index| forks[0]["sides"][index]["fork_ids"][0].as_str().unwrap());
    assert_contains(&pair.laptop.run(&["why", &kept_id[..8]], 0).stdout, "has diverged");
    pair.laptop.run(&["forks", "keep", kept_id], 0);
    assert_stopped(&pair.laptop, &closed_id[..8], "materialize", "has closed this side");
}

#[test]
fn names_file_that_is_missing_or_skipped() {
    let pair = Pair::create_synced(Claude);
    let path = pair.original.get_directory().join("cccc0003.jsonl");
    assert_contains(&pair.laptop.run(&["why", path.to_str().unwrap()], 2).stderr, "does not exist");
    std::os::unix::fs::symlink("/dev/null", path).unwrap();
    assert_contains(&pair.laptop.run(&["why", "cccc0003"], 2).stderr, "symlink");
}
