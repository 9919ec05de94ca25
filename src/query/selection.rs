//! Resolves the ids, hits and other selectors that name sessions.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::{Filters, QueryEngine};
use crate::conversation::Anchor;
use crate::error::{Error, Result};
use crate::format::SessionGroupId;
use crate::index::SessionRow;
use crate::sessions::SessionSummary;

pub const LIST_HINT: &str =
    "`chronicle list` shows the sessions; `chronicle run` fetches the latest";
/// The maximum number of ids in the error for an ambiguous prefix.
const MAX_SUGGESTED_IDS: usize = 8;

/// A reference to one session, as given by the user.
#[derive(Clone, Debug)]
pub enum SessionRef {
    /// A unique prefix of a session id or a fork id, or a hit such as `3f2a9c1d:9e01ab3c`.
    Id(String),
    /// The most recently active session.
    Last,
}

/// A selection of sessions, as given by the user.
pub enum Selection {
    Sessions(Vec<SessionRef>),
    /// The sessions in or below this directory.
    Project(PathBuf),
    All,
}

impl SessionRef {
    /// Returns the anchor of the turn if the reference is a hit.
    pub fn get_anchor(&self) -> Option<Anchor> {
        match self {
            Self::Id(text) => Anchor::split_hit(text).1,
            Self::Last => None,
        }
    }
}

impl Selection {
    /// Returns whether the selection is a project or all sessions.
    pub fn is_bulk(&self) -> bool {
        !matches!(self, Self::Sessions(_))
    }

    /// Returns whether a change to any transcript can change the selected sessions.
    pub fn depends_on_all_sessions(&self) -> bool {
        match self {
            Self::Sessions(sessions) => {
                sessions.iter().any(|session| matches!(session, SessionRef::Last))
            }
            Self::Project(_) | Self::All => true,
        }
    }
}

