//! Checks the results of the unattended runs.

use jiff::{SignedDuration, Timestamp};

use super::check::{Check, CheckStatus};
use crate::clock::format_local_time;
use crate::error::{Error, ErrorKind, Result};
use crate::manifest::{Config, Environment};
use crate::schedule;
use crate::state::{Journal, RunRecord, RunTrigger};

/// The age after which a failure is ignored, because its hook or watcher may have been removed.
const MAX_FAILURE_AGE: SignedDuration = SignedDuration::from_hours(24);

pub(super) fn check_runs(config: &Config, env: &Environment) -> Result<Check> {
    let Some(error) = find_unattended_failure(config, env) else {
        return Ok(Check::ok("no timer, hook or watcher is failing"));
    };
    let status =
        if error.kind == ErrorKind::Retry { CheckStatus::Warning } else { CheckStatus::Failed };
    Ok(Check { grade: status, ..Check::from_warning(error) })
}

/// Returns the most severe failure among the latest runs of the timer, the hooks and the watcher.
/// Its kind is `Retry` if it may need no action.
pub fn find_unattended_failure(config: &Config, env: &Environment) -> Option<Error> {
    let mut errors = Vec::new();
    let journal = Journal::new(&env.get_state_directory());
    for run in journal.list_runs() {
        let RunRecord { trigger, time, failing_since: Some(since), failure: Some(failure) } = run
        else {
            continue;
        };
        let is_current = Timestamp::now().duration_since(time) < MAX_FAILURE_AGE
            || trigger == RunTrigger::Timer && !schedule::inspect_schedules(config, env).is_empty();
        if trigger == RunTrigger::Manual || !is_current {
            continue;
        }
        let exceeds_alert_after =
            time.duration_since(since).unsigned_abs() >= config.schedule.alert_after;
        // A hook runs too rarely to show an outage, or that its error has been fixed.
        let kind = match trigger {
            RunTrigger::Hook if journal.read_last_success() > Some(time) => ErrorKind::Retry,
            RunTrigger::Timer | RunTrigger::Watch if exceeds_alert_after => ErrorKind::Failed,
            _ => failure.kind,
        };
        let message = format!(
            "every {} run since {} has failed: {}",
            trigger.get_name(),
            format_local_time(since),
            failure.message
        );
        errors.push(Error { hint: failure.hint, ..Error::new(kind, message) });
    }
    errors.into_iter().min_by_key(|error| error.kind == ErrorKind::Retry)
}
