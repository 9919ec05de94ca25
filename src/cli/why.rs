//! `chronicle why`

use clap::builder::NonEmptyStringValueParser;
use unicode_width::UnicodeWidthStr;

use super::exit::{CommandResult, Exit};
use super::failure::Failure;
use super::invocation::Invocation;
use super::{output, width};
use crate::operations::{Explanation, explain_session};

/// Show how far a session has got through the six stages, and what has stopped it
///
/// It reads the remotes, and changes nothing.
#[derive(clap::Args)]
pub struct Args {
    /// The session, by any unique start of its id, or the path of a transcript or a memory file
    #[arg(value_name = "ID|PATH", value_parser = NonEmptyStringValueParser::new())]
    #[arg(required_unless_present = "last", conflicts_with = "last")]
    target: Option<String>,
    /// The most recently active session of any machine
    #[arg(long)]
    last: bool,
    /// Print the steps as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run_command(self, invocation: &Invocation) -> CommandResult {
        let config = invocation.load_config()?;
        let progress = invocation.create_progress_bar();
        let explanation =
            explain_session(&config, &invocation.env, self.target.as_deref(), &progress)?;
        if self.json { output::print_json(&explanation) } else { print_explanation(&explanation) }?;
        Ok(Exit::Done)
    }
}

fn print_explanation(explanation: &Explanation) -> Result<(), Failure> {
    let Explanation { agent, session, steps, problems } = explanation;
    output::print_paragraph(format_args!("{agent} {}", session.as_deref().unwrap_or("memory")))?;
    let names = Vec::from_iter(steps.iter().map(|step| match &step.remote {
        Some(remote) => format!("{} {remote}", step.stage),
        None => step.stage.to_owned(),
    }));
    let name_width = names.iter().map(|name| name.width()).max().unwrap_or_default();
    for (step, name) in steps.iter().zip(&names) {
        let status = format!("{:?}", step.status).to_lowercase();
        let label = format!("{status:<9}{}", width::pad_end(name, name_width));
        output::print_entry(&label, &step.detail, step.next.as_deref())?;
    }
    for problem in problems {
        output::print_entry("problem", &problem.message, problem.hint.as_deref())?;
    }
    Ok(())
}
