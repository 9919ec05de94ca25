//! A service and a timer in the systemd user manager.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::Value;

use super::backend::{Backend, NIX_STORE, OWNER_MARKER};
use super::job::Job;
use super::paths::validate_path_text;
use super::program::read_program_output;
use super::{Installed, Owner, Scheduler, Step, variables};
use crate::error::Result;
use crate::manifest::Environment;

const SERVICE: &str = "chronicle.service";
const TIMER: &str = "chronicle.timer";
const WATCHER: &str = "chronicle-watch.service";

pub struct Systemd;

impl Backend for Systemd {
    fn is_available(&self, _: &Environment) -> bool {
        read_program_output(&build_systemctl_arguments(&["show", "--property=Version"])).is_some()
    }

    fn list_installed(&self, env: &Environment) -> Vec<Installed> {
        list_unit_directories(env)
            .iter()
            .find_map(|directory| find_schedule_in(directory))
            .into_iter()
            .collect()
    }

    fn plan_install(&self, job: &Job, env: &Environment) -> Result<Vec<Step>> {
        let [directory, _] = list_unit_directories(env);
        let service_file = directory.join(SERVICE);
        let timer_file = directory.join(TIMER);
        let files = [(&service_file, render_service(job)), (&timer_file, render_timer(job))];
        let mut steps: Vec<_> = files
            .into_iter()
            .filter_map(|(path, text)| Step::write_file(path.clone(), text))
            .collect();
        if !steps.is_empty()
            || !check_unit_state("is-active", TIMER)
            || !check_unit_state("is-enabled", TIMER)
        {
            // Units are named by path, because the manager may not have this shell's
            // `XDG_CONFIG_HOME`.
            let commands: [&[&str]; 3] = [
                &["link", validate_path_text(&service_file)?],
                &["enable", validate_path_text(&timer_file)?],
                &["restart", TIMER],
            ];
            steps.push(Step::run(&build_systemctl_arguments(&["daemon-reload"])));
            steps.extend(commands.map(|command| Step::run(&build_systemctl_arguments(command))));
        }
        Ok(steps)
    }

    fn plan_uninstall(&self, installed: &Installed, env: &Environment) -> Vec<Step> {
        let canonical_path =
            installed.file.canonicalize().unwrap_or_else(|_| installed.file.clone());
        let mut units = vec![TIMER, SERVICE];
        units.retain(|unit| canonical_path.with_file_name(unit).exists());
        let removals =
            units.iter().filter_map(|unit| Step::remove_file(canonical_path.with_file_name(unit)));
        let mut steps = Vec::new();
        if !self.is_available(env) {
            let timer_link = canonical_path.with_file_name("timers.target.wants").join(TIMER);
            steps.extend(Step::remove_file(timer_link));
            steps.extend(removals.rev());
            return steps;
        }
        if installed.active {
            // Only the timer is stopped, so an active run completes.
            steps.push(Step::run(&build_systemctl_arguments(&["stop", TIMER])));
        }
        steps.push(Step::run(&build_systemctl_arguments(&[&["disable"], &units[..]].concat())));
        steps.extend(removals);
        steps.push(Step::run(&build_systemctl_arguments(&["daemon-reload"])));
        steps
    }
}

/// Returns the unit directory for this shell's `XDG_CONFIG_HOME`, and the default unit directory.
fn list_unit_directories(env: &Environment) -> [PathBuf; 2] {
    let default = env.home().join(".config");
    let configured_directory = env
        .get_variable("XDG_CONFIG_HOME")
        .map(PathBuf::from)
        .filter(|directory| directory.is_absolute());
    [configured_directory.unwrap_or_else(|| default.clone()), default]
        .map(|directory| directory.join("systemd/user"))
}

