//! `chronicle doctor`

use unicode_width::UnicodeWidthStr;

use super::exit::{CommandResult, Exit};
use super::failure::Failure;
use super::invocation::Invocation;
use super::{output, width};
use crate::diagnosis::{self, Check, CheckStatus};

/// Check what syncing depends on, and say what to do about each problem
///
/// It checks the manifest, the agents' directories, reading and writing each remote, the keys, each
/// remote's branches and size, the schedule and its runs, the lock and the disk.
/// It changes nothing, and exits with 1 if a check failed.
#[derive(clap::Args)]
pub struct Args {
    /// Print the checks as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run_command(self, invocation: &Invocation) -> CommandResult {
        let checks = diagnosis::run_checks(
            &invocation.get_manifest_path(),
            &invocation.load_config(),
            &invocation.env,
        );
        output::ignore_closed_pipe(if self.json {
            output::print_json(&checks)
        } else {
            print_checks(&checks, invocation.quiet)
        })?;
        let has_failed = checks.iter().any(|check| check.grade == CheckStatus::Failed);
        Ok(if has_failed { Exit::Failed } else { Exit::Done })
    }
}

fn print_checks(checks: &[Check], quiet: bool) -> Result<(), Failure> {
    let format_name =
        |check: &Check| format!("{} {}", check.name, check.subject.as_deref().unwrap_or_default());
    let name_width =
        checks.iter().map(|check| format_name(check).width()).max().unwrap_or_default();
    for check in checks {
        if quiet && !matches!(check.grade, CheckStatus::Warning | CheckStatus::Failed) {
            continue;
        }
        let status = format!("{:?}", check.grade).to_lowercase();
        let label = format!("{status:<9}{}", width::pad_end(&format_name(check), name_width));
        output::print_entry(&label, &check.detail, check.next.as_deref())?;
    }
    Ok(())
}
