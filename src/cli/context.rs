//! `chronicle context`

use clap::builder::NonEmptyStringValueParser;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::exit::{self, CommandResult};
use super::invocation::Invocation;
use super::styled::{self, Detail, HIGHLIGHT, render_text};
use super::{output, pager, width};
use crate::canonical::Home;
use crate::operations::query_latest;
use crate::query::{Audience, SessionRef, TurnContext};

/// Show the turns around a hit, and what you asked in other sessions at the time
#[derive(clap::Args)]
pub struct Args {
    /// A hit from `search` or `recent`, such as 3f2a9c1d:9e01ab3c. An id alone means the last turn
    #[arg(required_unless_present = "last", value_parser = NonEmptyStringValueParser::new())]
    hit: Option<String>,
    /// The last turn of the most recently active session of any machine
    #[arg(long, conflicts_with = "hit")]
    last: bool,
    /// How many turns to show on each side
    #[arg(long, value_name = "COUNT", default_value_t = 3)]
    turns: usize,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run_command(self, invocation: &Invocation) -> CommandResult {
        let session = self.hit.map_or(SessionRef::Last, SessionRef::Id);
        let (surroundings, outcome) =
            invocation.with_query_context(Audience::Owner, |query_context| {
                query_latest(query_context, |engine| engine.get_context(&session, self.turns))
            })?;
        if self.json {
            output::print_json(&surroundings)?;
        } else {
            let lines = render_lines(&surroundings, &Home::new(invocation.env.home()));
            pager::show_in_pager(&lines, &invocation.env)?;
        }
        Ok(exit::report_problems(&outcome))
    }
}

fn render_lines(surroundings: &TurnContext, home: &Home) -> Vec<Line<'static>> {
    let TurnContext { session: result, file, position, turns, meanwhile } = surroundings;
    let session = &result.session;
    let max_width = width::get_max_width();
    let mut lines = vec![
        styled::render_title(session, max_width).into(),
        styled::render_origin(session, session.last_activity, home, max_width),
    ];
    if let Some(file) = file {
        let file = width::truncate_start(file, max_width.saturating_sub("in ".len()));
        lines.push(render_text(&format!("in {file}")).dim().into());
    }
    if let Some(command) = &result.resume {
        lines.push(render_text(command).green().into());
    }
    for index in 0..turns.len() {
        let (margin, detail) =
            if index == *position { ("▌ ", Detail::Full) } else { ("  ", Detail::Brief) };
        for mut line in styled::render_turn(turns, index, detail) {
            if !line.spans.is_empty() {
                line.spans.insert(0, Span::styled(margin, HIGHLIGHT));
            }
            lines.push(line);
        }
    }
    if !meanwhile.is_empty() {
        lines.extend([Line::default(), "Meanwhile, in other sessions".bold().into()]);
        lines.extend(meanwhile.iter().flat_map(|prompt| styled::render_prompt(prompt, home)));
    }
    lines
}
