//! Distinguishes credentials from placeholders, names, paths and ordinary words.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::bytes::{count_leading, count_trailing};
use super::encoding::decode_base64_text;
use super::randomness::{is_random, split_words};
use super::words::WORDS;

const MIN_DATA_PASSWORD_BYTES: usize = 4;
const MIN_PASSWORD_BYTES: usize = 6;
const MIN_WORD_PASSWORD_BYTES: usize = 8;
const MIN_PASSPHRASE_WORDS: usize = 3;
const MAX_PASSPHRASE_WORDS: usize = 8;
/// Numbers of two or more digits that are common in the names of types and algorithms.
const TYPE_NUMBERS: [&str; 10] =
    ["12", "16", "32", "64", "128", "256", "384", "509", "512", "25519"];

/// Placeholder words that are ignored inside a long random value.
const CHANCE_WORDS: [&str; 3] = ["your", "example", "dummy"];
const MIN_CHANCE_VALUE_BYTES: usize = 20;

static PLACEHOLDERS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let placeholders = WORDS.placeholders.split(' ');
    let automaton = AhoCorasick::builder().ascii_case_insensitive(true).build(placeholders);
    automaton.expect("the placeholders are few and short")
});

/// Returns whether `value` is a template, a variable reference, or the JSON between two strings.
pub fn is_placeholder(value: &[u8]) -> bool {
    let is_in_variable = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.%:-@/".contains(byte);
    match value {
        [] | [b',' | b'}' | b']' | b'\\' | b' ' | b'\t', ..] | [.., b' '] => true,
        [b':'] | [b':', b' ' | b'{' | b'[', ..] => true,
        [b'<' | b'{' | b'[' | b'(', ..] if !is_random(value) => true,
        [b'<', .., b'>'] | [b'{', .., b'}'] | [b'[', .., b']'] | [b'(', .., b')'] => true,
        [b'$' | b'@', name @ ..] if is_word_and_number(name) => false,
        [b'$' | b'%' | b'@' | b':' | b'&' | b'*' | b'!' | b'?', name @ ..]
            if name.iter().all(is_in_variable) && (name.len() < 8 || !is_random(name)) =>
        {
            true
        }
        [b'$', name @ ..] if name.iter().all(is_in_constant) => true,
        _ if value.contains(&b'<') && value.contains(&b'>') && !is_random(value) => true,
        _ => has_placeholder_text(value),
    }
}

/// Returns whether `value` contains one of [`PLACEHOLDERS`], other than by chance.
fn has_placeholder_text(value: &[u8]) -> bool {
    let mut matches = PLACEHOLDERS.find_iter(value).peekable();
    if matches.peek().is_none() {
        return false;
    }
    let may_be_chance = |range: Range<usize>| {
        let word = &value[range.clone()];
        let is_embedded = value[..range.start].last().is_some_and(u8::is_ascii_alphanumeric)
            || value.get(range.end).is_some_and(u8::is_ascii_alphanumeric);
        // The keys in AWS's documentation are random apart from `EXAMPLE`.
        is_embedded
            && word != b"EXAMPLE"
            && CHANCE_WORDS.iter().any(|chance| word.eq_ignore_ascii_case(chance.as_bytes()))
    };
    let is_chance = value.len() >= MIN_CHANCE_VALUE_BYTES
        && matches.all(|found| may_be_chance(found.range()))
        && is_fragmented(value);
    !is_chance
}

/// Returns whether `value` is `0x` and 40 hexadecimal digits, the format of an Ethereum address.
pub fn is_blockchain_address(value: &[u8]) -> bool {
    let digits = value.strip_prefix(b"0x").unwrap_or_default();
    digits.len() == 40 && digits.iter().all(u8::is_ascii_hexdigit)
}

/// Returns whether `value` is a shell prompt such as `bash-5.1$` or `user@host:~/app$`.
fn is_shell_prompt(value: &[u8]) -> bool {
    let [prompt @ .., b'$' | b'#'] = value else { return false };
    let version_length = count_trailing(prompt, 8, |byte| byte.is_ascii_digit() || *byte == b'.');
    let (shell, version) = prompt.split_at(prompt.len() - version_length);
    let has_directory = prompt.windows(2).any(|pair| matches!(pair, b":~" | b":/"));
    shell.ends_with(b"sh-") && version.contains(&b'.') || prompt.contains(&b'@') && has_directory
}

/// Returns whether `value` is like `ummer2024`, the rest of a password that starts with a symbol.
fn is_word_and_number(value: &[u8]) -> bool {
    let (word, number) = value.split_at(count_leading(value, value.len(), u8::is_ascii_lowercase));
    word.len() >= 3
        && !WORDS.code.contains(word)
        && number.len() >= 3
        && number.iter().all(u8::is_ascii_digit)
        && !ends_with_type_number(number)
}

