//! Finds a vendor's token that a terminal has wrapped onto further lines.

use std::ops::Range;

use memchr::memmem;

use super::bytes::{count_leading, count_trailing};
use super::expression::get_secret_range;
use super::randomness::{is_random, split_words};
use super::rules::{RULES, Rule, Start};
use super::validator::Validator;
use super::value;

/// A shorter line is assumed not to be wrapped.
const MIN_LINE_BYTES: usize = 60;
const MAX_LINE_BYTES: usize = 400;
const MAX_INDENT_BYTES: usize = 40;
const MAX_CONTINUATION_LINES: usize = 16;
/// A shorter word after a complete token is indistinguishable from an abbreviation.
const MIN_REMAINDER_BYTES: usize = 6;
/// The minimum length of a remainder after a token that has exactly its rule's minimum length.
/// Most vendors issue tokens of that length, so such a token is usually complete.
const MIN_LONG_REMAINDER_BYTES: usize = 32;
/// The maximum length of a vendor's prefix. If a line wraps inside a prefix, the token continues
/// for more than this many bytes on the next line.
const MAX_PREFIX_BYTES: usize = 16;
const MIN_WORD_BYTES: usize = 4;

/// A line break that may be inside a vendor's prefix.
pub struct SplitPrefix {
    /// The offset of the word before the line break.
    pub start: usize,
    pub head_length: usize,
    /// The word before the line break, joined with the start of the next line.
    pub joined: Vec<u8>,
}

/// Returns each line break in `text` that is between a short word and a long random word.
pub fn find_split_prefixes(text: &[u8]) -> Vec<SplitPrefix> {
    let mut prefixes = Vec::new();
    let mut line_start = 0;
    while let Some(window) = text.get(line_start..line_start + MIN_LINE_BYTES) {
        // Most lines are too short to be wrapped, and one search skips several of them.
        if let Some(last_break) = memchr::memrchr(b'\n', window) {
            line_start += last_break + 1;
            continue;
        }
        let window_end = line_start + MIN_LINE_BYTES;
        let Some(rest_length) = memchr::memchr(b'\n', &text[window_end..]) else { break };
        let line_break = window_end + rest_length;
        prefixes.extend(parse_split_prefix(text, line_break));
        line_start = line_break + 1;
    }
    prefixes
}

fn parse_split_prefix(text: &[u8], line_break: usize) -> Option<SplitPrefix> {
    let line = text[..line_break].strip_suffix(b"\r").unwrap_or(&text[..line_break]);
    let head_length = count_trailing(line, MAX_PREFIX_BYTES, is_in_word);
    if head_length == 0 || head_length == MAX_PREFIX_BYTES {
        return None;
    }
    let continuation = &text[find_continuation(text, line.len())?];
    if continuation.len() <= MAX_PREFIX_BYTES || !is_random(continuation) {
        return None;
    }
    let start = line.len() - head_length;
    let joined = [&line[start..], &continuation[..MAX_PREFIX_BYTES]].concat();
    Some(SplitPrefix { start, head_length, joined })
}

/// Returns the part of a wrapped token at `start` that `rule` does not match in `text`: the
/// remainder if the first line matches, and otherwise the whole token.
pub fn find_wrapped_part(rule: &Rule, text: &[u8], start: usize) -> Option<Range<usize>> {
    if !matches!(rule.validator, Validator::Shape) {
        return None;
    }
    let head = &text[start..start + count_leading(&text[start..], MAX_LINE_BYTES, is_in_token)];
    let lines = find_continuation_lines(text, start + head.len());
    let remainder_start = lines.first()?.start;
    let mut joined = head.to_vec();
    for line in &lines {
        joined.extend_from_slice(&text[line.clone()]);
    }

    let regex = rule.expression.get_regex();
    let secret = get_secret_range(&regex.captures(&joined)?);
    let spans_lines = secret.start < head.len() && head.len() < secret.end;
    if !spans_lines || !is_random(&joined[secret.clone()]) {
        return None;
    }
    let tail = &joined[head.len()..secret.end];
    let end = locate_tail_end(&lines, tail.len())?;
    let continues_as_code =
        text.get(end).is_some_and(|byte| is_in_word(byte) || matches!(byte, b'=' | b'('));
    if continues_as_code || starts_with_token(&joined[head.len()..]) {
        return None;
    }

    let has_minimum_length = |token: &[u8]| !regex.is_match(&token[..token.len() - 1]);
    if !regex.is_match(head) {
        let is_token = has_minimum_length(&joined[..secret.end]) || !is_mostly_words(tail);
        return is_token.then_some(start + secret.start..end);
    }
    let min_length =
        if has_minimum_length(head) { MIN_LONG_REMAINDER_BYTES } else { MIN_REMAINDER_BYTES };
    (tail.len() >= min_length && is_random_remainder(tail)).then_some(remainder_start..end)
}

fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}

fn is_in_token(byte: &u8) -> bool {
    is_in_word(byte) || matches!(byte, b'.' | b'+' | b'/' | b'=' | b'~' | b'%')
}

/// Returns whether `word` is random and has both cases, unlike a hash or a name such as `npm2yarn`.
fn is_random_remainder(word: &[u8]) -> bool {
    word.iter().any(u8::is_ascii_uppercase)
        && word.iter().any(u8::is_ascii_lowercase)
        && is_random(word)
        && !is_mostly_words(word)
        && !value::is_blockchain_address(word)
}

/// Returns whether pronounceable words make up more than half of `bytes`.
fn is_mostly_words(bytes: &[u8]) -> bool {
    let is_word = |word: &&[u8]| {
        word.len() >= MIN_WORD_BYTES
            && word[1..].iter().all(u8::is_ascii_lowercase)
            && !is_random(word)
    };
    let word_bytes: usize = split_words(bytes).filter(is_word).map(<[u8]>::len).sum();
    word_bytes * 2 > bytes.len()
}

/// Returns the token characters that start each line after `head_end`, while the lines are full.
fn find_continuation_lines(text: &[u8], head_end: usize) -> Vec<Range<usize>> {
    let Some(first) = find_continuation(text, head_end) else { return Vec::new() };
    let full_length = first.len();
    let mut line_end = first.end;
    let mut lines = vec![first];
    while lines.len() < MAX_CONTINUATION_LINES
        && let Some(line) = find_continuation(text, line_end)
    {
        let is_last_line = line.len() < full_length && is_random_remainder(&text[line.clone()]);
        if line.len() != full_length && !is_last_line {
            break;
        }
        line_end = line.end;
        lines.push(line);
        if is_last_line {
            break;
        }
    }
    lines
}

/// Returns the token characters after the next line's indentation, if a long line ends at
/// `line_end`.
fn find_continuation(text: &[u8], line_end: usize) -> Option<Range<usize>> {
    let line_start = match text[line_end..] {
        [b'\n', ..] => line_end + 1,
        [b'\r', b'\n', ..] => line_end + 2,
        _ => return None,
    };
    let line_tail = &text[line_end.checked_sub(MIN_LINE_BYTES)?..line_end];
    if memchr::memchr(b'\n', line_tail).is_some() {
        return None;
    }
    let is_blank = |byte: &u8| matches!(byte, b' ' | b'\t');
    let start = line_start + count_leading(&text[line_start..], MAX_INDENT_BYTES, is_blank);
    let end = start + count_leading(&text[start..], MAX_LINE_BYTES, is_in_token);
    (start < end).then_some(start..end)
}

/// Returns the text offset after the first `tail_length` bytes of `lines`.
fn locate_tail_end(lines: &[Range<usize>], tail_length: usize) -> Option<usize> {
    let mut remaining = tail_length;
    for line in lines {
        if remaining <= line.len() {
            return Some(line.start + remaining);
        }
        remaining -= line.len();
    }
    None
}

/// Returns whether `word` starts with another vendor token, as in a list of tokens.
fn starts_with_token(word: &[u8]) -> bool {
    RULES.iter().any(|rule| {
        let has_keyword = |keyword: &str| match rule.start {
            Start::Token => memmem::find(word, keyword.as_bytes()).is_some(),
            _ => word.starts_with(keyword.as_bytes()),
        };
        rule.keywords.split(' ').any(has_keyword) && rule.expression.get_regex().is_match(word)
    })
}
