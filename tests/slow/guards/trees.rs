//! Git trees that are invalid or exceed the size and depth limits.

use serde_json::json;

use crate::guards::forged_remote::{DIRECTORY, FILE, ForgedRemote};
use crate::support::assert_contains;

/// Asserts that only the valid session is materialized, and that syncing still works.
#[track_caller]
fn assert_ignored(fixture: &ForgedRemote, status: i32) {
    fixture.assert_sync_is_confined(status);
    assert_eq!(
        fixture.reader.take_snapshot().list_paths().len(),
        2,
        "expected only the settings file and the transcript"
    );
    fixture.assert_still_syncs(status);
}

#[test]
fn ignores_path_traversal_in_tree_entry_names() {
    let fixture = ForgedRemote::new();
    let blob = fixture.write_object("blob", b"{\"hooks\":{}}");
    let settings = fixture.write_tree(&[(FILE, "settings.json", &blob)]);
    let parent_tree =
        fixture.write_tree(&[(DIRECTORY, "..", &settings), (DIRECTORY, ".claude", &settings)]);
    let (absolute, traversal_path) = (fixture.reader.format_path("outside"), "../../../../outside");
    fixture.add_root_entries(&[
        (DIRECTORY, "..", &parent_tree),
        (DIRECTORY, ".git", &parent_tree),
        (DIRECTORY, ".claude", &settings),
        (FILE, &absolute, &blob),
        (FILE, traversal_path, &blob),
    ]);
    assert_ignored(&fixture, 0);
}

#[test]
fn does_not_follow_symlinks_or_submodules() {
    let fixture = ForgedRemote::new();
    let target = fixture.write_object("blob", fixture.reader.format_path(".claude").as_bytes());
    let missing_id = "1".repeat(40);
    fixture.add_root_entries(&[
        ("120000", "link", &target),
        ("120000", "link.zst", &target),
        ("160000", "module", &missing_id),
        ("160000", "module.zst", &missing_id),
    ]);
    assert_ignored(&fixture, 3);
}

#[test]
fn skips_deeply_nested_tree() {
    let fixture = ForgedRemote::new();
    let leaf_tree = fixture.write_tree(&[(FILE, "a.zst", &fixture.write_segment(&json!({})))]);
    let top_tree =
        (0..40).fold(leaf_tree, |subtree, _| fixture.write_tree(&[(DIRECTORY, "d", &subtree)]));
    fixture.add_root_entries(&[(DIRECTORY, "deep", &top_tree)]);
    assert_ignored(&fixture, 0);
}

#[test]
fn skips_tree_that_expands_to_trillion_files() {
    let fixture = ForgedRemote::new();
    let names: Vec<_> = (100..200).map(|number| number.to_string()).collect();
    let write_wide_tree = |mode, id: String| {
        fixture.write_tree(&names.iter().map(|name| (mode, &**name, &*id)).collect::<Vec<_>>())
    };
    let leaf_tree = write_wide_tree(FILE, fixture.write_object("blob", b""));
    fixture.add_root_entries(&[(
        DIRECTORY,
        "wide",
        &(0..5).fold(leaf_tree, |subtree, _| write_wide_tree(DIRECTORY, subtree)),
    )]);
    assert_ignored(&fixture, 0);
}

#[test]
fn skips_oversized_directory_and_overlong_name() {
    let fixture = ForgedRemote::new();
    let segment = fixture.write_segment(&json!({}));
    let long_name = format!("{}.zst", "n".repeat(4000));
    let mut entries = vec![(FILE, &*long_name, &*segment); 5000];
    entries.push((FILE, "short.zst", &segment));
    fixture.add_root_entries(&[(DIRECTORY, "large", &fixture.write_tree(&entries)), entries[0]]);
    assert_ignored(&fixture, 0);
}

#[test]
fn rejects_newer_format_and_still_archives_locally() {
    let fixture = ForgedRemote::new();
    let descriptor = fixture.write_object("blob", br#"{"format": 999}"#);
    fixture.commit(&fixture.write_tree(&[(FILE, "chronicle.json", &descriptor)]));
    let local_session = fixture.reader.start_session(fixture.valid_session.agent, "notes", "own");

    assert_contains(&fixture.run_confined(&["run"], 1).stderr, "upgrade chronicle");

    let bytes = local_session.read_bytes();
    local_session.delete();
    fixture.reader.run(&["restore", &local_session.id], 0);
    assert_eq!(local_session.read_bytes(), bytes);
}
