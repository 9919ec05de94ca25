//! Validates the match of a rule's expression, and selects the secrets in that match.

use std::ops::Range;

use memchr::memmem;
use serde::Deserialize;

use super::bytes::count_trailing;
use super::encoding::{decode_base64, decode_base64_text};
use super::randomness::is_random;
use super::{private_key, value};

const MIN_TOKEN_BYTES: usize = 20;
const MIN_COOKIE_BYTES: usize = 16;
/// The length of base64 that contains a PEM block's armor line. It must be a multiple of 4.
const ENCODED_ARMOR_BYTES: usize = 56;

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Validator {
    /// Any match except the examples in documentation, which have `x` padding or `EXAMPLEKEY`.
    #[default]
    Shape,
    /// Any value that is not a placeholder.
    Literal,
    /// A value that a program generated.
    Random,
    /// A random value, or the base64 of `user:password`.
    Credential,
    /// The base64 of `user:password`.
    EncodedLogin,
    /// The base64 of a PEM block with a private key.
    EncodedPrivateKey,
    /// A password in a position where no variable or ordinary word can occur.
    Password,
    /// A password in a position where an ordinary word can occur.
    Prose,
    /// A value that cannot be a word or an identifier.
    UnlikeWords,
    /// A password in a position where an identifier with digits, such as `app_db2`, can occur.
    MixedPassword,
    /// A strong password or a random token, in a position where nearly any word can occur.
    Unmistakable,
    /// The base64 of a URL with a password.
    EncodedUrl,
    /// A list of cookies, whose random values are secrets.
    Cookies,
}

impl Validator {
    /// Returns the ranges of the secrets within `candidate`, without their quotes.
    pub fn select_secrets(self, text: &[u8], candidate: Range<usize>) -> Vec<Range<usize>> {
        let range = match &text[candidate.clone()] {
            [b'"', .., b'"'] | [b'\'', .., b'\''] => candidate.start + 1..candidate.end - 1,
            _ if matches!(self, Self::Prose) => value::trim_prose(text, candidate),
            _ => candidate,
        };
        let bytes = &text[range.clone()];
        let is_secret = match self {
            Self::Prose | Self::UnlikeWords | Self::MixedPassword | Self::Unmistakable
                if value::is_blockchain_address(bytes) =>
            {
                false
            }
            Self::Shape => {
                memmem::find(bytes, b"xxxxxxxxxxxx").is_none() && !bytes.ends_with(b"EXAMPLEKEY")
            }
            Self::Literal => !value::is_placeholder(bytes) && !value::is_credential_name(bytes),
            Self::Random => is_generated(bytes),
            Self::Credential => is_generated(bytes) || is_encoded_login(bytes),
            Self::EncodedLogin => is_encoded_login(bytes),
            Self::EncodedPrivateKey => is_encoded_private_key(bytes),
            Self::Password => value::is_data_password(bytes),
            Self::Prose => value::is_prose_password(bytes),
            Self::UnlikeWords => value::is_non_word_value(bytes) && !value::is_placeholder(bytes),
            Self::MixedPassword => {
                (value::has_mixed_case_and_digits(bytes)
                    || value::has_symbol(bytes)
                    || is_long_token(bytes)
                    || is_numbered_word(bytes))
                    && value::is_prose_password(bytes)
            }
            Self::Unmistakable => is_high_confidence_secret(bytes),
            Self::EncodedUrl => decode_base64_text(bytes).is_some_and(|url| url.contains('@')),
            Self::Cookies => return select_cookies(text, range),
        };
        if is_secret { vec![range] } else { Vec::new() }
    }
}

fn is_generated(bytes: &[u8]) -> bool {
    is_random(bytes) && !value::is_placeholder(bytes)
}

fn is_high_confidence_secret(bytes: &[u8]) -> bool {
    let is_strong = if value::has_symbol(bytes) {
        is_random(bytes) || bytes.contains(&b'!')
    } else {
        is_long_token(bytes)
    };
    // `Base64String!` is a type in GraphQL, and `flags&0xFF` is a bit mask.
    let is_code = bytes.strip_suffix(b"!").is_some_and(value::is_code_identifier)
        || memmem::find(bytes, b"&0x").is_some();
    is_strong
        && !is_code
        && value::has_mixed_case_and_digits(bytes)
        && value::is_prose_password(bytes)
}

/// Returns whether `bytes` is like `summer2024`.
fn is_numbered_word(bytes: &[u8]) -> bool {
    bytes.iter().all(u8::is_ascii_alphanumeric) && count_trailing(bytes, 2, u8::is_ascii_digit) == 2
}

fn is_long_token(bytes: &[u8]) -> bool {
    bytes.len() >= MIN_TOKEN_BYTES && is_random(bytes)
}

fn is_encoded_login(bytes: &[u8]) -> bool {
    decode_base64_text(bytes).is_some_and(|login| login.contains(':'))
}

fn is_encoded_private_key(bytes: &[u8]) -> bool {
    let armor = bytes.get(..ENCODED_ARMOR_BYTES).and_then(decode_base64);
    armor.is_some_and(|armor| memmem::find(&armor, private_key::KEYWORD.as_bytes()).is_some())
}

fn select_cookies(text: &[u8], header: Range<usize>) -> Vec<Range<usize>> {
    let mut secrets = Vec::new();
    let mut start = header.start;
    for cookie in text[header].split(|byte| b"; ".contains(byte)) {
        let end = start + cookie.len();
        if let Some(separator) = memchr::memchr(b'=', cookie) {
            let content = &cookie[separator + 1..];
            if content.len() >= MIN_COOKIE_BYTES && value::is_token(content) {
                secrets.push(end - content.len()..end);
            }
        }
        start = end + 1;
    }
    secrets
}
