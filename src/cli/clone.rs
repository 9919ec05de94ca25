//! `chronicle clone`

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use serde_json::json;

use super::exit::{self, CommandResult};
use super::invocation::Invocation;
use super::output;
use super::session_args::SessionList;
use crate::error::Error;
use crate::operations;
use crate::query::Audience;

/// Copy Codex sessions, to resume them under another model provider
///
/// A copy is a session of its own, and is synced like any other. Its id follows from the original's
/// and the provider, so asking again, on any machine, makes no second one.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true))]
pub struct Args {
    #[command(flatten)]
    sessions: SessionList,
    /// Every session in or below this directory that has another provider
    #[arg(long, value_name = "DIR", group = "which")]
    project: Option<PathBuf>,
    /// The provider's id, as in Codex's config.toml
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    provider: String,
    /// Print the copies as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run_command(self, invocation: &Invocation) -> CommandResult {
        let selection = self.sessions.to_selection(self.project.as_deref(), &invocation.env)?;
        let selection = selection.ok_or_else(|| {
            Error::usage("no session was selected: pass an ID, --last or --project")
        })?;
        let (copies, outcome) = invocation.with_query_context(Audience::Owner, |context| {
            operations::clone_selection(context, &selection, &self.provider)
        })?;
        if self.json {
            output::print_json(
                &json!({ "copies": copies, "skipped": outcome.skipped, "waiting": outcome.waiting }),
            )?;
        } else if !invocation.quiet {
            for copy in &copies {
                let status = if copy.is_new { "created" } else { "exists" };
                output::print_line(format_args!(
                    "{status:<10}{}, a copy of {}",
                    copy.id, copy.original
                ))?;
            }
            output::print_waiting(&outcome)?;
            if copies.is_empty() && outcome.skipped.is_empty() {
                output::print_line("No session there needs a copy.")?;
            }
        }
        Ok(exit::report_problems(&outcome))
    }
}
