//! `chronicle schema`

use super::exit::{CommandResult, Exit};
use super::output;

/// Print the manifest's JSON Schema, for editors and other tools
#[derive(clap::Args)]
pub struct Args {
    /// Changes nothing: the schema is always JSON
    #[arg(long, hide = true)]
    json: bool,
}

impl Args {
    pub fn run_command(self) -> CommandResult {
        output::print_json(&crate::manifest::build_schema())?;
        Ok(Exit::Done)
    }
}
