//! Tests files that a user truncates, edits or moves, and moves that are concurrent with a turn.

use std::fs;

use serde_json::json;

use crate::support::agent::Agent::{Claude, Pi};
use crate::support::files::{read_text, write};
use crate::support::pair::{Pair, list_conversations};
use crate::support::session::Session;

#[test]
fn restores_truncated_document_without_propagating_truncation() {
    let pair = Pair::create_unsynced(Claude);
    let get_document_paths = |session: &Session| {
        [session.get_sidecar_path("tool-results/x.txt"), session.get_memory_path("MEMORY.md")]
    };
    for path in get_document_paths(&pair.original) {
        write(&path, "all of the text");
    }
    pair.sync_laptop_to_desktop();
    let [result, memory] = get_document_paths(&pair.copy);
    write(&result, "all of");
    write(&memory, "");
    pair.sync_both_ways();
    pair.sync_both_ways();
    for path in [get_document_paths(&pair.original), get_document_paths(&pair.copy)].concat() {
        assert_eq!(read_text(&path), "all of the text");
    }
    pair.assert_idempotent();
}

#[test]
fn does_not_fork_on_deleted_transcript_line() {
    let pair = Pair::create_unsynced(Claude);
    pair.original.append_user_message("second");
    pair.original.append_user_message("third");
    pair.sync_laptop_to_desktop();
    let text = pair.original.read_text();
    write(
        &pair.original.path,
        String::from_iter(text.split_inclusive('\n').filter(|line| !line.contains("second"))),
    );
    pair.sync_both_ways();
    assert_eq!(list_conversations(&pair.laptop, Claude), [["first", "third"]]);
    assert_eq!(list_conversations(&pair.desktop, Claude), [["first", "second", "third"]]);
    pair.assert_idempotent();
}

#[test]
fn syncs_relocation_concurrent_with_turn() {
    let pair = Pair::create_synced(Claude);
    let moved = pair.original.locate_in(&pair.laptop, ".claude", "dev/new");
    fs::create_dir(moved.get_directory()).unwrap();
    fs::rename(&pair.original.path, &moved.path).unwrap();
    moved.append_record(
        &json!({ "type": "relocated", "relocatedCwd": pair.laptop.format_path("dev/new") }),
    );
    pair.copy.append_user_message("second");
    pair.sync_both_ways();
    assert_eq!(moved.locate_on(&pair.desktop).read_messages(), ["first", "second"]);
    assert!(!pair.copy.exists());
    pair.assert_idempotent();
}

#[test]
fn propagates_renamed_project_directory() {
    let pair = Pair::create_synced(Claude);
    let moved = pair.original.locate_in(&pair.laptop, ".claude", "dev/new");
    fs::rename(pair.original.get_directory(), moved.get_directory()).unwrap();
    moved.append_user_message("second");
    pair.sync_laptop_to_desktop();
    for machine in [&pair.desktop, &pair.create_synced_machine()] {
        assert_eq!(moved.locate_on(machine).read_messages(), ["first", "second"]);
    }
    pair.assert_idempotent();
}

#[test]
fn does_not_fork_on_pi_rename_concurrent_with_turn() {
    let pair = Pair::create_synced(Pi);
    pair.original
        .append_record(&json!({ "type": "session_info", "id": "0000000a", "name": "Named" }));
    pair.copy.append_user_message("second");
    pair.sync_both_ways();
    pair.assert_converged(&["first", "second"]);
}
