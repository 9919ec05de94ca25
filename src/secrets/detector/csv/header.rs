//! Parses the line around a credential's name as a row of CSV headings.
//!
//! The view does not distinguish the quotes of a JSON string from the quotes of the CSV in it, so
//! the headings are read outwards from the name.

use crate::secrets::detector::bytes::{count_leading, count_trailing, get_window};
use crate::secrets::detector::name::Name;

/// The maximum number of bytes that are read on each side of a name.
const MAX_HEADING_BYTES: usize = 512;
/// With spaces after the delimiters, a heading of more words is assumed to be part of a sentence.
const MAX_SPACED_HEADING_WORDS: usize = 3;

/// The position of a credential's column, and the syntax of its table.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Header {
    pub delimiter: u8,
    pub column_index: usize,
    /// Excludes the empty heading after a trailing delimiter.
    pub column_count: usize,
    /// Whether spaces follow the delimiters.
    pub is_spaced: bool,
    /// Whether the line may also be code or prose.
    pub is_ambiguous: bool,
}

impl Header {
    /// Parses the line of `name` as two or more headings, of which one ends with `name`. Returns
    /// the header and the offset of the line break after it.
    pub fn parse(text: &[u8], name: &Name, delimiter: u8) -> Option<(Self, usize)> {
        let is_quoted = text.get(name.range.end) == Some(&b'"');
        let heading_end = name.range.end + usize::from(is_quoted);
        let after = get_window(text, heading_end, MAX_HEADING_BYTES);
        let following = split_following_headings(after, delimiter)?;
        let end = heading_end + following.iter().map(|heading| heading.len() + 1).sum::<usize>();
        let before = &text[heading_end.saturating_sub(MAX_HEADING_BYTES)..heading_end];
        let mut headings = split_preceding_headings(before, delimiter)?;
        let column_index = headings.len() - 1;
        headings.extend(following);

        let has_trailing_delimiter = headings.last()?.trim_ascii().is_empty();
        if has_trailing_delimiter {
            headings.pop();
        }
        if headings.len() < 2 || headings.iter().any(|heading| is_code_fragment(heading)) {
            return None;
        }
        let is_spaced = headings[1..].iter().any(|heading| heading.starts_with(b" "));
        if is_spaced && (has_trailing_delimiter || is_code_or_sentence(&headings)) {
            return None;
        }
        let is_string_list = has_trailing_delimiter && is_quoted;
        let is_statement =
            text[end - 1] == b';' && delimiter != b';' || text[heading_end..end].contains(&b'=');
        let is_ambiguous = is_spaced || is_string_list || is_statement;
        let column_count = headings.len();
        Some((Self { delimiter, column_index, column_count, is_spaced, is_ambiguous }, end))
    }
}

fn is_in_quoted_heading(byte: &u8) -> bool {
    !matches!(byte, b'"' | b'\r' | b'\n')
}

/// Returns the headings in `after` with their quotes and leading spaces, if a line break ends them.
fn split_following_headings(after: &[u8], delimiter: u8) -> Option<Vec<&[u8]>> {
    let is_in_bare_heading = |byte: &u8| *byte != delimiter && is_in_quoted_heading(byte);
    let mut headings = Vec::new();
    let mut rest = after;
    while let Some(heading) = rest.strip_prefix(&[delimiter]) {
        let padding = count_leading(heading, heading.len(), |byte| *byte == b' ');
        rest = match &heading[padding..] {
            [b'"', content @ ..] => {
                let length = count_leading(content, content.len(), is_in_quoted_heading);
                content[length..].strip_prefix(b"\"")?
            }
            bare => &bare[count_leading(bare, bare.len(), is_in_bare_heading)..],
        };
        headings.push(&heading[..heading.len() - rest.len()]);
    }
    matches!(rest, [b'\n', ..] | [b'\r', b'\n', ..]).then_some(headings)
}

/// Returns the headings at the end of `before` in order, with their quotes and leading spaces.
fn split_preceding_headings(before: &[u8], delimiter: u8) -> Option<Vec<&[u8]>> {
    let is_in_bare_heading = |byte: &u8| *byte != delimiter && is_in_quoted_heading(byte);
    let mut headings = Vec::new();
    let mut rest = before;
    loop {
        let heading_start = match rest {
            [content @ .., b'"'] => {
                let length = count_trailing(content, content.len(), is_in_quoted_heading);
                match content[..content.len() - length].strip_suffix(b"\"") {
                    // The quote opens a JSON string that starts with an empty heading.
                    _ if !headings.is_empty() && is_json_key_separator(content, length) => {
                        rest.len()
                    }
                    Some(preceding) => {
                        let is_space = |byte: &u8| *byte == b' ';
                        preceding.len() - count_trailing(preceding, preceding.len(), is_space)
                    }
                    None => return None,
                }
            }
            _ => rest.len() - count_trailing(rest, rest.len(), is_in_bare_heading),
        };
        headings.push(&rest[heading_start..]);
        let Some(preceding) = rest[..heading_start].strip_suffix(&[delimiter]) else { break };
        rest = preceding;
    }
    headings.reverse();
    Some(headings)
}

/// Returns whether the last `length` bytes of `content` are the colon after a JSON key.
fn is_json_key_separator(content: &[u8], length: usize) -> bool {
    content[content.len() - length..].trim_ascii() == b":"
}

/// Returns whether `heading` has unbalanced brackets outside quotes, as `connect(user` does.
fn is_code_fragment(heading: &[u8]) -> bool {
    let count_bytes = |set: &[u8]| heading.iter().filter(|byte| set.contains(byte)).count();
    count_bytes(b"\"'`") == 0 && count_bytes(b"([{") != count_bytes(b")]}")
}

/// Returns whether `headings`, which have spaces after their delimiters, are indented or are prose.
fn is_code_or_sentence(headings: &[&[u8]]) -> bool {
    let is_indented = headings[0].first().is_some_and(u8::is_ascii_whitespace)
        && !headings[0].trim_ascii_start().first().is_some_and(u8::is_ascii_digit);
    let is_clause = |heading: &&[u8]| {
        let mut words = heading.trim_ascii().split(|byte| *byte == b' ');
        words.clone().count() > MAX_SPACED_HEADING_WORDS
            || words.any(|word| matches!(word, b"and" | b"or" | b"="))
    };
    is_indented || headings.iter().any(is_clause)
}
