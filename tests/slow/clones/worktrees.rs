//! Tests that linked worktrees belong to their repository.

use super::*;
use crate::support::environment::sync_all;

const WORKTREES: [&str; 2] = ["dev/app-feature", "dev/app/.claude/worktrees/feature"];

#[test]
fn syncs_worktree_session_with_main_clone() {
    for worktree in WORKTREES {
        let pair = create_synced_clones(Agent::Claude);
        pair.laptop.add_worktree(LAPTOP_CLONE, worktree);
        let original = pair.laptop.start_session(Agent::Claude, worktree, "second");
        mention_project(&original);
        pair.sync_laptop_to_desktop();
        let copy = locate_in(&original, &pair.desktop, DESKTOP_CLONE);
        copy.assert_copy_of(&original);

        mention_project(&copy);
        sync_all(&[&pair.desktop, &pair.laptop]);
        original.assert_copy_of(&copy);
        for directory in [LAPTOP_CLONE, worktree] {
            assert_eq!(list_ids(&pair.laptop.with_directory(directory), &["--here"]).len(), 2);
        }
        pair.assert_idempotent();
    }
}

#[test]
fn resumes_session_of_deleted_worktree_in_main_clone() {
    for worktree in WORKTREES {
        let pair = create_synced_clones(Agent::Pi);
        pair.laptop.add_worktree(LAPTOP_CLONE, worktree);
        let session = pair.laptop.start_session(Agent::Pi, worktree, "second");
        pair.laptop.sync();
        pair.laptop
            .run_git(LAPTOP_CLONE, &["worktree", "remove", &pair.laptop.format_path(worktree)]);

        pair.laptop.sync();
        assert!(session.exists());
        assert_eq!(list_ids(&pair.laptop, &["--project", "~/dev/app"]).len(), 2);
        let command = pair.laptop.run_json(&["resume", &session.id], 0);
        assert_eq!(command["folder"], pair.laptop.format_path(LAPTOP_CLONE));
        assert!(locate_in(&session, &pair.laptop, LAPTOP_CLONE).exists() && !session.exists());
    }
}

#[test]
fn matches_worktree_that_was_deleted_before_any_run() {
    let pair = create_synced_clones(Agent::Pi);
    pair.laptop.add_worktree(LAPTOP_CLONE, "tmp/feature");
    let session = pair.laptop.start_session(Agent::Pi, "tmp/feature", "second");
    pair.laptop.remove_directory("tmp/feature");
    pair.sync_laptop_to_desktop();
    assert!(locate_in(&session, &pair.desktop, DESKTOP_CLONE).exists());
    pair.assert_idempotent();
}

#[test]
fn lists_session_that_entered_repository() {
    let pair = create_synced_clones(Agent::Claude);
    let session = pair.laptop.start_session(Agent::Claude, "notes", "second");
    let project = pair.laptop.resolve_path(LAPTOP_CLONE);
    Session { project, ..session.clone() }.append_user_message("after cd");
    pair.laptop.start_session(Agent::Claude, "notes", "unrelated");
    pair.sync_laptop_to_desktop();
    let mut expected = [&*session.id, &*pair.original.id];
    expected.sort();
    assert_eq!(list_ids(&pair.desktop.with_directory(DESKTOP_CLONE), &["--here"]), expected);
    assert_eq!(list_ids(&pair.desktop, &["--project", "acme/app"]), expected);
}

#[test]
fn restores_worktree_sessions_with_project() {
    let pair = create_synced_clones(Agent::Claude);
    pair.laptop.add_worktree(LAPTOP_CLONE, WORKTREES[0]);
    let session = pair.laptop.start_session(Agent::Claude, WORKTREES[0], "second");
    pair.laptop.sync();
    session.delete();
    pair.laptop.run(&["restore", "--project", &pair.laptop.format_path(LAPTOP_CLONE)], 0);
    assert!(session.exists());
}

#[test]
fn translates_main_clone_but_not_record_of_worktree() {
    let pair = create_synced_clones(Agent::Claude);
    pair.laptop.add_worktree(LAPTOP_CLONE, WORKTREES[0]);
    let main_file = pair.laptop.format_path("dev/app/a.rs");
    let original = pair.laptop.start_session(Agent::Claude, WORKTREES[0], &main_file);
    let state = serde_json::json!({ "worktreePath": original.project });
    original
        .append_record(&serde_json::json!({ "type": "worktree-state", "worktreeSession": state }));
    pair.sync_laptop_to_desktop();

    let copy = locate_in(&original, &pair.desktop, DESKTOP_CLONE);
    assert_eq!(copy.read_messages(), [pair.desktop.format_path("src/acme/thing/a.rs")]);
    let record = copy.read_records().pop().unwrap();
    assert_eq!(record["worktreeSession"]["worktreePath"], pair.desktop.format_path(WORKTREES[0]));
}
