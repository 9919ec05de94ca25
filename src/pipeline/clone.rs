//! Copies sessions, so that they can be resumed under another model provider.

use super::entry_points::with_runner;
use super::stages::materialize::{self, CopyRequest};
use crate::error::Result;
use crate::outcome::Outcome;
use crate::sessions::{SelectedSessions, SessionCopy};
use crate::workspace::Workspace;

/// Creates a copy of each `selected` session under `provider`, unless the copy exists.
pub fn clone_sessions(
    workspace: &Workspace,
    selected: &SelectedSessions,
    provider: &str,
) -> Result<(Vec<SessionCopy>, Outcome)> {
    let mut all_copies = Vec::new();
    workspace.progress.start_bytes("copying", 0);
    let report = with_runner(workspace, |runner| {
        for instance in &workspace.instances {
            let sessions = selected.list_sessions(instance);
            let request =
                CopyRequest::new(workspace, instance, sessions, provider, selected.is_bulk)?;
            if request.is_empty() {
                continue;
            }
            runner.materialize_in_passes(request.list_bases())?;
            let copies =
                runner.record_result(materialize::write_copies(workspace, instance, &request))?;
            archive_copies(workspace, &copies, &mut runner.report.outcome)?;
            runner.record_result(materialize::register_sessions(workspace, instance))?;
            all_copies.extend(copies);
        }
        Ok(())
    })?;
    workspace.progress.finish_operation();
    Ok((all_copies, report.outcome))
}

fn archive_copies(
    workspace: &Workspace,
    copies: &[SessionCopy],
    outcome: &mut Outcome,
) -> Result<()> {
    let mut problems = with_runner(workspace, |runner| runner.canonicalize_files())?.outcome;
    // The caller has already reported the other unreadable files.
    problems.skipped.retain(|file| copies.iter().any(|copy| file.path.contains(&copy.id)));
    outcome.add_problems(problems);
    Ok(())
}
