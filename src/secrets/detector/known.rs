//! Finds further occurrences of values that a rule has matched elsewhere in the same session.

use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::percent_decode;

use super::bytes::{count_leading, count_trailing};
use super::encoding::{decode_base64_text, is_standard_base64};
use super::randomness::{is_random, split_words};
use super::{private_key, search, value, view};
use crate::secrets::edit::Finding;

/// The kind of a finding that only repeats a known value.
pub const KIND: &str = "repeated-secret";
const MIN_VALUE_BYTES: usize = 6;
/// A value of this length is too long to be an ordinary word or to occur in a word by chance.
const MIN_UNIQUE_BYTES: usize = 16;
const MIN_DISTINCT_BYTES: usize = 5;
/// Shorter lines of a private key are not searched for.
const MIN_KEY_LINE_BYTES: usize = 40;
/// A longer value is not searched for in encoded form.
const MAX_ENCODED_BYTES: usize = 128;
/// The punctuation that common percent-encoders do not encode.
const UNRESERVED_SETS: [&str; 5] = ["", "-._~", "-._~/", "-._*", "-._~!*'()"];

/// The unescaped bytes of a secret.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SecretValue(pub Vec<u8>);

impl SecretValue {
    /// Returns the values of `finding` in `raw` that are specific enough to search for.
    pub(in crate::secrets) fn from_finding(raw: &[u8], finding: &Finding) -> Vec<Self> {
        let text = view::read_view(&raw[finding.range.clone()]);
        let mut values = match finding.kind {
            KIND => Vec::new(),
            private_key::KIND => split_key_lines(&text),
            _ if text.contains(&b'\n') => split_wrapped_value(text),
            _ => decode_value(text),
        };
        values.retain(|value| is_distinctive_value(value));
        values.sort();
        values.dedup();
        values.into_iter().map(Self).collect()
    }
}

/// Returns the lines of base64 in a private key, without its armor.
fn split_key_lines(key: &[u8]) -> Vec<Vec<u8>> {
    let runs = key.split(|byte| !is_standard_base64(byte));
    let lines = runs.filter(|run| run.len() >= MIN_KEY_LINE_BYTES);
    // The first byte may be a diff's sign.
    lines.map(|line| line.strip_prefix(b"+").unwrap_or(line).to_vec()).collect()
}

/// Returns the multi-line `value`, its random lines, and its lines joined without indentation.
fn split_wrapped_value(value: Vec<u8>) -> Vec<Vec<u8>> {
    let lines: Vec<_> = value.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).collect();
    let mut values = decode_value(lines.concat());
    values.extend(lines.into_iter().filter(|line| is_random(line)).map(<[u8]>::to_vec));
    values.push(value);
    values
}

/// Returns `value`, its decoded forms, and the credentials in the decoded forms.
fn decode_value(value: Vec<u8>) -> Vec<Vec<u8>> {
    let mut values = vec![percent_decode(&value).collect()];
    if let Some(decoded) = decode_base64_text(&value) {
        let decoded = decoded.trim();
        let findings = search::find_built_in(decoded.as_bytes()).findings;
        for finding in findings.iter().filter(|finding| finding.kind != private_key::KIND) {
            values.push(decoded.as_bytes()[finding.range.clone()].to_vec());
        }
        if findings.is_empty() && !decoded.contains(char::is_whitespace) && !decoded.contains("://")
        {
            let password = decoded.split_once(':').map_or(decoded, |(_, password)| password);
            values.push(password.into());
        }
    }
    values.push(value);
    values
}

/// Returns whether `value` is unlikely to occur as an ordinary word, number or identifier.
fn is_distinctive_value(value: &[u8]) -> bool {
    if value.len() < MIN_VALUE_BYTES || BTreeSet::from_iter(value).len() < MIN_DISTINCT_BYTES {
        return false;
    }
    if value.len() >= MIN_UNIQUE_BYTES {
        return is_random(value) || !value::is_credential_name(value);
    }
    let is_random_word = value.len() >= 10 && is_random(value);
    let is_distinctive = value::has_digit(value) || value::has_symbol(value) || is_random_word;
    is_distinctive && split_words(value).next().is_some() && !value::is_code_identifier(value)
}

