//! Helpers that read and edit a session's `MEMORY.md`.

use super::agent::Agent::Claude;
use super::assert_contains;
use super::files::{append, read_text, write};
use super::pair::Pair;
use super::session::Session;

pub fn write_memory(session: &Session, text: &str) {
    write(&session.get_memory_path("MEMORY.md"), text);
}

#[track_caller]
pub fn read_memory(session: &Session) -> String {
    read_text(&session.get_memory_path("MEMORY.md"))
}

pub fn create_pair_with_memory(text: &str) -> Pair {
    let pair = Pair::create_unsynced(Claude);
    write_memory(&pair.original, text);
    pair.sync_laptop_to_desktop();
    assert_eq!(read_memory(&pair.copy), text);
    pair
}

#[track_caller]
pub fn replace_in_memory(session: &Session, old: &str, new: &str) {
    let text = read_memory(session);
    assert_contains(&text, old);
    write_memory(session, &text.replace(old, new));
}

pub fn append_to_memory(session: &Session, text: &str) {
    append(&session.get_memory_path("MEMORY.md"), text);
}

/// Syncs `pair`, asserts that both memory files are equal, and returns their text.
#[track_caller]
pub fn read_converged_memory(pair: &Pair) -> String {
    pair.sync_both_ways();
    assert_eq!(read_memory(&pair.original), read_memory(&pair.copy));
    pair.assert_idempotent();
    read_memory(&pair.copy)
}
