//! Caches the headers and line ids of the segments in each location, so that no blob is read twice.

use std::collections::{BTreeSet, HashSet};

use git2::Oid;
use rusqlite::{Row, params};

use super::State;
use super::database::read_json_column;
use crate::agents::FileKind;
use crate::error::{Error, Result};
use crate::format::{Annotations, Header, LineId, Segment, SessionGroupId, Stream, Tombstone};

pub const SCHEMA: &str = "
    CREATE TABLE places (place TEXT PRIMARY KEY, tree BLOB NOT NULL) WITHOUT ROWID;
    CREATE TABLE segments (
        place TEXT, path TEXT, agent TEXT, family INTEGER, file TEXT, last INTEGER,
        id BLOB, header TEXT, marks BLOB, UNIQUE (place, path)
    );
    CREATE INDEX segments_by_line ON segments (place, agent, family, file, last);
    CREATE TABLE damaged (place TEXT, path TEXT, cause TEXT, PRIMARY KEY (place, path)) WITHOUT ROWID;
    CREATE TABLE streams (
        agent TEXT, family INTEGER, file TEXT, active INTEGER, project TEXT,
        PRIMARY KEY (agent, family, file)
    ) WITHOUT ROWID;
    CREATE INDEX streams_by_file ON streams (agent, file);
    CREATE TABLE dirs (agent TEXT, family INTEGER, dir TEXT, PRIMARY KEY (agent, family, dir)) WITHOUT ROWID;
    CREATE TABLE folders (agent TEXT, family INTEGER, folder TEXT, PRIMARY KEY (agent, family, folder)) WITHOUT ROWID;
    CREATE INDEX dirs_by_name ON dirs (agent, dir);
";

/// A location that stores segments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SegmentLocation<'a> {
    /// The local archive.
    Archive,
    /// A remote, including the unsent commits in its outbox.
    Remote(&'a str),
}

impl<'a> SegmentLocation<'a> {
    pub(super) fn as_key(self) -> &'a str {
        match self {
            Self::Archive => "",
            Self::Remote(name) => name,
        }
    }
}

/// The time and the project of an archived stream's last activity.
pub struct Activity {
    /// The archived stream.
    pub stream: Stream,
    /// The time of the last activity, in milliseconds since the Unix epoch.
    pub active: i64,
    /// The project, as the writer recorded it.
    pub project: Option<String>,
}

impl State {
    /// Returns the tree that the catalog of `location` describes.
    pub fn get_tree(&self, location: SegmentLocation) -> Result<Option<Oid>> {
        self.database.query_row(
            "SELECT tree FROM places WHERE place = ?",
            [location.as_key()],
            |row| read_oid(row, 0),
        )
    }

    /// Records that the catalog of `location` now describes `tree`.
    pub fn set_tree(&self, location: SegmentLocation, tree: Option<Oid>) -> Result<()> {
        match tree {
            Some(tree) => self
                .database
                .execute("REPLACE INTO places VALUES (?, ?)", (location.as_key(), tree.as_bytes())),
            None => {
                self.database.execute("DELETE FROM places WHERE place = ?", [location.as_key()])
            }
        }
    }

