//! Catalogs the clones that the archived segments name, by session group.

use std::collections::BTreeSet;

use rusqlite::Row;

use super::State;
use super::database::read_json_column;
use crate::canonical::Token;
use crate::digest::{ContentHash, compute_digest};
use crate::error::Result;
use crate::format::{Header, SessionGroupId, Stream, WriterId};

pub const SCHEMA: &str = "
    CREATE TABLE clones (id INTEGER PRIMARY KEY, token TEXT, writer INTEGER, is_new INTEGER);
    CREATE INDEX new_clones ON clones (id) WHERE is_new;
    CREATE TABLE group_clones (
        agent TEXT, family INTEGER, clone INTEGER, PRIMARY KEY (agent, family, clone)
    ) WITHOUT ROWID;
    CREATE TABLE unmatched_groups (agent TEXT, family INTEGER, PRIMARY KEY (agent, family)) WITHOUT ROWID;
    CREATE TABLE seen_clones (version INTEGER PRIMARY KEY);
";

/// An agent's name and one of its session groups.
pub type GroupKey = (String, SessionGroupId);

/// A clone that a segment names.
pub struct ArchivedClone {
    pub token: Token,
    /// The machine that wrote the segment. It is `None` for a clone that was matched after its
    /// session was archived.
    writer: Option<WriterId>,
}

impl ArchivedClone {
    /// Returns whether the token describes the directories of the machine `writer`.
    pub fn applies_to(&self, writer: WriterId) -> bool {
        self.writer.is_none_or(|own_writer| own_writer == writer)
    }
}

impl State {
    /// Records the clones in `header`. A session without any is queued for matching.
    pub fn add_clone_tokens(&self, header: &Header) -> Result<()> {
        let Stream { agent, group_id, file } = &header.stream;
        let mut has_clone = false;
        for token in header.tokens.iter().filter(|token| token.repository.is_some()) {
            has_clone = true;
            let json = serde_json::to_string(token)?;
            let writer = (file != Stream::REPOSITORY_FILE).then_some(header.writer.0.0 as i64);
            let id =
                compute_digest([json.as_bytes(), &writer.unwrap_or_default().to_be_bytes()]) as i64;
            let sql = "INSERT OR IGNORE INTO clones VALUES (?, ?, ?, true)";
            self.database.execute(sql, (id, json, writer))?;
            let sql = "INSERT OR IGNORE INTO group_clones VALUES (?, ?, ?)";
            self.database.execute(sql, (agent, group_id.0, id))?;
        }
        // Later segments change nothing: a new clone queues the sessions in its directory itself.
        let starts_session = header.session.is_some() && header.start.line == 0;
        if has_clone || !starts_session {
            return Ok(());
        }
        let sql = "INSERT OR IGNORE INTO unmatched_groups VALUES (?, ?)";
        self.database.execute(sql, (agent, group_id.0))
    }

    /// Returns the clones that the session group of `stream` names.
    pub fn list_group_clones(&self, stream: &Stream) -> Result<Vec<ArchivedClone>> {
        let sql = "SELECT token, writer FROM group_clones JOIN clones ON id = clone
            WHERE agent = ? AND family = ?";
        self.database.query_rows(sql, (&stream.agent, stream.group_id.0), read_clone)
    }

    /// Returns every clone that the archive names.
    pub fn list_archived_clones(&self) -> Result<Vec<ArchivedClone>> {
        self.database.query_rows("SELECT token, writer FROM clones", [], read_clone)
    }

    /// Returns the clones that were archived since the last [`Self::finish_matching`].
    pub fn list_new_clones(&self) -> Result<Vec<Token>> {
        let sql = "SELECT token FROM clones WHERE is_new";
        self.database.query_rows(sql, [], |row| read_json_column(row, 0))
    }

    /// Returns the session groups that name a clone which passes `predicate`.
    pub fn find_groups_by_clone(
        &self,
        predicate: impl Fn(&Token) -> bool,
    ) -> Result<BTreeSet<GroupKey>> {
        let mut clones: Vec<(i64, Token)> =
            self.database.query_rows("SELECT id, token FROM clones", [], |row| {
                Ok((row.get(0)?, read_json_column(row, 1)?))
            })?;
        clones.retain(|(_, token)| predicate(token));
        let ids = serde_json::to_string(&Vec::from_iter(clones.iter().map(|(id, _)| id)))?;
        let sql = "SELECT agent, family FROM group_clones
            WHERE clone IN (SELECT value FROM json_each(?))";
        self.database.query_rows(sql, [ids], read_group_key)
    }

    /// Returns the session groups that name no clone, and have a working directory in or below
    /// `directory`.
    pub fn find_unmatched_groups_in(&self, agent: &str, directory: &str) -> Result<Vec<GroupKey>> {
        // `0` is the character after `/`.
        let sql = "SELECT DISTINCT agent, family FROM dirs INDEXED BY dirs_by_name
            WHERE agent = ?1 AND dir >= ?2 AND dir < ?2 || '0' AND (dir = ?2 OR dir > ?2 || '/')
            AND NOT EXISTS (SELECT 1 FROM group_clones WHERE agent = ?1 AND family = dirs.family)";
        self.database.query_rows(sql, (agent, directory), read_group_key)
    }

    /// Returns the session groups that were archived without a clone since the last
    /// [`Self::finish_matching`], each with one of its working directories.
    pub fn list_unmatched_directories(&self) -> Result<Vec<(GroupKey, String)>> {
        let sql =
            "SELECT agent, family, dir FROM unmatched_groups CROSS JOIN dirs USING (agent, family)";
        self.database.query_rows(sql, [], |row| Ok((read_group_key(row)?, row.get(2)?)))
    }

    /// Returns the versions of the local clones at the last [`Self::finish_matching`].
    pub fn list_seen_clone_versions(&self) -> Result<BTreeSet<u64>> {
        let sql = "SELECT version FROM seen_clones";
        self.database.query_rows(sql, [], |row| Ok(row.get::<_, i64>(0)? as u64))
    }

    /// Records that all archived sessions were matched against the local clones with `versions`.
    pub fn finish_matching(&self, versions: &BTreeSet<u64>) -> Result<()> {
        self.database.execute_batch(
            "DELETE FROM unmatched_groups; UPDATE clones SET is_new = false WHERE is_new",
        )?;
        if self.list_seen_clone_versions()? == *versions {
            return Ok(());
        }
        self.database.execute("DELETE FROM seen_clones", [])?;
        for version in versions {
            self.database.execute("INSERT INTO seen_clones VALUES (?)", [*version as i64])?;
        }
        Ok(())
    }
}

fn read_group_key(row: &Row) -> Result<GroupKey> {
    Ok((row.get(0)?, SessionGroupId(row.get(1)?)))
}

fn read_clone(row: &Row) -> Result<ArchivedClone> {
    let writer = row.get::<_, Option<i64>>(1)?.map(|number| WriterId(ContentHash(number as u64)));
    Ok(ArchivedClone { token: read_json_column(row, 0)?, writer })
}
