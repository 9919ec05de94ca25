//! Records the files that this machine has read or written, to distinguish a deleted file from a
//! file that was never written.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::database::{Database, read_json_column};
use crate::digest::{ContentHash, compute_digest};
use crate::error::{Error, Result};
use crate::format::{LineId, Position, SessionGroupId, Stream};

const FILE_NAME: &str = "had.sqlite";
const SCHEMA_VERSION: i32 = 1;
const MAX_EARLIER_STATE_COUNT: usize = 32;
const SCHEMA: &str = "
    CREATE TABLE had (
        root TEXT, family INTEGER, file TEXT, session TEXT, generation TEXT, record TEXT,
        PRIMARY KEY (root, family, file, session, generation)
    ) WITHOUT ROWID;
";

/// The synced extent of one generation of a log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SyncedLog {
    /// The session's id on this machine.
    pub session: String,
    /// The id of the log's first conversation line.
    pub generation: LineId,
    /// The position at the end of the log.
    pub position: Position,
    /// The time of the log's last activity.
    pub active: Timestamp,
    /// Whether a run, and not the user, removed the file because its side of a fork was closed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_closed: bool,
}

/// The synced state of a document.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SyncedDocument {
    /// The session's id on this machine. Empty for project memory.
    pub session: String,
    /// The versions that the file's content corresponds to.
    pub base: Vec<Position>,
    /// A digest of the file's bytes.
    pub digest: ContentHash,
    /// The time at which the file was last read or written. Version 0.1 did not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recorded: Option<Timestamp>,
    /// Whether `base` was read from the file, as opposed to written to it.
    #[serde(default)]
    pub was_read: bool,
    /// The file's previous states, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<DocumentState>,
}

/// Previous values of `base` and `digest` in a [`SyncedDocument`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DocumentState {
    /// The versions that the file's content corresponded to.
    pub base: Vec<Position>,
    /// A digest of the file's bytes.
    pub digest: ContentHash,
}

impl SyncedDocument {
    /// Creates the record of a file that has `state` now, replacing the record `previous`.
    pub fn new(session: String, state: DocumentState, previous: Option<Self>) -> Self {
        let mut earlier = Vec::new();
        if let Some(previous) = previous {
            earlier = previous.earlier;
            earlier.push(DocumentState { base: previous.base, digest: previous.digest });
            earlier.drain(..earlier.len().saturating_sub(MAX_EARLIER_STATE_COUNT));
        }
        let DocumentState { base, digest } = state;
        Self { session, base, digest, recorded: Some(Timestamp::now()), was_read: false, earlier }
    }
}

/// New line ids for one file, in every instance of its agent that any manifest has used.
#[derive(Clone, Serialize, Deserialize)]
pub struct LineIdReplacement {
    /// The agent's name.
    pub agent: String,
    /// The file's session group, or `None` for every session group that has such a file.
    pub group_id: Option<SessionGroupId>,
    /// The file's name.
    pub file: String,
    /// The new line id for each old line id.
    pub new_line_ids: HashMap<LineId, LineId>,
}

impl LineIdReplacement {
    /// Returns the `instance_keys` that belong to `self.agent`.
    pub(super) fn filter_instances<'k>(&self, instance_keys: &'k [String]) -> Vec<&'k String> {
        instance_keys.iter().filter(|key| key.split(' ').next() == Some(&self.agent)).collect()
    }
}

/// The database of synced files, which is opened on first use.
pub struct SyncedFiles {
    path: PathBuf,
    database: OnceLock<Result<Database>>,
}

impl SyncedFiles {
    /// Creates a handle for the database in `directory`, without opening it.
    pub fn new(directory: &Path) -> Self {
        Self { path: directory.join(FILE_NAME), database: OnceLock::new() }
    }

    /// Like [`Self::new`], but returns `None` if the database does not exist.
    pub fn open_existing(directory: &Path) -> Option<Self> {
        Some(Self::new(directory)).filter(|synced| synced.path.exists())
    }

    /// Copies the database from `original` to `directory`, and returns a handle for the copy.
    pub fn create_overlay(directory: &Path, original: &Path) -> Result<Self> {
        Database::copy_file(&original.join(FILE_NAME), &directory.join(FILE_NAME))?;
        Ok(Self::new(directory))
    }

