//! Tests that `forget` removes a session from every store, and that no later run adds it again.

use crate::support::agent::Agent::{self, Claude};
use crate::support::assert_contains;
use crate::support::files::{contains, list_files_recursively, read, write};
use crate::support::machine::{Machine, STATE, STORE};
use crate::support::remote::Remote;
use crate::sync::{Pair, collect_field, list_conversations};

fn list_titles(machine: &Machine) -> Vec<String> {
    collect_field(&machine.list_archived_sessions(&[]), "title")
        .into_iter()
        .map(String::from)
        .collect()
}

/// Returns whether a store or state file on `machine` contains `text`, compressed or not.
fn contains_stored_text(machine: &Machine, text: &str) -> bool {
    let files = [STORE, STATE]
        .into_iter()
        .flat_map(|directory| list_files_recursively(&machine.resolve_path(directory)));
    Remote { path: machine.resolve_path(STORE).join("store.git") }.contains_text(text)
        || files.into_iter().any(|path| contains(&read(&path), text))
}

#[test]
fn forget_lists_sessions_and_requires_confirmation() {
    let pair = Pair::create_synced(Claude);
    let output = pair.laptop.run(&["forget", &pair.original.id[..6]], 2);
    assert_contains(&output.stdout, &pair.original.id);
    assert_contains(&output.stderr, "--yes");
    assert_eq!(list_titles(&pair.laptop), ["first"]);
}

#[test]
fn does_not_republish_forgotten_session_from_local_file() {
    for agent in Agent::ALL {
        let pair = Pair::create_synced(agent);
        pair.laptop.start_session(agent, "dev/app", "kept");
        pair.laptop.run(&["forget", "--yes", &pair.original.id], 0);
        pair.copy.append_user_message("second");
        pair.desktop.remove_directory(STORE);
        pair.sync_both_ways();
        pair.copy.append_user_message("third");
        pair.sync_both_ways();
        assert_eq!(pair.original.read_messages(), ["first"]);
        assert_eq!(pair.copy.read_messages(), ["first", "second", "third"]);
        assert!(!pair.test_env.get_remote().contains_text("second"));
        for machine in [&pair.laptop, &pair.desktop, &pair.create_synced_machine()] {
            assert_eq!(list_titles(machine), ["kept"]);
        }
        pair.assert_idempotent();
    }
}

#[test]
fn purge_removes_all_objects_and_keeps_unrelated_unsent_sessions() {
    let pair = Pair::create_unsynced(Claude);
    write(&pair.original.get_sidecar_path("tool-results/a.txt"), "first output");
    write(&pair.original.get_memory_path("MEMORY.md"), "first memory");
    pair.sync_laptop_to_desktop();
    pair.copy.append_user_message("first of the unsent");
    pair.desktop.start_session(Claude, "other", "unsent");
    pair.test_env.get_remote().with_outage(|| pair.desktop.run(&["run"], 75));

    let output = pair.laptop.run(&["forget", "--purge", "--yes", "--project", "~/dev"], 0);
    assert_contains(&output.stderr, "may still hold");
    assert!(
        !pair.test_env.get_remote().contains_text("first")
            && !contains_stored_text(&pair.laptop, "first")
    );
    pair.desktop.sync();
    assert!(
        !pair.test_env.get_remote().contains_text("first")
            && !contains_stored_text(&pair.desktop, "first")
    );
    assert_eq!(list_conversations(&pair.create_synced_machine(), Claude), [["unsent"]]);
    pair.laptop.sync();
    pair.assert_idempotent();
}

#[test]
fn propagates_offline_purge_to_every_remote() {
    let pair = Pair::create_unsynced(Claude);
    let remotes = [pair.test_env.get_remote(), pair.test_env.get_named_remote("backup.git")];
    let [first, second] = remotes.each_ref().map(|remote| remote.path.display());
    pair.laptop
        .write_manifest(&format!("remotes: {{ a: {{ url: {first} }}, b: {{ url: {second} }} }}"));
    pair.laptop.start_session(Claude, "other", "kept");
    pair.laptop.sync();
    remotes[1]
        .with_outage(|| pair.laptop.run(&["forget", "--purge", "--yes", &pair.original.id], 75));
    assert!(!contains_stored_text(&pair.laptop, "first"));
    pair.laptop.sync();
    for remote in &remotes {
        assert!(remote.contains_text("kept") && !remote.contains_text("first"));
    }
    assert!(!contains_stored_text(&pair.laptop, "first"));
}