/// Returns whether `value` is only words, and one of them is a word such as `password`.
pub fn is_credential_name(value: &[u8]) -> bool {
    let is_words = value.iter().all(|byte| byte.is_ascii_alphabetic() || b"_-.:/ ".contains(byte));
    is_words && split_words(value).any(|word| WORDS.code.contains(word)) && !is_fragmented(value)
}

/// Returns whether `value` splits into many short runs of letters, of which one may be a word by
/// chance.
fn is_fragmented(value: &[u8]) -> bool {
    let word_count = split_words(value).count();
    let word_bytes: usize = split_words(value).filter(|word| is_word(word)).map(<[u8]>::len).sum();
    word_count >= 3 && word_bytes * 2 < value.len() && is_random(value)
}

fn is_word(letters: &[u8]) -> bool {
    letters.len() >= 3 && (WORDS.code.contains(letters) || !is_random(letters))
}

/// Returns whether `value` is an identifier that programmers use, such as `password2` or
/// `Uint8Array`.
pub fn is_code_identifier(value: &[u8]) -> bool {
    let is_common_number = |number: &[u8]| {
        number.len() <= 1 || TYPE_NUMBERS.iter().any(|common| common.as_bytes() == number)
    };
    let is_code_word = |word: &[u8]| WORDS.code.contains(word);
    let mut words = split_words(value);
    // `Uint8Array` is a type, but `SuperSecret1` and `Password1` are passwords.
    let is_capitalized = matches!(value, [b'A'..=b'Z', b'a'..=b'z', ..]);
    let digit_count = value.iter().filter(|byte| byte.is_ascii_digit()).count();
    let is_numbered = is_capitalized && digit_count == 1 && !value.contains(&b'_');
    let has_code_words = if has_digit_in_word(value) || is_numbered {
        words.all(is_code_word)
    } else {
        words.any(is_code_word)
    };
    let has_outer_digit = value.first().is_some_and(u8::is_ascii_digit)
        || is_numbered && value.last().is_some_and(u8::is_ascii_digit);
    has_code_words
        && !has_outer_digit
        && !is_fragmented(value)
        && value.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(byte))
        && value.split(|byte| !byte.is_ascii_digit()).all(is_common_number)
}

/// Returns whether a digit replaces a letter in `value`, as in `s3cret`.
fn has_digit_in_word(value: &[u8]) -> bool {
    value.windows(3).any(|triple| {
        triple[0].is_ascii_alphabetic()
            && triple[1].is_ascii_digit()
            && triple[2].is_ascii_lowercase()
    })
}

/// Returns whether `value` ends with a number such as that of `int32`.
pub fn ends_with_type_number(value: &[u8]) -> bool {
    TYPE_NUMBERS.iter().any(|number| value.ends_with(number.as_bytes()))
}

/// Returns whether `value` is a path, a version, an option, a shell prompt or a resource name.
fn is_reference(value: &[u8]) -> bool {
    let operator_length = count_leading(value, 2, |byte| b"^~<>=v".contains(byte));
    let version = &value[operator_length..];
    let major_length = count_leading(version, 4, u8::is_ascii_digit);
    let is_version =
        major_length > 0 && matches!(version[major_length..], [b'.', b'0'..=b'9' | b'x', ..]);
    let extension = memchr::memrchr(b'.', value).map(|dot| &value[dot + 1..]);
    let is_file = extension.is_some_and(|word| WORDS.file_extensions.contains(word));
    let is_in_path = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-:".contains(byte);
    let is_path = match value {
        [b'.' | b'~', b'/', ..] | [b'.', b'.', b'/', ..] | [_, b':', b'\\', ..] => true,
        [b'/', ..] => !is_random(value),
        _ => value.contains(&b'/') && value.iter().all(is_in_path) && !is_random(value),
    };
    let prefixes = ["--", "arn:", "npm:", "workspace:", "sha256:", "sha512-", "ssh-", "ENC["];
    is_version
        || is_file
        || is_path
        || is_shell_prompt(value)
        || prefixes.iter().any(|prefix| value.starts_with(prefix.as_bytes()))
}

/// Returns whether `value` looks like a credential that a program generated.
pub fn is_token(value: &[u8]) -> bool {
    value.iter().all(u8::is_ascii_graphic)
        && has_random_part(value)
        && !is_reference(value)
        && !is_placeholder(value)
}

