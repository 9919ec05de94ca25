//! Delimits a quoted or bare value, and recognizes a bare value that is code.

use std::ops::Range;

use super::bytes::{count_leading, count_trailing, get_window};
use super::randomness::is_random;
use super::value;

/// A longer bare value is classified by a prefix of this length, which keeps the search linear.
const MAX_BARE_BYTES: usize = 128;
const MAX_QUOTED_BYTES: usize = 16 << 10;
const MAX_PARAMETER_NAME_BYTES: usize = 32;

/// A value in the text.
pub struct Literal {
    /// Excludes the quotes, and the punctuation after a bare value.
    pub range: Range<usize>,
    pub is_quoted: bool,
    is_truncated: bool,
}

impl Literal {
    /// Returns the value that starts at `start`, unless it is empty.
    pub fn parse(text: &[u8], start: usize) -> Option<Self> {
        let literal = match *text.get(start)? {
            quote @ (b'"' | b'\'' | b'`') => Self::parse_quoted(text, start + 1, quote)?,
            b'=' | b':' => return None,
            _ => Self::parse_bare(text, start),
        };
        (!literal.range.is_empty()).then_some(literal)
    }

    fn parse_quoted(text: &[u8], start: usize, quote: u8) -> Option<Self> {
        // A double quote may end the JSON string around the value.
        let content = get_window(text, start, MAX_QUOTED_BYTES);
        let mut delimiters = memchr::memchr3_iter(quote, b'"', b'\n', content);
        let length = delimiters.find(|&index| !is_inner_quote(content, index))?;
        let range = start..start + length;
        (content[length] == quote).then_some(Self { range, is_quoted: true, is_truncated: false })
    }

    fn parse_bare(text: &[u8], start: usize) -> Self {
        let length = measure_bare(&text[start..], MAX_BARE_BYTES);
        let range = start..start + trim_punctuation(&text[start..start + length]);
        Self { range, is_quoted: false, is_truncated: length == MAX_BARE_BYTES }
    }

    /// Extends the range `secret` to the end of this value, if parsing truncated the value.
    pub fn extend_truncated(&self, text: &[u8], secret: Range<usize>) -> Range<usize> {
        if !self.is_truncated {
            return secret;
        }
        let rest = &text[secret.start..];
        let length = measure_bare(rest, usize::MAX);
        secret.start..secret.start + trim_punctuation(&rest[..length])
    }

    /// Returns whether this bare value is a call, an index, a generic type or a member access.
    /// If `is_data` is set, a random value with such punctuation is not an expression.
    pub fn is_expression(&self, text: &[u8], is_data: bool) -> bool {
        let bytes = &text[self.range.clone()];
        if self.ends_line(text) && is_punctuated_password(bytes) {
            return false;
        }
        let operator_length = count_leading(bytes, 2, |byte| b"&*!-+(".contains(byte));
        let operand = &bytes[operator_length..];
        let (path, rest) = operand.split_at(count_leading(operand, usize::MAX, is_in_path));
        let is_generated = |part: &[u8], min_length| part.len() >= min_length && is_random(part);
        let starts_with_digit = |part: &[u8]| part.first().is_some_and(u8::is_ascii_digit);
        let mut members = path.split(|byte| *byte == b'.');
        let has_data = members.any(|member| starts_with_digit(member) || is_generated(member, 12))
            || self.ends_line(text) && ends_with_number(bytes);
        let is_member_access = path.contains(&b'.') && !has_data;
        let has_operator = matches!(
            rest,
            [b'(' | b'[' | b'<' | b'{' | b',' | b';' | b')' | b'=', _, ..]
                | [b'(' | b'[' | b'{']
                | [b':', b':', ..]
                | [b'-', b'>', ..]
                | [b'|', b'|', ..]
                | [b'&', b'&', ..]
        );
        if is_data {
            let is_secret = is_generated(bytes, 10) || value::is_non_word_value(bytes);
            return (is_member_access || has_operator) && !is_secret;
        }
        let is_statement_end = rest.starts_with(b";") && !rest.contains(&b'=');
        is_member_access || has_operator && !is_generated(path, 8) && !is_statement_end
    }

