//! Runs the manifest's `on_failure` command when a failure needs action and was not reported
//! recently.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::child::wait_with_timeout;
use crate::error::{Error, ErrorKind};
use crate::manifest::Config;
use crate::state::{Journal, RunTrigger};

/// The minimum interval between two notifications with the same cause.
const REMINDER_INTERVAL: SignedDuration = SignedDuration::from_hours(24);
const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);

/// Runs the `on_failure` command if a notification about `failures` is due. Returns a notice if the
/// command itself fails.
pub(super) fn notify_if_due(
    config: &Config,
    journal: &Journal,
    trigger: RunTrigger,
    failures: &[Error],
) -> Option<String> {
    let command = config.on_failure.as_ref()?;
    let most_severe = failures.iter().min_by_key(|failure| failure.kind == ErrorKind::Retry)?;
    let (cause, message) = if most_severe.kind == ErrorKind::Retry {
        let outage = describe_outage(journal, trigger, config.schedule.alert_after)?;
        ("", format!("{outage}: {}", most_severe.message))
    } else {
        // Only the first line is the cause, because a server's later lines may differ in each run.
        (most_severe.message.lines().next().unwrap_or_default(), most_severe.message.clone())
    };
    if was_reported_recently(journal, cause) {
        return None;
    }
    match run_command(command, &message, most_severe.hint.as_deref().unwrap_or_default()) {
        Ok(()) => {
            journal.record_notification(cause);
            None
        }
        Err(error) => Some(format!("The `on_failure` command failed: {error}")),
    }
}

/// Describes the current outage of all runs, or else of the runs of `trigger`. Returns `None` unless
/// it has lasted for `alert_after`.
fn describe_outage(
    journal: &Journal,
    trigger: RunTrigger,
    alert_after: Duration,
) -> Option<String> {
    let is_due = |start: &Timestamp| {
        Duration::try_from(Timestamp::now().duration_since(*start)).unwrap_or_default()
            >= alert_after
    };
    if let Some(start) = journal.read_first_failure_time().filter(is_due) {
        return Some(format!("no run has succeeded since {start:.0}"));
    }
    // Manual runs and hooks are too rare for their failures to show a continuous outage.
    if !matches!(trigger, RunTrigger::Timer | RunTrigger::Watch) {
        return None;
    }
    let start = journal.read_run(trigger)?.failing_since.filter(is_due)?;
    Some(format!("no {} run has succeeded since {start:.0}", trigger.get_name()))
}

/// Returns whether the command ran for `cause` within `REMINDER_INTERVAL`.
fn was_reported_recently(journal: &Journal, cause: &str) -> bool {
    let Some((time, reported_cause)) = journal.read_last_notification() else { return false };
    reported_cause == cause && Timestamp::now().duration_since(time) < REMINDER_INTERVAL
}

/// Runs `command` in a shell. `message` and `hint` are passed as environment variables, so that the
/// shell does not interpret them.
fn run_command(command: &str, message: &str, hint: &str) -> io::Result<()> {
    let mut child = Command::new("/bin/sh")
        .args(["-c", command])
        .envs([
            ("CHRONICLE_FAILURE", message.replace('\0', " ")),
            ("CHRONICLE_HINT", hint.replace('\0', " ")),
        ])
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .process_group(0)
        .spawn()?;
    match wait_with_timeout(&mut child, COMMAND_TIMEOUT) {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(io::Error::other(status.to_string())),
        // A timeout counts as success, because the command may be showing a dialog that is still
        // open.
        Err(error) if error.kind() == io::ErrorKind::TimedOut => Ok(()),
        Err(error) => Err(error),
    }
}
