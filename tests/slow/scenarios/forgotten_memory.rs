//! Tests that forgotten memory lines stay in the agents' files and are not pushed again.

use crate::support::assert_contains;
use crate::support::machine::{STATE, STORE};
use crate::support::memory::{
    append_to_memory, create_pair_with_memory, read_memory, replace_in_memory, write_memory,
};
use crate::support::pair::Pair;

const OLD_TEXT: &str = "# Customer globex\n\n- globex pays late\n```\nssh globex\n```\n";

fn purge_project(pair: &Pair, expected_status: i32) -> String {
    pair.laptop
        .run(&["forget", "--yes", "--purge", "--project", "~/dev/app"], expected_status)
        .stdout
}

/// Asserts that only `new_text` is synced, and that both machines also have the forgotten lines.
#[track_caller]
fn assert_only_synced(pair: &Pair, new_text: &str) {
    pair.sync_both_ways();
    pair.sync_both_ways();
    assert!(!pair.test_env.get_remote().contains_text("globex"));
    assert_eq!(read_memory(&pair.original.locate_on(&pair.create_synced_machine())), new_text);
    for session in [&pair.original, &pair.copy] {
        assert_eq!(read_memory(session), format!("{OLD_TEXT}{new_text}"));
        session.machine.run(&["verify", "--remote"], 0);
    }
    pair.assert_idempotent();
}

#[test]
fn sends_only_new_lines_on_append() {
    let pair = create_pair_with_memory(OLD_TEXT);
    assert_contains(&purge_project(&pair, 0), "MEMORY.md; only lines that are new");
    append_to_memory(&pair.original, "- one\n");
    pair.sync_both_ways();
    pair.desktop.remove_directory(STATE);
    append_to_memory(&pair.copy, "- two\n");
    pair.sync_both_ways();
    replace_in_memory(&pair.original, "- one", "- ONE");
    assert_only_synced(&pair, "- ONE\n- two\n");
}

#[test]
fn sends_only_new_lines_of_edits_unsent_at_purge() {
    let pair = create_pair_with_memory(OLD_TEXT);
    append_to_memory(&pair.copy, "- one\n");
    pair.test_env.get_remote().with_outage(|| pair.desktop.run(&["run"], 75));
    append_to_memory(&pair.copy, "- two\n");
    purge_project(&pair, 0);
    pair.desktop.sync();
    assert!(
        !pair.test_env.get_remote().contains_text("globex")
            && pair.test_env.get_remote().contains_text("- two")
    );
    assert_only_synced(&pair, "- one\n- two\n");
}

#[test]
fn replaces_edit_pushed_before_offline_purge() {
    let pair = create_pair_with_memory(OLD_TEXT);
    pair.test_env.get_remote().with_outage(|| purge_project(&pair, 75));
    append_to_memory(&pair.copy, "- one\n");
    pair.desktop.sync();
    assert_only_synced(&pair, "- one\n");
}

#[test]
fn does_not_send_forgotten_lines_after_store_loss() {
    for new_text in ["", "- one\n"] {
        let pair = create_pair_with_memory(OLD_TEXT);
        purge_project(&pair, 0);
        append_to_memory(&pair.copy, new_text);
        pair.sync_both_ways();
        pair.desktop.remove_directory(STATE);
        pair.desktop.remove_directory(STORE);
        pair.sync_both_ways();
        append_to_memory(&pair.copy, "- two\n");
        assert_only_synced(&pair, &format!("{new_text}- two\n"));
    }
}

#[test]
fn reports_file_with_omitted_forgotten_lines() {
    let pair = create_pair_with_memory(OLD_TEXT);
    purge_project(&pair, 0);
    append_to_memory(&pair.original, "- one\n");
    assert_contains(&pair.laptop.sync().stdout, "the file contains forgotten lines");
    assert!(!pair.laptop.sync().stdout.contains("forgotten"));
}

#[test]
fn preserves_front_matter_delimiters() {
    let pair = create_pair_with_memory("---\nname: globex\ntype: project\n---\nglobex pays late\n");
    purge_project(&pair, 0);
    write_memory(&pair.original, "---\nname: other\ntype: project\n---\nnew\n");
    pair.laptop.sync();
    assert_eq!(
        read_memory(&pair.original.locate_on(&pair.create_synced_machine())),
        "---\nname: other\n---\nnew\n"
    );
}

#[test]
fn syncs_entire_new_file_after_forgotten_file_is_deleted() {
    let pair = create_pair_with_memory("# Notes\nglobex pays late\n");
    purge_project(&pair, 0);
    std::fs::remove_file(pair.original.get_memory_path("MEMORY.md")).unwrap();
    pair.laptop.sync();
    write_memory(&pair.original, "# Notes\nnew\n");
    pair.laptop.sync();
    assert_eq!(
        read_memory(&pair.original.locate_on(&pair.create_synced_machine())),
        "# Notes\nnew\n"
    );
    assert!(!pair.test_env.get_remote().contains_text("globex"));
}

#[test]
fn forgets_memory_without_session() {
    let pair = create_pair_with_memory(OLD_TEXT);
    purge_project(&pair, 0);
    append_to_memory(&pair.original, "- initech\n");
    pair.laptop.sync();
    assert!(pair.test_env.get_remote().contains_text("initech"));
    purge_project(&pair, 0);
    assert!(!pair.test_env.get_remote().contains_text("initech"));
}
