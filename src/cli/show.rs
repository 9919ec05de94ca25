//! `chronicle show`

use ratatui::style::Stylize;
use ratatui::text::Line;

use super::exit::{self, CommandResult};
use super::invocation::Invocation;
use super::session_args::OneSession;
use super::styled::{self, Detail, render_text};
use super::{output, pager};
use crate::conversation::Turn;
use crate::operations::load_conversation;
use crate::query::{Audience, Conversation};

/// Print a conversation, through the pager on a terminal
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    session: OneSession,
    /// Show the reasoning too, and all that tools took and gave
    #[arg(long)]
    full: bool,
    /// Print all of it as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run_command(self, invocation: &Invocation) -> CommandResult {
        let (conversation, outcome) = invocation
            .with_query_context(Audience::Owner, |context| {
                load_conversation(context, &self.session.to_session_ref())
            })?;
        let detail = if self.full { Detail::Full } else { Detail::Brief };
        if self.json {
            output::print_json(&conversation)?;
        } else {
            pager::show_in_pager(&render_lines(&conversation, detail), &invocation.env)?;
        }
        Ok(exit::report_problems(&outcome))
    }
}

fn render_lines(conversation: &Conversation, detail: Detail) -> Vec<Line<'static>> {
    let mut lines = vec![render_text(conversation.get_display_name()).bold().into()];
    for (label, value) in conversation.list_metadata() {
        lines.push(render_text(&format!("{label}: {value}")).dim().into());
    }
    lines.extend(render_turns(&conversation.turns, detail));
    for subagent in &conversation.subagents {
        lines.push(Line::default());
        lines.push(render_text(&format!("Subagent {}", subagent.name)).bold().into());
        lines.extend(render_turns(&subagent.turns, detail));
    }
    lines
}

fn render_turns(turns: &[Turn], detail: Detail) -> Vec<Line<'static>> {
    (0..turns.len()).flat_map(|index| styled::render_turn(turns, index, detail)).collect()
}
