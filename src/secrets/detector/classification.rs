//! Decides whether a value is a secret. A less specific name requires a more random value.

use super::context::Context;
use super::name::{Class, Name};
use super::randomness::is_random;
use super::value;

const MIN_SECRET_BYTES: usize = 8;
const MIN_TOKEN_BYTES: usize = 12;
const MIN_KEY_BYTES: usize = 16;
/// A run of lowercase letters of this length is longer than a variable's name.
const MIN_UNBROKEN_WORD_BYTES: usize = 14;

/// Returns whether `bytes` is a secret under `name`, in the resolved `context`.
pub fn is_secret(text: &[u8], name: &Name, context: Context, bytes: &[u8]) -> bool {
    if name.may_name_currency() && value::is_blockchain_address(bytes) {
        return false;
    }
    let is_generated = |min_length: usize| {
        let is_literal = matches!(context, Context::Data | Context::String);
        let is_alphabetic = bytes.iter().all(|byte| byte.is_ascii_alphabetic() || *byte == b'_');
        bytes.len() >= min_length
            && value::is_token(bytes)
            && (is_literal || bytes.len() >= MIN_KEY_BYTES || !is_alphabetic && !name.has_suffix)
            && !value::is_code_identifier(bytes)
    };
    let is_environment_variable = name.is_uppercase && context == Context::Data;
    match name.class {
        Class::Password => is_password(name, context, bytes),
        Class::Secret => {
            let is_long_number = bytes.len() >= MIN_KEY_BYTES && is_number(bytes);
            is_generated(MIN_TOKEN_BYTES)
                || is_long_number && !name.has_suffix
                || is_user_defined_secret(name, context, bytes)
        }
        Class::Token if is_environment_variable => {
            is_generated(MIN_TOKEN_BYTES)
                || is_user_defined_secret(name, Context::String, bytes)
                    && bytes.iter().any(u8::is_ascii_lowercase)
        }
        Class::Token => is_generated(MIN_TOKEN_BYTES),
        Class::Key if is_environment_variable => {
            is_generated(MIN_TOKEN_BYTES)
                || value::is_non_word_value(bytes) && value::is_prose_password(bytes)
        }
        Class::Key => is_generated(MIN_KEY_BYTES) && !is_record_key(text, name, bytes),
    }
}

fn is_password(name: &Name, context: Context, bytes: &[u8]) -> bool {
    if name.has_suffix && !name.is_uppercase {
        return value::is_prose_password(bytes);
    }
    match context {
        Context::Data if name.is_uppercase => is_environment_secret(bytes),
        Context::Data => value::is_data_password(bytes) || value::is_word_pair(bytes),
        Context::String => value::is_string_password(bytes),
        Context::Assignment => {
            let is_unbroken_word =
                bytes.len() >= MIN_UNBROKEN_WORD_BYTES && bytes.iter().all(u8::is_ascii_lowercase);
            let is_plain = is_number(bytes) || is_unbroken_word || value::is_passphrase(bytes);
            is_plain && value::is_data_password(bytes)
                || value::is_prose_password(bytes)
                || value::is_encoded_word(bytes)
        }
        _ => {
            let hyphen_count = memchr::memchr_iter(b'-', bytes).count();
            hyphen_count >= 3 && value::is_passphrase(bytes) || value::is_prose_password(bytes)
        }
    }
}

fn is_number(bytes: &[u8]) -> bool {
    bytes.iter().all(u8::is_ascii_digit)
}

/// Returns whether `bytes` is a secret, given that it is the value of a credential's environment
/// variable.
fn is_environment_secret(bytes: &[u8]) -> bool {
    value::is_data_password(bytes)
        || value::has_password_prefix(bytes)
        || value::is_word_pair(bytes)
}

/// Returns whether `bytes` is a secret that a person chose, such as that of
/// `JWT_SECRET=hunter2024`.
fn is_user_defined_secret(name: &Name, context: Context, bytes: &[u8]) -> bool {
    if bytes.len() < MIN_SECRET_BYTES || !bytes.iter().any(u8::is_ascii_alphabetic) {
        return false;
    }
    if name.is_uppercase && !name.has_suffix && context == Context::Data {
        return is_environment_secret(bytes);
    }
    if name.is_signing_secret && context != Context::Prose {
        let is_literal = context != Context::Assignment || bytes.contains(&b'-');
        let is_word = bytes.iter().all(u8::is_ascii_lowercase) && context == Context::String;
        if is_literal && value::is_phrase(bytes) || is_word && value::is_data_password(bytes) {
            return true;
        }
    }
    let is_resource_name = bytes.iter().any(|byte| b"-_./".contains(byte))
        && bytes.iter().any(u8::is_ascii_lowercase)
        && !name.is_uppercase
        && !name.is_signing_secret
        && !value::has_symbol(bytes)
        && !is_random(bytes);
    !is_resource_name && value::is_prose_password(bytes)
}

/// Returns whether `name` is exactly `key` and `bytes` is a UUID or a path, which identifies a
/// record.
fn is_record_key(text: &[u8], name: &Name, bytes: &[u8]) -> bool {
    let is_uuid = bytes.len() == 36 && [8, 13, 18, 23].iter().all(|&index| bytes[index] == b'-');
    let is_word = |part: &&[u8]| {
        part.len() >= 4 && part.iter().all(u8::is_ascii_lowercase) && !is_random(part)
    };
    let word_count = bytes.split(|byte| *byte == b'-').filter(is_word).count();
    let is_compound = word_count >= 2 || bytes.iter().any(|byte| b":.".contains(byte));
    text[name.range.clone()].eq_ignore_ascii_case(b"key") && (is_uuid || is_compound)
}
