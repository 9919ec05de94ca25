//! Runs a full-text search, and returns sessions with snippets.

use jiff::Timestamp;
use rayon::prelude::*;
use serde::Serialize;

use super::{Filters, QueryEngine, Snippet};
use crate::error::Result;
use crate::index::{
    Match, Query, RankedSession, ResolvedFilter, Role, SessionRow, extract_passages, rank_sessions,
};
use crate::secrets::Scanner;
use crate::sessions::{SessionSummary, ThreadKind};

/// The parameters of a search, including pagination.
pub struct Search<'a> {
    /// The query text. A blank query matches every session, the latest first.
    pub query: &'a str,
    /// Whether the last word of `query` matches as a prefix.
    pub is_unfinished: bool,
    /// The filters that restrict the search.
    pub filters: &'a Filters,
    /// The roles to search. An empty list includes all roles.
    pub roles: &'a [Role],
    /// The number of sessions to skip.
    pub offset: usize,
    /// The maximum number of sessions to return.
    pub limit: usize,
    /// The maximum number of hits for each session.
    pub hits: usize,
}

/// A page of results.
#[derive(Default, Serialize)]
pub struct SearchResults {
    /// The number of matching sessions on all pages.
    pub total: usize,
    /// The sessions on this page, in descending order of score.
    pub sessions: Vec<SessionResult>,
}

/// A session, or a project's memory, that matches a search.
#[derive(Clone, Serialize)]
pub struct SessionResult {
    /// The session's metadata.
    #[serde(flatten)]
    pub session: SessionSummary,
    /// The shortest unique prefix of the session id.
    pub short_id: String,
    /// The command that resumes the session, if its agent supports resuming.
    pub resume: Option<String>,
    /// Whether the session matches only some of the query's terms.
    pub partial: bool,
    /// The highest-scoring turns, in descending order of score.
    pub hits: Vec<Hit>,
}

/// A turn that matches a search.
#[derive(Clone, Serialize)]
pub struct Hit {
    /// The hit id, which `chronicle context` accepts.
    pub hit: String,
    /// The role of the matching text.
    pub role: Role,
    /// The time of the turn.
    pub time: Timestamp,
    /// The name of the turn's file, or `None` for the transcript.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The excerpt that contains the matching terms.
    #[serde(flatten)]
    pub snippet: Snippet,
}

impl QueryEngine<'_> {
    /// Returns the page of sessions that `search` selects.
    pub fn search_sessions(&self, search: &Search) -> Result<SearchResults> {
        let resolved_filter =
            ResolvedFilter { roles: search.roles.to_vec(), ..self.resolve_filter(search.filters)? };
        if search.query.trim().is_empty() {
            return self.list_latest_sessions(&resolved_filter, search);
        }
        let searcher = self.index.get_searcher()?;
        let query = Query::new(search.query, search.is_unfinished, searcher)?;
        let ranked = rank_sessions(searcher, &query, &resolved_filter)?;

        let page = ranked.par_iter().skip(search.offset).take(search.limit).with_max_len(1);
        let results = page.map(|ranked| self.build_ranked_result(ranked, &query, search.hits));
        let sessions = results.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        Ok(SearchResults { total: ranked.len(), sessions })
    }

    /// Returns the result for `ranked` with up to `max_hit_count` hits that have distinct snippets.
    fn build_ranked_result(
        &self,
        ranked: &RankedSession,
        query: &Query,
        max_hit_count: usize,
    ) -> Result<Option<SessionResult>> {
        let Some(row) = self.index.catalog.get_session_row(ranked.session)? else {
            return Ok(None);
        };
        let mut result = self.build_result(&row)?;
        result.partial = ranked.is_partial;
        // Snippets are masked for every audience, like the indexed text.
        let scanner = self.create_scanner([(&*row.summary.agent, row.group_id)].into())?;
        for turn_match in &ranked.matches {
            if result.hits.len() >= max_hit_count {
                break;
            }
            if let Some(hit) = self.build_hit(&result, turn_match, query, &scanner)?
                && result.hits.iter().all(|other| other.snippet.text != hit.snippet.text)
            {
                result.hits.push(hit);
            }
        }
        Ok(Some(result))
    }

    fn list_latest_sessions(
        &self,
        resolved_filter: &ResolvedFilter,
        search: &Search,
    ) -> Result<SearchResults> {
        let rows = self.list_rows(resolved_filter)?;
        let page = rows.iter().skip(search.offset).take(search.limit);
        let sessions = page.map(|row| self.build_result(row)).collect::<Result<_>>()?;
        Ok(SearchResults { total: rows.len(), sessions })
    }

    pub(super) fn build_result(&self, row: &SessionRow) -> Result<SessionResult> {
        let short_id = self.index.catalog.shorten_id(&row.summary.id)?;
        let resume = if self.can_resume(row) {
            shlex::try_join(["chronicle", "resume", &short_id]).ok()
        } else {
            None
        };
        Ok(SessionResult {
            session: self.build_summary(row)?,
            short_id,
            resume,
            partial: false,
            hits: Vec::new(),
        })
    }

    fn build_hit(
        &self,
        result: &SessionResult,
        turn_match: &Match,
        query: &Query,
        scanner: &Scanner,
    ) -> Result<Option<Hit>> {
        let extract_snippet =
            |text: &str| Snippet::extract_best_snippet(text, &query.find_matches(text));
        let create_hit = |hit, file, snippet| Hit {
            hit,
            role: turn_match.role,
            time: turn_match.time,
            file,
            snippet,
        };
        if turn_match.role == Role::Title {
            let title = result.session.title.as_deref().and_then(extract_snippet);
            return Ok(title.map(|(_, snippet)| create_hit(result.short_id.clone(), None, snippet)));
        }
        let Some(stream) = self.index.catalog.get_stream(turn_match.thread)? else {
            return Ok(None);
        };
        let thread = self.archive.find_thread_with_record(
            &stream,
            &result.session.id,
            turn_match.anchor.record,
        )?;
        let Some(thread) = thread else { return Ok(None) };
        let Some(record_index) = thread.find_record_index(turn_match.anchor.record) else {
            return Ok(None);
        };
        let mut turns = self.read_turns(&thread, record_index..record_index + 1, Some(scanner));
        turns.retain(|turn| turn.anchor == turn_match.anchor);
        let passages = turns
            .iter()
            .flat_map(|turn| extract_passages(thread.kind, turn))
            .filter(|(role, _)| *role == turn_match.role);
        let best = passages
            .filter_map(|(_, text)| extract_snippet(&text))
            .max_by_key(|(clause_count, _)| *clause_count);
        let file =
            (thread.kind != ThreadKind::Transcript).then(|| thread.get_file_name().to_owned());
        Ok(best.map(|(_, snippet)| {
            create_hit(format!("{}:{}", result.short_id, turn_match.anchor), file, snippet)
        }))
    }
}
