//! Measures, truncates and wraps text by display width, in which a Chinese character or an emoji
//! occupies two columns.

use std::io;
use std::sync::LazyLock;

use ratatui::text::{Line, Span};
use textwrap::{Options, WordSeparator, WordSplitter};
use unicode_truncate::UnicodeTruncateStr;
use unicode_width::UnicodeWidthStr;

const ELLIPSIS: &str = "…";
/// Output that is narrower than this uses compact layouts.
const MIN_FULL_LAYOUT_WIDTH: usize = 120;

static WIDTH_LIMIT: LazyLock<Option<usize>> = LazyLock::new(|| {
    if let Some((width, _)) = terminal_size::terminal_size_of(io::stdout()) {
        return Some(width.0.into());
    }
    std::env::var("COLUMNS").ok()?.parse().ok().filter(|width| *width > 0)
});

/// Returns whether stdout is a terminal or `COLUMNS` is set. Otherwise a script may be reading the
/// output, so ids and paths are printed whole.
pub fn is_limited() -> bool {
    WIDTH_LIMIT.is_some()
}

/// Returns the width of the terminal on stdout, or else `COLUMNS`, or else `usize::MAX`.
pub fn get_max_width() -> usize {
    WIDTH_LIMIT.unwrap_or(usize::MAX)
}

/// Returns whether the output needs the compact layouts.
pub fn is_narrow() -> bool {
    get_max_width() < MIN_FULL_LAYOUT_WIDTH
}

/// Appends spaces to `text` until it is `width` columns wide.
pub fn pad_end(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

/// Replaces the end of `text` with an ellipsis if `text` is wider than `max_width`.
pub fn truncate_end(text: &str, max_width: usize) -> String {
    match max_width {
        _ if text.width() <= max_width => text.to_owned(),
        0 => String::new(),
        _ => format!("{}{ELLIPSIS}", text.unicode_truncate(max_width - 1).0),
    }
}

/// Replaces the start of `text` with an ellipsis if `text` is wider than `max_width`.
pub fn truncate_start(text: &str, max_width: usize) -> String {
    match max_width {
        _ if text.width() <= max_width => text.to_owned(),
        0 => String::new(),
        _ => format!("{ELLIPSIS}{}", text.unicode_truncate_start(max_width - 1).0),
    }
}

/// Applies [`truncate_end`] to a styled `line`.
pub fn truncate_spans(line: Line<'static>, max_width: usize) -> Line<'static> {
    if line.width() <= max_width {
        return line;
    }
    let mut spans = Vec::new();
    let mut remaining_width = max_width;
    for span in line.spans {
        if span.width() >= remaining_width {
            // The appended ellipsis also marks a truncation that is exactly at the end of `span`.
            let content = truncate_end(&format!("{}{ELLIPSIS}", span.content), remaining_width);
            spans.push(Span::styled(content, span.style));
            break;
        }
        remaining_width -= span.width();
        spans.push(span);
    }
    Line { spans, ..line }
}

/// Splits `text` into lines of at most `max_width` columns. A word, such as a path or a flag, is
/// split only if it is wider than `max_width`.
pub fn wrap_text(text: &str, max_width: usize) -> Vec<String> {
    if text.width() <= max_width {
        return vec![text.to_owned()];
    }
    let mut options = Options::new(max_width)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation);
    loop {
        let lines = textwrap::wrap(text, &options);
        // textwrap measures single characters, so it underestimates the width of emoji with a
        // variation selector.
        if options.width <= 1 || lines.iter().all(|line| line.width() <= max_width) {
            return lines.into_iter().map(String::from).collect();
        }
        options.width -= 1;
    }
}
