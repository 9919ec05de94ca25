//! Private, atomic and durable file writes, and file locks.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use rustix::fs::{Access, OFlags, access, fsync};
use rustix::io::{Errno, retry_on_intr};
use tempfile::TempPath;

use crate::digest::compute_digest;
use crate::error::{Context, Result};

/// Creates `directory` if it is missing, and sets its mode to 0700.
pub fn create_private_directory(directory: &Path) -> io::Result<()> {
    create_directories(directory)?;
    fs::set_permissions(directory, Permissions::from_mode(0o700))
}

/// Creates `directory` and its parents with mode 0700. Existing directories keep their mode.
pub fn create_directories(directory: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory)
}

/// Checks that files can be created in `directory`, without creating a file.
pub fn check_writable(directory: &Path) -> Result<()> {
    let is_allowed = access(directory, Access::WRITE_OK | Access::EXEC_OK).map_err(io::Error::from);
    is_allowed.context(|| format!("cannot write to {}", directory.display()))
}

/// Flushes the file or the directory at `path` to the disk.
pub fn flush_path(path: &Path) -> io::Result<()> {
    flush_file(&File::open(path)?)
}

/// Flushes `file` to the disk, through the drive's cache.
pub fn flush_file(file: &File) -> io::Result<()> {
    file.sync_all().or_else(|error| fall_back_to_fsync(file, error))
}

/// Like [`flush_file`], but may omit the timestamps of `file`.
pub fn flush_data(file: &File) -> io::Result<()> {
    file.sync_data().or_else(|error| fall_back_to_fsync(file, error))
}

/// Flushes `file` with a plain `fsync`. On macOS the data may stay in the drive's cache until the
/// next `flush_*` call for any file on that drive, which is an `F_FULLFSYNC` and far slower.
pub fn fsync_file(file: &File) -> io::Result<()> {
    Ok(retry_on_intr(|| fsync(file))?)
}

/// Returns `error`, unless it means that the file system lacks `F_FULLFSYNC`, as SMB does.
fn fall_back_to_fsync(file: &File, error: io::Error) -> io::Result<()> {
    match Errno::from_io_error(&error) {
        Some(errno) if is_unsupported(errno) => fsync_file(file),
        _ => Err(error),
    }
}

/// Returns whether `errno` means that the file system or the kernel lacks an operation.
pub fn is_unsupported(errno: Errno) -> bool {
    [Errno::INVAL, Errno::NOSYS, Errno::NOTSUP, Errno::OPNOTSUPP, Errno::NOTTY].contains(&errno)
}

/// Flushes the directory entry of `path` to the disk.
pub fn flush_parent(path: &Path) -> io::Result<()> {
    flush_path(path.parent().unwrap_or(path))
}

/// Atomically creates or replaces a small file, and flushes it and any new parent directories.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let new_directories = path.ancestors().skip(1).take_while(|directory| !directory.exists());
    let new_directories: Vec<&Path> = new_directories.collect();
    let mut temp_file = AtomicFile::new(path)?;
    temp_file.file.write_all(bytes)?;
    temp_file.replace_target(|| true)?;
    flush_parent(path)?;
    for directory in new_directories {
        flush_parent(directory)?;
    }
    Ok(())
}

/// Locks `file` exclusively. Returns false if another process holds its lock for all of `timeout`.
pub fn lock_with_timeout(file: &File, timeout: Duration) -> io::Result<bool> {
    const POLL_INTERVAL: Duration = Duration::from_millis(10);
    let start = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(true),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if start.elapsed() >= timeout => return Ok(false),
            Err(TryLockError::WouldBlock) => thread::sleep(POLL_INTERVAL),
        }
    }
}

/// Opens an agent's file. Fails if `path` has become a symbolic link or a pipe since discovery.
pub fn open_regular(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let file =
        options.custom_flags((OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32).open(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    Ok(file)
}

/// A temporary file with mode 0600 that is atomically renamed to its target.
pub struct AtomicFile<'a> {
    pub file: File,
    temp_file: TempPath,
    target: &'a Path,
}

impl<'a> AtomicFile<'a> {
    pub fn new(target: &'a Path) -> io::Result<Self> {
        // The name depends only on `target`, so the next attempt removes a file that a crash left.
        let name = compute_digest([target.as_os_str().as_encoded_bytes()]);
        let temp_file = target.with_file_name(format!(".chronicle-{name:016x}.tmp"));
        create_directories(target.parent().unwrap_or(target))?;
        let _ = fs::remove_file(&temp_file);
        let file = OpenOptions::new()
            .read(true)
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&temp_file)?;
        Ok(Self { file, temp_file: TempPath::try_from_path(temp_file)?, target })
    }

    /// Renames the file to its target. Fails if the target exists. The file is durable once the
    /// caller has flushed its directory, so that many new files can share one `F_FULLFSYNC`.
    pub fn create_target(self) -> io::Result<()> {
        fsync_file(&self.file)?;
        Ok(self.temp_file.persist_noclobber(self.target)?)
    }

    /// Flushes the file, and then replaces the target if `is_allowed` returns true. Returns whether
    /// the target was replaced.
    pub fn replace_target(self, is_allowed: impl FnOnce() -> bool) -> io::Result<bool> {
        flush_file(&self.file)?;
        let is_allowed = is_allowed();
        if is_allowed {
            self.temp_file.persist(self.target)?;
        }
        Ok(is_allowed)
    }
}