    /// Returns the record of each current or deleted copy of the log `stream` in `instance`.
    pub fn list_logs(&self, instance: &str, stream: &Stream) -> Result<Vec<SyncedLog>> {
        self.query_records(instance, stream)
    }

    /// Returns the record of the current or deleted document `stream` of `session` in `instance`.
    pub fn get_document(
        &self,
        instance: &str,
        stream: &Stream,
        session: &str,
    ) -> Result<Option<SyncedDocument>> {
        let records: Vec<SyncedDocument> = self.query_records(instance, stream)?;
        Ok(records.into_iter().find(|synced| synced.session == session))
    }

    /// Returns the session group and the record of the memory file `file` in each project of
    /// `instance`.
    pub fn list_memory_records(
        &self,
        instance: &str,
        file: &str,
    ) -> Result<Vec<(SessionGroupId, SyncedDocument)>> {
        let sql = "SELECT family, record FROM had WHERE root = ? AND file = ? AND session = ''";
        self.get_database()?.query_rows(sql, (instance, file), |row| {
            Ok((SessionGroupId(row.get(0)?), read_json_column(row, 1)?))
        })
    }

    /// Saves the records of `logs` and `documents` in one transaction.
    pub fn save_records(
        &self,
        logs: &[(&str, Stream, SyncedLog)],
        documents: &[(&str, Stream, SyncedDocument)],
    ) -> Result<()> {
        if logs.is_empty() && documents.is_empty() {
            return Ok(());
        }
        let database = self.get_database()?;
        let save = |instance: &str,
                    stream: &Stream,
                    session: &str,
                    generation: LineId,
                    record: String| {
            let group_id = stream.group_id.0;
            let file = &stream.file;
            // A log without a conversation line is the start of the next generation, so its row is
            // replaced.
            let sql =
                "DELETE FROM had WHERE (root, family, file, session, generation) = (?, ?, ?, ?, ?)";
            database
                .execute(sql, (instance, group_id, file, session, LineId::default().to_string()))?;
            let row = (instance, group_id, file, session, generation.to_string(), record);
            database.execute("REPLACE INTO had VALUES (?, ?, ?, ?, ?, ?)", row)
        };
        database.run_transaction(|| {
            for (instance, stream, synced) in logs {
                save(
                    instance,
                    stream,
                    &synced.session,
                    synced.generation,
                    serde_json::to_string(synced)?,
                )?;
            }
            for (instance, stream, synced) in documents {
                save(
                    instance,
                    stream,
                    &synced.session,
                    LineId::default(),
                    serde_json::to_string(synced)?,
                )?;
            }
            Ok(())
        })
    }

    /// Returns the id of every current or deleted line of the shared log `stream` in `instance`.
    pub fn list_shared_log_line_ids(
        &self,
        instance: &str,
        stream: &Stream,
    ) -> Result<HashSet<LineId>> {
        let batches: Vec<Vec<LineId>> = self.query_records(instance, stream)?;
        Ok(batches.into_iter().flatten().collect())
    }

    /// Records `line_ids` for the shared log `stream` in `instance`, as an additional row.
    pub fn add_shared_log_line_ids(
        &self,
        instance: &str,
        stream: &Stream,
        line_ids: &[LineId],
    ) -> Result<()> {
        if line_ids.is_empty() {
            return Ok(());
        }
        let record = serde_json::to_string(line_ids)?;
        let key = ContentHash(compute_digest([record.as_bytes()])).to_string();
        let row = (instance, stream.group_id.0, &stream.file, key, record);
        self.get_database()?.execute("REPLACE INTO had VALUES (?, ?, ?, '', ?, ?)", row)
    }

    /// Removes all line ids of the shared log `stream` in `instance`.
    pub fn remove_shared_log_line_ids(&self, instance: &str, stream: &Stream) -> Result<()> {
        let sql = "DELETE FROM had WHERE root = ? AND family = ? AND file = ?";
        self.get_database()?.execute(sql, (instance, stream.group_id.0, &stream.file))
    }

    /// Returns the key of every agent instance that has had a file.
    pub fn list_instance_keys(&self) -> Result<Vec<String>> {
        self.get_database()?.query_rows("SELECT DISTINCT root FROM had", [], |row| Ok(row.get(0)?))
    }

