//! Takes the run lock, and distinguishes a query that holds it from a run.
//!
//! A query holds a second lock, the query lock, for as long as it holds the run lock. A process that
//! has the query lock and cannot take the run lock therefore knows that a run holds it.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use crate::disk;
use crate::error::{Cause, Context, Error, Result};

const QUERY_LOCK_FILE: &str = "query.lock";
/// Limits the wait for a query whose process is suspended.
const QUERY_LOCK_TIMEOUT: Duration = Duration::from_secs(300);
/// A child of a run that has just ended shares the run's lock until it executes its program.
const INHERITED_LOCK_TIMEOUT: Duration = Duration::from_millis(500);

/// The locks of a query. They are released in the order of the fields.
pub struct QueryLock {
    _run_lock: File,
    _query_lock: File,
}

impl QueryLock {
    /// Takes the run lock at `path` for a query. It waits for other queries, but not for a run.
    pub fn acquire_lock(path: &Path) -> Result<Self> {
        let query_lock = wait_for_query_lock(&path.with_file_name(QUERY_LOCK_FILE))?;
        let run_lock =
            try_lock_file(path)?.ok_or_else(|| create_held_error("another run", path))?;
        Ok(Self { _run_lock: run_lock, _query_lock: query_lock })
    }
}

/// Takes the run lock at `path`. It waits for a query, but not for a run.
pub fn acquire_run_lock(path: &Path) -> Result<File> {
    if let Some(run_lock) = lock_file(path, INHERITED_LOCK_TIMEOUT)? {
        return Ok(run_lock);
    }
    let _query_lock = wait_for_query_lock(&path.with_file_name(QUERY_LOCK_FILE))?;
    try_lock_file(path)?.ok_or_else(|| create_held_error("another run", path))
}

fn wait_for_query_lock(path: &Path) -> Result<File> {
    lock_file(path, QUERY_LOCK_TIMEOUT)?.ok_or_else(|| create_held_error("a query", path))
}

fn try_lock_file(path: &Path) -> Result<Option<File>> {
    lock_file(path, Duration::ZERO)
}

/// Locks the file at `path`, or returns `None` if it is locked for all of `timeout`. The file is
/// never removed, because two processes could then lock two different files.
fn lock_file(path: &Path, timeout: Duration) -> Result<Option<File>> {
    let describe_failure = || format!("cannot lock {}", path.display());
    let file = File::options().create(true).append(true).open(path).context(describe_failure)?;
    let is_locked = disk::lock_with_timeout(&file, timeout).context(describe_failure)?;
    Ok(is_locked.then_some(file))
}

fn create_held_error(holder: &str, path: &Path) -> Error {
    Error::retry(format!("{holder} holds the lock {}", path.display()))
        .with_cause(Cause::LockHeld)
        .hint("try again when it has finished")
}
