//! Versions of documents whose text was removed before they were sent.

use crate::support::files::{read_text, write};
use crate::support::machine::STATE;
use crate::support::memory::{
    append_to_memory, create_pair_with_memory, read_converged_memory, read_memory,
    replace_in_memory, write_memory,
};
use crate::support::pair::Pair;
use crate::support::session::Session;

fn run_offline(session: &Session) {
    session.machine.test_env.get_remote().with_outage(|| session.machine.run(&["run"], 75));
}

fn assert_memory_on_new_machine(pair: &Pair, text: &str) {
    assert_eq!(read_memory(&pair.original.locate_on(&pair.create_synced_machine())), text);
}

#[test]
fn keeps_all_lines_on_concurrent_retractions() {
    let pair = create_pair_with_memory("- shared\n");
    for session in [&pair.original, &pair.copy] {
        let name = &session.machine.name;
        append_to_memory(session, &format!("- fact of {name}\n- draft of {name}\n"));
        run_offline(session);
        replace_in_memory(session, "draft", "final");
        run_offline(session);
    }
    let merged_text = read_converged_memory(&pair);
    let mut lines: Vec<_> = merged_text.lines().collect();
    lines.sort();
    let expected = [
        "- fact of desktop",
        "- fact of laptop",
        "- final of desktop",
        "- final of laptop",
        "- shared",
    ];
    assert_eq!(lines, expected);
    assert!(!pair.test_env.get_remote().contains_text("draft"));
    assert_memory_on_new_machine(&pair, &merged_text);
}

#[test]
fn does_not_retract_sent_version() {
    for loses_state in [false, true] {
        let pair = create_pair_with_memory("one\ntwo\nthree\n");
        append_to_memory(&pair.original, "four\n");
        run_offline(&pair.original);
        if loses_state {
            pair.laptop.remove_directory(STATE);
        }
        write_memory(&pair.original, "one\nthree\nfour\n");
        pair.laptop.sync();

        let backup = pair.test_env.get_named_remote("backup.git");
        pair.laptop.write_manifest(&format!("remotes: {{ backup: {{ url: {:?} }} }}", backup.path));
        pair.laptop.sync();
        assert!(
            backup.contains_text("one\ntwo\nthree\n") && !backup.contains_text("two\nthree\nfour")
        );
    }
}

#[test]
fn retracts_every_unsent_version_with_removed_line() {
    let pair = create_pair_with_memory("fact\n");
    let long_text = "fact\ntangerine-otter\na\nb\nc\nd\ne\n";
    for text in
        ["fact\ntangerine-otter\n", "fact\ntangerine-otter\ntodo\n", long_text, "fact\nnew\n"]
    {
        write_memory(&pair.original, text);
        run_offline(&pair.original);
    }
    assert_eq!(read_converged_memory(&pair), "fact\nnew\n");
    assert!(!pair.test_env.get_remote().contains_text("tangerine"));
    assert_memory_on_new_machine(&pair, "fact\nnew\n");
}

#[test]
fn retracts_version_identical_to_first_version() {
    let pair = create_pair_with_memory("one\ntwo\n");
    for text in ["one\ntwo\ntodo\n", "one\ntwo\n", "ONE\ntwo\n"] {
        write_memory(&pair.original, text);
        run_offline(&pair.original);
    }
    assert_eq!(read_converged_memory(&pair), "ONE\ntwo\n");
    pair.laptop.run(&["verify", "--remote"], 0);
}

/// Returns about 9 MiB of text, which takes three segments, with `inserted_line` in the second.
fn create_large_text(inserted_line: &str) -> String {
    let create_lines = |label| -> String {
        (0..4500).map(|index| format!("{label} {index} {}\n", "- ".repeat(520))).collect()
    };
    format!("{}{inserted_line}\n{}", create_lines("first"), create_lines("second"))
}

#[test]
fn retracts_removed_line_of_multipart_document() {
    let pair = create_pair_with_memory("fact\n");
    let [original_path, copy_path] =
        [&pair.original, &pair.copy].map(|session| session.get_sidecar_path("tool-results/a.txt"));
    let edited_text = create_large_text("(removed)");
    for text in [&create_large_text("tangerine-otter"), &edited_text] {
        write(&original_path, text);
        run_offline(&pair.original);
    }
    pair.sync_laptop_to_desktop();
    assert!(read_text(&copy_path) == edited_text);
    assert!(!pair.test_env.get_remote().contains_text("tangerine"));
    pair.desktop.run(&["verify", "--remote"], 0);
    pair.assert_idempotent();
}

#[test]
fn does_not_treat_truncation_of_multipart_document_as_edit() {
    let pair = create_pair_with_memory("fact\n");
    let text = create_large_text("middle");
    let original_path = pair.original.get_sidecar_path("tool-results/a.txt");
    for length in [text.len(), 6 << 20] {
        write(&original_path, &text[..length]);
        run_offline(&pair.original);
    }
    pair.sync_laptop_to_desktop();
    assert!(read_text(&pair.copy.get_sidecar_path("tool-results/a.txt")) == text);
    assert!(read_text(&original_path) == text);
}
