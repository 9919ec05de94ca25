//! Splits a document into parts, each of which is stored as one segment.

use std::io::{BufRead, Read};

use crate::canonical::MAX_LINE_BYTES;
use crate::digest::compute_digest;
use crate::error::Result;
use crate::format::SEGMENT_SIZE;
use crate::manifest::Level;
use crate::workspace::create_line_length_error;

/// One part of a version, in canonical form.
pub(super) struct Part {
    pub body: Vec<u8>,
    pub level: Level,
    pub identity: u64,
}

impl Part {
    pub fn new(body: Vec<u8>, level: Level, is_last: bool) -> Self {
        let identity = compute_digest([&body[..], &[u8::from(is_last)]]);
        Self { body, level, identity }
    }
}

pub(super) fn is_text(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok() && !bytes.contains(&0)
}

/// Reads `SEGMENT_SIZE` bytes and the rest of the current line into `part`. Returns whether
/// `reader` is at its end.
pub(super) fn read_next_part(reader: &mut impl BufRead, part: &mut Vec<u8>) -> Result<bool> {
    part.clear();
    reader.take(SEGMENT_SIZE as u64).read_to_end(part)?;
    if reader.take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', part)? > MAX_LINE_BYTES {
        return Err(create_line_length_error());
    }
    Ok(reader.fill_buf()?.is_empty())
}