/// Returns whether `value` is random, or ends with a long random part after a prefix of words.
fn has_random_part(value: &[u8]) -> bool {
    let tail_length = count_trailing(value, value.len(), u8::is_ascii_alphanumeric);
    let tail = &value[value.len() - tail_length..];
    is_random(value) || tail.len() >= 12 && has_digit(tail) && is_random(tail)
}

/// Returns whether `value` is a password, given that it is in a position for data, as in a `.env`
/// file.
pub fn is_data_password(value: &[u8]) -> bool {
    if value.contains(&b' ') {
        return is_passphrase(value) || is_spaced_password(value);
    }
    let is_number = value.iter().all(u8::is_ascii_digit);
    let has_letter = value.iter().any(u8::is_ascii_alphabetic);
    let is_short = value.len() < MIN_PASSWORD_BYTES;
    value.len() >= MIN_DATA_PASSWORD_BYTES
        && (!is_short || has_letter && has_digit(value))
        && (is_number || has_letter)
        && (!is_credential_name(value) || is_hyphenated_password(value))
        && !is_reference(value)
        && !is_placeholder(value)
}

/// Returns whether `value` has spaces, and digits or symbols in a pattern that prose lacks.
fn is_spaced_password(value: &[u8]) -> bool {
    let mut words = value.split(|byte| *byte == b' ');
    let has_digit_and_symbol = has_digit(value) && has_symbol(value);
    let is_obfuscated =
        words.clone().any(|word| has_digit_in_word(word) && !is_code_identifier(word));
    let is_short = words.clone().count() <= MIN_PASSPHRASE_WORDS;
    is_short
        && (has_digit_and_symbol || is_obfuscated)
        && words.all(|word| !WORDS.prose.contains(word) && !is_placeholder(word))
}

/// Returns whether `value` is like `local-dev-pw`: neither an identifier nor only a field name.
fn is_hyphenated_password(value: &[u8]) -> bool {
    let is_ordinary = |word: &[u8]| !WORDS.code.contains(word) && !WORDS.qualifiers.contains(word);
    let has_hyphens = value.iter().all(|byte| byte.is_ascii_alphabetic() || *byte == b'-')
        && value.split(|byte| *byte == b'-').count() >= MIN_PASSPHRASE_WORDS;
    has_hyphens && split_words(value).any(is_ordinary)
}

/// Returns whether `value` is a password, given that it is a string literal, which may be a label.
pub fn is_string_password(value: &[u8]) -> bool {
    let is_capitalized = value.first().is_some_and(u8::is_ascii_uppercase);
    let is_label = is_capitalized && split_words(value).count() == 1 || !value.is_ascii();
    let is_word = value.len() >= MIN_WORD_PASSWORD_BYTES && !is_label && !is_credential_name(value);
    (is_word || has_digit(value) || has_symbol(value)) && is_data_password(value)
}

/// Returns whether `value` is a password, given that an ordinary word could be in its position.
pub fn is_prose_password(value: &[u8]) -> bool {
    let is_in_code = |byte: &u8| b"()[]{}<>=,;:| \\".contains(byte);
    let letter_count = value.iter().filter(|byte| byte.is_ascii_alphabetic()).count();
    let unit = &value[count_leading(value, value.len(), u8::is_ascii_digit)..];
    let has_capitalized_word =
        split_words(unit).any(|word| matches!(word, [b'A'..=b'Z', b'a'..=b'z', _, _, ..]));
    let is_number_and_unit = unit.len() < value.len()
        && !has_capitalized_word
        && !value.contains(&b'!')
        && !is_random(value);
    let top_level_length = count_trailing(value, value.len(), u8::is_ascii_alphabetic);
    let has_domain = value[..value.len() - top_level_length].ends_with(b".");
    let is_email = value.contains(&b'@') && has_domain && !is_random(value);
    let has_inner_symbol = value.split_last().is_some_and(|(_, rest)| has_symbol(rest));
    let is_long_token = value.len() >= 12 && is_random(value) || is_random_letters(value);
    value.len() >= MIN_PASSWORD_BYTES
        && letter_count >= 3
        && value.is_ascii()
        && (has_digit(value) || has_inner_symbol || is_long_token)
        && (is_long_token && (has_digit(value) || value.ends_with(b"="))
            || !value.iter().any(is_in_code))
        && !(is_number_and_unit || is_email || is_code_identifier(value))
        && is_data_password(value)
}

/// Returns whether `value` is letters whose case changes more often than in an identifier.
fn is_random_letters(value: &[u8]) -> bool {
    value.len() >= MIN_WORD_PASSWORD_BYTES
        && value.iter().all(u8::is_ascii_alphabetic)
        && is_fragmented(value)
}

