//! `chronicle status`

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use super::exit::{CommandResult, Exit};
use super::failure::Failure;
use super::invocation::Invocation;
use super::output::{self, format_diagnostic, format_local_time, print_field, print_problem};
use crate::pipeline::{self, Status};
use crate::state::RunTrigger;

/// Show how syncing stands: the schedule, the last runs, what waits, and what was skipped
///
/// It uses no network and changes nothing, so what is incoming is what the last run fetched.
#[derive(clap::Args)]
pub struct Args {
    /// Print it as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run_command(self, invocation: &Invocation) -> CommandResult {
        let status = pipeline::get_status(
            &invocation.load_config()?,
            &invocation.env,
            &invocation.create_progress_bar(),
        )?;
        if self.json { output::print_json(&status) } else { print_status(&status) }?;
        Ok(Exit::Done)
    }
}

fn print_status(status: &Status) -> Result<(), Failure> {
    print_field("machine", &status.machine)?;
    super::schedule::print_schedules(&status.schedule)?;
    print_field(
        "last success",
        &status.last_success.map_or("never".to_owned(), format_local_time),
    )?;
    if let Some(since) = status.failing_since {
        let minutes = Timestamp::now().duration_since(since).as_mins().unsigned_abs().max(1);
        print_field(
            "failing for",
            &humantime::format_duration(Duration::from_secs(60 * minutes)).to_string(),
        )?;
    }
    if let Some(failure) = &status.last_failure {
        let message = join_lines(&failure.message);
        print_field("last failure", &format!("{}  {message}", format_local_time(failure.time)))?;
        if status.last_success < Some(failure.time)
            && let Some(hint) = &failure.hint
        {
            hint.lines().try_for_each(|line| print_field("", line))?;
        }
    }
    for run in status.runs.iter().filter(|run| run.trigger != RunTrigger::Manual) {
        let result = match &run.failure {
            Some(failure) => {
                format!("failed: {}", join_lines(&failure.message))
            }
            None => "succeeded".to_owned(),
        };
        let label = format!("last {}", run.trigger.get_name());
        print_field(&label, &format!("{}  {result}", format_local_time(run.time)))?;
    }
    if status.remotes.is_empty() {
        print_field("remote", "none, so history is only archived on this machine")?;
    }
    for remote in &status.remotes {
        print_field("remote", &format!("{}  {}", remote.name, remote.url))?;
        print_field("  outgoing", &format_truncated_list(&remote.outgoing))?;
    }
    if !status.unaccepted.is_empty() {
        print_field("unaccepted", &format_truncated_list(&status.unaccepted))?;
    }
    print_field("incoming", &format_truncated_list(&status.incoming))?;
    if !status.forks.is_empty() {
        print_field("forks", &format_truncated_list(&status.forks))?;
        print_field("", super::forks::NEXT_STEP)?;
    }
    status.failures.iter().try_for_each(print_problem)?;
    status
        .waiting
        .iter()
        .try_for_each(|diagnostic| print_field("waiting", &format_diagnostic(diagnostic)))?;
    status
        .skipped
        .iter()
        .try_for_each(|diagnostic| print_field("skipped", &format_diagnostic(diagnostic)))
}

fn format_truncated_list(names: &BTreeSet<String>) -> String {
    const MAX_NAME_COUNT: usize = 3;
    let listed_names = names.iter().take(MAX_NAME_COUNT).cloned().collect::<Vec<_>>().join(", ");
    match names.len() {
        0 => "nothing".to_owned(),
        1..=MAX_NAME_COUNT => listed_names,
        count => format!("{listed_names} and {} more", count - MAX_NAME_COUNT),
    }
}

fn join_lines(message: &str) -> String {
    message.split_whitespace().collect::<Vec<_>>().join(" ")
}