/// A set of values to find wherever they occur. The default is empty.
#[derive(Default)]
pub struct KnownSecrets {
    automaton: Option<AhoCorasick>,
    /// The encoding of each of the automaton's patterns.
    encodings: Vec<Encoding>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Encoding {
    /// The value itself, or its percent-encoded form.
    Text,
    /// The base64 characters that depend only on the value, when it is encoded as part of a longer
    /// text.
    Base64,
}

impl KnownSecrets {
    /// Builds the automaton for `values`.
    pub fn new<'a>(values: impl IntoIterator<Item = &'a SecretValue>) -> Self {
        let mut patterns = BTreeSet::new();
        for SecretValue(value) in values {
            patterns.insert((value.clone(), Encoding::Text));
            if (MIN_VALUE_BYTES..=MAX_ENCODED_BYTES).contains(&value.len()) {
                patterns.extend(encode_percent(value).map(|form| (form, Encoding::Text)));
                patterns.extend(encode_base64(value).map(|form| (form, Encoding::Base64)));
            }
        }
        if patterns.is_empty() {
            return Self::default();
        }
        // Building a DFA takes longer than all other work for a turn, and uses megabytes of memory.
        let automaton = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .build(patterns.iter().map(|(pattern, _)| pattern))
            .expect("the values have fewer than 2^31 bytes in total");
        let encodings = patterns.iter().map(|(_, encoding)| *encoding).collect();
        Self { automaton: Some(automaton), encodings }
    }

    pub(super) fn find_occurrences(&self, text: &[u8]) -> Vec<Finding> {
        let mut findings = Vec::new();
        for occurrence in self.automaton.iter().flat_map(|automaton| automaton.find_iter(text)) {
            let range = match self.encodings[occurrence.pattern()] {
                Encoding::Text if is_part_of_word(text, occurrence.range()) => continue,
                Encoding::Text => occurrence.range(),
                Encoding::Base64 => extend_to_base64_run(text, occurrence.range()),
            };
            findings.push(Finding { range, kind: KIND, continues: false });
        }
        findings
    }
}

/// Returns `value` as each common percent-encoder writes it.
fn encode_percent(value: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let encode = move |unreserved: &str, is_uppercase: bool| {
        let mut encoded = Vec::new();
        for &byte in value {
            if byte.is_ascii_alphanumeric() || unreserved.as_bytes().contains(&byte) {
                encoded.push(byte);
            } else if is_uppercase {
                encoded.extend(format!("%{byte:02X}").bytes());
            } else {
                encoded.extend(format!("%{byte:02x}").bytes());
            }
        }
        encoded
    };
    UNRESERVED_SETS.into_iter().flat_map(move |set| [encode(set, true), encode(set, false)])
}

/// Returns the base64 of `value` at each of the three alignments, without the characters at either
/// end that also depend on the adjacent bytes.
fn encode_base64(value: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    (0..3).map(|alignment: usize| {
        let shifted = [&[0; 2][..alignment], value].concat();
        let encoded = STANDARD_NO_PAD.encode(&shifted).into_bytes();
        encoded[(alignment * 8).div_ceil(6)..shifted.len() * 8 / 6].to_vec()
    })
}

/// Returns whether the short value at `range` continues a word on either side.
fn is_part_of_word(text: &[u8], range: Range<usize>) -> bool {
    if range.len() >= MIN_UNIQUE_BYTES && is_random(&text[range.clone()]) {
        return false;
    }
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let continues_before = match &text[..range.start] {
        // A percent-encoded separator, or a short option with its value attached.
        [] | [.., b'%', _, _] | [.., b' ' | b'"' | b'\'', b'-', _] => false,
        [.., previous] => is_in_word(previous) && is_in_word(&text[range.start]),
    };
    let continues_after =
        text.get(range.end).is_some_and(is_in_word) && is_in_word(&text[range.end - 1]);
    continues_before || continues_after
}

/// Extends `range` over the base64 around it, by a bounded number of bytes.
fn extend_to_base64_run(text: &[u8], range: Range<usize>) -> Range<usize> {
    let before = count_trailing(&text[..range.start], MAX_ENCODED_BYTES, is_standard_base64);
    let end = range.end + count_leading(&text[range.end..], MAX_ENCODED_BYTES, is_standard_base64);
    let padding = count_leading(&text[end..], 2, |byte| *byte == b'=');
    range.start - before..end + padding
}

#[cfg(test)]
mod tests;
