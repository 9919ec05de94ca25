//! `chronicle search`

use ratatui::style::Stylize;
use ratatui::text::Line;

use super::exit::{self, CommandResult};
use super::invocation::Invocation;
use super::styled::{self, render_text};
use super::{output, pager, width};
use crate::canonical::Home;
use crate::index::Role;
use crate::operations::query_latest;
use crate::query::{Audience, Filters, Search, SearchResults, SessionResult};

const HITS_PER_SESSION: usize = 2;

/// Find conversations from every machine and agent, by what was said in them
///
/// A session is found if it has all the words, in any letter case. Words in "double quotes" have to
/// follow each other, and nothing else is special.
#[derive(clap::Args)]
pub struct Args {
    /// The search query
    #[arg(allow_hyphen_values = true)]
    query: String,
    /// More of it. Quote it all, or put `--` before it, if a word starts with a dash
    #[arg(value_name = "WORD")]
    more: Vec<String>,
    /// At most this many sessions
    #[arg(long, value_name = "COUNT", default_value_t = 10)]
    limit: usize,
    /// Print them as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filters: Filters,
    /// Only in this kind of text; can be repeated
    #[arg(long = "role", value_name = "ROLE", ignore_case = true, value_delimiter = ',')]
    roles: Vec<Role>,
}

impl Args {
    pub fn run_command(self, invocation: &Invocation) -> CommandResult {
        let query = [vec![self.query], self.more].concat().join(" ");
        let search = Search {
            query: &query,
            is_unfinished: false,
            filters: &self.filters,
            roles: &self.roles,
            offset: 0,
            limit: self.limit,
            hits: HITS_PER_SESSION,
        };
        let ((results, is_empty), outcome) =
            invocation.with_query_context(Audience::Owner, |query_context| {
                query_latest(query_context, |engine| {
                    Ok((engine.search_sessions(&search)?, engine.is_empty()?))
                })
            })?;
        if self.json {
            output::print_json(&results)?;
        } else if results.total > 0 {
            let lines = render_results(&results, &Home::new(invocation.env.home()));
            pager::print_lines(&lines, &invocation.env)?;
        } else if is_empty {
            output::print_paragraph("The archive is empty. `chronicle run` fills it.")?;
        } else {
            let query = styled::truncate_line(&query, 60);
            output::print_paragraph(format_args!("Nothing was found for `{query}`."))?;
        }
        Ok(exit::report_problems(&outcome))
    }
}

fn render_results(results: &SearchResults, home: &Home) -> Vec<Line<'static>> {
    let max_width = width::get_max_width();
    let mut lines = Vec::new();
    for result in &results.sessions {
        let time = result.hits.first().map_or(result.session.last_activity, |hit| hit.time);
        lines.push(styled::render_heading(result, max_width));
        lines.push(styled::render_origin(&result.session, time, home, max_width));
        lines.extend(render_hits(result, max_width));
        if let Some(command) = &result.resume {
            lines.push(render_text(&format!("  {command}")).green().into());
        }
        lines.push(Line::default());
    }
    let total = styled::format_count(results.total, "session");
    let shown_count = results.sessions.len();
    let summary = if shown_count < results.total {
        format!("{shown_count} of {total}; --limit shows more.")
    } else {
        format!("{total}.")
    };
    lines.push(summary.dim().into());
    lines
}

fn render_hits(result: &SessionResult, max_width: usize) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    for hit in &result.hits {
        let mut source = hit.role.get_name();
        if let Some(file) = &hit.file {
            source = format!("{source} {}", width::truncate_start(file, max_width / 5));
        }
        let mut line = Line::from(vec![
            render_text(&format!("  {}", hit.hit)).cyan(),
            render_text(&format!("  {source}  ")).dim(),
        ]);
        let snippet = styled::render_snippet(&hit.snippet, max_width.saturating_sub(line.width()));
        line.extend(snippet.spans);
        lines.push(width::truncate_spans(line, max_width));
    }
    lines
}
