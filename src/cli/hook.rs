//! `chronicle hook`

use std::io::{self, Write};
use std::time::Duration;

use super::exit::{self, CommandResult, Exit};
use super::invocation::Invocation;
use crate::agents::NO_HOOKS;
use crate::error::Result;
use crate::hooks::{DEFAULT_WAIT_TIMEOUT, Launcher};

/// Start a run in the background, and return at once
///
/// This is what the hooks call. Without --wait it prints nothing and always exits with 0;
/// `chronicle errors` shows what went wrong in the run. With CHRONICLE_NO_HOOKS set, it does
/// nothing.
#[derive(clap::Args)]
pub struct Args {
    /// Wait for the run, and exit with 1 if it fails, skips a file or exceeds TIMEOUT [default: 50s]
    #[arg(long, value_name = "TIMEOUT", num_args = 0..=1)]
    #[arg(default_missing_value = DEFAULT_WAIT_TIMEOUT, value_parser = parse_wait_timeout)]
    wait: Option<Duration>,
}

/// Parses the value of `--wait`.
pub(super) fn parse_wait_timeout(text: &str) -> Result<Duration, &'static str> {
    let valid_range = Duration::from_secs(1)..=Duration::from_secs(3600);
    let timeout = humantime::parse_duration(text).ok();
    timeout
        .filter(|timeout| valid_range.contains(timeout))
        .ok_or("expected a duration from 1s to 1h, such as 30s")
}

impl Args {
    pub fn run_command(self, invocation: Result<Invocation>) -> CommandResult {
        if invocation.as_ref().is_ok_and(|valid| valid.env.get_variable(NO_HOOKS).is_some()) {
            return Ok(Exit::Done);
        }
        let launcher = invocation.and_then(|invocation| {
            Launcher::new(invocation.named_manifest.as_deref(), &invocation.env)
        });
        let Some(timeout) = self.wait else {
            // Errors are ignored: output would enter the conversation, and a nonzero exit status
            // would fail the agent or the push.
            let _ = launcher.and_then(|launcher| launcher.spawn_detached());
            return Ok(Exit::Done);
        };
        // Every failure exits with 1, because agents interpret status 2 as a request to block.
        match launcher.and_then(|launcher| launcher.run_with_timeout(timeout)) {
            Ok(output) => {
                let _ = io::stderr().write_all(&output.stderr);
                // A skipped file may be the transcript, whose only copy is about to be deleted.
                Ok(if output.status.success() { Exit::Done } else { Exit::Failed })
            }
            Err(error) => {
                exit::report_error(error);
                Ok(Exit::Failed)
            }
        }
    }
}
