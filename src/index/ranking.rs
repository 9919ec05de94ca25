//! Selects the sessions that match a query, and sorts them by score.

use jiff::{SignedDuration, Timestamp};
use tantivy::{DocAddress, Searcher};

use super::full_text::open_column;
use super::session_matches::{SessionMatches, collect_matches};
use super::{Query, ResolvedFilter, Role};
use crate::clock::get_latest_plausible_time;
use crate::conversation::Anchor;
use crate::error::Result;

/// A query with at least this many clauses also matches a session in which one turn matches half of
/// the clauses.
const MIN_LONG_QUERY_CLAUSES: usize = 4;
const HOURS_PER_MONTH: f32 = 730.0;

/// A session that matches a query.
pub struct RankedSession {
    pub session: i64,
    /// Whether some clauses do not match the session.
    pub is_partial: bool,
    /// The highest-scoring turns, in descending order of score.
    pub matches: Vec<Match>,
    score: f32,
}

/// A turn that matches a query.
pub struct Match {
    pub thread: i64,
    pub anchor: Anchor,
    pub role: Role,
    pub time: Timestamp,
}

/// Returns the sessions that match `query` and `resolved_filter`, in descending order of score.
pub fn rank_sessions(
    searcher: &Searcher,
    query: &Query,
    resolved_filter: &ResolvedFilter,
) -> Result<Vec<RankedSession>> {
    // All unmatched clauses count as one, because a pasted error message often has many unique ids.
    let required_count = (query.clause_queries.len() + query.unmatched_clause_count.min(1)) as u32;
    let is_long =
        query.clause_queries.len() + query.unmatched_clause_count >= MIN_LONG_QUERY_CLAUSES;
    let mut matches_by_session = collect_matches(searcher, query, resolved_filter)?;
    matches_by_session.retain(|_, matches| {
        matches.clauses.count_ones() == required_count
            || is_long && matches.max_clauses_per_document * 2 >= required_count.max(3)
    });

    let segments = searcher.segment_readers();
    let mut columns = Vec::from_iter(segments.iter().map(|_| None));
    let mut load_match =
        |(_, DocAddress { segment_ord, doc_id }): &(f32, DocAddress)| -> Result<Match> {
            let open_named_column = |name| open_column(&segments[*segment_ord as usize], name);
            let readers = match &mut columns[*segment_ord as usize] {
                Some(readers) => readers,
                empty_slot => empty_slot.insert([
                    open_named_column("thread")?,
                    open_named_column("anchor")?,
                    open_named_column("role")?,
                    open_named_column("time")?,
                ]),
            };
            let [thread, anchor, role, time] =
                readers.each_ref().map(|read_value| read_value(*doc_id));
            let time = Timestamp::from_second(time as i64).unwrap_or_default();
            Ok(Match {
                thread: thread as i64,
                anchor: anchor.into(),
                role: Role::from_number(role),
                time,
            })
        };
    let now = Timestamp::now();
    let latest_plausible_time = get_latest_plausible_time();
    // The age of a turn with a future timestamp is unknown, so the turn ranks as the oldest.
    let get_ranking_time = |best_match: &Match| {
        if best_match.time > latest_plausible_time {
            Timestamp::UNIX_EPOCH
        } else {
            best_match.time
        }
    };
    let mut ranked = Vec::new();
    for (session, SessionMatches { clauses, document_count, best_documents, .. }) in
        matches_by_session
    {
        let matches = best_documents.iter().map(&mut load_match).collect::<Result<Vec<_>>>()?;
        let age = now.duration_since(get_ranking_time(&matches[0]));
        let score = best_documents[0].0 * compute_session_boost(document_count, age);
        ranked.push(RankedSession {
            session,
            is_partial: clauses.count_ones() < required_count,
            matches,
            score,
        });
    }
    let get_tiebreaker =
        |result: &RankedSession| (get_ranking_time(&result.matches[0]), result.session);
    ranked.sort_by(|left, right| {
        let by_score = right.score.total_cmp(&left.score);
        by_score.then(get_tiebreaker(right).cmp(&get_tiebreaker(left)))
    });
    Ok(ranked)
}

/// Returns a score multiplier that slightly favors a higher `document_count` and a lower `age`.
fn compute_session_boost(document_count: u32, age: SignedDuration) -> f32 {
    let age_months = age.as_hours().max(0) as f32 / HOURS_PER_MONTH;
    1.0 + 0.03 * (document_count as f32).ln() + 0.2 / (1.0 + age_months)
}

#[cfg(test)]
mod tests;
