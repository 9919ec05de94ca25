//! `chronicle forget`

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use serde_json::json;

use super::exit::{self, CommandResult, Exit};
use super::failure::Failure;
use super::invocation::Invocation;
use super::session_args::SessionList;
use super::{list, output};
use crate::error::Error;
use crate::operations::ForgetPlan;
use crate::query::{Audience, QueryContext};
use crate::sessions::SessionSummary;

/// Remove sessions from the archive of every machine, for good
///
/// A session goes with its forks, subagents and tool results, and is never synced again. The
/// agents' own files are left alone.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("any").args(["ids", "last", "project", "purge"]).multiple(true).required(true))]
pub struct Args {
    #[command(flatten)]
    sessions: SessionList,
    /// Every session in or below this directory, and their projects' memory
    #[arg(long, value_name = "DIR", group = "which")]
    project: Option<PathBuf>,
    /// Also remove them from the remotes' git history and from every machine's git objects. Alone,
    /// it does that to all that was forgotten before
    #[arg(long)]
    purge: bool,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    /// Print the sessions as JSON; needs --yes
    #[arg(long, requires = "yes")]
    json: bool,
}

impl Args {
    pub fn run_command(self, invocation: &Invocation) -> CommandResult {
        let selection = self.sessions.to_selection(self.project.as_deref(), &invocation.env)?;
        let config = invocation.load_config()?;
        let progress = invocation.create_progress_bar();
        let context = QueryContext {
            config: &config,
            env: &invocation.env,
            progress: &progress,
            audience: Audience::Owner,
        };
        let mut forgetting = ForgetPlan::create_plan(&context, selection, self.purge)?;
        let is_brief = self.json || (invocation.quiet && self.yes);
        if !is_brief {
            print_plan(invocation, &forgetting)?;
        }
        let sessions = std::mem::take(&mut forgetting.sessions);
        let memory = std::mem::take(&mut forgetting.memory);
        let prompts = std::mem::take(&mut forgetting.prompts);
        let plan_outcome = std::mem::take(&mut forgetting.plan_outcome);
        let plan_exit = exit::report_problems(&plan_outcome);
        if !self.yes && !ask_confirmation()? {
            output::print_line("Nothing was forgotten.")?;
            return Ok(Exit::Failed);
        }

        let outcome = forgetting.apply_plan()?;
        if self.json {
            output::print_json(&json!({
                "forgotten": sessions,
                "memory": memory,
                "prompts": prompts,
                "purged": self.purge,
                "skipped": plan_outcome.skipped,
                "notices": outcome.notices,
                "failures": outcome.failures,
            }))?;
        } else if !is_brief {
            output::print_paragraph(if !outcome.failures.is_empty() {
                "Done here. The other machines follow once a run gets it to the remotes."
            } else if self.purge {
                "Purged here. Each other machine follows on its next run."
            } else {
                "Forgotten. The remotes' git history holds them until `chronicle forget --purge`."
            })?;
            print_remaining_files(&sessions, &memory)?;
        }
        Ok(match exit::report_problems(&outcome) {
            Exit::Done => plan_exit,
            exit => exit,
        })
    }
}

fn print_plan(invocation: &Invocation, plan: &ForgetPlan) -> Result<(), Failure> {
    if !plan.sessions.is_empty() {
        list::print_sessions(invocation, &plan.sessions)?;
    }
    for path in &plan.memory {
        output::print_paragraph(format_args!("and the memory in {}", path.display()))?;
    }
    for path in &plan.prompts {
        output::print_paragraph(format_args!("and the project's prompts from {}", path.display()))?;
    }
    Ok(())
}

/// Prints the transcripts and memory files that remain in the agents' directories.
fn print_remaining_files(sessions: &[SessionSummary], memory: &[PathBuf]) -> Result<(), Failure> {
    for path in sessions.iter().filter_map(|session| session.path.as_ref()) {
        output::print_paragraph(format_args!("The agent still has {}", path.display()))?;
    }
    for path in memory.iter().filter(|path| path.exists()) {
        output::print_paragraph(format_args!(
            "The agent still has {}; only lines that are new to it will sync",
            path.display()
        ))?;
    }
    Ok(())
}

fn ask_confirmation() -> Result<bool, Failure> {
    if !io::stdin().is_terminal() {
        return Err(Error::usage("nothing was forgotten: confirmation needs a terminal on stdin")
            .hint("add --yes")
            .into());
    }
    output::write_bytes(b"Forget on every machine? This cannot be undone. [y/N] ")?;
    let mut answer = String::new();
    io::Write::flush(&mut io::stdout())
        .and_then(|()| io::stdin().read_line(&mut answer))
        .map_err(Error::from)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
