//! The secrets that were found in each session, so that repeats in later segments are redacted.

use std::collections::BTreeSet;

use super::State;
use crate::error::Result;
use crate::format::Stream;

pub const SCHEMA: &str = "
    CREATE TABLE scanned_families (
        agent TEXT, family INTEGER, rules INTEGER, PRIMARY KEY (agent, family)
    ) WITHOUT ROWID;
    CREATE TABLE secret_values (
        agent TEXT, family INTEGER, value BLOB, PRIMARY KEY (agent, family, value)
    ) WITHOUT ROWID;
";

impl State {
    /// Returns the secrets in the session group of `stream`, or `None` if the group was not scanned
    /// with `rules_digest`.
    pub fn get_secret_values(
        &self,
        stream: &Stream,
        rules_digest: u64,
    ) -> Result<Option<BTreeSet<Vec<u8>>>> {
        let sql = "SELECT value FROM scanned_families LEFT JOIN secret_values USING (agent, family)
            WHERE agent = ? AND family = ? AND rules = ?";
        let key = (&stream.agent, stream.group_id.0, rules_digest as i64);
        let rows: Vec<Option<Vec<u8>>> =
            self.database.query_rows(sql, key, |row| Ok(row.get(0)?))?;
        Ok((!rows.is_empty()).then(|| rows.into_iter().flatten().collect()))
    }

    /// Returns the total number of recorded secrets.
    pub fn count_secret_values(&self) -> Result<i64> {
        let count = self
            .database
            .query_row("SELECT count(*) FROM secret_values", [], |row| Ok(row.get(0)?))?;
        Ok(count.unwrap_or_default())
    }

    /// Replaces the secrets that are recorded for the session group of `stream`.
    pub fn save_secret_values(
        &self,
        stream: &Stream,
        rules_digest: u64,
        values: &BTreeSet<Vec<u8>>,
    ) -> Result<()> {
        let agent = &stream.agent;
        let group_id = stream.group_id.0;
        let scan = (agent, group_id, rules_digest as i64);
        self.database.execute("REPLACE INTO scanned_families VALUES (?, ?, ?)", scan)?;
        self.database.execute(
            "DELETE FROM secret_values WHERE agent = ? AND family = ?",
            (agent, group_id),
        )?;
        for value in values {
            self.database
                .execute("INSERT INTO secret_values VALUES (?, ?, ?)", (agent, group_id, value))?;
        }
        Ok(())
    }
}
