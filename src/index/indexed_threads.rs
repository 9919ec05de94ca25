//! Tracks the indexed threads of a session group and the read position in each thread.

use serde::{Deserialize, Serialize};

use super::Catalog;
use super::full_text::FullTextWriter;
use crate::conversation::Reader;
use crate::error::Result;
use crate::format::{LineId, SessionGroupId};
use crate::state::{Database, read_json_column};

/// The read position in a thread.
#[derive(Default, Serialize, Deserialize)]
pub struct IndexCursor {
    pub last: Option<LineId>,
    pub reader: Reader,
}

impl IndexCursor {
    pub fn save_cursor(&self, Catalog(database): &Catalog, thread: i64) -> Result<()> {
        let sql = "UPDATE threads SET bookmark = ? WHERE key = ?";
        database.execute(sql, (serde_json::to_string(self)?, thread))
    }
}

/// The indexed threads of a session group. A thread that is not registered again before
/// [`Self::finish_group`] was removed from the archive or rewritten.
pub struct IndexedThreads<'a> {
    database: &'a Database,
    agent: &'a str,
    group_id: SessionGroupId,
    unregistered: Vec<IndexedThread>,
}

struct IndexedThread {
    key: i64,
    /// The session key, the file and the lineage.
    identity: (i64, String, String),
    index_cursor: IndexCursor,
}

impl<'a> IndexedThreads<'a> {
    pub fn open(
        Catalog(database): &'a Catalog,
        agent: &'a str,
        group_id: SessionGroupId,
    ) -> Result<Self> {
        let sql = "SELECT key, session, file, lineage, bookmark FROM threads WHERE agent = ? AND family = ?";
        let unregistered = database.query_rows(sql, (agent, group_id.0), |row| {
            let identity = (row.get(1)?, row.get(2)?, row.get(3)?);
            Ok(IndexedThread {
                key: row.get(0)?,
                identity,
                index_cursor: read_json_column(row, 4)?,
            })
        })?;
        Ok(Self { database, agent, group_id, unregistered })
    }

    /// Returns the key of the thread with `line_ids`, and its cursor if the thread is already
    /// indexed and was only appended to.
    pub fn register_thread(
        &mut self,
        session: i64,
        file: &str,
        lineage: impl Serialize,
        line_ids: &[LineId],
    ) -> Result<(i64, Option<IndexCursor>)> {
        let identity = (session, file.to_owned(), serde_json::to_string(&lineage)?);
        let is_continued = |thread: &IndexedThread| {
            thread.identity == identity
                && thread.index_cursor.last.is_none_or(|last| line_ids.contains(&last))
        };
        if let Some(index) = self.unregistered.iter().position(is_continued) {
            let IndexedThread { key, index_cursor, .. } = self.unregistered.swap_remove(index);
            return Ok((key, Some(index_cursor)));
        }
        let initial_cursor = serde_json::to_string(&IndexCursor::default())?;
        let sql = "INSERT INTO threads VALUES (NULL, ?, ?, ?, ?, ?, ?, 0) RETURNING key";
        let key = self.database.query_row(
            sql,
            (session, self.agent, self.group_id.0, file, identity.2, initial_cursor),
            |row| Ok(row.get(0)?),
        )?;
        Ok((key.unwrap_or_default(), None))
    }

    /// Deletes the threads that were not registered, and removes the session group from `stale`.
    pub fn finish_group(self, writer: &FullTextWriter) -> Result<()> {
        for IndexedThread { key, .. } in self.unregistered {
            writer.remove_thread(key);
            self.database.execute("DELETE FROM threads WHERE key = ?", [key])?;
        }
        self.database.execute(
            "DELETE FROM stale WHERE agent = ? AND family = ?",
            (self.agent, self.group_id.0),
        )
    }
}