#[test]
fn purges_previously_forgotten_session() {
    let pair = Pair::create_synced(Claude);
    pair.laptop.run(&["forget", "--yes", &pair.original.id], 0);
    assert!(pair.test_env.get_remote().contains_text("first"));
    pair.test_env.get_remote().git(&["config", "receive.denyNonFastForwards", "true"]);
    assert_contains(&pair.laptop.run(&["forget", "--yes", "--purge"], 1).stderr, "forced push");
    pair.test_env.get_remote().git(&["config", "receive.denyNonFastForwards", "false"]);
    pair.laptop.sync();
    assert!(!pair.test_env.get_remote().contains_text("first"));
}

#[test]
fn forgets_session_missing_from_damaged_store() {
    let pair = Pair::create_unsynced(Claude);
    pair.laptop.write_manifest("");
    pair.laptop.sync();
    pair.original.delete();
    pair.laptop.remove_directory(&format!("{STORE}/store.git"));
    pair.laptop.sync();
    pair.laptop.run(&["verify"], 1);
    pair.laptop.run(&["forget", "--yes", &pair.original.id], 0);
    pair.laptop.run(&["verify"], 0);
}

#[test]
fn does_not_send_forgotten_session_after_loss_of_store() {
    for recovery_command in [&["run"][..], &["verify", "--repair"]] {
        let pair = Pair::create_synced(Claude);
        pair.laptop.run(&["forget", "--yes", &pair.original.id], 0);
        pair.laptop.remove_directory(&format!("{STORE}/store.git"));
        let new_remote = pair.test_env.get_named_remote("new.git");
        pair.laptop
            .write_manifest(&format!("remotes: {{ new: {{ url: {:?} }} }}", new_remote.path));
        pair.laptop.start_session(Claude, "dev/app", "kept");
        pair.laptop.create_command(recovery_command).output().unwrap();
        assert!(new_remote.contains_text("kept") && !new_remote.contains_text("first"));
        assert_eq!(list_titles(&pair.laptop), ["kept"]);
    }
}

#[test]
fn forget_last_ignores_sessions_that_its_own_fetch_brings() {
    let pair = Pair::create_synced(Claude);
    pair.desktop.start_session(Claude, "dev/app", "later");
    pair.desktop.sync();
    pair.laptop.run(&["forget", "--last", "--yes"], 0);
    assert_eq!(list_titles(&pair.laptop), ["later"]);
}

#[test]
fn forget_project_follows_retargeted_symlink() {
    let pair = Pair::create_synced(Claude);
    let link = pair.laptop.resolve_path("link");
    for target in ["old", "new"] {
        pair.laptop.write(&format!("{target}/file"), "");
    }
    pair.laptop.start_session(Claude, "link", "linked");
    for target in ["old", "new"] {
        let _ = std::fs::remove_dir(&link).or_else(|_| std::fs::remove_file(&link));
        std::os::unix::fs::symlink(pair.laptop.resolve_path(target), &link).unwrap();
        pair.laptop.sync();
        assert_eq!(list_titles(&pair.laptop), ["linked", "first"]);
    }
    pair.laptop.run(&["forget", "--yes", "--project", "~/old"], 2);
    pair.laptop.run(&["forget", "--yes", "--project", "~/link"], 0);
    assert_eq!(list_titles(&pair.laptop), ["first"]);
}

#[test]
fn hit_selects_side_of_fork_that_has_its_turn() {
    let pair = Pair::create_synced(Claude);
    pair.original.append_user_message("zebra");
    pair.copy.append_user_message("giraffe");
    pair.sync_both_ways();
    let results = pair.desktop.run_json(&["search", "giraffe"], 0);
    let hit = results["sessions"][0]["hits"][0]["hit"].as_str().unwrap();
    assert_contains(&pair.laptop.run(&["show", hit], 0).stdout, "giraffe");
    let unknown_hit = format!("{}:deadbeef", pair.original.id);
    assert_contains(&pair.laptop.run(&["forget", "--yes", &unknown_hit], 2).stderr, "no turn");
}
