//! Splits a CSV row into fields. A row may end with the quote that closes a JSON string.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::header::Header;
use crate::secrets::detector::bytes::{count_leading, get_window};
use crate::secrets::detector::expression::compile_regex;

const MAX_ROW_BYTES: usize = 4096;

/// The text before a row. A bare field may itself start with a sign, or with digits and a hyphen.
static ROW_PREFIX: LazyLock<Regex> =
    LazyLock::new(|| compile_regex(r#"^(?:(?<prefix>{prefix})"| *\d+(?:→|[\t:|])|[\w./-]+:\d+:)"#));
static QUOTED_FIELD: LazyLock<Regex> = LazyLock::new(|| compile_regex(r#"^"(?:[^"]|"")*""#));
/// A quoted field at the end of a line, or else at the end of a JSON string.
static LAST_FIELD: LazyLock<Regex> = LazyLock::new(|| {
    compile_regex(r#"^(?:("(?:[^"]|"")*")(?:\r?\n|$)|("(?:[^"\n]|"")*?")"(?:[,}\]]|$))"#)
});
/// A line break, or the end of a JSON string.
static ROW_END: LazyLock<Regex> = LazyLock::new(|| compile_regex(r#"\n|"(?:[}\]]|, ?")"#));

/// Returns the start of the line after `offset`, unless a JSON string ends before that line.
pub fn find_next_row(text: &[u8], offset: usize) -> Option<usize> {
    let row_end = ROW_END.find_at(text, offset)?;
    (row_end.as_bytes() == b"\n").then_some(row_end.end())
}

/// Returns the one or more fields of the row at `start`, with their quotes and leading spaces.
pub fn split_fields(text: &[u8], start: usize, header: &Header) -> Vec<Range<usize>> {
    let row = get_window(text, start, MAX_ROW_BYTES);
    let mut offset = measure_row_prefix(row);
    let mut fields = Vec::new();
    loop {
        let is_last_column = fields.len() + 1 >= header.column_count;
        let padding = count_leading(&row[offset..], row.len(), |byte| *byte == b' ');
        let rest = &row[offset + padding..];
        let end = offset + padding + measure_field(rest, header.delimiter, is_last_column);
        fields.push(start + offset..start + end);
        if row.get(end) != Some(&header.delimiter) {
            return fields;
        }
        offset = end + 1;
    }
}

fn measure_row_prefix(row: &[u8]) -> usize {
    let Some(captures) = ROW_PREFIX.captures(row) else { return 0 };
    captures.name("prefix").unwrap_or_else(|| captures.get_match()).end()
}

/// Returns the length of the field at the start of `rest`, with its quotes.
fn measure_field(rest: &[u8], delimiter: u8, is_last_column: bool) -> usize {
    if !rest.starts_with(b"\"") {
        return measure_bare_field(rest, delimiter);
    }
    let measure_inner = || {
        let length = QUOTED_FIELD.find(rest)?.end();
        (rest.get(length) == Some(&delimiter)).then_some(length)
    };
    let measure_last = || {
        let captures = LAST_FIELD.captures(rest)?;
        Some(captures.get(1).or_else(|| captures.get(2))?.end())
    };
    let length = if is_last_column {
        measure_last().or_else(measure_inner)
    } else {
        measure_inner().or_else(measure_last)
    };
    // An unpaired quote closes the JSON string after an empty field.
    length.unwrap_or(0)
}

/// Returns the length of the unquoted field at the start of `rest`, including quotes inside a word.
fn measure_bare_field(rest: &[u8], delimiter: u8) -> usize {
    let is_field_end = |&index: &usize| match rest[index] {
        b'"' => !rest.get(index + 1).is_some_and(u8::is_ascii_alphanumeric),
        byte => byte == delimiter || byte == b'\r' || byte == b'\n',
    };
    (0..rest.len()).find(is_field_end).unwrap_or(rest.len())
}
