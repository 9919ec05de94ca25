//! A line of text, with caller-defined data that is preserved through merges.

use std::rc::Rc;

/// One line of a text.
#[derive(Clone, Debug, PartialEq)]
pub struct Line<Source> {
    /// The bytes, including the line ending if there is one.
    pub bytes: Rc<[u8]>,
    /// The origin of the line. It has no effect on the bytes of a merge.
    pub source: Source,
}

impl<Source> Line<Source> {
    /// Returns the bytes without the line ending.
    pub fn get_content(&self) -> &[u8] {
        split_line_ending(&self.bytes).0
    }

    /// Returns the line ending, which is empty for an unterminated line.
    pub fn get_ending(&self) -> &[u8] {
        split_line_ending(&self.bytes).1
    }

    pub(super) fn set_ending(&mut self, ending: &[u8]) {
        if self.get_ending() != ending {
            self.bytes = [self.get_content(), ending].concat().into();
        }
    }

    /// Returns whether the line has only whitespace.
    pub fn is_blank(&self) -> bool {
        self.bytes.trim_ascii().is_empty()
    }

    /// Returns whether the line opens or closes a Markdown code block.
    pub fn is_fence(&self) -> bool {
        let text = self.bytes.trim_ascii_start();
        text.starts_with(b"```") || text.starts_with(b"~~~")
    }

    /// Returns the level of a Markdown heading, or `None` for any other line.
    pub(super) fn get_heading_level(&self) -> Option<usize> {
        let level = self.bytes.iter().take_while(|&&byte| byte == b'#').count();
        let is_heading = level > 0 && self.bytes.get(level) == Some(&b' ');
        is_heading.then_some(level)
    }
}

/// Splits `text` into lines that have the default source.
pub fn split_lines<Source: Default>(text: &[u8]) -> Vec<Line<Source>> {
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    lines.map(|bytes| Line { bytes: bytes.into(), source: Source::default() }).collect()
}

/// Concatenates the bytes of `lines`.
pub fn join_lines<Source>(lines: &[Line<Source>]) -> Vec<u8> {
    let mut text = Vec::new();
    for line in lines {
        text.extend_from_slice(&line.bytes);
    }
    text
}

/// Splits `line` into its content and its line ending, which is LF, CRLF or empty.
pub fn split_line_ending(line: &[u8]) -> (&[u8], &[u8]) {
    let ending_length = match line {
        [.., b'\r', b'\n'] => 2,
        [.., b'\n'] => 1,
        _ => 0,
    };
    line.split_at(line.len() - ending_length)
}
