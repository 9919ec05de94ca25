//! Repeats the checks of the agents and the remotes in the timer's own environment.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde::Deserialize;

use super::check::{Check, CheckStatus};
use crate::child::collect_output;
use crate::error::{Cause, Context, Result};
use crate::manifest::{Config, Environment};
use crate::schedule::{self, TimerEnvironment};

/// The variable that limits `doctor` to [`TIMER_CHECKS`].
pub(super) const TIMER_VARIABLE: &str = "CHRONICLE_DOCTOR_FOR_TIMER";
/// The checks whose result depends on the environment.
pub(super) const TIMER_CHECKS: [&str; 5] = ["manifest", "agent", "read", "write", "keys"];
const SSH_AGENT: &str = "SSH_AUTH_SOCK";
const TIMEOUT: Duration = Duration::from_secs(90);

/// A check as `doctor --json` prints it.
#[derive(Deserialize)]
struct TimerCheck {
    name: String,
    subject: Option<String>,
    grade: CheckStatus,
    detail: String,
    next: Option<String>,
}

/// Compares the results in the timer's environment with the `shell_checks`. Returns `None` if no
/// runs are scheduled.
pub(super) fn check_timer(
    config: &Config,
    manifest: &Path,
    env: &Environment,
    shell_checks: &[Check],
) -> Result<Option<Check>> {
    let Some(schedule) = schedule::inspect_schedules(config, env).into_iter().next() else {
        return Ok(None);
    };
    let timer = TimerEnvironment::load_for(&schedule, manifest, env)?;
    let timer_checks = match run_doctor(&timer) {
        Ok(checks) => checks,
        Err(error) if error.cause == Cause::Io(io::ErrorKind::TimedOut) => {
            return Err(error.hint("check that no command for a remote waits for input"));
        }
        Err(error) => {
            let next = "see the check `schedule`";
            return Ok(Some(Check::with_status(CheckStatus::Skipped, error, next)));
        }
    };
    let find_timer_check = |shell_check: &Check| {
        let mut candidates = timer_checks.iter();
        candidates
            .find(|check| check.name == shell_check.name && check.subject == shell_check.subject)
    };
    let comparable = shell_checks.iter().filter(|check| TIMER_CHECKS.contains(&check.name));
    let mut warning = None;
    for shell_check in comparable.filter(|check| check.grade != CheckStatus::Failed) {
        match find_timer_check(shell_check) {
            Some(check) if check.grade == CheckStatus::Failed => {
                return Ok(Some(describe_failure(check, &timer, env)));
            }
            Some(check) if check.detail == shell_check.detail => {}
            _ if shell_check.name == "agent" && shell_check.subject.is_some() => {
                warning = Some(describe_other_directory(shell_check));
            }
            None if shell_check.name == "read" && shell_check.subject.is_some() => {
                let remote = shell_check.subject.as_deref().unwrap_or_default();
                let detail = format!("the timer's manifest has no remote `{remote}`");
                warning = Some(Check::with_status(
                    CheckStatus::Warning,
                    detail,
                    schedule.format_remedy(),
                ));
            }
            _ => {}
        }
    }
    let success = Check::ok("the timer's environment gives the same results as this shell");
    Ok(Some(warning.unwrap_or(success)))
}

fn run_doctor(timer: &TimerEnvironment) -> Result<Vec<TimerCheck>> {
    let describe_failure = || format!("cannot run {} doctor", timer.program.display());
    let mut doctor = Command::new(&timer.program);
    doctor.args(["doctor", "--json"]).current_dir("/").process_group(0);
    doctor.env_clear().envs(&timer.variables).env(TIMER_VARIABLE, "1");
    doctor.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let child = doctor.spawn().context(describe_failure)?;
    let output = collect_output(child, b"", TIMEOUT).context(describe_failure)?;
    serde_json::from_slice(&output.stdout).context(describe_failure)
}

fn describe_failure(check: &TimerCheck, timer: &TimerEnvironment, env: &Environment) -> Check {
    let subject = check.subject.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
    let mut detail =
        format!("`{}{subject}` fails only for the timer: {}", check.name, check.detail);
    let mut next = check.next.as_deref().unwrap_or("install the schedule again from this shell");
    let shell_socket = env.get_variable(SSH_AGENT);
    let timer_socket = timer.variables.get(SSH_AGENT).map(String::as_str);
    let is_connection_check = matches!(check.name.as_str(), "read" | "write");
    if is_connection_check && shell_socket.is_some() && timer_socket != shell_socket {
        detail += &match timer_socket {
            Some(socket) => format!("\nThe timer has another SSH agent than this shell: {socket}"),
            None => format!("\nThis shell has an SSH agent, and the timer has no {SSH_AGENT}."),
        };
        next = "in ~/.ssh/config, name a persistent socket as the host's `IdentityAgent`, or a key \
                without a passphrase as its `IdentityFile`";
    }
    Check::with_status(CheckStatus::Failed, detail, next)
}

fn describe_other_directory(shell_check: &Check) -> Check {
    let agent = shell_check.subject.as_deref().unwrap_or_default();
    Check::with_status(
        CheckStatus::Warning,
        format!("the timer reads another directory of {agent} than this shell"),
        format!("set `agents.{agent}.root` in the manifest"),
    )
}
