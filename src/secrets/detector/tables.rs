//! Finds the values of a column whose heading names a credential, in a table or an SQL `INSERT`.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::bytes::{count_leading, count_trailing, get_window};
use super::expression::compile_regex;
use super::name::{Class, Name};
use super::value;

const MAX_ROW_BYTES: usize = 400;
/// The vertical line of a table that is drawn with box characters.
const BOX_LINE: &[u8] = "│".as_bytes();
/// The byte of [`BOX_LINE`] that serves as the delimiter.
const BOX_DELIMITER: u8 = BOX_LINE[2];
const MIN_TOKEN_BYTES: usize = 16;

/// The rest of an `INSERT` statement's column list, up to its first row.
static INSERT_COLUMNS: LazyLock<Regex> = LazyLock::new(|| {
    compile_regex(r#"^[\w"`\], ]*\)(?:\s|{newline})*(?i:values)(?:\s|{newline})*\("#)
});
/// One value of a row of an `INSERT` statement, with the separator after it.
static INSERT_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    compile_regex(
        r"^\s*(?:'(?<string>(?:[^']|'')*)'|[\w.:-]+(?:\([^()]*\))?|\w+\('(?<argument>[^']*)'[^\n]*?\)\)?)\s*(?:,|(?<row_end>\),(?:\s|{newline})*\()|(?<end>\)))",
    )
});

/// Prevents reading a column twice, which keeps the search linear.
#[derive(Default)]
pub struct TableSearch {
    /// The offset up to which each column was read, by delimiter and column index.
    column_ends: HashMap<(u8, usize), usize>,
}

impl TableSearch {
    /// Returns the ranges of the secrets below `name`, if it is the heading of a column.
    pub fn find_column_values(&mut self, text: &[u8], name: &Name) -> Vec<Range<usize>> {
        if name.class < Class::Token {
            return Vec::new();
        }
        let mut cells = self.find_table_cells(text, name).unwrap_or_default();
        cells.extend(self.find_aligned_cells(text, name).unwrap_or_default());
        cells.extend(find_inserted_values(text, name).unwrap_or_default());
        cells.retain(|cell| is_secret_cell(name, &text[cell.clone()]));
        cells
    }

    /// Returns the cells below `name` in a table that `|`, `│` or tabs delimit.
    fn find_table_cells(&mut self, text: &[u8], name: &Name) -> Option<Vec<Range<usize>>> {
        let delimiter = find_delimiter(text, name)?;
        let is_in_row = |byte: &u8| !b"\n\"".contains(byte);
        let before_length = count_trailing(&text[..name.range.start], MAX_ROW_BYTES, is_in_row);
        let heading_start = name.range.start - before_length;
        let mut row_end =
            name.range.end + count_leading(&text[name.range.end..], MAX_ROW_BYTES, is_in_row);
        let count_delimiters = |row: &[u8]| memchr::memchr_iter(delimiter, row).count();
        let column = count_delimiters(&text[heading_start..name.range.start]);
        let delimiter_count = count_delimiters(&text[heading_start..row_end]);
        let column_end = self.column_ends.entry((delimiter, column)).or_default();
        if name.range.start < *column_end {
            return None;
        }
        let mut cells = Vec::new();
        while text.get(row_end) == Some(&b'\n') {
            let row_start = row_end + 1;
            row_end = row_start + count_leading(&text[row_start..], MAX_ROW_BYTES, is_in_row);
            let row = &text[row_start..row_end];
            if count_delimiters(row) == delimiter_count {
                cells.push(find_cell(text, row_start..row_end, delimiter, column));
                *column_end = row_end;
            } else if !cells.is_empty() || !is_rule_line(row) {
                break;
            }
        }
        Some(cells)
    }

