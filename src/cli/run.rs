//! `chronicle run`

use std::io::{self, IsTerminal};
use std::slice;
use std::sync::OnceLock;

use serde::Serialize;

use super::exit::{self, CommandResult};
use super::failure::Failure;
use super::invocation::Invocation;
use super::output;
use crate::error::Error;
use crate::manifest::{Config, ManifestError};
use crate::mode::Mode;
use crate::pipeline::{self, RunOptions, RunReport, Stage, StageReport, UnsyncedCounts};
use crate::state::{Journal, RunTrigger};

/// Archive this machine's history, exchange it with the remotes, and write what is new
///
/// Each stage reads what the one before it left, so they can run one at a time, and running any of
/// them again changes nothing.
#[derive(clap::Args)]
pub struct Args {
    /// Run only this stage; can be repeated
    #[arg(long = "stage", value_name = "NAME", ignore_case = true, value_delimiter = ',')]
    stages: Vec<Stage>,
    /// Show what would happen, and change nothing. The remotes are still read
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// If another run is under way, wait for it instead of exiting with 75
    #[arg(long)]
    wait: bool,
    /// What started the run, for `status` and `doctor`
    #[arg(long, value_name = "NAME", ignore_case = true)]
    trigger: Option<RunTrigger>,
    /// Print what each stage did as JSON
    #[arg(long)]
    json: bool,
}

/// The output of `--json`.
#[derive(Serialize)]
struct JsonReport<'a> {
    #[serde(flatten)]
    report: &'a RunReport,
    #[serde(flatten)]
    counts: UnsyncedCounts,
}

impl Args {
    pub fn run_command(self, invocation: &Invocation) -> CommandResult {
        let journal = Journal::new(&invocation.env.get_state_directory());
        let trigger = self.trigger.unwrap_or_else(|| infer_trigger(invocation, &journal));
        let config = self.load_config(invocation, trigger)?;
        let prints_text = !self.json && (!invocation.quiet || self.dry_run);
        // A run continues even if its output cannot be written.
        let print_error = OnceLock::new();
        let on_stage_end = |stage: &StageReport| {
            if prints_text && let Err(error) = print_stage(stage, self.dry_run) {
                let _ = print_error.set(error);
            }
        };
        let options = RunOptions {
            stages: if self.stages.is_empty() { &Stage::ALL[..] } else { &self.stages },
            mode: if self.dry_run { Mode::Dry } else { Mode::Real },
            trigger,
            waits_for_lock: self.wait,
            on_stage_end: &on_stage_end,
        };
        let progress = invocation.create_progress_bar();
        let report = pipeline::run_sync(&config, &invocation.env, &options, &progress);
        if self.trigger == Some(RunTrigger::Timer) && !self.dry_run {
            journal.record_explicit_timer();
        }
        let load_counts = || load_counts(invocation, &config, &report).unwrap_or_default();
        let print_result = match print_error.into_inner() {
            Some(error) => Err(error),
            None if self.json => {
                output::print_json(&JsonReport { report: &report, counts: load_counts() })
            }
            None if prints_text => print_footer(&report, &load_counts()),
            None => Ok(()),
        };
        let exit = exit::report_problems(&report.outcome);
        output::ignore_closed_pipe(print_result)?;
        Ok(exit)
    }

    /// Loads the manifest. If an unattended run cannot, the journal is the only record of that.
    fn load_config(
        &self,
        invocation: &Invocation,
        trigger: RunTrigger,
    ) -> Result<Config, ManifestError> {
        let result = invocation.load_config();
        if let Err(cause) = &result
            && trigger != RunTrigger::Manual
            && !self.dry_run
        {
            let problem = cause.problems().first().map(|first| format!(": {first}"));
            let error = Error::usage(format!("{cause}{}", problem.unwrap_or_default()))
                .hint("`chronicle validate` shows each error with its location");
            let journal = Journal::new(&invocation.env.get_state_directory());
            journal.record_run(trigger, slice::from_ref(&error));
            journal.record_failures(trigger, &[error]);
        }
        result
    }
}

/// Returns `Timer` for a run that looks scheduled, because a schedule that the user or an earlier
/// release wrote has no `--trigger`.
fn infer_trigger(invocation: &Invocation, journal: &Journal) -> RunTrigger {
    let has_terminal = io::stdin().is_terminal() || io::stderr().is_terminal();
    let is_timer = invocation.quiet && !has_terminal && !journal.has_explicit_timer();
    if is_timer { RunTrigger::Timer } else { RunTrigger::Manual }
}

/// Returns the counts for `report`, or `None` after an error, which a full run reports.
fn load_counts(
    invocation: &Invocation,
    config: &Config,
    report: &RunReport,
) -> Option<UnsyncedCounts> {
    // The run may have recorded new exclusions.
    let reloaded = if config.exclude.is_empty() { None } else { invocation.load_config().ok() };
    pipeline::count_unsynced(reloaded.as_ref().unwrap_or(config), &invocation.env, report).ok()
}

fn print_stage(stage: &StageReport, lists_changes: bool) -> Result<(), Failure> {
    output::print_line(format_args!("{:<14}{}", stage.stage.get_name(), stage.summary))?;
    if lists_changes {
        for change in &stage.changes {
            output::print_line(format_args!("  {}", output::format_change(change)))?;
        }
    }
    Ok(())
}

fn print_footer(report: &RunReport, counts: &UnsyncedCounts) -> Result<(), Failure> {
    for pending in &counts.pending {
        let subject = format_count(pending.file_count, "file waits", "files wait");
        let stage = pending.stage.get_name();
        output::print_line(format_args!("{subject} at {stage}: `chronicle run --stage {stage}`"))?;
    }
    let omissions = [
        (counts.excluded_count, "excluded"),
        (counts.outside_window_count, "outside the `materialize` window"),
    ];
    for (count, reason) in omissions.into_iter().filter(|(count, _)| *count > 0) {
        let subject = format_count(count, "session is", "sessions are");
        output::print_line(format_args!("{subject} {reason}"))?;
    }
    output::print_waiting(&report.outcome)?;
    super::forks::print_new_forks(&report.outcome)?;
    if report.dry_run {
        output::print_line("This was a dry run: nothing was changed.")?;
    }
    Ok(())
}

fn format_count(count: usize, singular: &str, plural: &str) -> String {
    format!("{count} {}", if count == 1 { singular } else { plural })
}
