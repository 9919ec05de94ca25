//! Tests which local clone a session arrives in.

use std::fs;

use super::*;
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::machine::{STATE, STORE};
use crate::support::{assert_contains, assert_not_contains};

#[test]
fn syncs_turns_between_clones_at_different_paths() {
    for agent in MAIN_AGENTS {
        let pair = create_synced_clones(agent);
        pair.copy.assert_copy_of(&pair.original);

        for lost_directory in [None, Some(STATE), Some(STORE)] {
            mention_project(&pair.copy);
            if let Some(directory) = lost_directory {
                pair.desktop.remove_directory(directory);
            }
            sync_all(&[&pair.desktop, &pair.laptop]);
            pair.original.assert_copy_of(&pair.copy);
            assert_only_session(&pair.original);
            assert_only_session(&pair.copy);
        }
        pair.assert_idempotent();
    }
}

#[test]
fn learns_clone_from_another_session() {
    let pair = create_pair_with_clone(Agent::Claude);
    clone_on_desktop(&pair);
    pair.desktop.start_session(Agent::Pi, DESKTOP_CLONE, "other");
    pair.sync_laptop_to_desktop();
    pair.copy.assert_copy_of(&pair.original);
}

#[test]
fn finds_later_clone_below_root() {
    let pair = create_pair_with_clone(Agent::Claude);
    pair.desktop.create_clone("src/acme/unrelated", "unrelated", "");
    pair.desktop.configure("projects: { roots: [~/src, ~/missing] }");
    pair.sync_laptop_to_desktop();
    assert!(!pair.copy.exists());

    clone_on_desktop(&pair);
    pair.desktop.sync();
    pair.copy.assert_copy_of(&pair.original);
    pair.assert_idempotent();
}

#[test]
fn keeps_path_inside_repository() {
    let pair = create_synced_clones(Agent::Claude);
    fs::create_dir(pair.laptop.resolve_path("dev/app/web")).unwrap();
    let session = pair.laptop.start_session(Agent::Claude, "dev/app/web", "second");
    pair.sync_laptop_to_desktop();
    locate_in(&session, &pair.desktop, "src/acme/thing/web").assert_copy_of(&session);

    // The desktop's clone lacks the subdirectory.
    let command = pair.desktop.run_json(&["resume", &session.id], 0);
    assert_eq!(command["folder"], pair.desktop.format_path(DESKTOP_CLONE));
}

#[test]
fn prefers_declared_token_to_clone() {
    let pair = create_pair_with_clone(Agent::Claude);
    pair.laptop.configure("tokens: { CODE: ~/dev }");
    pair.desktop.configure("tokens: { CODE: ~/code }");
    pair.laptop.sync();
    clone_on_desktop(&pair).sync();
    assert_only_session(&locate_in(&pair.original, &pair.desktop, "code/app"));
}

#[test]
fn returns_turns_to_second_clone() {
    let pair = create_synced_clones(Agent::Claude);
    pair.laptop.create_clone("dev/app-2", "app", APP_SSH_URL);
    let original = pair.laptop.start_session(Agent::Claude, "dev/app-2", "second");
    pair.sync_laptop_to_desktop();
    let copy = locate_in(&original, &pair.desktop, DESKTOP_CLONE);
    mention_project(&copy);
    sync_all(&[&pair.desktop, &pair.laptop]);
    original.assert_copy_of(&copy);
    pair.assert_idempotent();
}

#[test]
fn matches_clones_by_remote_or_root_commit() {
    let fork_url = "git@github.com:me/app.git";
    for (history_name, url, upstream, is_same) in [
        ("app", "", "", true),
        ("rewritten", APP_HTTPS_URL, "", true),
        ("app", fork_url, APP_HTTPS_URL, true),
        ("app", fork_url, "", false),
        ("other", "", "", false),
    ] {
        let pair = create_pair_with_clone(Agent::Pi);
        pair.desktop.create_clone(DESKTOP_CLONE, history_name, url);
        if !upstream.is_empty() {
            pair.desktop.run_git(DESKTOP_CLONE, &["remote", "add", "upstream", upstream]);
        }
        pair.laptop.sync();
        pair.desktop.with_directory(DESKTOP_CLONE).sync();
        assert_eq!(pair.copy.exists(), is_same, "{history_name} {url} {upstream}");
    }
}

#[test]
fn keeps_sessions_after_repository_changes_owner() {
    let pair = create_synced_clones(Agent::Claude);
    pair.laptop.run_git(LAPTOP_CLONE, &["remote", "set-url", "origin", "git@github.com:new/app"]);
    let session = pair.laptop.start_session(Agent::Claude, LAPTOP_CLONE, "second");
    pair.sync_laptop_to_desktop();
    assert!(locate_in(&session, &pair.desktop, DESKTOP_CLONE).exists());
    assert_eq!(list_ids(&pair.laptop.with_directory(LAPTOP_CLONE), &["--here"]).len(), 2);
}

#[test]
fn resolves_ssh_alias() {
    let pair = create_pair_with_clone(Agent::Claude);
    pair.desktop.write(".ssh/config", "Host work\n  HostName github.com\n");
    pair.desktop.create_clone(DESKTOP_CLONE, "shallow", "work:acme/app");
    pair.laptop.sync();
    pair.desktop.with_directory(DESKTOP_CLONE).sync();
    assert!(pair.copy.exists());
}

#[test]
fn expands_url_abbreviation_of_user() {
    let pair = create_pair_with_clone(Agent::Claude);
    pair.desktop.write(".config/git/config", "[url \"git@github.com:\"]\ninsteadOf = gh:\n");
    pair.desktop.create_clone(DESKTOP_CLONE, "shallow", "gh:acme/app");
    pair.laptop.sync();
    pair.desktop.with_directory(DESKTOP_CLONE).sync();
    assert!(pair.copy.exists());
}

#[test]
fn publishes_no_credentials_and_no_other_clone() {
    let (test_env, laptop, _) = TestEnvironment::create_pair();
    laptop.create_clone("dev/app", "app", "https://alice:hunter2@github.com/acme/app.git");
    laptop.create_clone("dev/other", "other", "git@github.com:acme/undisclosed.git");
    laptop.start_session(Agent::Claude, "dev/app", "first");
    laptop.with_directory("dev/other").sync();
    let objects = test_env.get_remote().read_all_objects();
    assert_contains(&objects, "github.com/acme/app");
    assert_not_contains(&objects, "hunter2");
    assert_not_contains(&objects, "undisclosed");
}

#[test]
fn ignores_repository_of_home_directory() {
    let pair = Pair::create_unsynced(Agent::Claude);
    let url = "git@github.com:me/dotfiles.git";
    pair.laptop.create_clone("", "dotfiles", url);
    pair.desktop.create_clone("dotfiles", "dotfiles", url);
    pair.laptop.sync();
    pair.desktop.with_directory("dotfiles").sync();
    assert_only_session(&pair.copy);
}

#[test]
fn prints_clone_command_for_missing_project() {
    let pair = create_pair_with_clone(Agent::Claude);
    pair.sync_laptop_to_desktop();
    let output = pair.desktop.run(&["resume", "--last", "--print"], 2);
    let words = Vec::from_iter(output.stderr.split_whitespace()).join(" ");
    assert_contains(&words, &format!("git clone {APP_SSH_URL}"));
}
