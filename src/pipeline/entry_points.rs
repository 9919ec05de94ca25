//! Entry points through which other commands run stages, without a deadline.

use std::path::Path;
use std::time::{Duration, SystemTime};

use super::RunReport;
use super::runner::Runner;
use super::stages::materialize::{self, Precondition};
use crate::agents::Entry;
use crate::disk;
use crate::error::{Context, Error, Result};
use crate::mode::Mode;
use crate::outcome::Outcome;
use crate::pipeline::Stage;
use crate::remote::{Connector, Deadline};
use crate::workspace::{AgentInstance, Workspace};

/// Runs `stages` on an open `workspace`.
pub fn run_stages(workspace: &Workspace, stages: &[Stage]) -> Result<RunReport> {
    with_runner(workspace, |runner| runner.run_with_maintenance(stages))
}

/// Records which of the agents' files have changed.
pub fn discover_files(workspace: &Workspace) -> Result<Outcome> {
    run_stages(workspace, &[Stage::Discover]).map(RunReport::into_outcome)
}

/// Archives the lines that the agents have written since the last run, without pruning objects.
pub fn archive_local_files(workspace: &Workspace) -> Result<Outcome> {
    let stages = [Stage::Discover, Stage::Canonicalize];
    let report = with_runner(workspace, |runner| runner.run_stages(&stages))?;
    workspace.repository.repack_objects()?;
    Ok(report.into_outcome())
}

/// Archives the new lines of the local files and of the remotes.
pub fn archive_and_fetch(workspace: &Workspace) -> Result<Outcome> {
    let stages = [Stage::Discover, Stage::Canonicalize, Stage::Merge];
    run_stages(workspace, &stages).map(RunReport::into_outcome)
}

/// Archives the new lines of the remotes. A transfer is aborted after `timeout`, and never prompts.
pub fn fetch_with_timeout(workspace: &Workspace, timeout: Duration) -> Result<Outcome> {
    let connector = Connector::new(workspace.env, Deadline::from_transfer_timeout(timeout));
    let mut runner = Runner::new(workspace, &connector);
    runner.run_stages(&[Stage::Merge])?;
    Ok(runner.report.into_outcome())
}

/// Commits and pushes the segments that each remote lacks.
pub fn publish_archive(workspace: &Workspace) -> Result<Outcome> {
    run_stages(workspace, &[Stage::Commit, Stage::Push]).map(RunReport::into_outcome)
}

/// Writes the archived lines that the agents' files lack.
pub fn materialize_pending(workspace: &Workspace) -> Result<Outcome> {
    run_stages(workspace, &[Stage::Materialize]).map(RunReport::into_outcome)
}

/// Runs all six stages.
pub fn run_all_stages(workspace: &Workspace) -> Result<Outcome> {
    run_stages(workspace, &Stage::ALL).map(RunReport::into_outcome)
}

/// Writes a new transcript with `bytes`, archives it, and registers it with its agent. An overlay
/// does not hold the run lock, so it leaves the last two steps to the next run.
pub fn create_session(
    workspace: &Workspace,
    instance: &AgentInstance,
    entry: &Entry,
    bytes: &[u8],
) -> Result<Outcome> {
    let path = instance.get_full_path(&entry.get_path());
    materialize::write_file(&path, SystemTime::now(), Precondition::Absent, |sink| sink(bytes))
        .and_then(|_| Ok(disk::flush_parent(&path)?))
        .context(|| format!("cannot write {}", path.display()))?;
    let mut outcome = Outcome::default();
    if workspace.repository.mode() == Mode::Dry {
        let error =
            Error::retry("a run holds the lock, so the session is not archived or registered yet")
                .hint("the next run or `chronicle resume` does that");
        outcome.record_file_error(path, error);
        return Ok(outcome);
    }
    outcome.add_problems(archive_local_files(workspace)?);
    // The caller has already reported the other unreadable files.
    outcome.skipped.retain(|diagnostic| path == Path::new(&diagnostic.path));
    if instance.agent.as_session_registry().is_some() {
        workspace.repository.state().add_pending_registration(&instance.key, &entry.get_path())?;
    }
    let (registration_outcome, result) = materialize::register_sessions(workspace, instance);
    outcome.extend(registration_outcome);
    result.map(|()| outcome)
}

/// Calls `work` with a new runner, and returns its report.
pub(super) fn with_runner(
    workspace: &Workspace,
    work: impl FnOnce(&mut Runner) -> Result<()>,
) -> Result<RunReport> {
    let connector = Connector::new(workspace.env, Deadline::default());
    let mut runner = Runner::new(workspace, &connector);
    work(&mut runner)?;
    Ok(runner.report)
}