    /// Returns the ranges of the cells in the column of `name`, in a space-aligned table.
    fn find_aligned_cells(&mut self, text: &[u8], name: &Name) -> Option<Vec<Range<usize>>> {
        let before = &text[..name.range.start];
        let after = &text[name.range.end..];
        let is_heading = matches!(after, [b' ', b' ', ..] | [b'\r' | b'\n', ..])
            && before.ends_with(b"  ")
            && text[name.range.start].is_ascii_uppercase();
        if !is_heading {
            return None;
        }
        let is_in_row = |byte: &u8| !b"\n\"".contains(byte);
        let column = count_trailing(before, MAX_ROW_BYTES, is_in_row);
        let column_end = self.column_ends.entry((b' ', column)).or_default();
        if name.range.start < *column_end || before[before.len() - column..].trim_ascii().is_empty()
        {
            return None;
        }
        let mut cells = Vec::new();
        let mut row_end = name.range.end + count_leading(after, MAX_ROW_BYTES, is_in_row);
        while text.get(row_end) == Some(&b'\n') {
            let row_start = row_end + 1;
            row_end = row_start + count_leading(&text[row_start..], MAX_ROW_BYTES, is_in_row);
            let Some((left, right)) = text[row_start..row_end].split_at_checked(column) else {
                break;
            };
            if !left.ends_with(b"  ") {
                break;
            }
            let start = row_start + column;
            cells.push(start..start + count_leading(right, MAX_ROW_BYTES, u8::is_ascii_graphic));
            *column_end = row_end;
        }
        Some(cells)
    }
}

/// Returns whether `content` is a secret in a column with the heading `name`.
pub fn is_secret_cell(name: &Name, content: &[u8]) -> bool {
    match name.class {
        Class::Password => value::is_prose_password(content),
        _ if name.may_name_currency() && value::is_blockchain_address(content) => false,
        _ => content.len() >= MIN_TOKEN_BYTES && value::is_token(content),
    }
}

/// Returns whether `row` is the horizontal line below a table's headings.
fn is_rule_line(row: &[u8]) -> bool {
    ["--", "-+", "┤", "┩", "╡"].iter().any(|end| row.ends_with(end.as_bytes()))
}

/// Returns the delimiter next to `name`, if the name ends a cell.
fn find_delimiter(text: &[u8], name: &Name) -> Option<u8> {
    let is_padding = |byte: &u8| b" *`\r".contains(byte);
    let after = &text[name.range.end..];
    let mut after = &after[count_leading(after, MAX_ROW_BYTES, is_padding)..];
    if after.starts_with(BOX_LINE) {
        return Some(BOX_DELIMITER);
    }
    // A comment in parentheses may end the heading.
    if after.starts_with(b"(") {
        let comment_length = count_leading(after, MAX_ROW_BYTES, |byte| !b")\n".contains(byte));
        after = after[comment_length..].strip_prefix(b") ")?;
    }
    let next = *after.first()?;
    let before = &text[..name.range.start];
    let padding = count_trailing(before, MAX_ROW_BYTES, is_padding);
    let previous = before[..before.len() - padding].last().copied();
    match (previous, next) {
        (_, b'|') | (Some(b'|'), b'\n') => Some(b'|'),
        (Some(b'\t'), b'\t' | b'\n') => Some(b'\t'),
        _ => None,
    }
}

/// Returns the content of the cell with the index `column` in `row`.
fn find_cell(text: &[u8], row: Range<usize>, delimiter: u8, column: usize) -> Range<usize> {
    let mut cells = text[row.clone()].split(|byte| *byte == delimiter);
    let offset: usize = cells.by_ref().take(column).map(|cell| cell.len() + 1).sum();
    let cell = cells.next().unwrap_or_default();
    let cell = cell.strip_suffix(&BOX_LINE[..2]).unwrap_or(cell);
    let start = row.start + offset + cell.len() - cell.trim_ascii_start().len();
    value::trim_prose(text, start..start + cell.trim_ascii().len())
}

/// Returns the strings that an `INSERT` statement inserts into the column `name`.
fn find_inserted_values(text: &[u8], name: &Name) -> Option<Vec<Range<usize>>> {
    let rest = get_window(text, name.range.end, MAX_ROW_BYTES);
    if !matches!(rest, [b',' | b')', ..] | [b'"' | b'`' | b']', b',' | b')', ..]) {
        return None;
    }
    let mut offset = name.range.end + INSERT_COLUMNS.find(rest)?.end();
    let before = &text[..name.range.start];
    let list_length = count_trailing(before, MAX_ROW_BYTES, |byte| *byte != b'(');
    let column = memchr::memchr_iter(b',', &before[before.len() - list_length..]).count();
    let mut strings = Vec::new();
    let mut index = 0;
    while let Some(captures) = INSERT_VALUE.captures(get_window(text, offset, MAX_ROW_BYTES)) {
        let string = captures.name("string").or_else(|| captures.name("argument"));
        if let Some(string) = string.filter(|_| index == column) {
            strings.push(offset + string.start()..offset + string.end());
        }
        if captures.name("end").is_some() {
            break;
        }
        index = if captures.name("row_end").is_some() { 0 } else { index + 1 };
        offset += captures.get_match().end();
    }
    Some(strings)
}
