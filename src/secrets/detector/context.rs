//! Decides from the syntax around a name whether its value is data, code or prose.

use serde::Deserialize;

use super::bytes::{count_trailing, get_window};
use super::literal::Literal;
use super::name::{Class, Name};
use super::randomness::split_words;
use super::value;
use super::words::WORDS;

const MAX_INDENT_BYTES: usize = 80;
const MIN_YAML_WORD_BYTES: usize = 8;

/// The kind of text, other than a credential, that can occur as a form's value.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum Context {
    /// Only a placeholder.
    Data,
    /// Code, unless the name and the operator indicate a setting.
    Assignment,
    /// Code. Only a string literal is accepted.
    String,
    /// Like `String`, if the name is the first argument of a call.
    Argument,
    /// Like `Assignment`, if the name is itself the value of a field.
    Field,
    /// The first entry of a nested block. The value must fill its line.
    Block,
    /// An ordinary word, unless the name is an option or the value is in quotes.
    Adjacent,
    /// Like `Data`, if the name is an option.
    Option,
    /// An ordinary word.
    Prose,
    /// Like `Prose`, but only a string literal is accepted.
    QuotedProse,
    /// Any text. Only a string literal that is unlike any word is accepted.
    NearbyString,
    /// Any text. Only a value that ends its line and is unlike any word is accepted.
    NearbyLine,
}

/// Reduces `context` to `Data`, `String`, `Prose` or, for a bare word, `Assignment`.
pub fn resolve_context(
    text: &[u8],
    name: &Name,
    context: Context,
    literal: &Literal,
) -> Option<Context> {
    let before = &text[..name.range.start];
    let bytes = &text[literal.range.clone()];
    let is_option = text[name.range.clone()].starts_with(b"-");
    match context {
        Context::Assignment if is_setting(text, name, literal) => Some(Context::Data),
        Context::Assignment | Context::String if literal.is_quoted => Some(Context::String),
        Context::Assignment => {
            (!literal.is_variable(text) && !is_test_result(text, name)).then_some(context)
        }
        Context::Argument if !literal.is_quoted => None,
        Context::Argument if name.is_uppercase && is_argument(before) => Some(Context::String),
        Context::Argument => {
            let is_pair = text[literal.range.end + 1..].starts_with(b")")
                && matches!(before, [.., b'(', b'"' | b'\'']);
            (is_pair || is_argument(before)).then_some(Context::Prose)
        }
        Context::Field if literal.is_quoted || name.is_uppercase => Some(Context::Data),
        Context::Field => (!literal.is_variable(text)).then_some(Context::Assignment),
        Context::Block => literal.ends_line(text).then_some(Context::Prose),
        Context::Option => (is_option && literal.is_quoted).then_some(Context::Data),
        Context::Adjacent | Context::Prose | Context::QuotedProse if name.is_verb(text) => None,
        Context::Adjacent if is_option && !literal.is_word(text) => Some(Context::Data),
        Context::Adjacent if is_option && is_option_word(text, name, literal) => {
            Some(Context::String)
        }
        Context::Adjacent if is_sql_password(text, name, literal) => Some(Context::Data),
        Context::Adjacent => literal.is_whole_argument(text).then_some(Context::Prose),
        Context::NearbyString if !literal.is_quoted || !literal.is_whole_argument(text) => None,
        Context::NearbyString => value::is_non_word_value(bytes).then_some(Context::Prose),
        Context::NearbyLine => {
            (literal.ends_line(text) && value::is_non_word_value(bytes)).then_some(Context::Prose)
        }
        Context::QuotedProse => literal.is_quoted.then_some(Context::Prose),
        Context::Prose if literal.is_quoted && value::is_passphrase(bytes) => Some(Context::String),
        Context::Prose if literal.is_quoted && is_stated_password(text, name, literal) => {
            Some(Context::String)
        }
        Context::Data | Context::Prose => Some(context),
        Context::String => None,
    }
}

