//! Recognises and decodes base64.

use base64::Engine;

use super::bytes::count_trailing;

/// Returns whether `byte` belongs to either alphabet of base64.
pub fn is_base64(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/-_".contains(byte)
}

pub fn is_standard_base64(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() | (*byte == b'+') | (*byte == b'/')
}

/// Decodes standard base64, with or without padding, if the result is printable text.
pub fn decode_base64_text(encoded: &[u8]) -> Option<String> {
    let decoded = String::from_utf8(decode_base64(encoded)?).ok()?;
    let is_binary =
        decoded.chars().any(|character| character.is_control() && !character.is_ascii_whitespace());
    (!is_binary).then_some(decoded)
}

/// Decodes standard base64, with or without padding.
pub fn decode_base64(encoded: &[u8]) -> Option<Vec<u8>> {
    let padding = count_trailing(encoded, 2, |byte| *byte == b'=');
    let unpadded = &encoded[..encoded.len() - padding];
    base64::engine::general_purpose::STANDARD_NO_PAD.decode(unpadded).ok()
}
