//! Computes the sync status without network access.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;

use super::run_stages;
use crate::error::{Error, Result};
use crate::manifest::{Config, Environment};
use crate::mode::Mode;
use crate::outcome::{Change, FileDiagnostic};
use crate::pipeline::Stage;
use crate::progress::Progress;
use crate::publishing::list_unaccepted;
use crate::schedule::{self, Installed};
use crate::sessions::find_open_forks;
use crate::state::{Failure, Journal, RunRecord};
use crate::workspace::Workspace;

/// The sync status of this machine.
#[derive(Debug, Serialize)]
pub struct Status {
    /// This machine's name.
    pub machine: String,
    /// The status of each remote in the manifest.
    pub remotes: Vec<RemoteStatus>,
    /// The sessions and memory files that were fetched and are not written yet.
    pub incoming: BTreeSet<String>,
    /// The fork ids of the open sides of each session that has more than one.
    pub forks: BTreeSet<String>,
    /// The sessions and memory files that the `include` or `exclude` of every remote rejects.
    pub unaccepted: BTreeSet<String>,
    /// The installed schedules.
    pub schedule: Vec<Installed>,
    /// The time of the last run that completed all stages.
    pub last_success: Option<Timestamp>,
    /// The time of the first failure after `last_success`.
    pub failing_since: Option<Timestamp>,
    /// The most recent failure in the journal.
    pub last_failure: Option<Failure>,
    /// The latest run of each trigger.
    pub runs: Vec<RunRecord>,
    /// The errors that would fail a run now, other than network errors.
    pub failures: Vec<Error>,
    /// The files that cannot be synced without user action.
    pub skipped: BTreeSet<FileDiagnostic>,
    /// The files that a later run retries.
    pub waiting: BTreeSet<FileDiagnostic>,
}

/// The sync status of one remote.
#[derive(Debug, Serialize)]
pub struct RemoteStatus {
    /// The remote's name in the manifest.
    pub name: String,
    pub url: String,
    /// The sessions and memory files that are not sent to the remote yet.
    pub outgoing: BTreeSet<String>,
}

/// Returns the status, from a dry run of all stages except merge.
pub fn get_status(config: &Config, env: &Environment, progress: &dyn Progress) -> Result<Status> {
    let offline_stages: Vec<_> =
        Stage::ALL.into_iter().filter(|stage| *stage != Stage::Merge).collect();
    let workspace = Workspace::open(config, env, Mode::Dry, progress)?;
    let report = run_stages(&workspace, &offline_stages)?;

    let get_name = |change: &Change| change.session.clone().unwrap_or_else(|| change.file.clone());
    let remotes = config.remotes.iter().map(|remote| {
        let sent = report
            .list_changes(Stage::Push)
            .filter(|change| change.remote.as_ref() == Some(&remote.name));
        RemoteStatus {
            name: remote.name.clone(),
            url: remote.url.clone(),
            outgoing: sent.map(get_name).collect(),
        }
    });
    let journal = Journal::new(&env.get_state_directory());
    Ok(Status {
        machine: config.machine.clone(),
        remotes: remotes.collect(),
        incoming: report
            .list_changes(Stage::Materialize)
            .map(get_name)
            .chain(report.outcome.postponed.iter().cloned())
            .collect(),
        forks: &find_open_forks(&workspace)? | &report.outcome.forks,
        unaccepted: list_unaccepted(&workspace)?,
        schedule: schedule::inspect_schedules(config, env),
        last_success: journal.read_last_success(),
        failing_since: journal.read_first_failure_time(),
        last_failure: journal.list_failures().pop(),
        runs: journal.list_runs(),
        failures: report.outcome.failures,
        skipped: report.outcome.skipped,
        waiting: report.outcome.waiting,
    })
}