/// Returns whether the assignment is in the style of a shell, a query or a properties file.
fn is_setting(text: &[u8], name: &Name, literal: &Literal) -> bool {
    let bytes = &text[name.range.clone()];
    let operator = &text[name.range.end..literal.range.start];
    if operator == b": " && !literal.is_quoted {
        return literal.ends_line(text) && is_yaml_word(text, name, literal);
    }
    if !matches!(operator, b"=" | b"=\"" | b"='") {
        return false;
    }
    let before = &text[..name.range.start];
    let is_member = bytes.contains(&b'.');
    let is_query = matches!(before, [.., b'?' | b'&']);
    let is_connection_string = before.ends_with(b";") && bytes[0].is_ascii_uppercase();
    if bytes.contains(&b'-') || (is_query || is_connection_string) && !is_member {
        return true;
    }
    if name.is_uppercase {
        let is_argument = matches!(text[literal.range.end..], [b',' | b')', ..]);
        return !is_argument;
    }
    if !is_member && follows_setting(before) {
        return !value::is_code_identifier(&text[literal.range.clone()]);
    }
    let is_line_start = matches!(before, [] | [.., b'\n' | b'\t' | b'+' | b'"']);
    let is_property = is_line_start && literal.ends_line(text) || before.ends_with(b"--set ");
    is_property && !value::is_code_identifier(&text[literal.range.clone()])
}

/// Returns whether the bare value after `name: ` is data, and neither a type nor an object's last
/// variable.
fn is_yaml_word(text: &[u8], name: &Name, literal: &Literal) -> bool {
    let bytes = &text[literal.range.clone()];
    if name.is_uppercase {
        return !is_test_result(text, name) && bytes[0].is_ascii_lowercase();
    }
    let rest = get_window(text, literal.range.end, MAX_INDENT_BYTES).trim_ascii_start();
    let is_label = text[name.range.clone()] == *b"Password";
    let is_word = bytes.iter().all(u8::is_ascii_lowercase)
        || is_label && bytes.iter().all(u8::is_ascii_alphabetic)
        || bytes[0].is_ascii_uppercase() && is_plain_camel_case(bytes);
    name.class == Class::Password
        && bytes.len() >= MIN_YAML_WORD_BYTES
        && is_word
        && !matches!(rest, [b'}' | b')', ..])
}

/// Returns whether `bytes` is three or more words, none of which is common in the names of types.
fn is_plain_camel_case(bytes: &[u8]) -> bool {
    let is_plain = |word: &[u8]| !WORDS.code.contains(word) && !WORDS.prose.contains(word);
    bytes.iter().all(u8::is_ascii_alphabetic)
        && split_words(bytes).count() >= 3
        && split_words(bytes).all(is_plain)
}

/// Returns whether `before` ends with `name=value` and a separator, as in a connection string.
fn follows_setting(before: &[u8]) -> bool {
    let Some((b' ' | b';', before)) = before.split_last() else { return false };
    let is_in_value = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-.@".contains(byte);
    let length = count_trailing(before, MAX_INDENT_BYTES, is_in_value);
    length > 0 && matches!(before[..before.len() - length], [.., b'a'..=b'z', b'='])
}

/// Returns whether `literal` is a word between a password option and another option, which excludes
/// help text.
fn is_option_word(text: &[u8], name: &Name, literal: &Literal) -> bool {
    name.class == Class::Password
        && text[literal.range.clone()].iter().all(u8::is_ascii_lowercase)
        && matches!(text[literal.range.end..], [b' ', b'-', b'-' | b'a'..=b'z', ..])
}

/// Returns whether the quoted `literal` completes the phrase `password is`.
fn is_stated_password(text: &[u8], name: &Name, literal: &Literal) -> bool {
    name.class == Class::Password && text[name.range.end..literal.range.start - 1] == *b" is "
}

/// Returns whether `name` is the `PASS` that a test runner prints.
fn is_test_result(text: &[u8], name: &Name) -> bool {
    text[name.range.clone()] == *b"PASS" && text.get(name.range.end) != Some(&b'=')
}

/// Returns whether `before` ends with the opening of a call's first argument, a string.
fn is_argument(before: &[u8]) -> bool {
    let Some((b'"' | b'\'', before)) = before.split_last() else { return false };
    let indent = count_trailing(before, MAX_INDENT_BYTES, u8::is_ascii_whitespace);
    let call = &before[..before.len() - indent];
    matches!(call, [.., b'a'..=b'z' | b'A'..=b'Z' | b'!' | b'>', b'('])
}

fn is_sql_password(text: &[u8], name: &Name, literal: &Literal) -> bool {
    let is_keyword = text[name.range.clone()].eq_ignore_ascii_case(b"password");
    let is_statement = name.is_uppercase
        || text[literal.range.end..].starts_with(b"';")
        || text[..name.range.start].ends_with(b" with ");
    is_keyword && is_statement && text[name.range.end..].starts_with(b" '")
}
