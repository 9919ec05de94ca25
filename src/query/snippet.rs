//! Extracts the excerpt of a text that contains the most query clauses.

use std::collections::HashSet;
use std::ops::Range;

use serde::Serialize;

/// The approximate length of a snippet, and of the context before its first match.
const SNIPPET_BYTES: usize = 200;
const LEADING_CONTEXT_BYTES: usize = 30;
/// Only this many matches are considered as the start of a snippet.
const MAX_CANDIDATE_COUNT: usize = 2000;

/// A single-line excerpt with highlighted matches.
#[derive(Clone, Debug, Serialize)]
pub struct Snippet {
    /// The text, with each run of whitespace and control characters replaced by one space.
    #[serde(rename = "snippet")]
    pub text: String,
    /// The byte ranges of the matches in `text`.
    pub highlights: Vec<Range<usize>>,
}

impl Snippet {
    /// Returns the clause count and the snippet for the excerpt of `text` that contains the most
    /// distinct clauses in `matches`.
    pub(super) fn extract_best_snippet(
        text: &str,
        matches: &[(usize, Range<usize>)],
    ) -> Option<(usize, Self)> {
        let get_window = |start_index: usize| {
            let candidates = &matches[start_index..];
            let end = candidates[0].1.start + SNIPPET_BYTES - LEADING_CONTEXT_BYTES;
            let match_count = candidates.partition_point(|(_, range)| range.end <= end);
            &candidates[..match_count.max(1)]
        };
        let count_clauses = |window: &[(usize, _)]| {
            HashSet::<usize>::from_iter(window.iter().map(|(clause_index, _)| *clause_index)).len()
        };
        let best_window = (0..matches.len().min(MAX_CANDIDATE_COUNT))
            .rev()
            .map(get_window)
            .max_by_key(|window| count_clauses(window))?;

        let first = best_window.first()?.1.start;
        let last = best_window.last()?.1.end;
        let mut start = find_char_boundary(text, first.saturating_sub(LEADING_CONTEXT_BYTES));
        let mut end = find_char_boundary(text, (start + SNIPPET_BYTES).max(last));
        // Omit partial words at both ends.
        if start > 0
            && let Some(offset) = text[start..first].find(char::is_whitespace)
        {
            start += offset;
        }
        if end < text.len()
            && let Some(offset) = text[last..end].rfind(char::is_whitespace)
        {
            end = last + offset;
        }

        let mut snippet =
            Self { text: String::from(if start > 0 { "…" } else { "" }), highlights: Vec::new() };
        let mut copied_end = start;
        for (_, range) in best_window {
            snippet.append_text(&text[copied_end..range.start]);
            let highlight_start = snippet.text.len();
            let match_end = find_char_boundary(text, range.end.min(range.start + SNIPPET_BYTES));
            snippet.append_text(&text[range.start..match_end]);
            let highlight_end = snippet.text.trim_end().len().max(highlight_start);
            snippet.highlights.push(highlight_start..highlight_end);
            copied_end = range.end;
        }
        snippet.append_text(&text[copied_end..end]);
        snippet.text.truncate(snippet.text.trim_end().len());
        if end < text.len() {
            snippet.text.push('…');
        }
        Some((count_clauses(best_window), snippet))
    }

    fn append_text(&mut self, text: &str) {
        for character in text.chars() {
            if !character.is_whitespace() && !character.is_control() {
                self.text.push(character);
            } else if !self.text.is_empty() && !self.text.ends_with(' ') && self.text != "…" {
                self.text.push(' ');
            }
        }
    }
}

fn find_char_boundary(text: &str, offset: usize) -> usize {
    (0..=offset.min(text.len())).rfind(|offset| text.is_char_boundary(*offset)).unwrap_or_default()
}
