//! Reads the rows below a CSV header, and selects the secrets in the credential's column.

use std::collections::HashMap;
use std::ops::Range;

use super::header::Header;
use super::row::{find_next_row, split_fields};
use crate::secrets::detector::name::{Class, Name};
use crate::secrets::detector::{tables, value};

/// A table ends after more consecutive blank or irregular rows than this.
const MAX_SKIPPED_ROWS: usize = 3;

/// Prevents reading a column twice, which keeps the search linear.
#[derive(Default)]
pub struct CsvSearch {
    /// The offset up to which each column was read, by header and class of the heading.
    column_ends: HashMap<(Header, Class), usize>,
}

enum RowKind {
    /// A row with one field for each heading.
    Regular,
    /// A row with missing or additional fields.
    Irregular,
    /// A blank line, or a line of code or prose.
    Text,
    /// The header of the next table.
    NextHeader,
}

/// A column whose heading is `name`.
struct Column<'a> {
    text: &'a [u8],
    name: &'a Name,
    header: Header,
}

impl CsvSearch {
    /// Returns the ranges of the secrets below `name`, if it is the heading of a column.
    pub fn find_column_values(&mut self, text: &[u8], name: &Name) -> Vec<Range<usize>> {
        if name.class < Class::Token {
            return Vec::new();
        }
        let parsed = Header::parse(text, name, b',').or_else(|| Header::parse(text, name, b';'));
        let Some((header, header_end)) = parsed else { return Vec::new() };
        let column_end = self.column_ends.entry((header, name.class)).or_default();
        if name.range.start < *column_end {
            return Vec::new();
        }
        let (secrets, table_end) = Column { text, name, header }.read_rows(header_end);
        *column_end = table_end;
        secrets
    }
}

impl Column<'_> {
    /// Returns the secrets in the rows after `header_end`, and the end of the last regular row.
    fn read_rows(&self, header_end: usize) -> (Vec<Range<usize>>, usize) {
        let mut secrets = Vec::new();
        // Irregular rows may belong to another table, until a regular row follows them.
        let mut unconfirmed_secrets = Vec::new();
        let mut irregular_count = 0;
        let mut skipped_count = 0;
        let mut table_end = header_end;
        let mut row_end = header_end;
        while skipped_count <= MAX_SKIPPED_ROWS
            && let Some(row_start) = find_next_row(self.text, row_end)
        {
            let fields = split_fields(self.text, row_start, &self.header);
            row_end = fields[fields.len() - 1].end;
            match self.classify_row(&fields, skipped_count > 0) {
                RowKind::NextHeader => break,
                RowKind::Text => skipped_count += 1,
                RowKind::Irregular => {
                    if skipped_count == irregular_count {
                        unconfirmed_secrets.extend(self.find_shifted_secret(&fields));
                    }
                    irregular_count += 1;
                    skipped_count += 1;
                }
                RowKind::Regular => {
                    secrets.append(&mut unconfirmed_secrets);
                    let field = fields[self.header.column_index].clone();
                    secrets.extend(self.select_secret(field, self.header.is_ambiguous));
                    irregular_count = 0;
                    skipped_count = 0;
                    table_end = row_end;
                }
            }
        }
        // A single irregular row cannot be another table, which would have a header and a row.
        if irregular_count == 1 {
            secrets.append(&mut unconfirmed_secrets);
        }
        (secrets, table_end)
    }

    /// Classifies the row with `fields`. `follows_gap` is set after a blank or irregular row.
    fn classify_row(&self, fields: &[Range<usize>], follows_gap: bool) -> RowKind {
        let mut cells: Vec<_> = fields.iter().map(|field| &self.text[field.clone()]).collect();
        if cells.len() == 1 {
            return RowKind::Text;
        }
        if cells.len() > self.header.column_count && cells[cells.len() - 1].trim_ascii().is_empty()
        {
            cells.pop();
        }
        let is_spaced = cells[1..].iter().all(|cell| cell.starts_with(b" "));
        if follows_gap && is_spaced && !self.header.is_spaced {
            return RowKind::Text;
        }
        if cells.len() != self.header.column_count {
            return RowKind::Irregular;
        }
        if self.is_next_header(&cells, follows_gap) {
            RowKind::NextHeader
        } else {
            RowKind::Regular
        }
    }

    /// Returns whether `cells` are only words, and either follow a gap or name a credential in
    /// another column.
    fn is_next_header(&self, cells: &[&[u8]], follows_gap: bool) -> bool {
        let is_in_heading = |byte: &u8| byte.is_ascii_alphabetic() || b" _-\"".contains(byte);
        let is_heading = |cell: &&[u8]| {
            cell.iter().all(is_in_heading)
                && cell.iter().any(u8::is_ascii_alphabetic)
                && !value::is_non_word_value(cell)
        };
        let mut indexed_cells = cells.iter().enumerate();
        let is_other_credential = |(index, cell): (usize, &&[u8])| {
            index != self.header.column_index && is_credential_heading(cell)
        };
        cells.iter().all(is_heading) && (follows_gap || indexed_cells.any(is_other_credential))
    }

    /// Returns the first secret among the `fields` to which additional delimiters may have shifted
    /// this column.
    fn find_shifted_secret(&self, fields: &[Range<usize>]) -> Option<Range<usize>> {
        let extra_count = fields.len().saturating_sub(self.header.column_count);
        let candidates = fields.iter().skip(self.header.column_index).take(extra_count + 1);
        candidates
            .filter(|field| self.header.is_spaced || self.text.get(field.start) != Some(&b' '))
            .find_map(|field| self.select_secret(field.clone(), true))
    }

    /// Returns the content of `field` if it is a secret. If `is_ambiguous` is set, the row may be
    /// code or prose, so content that resembles an identifier is rejected.
    fn select_secret(&self, field: Range<usize>, is_ambiguous: bool) -> Option<Range<usize>> {
        let padded = &self.text[field.clone()];
        let start = field.end - padded.trim_ascii_start().len();
        let end = start + padded.trim_ascii().len();
        let is_quoted = matches!(self.text[start..end], [b'"', .., b'"']);
        let content =
            if is_quoted { start + 1..end - 1 } else { value::trim_prose(self.text, start..end) };
        let bytes = &self.text[content.clone()];
        let is_secret = if is_ambiguous {
            is_non_identifier_value(bytes) && tables::is_secret_cell(self.name, bytes)
        } else {
            is_quoted && self.is_password_column() && value::is_string_password(bytes)
                || tables::is_secret_cell(self.name, bytes)
        };
        is_secret.then_some(content)
    }

    /// Returns whether the heading ends with `password`. A column `pass` may hold test results.
    fn is_password_column(&self) -> bool {
        let heading = self.text[self.name.range.clone()].to_ascii_lowercase();
        self.name.class == Class::Password && heading.ends_with(b"password")
    }
}

fn is_credential_heading(cell: &[u8]) -> bool {
    let heading = &cell[value::trim_prose(cell, 0..cell.len())];
    let is_specific = |name: Name| name.class >= Class::Secret && !name.has_suffix;
    heading.trim_ascii().eq_ignore_ascii_case(b"token")
        || Name::parse_isolated(heading).is_some_and(is_specific)
}

/// Returns whether `bytes` is random, has a symbol, or is capitalized and has a digit.
fn is_non_identifier_value(bytes: &[u8]) -> bool {
    let is_capitalized = bytes.first().is_some_and(u8::is_ascii_uppercase);
    value::is_non_word_value(bytes)
        || value::has_symbol(bytes) && value::has_digit(bytes)
        || is_capitalized && value::has_mixed_case_and_digits(bytes)
}
