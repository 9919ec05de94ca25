//! Opens, copies, recreates and deletes the state database.

use std::path::Path;

use super::{Database, State, catalog, clones, files, forgotten, queues, secret_values};
use crate::error::{Cause, Result};

const FILE_NAME: &str = "state.sqlite";
const SCHEMA_VERSION: i32 = 5;

impl State {
    /// Opens the state in `directory`. A database that is corrupt or has another schema version is
    /// recreated. Other errors, such as I/O errors, are returned and leave the database unchanged.
    pub fn open(directory: &Path) -> Result<Self> {
        let path = directory.join(FILE_NAME);
        let schema = [
            catalog::SCHEMA,
            clones::SCHEMA,
            files::SCHEMA,
            forgotten::SCHEMA,
            queues::SCHEMA,
            secret_values::SCHEMA,
        ]
        .concat();
        match Database::open_if_compatible(&path, &schema, SCHEMA_VERSION) {
            Ok(Some(database)) => Ok(Self { database }),
            Ok(None) => Self::recreate_database(&path, &schema),
            Err(error) if error.cause == Cause::Corrupt => Self::recreate_database(&path, &schema),
            Err(error) => Err(error),
        }
    }

    /// Replaces the database at `path`, and keeps only the shared log cursors of format 1.
    fn recreate_database(path: &Path, schema: &str) -> Result<Self> {
        let shared_log_cursors = files::read_format_1_shared_log_cursors(path);
        Database::delete_file(path);
        let state = Self { database: Database::open(path, schema, SCHEMA_VERSION)? };
        state.run_transaction(|| state.insert_cursors(&shared_log_cursors))?;
        Ok(state)
    }

    /// Opens the state in `directory` for reading, concurrently with any run. Returns `None` if the
    /// database is missing, unreadable or has another schema version.
    pub fn open_read_only(directory: &Path) -> Option<Self> {
        let database = Database::open_read_only(&directory.join(FILE_NAME), SCHEMA_VERSION)?;
        Some(Self { database })
    }

    /// Copies the state from `original` to `directory`, and opens the copy. If copying fails, the
    /// returned state is empty.
    pub fn create_overlay(directory: &Path, original: &Path) -> Result<Self> {
        if Database::copy_file(&original.join(FILE_NAME), &directory.join(FILE_NAME)).is_err() {
            Self::delete_database(directory);
        }
        Self::open(directory)
    }

    /// Deletes the state in `directory`.
    pub fn delete_database(directory: &Path) {
        Database::delete_file(&directory.join(FILE_NAME));
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::FileExt;

    use rusqlite::Connection;
    use tempfile::TempDir;

    use super::*;
    use crate::state::Queue;

    fn create_state_with_policy() -> TempDir {
        let directory = TempDir::new().unwrap();
        State::open(directory.path())
            .unwrap()
            .subscribe_queue(Queue::Exclusion, None, "policy")
            .unwrap();
        directory
    }

    fn has_policy(directory: &TempDir) -> bool {
        State::open(directory.path()).unwrap().get_policy(Queue::Exclusion).unwrap().is_some()
    }

    #[test]
    fn recreates_database_with_corrupt_header() {
        // The offsets of the magic string, the schema format number and the first b-tree page.
        for offset in [0, 47, 100] {
            let directory = create_state_with_policy();
            let file = fs::File::options().write(true).open(directory.path().join(FILE_NAME));
            file.unwrap().write_all_at(&[0x7f], offset).unwrap();
            assert!(!has_policy(&directory), "offset {offset}");
        }
    }

    #[test]
    fn recreates_database_with_another_schema_version() {
        for version in [0, SCHEMA_VERSION - 1, SCHEMA_VERSION + 1] {
            let directory = create_state_with_policy();
            let connection = Connection::open(directory.path().join(FILE_NAME)).unwrap();
            connection.pragma_update(None, "user_version", version).unwrap();
            drop(connection);
            assert!(!has_policy(&directory), "version {version}");
        }
    }

    #[test]
    fn returns_io_error_and_keeps_database() {
        let directory = create_state_with_policy();
        // SQLite cannot open a write-ahead log that is a directory.
        let log_path = directory.path().join("state.sqlite-wal");
        fs::create_dir(&log_path).unwrap();
        let error = State::open(directory.path()).err().unwrap();
        assert!(matches!(error.cause, Cause::Io(_)), "{error:?}");
        fs::remove_dir(&log_path).unwrap();
        assert!(has_policy(&directory));
    }
}