/// Returns whether `value` mixes so many kinds of characters that it cannot be a word or an
/// identifier.
pub fn is_non_word_value(value: &[u8]) -> bool {
    let has_both_cases =
        value.iter().any(u8::is_ascii_uppercase) && value.iter().any(u8::is_ascii_lowercase);
    let is_long_token = value.len() >= 20 && is_random(value);
    has_mixed_case_and_digits(value) && (has_symbol(value) || is_long_token)
        || value.len() >= 12 && (has_both_cases || value.len() >= 32) && is_fragmented(value)
}

/// Returns whether `value` is several words that do not form a sentence.
pub fn is_passphrase(value: &[u8]) -> bool {
    let words = value.split(|byte| b" -".contains(byte));
    let word_count = words.clone().count();
    let is_plain_word = |word: &[u8]| {
        let is_known = WORDS.prose.contains(word) || WORDS.code.contains(word);
        let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'!';
        !word.is_empty() && !is_known && word.iter().all(is_in_word)
    };
    let is_lowercase = !value.iter().any(u8::is_ascii_uppercase);
    (MIN_PASSPHRASE_WORDS..=MAX_PASSPHRASE_WORDS).contains(&word_count)
        && (is_lowercase || has_digit(value))
        && words.clone().all(is_plain_word)
        && !is_placeholder(value)
}

/// Returns whether `value` is three or more words separated by hyphens or spaces, and not a
/// sentence. Unlike a passphrase, it may have words such as `secret`.
pub fn is_phrase(value: &[u8]) -> bool {
    let mut words = value.split(|byte| b" -".contains(byte));
    let is_plain_word = |word: &[u8]| {
        let is_in_word = |byte: &u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
        !word.is_empty() && word.iter().all(is_in_word) && !WORDS.prose.contains(word)
    };
    (MIN_PASSPHRASE_WORDS..=MAX_PASSPHRASE_WORDS).contains(&words.clone().count())
        && !words.clone().next_back().is_some_and(|word| WORDS.public_suffixes.contains(word))
        && words.all(is_plain_word)
        && !is_placeholder(value)
}

/// Returns whether `value` is two words that programmers and sentences do not use, such as
/// `open sesame`.
pub fn is_word_pair(value: &[u8]) -> bool {
    let mut words = value.split(|byte| *byte == b' ');
    let is_plain_word = |word: &[u8]| {
        let is_known = WORDS.prose.contains(word) || WORDS.code.contains(word);
        word.len() >= 4 && word.iter().all(u8::is_ascii_lowercase) && !is_known
    };
    words.clone().count() == 2 && words.all(is_plain_word) && !is_placeholder(value)
}

/// Returns whether `value` is like `MySecretPassword`.
pub fn has_password_prefix(value: &[u8]) -> bool {
    let mut words = split_words(value);
    words.clone().count() >= MIN_PASSPHRASE_WORDS
        && words.next().is_some_and(|word| WORDS.password_prefixes.contains(word))
        && value.iter().any(u8::is_ascii_lowercase)
        && value.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_- ".contains(byte))
        && !is_placeholder(value)
}

/// Returns whether `value` is the padded base64 of a short text.
pub fn is_encoded_word(value: &[u8]) -> bool {
    value.len() >= MIN_WORD_PASSWORD_BYTES
        && value.ends_with(b"=")
        && decode_base64_text(value).is_some()
}

/// Returns whether `value` has upper case, lower case and digits.
pub fn has_mixed_case_and_digits(value: &[u8]) -> bool {
    value.iter().any(u8::is_ascii_uppercase)
        && value.iter().any(u8::is_ascii_lowercase)
        && has_digit(value)
}

/// Returns `range` without Markdown's delimiters and a sentence's punctuation.
pub fn trim_prose(text: &[u8], range: Range<usize>) -> Range<usize> {
    let bytes = &text[range.clone()];
    let leading = count_leading(bytes, 3, |byte| b"`*'\"".contains(byte));
    let trailing = count_trailing(&bytes[leading..], 5, |byte| b"`*'\".,;:)?".contains(byte));
    range.start + leading..range.end - trailing
}

/// Returns whether `byte` can be in the name of a constant or of an environment variable.
pub fn is_in_constant(byte: &u8) -> bool {
    matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_')
}

pub fn has_digit(value: &[u8]) -> bool {
    value.iter().any(u8::is_ascii_digit)
}

/// Returns whether `value` has punctuation that occurs in passwords but not in identifiers.
pub fn has_symbol(value: &[u8]) -> bool {
    value.iter().any(|byte| b"!@#$%^&*".contains(byte))
}
