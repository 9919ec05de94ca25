//! `chronicle restore`

use std::path::PathBuf;

use serde_json::json;

use super::exit::{self, CommandResult};
use super::invocation::Invocation;
use super::output;
use super::session_args::SessionList;
use crate::operations;
use crate::query::{Audience, Selection};

/// Write archived sessions back into their agent's directory
///
/// This brings back what the agent's cleanup or you removed, and what the `materialize` window left
/// out. The files get today's date, so that the cleanup does not take them again at once.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true))]
pub struct Args {
    #[command(flatten)]
    sessions: SessionList,
    /// Every session in or below this directory, and their projects' memory
    #[arg(long, value_name = "DIR", group = "which")]
    project: Option<PathBuf>,
    /// Every session, and their projects' memory
    #[arg(long, group = "which")]
    all: bool,
    /// Replace a transcript that differs, after archiving it and keeping a copy
    #[arg(long)]
    force: bool,
    /// Print the files that were written as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run_command(self, invocation: &Invocation) -> CommandResult {
        let selection = self.sessions.to_selection(self.project.as_deref(), &invocation.env)?;
        let selection = selection.unwrap_or(Selection::All);
        let outcome = invocation.with_query_context(Audience::Owner, |context| {
            operations::restore_selection(context, &selection, self.force)
        })?;
        let restored = &outcome.changes;
        if self.json {
            output::print_json(
                &json!({ "restored": restored, "skipped": outcome.skipped, "waiting": outcome.waiting }),
            )?;
        } else if !invocation.quiet {
            for change in restored {
                output::print_line(output::format_change(change))?;
            }
            output::print_waiting(&outcome)?;
            if restored.is_empty() && outcome.skipped.is_empty() && outcome.waiting.is_empty() {
                output::print_line("Everything asked for is here already.")?;
            }
        }
        Ok(exit::report_problems(&outcome))
    }
}
