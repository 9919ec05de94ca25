//! Renders sessions, hits and turns as styled lines, for printing and for `browse`.

use std::path::Path;

use jiff::Timestamp;
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::output::escape_for_terminal;
use super::width::{self, truncate_end, truncate_spans, truncate_start};
use crate::canonical::Home;
use crate::clock::format_local_time;
use crate::conversation::{Part, Speaker, Turn};
use crate::query::{Prompt, SessionResult, Snippet};
use crate::sessions::SessionSummary;

pub const HIGHLIGHT: Style = Style::new().yellow().bold();
/// The limits on a tool's output with [`Detail::Brief`].
const BRIEF_LINE_COUNT: usize = 6;
const BRIEF_LINE_WIDTH: usize = 200;
const MAX_TITLE_WIDTH: usize = 90;
const MAX_PROMPT_WIDTH: usize = 100;
const MIN_PROJECT_WIDTH: usize = 12;
/// The name, abbreviation and length in minutes of each unit of age.
const AGE_UNITS: [(&str, &str, i64); 6] = [
    ("year", "y", 525_960),
    ("month", "mo", 43_830),
    ("week", "w", 10_080),
    ("day", "d", 1440),
    ("hour", "h", 60),
    ("minute", "m", 1),
];

/// The level of detail at which a turn is rendered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Omits reasoning, and truncates the input and output of tools.
    Brief,
    Full,
}

/// Returns untrusted `text` as a span, with tabs expanded and control characters escaped.
pub fn render_text(text: &str) -> Span<'static> {
    Span::raw(escape_for_terminal(text.replace('\t', "    ")))
}

/// Joins the words of `text` into one line of at most `max_width` columns.
pub fn truncate_line(text: &str, max_width: usize) -> String {
    // A word and its separator occupy at least one column, so later words cannot be visible.
    let words: Vec<_> = text.split_whitespace().take(max_width + 2).collect();
    truncate_end(&words.join(" "), max_width)
}

pub fn render_title(session: &SessionSummary, max_width: usize) -> Span<'static> {
    let title = truncate_line(session.title.as_deref().unwrap_or("(untitled)"), MAX_TITLE_WIDTH);
    truncate_end(&escape_for_terminal(title), max_width).bold()
}

/// Renders the title of `result`, with a label if it matches only part of the query.
pub fn render_heading(result: &SessionResult, max_width: usize) -> Line<'static> {
    let label = if result.partial { "  has only some of the words" } else { "" };
    // In the picker's narrow list, the label must not displace the whole title.
    let title_width = max_width.saturating_sub(label.len()).max(max_width / 2);
    let mut line = Line::from(render_title(&result.session, title_width));
    if result.partial {
        line.push_span(label.italic());
    }
    truncate_spans(line, max_width)
}

pub fn format_project(project: Option<&Path>, home: &Home) -> String {
    project.map_or("?".to_owned(), |path| home.abbreviate_path(path))
}

/// Formats `agent · project · details`. The start of `project` is truncated first to fit
/// `max_width`.
fn format_origin(agent: &str, project: &str, details: &str, max_width: usize) -> String {
    let prefix = escape_for_terminal(format_args!("{agent} · "));
    let suffix = escape_for_terminal(format_args!(" · {details}"));
    let project_width = max_width.saturating_sub(prefix.width() + suffix.width());
    let project =
        truncate_start(&render_text(project).content, project_width.max(MIN_PROJECT_WIDTH));
    truncate_end(&format!("{prefix}{project}{suffix}"), max_width)
}

/// Renders the agent, project and machine of `session`, and the age of `time`.
pub fn render_origin(
    session: &SessionSummary,
    time: Timestamp,
    home: &Home,
    max_width: usize,
) -> Line<'static> {
    let project = format_project(session.project.as_deref(), home);
    let local_status = if session.here { "" } else { " · archived" };
    let details = format!("{} · {}{local_status}", session.machine, format_age(time));
    format_origin(&session.agent, &project, &details, max_width).dim().into()
}

/// Returns the age of `time` as a count of its largest unit, with that unit's name and
/// abbreviation.
fn measure_age(time: Timestamp) -> Option<(usize, &'static str, &'static str)> {
    let minutes = Timestamp::now().duration_since(time).as_mins();
    let (name, abbreviation, length) =
        AGE_UNITS.into_iter().find(|(_, _, length)| minutes >= *length)?;
    Some(((minutes / length) as usize, name, abbreviation))
}

/// Formats the age of `time` as in `3 days ago`.
pub fn format_age(time: Timestamp) -> String {
    match measure_age(time) {
        Some((count, unit, _)) => format!("{} ago", format_count(count, unit)),
        None => "just now".to_owned(),
    }
}

/// Formats the age of `time` as in `3d`.
pub fn format_short_age(time: Timestamp) -> String {
    match measure_age(time) {
        Some((count, _, abbreviation)) => format!("{count}{abbreviation}"),
        None => "now".to_owned(),
    }
}

