//! Finds the session groups that have a local fork.

use std::collections::BTreeSet;

use super::State;
use crate::error::Result;
use crate::format::SessionGroupId;

impl State {
    /// Returns the session groups in which a file of `instance` has a fork id.
    pub fn list_forked_groups(&self, instance: &str) -> Result<BTreeSet<SessionGroupId>> {
        // A fork id is a version 8 UUID.
        let sql = "SELECT session FROM files WHERE root = ? AND substr(session, 14, 2) = '-8'";
        let ids: Vec<String> = self.database.query_rows(sql, [instance], |row| Ok(row.get(0)?))?;
        Ok(ids.iter().filter_map(|id| SessionGroupId::from_fork_id(id)).collect())
    }
}
