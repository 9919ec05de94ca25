//! Detects the start and the end of a path in raw text or in a JSON string.

/// The maximum number of bytes that are examined before a path.
const MAX_LOOKBACK_BYTES: usize = 256;

/// Returns whether a slash after `before` starts a path. The second slash in `/backup/home` does
/// not.
pub fn starts_path(before: &[u8]) -> bool {
    match before {
        [.., b'\\', b'n' | b'r' | b't' | b'b' | b'f'] => true,
        [.., b' ', b'-', flag] if flag.is_ascii_alphabetic() => true,
        [.., b'/'] => starts_url(before),
        [.., b'.' | b'_' | b'~' | b'}' | b')'] => false,
        [.., last] if last.is_ascii_alphanumeric() => ends_in_escape(before),
        // Chinese and Japanese put no space before a path.
        [.., last] if !last.is_ascii() => {
            let word = before.iter().rev().take(MAX_LOOKBACK_BYTES);
            !word.take_while(|&&byte| !ends_word(byte)).any(|&byte| byte == b'/')
        }
        _ => true,
    }
}

/// Returns whether a path after `before` is part of a `file://` URL.
pub fn starts_url(before: &[u8]) -> bool {
    before.ends_with(b"file://")
}

/// Returns whether a file name ends at the start of `after`. For example, the result is `false`
/// after the prefix `al` of `alice`.
pub fn ends_name(after: &[u8]) -> bool {
    let is_name_character = |character: char| {
        character.is_alphanumeric() || ('\u{300}'..='\u{36f}').contains(&character)
    };
    match after {
        [b'-' | b'_', ..] => false,
        [b'.' | b'+' | b'@' | b'%', next, ..] => !next.is_ascii_alphanumeric(),
        _ => !decode_first_char(after).is_some_and(is_name_character),
    }
}

/// Returns whether `byte` separates words, in raw text or in a JSON string.
pub fn ends_word(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == b'"' || byte == b'\\'
}

fn decode_first_char(text: &[u8]) -> Option<char> {
    decode_escaped_char(text)
        .or_else(|| text[..text.len().min(4)].utf8_chunks().next()?.valid().chars().next())
}

fn decode_escaped_char(text: &[u8]) -> Option<char> {
    let hex = str::from_utf8(text.strip_prefix(b"\\u")?.get(..4)?).ok()?;
    char::from_u32(u32::from_str_radix(hex, 16).ok()?)
}

/// Returns whether the letter or digit at the end of `before` belongs to a `\u` escape or an ANSI
/// escape sequence.
fn ends_in_escape(before: &[u8]) -> bool {
    let last_six = &before[before.len().saturating_sub(6)..];
    if let Some(escaped) = decode_escaped_char(last_six) {
        return !escaped.is_alphanumeric();
    }
    let [code @ .., b'm' | b'K'] = before else { return false };
    let digits = code
        .iter()
        .rev()
        .take(MAX_LOOKBACK_BYTES)
        .take_while(|byte| byte.is_ascii_digit() || **byte == b';');
    let before_digits = &code[..code.len() - digits.count()];
    before_digits.ends_with(b"\x1b[") || before_digits.ends_with(b"\\u001b[")
}
