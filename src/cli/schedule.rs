//! `chronicle schedule`

use super::exit::{CommandResult, Exit};
use super::failure::Failure;
use super::invocation::Invocation;
use super::output::{self, format_local_time, print_field, print_problem};
use crate::schedule::{self, Installed, Plan, Scheduler, Step};

/// Have systemd, launchd or cron run chronicle on the manifest's `schedule.interval`
///
/// A schedule that Nix manages, or that you wrote yourself, is shown but never changed.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Install the schedule, or bring it up to date
    ///
    /// Scheduled runs get this shell's manifest, directories and PATH, and no secrets. Run it again
    /// after changing one of those, or the interval.
    Install {
        /// What starts the runs [default: the one in use, or else the first that this machine has]
        #[arg(long)]
        scheduler: Option<Scheduler>,
        /// Show the files and commands, and change nothing
        #[arg(short = 'n', long)]
        dry_run: bool,
    },
    /// Remove the schedule. History and logs stay
    Uninstall {
        /// Show what would be removed, and change nothing
        #[arg(short = 'n', long)]
        dry_run: bool,
    },
    /// Show the schedule, its next run, where its logs are and what is wrong with it
    Status,
}

impl Args {
    pub fn run_command(self, invocation: &Invocation) -> CommandResult {
        let env = &invocation.env;
        match self.action {
            Action::Install { scheduler, dry_run } => {
                let manifest = invocation.get_manifest_path();
                let plan =
                    schedule::plan_install(&invocation.load_config()?, &manifest, env, scheduler)?;
                self.apply_plan(&plan, dry_run, invocation.quiet)
            }
            Action::Uninstall { dry_run } => {
                self.apply_plan(&schedule::plan_uninstall(env), dry_run, invocation.quiet)
            }
            Action::Status => {
                let schedules = schedule::inspect_schedules(&invocation.load_config()?, env);
                if self.json { output::print_json(&schedules) } else { print_schedules(&schedules) }
            }
        }?;
        Ok(Exit::Done)
    }

    fn apply_plan(&self, plan: &Plan, dry_run: bool, quiet: bool) -> Result<(), Failure> {
        // All steps are applied before any output, so that a closed pipe cannot interrupt `plan`.
        if !dry_run {
            plan.steps.iter().try_for_each(Step::apply_step)?;
        }
        if self.json {
            return output::print_json(plan);
        }
        if dry_run || !quiet {
            for step in &plan.steps {
                output::print_line(step)?;
                if dry_run && let Step::Write { text, .. } = step {
                    for line in text.lines() {
                        output::print_line(format_args!("    {line}"))?;
                    }
                }
            }
        }
        for notice in &plan.notices {
            output::print_line(format_args!("note: {notice}"))?;
        }
        if dry_run {
            output::print_line("This was a dry run: nothing was changed.")?;
        } else if plan.steps.is_empty() && !quiet {
            output::print_line("There was nothing to change.")?;
        }
        Ok(())
    }
}

pub fn print_schedules(schedules: &[Installed]) -> Result<(), Failure> {
    if schedules.is_empty() {
        print_field("schedule", "none; `chronicle schedule install` makes one")?;
    }
    for installed in schedules {
        print_field("schedule", &installed.to_string())?;
        if let Some(time) = installed.next_run {
            print_field("  next run", &format_local_time(time))?;
        }
        if let Some(logs) = &installed.logs {
            print_field("  logs", logs)?;
        }
        installed.problems.iter().try_for_each(print_problem)?;
    }
    Ok(())
}
