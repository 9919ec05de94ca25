//! The title of a session, as a segment header stores it.

use serde::{Deserialize, Serialize};

/// The display name of a session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Title {
    /// The first line of the source text, truncated.
    pub text: String,
    /// The origin of `text`.
    pub source: TitleSource,
}

impl Title {
    const MAX_LENGTH: usize = 200;

    /// Creates a title from the first non-blank line of `text`, or returns `None` if there is none.
    pub fn new(text: &str, source: TitleSource) -> Option<Self> {
        let line = text.lines().map(str::trim).find(|line| !line.is_empty())?;
        // Truncate at a word boundary, because the secret scanner cannot detect a truncated key.
        let text = match line.char_indices().nth(Self::MAX_LENGTH) {
            Some((end, _)) => remove_partial_word(&line[..end]),
            None => line,
        };
        Some(Self { text: text.trim_end().to_owned(), source })
    }
}

/// The origin of a title, in ascending order of precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TitleSource {
    /// The session's first prompt.
    Prompt,
    /// The agent generated the title.
    Agent,
    /// The user set the title.
    User,
}

/// Removes the last word of `text`. If `text` is a single URL, removes only its last path component
/// and its query.
fn remove_partial_word(text: &str) -> &str {
    let whole_words = text.trim_end_matches(|character: char| character.is_ascii_graphic());
    if !whole_words.is_empty() || !text.contains("://") {
        return whole_words;
    }
    let path = text.split(['?', '#']).next().unwrap_or(text);
    path.rfind('/').map_or("", |index| &path[..=index])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::format::property_config::create_seeded_config;

    fn create_title_text(text: &str) -> Option<String> {
        Title::new(text, TitleSource::Prompt).map(|title| title.text)
    }

    #[test]
    fn uses_first_non_blank_line() {
        assert_eq!(create_title_text(" \n  Fix the build \r\nDetails").unwrap(), "Fix the build");
        assert_eq!(create_title_text(" \n\t\n"), None);
    }

    #[test]
    fn limits_characters_not_bytes() {
        let expected = "é".repeat(Title::MAX_LENGTH);
        assert_eq!(create_title_text(&expected).unwrap(), expected);
        assert_eq!(create_title_text(&format!("{expected}é")).unwrap(), expected);
    }

    #[test]
    fn removes_query_from_long_url() {
        let url = format!("https://example.org/a/b?key={}", "x/".repeat(150));
        assert_eq!(create_title_text(&url).unwrap(), "https://example.org/a/");
    }

    proptest! {
        #![proptest_config(create_seeded_config())]

        #[test]
        fn long_url_gives_non_empty_title(text in "https?://[a-z./?#=]{200,260}( [a-z]{1,9})?") {
            let title = create_title_text(&text).unwrap();
            prop_assert!(!title.is_empty());
            prop_assert!(title.len() <= Title::MAX_LENGTH);
            prop_assert!(text.starts_with(&title));
        }

        #[test]
        fn truncates_at_word_boundary(text in "[a-z]{1,30}( [a-z]{1,30}){0,30}") {
            let title = create_title_text(&text).unwrap();
            prop_assert!(title.len() <= Title::MAX_LENGTH);
            let remainder = text.strip_prefix(&title).unwrap();
            prop_assert!(remainder.is_empty() || remainder.starts_with(' '));
        }
    }
}
