//! Bounded reads of byte slices.

/// Counts the bytes at the start of `bytes` that satisfy `predicate`, up to `limit`.
pub fn count_leading(bytes: &[u8], limit: usize, predicate: impl Fn(&u8) -> bool) -> usize {
    bytes.iter().take(limit).take_while(|byte| predicate(byte)).count()
}

/// Counts the bytes at the end of `bytes` that satisfy `predicate`, up to `limit`.
pub fn count_trailing(bytes: &[u8], limit: usize, predicate: impl Fn(&u8) -> bool) -> usize {
    bytes.iter().rev().take(limit).take_while(|byte| predicate(byte)).count()
}

/// Returns at most `limit` bytes of `text` starting at `start`.
pub fn get_window(text: &[u8], start: usize, limit: usize) -> &[u8] {
    &text[start..text.len().min(start.saturating_add(limit))]
}