fn find_schedule_in(directory: &Path) -> Option<Installed> {
    let units = [TIMER, WATCHER, SERVICE].map(|unit| (unit, find_owner(&directory.join(unit))));
    // A watcher that the user created is ignored, because it can run alongside the timer.
    let units = units.into_iter().filter_map(|(unit, owner)| Some((unit, owner?)));
    let units: Vec<_> = units.filter(|entry| *entry != (WATCHER, Owner::User)).collect();
    let &(main_unit, _) = units.first()?;
    let &(unit, owner) =
        units.iter().find(|(_, owner)| *owner != Owner::Chronicle).or(units.first())?;
    let log_unit = if main_unit == WATCHER { WATCHER } else { SERVICE };
    Some(Installed {
        scheduler: Scheduler::Systemd,
        owner,
        file: directory.join(unit),
        interval_seconds: fs::read_to_string(directory.join(TIMER))
            .ok()
            .as_deref()
            .and_then(parse_interval),
        active: check_unit_state("is-active", main_unit),
        next_run: query_next_run(),
        logs: Some(format!("journalctl --user -u {log_unit}")),
        problems: Vec::new(),
    })
}

fn find_owner(unit: &Path) -> Option<Owner> {
    unit.symlink_metadata().ok()?;
    let mut targets = [unit.read_link(), unit.canonicalize()].into_iter().flatten();
    if targets.any(|target| target.starts_with(NIX_STORE)) {
        return Some(Owner::Nix);
    }
    let text = fs::read_to_string(unit).ok()?;
    Some(if text.contains(OWNER_MARKER) { Owner::Chronicle } else { Owner::User })
}

fn parse_interval(timer: &str) -> Option<u64> {
    let keys = ["OnUnitActiveSec=", "OnUnitInactiveSec="];
    let span = timer.lines().find_map(|line| keys.iter().find_map(|key| line.strip_prefix(key)))?;
    span.parse().ok().or_else(|| Some(humantime::parse_duration(span).ok()?.as_secs()))
}

fn query_next_run() -> Option<Timestamp> {
    let timers =
        read_program_output(&build_systemctl_arguments(&["list-timers", "--output=json", TIMER]))?;
    let next = serde_json::from_str::<Value>(&timers).ok()?[0]["next"].as_i64()?;
    if next > 0 { Timestamp::from_microsecond(next).ok() } else { None }
}

fn build_systemctl_arguments<'a>(args: &[&'a str]) -> Vec<&'a str> {
    [&["systemctl", "--user"], args].concat()
}

/// Returns whether the systemctl `subcommand`, such as `is-active`, succeeds for `unit`.
fn check_unit_state(subcommand: &str, unit: &str) -> bool {
    read_program_output(&build_systemctl_arguments(&[subcommand, unit])).is_some()
}

fn render_service(job: &Job) -> String {
    let set =
        job.variables.iter().map(|(name, value)| quote_unit_value(&format!("{name}={value}")));
    // The manager may have variables that are unset in the shell.
    let unset =
        variables::list_directory_variables().filter(|name| !job.variables.contains_key(*name));
    let environment: String = set
        .map(|pair| format!("Environment={pair}\n"))
        .chain(unset.map(|name| format!("UnsetEnvironment={name}\n")))
        .collect();
    // The command uses a shell, because systemd rejects a program path that contains a quote.
    format!(
        r#"# {OWNER_MARKER}
[Unit]
Description=Sync coding-agent history
StartLimitIntervalSec=0

[Service]
Type=oneshot
ExecStart=/bin/sh -c 'exec "$$0" run --quiet --trigger timer' {program}
{environment}SyslogIdentifier=chronicle
SuccessExitStatus=3 75
TimeoutStartSec={kill_after}
Nice=10
CPUSchedulingPolicy=batch
IOSchedulingClass=best-effort
IOSchedulingPriority=7
"#,
        program = quote_unit_value(&job.program).replace('$', "$$"),
        kill_after = job.kill_after,
    )
}

fn render_timer(job: &Job) -> String {
    // `OnUnitActiveSec` is relative to the previous run, so `OnActiveSec` starts the first run.
    format!(
        "# {OWNER_MARKER}
[Unit]
Description=Sync coding-agent history regularly

[Timer]
OnActiveSec={first}
OnUnitActiveSec={interval}
RandomizedDelaySec={jitter}
AccuracySec=1

[Install]
WantedBy=timers.target
",
        first = job.interval.min(30),
        interval = job.interval,
        jitter = job.get_max_jitter(),
    )
}

/// Quotes `word` in systemd's unit file syntax, which differs from the shell's.
fn quote_unit_value(word: &str) -> String {
    format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"))
}
