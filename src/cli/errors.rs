//! `chronicle errors`

use super::exit::{CommandResult, Exit};
use super::invocation::Invocation;
use super::output;
use crate::state::{Failure, Journal, RunTrigger};

/// Show what went wrong in recent runs, the latest first
///
/// The log keeps the last 200 failures, including those of runs that nobody watched.
#[derive(clap::Args)]
pub struct Args {
    /// At most this many
    #[arg(long, value_name = "COUNT", default_value_t = 20)]
    limit: usize,
    /// Print them as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run_command(self, invocation: &Invocation) -> CommandResult {
        let journal = Journal::new(&invocation.env.get_state_directory());
        let failures: Vec<_> = journal.list_failures().into_iter().rev().take(self.limit).collect();
        if self.json {
            output::print_json(&failures)?;
            return Ok(Exit::Done);
        }
        // The success of another trigger does not show that the failure is resolved.
        let is_still_failing = |latest: &Failure| {
            let trigger = latest.trigger.filter(|trigger| *trigger != RunTrigger::Manual);
            let run = trigger.and_then(|trigger| journal.read_run(trigger));
            run.is_some_and(|run| run.failure.is_some())
        };
        match (failures.first(), journal.read_last_success()) {
            (None, _) => output::print_line("No failures.")?,
            (Some(latest), Some(success)) if success > latest.time && !is_still_failing(latest) => {
                output::print_paragraph(format_args!(
                    "A run has succeeded since, at {}.",
                    output::format_local_time(success)
                ))?;
            }
            _ => {}
        }
        for failure in &failures {
            let trigger = failure.trigger.map_or("", RunTrigger::get_name);
            let label = format!("{} {trigger:<6}", output::format_local_time(failure.time));
            output::print_entry(&label, &failure.message, failure.hint.as_deref())?;
        }
        Ok(Exit::Done)
    }
}
