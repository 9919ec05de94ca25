//! Reads the lines of a local file.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};

use crate::agents::Entry;
use crate::canonical::MAX_LINE_BYTES;
use crate::error::{Error, Result};

const BUFFER_BYTES: usize = 256 << 10;

/// A reader for the lines in a byte range of a file.
pub struct Lines<'a> {
    reader: BufReader<Box<dyn Read + 'a>>,
    line: Vec<u8>,
}

impl<'a> Lines<'a> {
    pub fn new(mut file: &'a File, begin: u64, end: u64) -> Result<Self> {
        file.seek(SeekFrom::Start(begin))?;
        let capacity = (end - begin).clamp(1, BUFFER_BYTES as u64) as usize;
        Ok(Self {
            reader: BufReader::with_capacity(capacity, Box::new(file.take(end - begin))),
            line: Vec::new(),
        })
    }

    /// Returns a reader for all lines of `file`, which it decompresses if `entry` is compressed.
    pub fn read_all(file: &'a File, entry: &Entry) -> Result<Self> {
        let lines = Self::new(file, 0, file.metadata()?.len())?;
        if !entry.is_compressed {
            return Ok(lines);
        }
        Ok(Self {
            reader: BufReader::with_capacity(
                BUFFER_BYTES,
                Box::new(zstd::Decoder::with_buffer(lines.reader)?),
            ),
            ..lines
        })
    }

    /// Returns the next line, including its newline if it has one. Returns an empty slice at the
    /// end of the range.
    pub fn next(&mut self) -> Result<&[u8]> {
        self.line.clear();
        (&mut self.reader).take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut self.line)?;
        if self.line.len() > MAX_LINE_BYTES {
            return Err(create_line_length_error());
        }
        Ok(&self.line)
    }
}

pub fn create_line_length_error() -> Error {
    Error::failed(format!(
        "the file has a line that exceeds the limit of {} MiB",
        MAX_LINE_BYTES >> 20
    ))
    .hint("shorten that line; it and all later lines are not synced")
}
