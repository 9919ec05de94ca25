//! The last known metadata and the read cursor of each agent file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rusqlite::{Row, params};

use super::database::{Database, read_json_column};
use super::{Cursor, FileStat, LineIdReplacement, State};
use crate::error::Result;
use crate::format::{LineId, SessionGroupId};

pub const SCHEMA: &str = "
    CREATE TABLE files (
        root TEXT, path TEXT, size INTEGER, inode INTEGER, modified INTEGER, changed INTEGER,
        unread INTEGER, family INTEGER, session TEXT, PRIMARY KEY (root, path)
    ) WITHOUT ROWID;
    CREATE INDEX files_by_family ON files (root, family);
    CREATE INDEX unread_files ON files (root) WHERE unread;
    CREATE TABLE cursors (root TEXT, path TEXT, cursor TEXT, UNIQUE (root, path));
    CREATE TABLE arrivals (root TEXT, path TEXT, PRIMARY KEY (root, path)) WITHOUT ROWID;
";

const SELECT_FILES: &str =
    "SELECT path, size, inode, modified, changed, unread, family, coalesce(cursor, 'null'), session
    FROM files";

/// Every run hashes every path, and the default hasher would take a tenth of an idle run.
pub type FileStatsByPath = foldhash::HashMap<String, FileStat>;

/// A file in an agent's directory.
#[derive(Clone, Debug)]
pub struct LocalFile {
    /// The path relative to the agent instance's session directory.
    pub path: String,
    /// The id of the session that the file belongs to.
    pub session: Option<String>,
    /// The session group of `session`.
    pub group_id: SessionGroupId,
    /// The metadata at the last scan.
    pub file_stat: FileStat,
    /// Whether the file has changed since it was last read.
    pub unread: bool,
    /// The read position, if the file is a log.
    pub cursor: Option<Cursor>,
}

impl State {
    /// Returns the file stat of every file in `instance`, by path.
    pub fn list_file_stats(&self, instance: &str) -> Result<FileStatsByPath> {
        let sql = "SELECT path, size, inode, modified, changed FROM files WHERE root = ?";
        let rows: Vec<_> = self
            .database
            .query_rows(sql, [instance], |row| Ok((row.get(0)?, read_file_stat(row)?)))?;
        // A map that is built from a known number of rows is never rehashed.
        Ok(FileStatsByPath::from_iter(rows))
    }

    /// Returns the files in `instance` that have changed since they were last read.
    pub fn list_unread_files(&self, instance: &str) -> Result<Vec<LocalFile>> {
        let sql = format!(
            "{SELECT_FILES} INDEXED BY unread_files LEFT JOIN cursors USING (root, path) WHERE root = ? AND unread"
        );
        self.database.query_rows(&sql, [instance], read_local_file)
    }

    /// Returns the files of `group_id` in `instance`.
    pub fn list_group_files(
        &self,
        instance: &str,
        group_id: SessionGroupId,
    ) -> Result<Vec<LocalFile>> {
        let sql = format!(
            "{SELECT_FILES} INDEXED BY files_by_family LEFT JOIN cursors USING (root, path) WHERE root = ? AND family = ?"
        );
        self.database.query_rows(&sql, (instance, group_id.0), read_local_file)
    }

