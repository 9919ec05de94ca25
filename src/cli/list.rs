//! `chronicle list`

use jiff::Timestamp;

use super::exit::{self, CommandResult};
use super::failure::Failure;
use super::invocation::Invocation;
use super::short_ids::ShortIds;
use super::table::{Keep, print_table};
use super::{output, styled, width};
use crate::canonical::Home;
use crate::operations::list_sessions;
use crate::query::{Audience, Filters};
use crate::sessions::SessionSummary;

/// List the sessions of every machine, the most recently active first
///
/// A session is `here` if its agent has it on this machine, and otherwise only `archived`. Each
/// open side of a divergence is a session of its own, and `forks` also shows the closed sides.
#[derive(clap::Args)]
pub struct Args {
    /// At most this many
    #[arg(long, value_name = "COUNT")]
    limit: Option<usize>,
    /// Print them as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filters: Filters,
}

impl Args {
    pub fn run_command(self, invocation: &Invocation) -> CommandResult {
        let limit = self.limit.unwrap_or(usize::MAX);
        let (sessions, outcome) = invocation
            .with_query_context(Audience::Owner, |query_context| {
                list_sessions(query_context, &self.filters, limit)
            })?;
        if self.json {
            output::print_json(&sessions)?;
        } else if sessions.is_empty() {
            output::print_line("No sessions.")?;
        } else {
            print_sessions(invocation, &sessions)?;
        }
        Ok(exit::report_problems(&outcome))
    }
}

/// Prints `sessions` as a table.
pub fn print_sessions(invocation: &Invocation, sessions: &[SessionSummary]) -> Result<(), Failure> {
    let home = Home::new(invocation.env.home());
    let short_ids = ShortIds::load_ids(invocation, sessions.iter().map(|session| &session.id))?;
    let (time_heading, format_time): (_, fn(Timestamp) -> String) = if width::is_narrow() {
        ("AGE", styled::format_short_age)
    } else {
        ("LAST ACTIVITY", output::format_local_time)
    };
    let headings = ["ID", "AGENT", time_heading, "MACHINE", "WHERE", "PROJECT", "TITLE"];
    let columns =
        [Keep::All, Keep::Start, Keep::All, Keep::Start, Keep::All, Keep::End, Keep::Start];
    let mut rows = vec![headings.map(String::from)];
    for session in sessions {
        rows.push([
            short_ids.shorten_id(&session.id),
            session.agent.clone(),
            format_time(session.last_activity),
            session.machine.clone(),
            if session.here { "here" } else { "archived" }.to_owned(),
            styled::format_project(session.project.as_deref(), &home),
            format_title(session, &short_ids),
        ]);
    }
    print_table(columns, &rows)
}

fn format_title(session: &SessionSummary, short_ids: &ShortIds) -> String {
    /// The limit in characters when no output width truncates the title.
    const MAX_TITLE_LENGTH: usize = 60;
    let fork_label = match &session.fork_id {
        Some(id) if *id != session.id => format!("(fork {}) ", short_ids.shorten_id(id)),
        _ if session.fork => "(fork) ".to_owned(),
        _ => String::new(),
    };
    let max_length = if width::is_limited() { usize::MAX } else { MAX_TITLE_LENGTH };
    let title = session.title.as_deref().unwrap_or_default().chars().take(max_length);
    fork_label + &String::from_iter(title)
}
