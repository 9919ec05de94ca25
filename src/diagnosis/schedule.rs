//! Checks that runs are scheduled, and that the schedule matches the manifest.

use super::check::{Check, CheckStatus};
use crate::error::Result;
use crate::manifest::{Config, Environment};
use crate::schedule;

pub(super) fn check_schedule(config: &Config, env: &Environment) -> Result<Check> {
    let schedules = schedule::inspect_schedules(config, env);
    let Some(first) = schedules.first() else {
        let next = "run `chronicle schedule install`, or enable `services.chronicle` in Nix";
        return Ok(Check::with_status(CheckStatus::Warning, "no runs are scheduled", next));
    };
    let problems: Vec<_> = schedules.iter().flat_map(|schedule| &schedule.problems).collect();
    let Some(next) = problems.iter().find_map(|problem| problem.hint.as_ref()) else {
        return Ok(Check::ok(first));
    };
    let messages: Vec<_> = problems.iter().map(|problem| problem.message.as_str()).collect();
    let status = if schedules.iter().any(|schedule| schedule.active) {
        CheckStatus::Warning
    } else {
        CheckStatus::Failed
    };
    Ok(Check::with_status(status, messages.join("\n"), next))
}
