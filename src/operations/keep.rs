//! Keeps one side of a fork, and closes the others.

use std::collections::BTreeSet;

use super::selection::select_sessions;
use super::unread::UnreadFiles;
use crate::error::{Error, Result};
use crate::mode::Mode;
use crate::outcome::{Action, Outcome};
use crate::pipeline::{restore_sessions, run_all_stages};
use crate::query::{QueryContext, Selection, SessionRef};
use crate::sessions::{SelectedSessions, Transcript};
use crate::workspace::{Session, Workspace};

/// The fork ids of a session's sides, after the decision was exchanged with the remotes.
#[derive(Default)]
pub struct KeepResult {
    pub kept: String,
    pub closed: BTreeSet<String>,
    /// The other sides that are open because of turns or decisions that have just arrived.
    pub open: BTreeSet<String>,
}

/// Keeps the side `id`, closes the other sides of its session, and syncs. The outcome has the
/// agents' files that were created or removed.
pub fn keep_side(context: &QueryContext, id: &str, mode: Mode) -> Result<(KeepResult, Outcome)> {
    let workspace =
        Workspace::open_waiting_for_lock(context.config, context.env, mode, context.progress)?;
    let unread_files = UnreadFiles::archive_new_lines(&workspace)?;
    // Nothing is fetched before the decision, so it cannot close turns that the user has not seen.
    let selection = Selection::Sessions(vec![SessionRef::Id(id.to_owned())]);
    let mut selected = select_sessions(context, &workspace, &workspace.instances, &selection)
        .map_err(|error| unread_files.annotate_error(error))?;
    if !close_other_sides(&workspace, &selected)? {
        return Err(Error::usage(format!("the session `{id}` has no other side to close"))
            .hint("`chronicle forks` shows the sides; `chronicle run` fetches the latest"));
    }

    let mut outcome = run_all_stages(&workspace)?;
    outcome.changes.retain(|change| {
        matches!(change.action, Action::Created | Action::Forked | Action::Removed)
    });
    for transcript in &mut selected.transcripts {
        *transcript = Transcript::load_stream(&workspace, transcript.instance, &transcript.stream)?;
    }
    let sessions =
        Vec::from_iter(selected.transcripts.iter().flat_map(Transcript::list_distinct_sessions));
    let (kept, others): (Vec<_>, Vec<_>) =
        sessions.iter().partition(|session| selected.ids.contains(&session.id));
    // A run writes no session that is outside the window, or that the user deleted.
    if kept.iter().any(|session| session.local_status.get_local_file().is_none()) {
        outcome.extend(restore_sessions(&workspace, &selected, false)?);
    }
    Ok((describe_sides(&kept, &others), outcome))
}

/// Archives a decision for each selected transcript that needs one. Returns whether any has
/// several sides.
fn close_other_sides(workspace: &Workspace, selected: &SelectedSessions) -> Result<bool> {
    let mut has_other_sides = false;
    for transcript in &selected.transcripts {
        let sessions = transcript.list_sessions();
        let Some(kept) = sessions.iter().find(|session| selected.ids.contains(&session.id)) else {
            continue;
        };
        let is_other_side = |session: &&Session| session.branch.tip != kept.branch.tip;
        if !transcript.list_distinct_sessions().iter().any(|session| is_other_side(&session)) {
            continue;
        }
        has_other_sides = true;
        let others = Vec::from_iter(sessions.iter().filter(is_other_side));
        if others.iter().any(|session| !session.is_closed) {
            let branches = Vec::from_iter(others.iter().map(|session| &session.branch));
            workspace.archive_decision(&kept.branch, &branches)?;
        }
    }
    Ok(has_other_sides)
}

fn describe_sides(kept: &[&Session], others: &[&Session]) -> KeepResult {
    let kept_id = kept.iter().find_map(|session| session.fork_ids.last());
    let mut result =
        KeepResult { kept: kept_id.cloned().unwrap_or_default(), ..KeepResult::default() };
    for session in others {
        let ids = if session.is_closed { &mut result.closed } else { &mut result.open };
        ids.extend(session.fork_ids.last().filter(|id| Some(*id) != kept_id).cloned());
    }
    result
}
