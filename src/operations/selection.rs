//! Loads the sessions that a [`Selection`] names.

use crate::error::{Error, Result};
use crate::index::Depth;
use crate::query::{LIST_HINT, QueryContext, Selection};
use crate::sessions::SelectedSessions;
use crate::workspace::{AgentInstance, Workspace};

/// Resolves `selection` among the sessions of `instances`. `workspace` must hold the run lock.
pub fn select_sessions<'a>(
    context: &QueryContext,
    workspace: &Workspace,
    instances: impl IntoIterator<Item = &'a AgentInstance>,
    selection: &Selection,
) -> Result<SelectedSessions<'a>> {
    let instances = Vec::from_iter(instances);
    let agents: Vec<&str> = instances.iter().map(|instance| instance.name.as_str()).collect();
    let (sessions, _) = context
        .query_archive(Depth::Sessions, |engine| engine.select_sessions(selection, &agents))?;
    let mut selected =
        SelectedSessions::load_transcripts(workspace, &instances, &sessions, selection.is_bulk())?;
    let error_message = match selection {
        Selection::Sessions(_) => return Ok(selected),
        Selection::All => "the archive has no sessions".to_owned(),
        Selection::Project(directory) => {
            selected.retain_project(workspace, directory)?;
            format!("no session has a project directory in or below {}", directory.display())
        }
    };
    if selected.ids.is_empty() {
        return Err(Error::usage(error_message).hint(LIST_HINT));
    }
    Ok(selected)
}
