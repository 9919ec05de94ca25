//! Lays out the turns around the selected hit.

use ratatui::layout::Size;
use ratatui::text::{Line, Span};

use crate::cli::styled::{self, Detail, HIGHLIGHT};
use crate::query::{SessionResult, TurnContext};

/// Returns the lines that fill `size`, around the matched words or else at the end of the session.
pub fn render_lines(
    surroundings: &TurnContext,
    result: &SessionResult,
    size: Size,
    scroll: isize,
) -> Vec<Line<'static>> {
    let words = list_matched_words(result);
    let mut lines = Vec::new();
    let mut hit_lines = 0..0;
    for index in 0..surroundings.turns.len() {
        let is_hit = index == surroundings.position && !words.is_empty();
        let detail = if is_hit { Detail::Full } else { Detail::Brief };
        let turn_lines = styled::render_turn(&surroundings.turns, index, detail);
        if is_hit {
            hit_lines = lines.len()..lines.len() + turn_lines.len();
        }
        lines.extend(turn_lines.iter().map(|line| highlight_line(line, &words)));
    }
    let count_highlights =
        |index: &usize| lines[*index].iter().filter(|span| span.style == HIGHLIGHT).count();
    let height = usize::from(size.height);
    let (end, row_count) = match hit_lines.rev().max_by_key(count_highlights) {
        Some(best_index) => (best_index, height / 3),
        None => (lines.len(), height),
    };
    let start = end - count_fitting_lines(&lines[..end], size.width, row_count);
    let start = start.saturating_add_signed(scroll).min(lines.len().saturating_sub(1));
    lines.drain(start..).take(height).collect()
}

fn list_matched_words(result: &SessionResult) -> Vec<&str> {
    let snippets = result.hits.iter().map(|hit| &hit.snippet);
    let words = snippets
        .flat_map(|snippet| snippet.highlights.iter().map(|range| &snippet.text[range.clone()]));
    words.filter(|word| !word.is_empty()).collect()
}

/// Returns how many of the last `lines` fit in `row_count` rows when wrapped to `width`.
fn count_fitting_lines(lines: &[Line], width: u16, row_count: usize) -> usize {
    let mut used_row_count = 0;
    for (line_count, line) in lines.iter().rev().enumerate() {
        used_row_count += line.width().div_ceil(width.max(1).into()).max(1);
        if used_row_count > row_count {
            return line_count;
        }
    }
    lines.len()
}

fn highlight_line(line: &Line, words: &[&str]) -> Line<'static> {
    let mut spans = Vec::new();
    for Span { content, style } in line {
        let mut matches = Vec::from_iter(words.iter().flat_map(|word| content.match_indices(word)));
        matches.sort();
        let mut offset = 0;
        for (start, word) in matches {
            if start >= offset {
                spans.push(Span::styled(content[offset..start].to_owned(), *style));
                spans.push(Span::styled(word.to_owned(), HIGHLIGHT));
                offset = start + word.len();
            }
        }
        spans.push(Span::styled(content[offset..].to_owned(), *style));
    }
    spans.into()
}
