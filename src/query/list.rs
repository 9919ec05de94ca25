//! Lists the sessions that pass a filter.

use super::{Filters, QueryEngine};
use crate::error::Result;
use crate::index::{ResolvedFilter, SessionRow};
use crate::sessions::{SessionSummary, get_recency_key};

impl QueryEngine<'_> {
    /// Returns the first `limit` sessions that pass `filters`, the most recently active first.
    pub fn list_sessions(&self, filters: &Filters, limit: usize) -> Result<Vec<SessionSummary>> {
        let rows = self.list_rows(&self.resolve_filter(filters)?)?;
        rows.iter().take(limit).map(|row| self.build_summary(row)).collect()
    }

    /// Returns every id that resolves to a session.
    pub fn list_ids(&self) -> Result<Vec<String>> {
        self.index.catalog.list_ids()
    }

    /// Returns the rows of the open sessions that pass `filter`, the most recently active first.
    pub(super) fn list_rows(&self, filter: &ResolvedFilter) -> Result<Vec<SessionRow>> {
        let mut rows =
            self.index.catalog.query_sessions("NOT memory AND NOT closed ORDER BY key DESC", [])?;
        rows.retain(|row| filter.includes_session(row.key));
        if filter.time.is_some() || filter.machine.is_some() {
            let active_keys = filter.find_active_sessions(self.index.get_searcher()?)?;
            rows.retain(|row| active_keys.contains(&row.key));
        }
        rows.sort_by_cached_key(|row| get_recency_key(row.summary.last_activity));
        Ok(rows)
    }
}
