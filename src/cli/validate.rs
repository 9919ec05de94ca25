//! `chronicle validate`

use serde_json::json;

use super::exit::{CommandResult, Exit};
use super::invocation::Invocation;
use super::output;
use crate::manifest::ManifestError;

/// Check the manifest, and show every mistake in it
///
/// The overrides of other machines are checked too, apart from the variables that they use. No
/// remote is contacted.
#[derive(clap::Args)]
pub struct Args {
    /// Print the verdict and each mistake's line and column as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run_command(self, invocation: &Invocation) -> CommandResult {
        let path = invocation.get_manifest_path();
        let config = invocation.load_config();
        if self.json {
            output::print_json(&json!({
                "manifest": path.to_string_lossy(),
                "exists": path.exists(),
                "valid": config.is_ok(),
                "problems": config.as_ref().err().map(ManifestError::problems).unwrap_or_default(),
            }))?;
            return Ok(if config.is_ok() { Exit::Done } else { Exit::Usage });
        }

        let machine = config?.machine;
        if !invocation.quiet {
            output::print_line(if path.exists() {
                format!("{} is valid for the machine `{machine}`", path.display())
            } else {
                format!("{} does not exist, so the defaults apply", path.display())
            })?;
        }
        Ok(Exit::Done)
    }
}
