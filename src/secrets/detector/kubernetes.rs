//! Finds the values of a Kubernetes Secret, in YAML or JSON, whatever their names.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem;
use regex::bytes::Regex;

use super::bytes::{count_trailing, get_window};
use super::encoding::is_standard_base64;
use super::expression::compile_regex;
use super::randomness::split_words;
use super::words::WORDS;
use super::{name, value};
use crate::secrets::edit::Finding;

pub const KEYWORD: &str = "Secret";
/// The text that precedes the keyword in a Secret's `kind` field.
const KIND_FIELDS: [&str; 4] = ["kind: ", "kind: \"", "kind\": \"", "kind\":\""];
/// The maximum distance between a Secret's `kind` and its `data`.
const MAX_OBJECT_BYTES: usize = 32 << 10;
/// The fields that can follow `data`.
const OBJECT_FIELDS: [&str; 6] = ["apiVersion", "data", "immutable", "kind", "metadata", "type"];

static DATA_FIELD: LazyLock<Regex> =
    LazyLock::new(|| compile_regex(r#"\b(?:data|stringData)"?:(?: ?\{)?"#));
static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
    compile_regex(r#"^,?(?:{newline}| ?)"?(?<name>[\w.-]+)"?: *["']?(?<value>[^\s"']*)["']?"#)
});

/// Returns the secrets in the object whose `kind` field has the value at `keyword`.
pub fn find_data_values(text: &[u8], keyword: Range<usize>) -> Vec<Finding> {
    let before = &text[..keyword.start];
    let Some(field) = KIND_FIELDS.iter().find(|field| before.ends_with(field.as_bytes())) else {
        return Vec::new();
    };
    if text.get(keyword.end).is_some_and(u8::is_ascii_alphanumeric) {
        return Vec::new();
    }
    let object = find_object(text, keyword.start - field.len()..keyword.end);
    let mut findings = Vec::new();
    let mut offset = object.start;
    while let Some(data) = DATA_FIELD.find_at(&text[..object.end], offset) {
        let is_encoded = data.as_bytes().starts_with(b"data");
        offset = read_entries(&text[..object.end], data.end(), is_encoded, &mut findings);
    }
    findings
}

/// Returns the range around `kind_field` that excludes the `kind` and `apiVersion` of other
/// objects.
fn find_object(text: &[u8], kind_field: Range<usize>) -> Range<usize> {
    let earliest = kind_field.start.saturating_sub(MAX_OBJECT_BYTES);
    let mut start = earliest;
    for boundary in ["kind", "apiVersion"] {
        if let Some(index) = memmem::rfind(&text[start..kind_field.start], boundary.as_bytes()) {
            start += index;
        }
    }
    let mut after = get_window(text, kind_field.end, MAX_OBJECT_BYTES);
    for boundary in ["kind:", "kind\":", "\n---"] {
        if let Some(index) = memmem::find(after, boundary.as_bytes()) {
            after = &after[..index];
        }
    }
    start..kind_field.end + after.len()
}

/// Appends the secrets in the entries at `offset` to `findings`, and returns the entries' end.
fn read_entries(
    text: &[u8],
    mut offset: usize,
    is_encoded: bool,
    findings: &mut Vec<Finding>,
) -> usize {
    while let Some(entry) = ENTRY.captures(&text[offset..]) {
        let name = &entry["name"];
        let Some(content) = entry.name("value").filter(|content| !content.is_empty()) else {
            break;
        };
        if OBJECT_FIELDS.iter().any(|field| field.as_bytes() == name) {
            break;
        }
        let bytes = content.as_bytes();
        let is_secret =
            if is_encoded { is_padded_base64(bytes) } else { value::is_prose_password(bytes) };
        if is_secret && !is_public_entry(name) {
            let range = offset + content.start()..offset + content.end();
            findings.push(Finding { range, kind: name::SECRET_KIND, continues: false });
        }
        offset += entry.get_match().end();
    }
    offset
}

fn is_public_entry(name: &[u8]) -> bool {
    split_words(name).last().is_some_and(|word| WORDS.public_entries.contains(word))
}

fn is_padded_base64(bytes: &[u8]) -> bool {
    let padding = count_trailing(bytes, 2, |byte| *byte == b'=');
    bytes.len().is_multiple_of(4) && bytes[..bytes.len() - padding].iter().all(is_standard_base64)
}
