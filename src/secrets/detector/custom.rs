//! Runs one of the manifest's `patterns`.

use regex::bytes::{Captures, Regex};

use super::expression::get_secret_range;
use crate::secrets::edit::Finding;

const KIND: &str = "custom";
const INITIAL_WINDOW_BYTES: usize = 256;

/// Returns the matches of `pattern` in `text`.
///
/// A pattern such as `pin=\S+` matches past the end of a JSON string into the record's next fields,
/// where only its first part can be replaced. The search therefore resumes at the first quote.
pub fn find_matches(pattern: &Regex, text: &[u8]) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut offset = 0;
    let mut matched_end = 0;
    while offset < text.len() {
        let Some(captures) = find_next_match(pattern, text, offset, matched_end) else { break };
        let whole = captures.get_match();
        let range = get_secret_range(&captures);
        let quote = memchr::memchr(b'"', &text[range.clone()]);
        let resume_offset = quote.map_or(range.end, |index| range.start + index);
        offset = resume_offset.max(whole.start() + 1);
        matched_end = matched_end.max(whole.end());
        findings.push(Finding { range, kind: KIND, continues: false });
    }
    findings
}

/// Returns the first match at or after `offset`. Text before `matched_end` is searched in windows
/// of doubling size, because a greedy pattern would rescan that text for each match.
fn find_next_match<'a>(
    pattern: &Regex,
    text: &'a [u8],
    offset: usize,
    matched_end: usize,
) -> Option<Captures<'a>> {
    let mut window_bytes = INITIAL_WINDOW_BYTES;
    while offset + window_bytes < matched_end {
        let window = &text[..offset + window_bytes];
        if let Some(captures) = pattern.captures_at(window, offset) {
            let range = get_secret_range(&captures);
            let is_complete = range.end < window.len() || text[range].contains(&b'"');
            let is_near_start = captures.get_match().start() < offset + window_bytes / 2;
            if is_complete && is_near_start {
                return Some(captures);
            }
        }
        window_bytes *= 2;
    }
    pattern.captures_at(text, offset)
}
