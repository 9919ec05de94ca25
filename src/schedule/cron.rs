//! One line in the user's crontab, and the script that it runs.
//!
//! The variables are in the script, because cron limits the length of a line.

use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::backend::{Backend, OWNER_MARKER};
use super::crontab::{TAG, find_own_line};
use super::installed::format_duration;
use super::job::Job;
use super::paths::{get_schedule_path, search_path, validate_path_text};
use super::{Installed, Owner, Scheduler, Step};
use crate::digest::compute_digest;
use crate::error::{Error, Result};
use crate::manifest::Environment;

const MINUTES_PER_DAY: u64 = 24 * 60;
const MAX_LOG_BYTES: u64 = 1 << 20;

pub struct Cron;

impl Backend for Cron {
    fn is_available(&self, env: &Environment) -> bool {
        search_path("crontab", env).next().is_some()
    }

    fn list_installed(&self, env: &Environment) -> Vec<Installed> {
        let file = get_script_path(env);
        if !file.exists() {
            return Vec::new();
        }
        let line = find_own_line().unwrap_or_default();
        let schedule = line.as_deref().and_then(CronSchedule::parse);
        vec![Installed {
            scheduler: Scheduler::Cron,
            owner: Owner::Chronicle,
            file,
            interval_seconds: schedule.map(|schedule| 60 * schedule.interval_minutes),
            active: line.is_some(),
            next_run: schedule.and_then(CronSchedule::find_next_run),
            logs: Some(get_log_path(env).display().to_string()),
            problems: Vec::new(),
        }]
    }

    fn plan_install(&self, job: &Job, env: &Environment) -> Result<Vec<Step>> {
        // The seed is constant across installs, and differs between machines.
        let host = gethostname::gethostname();
        let seed =
            compute_digest([host.as_encoded_bytes(), env.home().as_os_str().as_encoded_bytes()]);
        let schedule = CronSchedule::new(job.interval, seed)?;
        let file = get_script_path(env);
        // cron treats an unescaped `%` as the end of the command, and implementations differ in how
        // they parse `\\`.
        let path =
            quote_shell_word(validate_path_text(&file)?).replace('\\', r"\''").replace('%', r"\%");
        let delay = (seed >> 32) % job.get_max_jitter();
        let line = format!("{} sleep {delay}; /bin/sh {path}{TAG}", schedule.format_time_fields());
        let mut steps =
            Vec::from_iter(Step::write_file(file, render_script(job, &get_log_path(env))?));
        if find_own_line()?.as_ref() != Some(&line) {
            steps.push(Step::Crontab { line: Some(line) });
        }
        Ok(steps)
    }

    fn plan_uninstall(&self, installed: &Installed, env: &Environment) -> Vec<Step> {
        let line = self.is_available(env).then_some(Step::Crontab { line: None });
        line.into_iter().chain(Step::remove_file(installed.file.clone())).collect()
    }
}

/// A schedule that runs every `interval_minutes`, starting at the minute `first` of the day.
#[derive(Clone, Copy)]
struct CronSchedule {
    interval_minutes: u64,
    first: u64,
}

impl CronSchedule {
    /// Returns whether an interval of `minutes` gives evenly spaced runs. cron restarts its count
    /// each hour and each day.
    fn is_uniform_interval(minutes: u64) -> bool {
        60u64.is_multiple_of(minutes)
            || (minutes.is_multiple_of(60) && MINUTES_PER_DAY.is_multiple_of(minutes))
    }

    fn new(seconds: u64, seed: u64) -> Result<Self> {
        let uniform_intervals =
            (1..=MINUTES_PER_DAY).filter(|minutes| Self::is_uniform_interval(*minutes));
        let interval_minutes =
            uniform_intervals.min_by_key(|minutes| (60 * minutes).abs_diff(seconds)).unwrap_or(1);
        if 60 * interval_minutes == seconds {
            return Ok(Self { interval_minutes, first: seed % interval_minutes });
        }
        let requested = format_duration(seconds);
        let nearest = format_duration(60 * interval_minutes);
        let message = format!(
            "cron cannot run every {requested}: the interval must be minutes that divide an hour, \
             or hours that divide a day"
        );
        Err(Error::usage(message)
            .hint(format!("set `schedule.interval` to {nearest}, which is nearest")))
    }

    fn format_time_fields(self) -> String {
        let Self { interval_minutes, first } = self;
        match interval_minutes {
            ..60 => format!("{first}-59/{interval_minutes} * * * *"),
            MINUTES_PER_DAY => format!("{} {} * * *", first % 60, first / 60),
            _ => format!("{} {}-23/{} * * *", first % 60, first / 60, interval_minutes / 60),
        }
    }

    /// Parses the output of [`Self::format_time_fields`] at the start of `line`.
    fn parse(line: &str) -> Option<Self> {
        let fields: Vec<_> = line.split(' ').take(5).collect();
        let start = |field: &str| field.split('-').next()?.parse::<u8>().ok().map(u64::from);
        let first = start(fields.first()?)? + 60 * start(fields.get(1)?).unwrap_or(0);
        let mut candidates =
            (1..=MINUTES_PER_DAY).map(|interval_minutes| Self { interval_minutes, first });
        candidates.find(|schedule| schedule.format_time_fields() == fields.join(" "))
    }

    fn find_next_run(self) -> Option<Timestamp> {
        let zone = TimeZone::system();
        let minute = Timestamp::from_second(Timestamp::now().as_second() / 60 * 60).ok()?;
        (1..=2 * MINUTES_PER_DAY as i64)
            .map(|offset| minute + SignedDuration::from_mins(offset))
            .find(|time| {
                let local_time = time.to_zoned_datetime(zone.clone());
                (60 * local_time.hour() as u64 + local_time.minute() as u64) % self.interval_minutes
                    == self.first
            })
    }
}

fn get_script_path(env: &Environment) -> PathBuf {
    get_schedule_path("cron.sh", env)
}

fn get_log_path(env: &Environment) -> PathBuf {
    env.get_state_directory().join("schedule.log")
}

fn render_script(job: &Job, log: &Path) -> Result<String> {
    let export =
        |(name, value): (&String, &String)| format!("export {name}={}\n", quote_shell_word(value));
    Ok(format!(
        r#"# {OWNER_MARKER}
{exports}log={log}
umask 077
mkdir -p "${{log%/*}}"
[ -f "$log" ] && [ $(wc -c <"$log") -gt {MAX_LOG_BYTES} ] && mv -f "$log" "$log.old"
output=$(nice -n 10 /bin/sh -c 'exec "$0" run --quiet --trigger timer' {program} 2>&1)
[ -z "$output" ] || printf '%s\n%s\n' "$(date)" "$output" >>"$log"
"#,
        exports = job.variables.iter().map(export).collect::<String>(),
        log = quote_shell_word(validate_path_text(log)?),
        program = quote_shell_word(&job.program),
    ))
}

/// Single-quotes `word` without backslashes, which cron implementations treat differently.
fn quote_shell_word(word: &str) -> String {
    format!("'{}'", word.replace('\'', r#"'"'"'"#))
}
