//! Classifies an identifier such as `DB_PASSWORD` or `apiKey` by its words.

use std::ops::Range;

use super::bytes::{count_leading, count_trailing};
use super::randomness::split_words;
use super::words::WORDS;

pub const PASSWORD_KIND: &str = "password";
pub const SECRET_KIND: &str = "assigned-secret";
/// The maximum number of bytes that are read on each side of a keyword.
const MAX_AFFIX_BYTES: usize = 64;

/// The kind of credential that a name indicates, ordered from weakest to strongest evidence.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Hash)]
pub enum Class {
    /// An unqualified key, which is more often the key of a map.
    Key,
    /// An unqualified token, which may be a lexer token.
    Token,
    /// A secret, or a qualified key or token.
    Secret,
    /// A password, which a person may have chosen.
    Password,
}

/// An identifier that names a credential.
pub struct Name {
    /// Includes the dashes of a command-line option.
    pub range: Range<usize>,
    pub class: Class,
    /// Whether other words follow the keyword, as in `DB_PASSWORD_PROD`.
    pub has_suffix: bool,
    pub is_uppercase: bool,
    /// Whether this is a name such as `jwt_secret`, which never holds the name of a resource.
    pub is_signing_secret: bool,
}

impl Name {
    /// Returns the range of the identifier that contains `keyword`.
    pub fn find_range(text: &[u8], keyword: Range<usize>) -> Range<usize> {
        let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte);
        // The first byte of a keyword may be a separator.
        let middle = keyword.start + 1;
        let before = count_trailing(&text[..middle], MAX_AFFIX_BYTES, is_in_name);
        let after = count_leading(&text[middle..], MAX_AFFIX_BYTES, is_in_name);
        let end = middle + after;
        let punctuation = count_trailing(&text[..end], after, |byte| b"-.".contains(byte));
        middle - before..end - punctuation
    }

    /// Returns the name at `range`, unless its words describe something other than a credential.
    pub fn parse(text: &[u8], range: Range<usize>) -> Option<Self> {
        let is_truncated = text.get(range.end).is_some_and(u8::is_ascii_alphanumeric);
        if is_truncated || !may_have_value(&text[range.end..]) {
            return None;
        }
        let bytes = &text[range.clone()];
        let is_uppercase = !bytes.iter().any(u8::is_ascii_lowercase);
        let mut class = None;
        let mut suffix = None;
        let mut previous = find_previous_word(&text[..range.start]);
        let mut is_secret_id = false;
        let mut is_signing_secret = false;
        for word in split_words(bytes) {
            is_signing_secret = word.eq_ignore_ascii_case(b"secret")
                && WORDS.signing_prefixes.contains(previous)
                || is_signing_secret && word.eq_ignore_ascii_case(b"key");
            is_secret_id =
                previous.eq_ignore_ascii_case(b"secret") && word.eq_ignore_ascii_case(b"id");
            match classify_word(word, previous) {
                None => suffix = Some(word),
                word_class => {
                    class = word_class;
                    suffix = None;
                }
            }
            previous = word;
        }
        let class = class?;
        let is_property = suffix.is_some_and(|word| WORDS.public_suffixes.contains(word));
        let class = if !is_property {
            class
        } else if is_secret_id {
            // `secret_id` is a credential in Vault, and a credential's identifier elsewhere.
            Class::Token
        } else if is_uppercase {
            // An environment variable with a random value is a secret regardless of its suffix.
            Class::Key
        } else {
            return None;
        };
        if is_other_syntax(text, &range) {
            return None;
        }
        Some(Self { range, class, has_suffix: suffix.is_some(), is_uppercase, is_signing_secret })
    }

    /// Classifies `identifier` without any surrounding text.
    pub fn parse_isolated(identifier: &[u8]) -> Option<Self> {
        // `parse` accepts only a name that a value can follow.
        Self::parse(&[identifier, b"="].concat(), 0..identifier.len())
    }

    /// Returns whether this name can refer to a currency, as `token` and `TOKEN_ADDRESS` can.
    pub fn may_name_currency(&self) -> bool {
        self.class == Class::Token || self.class == Class::Key && self.has_suffix
    }

    /// Returns whether this is the verb in a phrase such as `pass x to f`.
    pub fn is_verb(&self, text: &[u8]) -> bool {
        let rest = &text[self.range.end..];
        let has_object = matches!(rest, [b' ', b'!'..=b'z', ..] | [b'(', ..]);
        let is_pass = text[self.range.clone()].eq_ignore_ascii_case(b"pass");
        let follows_user = text[..self.range.start].ends_with(b", ") && has_user(text, &self.range);
        is_pass && has_object && !rest.starts_with(b" is ") && !follows_user
    }

    pub fn get_kind(&self) -> &'static str {
        if self.class == Class::Password { PASSWORD_KIND } else { SECRET_KIND }
    }
}

