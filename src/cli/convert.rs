//! `chronicle convert`

use super::exit::{self, CommandResult};
use super::failure::Failure;
use super::invocation::Invocation;
use super::output;
use super::resume::get_directory_override;
use super::session_args::OneSession;
use super::styled::format_count;
use crate::conversation::OmittedCounts;
use crate::operations::{self, ConversionResult};
use crate::query::Audience;

/// Make a new session for another agent out of a conversation
///
/// Prompts, replies, images, tool calls and their results are carried over. The original is left as
/// it is.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    session: OneSession,
    /// claude, codex or pi, or your name for one of those
    #[arg(long, value_name = "AGENT")]
    to: String,
    /// Put it in the current directory, and not in the original's project
    #[arg(long)]
    here: bool,
    /// Print the new session and what it lacks as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run_command(self, invocation: &Invocation) -> CommandResult {
        let directory_override = get_directory_override(self.here)?;
        let (converted, outcome) =
            invocation.with_query_context(Audience::Owner, |query_context| {
                operations::convert_session(
                    query_context,
                    &self.session.to_session_ref(),
                    &self.to,
                    directory_override.as_deref(),
                )
            })?;
        if self.json { output::print_json(&converted) } else { print_conversion(&converted) }?;
        exit::report_waiting(&outcome);
        Ok(exit::report_problems(&outcome))
    }
}

fn print_conversion(
    ConversionResult { id, agent, left_out, .. }: &ConversionResult,
) -> Result<(), Failure> {
    let OmittedCounts {
        thinking,
        summarized_turns,
        undone_turns,
        notes,
        stray_results,
        images,
        subagents,
        unknown_records,
    } = *left_out;
    let omitted_counts = [
        (thinking, "block", "of reasoning"),
        (summarized_turns, "turn", "before the last compaction; its summary is there"),
        (undone_turns, "turn", "that you had gone back on"),
        (notes, "note", "of the agent's own"),
        (stray_results, "result", "without a call"),
        (images, "image", "that a model would refuse"),
        (subagents, "transcript", "of a subagent; what it answered is there"),
        (unknown_records, "record", "of an unknown kind"),
    ];
    output::print_line(format_args!("Made the {agent} session {id}. Not carried over:"))?;
    output::print_line("  the instructions, settings and token counts")?;
    for (count, noun, description) in omitted_counts.into_iter().filter(|(count, ..)| *count > 0) {
        output::print_line(format_args!("  {} {description}", format_count(count, noun)))?;
    }
    output::print_line(format_args!("Resume with: chronicle resume {id}"))
}