impl QueryEngine<'_> {
    /// Returns the row of `session`, which may be a project's memory.
    pub(super) fn find_session(&self, session: &SessionRef) -> Result<SessionRow> {
        self.find_session_among(session, |_| true)
    }

    /// Returns the row of `session`, among those that pass `is_candidate`.
    pub(super) fn find_session_among(
        &self,
        session: &SessionRef,
        is_candidate: impl Fn(&SessionRow) -> bool,
    ) -> Result<SessionRow> {
        let SessionRef::Id(text) = session else {
            let last_row = self.list_all_rows()?.into_iter().find(is_candidate);
            return last_row
                .ok_or_else(|| Error::usage("`--last` matches no session").hint(LIST_HINT));
        };
        // A declared agent's session id may have the syntax of a hit, so try the whole text first.
        let mut prefix = text.trim();
        let mut rows = self.index.catalog.find_by_prefix(prefix)?;
        let mut anchor = None;
        if rows.is_empty() {
            (prefix, anchor) = Anchor::split_hit(text);
            rows = self.index.catalog.find_by_prefix(prefix)?;
        }
        if prefix.is_empty() {
            return Err(Error::usage(format!("`{text}` has no session id")).hint(LIST_HINT));
        }
        rows.retain(|row| self.is_visible(row) && is_candidate(row));
        let row = select_unique_row(prefix, rows)?;
        match anchor {
            Some(anchor) => self.find_fork_with_turn(row, anchor),
            None => Ok(row),
        }
    }

    /// Returns `row` if it contains the turn `anchor`, or else the session in its group that does.
    /// A hit may come from another machine, where the branches of a fork have different session
    /// ids.
    fn find_fork_with_turn(&self, row: SessionRow, anchor: Anchor) -> Result<SessionRow> {
        let Err(error) = self.load_threads(&row)?.find_anchor(anchor) else { return Ok(row) };
        for other_row in self.index.catalog.get_group_rows(&row.summary.agent, row.group_id)? {
            if self.is_visible(&other_row)
                && self.load_threads(&other_row)?.find_anchor(anchor).is_ok()
            {
                return Ok(other_row);
            }
        }
        Err(error)
    }

    /// Returns the sessions of `agents` in `selection`, each with its session group. For a project,
    /// it returns all sessions, because a symlink may have changed since the catalog's paths were
    /// resolved.
    pub fn select_sessions(
        &self,
        selection: &Selection,
        agents: &[&str],
    ) -> Result<Vec<(SessionGroupId, SessionSummary)>> {
        let is_candidate =
            |row: &SessionRow| !row.is_memory && agents.contains(&row.summary.agent.as_str());
        let mut rows = Vec::new();
        match selection {
            Selection::Sessions(sessions) => {
                for session in sessions {
                    let id = self.find_session_among(session, is_candidate)?.summary.id;
                    // Several agents may have a session with that id.
                    let candidates = self.index.catalog.find_by_prefix(&id)?.into_iter();
                    rows.extend(candidates.filter(|row| row.summary.id == id && is_candidate(row)));
                }
            }
            Selection::Project(_) | Selection::All => {
                // `forget --project` covers the closed sides of forks too.
                rows = self.index.catalog.query_sessions("true ORDER BY last_activity DESC", [])?;
                rows.retain(|row| self.is_visible(row) && is_candidate(row));
            }
        }
        Ok(rows.into_iter().map(|row| (row.group_id, row.summary)).collect())
    }

    /// Returns `session` with its masked title, or an error if its agent cannot resume it.
    pub fn find_resumable_session(&self, session: &SessionRef) -> Result<SessionSummary> {
        let row = match session {
            SessionRef::Id(_) => self.find_session(session)?,
            SessionRef::Last => {
                let last_row = self.list_all_rows()?.into_iter().find(|row| self.can_resume(row));
                last_row.ok_or_else(|| {
                    Error::usage("`--last` matches no resumable session").hint(LIST_HINT)
                })?
            }
        };
        let SessionSummary { id, agent, .. } = &row.summary;
        if !self.can_resume(&row) {
            let hint = format!(
                "read it with `chronicle show {id}`, or continue in another agent with \
                 `chronicle convert {id}`"
            );
            return Err(
                Error::usage(format!("{agent} cannot resume {id} on this machine")).hint(hint)
            );
        }
        let scanner = self.create_scanner([(agent.as_str(), row.group_id)].into())?;
        let unmasked_title = self.load_threads(&row)?.unmasked_title;
        let title = unmasked_title.map(|title| scanner.mask_title(&title));
        Ok(SessionSummary { title, ..self.build_summary(&row)? })
    }

    pub(super) fn can_resume(&self, row: &SessionRow) -> bool {
        let SessionSummary { id, agent, .. } = &row.summary;
        let instance =
            self.archive.workspace.instances.iter().find(|instance| instance.name == *agent);
        // An id comes from a remote, and must not be parsed as a command-line option of the agent.
        !row.is_memory
            && !id.starts_with('-')
            && instance.is_some_and(|instance| instance.agent.as_resumable().is_some())
    }

    fn list_all_rows(&self) -> Result<Vec<SessionRow>> {
        self.list_rows(&self.resolve_filter(&Filters::default())?)
    }
}

/// Returns the first row whose id equals `prefix`, or the first row if all `rows` have one id.
fn select_unique_row(prefix: &str, mut rows: Vec<SessionRow>) -> Result<SessionRow> {
    if let Some(index) = rows.iter().position(|row| row.summary.id == prefix) {
        return Ok(rows.swap_remove(index));
    }
    let ids: BTreeSet<&str> = rows.iter().map(|row| row.summary.id.as_str()).collect();
    match ids.len() {
        0 => Err(Error::usage(format!("no session's id starts with `{prefix}`")).hint(LIST_HINT)),
        1 => Ok(rows.swap_remove(0)),
        id_count => {
            let suggested_ids = Vec::from_iter(ids.into_iter().take(MAX_SUGGESTED_IDS)).join(", ");
            Err(Error::usage(format!(
                "the id prefix `{prefix}` is ambiguous: it matches {id_count} sessions"
            ))
            .hint(format!("use a longer prefix of one of these ids: {suggested_ids}")))
        }
    }
}