    /// Applies each of `replacements` to the records that it names, in one transaction.
    pub fn replace_line_ids(&self, replacements: &[LineIdReplacement]) -> Result<()> {
        if replacements.is_empty() {
            return Ok(());
        }
        let database = self.get_database()?;
        let instance_keys = self.list_instance_keys()?;
        database.run_transaction(|| {
            for replacement in replacements {
                for instance in replacement.filter_instances(&instance_keys) {
                    self.replace_line_ids_in_instance(instance, replacement)?;
                }
            }
            Ok(())
        })
    }

    fn replace_line_ids_in_instance(
        &self,
        instance: &str,
        replacement: &LineIdReplacement,
    ) -> Result<()> {
        let LineIdReplacement { group_id, file, new_line_ids, .. } = replacement;
        let database = self.get_database()?;
        let select = "SELECT family, session, generation, record FROM had
            WHERE root = ? AND family BETWEEN ? AND ? AND file = ?";
        let update = "UPDATE OR REPLACE had SET generation = ?, record = ?
            WHERE (root, family, file, session, generation) = (?, ?, ?, ?, ?)";
        let first_group = group_id.map_or(0, |group_id| group_id.0);
        let last_group = group_id.map_or(i64::MAX, |group_id| group_id.0);
        let rows: Vec<(i64, String, String, Value)> =
            database.query_rows(select, (instance, first_group, last_group, file), |row| {
                Ok((row.get(0)?, row.get(1)?, row.get(2)?, read_json_column(row, 3)?))
            })?;
        for (group_id, session, generation, old_record) in rows {
            let mut record = old_record.clone();
            replace_line_ids_in(&mut record, new_line_ids);
            if record != old_record {
                let new_generation = record["generation"].as_str().unwrap_or(&generation);
                let text = record.to_string();
                let row = (new_generation, text, instance, group_id, file, session, &generation);
                database.execute(update, row)?;
            }
        }
        Ok(())
    }

    /// Returns the session group and the name of every current or deleted file in `instance`.
    pub fn list_files(&self, instance: &str) -> Result<Vec<(SessionGroupId, String)>> {
        let sql = "SELECT DISTINCT family, file FROM had WHERE root = ?";
        self.get_database()?
            .query_rows(sql, [instance], |row| Ok((SessionGroupId(row.get(0)?), row.get(1)?)))
    }

    /// Returns whether the database has been opened.
    pub fn is_open(&self) -> bool {
        self.database.get().is_some()
    }

    /// Runs SQLite's integrity check on the database.
    pub fn check_integrity(&self) -> Result<()> {
        self.get_database()?.check_integrity()
    }

    /// Deletes the database in `directory`.
    pub fn delete_database(directory: &Path) {
        Database::delete_file(&directory.join(FILE_NAME));
    }

    /// Returns each record of `stream` in `instance`.
    pub fn query_records<T: DeserializeOwned>(
        &self,
        instance: &str,
        stream: &Stream,
    ) -> Result<Vec<T>> {
        let sql = "SELECT record FROM had WHERE root = ? AND family = ? AND file = ?";
        self.get_database()?.query_rows(sql, (instance, stream.group_id.0, &stream.file), |row| {
            read_json_column(row, 0)
        })
    }

    fn get_database(&self) -> Result<&Database> {
        let open = || {
            let database = Database::open(&self.path, SCHEMA, SCHEMA_VERSION)?;
            // Each commit has to be on the disk before the state refers to it. On macOS, only
            // `fullfsync` flushes the drive's cache.
            database.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
            Ok(database)
        };
        self.database.get_or_init(open).as_ref().map_err(Error::clone)
    }
}

/// Replaces the line ids anywhere in `value`. Every record type stores a line id as a hexadecimal
/// string.
fn replace_line_ids_in(value: &mut Value, new_line_ids: &HashMap<LineId, LineId>) {
    match value {
        Value::String(text) => {
            if let Some(line_id) = text.parse().ok().and_then(|old| new_line_ids.get(&old)) {
                *text = line_id.to_string();
            }
        }
        Value::Array(items) => {
            for item in items {
                replace_line_ids_in(item, new_line_ids);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                replace_line_ids_in(field, new_line_ids);
            }
        }
        _ => {}
    }
}
