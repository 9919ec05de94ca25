//! Temporary directories for history. They are in the data directory, so they have the same
//! protection as the archive, which `$TMPDIR` does not.

use std::fs::{self, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;

use crate::disk;
use crate::error::{Context, Result};
use crate::manifest::Environment;

const NAME_PREFIX: &str = "scratch-";

/// A private directory that is removed on drop. Its lock marks it as in use.
pub struct ScratchDirectory {
    directory: TempDir,
    /// Declared last, so that the lock is held until `directory` has been removed.
    _lock: File,
}

impl ScratchDirectory {
    /// Creates a scratch directory, after removing the directories that killed processes left.
    pub fn create(env: &Environment) -> Result<Self> {
        try_remove_abandoned(env);
        let parent = env.get_data_directory();
        Self::create_in(&parent)
            .context(|| format!("cannot create a scratch directory in {}", parent.display()))
    }

    fn create_in(parent: &Path) -> io::Result<Self> {
        disk::create_directories(parent)?;
        loop {
            let directory = tempfile::Builder::new()
                .prefix(NAME_PREFIX)
                .permissions(Permissions::from_mode(0o700))
                .tempdir_in(parent)?;
            // Until the directory is locked, another process may remove it as abandoned.
            let lock = match File::open(directory.path()) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                opened => opened?,
            };
            lock.lock()?;
            if directory.path().try_exists()? {
                return Ok(Self { directory, _lock: lock });
            }
        }
    }

    pub fn get_path(&self) -> &Path {
        self.directory.path()
    }
}

/// Removes every scratch directory that no process has locked, and returns the first failure.
pub fn remove_abandoned(env: &Environment) -> Result<()> {
    let parent = env.get_data_directory();
    let entries = match fs::read_dir(&parent) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        listed => listed.context(|| format!("cannot read {}", parent.display()))?,
    };
    let mut outcome = Ok(());
    for entry in entries {
        let entry = entry.context(|| format!("cannot read {}", parent.display()))?;
        if entry.file_name().to_string_lossy().starts_with(NAME_PREFIX) {
            let removal = remove_unless_locked(&entry.path());
            outcome = outcome.and(removal);
        }
    }
    outcome
}

/// Calls [`remove_abandoned`] and ignores its error. The next command retries the removal, and a
/// purge reports the error.
pub fn try_remove_abandoned(env: &Environment) {
    let _ = remove_abandoned(env);
}

fn remove_unless_locked(path: &Path) -> Result<()> {
    let describe_failure = || format!("cannot remove {}", path.display());
    let lock = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        opened => opened.context(describe_failure)?,
    };
    match lock.try_lock() {
        Ok(()) => remove_if_present(path),
        Err(TryLockError::WouldBlock) => Ok(()),
        Err(TryLockError::Error(error)) => Err(error).context(describe_failure),
    }
}

/// Removes the file or the directory tree at `path`. A missing `path` is not an error.
pub fn remove_if_present(path: &Path) -> Result<()> {
    let removal = match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(error) => Err(error),
    };
    match removal {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removal => removal.context(|| format!("cannot remove {}", path.display())),
    }
}
