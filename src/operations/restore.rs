//! Restores archived sessions, and copies them for another model provider.

use super::latest::open_workspace;
use super::selection::select_sessions;
use super::unread::UnreadFiles;
use crate::error::Result;
use crate::mode::Mode;
use crate::outcome::Outcome;
use crate::pipeline::{clone_sessions, discover_files, restore_sessions};
use crate::query::{QueryContext, Selection};
use crate::sessions::SessionCopy;
use crate::workspace::Workspace;

/// Writes the sessions in `selection` into their agents' directories.
pub fn restore_selection(
    context: &QueryContext,
    selection: &Selection,
    force: bool,
) -> Result<Outcome> {
    restore_in_workspace(context, &open_workspace(context, Mode::Real)?, selection, force)
}

/// Like [`restore_selection`], for a caller whose `workspace` holds the run lock.
pub(super) fn restore_in_workspace(
    context: &QueryContext,
    workspace: &Workspace,
    selection: &Selection,
    force: bool,
) -> Result<Outcome> {
    discover_files(workspace)?;
    // An id refers to the session as it was archived, even if its file has changed since. The
    // sessions are therefore selected before the changed files are read.
    let selected = select_sessions(context, workspace, &workspace.instances, selection);
    let unread_files = UnreadFiles::archive_new_lines(workspace)?;
    let selected = selected.map_err(|error| unread_files.annotate_error(error))?;

    let mut outcome = restore_sessions(workspace, &selected, force)?;
    unread_files
        .add_to_outcome(&mut outcome, |file| file.affects_selection(selection, &selected.ids));
    Ok(outcome)
}

/// Copies each session in `selection` for `provider`, unless such a copy exists.
pub fn clone_selection(
    context: &QueryContext,
    selection: &Selection,
    provider: &str,
) -> Result<(Vec<SessionCopy>, Outcome)> {
    let workspace = open_workspace(context, Mode::Real)?;
    let unread_files = UnreadFiles::archive_new_lines(&workspace)?;
    let selected = select_sessions(context, &workspace, &workspace.instances, selection)
        .map_err(|error| unread_files.annotate_error(error))?;

    let (copies, mut outcome) = clone_sessions(&workspace, &selected, provider)?;
    unread_files
        .add_to_outcome(&mut outcome, |file| file.affects_selection(selection, &selected.ids));
    Ok((copies, outcome))
}
