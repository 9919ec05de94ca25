//! `chronicle machines`

use super::exit::{self, CommandResult};
use super::invocation::Invocation;
use super::output;
use super::table::{Keep, print_table};
use crate::diagnosis;

/// List the machines that have sent history, with their versions and when they last sent
///
/// It uses no network, so it shows the remotes as the last run fetched them.
#[derive(clap::Args)]
pub struct Args {
    /// Print them as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run_command(self, invocation: &Invocation) -> CommandResult {
        let (machines, outcome) =
            diagnosis::list_machines(&invocation.load_config()?, &invocation.env)?;
        if self.json {
            output::print_json(&machines)?;
            return Ok(exit::report_problems(&outcome));
        }
        let mut rows =
            vec![["MACHINE", "VERSION", "FORMAT", "LAST SENT", "REMOTES"].map(String::from)];
        for machine in machines {
            rows.push([
                machine.name + if machine.is_local { " (this machine)" } else { "" },
                machine.version.unwrap_or_else(|| "unknown".to_owned()),
                machine.format.0.to_string(),
                machine.last_sent.map_or("never".to_owned(), output::format_local_time),
                Vec::from_iter(machine.remotes).join(", "),
            ]);
        }
        print_table([Keep::Start, Keep::Start, Keep::All, Keep::All, Keep::Start], &rows)?;
        Ok(exit::report_problems(&outcome))
    }
}
