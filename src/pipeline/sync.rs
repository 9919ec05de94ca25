//! Runs the stages for `chronicle run`, and records the result in the journal.

use std::fs::File;

use super::failure_hook::notify_if_due;
use super::report::{RunReport, StageReport};
use super::runner::Runner;
use crate::error::{Cause, Error, Result};
use crate::manifest::{Config, Environment};
use crate::mode::Mode;
use crate::outcome::Outcome;
use crate::pipeline::Stage;
use crate::progress::Progress;
use crate::remote::{Connector, Deadline};
use crate::repository::Repository;
use crate::state::{Journal, RunTrigger};
use crate::store::{format_tip_ref, read_loose_reference};
use crate::workspace::Workspace;

/// The parameters of one run.
pub struct RunOptions<'a> {
    pub stages: &'a [Stage],
    pub mode: Mode,
    pub trigger: RunTrigger,
    /// Whether to wait for another run to finish.
    pub waits_for_lock: bool,
    /// Is called with the report of each stage when that stage ends.
    pub on_stage_end: &'a (dyn Fn(&StageReport) + Sync),
}

/// Runs the stages in `options` under the run lock.
pub fn run_sync(
    config: &Config,
    env: &Environment,
    options: &RunOptions,
    progress: &dyn Progress,
) -> RunReport {
    let RunOptions { stages, mode, trigger, waits_for_lock, on_stage_end } = *options;
    tracing::info!(machine = %config.machine, trigger = %trigger.get_name(), "run");
    let lock = match mode {
        Mode::Dry => Ok(None),
        Mode::Real if waits_for_lock => {
            Workspace::retry_while_locked(config, || Repository::acquire_lock(env)).map(Some)
        }
        Mode::Real => Repository::acquire_lock(env).map(Some),
    };
    let is_locked = matches!(lock, Err(Error { cause: Cause::LockHeld, .. }));
    let mut report = RunReport::new(mode);
    let result = lock.and_then(|lock| {
        let mut connector = Connector::new(env, Deadline::from_timeout(config.schedule.timeout));
        let repository = open_repository(config, env, lock, stages, &mut connector)?;
        let workspace = Workspace::recover_repository(config, env, repository, progress)?;
        let mut runner = Runner::new(&workspace, &connector);
        runner.on_stage_end = on_stage_end;
        let result = runner.run_with_maintenance(stages);
        report = runner.report;
        workspace.repository.close_concurrently();
        result
    });
    report.outcome.failures.extend(result.err());
    report.outcome.notices.extend(config.context.notices.iter().cloned());
    // The run that holds the lock writes the journal.
    if mode == Mode::Real && !is_locked {
        update_journal(config, env, options, &mut report.outcome);
    }
    report
}

/// Opens the repository under `lock`, or an overlay if there is none. Connecting to the remotes
/// takes longer than opening the repository, so it starts first.
fn open_repository(
    config: &Config,
    env: &Environment,
    lock: Option<File>,
    stages: &[Stage],
    connector: &mut Connector,
) -> Result<Repository> {
    let Some(lock) = lock else { return Repository::open(env, Mode::Dry) };
    if stages.contains(&Stage::Merge) {
        for remote in config.list_remotes_for_merge() {
            let tip_ref = format_tip_ref(&remote.storage_name);
            let known_commit = read_loose_reference(&Repository::get_store_path(env), &tip_ref);
            if !connector.is_unchanged(remote, known_commit) {
                connector.start_fetch_connection(remote);
            }
        }
    }
    Repository::open_locked(env, lock)
}

fn update_journal(config: &Config, env: &Environment, options: &RunOptions, outcome: &mut Outcome) {
    let RunOptions { stages, trigger, .. } = *options;
    let journal = Journal::new(&env.get_state_directory());
    if !outcome.failures.is_empty() {
        journal.record_run(trigger, &outcome.failures);
        journal.record_failures(trigger, &outcome.failures);
        outcome.notices.extend(notify_if_due(config, &journal, trigger, &outcome.failures));
    } else if Stage::ALL.iter().all(|stage| stages.contains(stage)) {
        journal.record_run(trigger, &[]);
        journal.record_success();
    }
}
