//! Writes a whole file in an agent's directory atomically.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::SystemTime;

use super::plan::create_changed_error;
use super::render::Sink;
use crate::digest::{ContentHash, Digest};
use crate::disk::AtomicFile;
use crate::error::Result;
use crate::state::FileStat;

/// The condition that the target path must meet when the new file is renamed to it.
pub enum Precondition {
    Absent,
    HasStat(FileStat),
    HasDigest(ContentHash),
}

/// Writes the bytes that `write_content` passes to its sink, flushes them, and renames the file to
/// `path`. It fails if `precondition` does not hold. The caller flushes the directory.
pub fn write_file(
    path: &Path,
    mtime: SystemTime,
    precondition: Precondition,
    write_content: impl FnOnce(Sink) -> Result<()>,
) -> Result<File> {
    let mut temp_file = AtomicFile::new(path)?;
    write_content(&mut |bytes| Ok(temp_file.file.write_all(bytes)?))?;
    let file = temp_file.file.try_clone()?;
    file.set_modified(mtime)?;
    let is_written = match precondition {
        Precondition::Absent => match temp_file.create_target() {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => false,
            result => result.map(|()| true)?,
        },
        Precondition::HasStat(expected) => temp_file.replace_target(|| {
            path.metadata().is_ok_and(|metadata| FileStat::from(&metadata) == expected)
        })?,
        Precondition::HasDigest(expected) => temp_file.replace_target(|| {
            File::open(path)
                .and_then(Digest::digest_reader)
                .is_ok_and(|digest| digest == expected.0)
        })?,
    };
    if is_written { Ok(file) } else { Err(create_changed_error()) }
}
