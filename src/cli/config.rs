//! `chronicle config`

use super::exit::{CommandResult, Exit};
use super::invocation::Invocation;
use super::output;
use crate::error::Error;

/// Show the manifest as it applies to this machine
///
/// Defaults are filled in, this machine's overrides applied, and `~` and variables expanded.
#[derive(clap::Args)]
pub struct Args {
    /// Print JSON in place of YAML
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run_command(self, invocation: &Invocation) -> CommandResult {
        let config = invocation.load_config()?;
        if self.json {
            output::print_json(&config)?;
        } else {
            let yaml = serde_saphyr::to_string(&config).map_err(Error::failed)?;
            yaml.lines().try_for_each(output::print_line)?;
        }
        Ok(Exit::Done)
    }
}
