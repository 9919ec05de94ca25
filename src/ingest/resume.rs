//! Decides whether a log was only appended to, so that reading can continue at its cursor.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::os::unix::fs::FileExt;

use super::Source;
use crate::state::{Cursor, FileStat};

/// The maximum cursor offset up to which the checksum is always verified. A longer file that has
/// grown is usually checked only by fingerprint, so that only the appended bytes are read.
pub const MAX_CHECKSUM_BYTES: u64 = 4 << 20;

impl Source<'_> {
    /// Returns the cursor to continue `file` from, unless the bytes before `cursor` have changed.
    pub(super) fn resume_cursor(&mut self, cursor: Cursor, file: &File) -> Option<Cursor> {
        let file_stat = self.file.file_stat;
        // `has_backlog` is reset, because later passes over the file need not verify the checksum
        // again.
        let has_backlog = std::mem::take(&mut self.has_backlog);
        // An in-place edit that preserves the length changes neither the inode nor the last bytes.
        let needs_checksum =
            has_backlog || cursor.offset <= MAX_CHECKSUM_BYTES || cursor.offset == file_stat.size;
        validate_cursor(cursor, file, file_stat, needs_checksum)
    }
}

fn validate_cursor(
    mut cursor: Cursor,
    file: &File,
    file_stat: FileStat,
    needs_checksum: bool,
) -> Option<Cursor> {
    if file_stat.size < cursor.offset
        || cursor.compute_fingerprint(file, file_stat).ok()? != cursor.fingerprint
    {
        return None;
    }
    if needs_checksum && compute_checksum(file, cursor.offset).ok()? != cursor.checksum {
        return None;
    }
    if cursor.unterminated && file_stat.size > cursor.offset {
        let mut next_byte = [0];
        file.read_exact_at(&mut next_byte, cursor.offset).ok()?;
        if next_byte != *b"\n" {
            return None;
        }
        cursor.advance_past(&next_byte);
    }
    Some(cursor)
}

/// Returns the CRC-32 of the first `length` bytes of `file`.
fn compute_checksum(mut file: &File, length: u64) -> io::Result<u32> {
    file.rewind()?;
    let mut reader = BufReader::with_capacity(64 << 10, file.take(length));
    let mut hasher = crc32fast::Hasher::new();
    while let bytes @ [_, ..] = reader.fill_buf()? {
        hasher.update(bytes);
        let byte_count = bytes.len();
        reader.consume(byte_count);
    }
    Ok(hasher.finalize())
}
