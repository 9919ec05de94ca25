//! Lists the user's prompts.

use std::path::PathBuf;

use jiff::Timestamp;
use rusqlite::Params;
use serde::Serialize;

use super::{Audience, Filters, QueryEngine};
use crate::conversation::Anchor;
use crate::error::Result;

/// A prompt within this many seconds of a turn is concurrent with that turn.
const CONCURRENCY_WINDOW_SECONDS: i64 = 30 * 60;
const MAX_CONCURRENT_PROMPTS: i64 = 10;
/// Keeps a limit or an offset within the range of SQLite's integers.
const MAX_ROW_COUNT: usize = 1 << 40;

/// One prompt of the user.
#[derive(Serialize)]
pub struct Prompt {
    /// The hit id, which `chronicle context` accepts.
    pub hit: String,
    /// The id of the prompt's session.
    pub session: String,
    /// The agent's name in the manifest.
    pub agent: String,
    /// The local path of the session's project, which may not exist.
    pub project: Option<PathBuf>,
    /// The machine on which the prompt was entered.
    pub machine: String,
    /// The time of the prompt.
    pub time: Timestamp,
    /// A prefix of the prompt's text, with secrets masked.
    pub text: String,
}

impl QueryEngine<'_> {
    /// Returns the prompts that pass `filters`, the latest first. Prompts with a timestamp in the
    /// future are sorted last.
    pub fn list_recent_prompts(
        &self,
        filters: &Filters,
        offset: usize,
        limit: usize,
    ) -> Result<Vec<Prompt>> {
        let resolved_filter = self.resolve_filter(filters)?;
        let sessions = resolved_filter.sessions.as_ref().map(serde_json::to_string).transpose()?;
        let condition = "time BETWEEN ?1 AND ?2
            AND (?3 IS NULL OR prompts.machine = ?3 COLLATE NOCASE)
            AND session NOT IN (SELECT key FROM sessions WHERE closed)
            AND (?4 IS NULL OR session IN (SELECT value FROM json_each(?4)))";
        let order = "ORDER BY time DESC, session DESC, prompts.rowid DESC LIMIT ?5 OFFSET ?6";
        let mut offset = offset.min(MAX_ROW_COUNT) as i64;
        let limit = limit.min(MAX_ROW_COUNT);
        let mut prompts = Vec::new();
        for seconds in resolved_filter.split_time_range_at_now() {
            let (since, until) = seconds.into_inner();
            let remaining_count = (limit - prompts.len()) as i64;
            let parameters =
                (since, until, &resolved_filter.machine, &sessions, remaining_count, offset);
            let page = self.query_prompts(&format!("{condition} {order}"), parameters)?;
            if page.is_empty() && offset > 0 {
                // `offset` exceeds the rows in this time range, so the remainder applies to the
                // next range.
                let sql = format!("SELECT count(*) FROM prompts WHERE {condition}");
                let parameters = (since, until, &resolved_filter.machine, &sessions);
                let row_count =
                    self.index.catalog.0.query_row(&sql, parameters, |row| Ok(row.get(0)?))?;
                offset -= row_count.unwrap_or(0);
            } else {
                offset = 0;
            }
            prompts.extend(page);
        }
        Ok(prompts)
    }

    /// Returns the prompts outside `session` that are closest to `time`, in chronological order.
    pub(super) fn list_concurrent_prompts(
        &self,
        session: i64,
        time: Timestamp,
    ) -> Result<Vec<Prompt>> {
        let mut prompts = self.query_prompts(
            "time BETWEEN ?1 - ?2 AND ?1 + ?2 AND session != ?3 AND NOT (excluded AND ?4)
             ORDER BY abs(time - ?1) LIMIT ?5",
            (
                time.as_second(),
                CONCURRENCY_WINDOW_SECONDS,
                session,
                self.audience == Audience::Model,
                MAX_CONCURRENT_PROMPTS,
            ),
        )?;
        prompts.sort_by_key(|prompt| prompt.time);
        Ok(prompts)
    }

    fn query_prompts(&self, condition: &str, params: impl Params) -> Result<Vec<Prompt>> {
        let sql = format!(
            "SELECT anchor, id, agent, project, prompts.machine, time, text
             FROM prompts CROSS JOIN sessions ON key = session WHERE {condition}"
        );
        let mut prompts: Vec<Prompt> = self.index.catalog.0.query_rows(&sql, params, |row| {
            Ok(Prompt {
                hit: Anchor::from(row.get::<_, i64>(0)? as u64).to_string(),
                session: row.get(1)?,
                agent: row.get(2)?,
                project: row.get::<_, Option<String>>(3)?.map(PathBuf::from),
                machine: row.get(4)?,
                time: Timestamp::from_second(row.get(5)?).unwrap_or_default(),
                text: row.get(6)?,
            })
        })?;
        for prompt in &mut prompts {
            prompt.hit =
                format!("{}:{}", self.index.catalog.shorten_id(&prompt.session)?, prompt.hit);
        }
        Ok(prompts)
    }
}
