//! `chronicle watch`

use jiff::Timestamp;

use super::exit::{self, CommandResult};
use super::invocation::Invocation;
use super::output;
use crate::watch::{self, Event};

/// Keep running, and sync shortly after a session changes
///
/// It also syncs every `schedule.interval`, starts at most one run in 9 seconds, and slows down
/// while runs fail. A changed manifest takes effect by itself. Stop it with Ctrl-C.
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run_command(self, invocation: &Invocation) -> CommandResult {
        let print_event = |text: &str| {
            // Syncing continues even if stdout has been closed.
            let _ = output::print_line(format_args!(
                "{}  {text}",
                output::format_local_time(Timestamp::now())
            ));
        };
        let mut handle_event = |event| match event {
            Event::Problem(error) => drop(exit::report_error(error)),
            _ if invocation.quiet => {}
            Event::Synced => print_event("synced"),
            Event::Failed => print_event("the run did not finish, and will be tried again"),
        };
        match watch::watch_sessions(
            invocation.named_manifest.as_deref(),
            &invocation.env,
            &mut handle_event,
        )? {}
    }
}
