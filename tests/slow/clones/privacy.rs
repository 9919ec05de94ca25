//! Tests that following a repository publishes nothing that was private or forgotten.

use super::*;
use crate::support::environment::sync_all;
use crate::support::files::{append, read_text, write};
use crate::support::machine::STATE;

const FILE: &str = "MEMORY.md";

#[test]
fn keeps_excluded_history_out_of_published_clone() {
    let pair = create_pair_with_clone(Agent::Claude);
    pair.laptop.configure("exclude: [~/dev/**]");
    write(&pair.original.get_memory_path(FILE), "private note\n");
    pair.laptop.sync();

    pair.laptop.rename_path(LAPTOP_CLONE, "public/app");
    pair.laptop.with_directory("public/app").sync();
    let session = pair.laptop.start_session(Agent::Claude, "public/app", "second");
    append(&session.get_memory_path(FILE), "public note\n");
    pair.laptop.sync();
    let remote = pair.test_env.get_remote();
    assert!(remote.contains_text("public note") && !remote.contains_text("private note"));
    assert!(pair.original.exists());
}

#[test]
fn omits_forgotten_memory_in_clone_at_another_path() {
    for loses_state in [false, true] {
        let pair = create_synced_clones(Agent::Claude);
        let note = format!("forgotten note\nforgotten {}/a.rs\n", pair.original.project.display());
        write(&pair.original.get_memory_path(FILE), note);
        pair.sync_laptop_to_desktop();
        let project = pair.laptop.format_path(LAPTOP_CLONE);
        pair.laptop.run(&["forget", "--project", &project, "--purge", "--yes"], 0);
        pair.sync_laptop_to_desktop();
        pair.desktop.run(&["verify"], 0);

        if loses_state {
            pair.desktop.remove_directory(STATE);
        }
        append(&pair.copy.get_memory_path(FILE), "later note\n");
        pair.desktop.sync();
        let remote = pair.test_env.get_remote();
        assert!(remote.contains_text("later note"));
        assert!(!remote.contains_text("forgotten note") && !remote.contains_text("/a.rs"));
    }
}

#[test]
fn keeps_plain_directory_apart_from_clone_at_same_path() {
    let pair = Pair::create_unsynced(Agent::Claude);
    write(&pair.original.get_memory_path(FILE), "plain note\n");
    pair.laptop.create_clone("src/other", "app", APP_SSH_URL);
    pair.laptop.with_directory("src/other").sync();
    pair.desktop.create_clone(LAPTOP_CLONE, "app", APP_SSH_URL);
    pair.desktop.with_directory(LAPTOP_CLONE).sync();
    assert!(!pair.test_env.get_remote().contains_text("acme/app"));

    let session = pair.desktop.start_session(Agent::Claude, LAPTOP_CLONE, "second");
    sync_all(&[&pair.desktop, &pair.laptop]);
    assert!(!locate_in(&session, &pair.laptop, "src/other").get_memory_path(FILE).exists());
    assert_eq!(read_text(&pair.original.get_memory_path(FILE)), "plain note\n");
}

#[test]
fn keeps_project_out_of_its_template() {
    let pair = create_synced_clones(Agent::Claude);
    pair.laptop.run_git(LAPTOP_CLONE, &["remote", "set-url", "origin", "git@github.com:client/x"]);
    let session = pair.laptop.start_session(Agent::Claude, LAPTOP_CLONE, "second");
    pair.sync_laptop_to_desktop();
    assert_eq!(list_ids(&pair.desktop, &[]).len(), 2);
    assert!(!locate_in(&session, &pair.desktop, DESKTOP_CLONE).exists());
    assert_eq!(list_ids(&pair.laptop.with_directory(LAPTOP_CLONE), &["--here"]).len(), 2);
}

#[test]
fn keeps_edited_work_memory_off_personal_remote() {
    let pair = create_pair_with_clone(Agent::Claude);
    let personal = pair.test_env.get_named_remote("personal.git");
    let work = pair.test_env.get_remote();
    // The path patterns do not cover the desktop's clone.
    let manifest = serde_json::json!({
        "work": { "url": work.path, "include": ["~/dev"] },
        "personal": { "url": personal.path, "exclude": ["~/dev"] },
    });
    for machine in [&pair.laptop, &pair.desktop] {
        machine.write_manifest(&format!("remotes: {manifest}"));
    }
    write(&pair.original.get_memory_path(FILE), "work note\n");
    pair.laptop.sync();
    clone_on_desktop(&pair).sync();
    append(&pair.copy.get_memory_path(FILE), "later note\n");
    pair.desktop.sync();
    assert_eq!(read_text(&pair.copy.get_memory_path(FILE)), "work note\nlater note\n");
    assert!(work.contains_text("work note") && !personal.contains_text("work note"));
}
