//! Aggregates the activity of sessions.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::{Filters, QueryEngine};
use crate::conversation::Usage;
use crate::error::Result;

/// The activity totals of the selected sessions.
#[derive(Default, Serialize)]
pub struct Stats {
    /// The totals over all selected sessions.
    pub total: Totals,
    /// The totals by agent name.
    pub agents: BTreeMap<String, Totals>,
    /// The totals by local project path.
    pub projects: BTreeMap<String, Totals>,
    /// The totals by machine name.
    pub machines: BTreeMap<String, Totals>,
    /// The totals by model name.
    pub models: BTreeMap<String, Totals>,
    /// The totals by month, in local time.
    pub months: BTreeMap<String, Totals>,
    /// The prompt count of each day with at least one prompt.
    pub days: BTreeMap<Date, u64>,
    /// The number of records that were skipped because their type is unknown.
    pub unknown_records: u64,
}

/// The activity counts of a set of sessions.
#[derive(Clone, Default, Serialize)]
pub struct Totals {
    /// The number of sessions.
    pub sessions: u64,
    /// The number of prompts.
    pub prompts: u64,
    /// The number of tool calls.
    pub tool_calls: u64,
    /// The token usage.
    pub tokens: Usage,
    /// The session key of the last added row. Rows are sorted by session, so a different key starts
    /// a new session.
    #[serde(skip)]
    last_session: i64,
}

impl Totals {
    fn add(&mut self, row: &Self) {
        self.sessions += u64::from(self.last_session != row.last_session);
        self.last_session = row.last_session;
        self.prompts += row.prompts;
        self.tool_calls += row.tool_calls;
        self.tokens = self.tokens.saturating_add(row.tokens);
    }
}

impl QueryEngine<'_> {
    /// Returns the totals of the activity that passes `filters`, at a resolution of one hour.
    pub fn compute_stats(&self, filters: &Filters) -> Result<Stats> {
        let resolved_filter = self.resolve_filter(filters)?;
        let catalog = &self.index.catalog;
        let time_zone = TimeZone::system();
        let sessions = catalog
            .query_sessions("true", [])?
            .into_iter()
            .filter(|row| resolved_filter.includes_session(row.key));
        let sessions = HashMap::<_, _>::from_iter(sessions.map(|row| (row.key, row.summary)));
        let mut stats = Stats::default();
        let (since, until) = resolved_filter.get_time_bounds();
        let sql = "SELECT session, hour, machine, model, prompts, tool_calls, input_tokens, cached_tokens, output_tokens
            FROM activity WHERE hour BETWEEN ?1 - 3599 AND ?2 AND (?3 IS NULL OR machine = ?3 COLLATE NOCASE) ORDER BY session";
        catalog.0.query_rows::<(), ()>(sql, (since, until, &resolved_filter.machine), |row| {
            let Some((&key, session)) = sessions.get_key_value(&row.get::<_, i64>(0)?) else {
                return Ok(());
            };
            let get_count = |column: usize| row.get(column).map(i64::unsigned_abs);
            let tokens =
                Usage { input: get_count(6)?, cached: get_count(7)?, output: get_count(8)? };
            let totals = Totals {
                sessions: 1,
                prompts: get_count(4)?,
                tool_calls: get_count(5)?,
                tokens,
                last_session: key,
            };
            let day = time_zone
                .to_datetime(Timestamp::from_second(row.get(1)?).unwrap_or_default())
                .date();
            let project =
                session.project.as_ref().map_or("?".into(), |path| path.display().to_string());
            let groups = [
                (&mut stats.agents, session.agent.clone()),
                (&mut stats.projects, project),
                (&mut stats.machines, row.get(2)?),
                (&mut stats.models, row.get(3)?),
                (&mut stats.months, format!("{}-{:02}", day.year(), day.month())),
            ];
            for (group, name) in groups.into_iter().filter(|(_, name)| !name.is_empty()) {
                group.entry(name).or_default().add(&totals);
            }
            stats.total.add(&totals);
            if totals.prompts > 0 {
                *stats.days.entry(day).or_default() += totals.prompts;
            }
            Ok(())
        })?;
        let sql = "SELECT session, unknown_records FROM threads WHERE unknown_records";
        let unknown_counts: Vec<(i64, i64)> =
            catalog.0.query_rows(sql, [], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let included_counts =
            unknown_counts.iter().filter(|(session, _)| resolved_filter.includes_session(*session));
        Ok(Stats {
            unknown_records: included_counts.map(|(_, count)| count.unsigned_abs()).sum(),
            ..stats
        })
    }
}
