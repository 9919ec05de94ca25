//! Counts what a run has not synced, although nothing has failed.

use std::collections::HashSet;

use serde::Serialize;

use super::entry_points::run_stages;
use super::stages::materialize::list_exceeded_limits;
use super::{RunReport, Stage};
use crate::error::Result;
use crate::manifest::{Config, Environment};
use crate::mode::Mode;
use crate::outcome::Action;
use crate::workspace::{Workspace, list_session_streams};

/// The history that a run has left unsynced.
#[derive(Debug, Default, Serialize)]
pub struct UnsyncedCounts {
    /// The files that wait at stages before the first stage of the run.
    pub pending: Vec<PendingFiles>,
    /// The number of sessions that `exclude` keeps on this machine.
    pub excluded_count: usize,
    /// The number of sessions that have no local file because of the `materialize` settings.
    pub outside_window_count: usize,
}

/// The files whose next step is one stage.
#[derive(Debug, Serialize)]
pub struct PendingFiles {
    pub stage: Stage,
    pub file_count: usize,
}

/// Computes what the run with this `report` has left. `config` must have been loaded after the
/// run, so that it has the run's exclusions.
pub fn count_unsynced(
    config: &Config,
    env: &Environment,
    report: &RunReport,
) -> Result<UnsyncedCounts> {
    let mut counts = UnsyncedCounts::default();
    if let Some(first) = report.stages.first().filter(|first| first.changes.is_empty()) {
        counts.pending = find_pending_files(config, env, first.stage)?;
    }
    let has_run = |stage| report.stages.iter().any(|report| report.stage == stage);
    let limits = &config.materialize;
    let has_window = limits.window != Default::default() || limits.projects.is_some();
    let counts_window = has_window && has_run(Stage::Materialize);
    let counts_excluded =
        !config.exclude.is_empty() && (has_run(Stage::Commit) || has_run(Stage::Push));
    if !counts_window && !counts_excluded {
        return Ok(counts);
    }

    let workspace = Workspace::open_read_only(config, env, &())?;
    let state = workspace.repository.state();
    for instance in &workspace.instances {
        let sessions = list_session_streams(state, instance)?.into_iter();
        let mut streams = Vec::from_iter(sessions.map(|session| session.stream));
        streams.dedup_by_key(|stream| stream.group_id);
        if counts_excluded {
            for stream in &streams {
                let key = stream.format_session_key();
                let Some(found) = config.exclude.find_recorded_session(&key) else { continue };
                tracing::info!(directory = %found.path.display(), pattern = %found.pattern, "excluded a session");
                counts.excluded_count += 1;
            }
        }
        if counts_window {
            let local_groups = state.list_local_groups(&instance.key)?;
            streams.retain(|stream| !local_groups.contains(&stream.group_id));
            counts.outside_window_count +=
                list_exceeded_limits(&workspace, instance, &streams)?.len();
        }
    }
    Ok(counts)
}

/// Returns the files that the stages before `stage` would change, each at its first stage. The
/// merge stage is omitted, because it needs the network.
fn find_pending_files(
    config: &Config,
    env: &Environment,
    stage: Stage,
) -> Result<Vec<PendingFiles>> {
    let earlier_stages = Stage::ALL.into_iter().take_while(|earlier| *earlier != stage);
    let earlier_stages = Vec::from_iter(earlier_stages.filter(|earlier| *earlier != Stage::Merge));
    if earlier_stages.is_empty() {
        return Ok(Vec::new());
    }
    let workspace = Workspace::open(config, env, Mode::Dry, &())?;
    let mut counted_files = HashSet::new();
    let mut pending = Vec::new();
    for report in run_stages(&workspace, &earlier_stages)?.stages {
        let count_before = counted_files.len();
        let changes = report.changes.into_iter().filter(|change| change.action != Action::Gone);
        counted_files.extend(changes.map(|change| (change.agent, change.file)));
        let file_count = counted_files.len() - count_before;
        if file_count > 0 {
            pending.push(PendingFiles { stage: report.stage, file_count });
        }
    }
    Ok(pending)
}