/// Returns whether `rest`, the text after a name, can contain a value. This rejects most names in
/// code early.
fn may_have_value(rest: &[u8]) -> bool {
    match rest {
        [] | [b'/' | b'.', ..] | [b':', b':', ..] | [b' ', b'=' | b'!', b'=', ..] => false,
        [b'(', next, ..] => !next.is_ascii_lowercase() && *next != b')',
        [b'\n', b'\n', next, ..] => *next == b'`',
        _ => true,
    }
}

/// Returns whether the word `user` closely precedes `range`, as in `user bob, pass x`.
fn has_user(text: &[u8], range: &Range<usize>) -> bool {
    let before = &text[range.start.saturating_sub(MAX_AFFIX_BYTES)..range.start];
    matches!(split_words(before).collect::<Vec<_>>()[..], [.., b"user" | b"username", _])
}

/// Returns the word before a single space at the end of `text`, as in `API key`.
fn find_previous_word(text: &[u8]) -> &[u8] {
    let Some(text) = text.strip_suffix(b" ") else { return &[] };
    &text[text.len() - count_trailing(text, MAX_AFFIX_BYTES, u8::is_ascii_alphabetic)..]
}

/// Classifies `word`, which may be a keyword or a compound such as `PGPASSWORD` or `apikey`.
fn classify_word(word: &[u8], previous: &[u8]) -> Option<Class> {
    let words = &WORDS;
    let ends_with = |keyword: &[u8]| {
        let prefix_length = word.len().checked_sub(keyword.len())?;
        word[prefix_length..].eq_ignore_ascii_case(keyword).then_some(&word[..prefix_length])
    };
    let qualify = |prefix: &[u8], class: Class| {
        let qualifier = if prefix.is_empty() { previous } else { prefix };
        if words.qualifiers.contains(qualifier) {
            return Some(Class::Secret);
        }
        let is_uppercase = word.iter().all(u8::is_ascii_uppercase);
        let is_public = words.public_prefixes.contains(qualifier)
            || !is_uppercase && words.structural_prefixes.contains(qualifier);
        (!is_public).then_some(class)
    };
    if let Some(prefix) = ends_with(b"key").or_else(|| ends_with(b"keys")) {
        return qualify(prefix, Class::Key);
    }
    if let Some(prefix) = ends_with(b"token").or_else(|| ends_with(b"tokens")) {
        return qualify(prefix, Class::Token);
    }
    let short_prefix = ends_with(b"pass").or_else(|| ends_with(b"pwd"));
    let is_password = ends_with(b"password").or_else(|| ends_with(b"passwd")).is_some()
        || short_prefix.is_some_and(|prefix| words.qualifiers.contains(prefix));
    if is_password || words.password.contains(word) {
        return Some(Class::Password);
    }
    if ends_with(b"secret").is_some() || words.secret.contains(word) {
        return Some(Class::Secret);
    }
    let starts_with = |keyword: &[u8]| word.starts_with(keyword);
    let is_compound = [&b"KEY"[..], b"TOKEN", b"SECRET", b"PASSWORD"].into_iter().any(starts_with);
    let is_auth = ends_with(b"auth").is_some() || words.token.contains(word);
    (is_auth || is_compound).then_some(Class::Token)
}

/// Returns whether the identifier at `range` is a file name, the user in a URL, or the kind in a
/// marker.
fn is_other_syntax(text: &[u8], range: &Range<usize>) -> bool {
    let before = &text[..range.start];
    let after = &text[range.end..];
    let name = &text[range.clone()];
    let extension = memchr::memrchr(b'.', name).map(|dot| &name[dot + 1..]);
    extension.is_some_and(|extension| WORDS.file_extensions.contains(extension))
        || before.ends_with(b"REDACTED:")
        || before.ends_with(b"://")
        || before.ends_with(b"/") && matches!(after, [b':', b'!' | b'#'..=b'~', ..])
}
