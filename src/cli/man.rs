//! `chronicle man`

use std::fs;
use std::path::PathBuf;

use super::exit::{CommandResult, Exit};
use super::output;
use crate::error::Context;

/// Print the manual page
///
/// Read it with `chronicle man | man -l -`.
#[derive(clap::Args)]
pub struct Args {
    /// Write it into this directory instead, with a page for each command
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
}

impl Args {
    pub fn run_command(self, root: clap::Command) -> CommandResult {
        let command = root.disable_help_subcommand(true);
        if let Some(directory) = self.dir {
            fs::create_dir_all(&directory)
                .and_then(|()| clap_mangen::generate_to(command, &directory))
                .context(|| format!("cannot write the manual into {}", directory.display()))?;
        } else {
            let mut page = Vec::new();
            clap_mangen::Man::new(command)
                .render(&mut page)
                .context(|| "cannot render the manual")?;
            output::write_bytes(&page)?;
        }
        Ok(Exit::Done)
    }
}
