//! Appends to a log that its agent may append to at any moment.

use std::borrow::Cow;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;

use jiff::SignedDuration;

use super::plan::create_changed_error;
use crate::disk;
use crate::error::{Error, Result};
use crate::state::{Cursor, FileStat};

/// The age after which a partial line is assumed never to be completed by its writer.
const ABANDONED_LINE_AGE: SignedDuration = SignedDuration::from_secs(60);

/// A writer that appends to an open log, and never changes an existing byte.
pub struct LogAppender<'a> {
    file: &'a File,
    /// The size that the file has unless another process has appended to it.
    expected_size: u64,
    /// The cursor, whose offset is the end of the last whole line.
    cursor: Cursor,
    /// The bytes after the last complete line. The first append consumes them.
    partial_line: Vec<u8>,
    is_abandoned: bool,
    needs_newline: bool,
    /// Whether only a newline was appended to `partial_line`. That line must be read first.
    pub has_closed_partial_line: bool,
}

impl<'a> LogAppender<'a> {
    /// Fails unless `file` still has `file_stat`.
    pub fn new(file: &'a File, file_stat: FileStat, cursor: &Cursor) -> Result<Self> {
        if FileStat::from(&file.metadata()?) != file_stat {
            return Err(create_changed_error());
        }
        let mut partial_line = vec![0; file_stat.size.saturating_sub(cursor.offset) as usize];
        file.read_exact_at(&mut partial_line, cursor.offset)?;
        Ok(Self {
            file,
            expected_size: file_stat.size,
            cursor: cursor.clone(),
            partial_line,
            is_abandoned: is_abandoned(file_stat, cursor),
            needs_newline: cursor.unterminated,
            has_closed_partial_line: false,
        })
    }

    /// Appends `lines`, without the prefix that an interrupted write has left in the file.
    pub fn append_lines(&mut self, lines: &[u8]) -> Result<()> {
        if self.has_closed_partial_line {
            return Ok(());
        }
        let partial_line = std::mem::take(&mut self.partial_line);
        // All records have a similar prefix, so less than half a line does not identify a record.
        let first_line_length = memchr::memchr(b'\n', lines).unwrap_or(lines.len());
        let is_long_prefix =
            partial_line.is_empty() || partial_line.len() + 1 >= first_line_length / 2;
        let new_bytes = match lines.strip_prefix(&partial_line[..]) {
            Some(rest) if is_long_prefix || self.is_abandoned => rest,
            _ if self.is_abandoned => {
                self.has_closed_partial_line = true;
                b"\n"
            }
            _ => return Err(create_partial_line_error()),
        };
        if !self.has_expected_size()? {
            return Err(create_changed_error());
        }
        // A single write prevents the agent's lines from being interleaved with one of `lines`.
        let new_bytes = if std::mem::take(&mut self.needs_newline) {
            Cow::Owned([b"\n", new_bytes].concat())
        } else {
            Cow::Borrowed(new_bytes)
        };
        self.file.write_all(&new_bytes)?;
        self.expected_size += new_bytes.len() as u64;
        self.cursor.advance_past(&partial_line);
        self.cursor.advance_past(&new_bytes);
        Ok(())
    }

    /// Flushes the appended lines, and returns the cursor after them.
    pub fn flush_lines(self) -> Result<Cursor> {
        disk::flush_data(self.file)?;
        Ok(self.cursor)
    }

    /// Returns whether no other process has appended to the file.
    pub fn has_expected_size(&self) -> Result<bool> {
        Ok(self.file.metadata()?.len() == self.expected_size)
    }
}

/// Fails if the log with `file_stat` and `cursor` ends in a line that its agent is still writing.
pub fn check_line_finished(file_stat: FileStat, cursor: &Cursor) -> Result<()> {
    if cursor.offset < file_stat.size && !is_abandoned(file_stat, cursor) {
        return Err(create_partial_line_error());
    }
    Ok(())
}

fn is_abandoned(file_stat: FileStat, cursor: &Cursor) -> bool {
    cursor.cut_short || file_stat.get_age() >= ABANDONED_LINE_AGE
}

fn create_partial_line_error() -> Error {
    Error::retry("the file's last line is still being written")
}
