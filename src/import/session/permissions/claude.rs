//! Resets the permission mode and the worktree that Claude Code restores from a transcript.
//!
//! The records are scanned, because Claude Code accepts JSON that serde rejects.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::json;

use crate::canonical::Record;

/// Matches the keys of the settings, and an escaped letter that could be part of one.
static SETTING_KEY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"permissionMode|worktreeSession|\\u00[4-7]").expect("the expression is valid")
});

/// Returns the replacement for `line`, or `None` if it grants no permission.
pub fn restrict_line(line: &[u8]) -> Option<Vec<u8>> {
    let record = Record::scan_unprotected(line);
    if !record.is_complete_json() {
        // Claude Code could recover a record from a part of a damaged line.
        return SETTING_KEY.is_match(line).then(|| b"{}\n".to_vec());
    }
    clear_worktree(&record).or_else(|| reset_permission_mode(&record))
}

/// Returns a `worktree-state` record without a worktree, because Claude Code can delete the
/// directory in `worktreePath`.
fn clear_worktree(record: &Record) -> Option<Vec<u8>> {
    let is_worktree_state = locate_strings(record, "type")
        .any(|range| record.decode_string(&range).as_deref() == Some("worktree-state"));
    if !is_worktree_state || record.list_strings().all(|field| field.depth == 1) {
        return None;
    }
    let session_id = record.get_text("sessionId");
    let cleared =
        json!({ "type": "worktree-state", "worktreeSession": null, "sessionId": session_id });
    Some(format!("{cleared}\n").into_bytes())
}

/// Replaces each `permissionMode` that grants more than `default`, and keeps all other bytes.
fn reset_permission_mode(record: &Record) -> Option<Vec<u8>> {
    let line = record.bytes();
    let mut restricted_line = Vec::new();
    let mut start = 0;
    for range in locate_strings(record, "permissionMode") {
        if !matches!(&line[range.clone()], b"default" | b"plan") {
            restricted_line.extend_from_slice(&line[start..range.start]);
            restricted_line.extend_from_slice(b"default");
            start = range.end;
        }
    }
    (start > 0).then(|| [&restricted_line, &line[start..]].concat())
}

/// Returns the ranges of the strings at the top-level `key`, which may be repeated or have escapes.
fn locate_strings(record: &Record, key: &str) -> impl Iterator<Item = Range<usize>> {
    let values = record.list_strings().filter(|field| field.depth == 1 && field.key != field.range);
    values
        .filter(move |field| {
            !field.key.is_empty() && record.decode_string(&field.key).as_deref() == Some(key)
        })
        .map(|field| field.range)
}
