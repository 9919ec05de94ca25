//! Exports one session as a bundle, and imports one from a file.

use super::latest::query_latest_session;
use super::project::{find_working_directory, format_clone_command, list_repositories};
use super::restore::restore_in_workspace;
use crate::error::{Context, Error, Result};
use crate::import::SessionEnd;
use crate::index::Depth;
use crate::outcome::Outcome;
use crate::pipeline::materialize_pending;
use crate::query::{QueryContext, QueryEngine, Selection, SessionRef};
use crate::sessions::{SessionSummary, create_bundle};
use crate::workspace::Workspace;

const CLOSED_NOTICE: &str =
    "the session is a side of a fork that `forks keep` closed, and it stays closed";

/// Returns the bundle of `target` including its latest turn, and the files that could not be read.
pub fn export_bundle(context: &QueryContext, target: &SessionRef) -> Result<(Vec<u8>, Outcome)> {
    let query = |engine: &QueryEngine| {
        let session = engine.find_summary(target)?;
        let bytes = create_bundle(engine.get_archive(), &session)
            .context(|| format!("cannot export {} as a bundle", session.id))?;
        Ok((session, bytes))
    };
    let ((session, bytes), unread_files, mut outcome) = query_latest_session(context, query)?;
    unread_files.add_to_outcome(&mut outcome, |file| file.belongs_to_summary(&session));
    Ok((bytes, outcome))
}

/// Writes the imported session that has `end` into its agent's directory. Returns the command that
/// resumes it, or that shows it if it is closed or its agent cannot resume sessions.
pub fn restore_imported_session(
    context: &QueryContext,
    workspace: &Workspace,
    end: &SessionEnd,
) -> Result<(String, Outcome)> {
    let (id, _) = context.query_archive(Depth::Sessions, |engine| {
        engine.find_session_with_line(&end.stream, end.tip.line_id)
    })?;
    let id = id.ok_or_else(|| {
        Error::failed("the imported session is archived, but is not listed")
            .hint("see `chronicle forks`, and run `chronicle verify`")
    })?;
    let target = SessionRef::Id(id);
    let load_summary = || {
        let answer = context.query_archive(Depth::Sessions, |engine| engine.find_summary(&target));
        answer.map(|(session, _)| session)
    };
    let session = load_summary()?;
    let outcome = if session.closed {
        // New turns would have reopened the side, so the import has none.
        Outcome { notices: [CLOSED_NOTICE.to_owned()].into(), ..Outcome::default() }
    } else if session.path.is_some() {
        // A restore refuses a file whose metadata lines differ from the archived lines.
        materialize_pending(workspace)?
    } else {
        let selection = Selection::Sessions(vec![SessionRef::Id(session.id)]);
        restore_in_workspace(context, workspace, &selection, false)?
    };
    // Writing the session may have moved it into a clone.
    Ok((format_next_command(workspace, &load_summary()?)?, outcome))
}

fn format_next_command(workspace: &Workspace, session: &SessionSummary) -> Result<String> {
    let instance = workspace.find_agent(&session.agent);
    let is_resumable = instance.is_some_and(|instance| instance.agent.as_resumable().is_some());
    let id = shlex::try_quote(&session.id).map_err(Error::failed)?;
    if session.closed || !is_resumable {
        return Ok(format!("chronicle show {id}"));
    }
    // Without the project, `resume` prints the clone command if there is one.
    let can_clone = list_repositories(workspace, session)?
        .iter()
        .any(|repository| format_clone_command(repository).is_some());
    let needs_here = !can_clone && find_working_directory(workspace, session).is_err();
    Ok(format!("chronicle resume {id}{}", if needs_here { " --here" } else { "" }))
}
