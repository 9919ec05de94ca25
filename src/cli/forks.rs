//! `chronicle forks`

use clap::builder::NonEmptyStringValueParser;
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use super::exit::{self, CommandResult};
use super::failure::Failure;
use super::invocation::Invocation;
use super::short_ids::ShortIds;
use super::table::{Keep, print_table};
use super::{output, width};
use crate::mode::Mode;
use crate::operations::{KeepResult, keep_side, list_forks};
use crate::outcome::Outcome;
use crate::query::Audience;
use crate::sessions::{Divergence, Side};

pub const NEXT_STEP: &str =
    "`chronicle forks` shows the sides; `chronicle forks keep ID` closes the others";

/// List the sessions that were continued in more than one way, the latest first
///
/// For each side it shows the id that names it on every machine, the machine and the time, and what
/// you typed next.
#[derive(clap::Args)]
pub struct Args {
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Keep one side of a fork, and close the others on every machine
    ///
    /// A closed side leaves `list` and the agent's directory, and stays in the archive. It reopens
    /// if it gets another turn, or if you restore, resume or keep it.
    Keep {
        /// The side to keep, by any unique start of its id
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        id: String,
        /// Show what would happen, and change nothing. The remotes are still read
        #[arg(short = 'n', long)]
        dry_run: bool,
    },
}

impl Args {
    pub fn run_command(self, invocation: &Invocation) -> CommandResult {
        match &self.command {
            None => self.list_forks(invocation),
            Some(Command::Keep { id, dry_run }) => self.keep_side(invocation, id, *dry_run),
        }
    }

    fn list_forks(&self, invocation: &Invocation) -> CommandResult {
        let (forks, outcome) = invocation.with_query_context(Audience::Owner, list_forks)?;
        if self.json {
            output::print_json(&forks)?;
        } else if forks.is_empty() {
            output::print_line("No forks.")?;
        } else {
            let sides = forks.iter().flat_map(|divergence| &divergence.sides);
            let short_ids = ShortIds::load_ids(invocation, sides.flat_map(|side| &side.fork_ids))?;
            for divergence in &forks {
                print_divergence(divergence, &short_ids)?;
            }
        }
        Ok(exit::report_problems(&outcome))
    }

    fn keep_side(&self, invocation: &Invocation, id: &str, dry_run: bool) -> CommandResult {
        let mode = if dry_run { Mode::Dry } else { Mode::Real };
        let (result, outcome) = invocation
            .with_query_context(Audience::Owner, |context| keep_side(context, id, mode))?;
        if self.json {
            output::print_json(&json!({
                "dry_run": dry_run,
                "kept": result.kept,
                "closed": result.closed,
                "open": result.open,
                "changes": outcome.changes,
                "skipped": outcome.skipped,
                "waiting": outcome.waiting,
                "notices": outcome.notices,
                "failures": outcome.failures,
            }))?;
        } else if dry_run || !invocation.quiet {
            print_keep_result(&result, &outcome)?;
            if dry_run {
                output::print_line("This was a dry run: nothing was changed.")?;
            }
        }
        Ok(exit::report_problems(&outcome))
    }
}

/// Prints the forks that a run has written, and the next step.
pub fn print_new_forks(outcome: &Outcome) -> Result<(), Failure> {
    for id in &outcome.forks {
        output::print_field("new fork", id)?;
    }
    if !outcome.forks.is_empty() {
        output::print_field("", NEXT_STEP)?;
    }
    Ok(())
}

fn print_keep_result(result: &KeepResult, outcome: &Outcome) -> Result<(), Failure> {
    output::print_line(format_args!("{:<12}{}", "kept", result.kept))?;
    for id in &result.closed {
        output::print_line(format_args!("{:<12}{id}", "closed"))?;
    }
    for change in &outcome.changes {
        output::print_line(output::format_change(change))?;
    }
    for id in &result.open {
        output::print_paragraph(format_args!(
            "{id} is open, because another machine continued or kept it. \
             Repeat this command to close it."
        ))?;
    }
    output::print_waiting(outcome)
}

fn print_divergence(divergence: &Divergence, short_ids: &ShortIds) -> Result<(), Failure> {
    let Divergence { agent, title, shared, sides } = divergence;
    let prefix = format!("{agent}: ");
    let suffix = format!(" (split after record {shared})");
    let title = output::escape_for_terminal(title.as_deref().unwrap_or("(untitled)"));
    let title_width = width::get_max_width().saturating_sub(prefix.width() + suffix.width());
    let title = width::truncate_end(&title, title_width);
    output::print_paragraph(format_args!("{prefix}{title}{suffix}"))?;
    let format_row = |side: &Side| {
        let ids: Vec<_> = side.fork_ids.iter().map(|id| short_ids.shorten_id(id)).collect();
        let label = if side.closed { "(closed) " } else { "" };
        [
            format!("  {}", ids.join(", ")),
            side.machine.clone(),
            output::format_local_time(side.time),
            format!("{label}{}", side.next_prompt.as_deref().unwrap_or("(no prompt)")),
        ]
    };
    let rows: Vec<_> = sides.iter().map(format_row).collect();
    print_table([Keep::All, Keep::Start, Keep::All, Keep::Start], &rows)
}