    /// Returns whether this bare value is an identifier that a statement or an argument list uses.
    pub fn is_variable(&self, text: &[u8]) -> bool {
        let bytes = &text[self.range.clone()];
        let leading = count_leading(bytes, 2, |byte| b"&*!".contains(byte));
        let trailing = count_trailing(&bytes[leading..], 1, |byte| b"!?".contains(byte));
        let identifier = &bytes[leading..bytes.len() - trailing];
        let is_constant =
            identifier.contains(&b'_') && identifier.iter().all(value::is_in_constant);
        if is_constant {
            return true;
        }
        if !identifier.iter().all(is_in_path) || identifier.len() >= 12 && is_random(identifier) {
            return false;
        }
        let is_terminated = matches!(text.get(self.range.end), Some(b';' | b',' | b')'));
        let has_long_number = identifier.windows(3).any(|run| run.iter().all(u8::is_ascii_digit));
        is_terminated && !has_long_number || value::is_code_identifier(identifier)
    }

    /// Returns whether only a closing quote or a comma follows this value on its line.
    pub fn ends_line(&self, text: &[u8]) -> bool {
        let rest = &text[self.range.end + usize::from(self.is_quoted)..];
        let rest = rest.strip_prefix(b",").filter(|_| self.is_quoted).unwrap_or(rest);
        self.is_truncated || matches!(rest, [] | [b'\r' | b'\n' | b'"', ..])
    }

    /// Returns whether this is a bare word without digits or symbols, as in an option's help text.
    pub fn is_word(&self, text: &[u8]) -> bool {
        let bytes = &text[self.range.clone()];
        let is_in_word = |byte: &u8| byte.is_ascii_alphabetic() || b"_-:".contains(byte);
        !self.is_quoted && bytes.iter().all(is_in_word)
    }

    /// Returns whether this value can be a whole argument, rather than the name in the next
    /// assignment.
    pub fn is_whole_argument(&self, text: &[u8]) -> bool {
        let rest = &text[self.range.end + usize::from(self.is_quoted)..];
        let is_field_name = self.is_quoted && rest.starts_with(b":");
        !is_field_name && !rest.starts_with(b" =") && text[self.range.end - 1] != b':'
    }
}

/// Returns whether `bytes` is like `Harbour.Lights7`, and unlike `Encoding.Utf8` or `Vec<u8>`.
fn is_punctuated_password(bytes: &[u8]) -> bool {
    bytes.first().is_some_and(u8::is_ascii_uppercase)
        && value::has_mixed_case_and_digits(bytes)
        && !bytes.iter().any(|byte| b"([{<_:".contains(byte))
        && !value::is_code_identifier(bytes)
}

/// Returns whether `bytes` ends with a number of several digits, unlike `codecs.utf8` or
/// `hashlib.sha256`.
fn ends_with_number(bytes: &[u8]) -> bool {
    count_trailing(bytes, 2, u8::is_ascii_digit) == 2 && !value::ends_with_type_number(bytes)
}

/// Returns whether `content` has a double quote at `index` in the middle of its first word.
fn is_inner_quote(content: &[u8], index: usize) -> bool {
    index <= MAX_PARAMETER_NAME_BYTES
        && content[index] == b'"'
        && index > 0
        && content[..index].iter().all(u8::is_ascii_alphanumeric)
        && content.get(index + 1).is_some_and(u8::is_ascii_alphanumeric)
}

fn is_in_path(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_.$?".contains(byte)
}

/// Returns the length of the bare value at the start of `bytes`, up to `limit`.
fn measure_bare(bytes: &[u8], limit: usize) -> usize {
    let limit = limit.min(bytes.len());
    let end = (0..limit).find(|&index| match bytes[index] {
        b'\0'..=b' ' | b'"' | b'\'' | b'`' => true,
        b'&' | b';' | b',' | b'|' | b')' if bytes[index + 1..].starts_with(b"http") => true,
        b'&' | b';' | b',' => is_parameter(&bytes[index + 1..]),
        b'<' => bytes.get(index + 1) == Some(&b'/'),
        b']' => bytes[index..].starts_with(b"]]>"),
        _ => false,
    });
    end.unwrap_or(limit)
}

/// Returns whether `bytes` starts with the next parameter of a query or a connection string.
fn is_parameter(bytes: &[u8]) -> bool {
    let bytes = bytes.strip_prefix(b"amp;").unwrap_or(bytes);
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-. ".contains(byte);
    let length = count_leading(bytes, MAX_PARAMETER_NAME_BYTES, is_in_name);
    length > 0 && !matches!(bytes[0], b' ' | b'0'..=b'9') && bytes.get(length) == Some(&b'=')
}

/// Returns the length of `bytes` without the punctuation that ends a statement or a sentence.
fn trim_punctuation(bytes: &[u8]) -> usize {
    bytes.len() - count_trailing(bytes, bytes.len(), |byte| b",;.)}]\\".contains(byte))
}
