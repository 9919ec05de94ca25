//! Forks, which store a byte offset into their parent's file.

use std::time::Duration;

use crate::codex::rollout::{self, Rollout};
use crate::codex::{assert_converged, create_pair};
use crate::support::environment::{DAY, sync_all};
use crate::support::files;

#[test]
fn materializes_fork_parents_older_than_max_age() {
    let (test_env, laptop, desktop) = create_pair();
    desktop.configure("materialize: { max_age: 7d }");
    test_env.set_clock(30 * DAY);
    Rollout::start_thread(&laptop, "unrelated");
    let parents: Vec<_> =
        (0..4).map(|_| Rollout::start_thread(&laptop, "one").fork_thread("two")).collect();
    test_env.set_clock(Duration::from_secs(600));
    let forks: Vec<_> = parents.iter().map(|parent| parent.fork_thread("three")).collect();
    laptop.sync();
    desktop.sync();
    assert_eq!(rollout::list_paths(&desktop).len(), 12);
    for fork in &forks {
        assert_eq!(fork.locate_on(&desktop).format_turns(), "one two three");
    }
    assert_converged(&test_env, &[&laptop, &desktop]);
}

#[test]
fn withholds_fork_whose_parent_is_rejected_by_filter() {
    let (test_env, laptop, _) = create_pair();
    let remote = test_env.get_remote();
    let url = serde_json::json!(remote.path);
    laptop.write_manifest(&format!("remotes: {{ origin: {{ url: {url}, include: [~/diary] }} }}"));
    let fork = Rollout::start_thread(&laptop, "parent-text").fork_thread("fork-text");
    let unrelated = Rollout::start_thread(&laptop, "diary-text");
    for path in [&fork.path, &unrelated.path] {
        files::write(path, files::replace(&files::read(path), "/app", "/diary"));
    }
    laptop.sync();
    assert!(remote.contains_text("diary-text"));
    assert!(!remote.contains_text("fork-text"));
}

#[test]
fn computes_offset_from_decompressed_parent() {
    let (test_env, laptop, desktop) = create_pair();
    let mut parent = Rollout::start_thread(&laptop, "one");
    sync_all(&[&laptop, &desktop]);
    parent.locate_on(&desktop).compress_rollout();
    let fork = parent.fork_thread("two");
    parent.compress_rollout();
    assert_converged(&test_env, &[&laptop, &desktop]);
    assert_eq!(fork.locate_on(&desktop).format_turns(), "one two");
}

#[test]
fn adjusts_offset_for_secret_redacted_in_parent() {
    let (test_env, laptop, desktop) = create_pair();
    let parent = Rollout::start_thread(&laptop, &format!("ghp_{}", "a1B2".repeat(9)));
    let fork = parent.fork_thread("two");
    parent.append_user_message("later");
    assert_converged(&test_env, &[&laptop, &desktop]);
    assert_eq!(fork.locate_on(&desktop).format_turns(), "[REDACTED:github-token] two");
}

#[test]
fn restore_includes_parents_of_fork() {
    let (test_env, laptop, desktop) = create_pair();
    let fork = Rollout::start_thread(&laptop, "one").fork_thread("two").fork_thread("three");
    sync_all(&[&laptop, &desktop]);
    for selector in [&*fork.id, "--all"] {
        desktop.remove_directory(".codex");
        desktop.sync();
        desktop.run(&["restore", selector], 0);
        assert_eq!(fork.locate_on(&desktop).format_turns(), "one two three");
    }
    assert_converged(&test_env, &[&laptop, &desktop]);
}

#[test]
fn skips_fork_until_parent_is_readable() {
    let (test_env, laptop, desktop) = create_pair();
    let mut parent = Rollout::start_thread(&laptop, "one");
    sync_all(&[&laptop, &desktop]);
    let fork = parent.fork_thread("two");
    parent.compress_rollout();
    let compressed = std::fs::read(&parent.path).unwrap();
    std::fs::write(&parent.path, &compressed[..compressed.len() / 2]).unwrap();
    crate::support::assert_contains(&laptop.run(&["run"], 3).stderr, "which it was forked from");

    std::fs::write(&parent.path, compressed).unwrap();
    assert_converged(&test_env, &[&laptop, &desktop]);
    assert_eq!(fork.locate_on(&desktop).format_turns(), "one two");
}

#[test]
fn retains_closed_side_that_is_base_of_another_thread() {
    let (test_env, laptop, desktop) = create_pair();
    let left = Rollout::start_thread(&laptop, "one");
    sync_all(&[&laptop, &desktop]);
    let right = left.locate_on(&desktop);
    left.append_user_message("left");
    right.append_user_message("right");
    sync_all(&[&laptop, &desktop]);
    let child = right.fork_thread("child");
    laptop.run(&["forks", "keep", &left.id], 0);
    assert_eq!(rollout::list_paths(&laptop).len(), 1);

    crate::support::assert_contains(&desktop.sync().stderr, "continues it");
    assert_converged(&test_env, &[&laptop, &desktop]);
    for machine in [&laptop, &desktop] {
        assert_eq!(Rollout::find_rollout(machine, &child.id).format_turns(), "one right child");
        assert_eq!(machine.list_archived_sessions(&[]).len(), 2);
    }
}

#[test]
fn removes_compressed_closed_side_with_base_and_mapped_provider() {
    let (test_env, laptop, desktop) = create_pair();
    desktop.configure("providers: { openai: the-company-proxy }");
    let left = Rollout::start_thread(&laptop, "one").fork_thread("two");
    sync_all(&[&laptop, &desktop]);
    let mut right = left.locate_on(&desktop);
    left.append_user_message("left");
    right.append_user_message("right");
    right.compress_rollout();
    sync_all(&[&laptop, &desktop]);
    laptop.run(&["forks", "keep", &left.id], 0);
    assert_converged(&test_env, &[&laptop, &desktop]);
    assert!(!right.path.exists());
    assert_eq!(rollout::list_paths(&laptop).len(), 2);
}
