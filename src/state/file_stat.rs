//! The file metadata that change detection compares.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use jiff::{SignedDuration, Timestamp};

use crate::clock;

/// The metadata that shows whether a file has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileStat {
    /// The file's length in bytes.
    pub size: u64,
    /// The inode number.
    pub inode: u64,
    /// The mtime in nanoseconds.
    pub(super) modified: i64,
    /// The ctime in nanoseconds. Unlike the mtime, a program cannot set it to an earlier time.
    pub(super) changed: i64,
}

impl From<&Metadata> for FileStat {
    fn from(file: &Metadata) -> Self {
        let nanos =
            |seconds: i64, nanos| seconds.saturating_mul(1_000_000_000).saturating_add(nanos);
        Self {
            size: file.len(),
            inode: file.ino(),
            modified: nanos(file.mtime(), file.mtime_nsec()),
            changed: nanos(file.ctime(), file.ctime_nsec()),
        }
    }
}

impl FileStat {
    /// Returns the modification time.
    pub fn get_mtime(&self) -> Timestamp {
        Timestamp::from_nanosecond(self.modified.into()).unwrap_or_default()
    }

    /// Returns the time since the file was written. A file with a future timestamp counts as old.
    pub fn get_age(&self) -> SignedDuration {
        let written = Timestamp::from_nanosecond(self.modified.min(self.changed).into());
        let written = written.ok().filter(|time| !clock::is_future(*time));
        Timestamp::now().duration_since(written.unwrap_or_default())
    }
}
