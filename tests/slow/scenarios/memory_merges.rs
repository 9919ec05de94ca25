//! Concurrent edits of a memory file.

use crate::support::machine::{STATE, STORE};
use crate::support::memory::{
    append_to_memory, create_pair_with_memory, read_converged_memory, read_memory,
    replace_in_memory, write_memory,
};
use crate::support::pair::Pair;

const BUILD_SECTION: &str = "\n## Build\n\nRun:\n```sh\ncd app\nmake\n```\n";
const TEST_SECTION: &str = "\n## Test\n\nRun:\n```sh\ncd app\nmake check\n```\n";

/// Syncs `pair` so that each machine archives its own edit before it fetches the other edit.
fn sync_concurrently(pair: &Pair) {
    pair.desktop.run(&["run", "--stage", "discover", "--stage", "canonicalize"], 0);
    pair.sync_both_ways();
}

#[test]
fn preserves_replacements_and_deletions_in_criss_cross_merges() {
    for separator in ["", "one\ntwo\nthree\n"] {
        let pair = create_pair_with_memory(&format!("port=0\n{separator}host=0\nobsolete\n"));
        for round in 0..4 {
            let next = round + 1;
            replace_in_memory(&pair.original, &format!("port={round}"), &format!("port={next}"));
            replace_in_memory(&pair.copy, &format!("host={round}"), &format!("host={next}"));
            if round == 1 {
                replace_in_memory(&pair.original, "obsolete\n", "");
            }
            sync_concurrently(&pair);
        }
        let expected = format!("port=4\n{separator}host=4\n");
        assert_eq!(read_converged_memory(&pair), expected);
        assert_eq!(read_memory(&pair.original.locate_on(&pair.create_synced_machine())), expected);
    }
}

#[test]
fn keeps_appended_sections_contiguous_with_any_line_ending() {
    for (ending, is_terminated) in [("\n", true), ("\n", false), ("\r\n", true), ("\r\n", false)] {
        let format_file = |sections: &[&str]| {
            let text = format!("# Memory\n```\nls\n```\n{}", sections.concat());
            let text = if is_terminated { &text } else { text.trim_end() };
            text.replace('\n', ending)
        };
        let pair = create_pair_with_memory(&format_file(&[]));
        write_memory(&pair.original, &format_file(&[BUILD_SECTION]));
        write_memory(&pair.copy, &format_file(&[TEST_SECTION]));
        let merged = read_converged_memory(&pair);
        let orders = [[BUILD_SECTION, TEST_SECTION], [TEST_SECTION, BUILD_SECTION]];
        assert!(orders.iter().any(|order| format_file(order) == merged), "{merged:?}");
    }
}

#[test]
fn deduplicates_identical_addition() {
    let pair = create_pair_with_memory("# Memory\n");
    append_to_memory(&pair.original, &format!("{BUILD_SECTION}{TEST_SECTION}"));
    append_to_memory(&pair.copy, &format!("{BUILD_SECTION}\n## Deploy\n"));
    let merged = read_converged_memory(&pair);
    for section in [BUILD_SECTION, TEST_SECTION, "## Deploy"] {
        assert_eq!(merged.matches(section).count(), 1, "{merged}");
    }
}

#[test]
fn merges_edit_without_duplicates_after_store_loss() {
    let pair = create_pair_with_memory("# Memory\nport=1\nhost=a\n");
    replace_in_memory(&pair.original, "port=1", "port=2");
    pair.laptop.sync();
    pair.desktop.remove_directory(STATE);
    pair.desktop.remove_directory(STORE);
    append_to_memory(&pair.copy, "user=b\n");
    assert_eq!(read_converged_memory(&pair), "# Memory\nport=2\nhost=a\nuser=b\n");
}

#[test]
fn preserves_line_deletion_across_different_merge_orders() {
    for round in 0..4 {
        let pair = create_pair_with_memory(&format!("# Notes {round}\none\ntwo\nthree\n"));
        replace_in_memory(&pair.copy, "one\n", "from desktop\none\n");
        pair.desktop.sync();
        replace_in_memory(&pair.original, "one\n", "from laptop\none\n");
        pair.laptop.sync();
        replace_in_memory(&pair.original, "from desktop\n", "");
        replace_in_memory(&pair.copy, "two", "TWO");
        pair.desktop.sync();
        replace_in_memory(&pair.copy, "three", "THREE");
        assert_eq!(
            read_converged_memory(&pair),
            format!("# Notes {round}\nfrom laptop\none\nTWO\nTHREE\n")
        );
    }
}
