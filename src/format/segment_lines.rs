//! The decompressed lines of a log's segment.

use std::ops::Range;

use crate::error::{Error, Result};

/// A segment's body, split into one line for each line id.
pub struct SegmentLines {
    body: Vec<u8>,
    /// The offset of each line, followed by the length of `body`.
    offsets: Vec<usize>,
}

impl SegmentLines {
    /// Splits `body`, and fails unless it has `line_count` lines.
    pub fn new(body: Vec<u8>, line_count: usize) -> Result<Self> {
        let mut offsets = vec![0];
        let line_ends = memchr::memchr_iter(b'\n', &body).map(|newline| newline + 1);
        offsets.extend(line_ends.take(line_count + 1));
        if offsets.last() != Some(&body.len()) {
            offsets.push(body.len());
        }
        if offsets.len() != line_count + 1 {
            let actual_count = body.split_inclusive(|byte| *byte == b'\n').count();
            let message = format!("the body has {actual_count} lines for {line_count} line ids");
            return Err(Error::failed(message));
        }
        Ok(Self { body, offsets })
    }

    /// Treats all of `body` as one line, because a part of a document has one line id.
    pub fn from_document(body: Vec<u8>) -> Self {
        Self { offsets: vec![0, body.len()], body }
    }

    /// Returns the line at `index`, with its newline if it has one.
    pub fn get_line(&self, index: usize) -> &[u8] {
        &self.body[self.offsets[index]..self.offsets[index + 1]]
    }

    /// Returns the lines whose indexes are in `range`.
    pub fn iter_range(&self, range: Range<usize>) -> impl Iterator<Item = &[u8]> {
        range.map(|index| self.get_line(index))
    }

    /// Returns all lines.
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.iter_range(0..self.offsets.len() - 1)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::format::property_config::create_seeded_config;

    #[test]
    fn error_names_both_line_counts() {
        let error = SegmentLines::new(b"a\nb\nc".to_vec(), 1).err().unwrap();
        assert_eq!(error.message, "the body has 3 lines for 1 line ids");
    }

    #[test]
    fn returns_lines_in_range() {
        let lines = SegmentLines::new(b"a\n\nb\nc".to_vec(), 4).unwrap();
        assert_eq!(Vec::from_iter(lines.iter_range(1..3)), [&b"\n"[..], b"b\n"]);
        assert_eq!(lines.get_line(3), b"c");
    }

    #[test]
    fn document_is_one_line() {
        for body in [&b""[..], b"a\nb\n"] {
            assert_eq!(Vec::from_iter(SegmentLines::from_document(body.to_vec()).iter()), [body]);
        }
    }

    proptest! {
        #![proptest_config(create_seeded_config())]

        #[test]
        fn accepts_only_actual_line_count(body in "[a\r\n]{0,12}") {
            let expected: Vec<_> = body.split_inclusive('\n').map(str::as_bytes).collect();
            for line_count in 0..expected.len() + 3 {
                let result = SegmentLines::new(body.clone().into_bytes(), line_count);
                prop_assert_eq!(result.is_ok(), line_count == expected.len());
                if let Ok(lines) = result {
                    prop_assert_eq!(&Vec::from_iter(lines.iter()), &expected);
                }
            }
        }
    }
}
