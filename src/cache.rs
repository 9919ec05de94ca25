//! The lock on the cache directory, which serializes search index updates and purges.
//!
//! A reader takes the lock before it opens the archive, and a purge takes the lock after it has
//! removed its sessions from the archive. A purge therefore clears all data that was indexed from
//! an earlier archive.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::disk;
use crate::error::{Context, Error, Result};
use crate::scratch::remove_if_present;

/// This file is never removed, because two processes could then lock different inodes.
const LOCK_FILE: &str = "lock";

/// A cache directory that only this process may change.
pub struct LockedCache {
    directory: PathBuf,
    _lock: File,
}

impl LockedCache {
    /// Creates `directory` if it is missing, and waits for its lock.
    pub fn acquire_lock(directory: &Path) -> Result<Self> {
        let lock = open_lock_file(directory)?;
        lock.lock().context(|| format!("cannot lock {}", directory.display()))?;
        Ok(Self { directory: directory.to_owned(), _lock: lock })
    }

    /// Like [`Self::acquire_lock`], but fails if another process holds the lock for all of
    /// `timeout`.
    pub fn acquire_within(directory: &Path, timeout: Duration) -> Result<Self> {
        let lock = open_lock_file(directory)?;
        let describe_failure = || format!("cannot lock {}", directory.display());
        if !disk::lock_with_timeout(&lock, timeout).context(describe_failure)? {
            let error = Error::retry(format!("a search held the lock for {timeout:?}"))
                .hint("run again when the search has finished");
            return Err(error).context(describe_failure);
        }
        Ok(Self { directory: directory.to_owned(), _lock: lock })
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Removes everything in the directory except the lock file.
    pub fn remove_contents(&self) -> Result<()> {
        let describe_failure = || format!("cannot read {}", self.directory.display());
        for entry in fs::read_dir(&self.directory).context(describe_failure)? {
            let entry = entry.context(describe_failure)?;
            if entry.file_name() != LOCK_FILE {
                remove_if_present(&entry.path())?;
            }
        }
        Ok(())
    }
}

fn open_lock_file(directory: &Path) -> Result<File> {
    let describe_failure = || format!("cannot use {}", directory.display());
    disk::create_private_directory(directory).context(describe_failure)?;
    let path = directory.join(LOCK_FILE);
    File::options().create(true).append(true).open(path).context(describe_failure)
}
