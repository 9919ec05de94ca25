//! The conditions that a document must satisfy in addition to the query's terms.

use std::collections::HashSet;
use std::ops::{Range, RangeInclusive};

use jiff::Timestamp;
use tantivy::{DocId, Searcher, SegmentReader};

use super::Role;
use super::full_text::{encode_machine, encode_time, open_column};
use crate::clock::get_latest_plausible_time;
use crate::error::Result;

/// The filters of a query, with names resolved to session keys.
pub struct ResolvedFilter {
    /// The keys of the included sessions, or `None` for all sessions.
    pub sessions: Option<HashSet<i64>>,
    /// The included roles. An empty list includes all roles.
    pub roles: Vec<Role>,
    pub time: Option<Range<Timestamp>>,
    pub machine: Option<String>,
}

impl ResolvedFilter {
    pub fn includes_session(&self, session: i64) -> bool {
        self.sessions.as_ref().is_none_or(|sessions| sessions.contains(&session))
    }

    /// Returns the inclusive bounds of `time` in Unix seconds.
    pub fn get_time_bounds(&self) -> (i64, i64) {
        let time = self.time.clone().unwrap_or(Timestamp::MIN..Timestamp::MAX);
        (time.start.as_second(), time.end.as_second() - 1)
    }

    /// Splits [`Self::get_time_bounds`] into a past range and a future range. Results in the past
    /// range are listed first.
    pub fn split_time_range_at_now(&self) -> [RangeInclusive<i64>; 2] {
        let (since, until) = self.get_time_bounds();
        let present = get_latest_plausible_time().as_second();
        [since..=until.min(present), since.max(present + 1)..=until]
    }

    /// Returns the keys of the sessions with at least one document that passes this filter.
    pub fn find_active_sessions(&self, searcher: &Searcher) -> Result<HashSet<i64>> {
        let mut keys = HashSet::new();
        for segment in searcher.segment_readers() {
            let passes_filter = self.create_predicate(segment)?;
            let get_session = open_column(segment, "session")?;
            let documents = (0..segment.max_doc()).filter(|document| passes_filter(*document));
            keys.extend(documents.map(|document| get_session(document) as i64));
        }
        keys.retain(|key| self.includes_session(*key));
        Ok(keys)
    }

    /// Returns a predicate that tests a document of `segment` against all conditions except
    /// `sessions`.
    pub(super) fn create_predicate(
        &self,
        segment: &SegmentReader,
    ) -> Result<impl Fn(DocId) -> bool> {
        let time = self.time.as_ref().map(|range| encode_time(range.start)..encode_time(range.end));
        let machine = self.machine.as_deref().map(encode_machine).map(|hash| hash..hash + 1);
        let mut ranges = Vec::new();
        for (name, range) in [("time", time), ("machine", machine)] {
            if let Some(range) = range {
                ranges.push((open_column(segment, name)?, range));
            }
        }
        let roles = open_column(segment, "role")?;
        Ok(move |doc| {
            !segment.is_deleted(doc)
                && (self.roles.is_empty() || self.roles.contains(&Role::from_number(roles(doc))))
                && ranges.iter().all(|(read_value, range)| range.contains(&read_value(doc)))
        })
    }
}
