//! Lines of a memory file keep their bytes on every machine while other lines are edited.

use crate::support::agent::Agent::Claude;
use crate::support::assert_contains;
use crate::support::environment::sync_all;
use crate::support::machine::STATE;
use crate::support::memory::{append_to_memory, read_memory, replace_in_memory, write_memory};
use crate::support::pair::Pair;
use crate::support::session::Session;

/// Edits other lines on each machine in turn and then concurrently, and asserts that the text that
/// each machine had at the start is unchanged after every step.
fn assert_lines_survive_edits(pair: &Pair) {
    let server = pair.create_synced_machine();
    let sessions: [&Session; 3] = [&pair.original, &pair.copy, &pair.original.locate_on(&server)];
    let expected_texts = sessions.map(read_memory);
    let editors_by_step: [&[usize]; 6] = [&[1], &[1], &[0], &[0, 1], &[0, 1, 2], &[1]];
    for (step, editors) in editors_by_step.into_iter().enumerate() {
        for &editor in editors {
            append_to_memory(sessions[editor], &format!("- note {step} from {editor}\n"));
        }
        if step == 3 {
            pair.desktop.remove_directory(STATE);
        }
        sync_all(&[&pair.laptop, &pair.desktop, &server]);
        for (session, expected) in sessions.iter().zip(&expected_texts) {
            let text = read_memory(session);
            assert!(text.starts_with(expected), "step {step}: expected {expected:?} in {text:?}");
        }
    }
    pair.assert_idempotent();
    pair.laptop.run(&["verify"], 0);
}

#[test]
fn preserves_literal_path_of_other_home() {
    for desktop_manifest in ["", "canonicalization: { level: paths }"] {
        let pair = Pair::create_unsynced(Claude);
        pair.desktop.configure(desktop_manifest);
        let literal = pair.desktop.format_path("data");
        write_memory(&pair.original, &format!("{literal}\n{}\n", pair.laptop.format_path("data")));
        pair.sync_laptop_to_desktop();
        assert_eq!(read_memory(&pair.copy), format!("{literal}\n{literal}\n"));
        assert_lines_survive_edits(&pair);
    }
}

#[test]
fn preserves_literal_path_of_other_token_directory() {
    for desktop_level in ["text", "paths"] {
        let pair = Pair::create_unsynced(Claude);
        pair.laptop.configure("tokens: { DATA: /mnt/a }");
        let level = format!("canonicalization: {{ level: {desktop_level} }}");
        pair.desktop.configure(&format!("tokens: {{ DATA: /srv/b }}\n{level}"));
        write_memory(&pair.original, "literal /srv/b/x\nmapped /mnt/a/y\n");
        pair.sync_laptop_to_desktop();
        assert_eq!(read_memory(&pair.copy), "literal /srv/b/x\nmapped /srv/b/y\n");
        assert_lines_survive_edits(&pair);
    }
}

#[test]
fn preserves_moved_line_and_maps_edited_line() {
    let pair = Pair::create_unsynced(Claude);
    let literal = format!("{}\n", pair.desktop.format_path("data"));
    write_memory(&pair.original, &format!("{literal}one\ntwo\nthree\n"));
    pair.sync_laptop_to_desktop();
    replace_in_memory(&pair.copy, &literal, "");
    append_to_memory(&pair.copy, &literal);
    replace_in_memory(&pair.copy, "two", &pair.desktop.format_path("two"));
    pair.sync_both_ways();
    assert_eq!(
        read_memory(&pair.original),
        format!("one\n{}\nthree\n{literal}", pair.laptop.format_path("two"))
    );
}

#[test]
fn keeps_inherited_lines_aligned_after_private_key_redaction() {
    let pair = Pair::create_unsynced(Claude);
    pair.laptop.configure("tokens: { DATA: /mnt/a }");
    pair.desktop.configure("tokens: { DATA: /srv/b }");
    write_memory(&pair.original, "literal /srv/b/x\n");
    pair.sync_laptop_to_desktop();
    let key_body = format!("{}\n", "b3BlbnNzaC1rZXktdjEA".repeat(3)).repeat(4);
    let label = "OPENSSH PRIVATE KEY";
    let key = format!("-----BEGIN {label}-----\n{key_body}-----END {label}-----\n");
    write_memory(&pair.copy, &format!("{key}mapped /srv/b/y\nliteral /srv/b/x\n"));
    pair.sync_both_ways();
    assert_contains(&read_memory(&pair.original), "[REDACTED:");
    assert_contains(&read_memory(&pair.original), "mapped /mnt/a/y\nliteral /srv/b/x\n");
}
