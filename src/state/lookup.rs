//! Queries that scan whole tables, for the diagnostic commands.

use std::collections::{BTreeSet, HashSet};

use super::database::read_json_column;
use super::{SegmentLocation, State};
use crate::error::Result;
use crate::format::{Header, SessionGroupId};

impl State {
    /// Returns the session ids that start with `prefix`, of local files and of archived segments.
    pub fn find_session_ids(&self, prefix: &str) -> Result<BTreeSet<String>> {
        let sql = "SELECT session FROM (
            SELECT session FROM files UNION SELECT header ->> 'session' FROM segments WHERE place = ''
        ) WHERE instr(lower(session), lower(?)) = 1";
        self.database.query_rows(sql, [prefix], |row| Ok(row.get(0)?))
    }

    /// Returns the session groups that have a file in `instance`.
    pub fn list_local_groups(&self, instance: &str) -> Result<HashSet<SessionGroupId>> {
        let sql = "SELECT DISTINCT family FROM files WHERE root = ?";
        self.database.query_rows(sql, [instance], |row| Ok(SessionGroupId(row.get(0)?)))
    }

    /// Returns the header of each writer's latest segment in `location`. A segment that was written
    /// after `max_time` is returned only if its writer has no other.
    pub fn list_latest_headers(
        &self,
        location: SegmentLocation,
        max_time: jiff::Timestamp,
    ) -> Result<Vec<Header>> {
        // SQLite takes the other columns from the row that has the maximum.
        let sql = "SELECT header, max(iif(time > ?2, 0, time)) FROM (
            SELECT header, unixepoch(header ->> 'written', 'subsec') AS time FROM segments WHERE place = ?1
        ) GROUP BY header ->> 'writer'";
        let parameters = (location.as_key(), max_time.as_second());
        self.database.query_rows(sql, parameters, |row| read_json_column(row, 0))
    }
}
