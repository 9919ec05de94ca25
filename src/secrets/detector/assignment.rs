//! Finds the value that is attached to a name.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::bytes::{count_leading, get_window};
use super::classification::is_secret;
use super::context::{Context, resolve_context};
use super::expression::compile_regex;
use super::literal::Literal;
use super::name::{Class, Name};
use super::randomness::split_words;
use super::rules::FORMS;
use super::value;
use super::words::WORDS;

/// The maximum distance from a name to its value.
const MAX_FORM_BYTES: usize = 400;
const MAX_SEPARATOR_BYTES: usize = 80;
const MIN_VALUE_BYTES: usize = 4;

/// Returns the ranges of the secrets that are attached to `name`, in order.
pub fn find_values(text: &[u8], name: &Name) -> Vec<Range<usize>> {
    let rest = get_window(text, name.range.end, MAX_FORM_BYTES);
    let next = find_next_byte(rest);
    for form in FORMS.iter() {
        if !form.next.is_empty() && !form.next.as_bytes().contains(&next) {
            continue;
        }
        let is_nearby = matches!(form.context, Context::NearbyString | Context::NearbyLine);
        if is_nearby && (name.class < Class::Secret || name.has_suffix || name.is_verb(text)) {
            continue;
        }
        let Some(found) = form.expression.get_regex().find(rest) else { continue };
        let Some(literal) = Literal::parse(text, name.range.end + found.end()) else { continue };
        if let Some(phrase) = find_bare_phrase(text, name, &literal) {
            return vec![phrase];
        }
        let Some(secret) = select_secret(text, name, form.context, &literal) else { continue };
        let mut secrets = vec![literal.extend_truncated(text, secret)];
        if form.context == Context::Block && !literal.is_quoted {
            secrets.extend(find_continuation_lines(text, name, secrets[0].end));
        } else {
            secrets.extend(find_further_items(text, name, literal));
        }
        return secrets;
    }
    let is_plural = matches!(text[name.range.end - 1], b's' | b'S') && !name.has_suffix;
    let may_be_map = is_plural && name.class >= Class::Token && b":=".contains(&next);
    if may_be_map { find_map_values(text, name) } else { Vec::new() }
}

/// Returns a password with spaces and no quotes that starts with `first_word`, if it fills an XML
/// element or the rest of a line in an INI file.
fn find_bare_phrase(text: &[u8], name: &Name, first_word: &Literal) -> Option<Range<usize>> {
    let start = first_word.range.start;
    let has_more_words = !first_word.is_quoted && text[first_word.range.end..].starts_with(b" ");
    if name.class != Class::Password || name.has_suffix || !has_more_words {
        return None;
    }
    let is_in_phrase = |byte: &u8| byte.is_ascii_alphanumeric() || b" !".contains(byte);
    let end = start + count_leading(&text[start..], MAX_SEPARATOR_BYTES, is_in_phrase);
    let phrase = &text[start..end];
    let is_delimited = match &text[name.range.end..start] {
        b">" => text[end..].starts_with(b"</"),
        b" = " => {
            matches!(text[end..], [] | [b'\r' | b'\n' | b'"', ..]) && value::has_digit(phrase)
        }
        _ => false,
    };
    (is_delimited && phrase.contains(&b' ') && value::is_data_password(phrase))
        .then_some(start..end)
}

/// Returns the secrets in the leading entries of a map such as `api_keys: {prod: …, test: …}`.
fn find_map_values(text: &[u8], name: &Name) -> Vec<Range<usize>> {
    static ENTRY_START: LazyLock<Regex> = LazyLock::new(|| {
        compile_regex(
            r#"^["']?(?: ?[:=] ?\{|:|,)?(?:{newline}| ?)["']?(?<name>[\w.@-]+)["']? ?[:=] *"#,
        )
    });
    let mut secrets = Vec::new();
    let mut end = name.range.end;
    while let Some(entry) = ENTRY_START.captures(get_window(text, end, MAX_FORM_BYTES)) {
        let Some(literal) = Literal::parse(text, end + entry.get_match().end()) else { break };
        let Some(secret) = select_secret(text, name, Context::Prose, &literal) else { break };
        let last_word = split_words(&entry["name"]).last().unwrap_or_default();
        let is_property = WORDS.public_suffixes.contains(last_word);
        if is_property || !value::is_non_word_value(&text[secret.clone()]) {
            break;
        }
        let secret = literal.extend_truncated(text, secret);
        end = secret.end;
        secrets.push(secret);
    }
    secrets
}

/// Returns the first byte of `rest` after closing delimiters and blanks, encoded as in
/// `Form::next`: `a` for a letter, and `n` for a line break or the end of `rest`.
fn find_next_byte(rest: &[u8]) -> u8 {
    match rest.iter().find(|byte| !b"\"'`]* \t\r".contains(byte)) {
        Some(byte) if byte.is_ascii_alphabetic() => b'a',
        Some(b'\n') | None => b'n',
        Some(byte) => *byte,
    }
}

/// Returns the secrets in the lines of a block scalar or a list that follow the offset `end`.
fn find_continuation_lines(text: &[u8], name: &Name, mut end: usize) -> Vec<Range<usize>> {
    static LINE_START: LazyLock<Regex> = LazyLock::new(|| compile_regex("^{newline}(?:- +)?"));
    let mut secrets = Vec::new();
    while let Some(found) = LINE_START.find(get_window(text, end, MAX_FORM_BYTES)) {
        let Some(literal) = Literal::parse(text, end + found.end()) else { break };
        let Some(secret) = select_secret(text, name, Context::Block, &literal) else { break };
        let secret = literal.extend_truncated(text, secret);
        end = secret.end;
        secrets.push(secret);
    }
    secrets
}

/// Returns the secrets in the strings that follow `first` in a list, or in Terraform's
/// `old -> new`.
fn find_further_items(text: &[u8], name: &Name, first: Literal) -> Vec<Range<usize>> {
    let mut secrets = Vec::new();
    let mut previous = first;
    while previous.is_quoted {
        let end = previous.range.end + 1;
        let is_separator = |byte: &u8| b", ->\r\n".contains(byte);
        let start = end + count_leading(&text[end..], MAX_SEPARATOR_BYTES, is_separator);
        let Some(literal) = Literal::parse(text, start) else { break };
        if start == end || !literal.is_whole_argument(text) {
            break;
        }
        let is_change = text[end..start].contains(&b'>');
        let context = if is_change { Context::QuotedProse } else { Context::NearbyString };
        let Some(secret) = select_secret(text, name, context, &literal) else { break };
        secrets.push(secret);
        previous = literal;
    }
    secrets
}

fn select_secret(
    text: &[u8],
    name: &Name,
    context: Context,
    literal: &Literal,
) -> Option<Range<usize>> {
    let context = resolve_context(text, name, context, literal)?;
    let range = match context {
        Context::Prose => value::trim_prose(text, literal.range.clone()),
        _ => literal.range.clone(),
    };
    let bytes = &text[range.clone()];
    let is_code = !literal.is_quoted && literal.is_expression(text, context == Context::Data);
    let is_field_name = text[literal.range.end..].starts_with(b"\":");
    if bytes.len() < MIN_VALUE_BYTES || is_code || is_field_name {
        return None;
    }
    is_secret(text, name, context, bytes).then_some(range)
}
