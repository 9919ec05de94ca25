//! Tests that a machine keeps a document's secrets when it receives an edit of the redacted copy.

use std::path::PathBuf;

use crate::secrets::{MARKER, create_key_lines, create_token};
use crate::support::agent::Agent::Claude;
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::files::{append, assert_bytes, read_text, write};
use crate::support::machine::{Machine, STATE, STORE};
use crate::support::pair::Pair;

/// Returns a laptop whose memory file contains `text`, a desktop with the redacted copy, and the
/// path of the file on each machine.
fn create_synced_memory(text: &str) -> (TestEnvironment, [Machine; 2], [PathBuf; 2]) {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", "first");
    let files = [
        session.get_memory_path("MEMORY.md"),
        session.locate_on(&desktop).get_memory_path("MEMORY.md"),
    ];
    write(&files[0], text);
    sync_all(&[&laptop, &desktop]);
    assert!(read_text(&files[1]).contains(MARKER));
    (test_env, [laptop, desktop], files)
}

#[test]
fn keeps_secrets_after_edit_on_other_machine() {
    let key = create_key_lines().join("\n");
    let kept = format!("staging:\n{}\n{key}", create_token(2));
    let (test_env, [laptop, desktop], [laptop_memory, desktop_memory]) =
        create_synced_memory(&format!("live:\n{}\n{kept}", create_token(1)));
    write(
        &desktop_memory,
        read_text(&desktop_memory).replace(&format!("live:\n{MARKER}\n"), "") + "\nmore\n",
    );
    sync_all(&[&desktop, &laptop]);
    assert_bytes(&laptop_memory, format!("{kept}\nmore\n"));
    assert!(!test_env.get_remote().contains_text("ghp_"));
    test_env.assert_idempotent(&[&laptop, &desktop]);
}

#[test]
fn merges_edits_of_both_machines_around_secret() {
    let (test_env, [laptop, desktop], [laptop_memory, desktop_memory]) =
        create_synced_memory(&format!("{}\n", create_token(1)));
    write(&laptop_memory, format!("above\n{}\n", create_token(1)));
    append(&desktop_memory, "below\n");
    sync_all(&[&laptop, &desktop]);
    assert_bytes(&laptop_memory, format!("above\n{}\nbelow\n", create_token(1)));
    assert_bytes(&desktop_memory, format!("above\n{MARKER}\nbelow\n"));
    test_env.assert_idempotent(&[&laptop, &desktop]);
}

#[test]
fn keeps_secret_once_after_state_and_store_are_deleted() {
    let text = format!("one\n{}\ntwo\n", create_token(1));
    let (test_env, [laptop, desktop], [laptop_memory, desktop_memory]) =
        create_synced_memory(&text);
    for machine in [&desktop, &laptop] {
        machine.remove_directory(STATE);
        machine.remove_directory(STORE);
        sync_all(&[machine, &laptop, &desktop]);
        assert_bytes(&laptop_memory, &text);
        assert_bytes(&desktop_memory, text.replace(&create_token(1), MARKER));
    }
    test_env.assert_idempotent(&[&laptop, &desktop]);
}

#[test]
fn keeps_repeated_value_in_original_file() {
    let value = "Zk8qLm2Vx9Tr4Wn7";
    let text =
        format!("one\nDB_PASSWORD={value}\n\nadmin console takes {value}\n\n{value}\n\ntwo\n");
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", "first");
    let [laptop_memory, desktop_memory] = [
        session.get_memory_path("MEMORY.md"),
        session.locate_on(&desktop).get_memory_path("MEMORY.md"),
    ];
    write(&laptop_memory, &text);
    write(&session.get_memory_path("other.md"), format!("login with {value}\n"));
    sync_all(&[&laptop, &desktop]);

    let mut expected = text;
    for round in 0..3 {
        append(&desktop_memory, format!("desktop {round}\n"));
        append(&session.locate_on(&desktop).get_memory_path("other.md"), "more\n");
        expected += &format!("desktop {round}\n");
        if round == 1 {
            write(&laptop_memory, read_text(&laptop_memory).replace("one", "ONE"));
            expected = expected.replace("one", "ONE");
        }
        sync_all(&[&desktop, &laptop]);
        assert_bytes(&laptop_memory, &expected);
    }
    assert_bytes(
        &session.get_memory_path("other.md"),
        format!("login with {value}\nmore\nmore\nmore\n"),
    );
    assert!(!test_env.get_remote().contains_text(value));
    test_env.assert_idempotent(&[&laptop, &desktop]);
}

#[test]
fn keeps_original_line_that_removed_pattern_redacted() {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", "first");
    let [laptop_memory, desktop_memory] = [
        session.get_memory_path("MEMORY.md"),
        session.locate_on(&desktop).get_memory_path("MEMORY.md"),
    ];
    laptop.configure("secrets: { patterns: ['String!'] }");
    write(&laptop_memory, "one\nfield: String!\n");
    sync_all(&[&laptop, &desktop]);
    assert!(!read_text(&desktop_memory).contains("String!"));
    laptop.configure("");
    append(&desktop_memory, "two\n");
    sync_all(&[&desktop, &laptop]);
    assert_bytes(&laptop_memory, "one\nfield: String!\ntwo\n");
    test_env.assert_idempotent(&[&laptop, &desktop]);
}

#[test]
fn keeps_secret_that_other_machine_inserted() {
    let (test_env, [laptop, desktop], [laptop_memory, desktop_memory]) =
        create_synced_memory(&format!("{}\nuse TBD\n", create_token(1)));
    write(&desktop_memory, read_text(&desktop_memory).replace("TBD", &create_token(2)));
    sync_all(&[&desktop, &laptop]);
    append(&laptop_memory, "more\n");
    sync_all(&[&laptop, &desktop]);
    assert_bytes(&laptop_memory, format!("{}\nuse {MARKER}\nmore\n", create_token(1)));
    assert_bytes(&desktop_memory, format!("{MARKER}\nuse {}\nmore\n", create_token(2)));
    test_env.assert_idempotent(&[&laptop, &desktop]);
}

#[test]
fn deleted_secret_does_not_return_as_marker() {
    let pair = Pair::create_unsynced(Claude);
    let [laptop_memory, desktop_memory] =
        [&pair.original, &pair.copy].map(|session| session.get_memory_path("MEMORY.md"));
    write(&laptop_memory, "one\nDB_PASSWORD=Summer2026!\ntwo\nthree\n");
    pair.sync_laptop_to_desktop();
    write(&desktop_memory, read_text(&desktop_memory) + "four\n");
    write(&laptop_memory, "one\ntwo\nthree\n");
    pair.sync_both_ways();
    for memory in [&laptop_memory, &desktop_memory] {
        assert_eq!(read_text(memory), "one\ntwo\nthree\nfour\n");
    }
}
