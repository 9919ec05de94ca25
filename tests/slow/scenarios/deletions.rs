//! Tests files that are deleted, truncated or replaced.

use std::fs;

use crate::support::agent::Agent::{self, Claude};
use crate::support::environment::{DAY, get_past_time};
use crate::support::files::write;
use crate::support::machine::STATE;
use crate::support::pair::{Pair, list_conversations};

#[test]
fn neither_propagates_nor_reverts_deletion() {
    for agent in Agent::ALL {
        for on_laptop in [true, false] {
            let pair = Pair::create_synced(agent);
            let (deleted, kept) =
                if on_laptop { (&pair.original, &pair.copy) } else { (&pair.copy, &pair.original) };
            deleted.delete();
            pair.assert_idempotent();
            assert!(kept.exists() && !deleted.exists());
            assert_eq!(list_conversations(&pair.create_synced_machine(), agent), [["first"]]);
        }
    }
}

#[test]
fn preserves_deletion_after_state_loss() {
    let pair = Pair::create_synced(Claude);
    pair.copy.delete();
    pair.desktop.remove_directory(STATE);
    pair.desktop.sync();
    assert!(!pair.copy.exists());
}

#[test]
fn restores_deleted_session_on_remote_append() {
    let pair = Pair::create_unsynced(Claude);
    write(&pair.original.get_sidecar_path("tool-results/a.txt"), "output");
    pair.sync_laptop_to_desktop();
    pair.copy.delete();
    pair.desktop.sync();
    assert!(!pair.copy.get_sidecar_path("").exists());

    pair.original.append_user_message("second");
    pair.sync_laptop_to_desktop();
    pair.copy.assert_copy_of(&pair.original);
    assert!(pair.copy.get_sidecar_path("tool-results/a.txt").exists());

    pair.copy.delete();
    pair.assert_idempotent();
}

#[test]
fn does_not_restore_deleted_session_for_metadata_line() {
    let pair = Pair::create_synced(Claude);
    pair.copy.delete();
    pair.original.append_exit_records();
    pair.sync_laptop_to_desktop();
    assert!(!pair.copy.exists());
}

#[test]
fn preserves_second_deletion_of_restored_session() {
    let pair = Pair::create_synced(Claude);
    pair.copy.delete();
    pair.desktop.sync();
    pair.original.append_user_message("second");
    pair.sync_laptop_to_desktop();
    pair.copy.delete();
    pair.desktop.sync();
    pair.original.append_exit_records();
    pair.sync_laptop_to_desktop();
    assert!(!pair.copy.exists());
}

#[test]
fn preserves_deletion_after_terminating_torn_line() {
    let pair = Pair::create_synced(Claude);
    pair.copy.append("{\"torn\":");
    pair.copy.set_mtime(get_past_time(DAY));
    pair.original.append_user_message("second");
    pair.sync_laptop_to_desktop();
    pair.copy.delete();
    pair.desktop.sync();
    pair.original.append_exit_records();
    pair.sync_laptop_to_desktop();
    assert!(!pair.copy.exists());
}

#[test]
fn preserves_sidecar_deletion() {
    let pair = Pair::create_unsynced(Claude);
    write(&pair.original.get_sidecar_path("tool-results/a.txt"), "output");
    pair.sync_laptop_to_desktop();
    fs::remove_file(pair.copy.get_sidecar_path("tool-results/a.txt")).unwrap();
    pair.assert_idempotent();
}

#[test]
fn preserves_deletion_of_either_branch() {
    for agent in Agent::ALL {
        let pair = Pair::create_synced(agent);
        pair.original.append_user_message("left");
        pair.copy.append_user_message("right");
        pair.sync_both_ways();
        pair.original.find_fork().delete();
        pair.copy.delete();
        pair.assert_idempotent();
    }
}

#[test]
fn keeps_archived_lines_after_truncation() {
    for agent in Agent::ALL {
        let pair = Pair::create_unsynced(agent);
        let start = pair.original.read_bytes().len();
        pair.original.append_user_message("second");
        pair.sync_laptop_to_desktop();
        for length in [start + 30, start, 0] {
            fs::write(&pair.original.path, &pair.original.read_bytes()[..length]).unwrap();
            pair.sync_both_ways();
            assert_eq!(list_conversations(&pair.desktop, agent), [["first", "second"]]);
            pair.assert_idempotent();
        }
        assert_eq!(list_conversations(&pair.create_synced_machine(), agent), [["first", "second"]]);
    }
}

#[test]
fn forks_on_turn_after_truncation() {
    for agent in Agent::ALL {
        let pair = Pair::create_unsynced(agent);
        let start = pair.original.read_bytes();
        pair.original.append_user_message("left");
        pair.sync_laptop_to_desktop();
        fs::write(&pair.original.path, start).unwrap();
        // The new line has the length of the replaced line, so the file size does not change.
        pair.original.append_user_message("LEFT");
        pair.sync_both_ways();
        assert_eq!(
            list_conversations(&pair.desktop, agent),
            [["first", "LEFT"], ["first", "left"]]
        );
        assert_eq!(pair.copy.read_messages(), ["first", "left"]);
        pair.assert_idempotent();
    }
}

#[test]
fn keeps_old_and_new_lines_of_recreated_transcript() {
    let pair = Pair::create_synced(Claude);
    let line = pair.original.format_next_line("after the cleanup") + "\n";
    pair.original.delete();
    pair.original.append(&line);
    pair.sync_both_ways();
    assert_eq!(pair.original.read_text(), line);
    for machine in [&pair.desktop, &pair.create_synced_machine()] {
        assert_eq!(list_conversations(machine, Claude), [["after the cleanup"], ["first"]]);
    }
    pair.assert_idempotent();
}

#[test]
fn tolerates_file_deleted_after_discovery() {
    let pair = Pair::create_unsynced(Claude);
    let transient_session = pair.laptop.start_session(Claude, "dev/app", "brief");
    pair.laptop.run(&["run", "--stage", "discover"], 0);
    transient_session.delete();
    pair.laptop.run(&["run", "--stage", "canonicalize"], 0);
    pair.sync_laptop_to_desktop();
    pair.assert_converged(&["first"]);
}
