//! Runs queries on the archive and on what the agents have written since the last run.
//!
//! These queries never wait for a run. While a run holds the lock, they archive into an overlay.

use std::panic::resume_unwind;
use std::thread;

use super::unread::{UnreadFile, UnreadFiles};
use crate::error::{Cause, Error, Result};
use crate::index::Depth;
use crate::manifest::{Config, Environment};
use crate::mode::Mode;
use crate::outcome::Outcome;
use crate::query::{Answer, Conversation, Filters, QueryContext, QueryEngine, SessionRef};
use crate::repository::StoreRevision;
use crate::sessions::{Divergence, SessionSummary, find_forks};
use crate::workspace::Workspace;

/// Runs `query` on the full-text index, including the latest turns of the agents' files.
///
/// Usually no file has changed, so the query runs while the files are scanned, and is repeated only
/// if the scan archives something.
pub fn query_latest<T: Send>(
    context: &QueryContext,
    query: impl Fn(&QueryEngine) -> Result<T> + Sync,
) -> Result<(T, Outcome)> {
    let revision = StoreRevision::read_current(context.env);
    let (mut answer, scan_result) = thread::scope(|scope| {
        let first_query = scope.spawn(|| context.query_archive(Depth::FullText, &query));
        let scan_result = archive_without_waiting(context);
        (first_query.join().unwrap_or_else(|panic| resume_unwind(panic)), scan_result)
    });
    let (overlay, mut outcome) = scan_result.unwrap_or_else(|error| {
        // The archive must stay searchable on a full or read-only disk.
        let notice = format!("the turns since the last run are not included: {error}");
        (None, Outcome { notices: [notice].into(), ..Outcome::default() })
    });
    if let Some(overlay) = overlay {
        // An overlay fails if the run purges objects, and the run has then archived the new lines.
        answer = context
            .query_overlay(overlay, Depth::FullText, &query)
            .or_else(|_| context.query_archive(Depth::FullText, &query));
    } else if StoreRevision::read_current(context.env) != revision {
        answer = context.query_archive(Depth::FullText, &query);
    }
    let (value, skipped) = answer?;
    outcome.skipped.extend(skipped);
    Ok((value, outcome))
}

/// Archives the agents' new lines. Returns the overlay with them if a run holds the lock, and a
/// notice for each file that could not be read.
fn archive_without_waiting<'a>(
    context: &QueryContext<'a>,
) -> Result<(Option<Workspace<'a>>, Outcome)> {
    let workspace = open_workspace_or_overlay(&QueryContext { progress: &(), ..*context })?;
    let unread_files = UnreadFiles::archive_new_lines(&workspace)?;
    Ok((
        unread_files.has_uncommitted_files.then_some(workspace),
        unread_files.to_outcome(|_| false),
    ))
}

/// Archives the agents' new lines, after waiting for a run that holds the lock. Returns whether the
/// archive has changed meanwhile.
pub fn archive_after_run(config: &Config, env: &Environment) -> Result<bool> {
    let revision = StoreRevision::read_current(env);
    let workspace =
        Workspace::retry_while_locked(config, || Workspace::open_for_query(config, env, &()))?;
    UnreadFiles::archive_new_lines(&workspace)?;
    Ok(StoreRevision::read_current(env) != revision)
}

/// Returns the conversation of `session` including its latest turn, and the files that could not be
/// read.
pub fn load_conversation(
    context: &QueryContext,
    session: &SessionRef,
) -> Result<(Conversation, Outcome)> {
    let query = |engine: &QueryEngine| engine.read_conversation(session);
    let (conversation, unread_files, mut outcome) = query_latest_session(context, query)?;
    unread_files.add_to_outcome(&mut outcome, |file| {
        let may_be_later = matches!(session, SessionRef::Last) && file.may_contain_transcript();
        may_be_later || file.belongs_to_summary(&conversation.session)
    });
    Ok((conversation, outcome))
}

/// Archives the agents' new lines, and runs `query`, which reads one session. The caller selects the
/// unread files that are added to the outcome.
pub(super) fn query_latest_session<T>(
    context: &QueryContext,
    query: impl Fn(&QueryEngine) -> Result<T>,
) -> Result<(T, UnreadFiles, Outcome)> {
    let attempt = || {
        let workspace = open_workspace_or_overlay(context)?;
        let unread_files = UnreadFiles::archive_new_lines(&workspace)?;
        let result = query_workspace(context, workspace, Depth::Sessions, &query);
        let (value, skipped) = result.map_err(|error| unread_files.annotate_error(error))?;
        Ok(((value, unread_files), skipped))
    };
    let ((value, unread_files), skipped) = context.retry_while_store_changes(attempt)?;
    Ok((value, unread_files, Outcome { skipped, ..Outcome::default() }))
}

/// Returns the first `limit` sessions that pass `filters`, and the files that could not be read.
pub fn list_sessions(
    context: &QueryContext,
    filters: &Filters,
    limit: usize,
) -> Result<(Vec<SessionSummary>, Outcome)> {
    let query = |engine: &QueryEngine| engine.list_sessions(filters, limit);
    let attempt = || {
        // Indexing is costly, so its result is kept in the real store's index if possible.
        let (workspace, depth) = if filters.needs_full_index() {
            (open_workspace_or_overlay(context)?, Depth::FullText)
        } else {
            (open_workspace(context, Mode::Dry)?, Depth::Titles)
        };
        let unread_files = UnreadFiles::archive_new_lines(&workspace)?;
        let (sessions, skipped) = query_workspace(context, workspace, depth, &query)?;
        Ok(((sessions, unread_files), skipped))
    };
    let ((sessions, unread_files), skipped) = context.retry_while_store_changes(attempt)?;
    let mut outcome = Outcome { skipped, ..Outcome::default() };
    unread_files.add_to_outcome(&mut outcome, |file| {
        let has_agent = filters.agent.as_ref().is_none_or(|name| file.belongs_to_agent(name));
        has_agent && file.may_contain_transcript()
    });
    Ok((sessions, outcome))
}

/// Returns every divergence, the latest first, and the files that could not be read.
pub fn list_forks(context: &QueryContext) -> Result<(Vec<Divergence>, Outcome)> {
    let workspace = open_workspace(context, Mode::Dry)?;
    let unread_files = UnreadFiles::archive_new_lines(&workspace)?;
    Ok((find_forks(&workspace)?, unread_files.to_outcome(UnreadFile::may_contain_transcript)))
}

/// Opens the workspace with the run lock, or as an overlay if a run holds the lock.
pub(super) fn open_workspace_or_overlay<'a>(context: &QueryContext<'a>) -> Result<Workspace<'a>> {
    match Workspace::open_for_query(context.config, context.env, context.progress) {
        Err(Error { cause: Cause::LockHeld, .. }) => open_workspace(context, Mode::Dry),
        result => result,
    }
}

pub(super) fn open_workspace<'a>(context: &QueryContext<'a>, mode: Mode) -> Result<Workspace<'a>> {
    Workspace::open(context.config, context.env, mode, context.progress)
}

fn query_workspace<T>(
    context: &QueryContext,
    workspace: Workspace,
    depth: Depth,
    query: &impl Fn(&QueryEngine) -> Result<T>,
) -> Result<Answer<T>> {
    match workspace.repository.mode() {
        Mode::Real => {
            // Release the run lock, so that the query does not block a run.
            drop(workspace);
            context.query_archive(depth, query)
        }
        Mode::Dry => context.query_overlay(workspace, depth, query),
    }
}
