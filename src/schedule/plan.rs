//! Plans the installation and the removal of a schedule, and checks installed schedules.

use std::path::Path;

use clap::ValueEnum;
use serde::Serialize;

use super::backend::Backend;
use super::cron::Cron;
use super::installed::format_duration;
use super::job::Job;
use super::launchd::Launchd;
use super::systemd::Systemd;
use super::{Installed, Owner, Scheduler, Step};
use crate::error::{Error, Result};
use crate::manifest::{Config, Environment};

/// The steps that install or remove the schedule.
#[derive(Default, Serialize)]
pub struct Plan {
    /// The changes, in order. Empty if the machine is already in the requested state.
    pub steps: Vec<Step>,
    /// Messages for the user.
    pub notices: Vec<String>,
}

/// Plans scheduled runs of `manifest`. If `chosen` is `None`, uses the installed or the first
/// available scheduler.
pub fn plan_install(
    config: &Config,
    manifest: &Path,
    env: &Environment,
    chosen: Option<Scheduler>,
) -> Result<Plan> {
    let schedules = list_installed(env);
    if let Some(unmanaged) = schedules.iter().find(|schedule| schedule.owner != Owner::Chronicle) {
        return Err(
            Error::failed(unmanaged.format_unmanaged_notice()).hint(unmanaged.format_remedy())
        );
    }
    let installed_scheduler = schedules.first().map(|schedule| schedule.scheduler);
    let scheduler = select_scheduler(chosen.or(installed_scheduler), env)?;
    let mut plan = Plan::default();
    let job = Job::new(config, manifest, env, &mut plan.notices)?;
    plan.steps = get_backend(scheduler).plan_install(&job, env)?;
    for replaced in schedules.iter().filter(|schedule| schedule.scheduler != scheduler) {
        plan.steps.extend(get_backend(replaced.scheduler).plan_uninstall(replaced, env));
    }
    plan.steps
        .extend(Step::write_file(Job::get_record_path(env), serde_json::to_string_pretty(&job)?));
    Ok(plan)
}

/// Plans the removal of the schedule that [`plan_install`] created.
pub fn plan_uninstall(env: &Environment) -> Plan {
    let mut plan = Plan::default();
    for schedule in list_installed(env) {
        if schedule.owner == Owner::Chronicle {
            plan.steps.extend(get_backend(schedule.scheduler).plan_uninstall(&schedule, env));
        } else {
            plan.notices.push(schedule.format_unmanaged_notice());
        }
    }
    plan.steps.extend(Step::remove_file(Job::get_record_path(env)));
    plan
}

/// Returns the schedules on this machine, each with its problems.
pub fn inspect_schedules(config: &Config, env: &Environment) -> Vec<Installed> {
    let mut schedules = list_installed(env);
    let first_file = schedules.first().map(|schedule| schedule.file.clone());
    for schedule in &mut schedules {
        let remedy = schedule.format_remedy();
        for message in describe_problems(schedule, config, env) {
            schedule.problems.push(Error::failed(message).hint(&remedy));
        }
        if let Some(first_file) = &first_file
            && *first_file != schedule.file
        {
            let error = Error::failed(format!(
                "a duplicate schedule is installed in {}",
                first_file.display()
            ))
            .hint("keep one schedule; `chronicle schedule uninstall` removes chronicle's own");
            schedule.problems.push(error);
        }
    }
    schedules
}

fn describe_problems(schedule: &Installed, config: &Config, env: &Environment) -> Vec<String> {
    let mut messages = Vec::new();
    if !schedule.active {
        messages.push(format!("{} is not running the schedule", schedule.scheduler));
    }
    let expected_seconds = config.schedule.interval.as_secs();
    if let Some(seconds) = schedule.interval_seconds
        && seconds != expected_seconds
    {
        let actual = format_duration(seconds);
        let expected = format_duration(expected_seconds);
        messages.push(format!("runs are every {actual}, but the manifest says {expected}"));
    }
    if schedule.owner == Owner::Chronicle
        && let Some(job) = Job::load_recorded(env)
    {
        messages.extend(job.describe_changes(env));
    }
    messages
}

fn list_installed(env: &Environment) -> Vec<Installed> {
    let schedulers = Scheduler::value_variants().iter();
    schedulers.flat_map(|scheduler| get_backend(*scheduler).list_installed(env)).collect()
}

/// Returns `requested` if it is available or, if it is `None`, the first available scheduler.
fn select_scheduler(requested: Option<Scheduler>, env: &Environment) -> Result<Scheduler> {
    let is_available = |scheduler: &Scheduler| get_backend(*scheduler).is_available(env);
    match requested {
        Some(scheduler) if is_available(&scheduler) => Ok(scheduler),
        Some(scheduler) => Err(Error::failed(format!("{scheduler} is not available to this user"))
            .hint("try from a login session, or choose another with `--scheduler`")),
        None => Scheduler::value_variants().iter().copied().find(is_available).ok_or_else(|| {
            Error::failed(
                "no scheduler is available: no systemd user manager, launchd or cron was found",
            )
            .hint("install cron, then run this again")
        }),
    }
}

fn get_backend(scheduler: Scheduler) -> &'static dyn Backend {
    match scheduler {
        Scheduler::Systemd => &Systemd,
        Scheduler::Launchd => &Launchd,
        Scheduler::Cron => &Cron,
    }
}
