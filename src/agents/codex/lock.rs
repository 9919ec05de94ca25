//! Acquires the lock that Codex holds on a thread while it writes.

use std::any::Any;
use std::fs::{File, TryLockError};
use std::path::Path;

use crate::agents::Entry;
use crate::disk;
use crate::error::{Error, Result};

/// Locks the thread of `entry` in the Codex home `root`. Returns `None` if no lock is needed.
pub fn lock_thread(root: &Path, entry: &Entry) -> Result<Option<Box<dyn Any>>> {
    let Some(thread) = &entry.session else { return Ok(None) };
    let lock_directory = root.join("thread-writer-locks");
    let open_lock_file =
        |name: &str| File::options().create(true).append(true).open(lock_directory.join(name));
    // A thread without a local file cannot be open, and Codex may never have run on this machine.
    if !root.join(entry.get_path()).exists()
        && !lock_directory.join(format!("{thread}.lock")).exists()
    {
        return Ok(None);
    }
    disk::create_directories(&lock_directory)?;
    // Codex removes idle lock files while it holds the coordination lock.
    let coordination_lock = open_lock_file(".coordination.lock")?;
    coordination_lock.lock()?;
    let writer_lock = open_lock_file(&format!("{thread}.lock"))?;
    match writer_lock.try_lock() {
        Ok(()) => Ok(Some(Box::new(writer_lock))),
        Err(TryLockError::WouldBlock) => Err(Error::retry(
            "the session is open: another process holds Codex's writer lock for it",
        )),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}
