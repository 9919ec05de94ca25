//! `chronicle completions`

use clap_complete::Shell;

use super::exit::{CommandResult, Exit};
use super::output;

/// Print the completion script for a shell
///
/// For bash, add `source <(chronicle completions bash)` to ~/.bashrc.
#[derive(clap::Args)]
pub struct Args {
    /// The shell to complete in
    shell: Shell,
}

impl Args {
    pub fn run_command(self, mut root: clap::Command) -> CommandResult {
        // The generator panics if a write fails, so it writes to a buffer.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut root, "chronicle", &mut script);
        output::write_bytes(&script)?;
        Ok(Exit::Done)
    }
}
