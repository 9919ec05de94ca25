//! The catalog of sessions.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rusqlite::Params;

use crate::error::{Cause, Error, Result};
use crate::format::{SessionGroupId, Stream};
use crate::sessions::{SessionSummary, shorten_id};
use crate::state::Database;

/// The version of the schema and the tokenizer. An index with another version is rebuilt.
const VERSION: i32 = 5;

pub struct Catalog(pub Database);

/// A row of `sessions`: a session or a project's memory.
pub struct SessionRow {
    pub key: i64,
    pub group_id: SessionGroupId,
    pub is_memory: bool,
    /// Whether `exclude` prevents publishing the session.
    pub is_excluded: bool,
    /// `summary.here` and `summary.path` are not set, because local files change independently of
    /// the archive.
    pub summary: SessionSummary,
}

impl Catalog {
    /// Opens the catalog at `path`. Fails if it was built with a different indexing `policy`.
    pub(super) fn open(path: &Path, policy: &str) -> Result<Self> {
        let catalog = Self(Database::open_index(path, include_str!("catalog.sql"), VERSION)?);
        catalog.0.execute_batch("PRAGMA foreign_keys = ON")?;
        match catalog.get_setting("reading")? {
            None => catalog.set_setting("reading", policy)?,
            Some(stored_policy) if stored_policy != policy => {
                return Err(Error::failed(format!(
                    "{} was built with different indexing settings",
                    path.display()
                ))
                .with_cause(Cause::InvalidIndex));
            }
            Some(_) => {}
        }
        Ok(catalog)
    }

    pub(super) fn get_setting(&self, name: &str) -> Result<Option<String>> {
        self.0.query_row("SELECT value FROM settings WHERE name = ?", [name], |row| Ok(row.get(0)?))
    }

    pub(super) fn set_setting(&self, name: &str, value: &str) -> Result<()> {
        self.0.execute("REPLACE INTO settings VALUES (?, ?)", [name, value])
    }

    /// Returns the number of commits to the full-text index.
    pub(super) fn get_generation(&self) -> Result<u64> {
        Ok(self
            .get_setting("generation")?
            .and_then(|number| number.parse().ok())
            .unwrap_or_default())
    }

    /// Runs `sql`, which must select an agent and a session group id, and returns the rows.
    pub(super) fn query_groups(&self, sql: &str) -> Result<BTreeSet<(String, SessionGroupId)>> {
        self.0.query_rows(sql, [], |row| Ok((row.get(0)?, SessionGroupId(row.get(1)?))))
    }

    /// Returns the sessions that match the SQL `condition`, which may end with `ORDER BY` and
    /// `LIMIT`.
    pub fn query_sessions(&self, condition: &str, params: impl Params) -> Result<Vec<SessionRow>> {
        self.0.query_rows(&format!("SELECT * FROM sessions WHERE {condition}"), params, |row| {
            let summary = SessionSummary {
                id: row.get("id")?,
                agent: row.get("agent")?,
                project: row.get::<_, Option<String>>("project")?.map(PathBuf::from),
                title: row.get("title")?,
                machine: row.get("machine")?,
                last_activity: Timestamp::new(
                    row.get("last_activity")?,
                    row.get("last_activity_nanoseconds")?,
                )
                .map_err(Error::failed)?,
                here: false,
                fork: row.get("fork")?,
                fork_id: row.get("fork_id")?,
                closed: row.get("closed")?,
                path: None,
            };
            Ok(SessionRow {
                key: row.get("key")?,
                group_id: SessionGroupId(row.get("family")?),
                is_memory: row.get("memory")?,
                is_excluded: row.get("excluded")?,
                summary,
            })
        })
    }

    pub fn get_group_rows(&self, agent: &str, group_id: SessionGroupId) -> Result<Vec<SessionRow>> {
        self.query_sessions("agent = ? AND family = ?", (agent, group_id.0))
    }

    /// Marks `group_id` as requiring an update of the full-text index.
    pub(super) fn mark_stale(&self, agent: &str, group_id: SessionGroupId) -> Result<()> {
        self.0.execute("REPLACE INTO stale VALUES (?, ?)", (agent, group_id.0))
    }

    pub fn get_session_row(&self, key: i64) -> Result<Option<SessionRow>> {
        Ok(self.query_sessions("key = ?", [key])?.pop())
    }

    /// Returns the rows with an id or an alias that starts with `prefix` (case-insensitive), the
    /// latest first.
    pub fn find_by_prefix(&self, prefix: &str) -> Result<Vec<SessionRow>> {
        let condition = "key IN (
                SELECT key FROM sessions WHERE id COLLATE NOCASE BETWEEN ?1 AND ?1 || char(1114111)
                UNION SELECT session FROM aliases WHERE id BETWEEN ?1 AND ?1 || char(1114111)
            ) ORDER BY last_activity DESC";
        self.query_sessions(condition, [prefix])
    }

    /// Returns every id and alias.
    pub fn list_ids(&self) -> Result<Vec<String>> {
        let sql = "SELECT id FROM sessions UNION ALL SELECT id FROM aliases";
        self.0.query_rows(sql, [], |row| Ok(row.get(0)?))
    }

    /// Returns the shortest prefix of `id` that is unique in the catalog.
    pub fn shorten_id(&self, id: &str) -> Result<String> {
        let sql = "SELECT * FROM (SELECT id FROM sessions WHERE id COLLATE NOCASE < ?1 ORDER BY id COLLATE NOCASE DESC LIMIT 1)
            UNION ALL SELECT * FROM (SELECT id FROM sessions WHERE id COLLATE NOCASE > ?1 ORDER BY id COLLATE NOCASE LIMIT 1)
            UNION ALL SELECT max(id) FROM aliases WHERE id < ?1 HAVING max(id) NOT NULL
            UNION ALL SELECT min(id) FROM aliases WHERE id > ?1 HAVING min(id) NOT NULL";
        let adjacent_ids: Vec<String> = self.0.query_rows(sql, [id], |row| Ok(row.get(0)?))?;
        Ok(shorten_id(id, &adjacent_ids))
    }

    /// Returns the stream of the thread whose key is `thread`.
    pub fn get_stream(&self, thread: i64) -> Result<Option<Stream>> {
        self.0.query_row("SELECT agent, family, file FROM threads WHERE key = ?", [thread], |row| {
            Ok(Stream {
                agent: row.get(0)?,
                group_id: SessionGroupId(row.get(1)?),
                file: row.get(2)?,
            })
        })
    }
}
