//! `chronicle recent`

use super::exit::{self, CommandResult};
use super::invocation::Invocation;
use super::{output, pager, styled};
use crate::canonical::Home;
use crate::operations::query_latest;
use crate::query::{Audience, Filters};

/// List the latest prompts of every machine and agent
#[derive(clap::Args)]
pub struct Args {
    /// At most this many
    #[arg(long, value_name = "COUNT", default_value_t = 20)]
    limit: usize,
    /// Print them as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filters: Filters,
}

impl Args {
    pub fn run_command(self, invocation: &Invocation) -> CommandResult {
        let (prompts, outcome) =
            invocation.with_query_context(Audience::Owner, |query_context| {
                query_latest(query_context, |engine| {
                    engine.list_recent_prompts(&self.filters, 0, self.limit)
                })
            })?;
        if self.json {
            output::print_json(&prompts)?;
        } else if prompts.is_empty() {
            output::print_paragraph(
                "No prompts. `chronicle run` fetches those of other machines.",
            )?;
        } else {
            let home = Home::new(invocation.env.home());
            let lines: Vec<_> =
                prompts.iter().flat_map(|prompt| styled::render_prompt(prompt, &home)).collect();
            pager::print_lines(&lines, &invocation.env)?;
        }
        Ok(exit::report_problems(&outcome))
    }
}