pub fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Renders `snippet` in at most `max_width` columns, keeping its first highlight visible.
pub fn render_snippet(snippet: &Snippet, max_width: usize) -> Line<'static> {
    let Snippet { text, highlights } = snippet;
    let mut line = Line::default();
    let mut offset = 0;
    for range in highlights {
        line.push_span(render_text(&text[offset..range.start]));
        line.push_span(render_text(&text[range.clone()]).style(HIGHLIGHT));
        offset = range.end;
    }
    line.push_span(render_text(&text[offset..]));

    let overflow = line.width().saturating_sub(max_width);
    if let [leading_text, highlight, ..] = &mut line.spans[..] {
        // One column is reserved for the final ellipsis.
        let min_width = (max_width / 4).min(max_width.saturating_sub(highlight.width() + 1));
        let leading_width = leading_text.width().saturating_sub(overflow).max(min_width);
        leading_text.content = truncate_start(&leading_text.content, leading_width).into();
    }
    truncate_spans(line, max_width)
}

/// Renders `prompt` as one line, or as two if the output is narrow.
pub fn render_prompt(prompt: &Prompt, home: &Home) -> Vec<Line<'static>> {
    let max_width = width::get_max_width();
    let mut line = Line::from(vec![
        render_text(&format!("{}  ", format_local_time(prompt.time))).dim(),
        render_text(&format!("{}  ", prompt.hit)).cyan(),
    ]);
    let remaining_width = max_width.saturating_sub(line.width());
    let origin_width = if width::is_narrow() { remaining_width } else { remaining_width / 2 };
    let project = format_project(prompt.project.as_deref(), home);
    line.push_span(format_origin(&prompt.agent, &project, &prompt.machine, origin_width).dim());

    let text = render_text(&format!("  {}", truncate_line(&prompt.text, MAX_PROMPT_WIDTH)));
    if width::is_narrow() {
        return vec![truncate_spans(line, max_width), truncate_spans(text.into(), max_width)];
    }
    line.push_span(text);
    vec![truncate_spans(line, max_width)]
}

/// Renders `turns[index]`. The previous turn determines whether it has a heading.
pub fn render_turn(turns: &[Turn], index: usize, detail: Detail) -> Vec<Line<'static>> {
    let turn = &turns[index];
    let mut lines = Vec::new();
    if let Some((speaker_name, details)) = turn.build_heading(turns[..index].last()) {
        let speaker_name = match turn.speaker {
            Speaker::User => speaker_name.blue(),
            Speaker::System => speaker_name.magenta(),
            Speaker::Assistant | Speaker::Tool => speaker_name.green(),
        };
        lines.extend([
            Line::default(),
            Line::from(vec![speaker_name.bold(), "  ".into(), render_text(&details).dim()]),
        ]);
    }
    for part in &turn.parts {
        match part {
            Part::Text { text } if matches!(turn.speaker, Speaker::User | Speaker::Assistant) => {
                lines.extend(text.trim_end().lines().map(|line| render_text(line).into()));
            }
            Part::Thinking { .. } if detail == Detail::Brief => {}
            Part::Image { media_type, .. } => {
                lines.push(render_text(&format!("[{media_type}]")).dim().into())
            }
            Part::ToolCall(call) => {
                let subject = render_text(&truncate_line(&call.get_subject(), BRIEF_LINE_WIDTH));
                lines.push(Line::from(vec![
                    render_text(&format!("▸ {} ", call.name)).cyan(),
                    subject,
                ]));
                if detail == Detail::Full {
                    lines.extend(render_indented(&call.format_arguments(), "  ", detail));
                }
            }
            Part::ToolResult { text, failed: true, .. } => {
                lines.extend(render_indented(text, "  ✗ ", detail))
            }
            Part::ToolResult { text, .. } => lines.extend(render_indented(text, "  │ ", detail)),
            Part::Text { text } | Part::Thinking { text } | Part::Summary { text } => {
                lines.extend(render_indented(text, "  ┊ ", detail));
            }
        }
    }
    lines
}

/// Renders `text` dimmed, with `margin` before each line.
fn render_indented(text: &str, margin: &str, detail: Detail) -> Vec<Line<'static>> {
    let (max_line_count, max_width) = match detail {
        Detail::Brief => (BRIEF_LINE_COUNT, BRIEF_LINE_WIDTH),
        Detail::Full => (usize::MAX, usize::MAX),
    };
    let mut remaining_lines = text.trim_end().lines();
    let mut lines: Vec<_> = remaining_lines
        .by_ref()
        .take(max_line_count)
        .map(|line| truncate_end(line, max_width))
        .collect();
    let omitted_count = remaining_lines.count();
    if omitted_count > 0 {
        lines.push(format!("… {}", format_count(omitted_count, "more line")));
    }
    lines.iter().map(|line| render_text(&format!("{margin}{line}")).dim().into()).collect()
}
