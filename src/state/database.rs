//! A thread-safe SQLite connection whose error messages include the file's path.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rusqlite::backup::NO_PROGRESS;
use rusqlite::{Connection, MAIN_DB, OpenFlags, Params, Row};
use serde::de::DeserializeOwned;

use crate::error::{Cause, Context, Error, Result};

pub struct Database {
    connection: Mutex<Connection>,
    path: PathBuf,
    /// Whether this is the search catalog, which is rebuilt after any error except an I/O error.
    is_index: bool,
}

impl Database {
    /// Opens the database at `path`, and creates the tables in `schema` if the file is new. Fails
    /// if the file's schema version is not `version`.
    pub fn open(path: &Path, schema: &str, version: i32) -> Result<Self> {
        Self::open_if_compatible(path, schema, version)?.ok_or_else(|| {
            let path = path.display();
            Error::failed(format!("{path} has an unsupported schema version; expected {version}"))
                .hint("upgrade chronicle on this machine")
        })
    }

    /// Like [`Self::open`], but returns `None` if the file has another schema version.
    pub fn open_if_compatible(path: &Path, schema: &str, version: i32) -> Result<Option<Self>> {
        let database = Self::connect(path, OpenFlags::default())?;
        // A power failure may roll back the last transactions, but cannot corrupt the file.
        database.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -16000")?;
        match database.read_version()? {
            Some(actual_version) if actual_version == version => {}
            Some(0) if !database.has_tables()? => database.execute_batch(&format!(
                "PRAGMA journal_mode = WAL; BEGIN; {schema} PRAGMA user_version = {version}; COMMIT"
            ))?,
            _ => return Ok(None),
        }
        Ok(Some(database))
    }

    /// Opens the search catalog. Its errors have [`Cause::InvalidIndex`] or [`Cause::Io`].
    pub fn open_index(path: &Path, schema: &str, version: i32) -> Result<Self> {
        let database = Self::open(path, schema, version).map_err(classify_index_error)?;
        Ok(Self { is_index: true, ..database })
    }

    /// Opens a database that a run may be writing to. Returns `None` unless it has the schema
    /// `version`.
    pub fn open_read_only(path: &Path, version: i32) -> Option<Self> {
        let database =
            Self::connect(path, OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE).ok()?;
        database.execute_batch("PRAGMA query_only = ON").ok()?;
        (database.read_version() == Ok(Some(version))).then_some(database)
    }

    fn connect(path: &Path, flags: OpenFlags) -> Result<Self> {
        let connection = Connection::open_with_flags(path, flags)
            .context(|| format!("cannot open {}", path.display()))?;
        connection.set_prepared_statement_cache_capacity(64);
        // Sorts and `VACUUM` would otherwise write rows to files in `$TMPDIR`.
        connection.pragma_update(None, "temp_store", "MEMORY")?;
        Ok(Self { connection: Mutex::new(connection), path: path.to_owned(), is_index: false })
    }

    fn read_version(&self) -> Result<Option<i32>> {
        self.query_row("PRAGMA user_version", [], |row| Ok(row.get(0)?))
    }

    fn has_tables(&self) -> Result<bool> {
        Ok(self.query_row("SELECT 1 FROM sqlite_schema LIMIT 1", [], |_| Ok(()))?.is_some())
    }

    /// Copies a database that a run may be writing to.
    pub fn copy_file(from: &Path, to: &Path) -> Result<()> {
        if from.exists() {
            let copy =
                Connection::open(from).and_then(|from| from.backup(MAIN_DB, to, NO_PROGRESS));
            copy.context(|| format!("cannot read {}", from.display()))?;
        }
        Ok(())
    }

    pub fn delete_file(path: &Path) {
        for extension in ["sqlite-wal", "sqlite-shm", "sqlite"] {
            // If the removal fails, the next attempt to open the database reports the error.
            let _ = fs::remove_file(path.with_extension(extension));
        }
    }

    pub fn check_integrity(&self) -> Result<()> {
        match self.query_row::<String>("PRAGMA integrity_check(1)", [], |row| Ok(row.get(0)?))? {
            Some(message) if message != "ok" => {
                Err(self.create_corruption_error(Error::failed(message)))
            }
            _ => Ok(()),
        }
    }

    pub fn run_transaction<T>(&self, change: impl FnOnce() -> Result<T>) -> Result<T> {
        self.execute_batch("BEGIN")?;
        let result = change().and_then(|value| self.execute_batch("COMMIT").map(|()| value));
        if result.is_err() {
            // If the disk is full, SQLite has already rolled back and this statement fails.
            let _ = self.execute_batch("ROLLBACK");
        }
        result
    }

    pub fn execute(&self, sql: &str, params: impl Params) -> Result<()> {
        let result =
            self.lock_connection().prepare_cached(sql).and_then(|mut sql| sql.execute(params));
        result.map(drop).map_err(|cause| self.convert_error(cause))
    }

    pub fn query_rows<T, Collection: FromIterator<T>>(
        &self,
        sql: &str,
        params: impl Params,
        mut read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Collection> {
        let connection = self.lock_connection();
        let mut sql = connection.prepare_cached(sql).map_err(|cause| self.convert_error(cause))?;
        let rows = sql
            .query_map(params, |row| Ok(read(row)))
            .map_err(|cause| self.convert_error(cause))?;
        rows.map(|row| {
            row.map_err(|cause| self.convert_error(cause))?
                .map_err(|cause| self.create_corruption_error(cause))
        })
        .collect()
    }

    pub fn query_row<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.query_rows::<T, Vec<T>>(sql, params, read)?.pop())
    }

    pub fn execute_batch(&self, sql: &str) -> Result<()> {
        self.lock_connection().execute_batch(sql).map_err(|cause| self.convert_error(cause))
    }

    fn lock_connection(&self) -> MutexGuard<'_, Connection> {
        self.connection.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn convert_error(&self, source: rusqlite::Error) -> Error {
        let mut error = Error::from(source);
        // SQLite reports an invalid format number in the file header with its generic error code.
        if error.cause == Cause::Corrupt || error.message == "unsupported file format" {
            return self.create_corruption_error(error);
        }
        error.message = format!("cannot use {}: {}", self.path.display(), error.message);
        let hint = "check its permissions and the free space on its disk, then run again";
        self.classify_error(error.hint(hint))
    }

    fn create_corruption_error(&self, source: Error) -> Error {
        let error = Error::failed(format!("{} is corrupt: {source}", self.path.display()))
            .hint("delete the file and run again; it contains no history")
            .with_cause(Cause::Corrupt)
            .with_source(source);
        self.classify_error(error)
    }

    fn classify_error(&self, error: Error) -> Error {
        if self.is_index { classify_index_error(error) } else { error }
    }
}

fn classify_index_error(error: Error) -> Error {
    match error.cause {
        Cause::Io(_) => error,
        _ => error.with_cause(Cause::InvalidIndex),
    }
}

/// Deserializes the JSON in `column` of `row`.
pub fn read_json_column<T: DeserializeOwned>(row: &Row, column: usize) -> Result<T> {
    Ok(serde_json::from_slice(row.get_ref(column)?.as_bytes().map_err(Error::failed)?)?)
}
