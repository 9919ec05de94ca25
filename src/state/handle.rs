//! The connection to the state database, and the operations on all its tables.

use super::Database;
use crate::error::Result;

/// The catalog of segments, the queues, and the last known metadata of the agents' files.
pub struct State {
    pub(super) database: Database,
}

impl State {
    /// Runs SQLite's integrity check on the database.
    pub fn check_integrity(&self) -> Result<()> {
        self.database.check_integrity()
    }

    /// Runs `change` in a transaction, which is rolled back if `change` fails.
    pub fn run_transaction<T>(&self, change: impl FnOnce() -> Result<T>) -> Result<T> {
        self.database.run_transaction(change)
    }

    /// Deletes all rows of all tables.
    pub fn clear_tables(&self) -> Result<()> {
        let sql = "SELECT name FROM sqlite_schema WHERE type = 'table'";
        let tables: Vec<String> = self.database.query_rows(sql, [], |row| Ok(row.get(0)?))?;
        self.run_transaction(|| {
            for table in &tables {
                self.database.execute(&format!("DELETE FROM {table}"), [])?;
            }
            Ok(())
        })
    }
}
