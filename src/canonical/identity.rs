//! Derives the identity of a line that has no id from its canonical text.

use std::ops::Range;

use memchr::memmem;

use super::redaction::find_redaction_markers;
use crate::digest::compute_digest;

const SESSION_MARKER: &[u8] = b"{{SYNC_SESSION}}";

/// Returns the digest of a `canonical` line without its line ending, its session's id and the
/// kinds in its redaction markers.
pub fn compute_text_identity(canonical: &[u8]) -> u64 {
    let text = canonical.trim_ascii_end();
    let session_markers = memmem::find_iter(text, SESSION_MARKER);
    let mut omitted: Vec<Range<usize>> =
        session_markers.map(|start| start..start + SESSION_MARKER.len()).collect();
    // The brackets are kept, so that a redacted line differs from a line without the value.
    omitted.extend(find_redaction_markers(text).map(|marker| marker.start + 1..marker.end - 1));
    omitted.sort_by_key(|range| range.start);

    let mut kept = Vec::with_capacity(omitted.len() + 1);
    let mut offset = 0;
    for range in omitted {
        kept.push(&text[offset..range.start]);
        offset = range.end;
    }
    kept.push(&text[offset..]);
    compute_digest(kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A change to these values makes every machine derive new line ids for existing lines.
    #[test]
    fn matches_test_vectors() {
        assert_eq!(compute_text_identity(b"abc\r\n"), 0xba78_16bf_8f01_cfea);
        assert_eq!(compute_text_identity(b"a{{SYNC_SESSION}}bc"), 0xba78_16bf_8f01_cfea);
        assert_eq!(compute_text_identity(b"a [REDACTED:jwt] b"), compute_text_identity(b"a [] b"));
    }

    #[test]
    fn distinguishes_paths() {
        let staging = compute_text_identity(b"delete /srv/staging");
        assert_ne!(staging, compute_text_identity(b"delete /srv/production"));
    }
}
