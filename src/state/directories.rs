//! Finds archived streams by their working directories.

use super::State;
use super::catalog::read_stream;
use crate::error::Result;
use crate::format::Stream;

impl State {
    /// Returns the agents' streams whose session group has a working directory in or below
    /// `directory`.
    pub fn find_streams_in(&self, directory: &str) -> Result<Vec<Stream>> {
        let sql = "SELECT DISTINCT agent, family, file FROM dirs JOIN streams USING (agent, family)
            WHERE agent NOT LIKE '@%' AND (dir = ?1 OR instr(dir, ?1 || '/') = 1)";
        self.database.query_rows(sql, [directory], read_stream)
    }
}
