//! Reads a session that is one JSON document.

use std::fs::File;
use std::io::{self, Read, Seek};

use crate::canonical::MAX_LINE_BYTES;

/// Reads `file` from its start, up to `MAX_LINE_BYTES`.
pub fn read_document(mut file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(MAX_LINE_BYTES as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