    /// Returns the project of the first transcript of `group_id` in `instance`.
    pub fn get_local_project(
        &self,
        instance: &str,
        group_id: SessionGroupId,
    ) -> Result<Option<PathBuf>> {
        // A sidecar has a longer path than its transcript.
        let sql = "SELECT cursor ->> 'project' FROM cursors WHERE root = ?1 AND path = (
            SELECT path FROM files INDEXED BY files_by_family WHERE root = ?1 AND family = ?2
            ORDER BY length(path) LIMIT 1)";
        let project: Option<Option<String>> =
            self.database.query_row(sql, (instance, group_id.0), |row| Ok(row.get(0)?))?;
        Ok(project.flatten().map(PathBuf::from))
    }

    /// Returns the files in `instance` whose path contains `part`.
    pub fn find_files_by_name(&self, instance: &str, part: &str) -> Result<Vec<LocalFile>> {
        let sql = format!(
            "{SELECT_FILES} LEFT JOIN cursors USING (root, path) WHERE root = ? AND instr(path, ?)"
        );
        self.database.query_rows(&sql, (instance, part), read_local_file)
    }

    /// Sets `unread` on each log that has a cursor and more than `min_size` bytes.
    pub fn mark_long_logs_unread(&self, min_size: u64) -> Result<()> {
        let sql = "UPDATE files SET unread = true
            WHERE size > ? AND (root, path) IN (SELECT root, path FROM cursors)";
        self.database.execute(sql, [min_size as i64])
    }

    /// Returns the files in `instance` whose mtime is after `time`.
    pub fn list_files_modified_after(
        &self,
        instance: &str,
        time: Timestamp,
    ) -> Result<Vec<LocalFile>> {
        let sql = format!(
            "{SELECT_FILES} LEFT JOIN cursors USING (root, path) WHERE root = ? AND modified > ?"
        );
        let nanoseconds = i64::try_from(time.as_nanosecond()).unwrap_or(i64::MAX);
        self.database.query_rows(&sql, (instance, nanoseconds), read_local_file)
    }

    /// Saves `file`. If `file.cursor` is `None`, the stored cursor is kept.
    pub fn save_file(&self, instance: &str, file: &LocalFile) -> Result<()> {
        let LocalFile { path, session, group_id, file_stat, unread, cursor } = file;
        let FileStat { size, inode, modified, changed } = *file_stat;
        self.database.execute(
            "REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                instance,
                path,
                size as i64,
                inode as i64,
                modified,
                changed,
                unread,
                group_id.0,
                session
            ],
        )?;
        if let Some(cursor) = cursor {
            let row = (instance, path, serde_json::to_string(cursor)?);
            self.database.execute("REPLACE INTO cursors VALUES (?, ?, ?)", row)?;
        }
        Ok(())
    }

    pub(super) fn insert_cursors(&self, rows: &[CursorRow]) -> Result<()> {
        for (instance, path, cursor) in rows {
            let row = (instance, path, serde_json::to_string(cursor)?);
            self.database.execute("REPLACE INTO cursors VALUES (?, ?, ?)", row)?;
        }
        Ok(())
    }

    /// Applies each of `replacements` to the cursors of the files that it names.
    pub fn replace_line_ids(&self, replacements: &[LineIdReplacement]) -> Result<()> {
        if replacements.is_empty() {
            return Ok(());
        }
        let instance_keys: Vec<String> =
            self.database
                .query_rows("SELECT DISTINCT root FROM cursors", [], |row| Ok(row.get(0)?))?;
        for replacement in replacements {
            let LineIdReplacement { group_id, file, new_line_ids, .. } = replacement;
            for instance in replacement.filter_instances(&instance_keys) {
                // Without a group, `file` is a shared log, whose path is its name, or a memory
                // file, which has no cursor.
                let Some(group_id) = group_id else {
                    self.replace_cursor_line_ids(instance, file, new_line_ids)?;
                    continue;
                };
                for local_file in self.list_group_files(instance, *group_id)? {
                    let session = local_file.session.as_deref().unwrap_or_default();
                    if local_file.path.ends_with(&file.replace("{id}", session)) {
                        self.replace_cursor_line_ids(instance, &local_file.path, new_line_ids)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn replace_cursor_line_ids(
        &self,
        instance: &str,
        path: &str,
        new_line_ids: &HashMap<LineId, LineId>,
    ) -> Result<()> {
        let Some(mut cursor) = self.get_cursor(instance, path)? else { return Ok(()) };
        cursor.chain.replace_line_ids(new_line_ids);
        self.insert_cursors(&[(instance.to_owned(), path.to_owned(), cursor)])
    }

    /// Returns the written files in `instance` that are not registered with their agent yet.
    pub fn list_pending_registrations(&self, instance: &str) -> Result<Vec<LocalFile>> {
        let sql = format!(
            "{SELECT_FILES} LEFT JOIN cursors USING (root, path) WHERE root = ?1 AND path IN (SELECT path FROM arrivals WHERE root = ?1)"
        );
        self.database.query_rows(&sql, [instance], read_local_file)
    }

    /// Records that the file at `path` has to be registered with its agent.
    pub fn add_pending_registration(&self, instance: &str, path: &str) -> Result<()> {
        self.database.execute("REPLACE INTO arrivals VALUES (?, ?)", (instance, path))
    }

    /// Records that the file at `path` has been registered with its agent.
    pub fn remove_pending_registration(&self, instance: &str, path: &str) -> Result<()> {
        self.database.execute("DELETE FROM arrivals WHERE root = ? AND path = ?", (instance, path))
    }

    /// Removes the record and the cursor of the file at `path`.
    pub fn remove_file(&self, instance: &str, path: &str) -> Result<()> {
        self.remove_file_keeping_cursor(instance, path)?;
        self.database.execute("DELETE FROM cursors WHERE root = ? AND path = ?", (instance, path))
    }

    /// Removes the record of the file at `path`, and keeps its cursor for the next file at `path`.
    pub fn remove_file_keeping_cursor(&self, instance: &str, path: &str) -> Result<()> {
        self.database.execute("DELETE FROM files WHERE root = ? AND path = ?", (instance, path))
    }

    /// Returns the cursor of the current or removed file at `path`.
    pub fn get_cursor(&self, instance: &str, path: &str) -> Result<Option<Cursor>> {
        let sql = "SELECT cursor FROM cursors WHERE root = ? AND path = ?";
        self.database.query_row(sql, (instance, path), |row| read_json_column(row, 0))
    }
}

/// A row of the table `cursors`: the agent instance's key, the path and the cursor.
type CursorRow = (String, String, Cursor);

/// Returns the cursors of the shared logs in a state of format 1, reset to offset 0.
///
/// In format 1, only these cursors record which lines a shared log has had. An unreadable state has
/// no cursors.
pub(super) fn read_format_1_shared_log_cursors(path: &Path) -> Vec<CursorRow> {
    const FORMAT_1_STATE_VERSION: i32 = 3;
    let Some(database) = Database::open_read_only(path, FORMAT_1_STATE_VERSION) else {
        return Vec::new();
    };
    let sql = "SELECT root, path, cursor -> 'chain' FROM cursors WHERE path LIKE '@%'";
    let read_row = |row: &Row| {
        Ok((
            row.get(0)?,
            row.get(1)?,
            Cursor { chain: read_json_column(row, 2)?, ..Cursor::default() },
        ))
    };
    database.query_rows(sql, [], read_row).unwrap_or_default()
}

fn read_file_stat(row: &Row) -> Result<FileStat> {
    let size = row.get::<_, i64>(1)? as u64;
    let inode = row.get::<_, i64>(2)? as u64;
    Ok(FileStat { size, inode, modified: row.get(3)?, changed: row.get(4)? })
}

fn read_local_file(row: &Row) -> Result<LocalFile> {
    Ok(LocalFile {
        path: row.get(0)?,
        session: row.get(8)?,
        group_id: SessionGroupId(row.get(6)?),
        file_stat: read_file_stat(row)?,
        unread: row.get(5)?,
        cursor: read_json_column(row, 7)?,
    })
}
