//! Finds a private key from either of its armor lines, since the other may be in another segment.
//!
//! A key's lines may be numbered, indented, quoted or part of a diff, so the search advances from
//! one long run of base64 to the next.

use std::ops::Range;

use memchr::memmem;

use super::bytes::{count_leading, count_trailing, get_window};
use crate::secrets::edit::Finding;

pub const KIND: &str = "private-key";
pub const KEYWORD: &str = "PRIVATE KEY";
const ARMOR_DASH_COUNT: usize = 5;
/// The maximum number of bytes of an armor label on each side of [`KEYWORD`].
const MAX_LABEL_BYTES: usize = 32;
/// The maximum distance between two lines of a key. It allows a `grep` prefix or PEM headers.
const MAX_GAP_BYTES: usize = 200;
/// A shorter run of base64 may be a word.
const MIN_LINE_BYTES: usize = 40;
/// The minimum length of a line that only white space separates from the armor or another line.
const MIN_BARE_LINE_BYTES: usize = 16;
/// Armor dashes and JSON key separators, which end the search in either direction.
const TERMINATORS: [&[u8]; 3] = [b"----", b"\":", b":\""];

/// A `BEGIN` or `END` line of a PEM block.
struct ArmorLine {
    range: Range<usize>,
    is_opening: bool,
}

/// Returns the parts of the key whose armor line contains `keyword`.
pub fn find_key_parts(text: &[u8], keyword: Range<usize>) -> Vec<Finding> {
    let Some(armor) = find_armor_line(text, keyword) else { return Vec::new() };
    let mut parts = if armor.is_opening {
        find_lines_after(text, armor.range.end)
    } else {
        find_lines_before(text, armor.range.start)
    };
    if parts.is_empty() {
        return Vec::new();
    }
    parts.push(armor.range);
    parts.sort_by_key(|part| part.start);
    let mut merged: Vec<Range<usize>> = Vec::new();
    for part in parts {
        match merged.last_mut() {
            // A quote may end a JSON string, so a gap that contains a quote is not redacted.
            Some(last) if !text[last.end..part.start].contains(&b'"') => last.end = part.end,
            _ => merged.push(part),
        }
    }
    Finding { range: 0..0, kind: KIND, continues: false }.split(merged).collect()
}

fn find_armor_line(text: &[u8], keyword: Range<usize>) -> Option<ArmorLine> {
    let is_in_label = |byte: &u8| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b' ');
    let is_dash = |byte: &u8| *byte == b'-';
    let start =
        keyword.start - count_trailing(&text[..keyword.start], MAX_LABEL_BYTES, is_in_label);
    let end = keyword.end + count_leading(&text[keyword.end..], MAX_LABEL_BYTES, is_in_label);
    let leading_dashes = count_trailing(&text[..start], ARMOR_DASH_COUNT, is_dash);
    let trailing_dashes = count_leading(&text[end..], ARMOR_DASH_COUNT, is_dash);
    let label = text[start..end].trim_ascii_start();
    let is_opening = label.starts_with(b"BEGIN ");
    let has_dashes = leading_dashes.min(trailing_dashes) >= ARMOR_DASH_COUNT - 1;
    let range = start - leading_dashes..end + trailing_dashes;
    (has_dashes && (is_opening || label.starts_with(b"END ")))
        .then_some(ArmorLine { range, is_opening })
}

/// Returns the key's lines after `offset`, including any closing armor line.
fn find_lines_after(text: &[u8], offset: usize) -> Vec<Range<usize>> {
    let mut lines: Vec<_> = find_base64_lines(text[offset..].iter())
        .into_iter()
        .map(|line| offset + line.start..offset + line.end)
        .collect();
    let Some(end) = lines.last().map(|last| last.end) else { return lines };
    if let Some(armor) = find_closing_armor(text, end) {
        lines.extend(find_short_lines(text, end..armor.start));
        lines.push(armor);
    } else if text.len() - end <= 2 * MAX_GAP_BYTES && is_one_line(text[end..].trim_ascii_end()) {
        // A part of a document may end with the key's last, short line.
        lines.extend(find_short_lines(text, end..text.len()));
    }
    lines
}

/// Returns the `END` line that closely follows `offset` in the same JSON field.
fn find_closing_armor(text: &[u8], offset: usize) -> Option<Range<usize>> {
    let window = get_window(text, offset, MAX_GAP_BYTES);
    let keyword_start = offset + memmem::find(window, KEYWORD.as_bytes())?;
    let armor = find_armor_line(text, keyword_start..keyword_start + KEYWORD.len())?;
    let gap = text.get(offset..armor.range.start)?;
    (!armor.is_opening && !has_json_key(gap)).then_some(armor.range)
}

/// Returns the key's lines before `offset`.
fn find_lines_before(text: &[u8], offset: usize) -> Vec<Range<usize>> {
    let mut lines: Vec<_> = find_base64_lines(text[..offset].iter().rev())
        .into_iter()
        .map(|line| offset - line.end..offset - line.start)
        .collect();
    match lines.first() {
        Some(last) => lines.extend(find_short_lines(text, last.end..offset)),
        // A part of a document may start with the key's last, short line.
        None if is_one_line(&text[..offset]) => lines.extend(find_short_lines(text, 0..offset)),
        None => {}
    }
    lines
}

/// Returns the consecutive long runs of base64 in `bytes`, as ranges of iteration indexes.
fn find_base64_lines<'a>(bytes: impl Iterator<Item = &'a u8>) -> Vec<Range<usize>> {
    let mut lines = Vec::new();
    let mut gap: Vec<u8> = Vec::new();
    let mut run = Vec::new();
    for (index, byte) in bytes.chain(b"\n").enumerate() {
        if is_key_byte(byte) {
            run.push(*byte);
            continue;
        }
        let is_bare = gap.iter().all(u8::is_ascii_whitespace);
        let min_length = if is_bare { MIN_BARE_LINE_BYTES } else { MIN_LINE_BYTES };
        if run.len() >= min_length && run.iter().any(u8::is_ascii_uppercase) {
            lines.push(index - run.len()..index);
            gap.clear();
            run.clear();
        }
        gap.append(&mut run);
        gap.push(*byte);
        let is_terminated = TERMINATORS.iter().any(|terminator| gap.ends_with(terminator));
        if gap.len() > MAX_GAP_BYTES || is_terminated {
            break;
        }
    }
    lines
}

/// Returns the runs of base64 in `range`, excluding line numbers and a diff's signs.
fn find_short_lines(text: &[u8], range: Range<usize>) -> Vec<Range<usize>> {
    let mut lines = Vec::new();
    let mut start = range.start;
    for run in text[range].split(|byte| !is_key_byte(byte)) {
        if run.len() >= 4 && run.iter().any(|byte| byte.is_ascii_uppercase() || *byte == b'=') {
            lines.push(start..start + run.len());
        }
        start += run.len() + 1;
    }
    lines
}

/// Returns whether `gap` is short, and has exactly one line break and no JSON key.
fn is_one_line(gap: &[u8]) -> bool {
    gap.len() <= MAX_GAP_BYTES && memchr::memchr_iter(b'\n', gap).count() == 1 && !has_json_key(gap)
}

fn has_json_key(gap: &[u8]) -> bool {
    memmem::find(gap, b"\":").is_some()
}

fn is_key_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=".contains(byte)
}
