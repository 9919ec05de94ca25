//! Tests Claude Code's project memory, which is edited in place.

use std::fs;

use crate::support::agent::Agent::Claude;
use crate::support::files::{assert_bytes, write};
use crate::support::machine::{STATE, STORE};
use crate::support::memory::{
    create_pair_with_memory, read_converged_memory, read_memory, write_memory,
};
use crate::support::session::Session;
use crate::support::{assert_contains, assert_not_contains};
use crate::sync::Pair;

const BASE_TEXT: &str = "one\ntwo\nthree\nfour\nfive\n";

fn create_pair_with_base_text() -> Pair {
    create_pair_with_memory(BASE_TEXT)
}

#[test]
fn maps_paths_in_memory() {
    let pair = Pair::create_unsynced(Claude);
    write(
        &pair.original.get_memory_path("layout.md"),
        format!("Code is in {}.", pair.laptop.format_path("dev/app")),
    );
    pair.sync_laptop_to_desktop();
    let mapped = format!("Code is in {}.", pair.desktop.format_path("dev/app"));
    assert_bytes(&pair.copy.get_memory_path("layout.md"), mapped);
    pair.assert_idempotent();
}

#[test]
fn replaces_older_version_with_edit() {
    let pair = create_pair_with_base_text();
    write_memory(&pair.copy, "one\n3\n");
    pair.desktop.sync();
    assert_eq!(read_converged_memory(&pair), "one\n3\n");
}

#[test]
fn detects_edit_of_same_size() {
    let pair = create_pair_with_base_text();
    write_memory(&pair.original, &BASE_TEXT.to_uppercase());
    assert_eq!(read_converged_memory(&pair), BASE_TEXT.to_uppercase());
}

#[test]
fn treats_revert_as_edit() {
    let pair = create_pair_with_base_text();
    for text in ["other\n", BASE_TEXT, "other\n"] {
        write_memory(&pair.original, text);
        assert_eq!(read_converged_memory(&pair), text);
    }
}

#[test]
fn merges_edits_to_different_lines() {
    let pair = create_pair_with_base_text();
    write_memory(&pair.original, &BASE_TEXT.replace("one", "ONE"));
    write_memory(&pair.copy, &BASE_TEXT.replace("five\n", ""));
    assert_eq!(read_converged_memory(&pair), "ONE\ntwo\nthree\nfour\n");
    assert_not_contains(&pair.laptop.run(&["verify"], 0).stdout, "not archived yet");
}

#[test]
fn keeps_both_conflict_sides_without_markers() {
    let pair = create_pair_with_base_text();
    write_memory(&pair.original, &BASE_TEXT.replace("three", "left"));
    write_memory(&pair.copy, &BASE_TEXT.replace("three", "right"));
    let merged = read_converged_memory(&pair);
    let valid_merges = ["left\nright", "right\nleft"].map(|both| BASE_TEXT.replace("three", both));
    assert!(valid_merges.contains(&merged), "{merged}");
    assert_eq!(read_memory(&pair.original.locate_on(&pair.create_synced_machine())), merged);
}

#[test]
fn replaces_both_sides_with_edit_of_merge() {
    let pair = create_pair_with_base_text();
    write_memory(&pair.original, "left\n");
    write_memory(&pair.copy, "right\n");
    read_converged_memory(&pair);
    write_memory(&pair.original, "settled\n");
    assert_eq!(read_converged_memory(&pair), "settled\n");
}

#[test]
fn merges_independently_created_files() {
    let pair = Pair::create_synced(Claude);
    write_memory(&pair.original, "from the laptop\n");
    write_memory(&pair.copy, "from the desktop\n");
    let merged = read_converged_memory(&pair);
    assert_contains(&merged, "from the laptop\n");
    assert_contains(&merged, "from the desktop\n");
    assert_not_contains(&merged, "<<<");
}

#[test]
fn does_not_overwrite_edit_made_after_canonicalize() {
    let pair = create_pair_with_base_text();
    write_memory(&pair.original, &BASE_TEXT.replace("one", "ONE"));
    pair.laptop.sync();
    pair.desktop.run(&["run", "--stage", "discover", "--stage", "canonicalize"], 0);
    pair.desktop.run(&["run", "--stage", "merge", "--stage", "commit"], 0);
    write_memory(&pair.copy, &BASE_TEXT.replace("five", "FIVE"));
    pair.desktop.run(&["run", "--stage", "materialize"], 0);
    assert_contains(&read_memory(&pair.copy), "FIVE");
    assert_eq!(read_converged_memory(&pair), "ONE\ntwo\nthree\nfour\nFIVE\n");
}

#[test]
fn fast_forwards_older_version_after_state_or_store_loss() {
    for lost_directories in [&[STATE][..], &[STATE, STORE]] {
        let pair = create_pair_with_base_text();
        write_memory(&pair.original, "newer\n");
        pair.laptop.sync();
        for directory in lost_directories {
            pair.desktop.remove_directory(directory);
        }
        assert_eq!(read_converged_memory(&pair), "newer\n", "{lost_directories:?}");
    }
}

#[test]
fn restores_deleted_file_only_on_remote_edit() {
    let pair = create_pair_with_base_text();
    fs::remove_file(pair.copy.get_memory_path("MEMORY.md")).unwrap();
    pair.sync_both_ways();
    assert!(!pair.copy.get_memory_path("MEMORY.md").exists());
    assert_eq!(read_memory(&pair.original), BASE_TEXT);

    write_memory(&pair.original, "newer\n");
    assert_eq!(read_converged_memory(&pair), "newer\n");
}

#[test]
fn syncs_repository_memory_with_sessions_in_subdirectory() {
    let pair = Pair::create_unsynced(Claude);
    let repository_session = Session::new(&pair.laptop, Claude, ".claude", "dev", "unused");
    write_memory(&repository_session, BASE_TEXT);
    pair.sync_laptop_to_desktop();
    assert_eq!(read_memory(&repository_session.locate_on(&pair.desktop)), BASE_TEXT);
    pair.assert_idempotent();
}
