//! Truncates and masks titles so that no part of a secret remains visible.

use std::borrow::Cow;

use super::Scanner;
use crate::format::{Title, TitleSource};

/// The maximum number of bytes that are scanned for secrets that start in a title.
const MAX_SCANNED_BYTES: usize = 8 << 10;

impl Scanner {
    /// Returns the unmasked title for `text`. If truncation would leave part of a secret that is
    /// detectable only in the whole `text`, the title ends before that secret. If the secret is the
    /// first word, the title is masked instead.
    pub fn truncate_title(&self, text: &str, source: TitleSource) -> Option<Title> {
        let mut title = Title::new(text, source)?;
        let text = text.trim();
        if title.text.len() == text.len() {
            return Some(title);
        }
        let mut scanned_length = text.len().min(MAX_SCANNED_BYTES);
        while !text.is_char_boundary(scanned_length) {
            scanned_length -= 1;
        }
        let masked_text = self.mask_text(&text[..scanned_length]);
        while !masked_text.starts_with(&*self.mask_text(&title.text)) {
            let Some(last_word_start) = title.text.rfind(char::is_whitespace) else {
                return Title::new(&masked_text, source);
            };
            title.text.truncate(last_word_start);
        }
        Some(title)
    }

    /// Masks the secrets in a stored `title`. An older release may have truncated `title` inside a
    /// quoted value, so an unclosed quote is closed for the scan.
    pub fn mask_title(&self, title: &str) -> String {
        for quote in ['"', '\''] {
            if title.matches(quote).count() % 2 == 1
                && let Cow::Owned(masked) = self.mask_text(&format!("{title}{quote}"))
            {
                return masked.strip_suffix(quote).unwrap_or(&masked).to_owned();
            }
        }
        self.mask_text(title).into_owned()
    }
}
