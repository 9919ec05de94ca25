//! Writes archived sessions back into the agents' directories.

use super::entry_points::with_runner;
use super::stages::materialize::RestoreRequest;
use crate::error::Result;
use crate::outcome::Outcome;
use crate::sessions::SelectedSessions;
use crate::workspace::Workspace;

/// Restores the `selected` sessions. With `force`, a file that differs is replaced.
pub fn restore_sessions(
    workspace: &Workspace,
    selected: &SelectedSessions,
    force: bool,
) -> Result<Outcome> {
    workspace.progress.start_bytes("restoring", 0);
    let report = with_runner(workspace, |runner| {
        for instance in &workspace.instances {
            let mut sessions = selected.list_sessions(instance);
            // A session that is in two directories is restored once.
            sessions
                .dedup_by(|left, right| left.id == right.id && left.branch.tip == right.branch.tip);
            let request = RestoreRequest {
                sessions,
                whole_sessions: selected.list_whole_sessions(instance),
                force,
                is_bulk: selected.is_bulk,
            };
            runner.restore_sessions(instance, &request)?;
        }
        Ok(())
    })?;
    workspace.progress.finish_operation();
    Ok(report.outcome)
}
