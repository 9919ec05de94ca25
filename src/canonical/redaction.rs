//! The marker that replaces a redacted secret.

use std::ops::Range;

use memchr::memmem;

use super::path_encoding::MARKER_PREFIX;

const REDACTION_PREFIX: &str = "[REDACTED:";
/// The maximum length of the name in a marker.
const MAX_NAME_LENGTH: usize = 64;

/// Returns the redaction marker for a secret of type `kind`.
pub fn format_redaction_marker(kind: &str) -> String {
    format!("{REDACTION_PREFIX}{kind}]")
}

/// Returns whether `text` contains a redaction marker.
pub fn is_redacted(text: &[u8]) -> bool {
    find_enclosed(text, REDACTION_PREFIX, "]").next().is_some()
}

/// Returns the ranges of the redaction markers in `canonical`, followed by the ranges of its path
/// markers.
pub fn find_markers(canonical: &[u8]) -> impl Iterator<Item = Range<usize>> {
    find_enclosed(canonical, REDACTION_PREFIX, "]").chain(find_enclosed(
        canonical,
        MARKER_PREFIX,
        "}}",
    ))
}

/// Returns the ranges of the redaction markers in `text`.
pub(super) fn find_redaction_markers(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    find_enclosed(text, REDACTION_PREFIX, "]")
}

/// Returns the ranges of the `#DIGEST` suffixes that format 1 put in redaction markers.
pub fn find_marker_digests(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    find_redaction_markers(text).filter_map(|marker| {
        let hash_sign = memchr::memchr(b'#', &text[marker.clone()])?;
        Some(marker.start + hash_sign..marker.end - 1)
    })
}

fn find_enclosed(
    text: &[u8],
    prefix: &'static str,
    suffix: &'static str,
) -> impl Iterator<Item = Range<usize>> {
    memmem::find_iter(text, prefix).filter_map(move |start| {
        let name = &text[start + prefix.len()..];
        let is_name_byte = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-_:#".contains(byte);
        let length = name.iter().take(MAX_NAME_LENGTH).take_while(is_name_byte).count();
        let end = start + prefix.len() + length + suffix.len();
        name[length..].starts_with(suffix.as_bytes()).then_some(start..end)
    })
}