    /// Records the segment at `path`.
    pub fn add_segment(
        &self,
        location: SegmentLocation,
        path: &str,
        segment: &Segment,
    ) -> Result<()> {
        let Header { stream: Stream { agent, group_id, file }, .. } = &segment.header;
        let header = serde_json::to_string(&segment.header)?;
        let line_ids: Vec<u8> =
            segment.line_ids.iter().flat_map(|line_id| line_id.0.to_le_bytes()).collect();
        let last_line = segment.get_end_position().line;
        let id = segment.id.as_bytes();
        self.database.execute(
            "REPLACE INTO segments VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                location.as_key(),
                path,
                agent,
                group_id.0,
                file,
                last_line,
                id,
                header,
                line_ids
            ],
        )?;
        if location != SegmentLocation::Archive {
            return Ok(());
        }
        if let Some(tombstone) = Tombstone::from_segment(segment) {
            self.add_tombstone(&tombstone)?;
        }
        self.add_clone_tokens(&segment.header)?;
        let Header { active, project, moved, dirs, repositories, directories, .. } =
            &segment.header;
        self.database.execute(
            "INSERT INTO streams VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE
             SET active = max(active, ?4), project = iif(?6, ?5, coalesce(project, ?5))",
            params![agent, group_id.0, file, active.as_millisecond(), project, moved],
        )?;
        let insert = "INSERT OR IGNORE INTO dirs VALUES (?, ?, ?)";
        for directory in dirs.iter().chain(repositories) {
            self.database.execute(insert, (agent, group_id.0, directory))?;
        }
        let insert = "INSERT OR IGNORE INTO folders VALUES (?, ?, ?)";
        for directory in directories {
            self.database.execute(insert, (agent, group_id.0, directory))?;
        }
        Ok(())
    }

    /// Records that the file at `path` is not a readable segment.
    pub fn add_damaged(&self, location: SegmentLocation, path: &str, cause: &Error) -> Result<()> {
        self.database.execute(
            "REPLACE INTO damaged VALUES (?, ?, ?)",
            (location.as_key(), path, &cause.message),
        )
    }

    /// Removes the file at `path` from the catalog of `location`.
    pub fn remove_segment(&self, location: SegmentLocation, path: &str) -> Result<()> {
        self.database.execute(
            "DELETE FROM damaged WHERE place = ? AND path = ?",
            (location.as_key(), path),
        )?;
        self.database
            .execute("DELETE FROM segments WHERE place = ? AND path = ?", (location.as_key(), path))
    }

    /// Returns the header of the segment at `path`.
    pub fn get_header(&self, location: SegmentLocation, path: &str) -> Result<Option<Header>> {
        let sql = "SELECT header FROM segments WHERE place = ? AND path = ?";
        self.database.query_row(sql, (location.as_key(), path), |row| read_json_column(row, 0))
    }

    /// Returns the header of the archived segment that ends last in `stream`.
    pub fn get_last_header(&self, stream: &Stream) -> Result<Option<Header>> {
        self.database.query_row(
            "SELECT header FROM segments WHERE place = '' AND agent = ? AND family = ? AND file = ?
             ORDER BY last DESC, rowid DESC LIMIT 1",
            (&stream.agent, stream.group_id.0, &stream.file),
            |row| read_json_column(row, 0),
        )
    }

    /// Returns the segments of `stream` that reach the line `from`, ordered by start.
    pub fn list_segments(
        &self,
        location: SegmentLocation,
        stream: &Stream,
        from: u32,
    ) -> Result<Vec<Segment>> {
        let mut segments: Vec<Segment> = self.database.query_rows(
            "SELECT id, header, marks, path FROM segments
             WHERE place = ? AND agent = ? AND family = ? AND file = ? AND last >= ?",
            (location.as_key(), &stream.agent, stream.group_id.0, &stream.file, from),
            |row| read_segment(row, location),
        )?;
        segments.sort_by_key(|Segment { header, id, .. }| {
            (header.start.line, header.skipped, header.redacted > 0, header.written, *id)
        });
        Ok(segments)
    }

    /// Returns the segments in `location` of every stream in the session group of `stream`.
    pub fn list_group_segments(
        &self,
        location: SegmentLocation,
        stream: &Stream,
    ) -> Result<Vec<Segment>> {
        self.database.query_rows(
            "SELECT id, header, marks, path FROM segments WHERE place = ? AND agent = ? AND family = ?",
            (location.as_key(), &stream.agent, stream.group_id.0),
            |row| read_segment(row, location),
        )
    }

    /// Returns the path and the segment of each file of `stream` in `location`.
    pub fn list_segment_paths(
        &self,
        location: SegmentLocation,
        stream: &Stream,
    ) -> Result<Vec<(String, Segment)>> {
        self.database.query_rows(
            "SELECT id, header, marks, path FROM segments
             WHERE place = ? AND agent = ? AND family = ? AND file = ?",
            (location.as_key(), &stream.agent, stream.group_id.0, &stream.file),
            |row| Ok((row.get(3)?, read_segment(row, location)?)),
        )
    }

    /// Returns the header of each segment of `stream` on any remote.
    pub fn list_remote_headers(&self, stream: &Stream) -> Result<Vec<Header>> {
        self.database.query_rows(
            "SELECT header FROM segments WHERE place IN (SELECT place FROM places WHERE place <> '')
             AND agent = ? AND family = ? AND file = ?",
            (&stream.agent, stream.group_id.0, &stream.file),
            |row| read_json_column(row, 0),
        )
    }

    /// Returns the session groups that have a superseded segment in the archive.
    pub fn list_edited_groups(&self) -> Result<HashSet<SessionGroupId>> {
        let sql = "SELECT family FROM segments WHERE place = '' AND instr(path, '.superseded.')";
        self.database.query_rows(sql, [], |row| Ok(SessionGroupId(row.get(0)?)))
    }

    /// Returns the streams that have a segment in `location`, in order.
    pub fn list_streams(&self, location: SegmentLocation) -> Result<Vec<Stream>> {
        let sql =
            "SELECT DISTINCT agent, family, file FROM segments WHERE place = ? ORDER BY 1, 2, 3";
        self.database.query_rows(sql, [location.as_key()], read_stream)
    }

    /// Returns the archived segments of all versions that the document `stream` can descend from.
    ///
    /// A merged document belongs to a directory, which tokens can name differently on each machine,
    /// so the documents with this name in every directory are included.
    pub fn list_versions(&self, stream: &Stream, file_kind: FileKind) -> Result<Vec<Segment>> {
        if file_kind != FileKind::MergedDocument {
            return self.list_segments(SegmentLocation::Archive, stream, 0);
        }
        let sql = "SELECT agent, family, file FROM streams WHERE agent = ? AND file = ?";
        let mut segments = Vec::new();
        for related in self.database.query_rows::<_, Vec<_>>(
            sql,
            (&stream.agent, &stream.file),
            self::read_stream,
        )? {
            segments.extend(self.list_segments(SegmentLocation::Archive, &related, 0)?);
        }
        Ok(segments)
    }

    /// Returns the path and the error message of each unreadable segment in `location`.
    pub fn list_damaged(&self, location: SegmentLocation) -> Result<Vec<(String, String)>> {
        let sql = "SELECT path, cause FROM damaged WHERE place = ?";
        self.database.query_rows(sql, [location.as_key()], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// Returns the activity of each archived stream of `agent`, optionally only in `group_id`.
    pub fn list_stream_activity(
        &self,
        agent: &str,
        group_id: Option<SessionGroupId>,
    ) -> Result<Vec<Activity>> {
        self.database.query_rows(
            "SELECT agent, family, file, active, project FROM streams
             WHERE agent = ? AND family BETWEEN ? AND ?",
            (
                agent,
                group_id.map_or(0, |group_id| group_id.0),
                group_id.map_or(i64::MAX, |group_id| group_id.0),
            ),
            |row| {
                Ok(Activity {
                    stream: read_stream(row)?,
                    active: row.get(3)?,
                    project: row.get(4)?,
                })
            },
        )
    }

    /// Returns the agent and the id of each archived session group.
    pub fn list_groups(&self) -> Result<BTreeSet<(String, SessionGroupId)>> {
        let sql = "SELECT DISTINCT agent, family FROM streams";
        self.database.query_rows(sql, [], |row| Ok((row.get(0)?, SessionGroupId(row.get(1)?))))
    }

    /// Returns the names of the agents that have archived streams.
    pub fn list_agents(&self) -> Result<Vec<String>> {
        // This query seeks from one agent to the next in the index. DISTINCT would scan every
        // stream.
        let sql = "WITH RECURSIVE agents (name) AS (
            SELECT min(agent) FROM streams
            UNION ALL SELECT (SELECT min(agent) FROM streams WHERE agent > name) FROM agents WHERE name NOT NULL
        ) SELECT name FROM agents WHERE name NOT NULL";
        self.database.query_rows(sql, [], |row| Ok(row.get(0)?))
    }

    /// Returns every working directory of the session group of `stream`.
    pub fn list_working_directories(&self, stream: &Stream) -> Result<BTreeSet<String>> {
        let sql = "SELECT dir FROM dirs WHERE agent = ? AND family = ?";
        self.database.query_rows(sql, (&stream.agent, stream.group_id.0), |row| Ok(row.get(0)?))
    }

    /// Returns the project directory names that the session group of `stream` refers to, in
    /// addition to its working directories.
    pub fn list_directory_names(&self, stream: &Stream) -> Result<Vec<String>> {
        let sql = "SELECT folder FROM folders WHERE agent = ? AND family = ?";
        self.database.query_rows(sql, (&stream.agent, stream.group_id.0), |row| Ok(row.get(0)?))
    }

    /// Returns every working directory of any session of `agent`.
    pub fn list_all_working_directories(&self, agent: &str) -> Result<Vec<String>> {
        self.database.query_rows("SELECT DISTINCT dir FROM dirs WHERE agent = ?", [agent], |row| {
            Ok(row.get(0)?)
        })
    }
}

/// Reads the columns `id`, `header`, `marks` and `path`. Annotations are parsed only from the
/// archive's paths, because a remote's paths are untrusted.
pub(super) fn read_segment(row: &Row, location: SegmentLocation) -> Result<Segment> {
    let line_ids = row.get_ref(2)?.as_blob().map_err(Error::failed)?.as_chunks().0;
    let line_ids = line_ids.iter().map(|bytes| LineId(u64::from_le_bytes(*bytes))).collect();
    let mut segment = Segment::new(read_oid(row, 0)?, read_json_column(row, 1)?, line_ids);
    if location == SegmentLocation::Archive {
        let path = row.get_ref(3)?.as_str().map_err(Error::failed)?;
        segment.annotations = Annotations::from_path(path);
    }
    Ok(segment)
}

/// Reads a stream from the columns `agent`, `family` and `file`, which must be the first three.
pub(super) fn read_stream(row: &Row) -> Result<Stream> {
    Ok(Stream { agent: row.get(0)?, group_id: SessionGroupId(row.get(1)?), file: row.get(2)? })
}

fn read_oid(row: &Row, column: usize) -> Result<Oid> {
    Ok(Oid::from_bytes(&row.get::<_, [u8; 20]>(column)?)?)
}
