//! Queries for the archive's tombstones and the segments that they cover.

use super::catalog::read_segment;
use super::database::read_json_column;
use super::{SegmentLocation, State};
use crate::error::Result;
use crate::format::{Segment, Stream, Tombstone};

pub const SCHEMA: &str = "
    CREATE TABLE tombstones (
        agent TEXT, family INTEGER, tombstone TEXT, PRIMARY KEY (agent, family, tombstone)
    ) WITHOUT ROWID;
";

impl State {
    pub(super) fn add_tombstone(&self, tombstone: &Tombstone) -> Result<()> {
        let row = (&tombstone.agent, tombstone.group_id.0, serde_json::to_string(tombstone)?);
        self.database.execute("REPLACE INTO tombstones VALUES (?, ?, ?)", row)
    }

    /// Returns all tombstones, ordered by agent and session group.
    pub fn list_tombstones(&self) -> Result<Vec<Tombstone>> {
        self.database.query_rows(
            "SELECT tombstone FROM tombstones ORDER BY agent, family, 1",
            [],
            |row| read_json_column(row, 0),
        )
    }

    /// Returns the tombstones that cover any segment of `stream`.
    pub fn list_tombstones_for(&self, stream: &Stream) -> Result<Vec<Tombstone>> {
        let sql = "SELECT tombstone FROM tombstones WHERE agent = ? AND family = ?";
        let mut tombstones: Vec<Tombstone> =
            self.database.query_rows(sql, (&stream.agent, stream.group_id.0), |row| {
                read_json_column(row, 0)
            })?;
        tombstones.retain(|tombstone| tombstone.applies_to(stream));
        Ok(tombstones)
    }

    /// Returns whether a tombstone covers all of `stream`, including its future segments.
    pub fn is_forgotten(&self, stream: &Stream) -> Result<bool> {
        Ok(self.list_tombstones_for(stream)?.iter().any(Tombstone::is_permanent))
    }

    /// Returns whether a tombstone covers `segment`.
    pub fn is_segment_forgotten(&self, segment: &Segment) -> Result<bool> {
        let tombstones = self.list_tombstones_for(&segment.header.stream)?;
        Ok(tombstones.iter().any(|tombstone| tombstone.covers(segment)))
    }

    /// Returns the paths of the segments in `location` that a tombstone covers.
    pub fn list_forgotten_segments(&self, location: SegmentLocation) -> Result<Vec<String>> {
        let sql = "SELECT id, header, marks, path, tombstone FROM tombstones CROSS JOIN segments
            WHERE place = ? AND segments.agent = tombstones.agent AND segments.family = tombstones.family";
        let paths: Vec<Option<String>> =
            self.database.query_rows(sql, [location.as_key()], |row| {
                let tombstone: Tombstone = read_json_column(row, 4)?;
                Ok(tombstone.covers(&read_segment(row, location)?).then_some(row.get(3)?))
            })?;
        let mut paths: Vec<String> = paths.into_iter().flatten().collect();
        paths.sort();
        paths.dedup();
        Ok(paths)
    }

    /// Deletes the rows about forgotten streams from all tables except `segments`.
    pub fn drop_forgotten(&self) -> Result<()> {
        let has_tombstone = "(t.agent, t.family) IN (SELECT agent, family FROM tombstones)";
        let has_segment = "EXISTS (SELECT 1 FROM segments WHERE place = ''
            AND (agent, family, file) = (t.agent, t.family, t.file))";
        // Merge queues are kept, because they name streams that are not in the archive yet.
        for (table, filter) in [("streams", "true"), ("queued", "queue NOT LIKE 'merge %'")] {
            let condition = format!("{filter} AND {has_tombstone} AND NOT {has_segment}");
            self.database.execute(&format!("DELETE FROM {table} AS t WHERE {condition}"), [])?;
        }
        for table in ["secret_values", "scanned_families"] {
            self.database
                .execute(&format!("DELETE FROM {table} AS t WHERE {has_tombstone}"), [])?;
        }
        let orphaned = "(agent, family) NOT IN (SELECT agent, family FROM streams)";
        for table in ["dirs", "folders", "group_clones", "unmatched_groups"] {
            self.database.execute(&format!("DELETE FROM {table} WHERE {orphaned}"), [])?;
        }
        let sql = "DELETE FROM clones WHERE id NOT IN (SELECT clone FROM group_clones)";
        self.database.execute(sql, [])
    }

    /// Rewrites the database, so that no deleted rows remain in free pages or the write-ahead log.
    pub fn vacuum_database(&self) -> Result<()> {
        self.database.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
    }
}
