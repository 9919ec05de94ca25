//! Escapes control characters and validates link schemes in untrusted text.

/// Escapes the control characters in `text`, except `allowed`, so that a terminal cannot interpret
/// them.
pub fn escape_controls(text: &str, allowed: &[char]) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() && !allowed.contains(&character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Converts CRLF to LF, and escapes all control characters except newlines and tabs.
pub(super) fn escape_multiline(text: &str) -> String {
    escape_controls(&text.replace("\r\n", "\n"), &['\n', '\t'])
}

/// Returns whether `url` has a scheme that cannot execute code.
pub(super) fn is_web_link(url: &str) -> bool {
    ["http://", "https://", "mailto:"].iter().any(|scheme| url.starts_with(scheme))
}
