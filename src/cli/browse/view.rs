//! Draws the picker.

use std::path::PathBuf;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Block, List, ListState, Padding, Paragraph, Wrap};

use super::picker::Picker;
use super::preview;
use crate::canonical::Home;
use crate::cli::styled::{self, render_text};
use crate::cli::width;
use crate::query::{Filters, SessionResult};

const ROW_HEIGHT: u16 = 3;
/// The number of lines that the query, the filters, the keys and the borders occupy.
const RESERVED_HEIGHT: u16 = 5;
const MIN_WIDTH_FOR_PREVIEW: u16 = 80;
const KEYS: [(&str, &str); 6] = [
    ("Enter", "resume"),
    ("^R", "restore"),
    ("^X", "export"),
    ("^S", "sync"),
    ("Shift-↑↓", "preview"),
    ("Esc", "quit"),
];

/// Returns the number of sessions that fit on a screen of `height` lines.
pub fn count_visible_rows(height: u16) -> usize {
    usize::from(height.saturating_sub(RESERVED_HEIGHT) / ROW_HEIGHT).max(1)
}

pub fn draw_picker(frame: &mut Frame, picker: &Picker, sync: &str) {
    let [top, filters, body, keys] =
        Layout::vertical([Length(1), Length(1), Fill(1), Length(1)]).areas(frame.area());
    draw_query(frame, picker, sync, top);
    frame.render_widget(render_filters(picker, filters.width.into()), filters);

    let has_preview = body.width >= MIN_WIDTH_FOR_PREVIEW;
    let [list, preview] = Layout::horizontal([Fill(1), Fill(has_preview.into())]).areas(body);
    draw_list(frame, picker, list);
    draw_preview(frame, picker, preview);
    let help = KEYS.iter().flat_map(|(key, action)| [key.bold(), format!(" {action}   ").dim()]);
    let message =
        (!picker.message.is_empty()).then(|| Line::from(render_text(&picker.message).yellow()));
    frame.render_widget(message.unwrap_or_else(|| help.collect()), keys);
}

fn draw_query(frame: &mut Frame, Picker { input, .. }: &Picker, sync: &str, area: Rect) {
    let sync = render_text(sync).dim();
    let widths = [Length(2), Fill(1), Length((sync.width() as u16).min(area.width / 2))];
    let [prompt, query, status] = Layout::horizontal(widths).areas(area);
    let scroll_offset = input.visual_scroll(query.width.saturating_sub(1).into());
    frame.render_widget("› ".cyan().bold(), prompt);
    frame.render_widget(
        Paragraph::new(render_text(input.value())).scroll((0, scroll_offset as u16)),
        query,
    );
    frame.set_cursor_position((
        query.x + input.visual_cursor().saturating_sub(scroll_offset) as u16,
        query.y,
    ));
    frame.render_widget(sync, status);
}

fn render_filters(picker: &Picker, max_width: usize) -> Line<'static> {
    let Filters { agent, project, here, machine, branch, commit, file, since, until } =
        picker.filters.clone();
    let format_path = |path: PathBuf| width::truncate_start(&path.to_string_lossy(), max_width / 5);
    let interactive_filters = [
        ("Tab agent", agent),
        ("^F project", project.map(format_path).or(here.then(|| "this".to_owned()))),
        ("^O machine", machine),
        ("^T role", picker.role.map(|role| role.get_name())),
    ];
    let fixed_filters = [
        ("branch", branch),
        ("commit", commit),
        ("file", file.map(format_path)),
        ("since", since),
        ("until", until),
    ];
    let all_filters = interactive_filters
        .into_iter()
        .chain(fixed_filters.into_iter().filter(|(_, value)| value.is_some()));
    let render_value = |value: Option<String>| {
        value.map_or("all".into(), |value| render_text(&value).cyan().bold())
    };
    let spans =
        all_filters.flat_map(|(label, value)| [format!("  {label}: ").dim(), render_value(value)]);
    width::truncate_spans(spans.collect(), max_width)
}

fn draw_list(frame: &mut Frame, picker: &Picker, area: Rect) {
    let home = Home::new(picker.query_context.env.home());
    let results = &picker.results;
    // The two borders and the selection symbol occupy one column each.
    let row_width = usize::from(area.width.saturating_sub(3));
    let render_row = |result: &SessionResult| {
        let best_hit = result.hits.first();
        let time = best_hit.map_or(result.session.last_activity, |hit| hit.time);
        Text::from(vec![
            styled::render_heading(result, row_width),
            styled::render_origin(&result.session, time, &home, row_width),
            best_hit.map(|hit| styled::render_snippet(&hit.snippet, row_width)).unwrap_or_default(),
        ])
    };
    let title = match results.total {
        0 => " nothing found ".to_owned(),
        total => format!(" {} of {total} ", picker.selected_index + 1),
    };
    let list = List::new(results.sessions.iter().map(render_row))
        .block(create_frame(title))
        .highlight_symbol(Span::raw("▌").cyan())
        .repeat_highlight_symbol(true);
    let mut state =
        ListState::default().with_selected(Some(picker.selected_index % picker.row_count));
    frame.render_stateful_widget(list, area, &mut state);
}

fn draw_preview(frame: &mut Frame, picker: &Picker, area: Rect) {
    let Some((surroundings, result)) = picker.preview.as_ref().zip(picker.get_selected_result())
    else {
        return frame.render_widget(create_frame(String::new()), area);
    };
    let block = create_frame(format!(" {} ", result.short_id)).padding(Padding::horizontal(1));
    let lines =
        preview::render_lines(surroundings, result, block.inner(area).as_size(), picker.scroll);
    frame.render_widget(Paragraph::new(lines).wrap(Wrap { trim: false }).block(block), area);
}

fn create_frame(title: String) -> Block<'static> {
    Block::bordered().border_style(Style::new().dark_gray()).title(render_text(&title).reset())
}
