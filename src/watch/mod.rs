//! Starts a run when history changes, and at every `schedule.interval`.
//!
//! Each run is a child process, which reloads the manifest and releases its memory on exit.

mod directories;
mod scheduler;

use std::convert::Infallible;
use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use self::directories::DirectoryWatcher;
use self::scheduler::RunScheduler;
use crate::error::{Context, Error, Result};
use crate::hooks::Launcher;
use crate::manifest::{Config, Environment};
use crate::state::RunTrigger;
use crate::workspace::AgentInstance;

/// The polling interval for changes that cause no event: the wall clock, symbolic links, and
/// directories that do not exist yet.
const POLL_INTERVAL: Duration = Duration::from_secs(2);
/// The run interval until a manifest has been loaded.
const DEFAULT_RUN_INTERVAL: Duration = Duration::from_secs(300);

/// An event that the watcher reports to its caller.
pub enum Event {
    /// A run succeeded.
    Synced,
    /// A run failed, and printed the cause to stderr.
    Failed,
    /// The watcher encountered an error, and continues.
    Problem(Error),
}

/// Watches the agents' directories and passes each event to `report_event`. Returns only if
/// initialization fails. `named_manifest` is the manifest path that the user specified.
pub fn watch_sessions(
    named_manifest: Option<&Path>,
    env: &Environment,
    report_event: &mut dyn FnMut(Event),
) -> Result<Infallible> {
    let launcher = Launcher::new(named_manifest, env)?;
    let manifest = named_manifest.map_or_else(|| env.get_default_manifest_path(), Path::to_owned);
    let mut directories = DirectoryWatcher::start_watching(Vec::new())?;
    let mut scheduler = RunScheduler::new(DEFAULT_RUN_INTERVAL);
    let mut previous_content = None;
    let mut config = None;
    let mut is_problem_reported = false;
    let mut last_poll_time = SystemTime::UNIX_EPOCH;
    loop {
        let now = SystemTime::now();
        if !now.duration_since(last_poll_time).is_ok_and(|age| age < POLL_INTERVAL / 2) {
            last_poll_time = now;
            // The content is compared, because all files in the Nix store have the same mtime.
            let content = Some(fs::read(&manifest).ok());
            let is_manifest_changed = content != previous_content;
            if is_manifest_changed {
                previous_content = content;
                is_problem_reported = false;
                // If the manifest is invalid, the run reports the error, and the last valid
                // configuration determines the directories.
                config = Config::load(named_manifest, env).ok().or(config);
                scheduler.record_manifest_change(now);
            }
            if let Some(config) = &config
                && (is_manifest_changed || directories.is_stale())
            {
                scheduler.interval = config.schedule.interval;
                scheduler.has_several_remotes = config.remotes.len() > 1;
                match DirectoryWatcher::start_watching(AgentInstance::list_enabled(config, env)) {
                    Ok(new_watcher) => {
                        directories = new_watcher;
                        scheduler.record_change(now);
                    }
                    Err(error) => directories.problem = Some(error),
                }
            }
        }
        if let Some(problem) = directories.problem.take()
            && !is_problem_reported
        {
            is_problem_reported = true;
            report_event(Event::Problem(problem));
        }

        let delay = scheduler.get_delay(now);
        if delay.is_zero() {
            let event = execute_run(&launcher);
            scheduler.record_run(now, matches!(event, Event::Synced));
            report_event(event);
        } else if directories.wait_for_change(delay.min(POLL_INTERVAL)) {
            // A run's own writes also count as changes. The next run writes nothing, which ends the
            // cycle.
            scheduler.record_change(SystemTime::now());
        }
    }
}

fn execute_run(launcher: &Launcher) -> Event {
    match launcher.build_run_command(RunTrigger::Watch).status().context(|| "cannot start a run") {
        // Exit status 3 means that some files were skipped, which an earlier retry would not
        // change.
        Ok(status) if matches!(status.code(), Some(0 | 3)) => Event::Synced,
        Ok(_) => Event::Failed,
        Err(error) => Event::Problem(
            error.hint("if the chronicle executable has moved, restart `chronicle watch`"),
        ),
    }
}
