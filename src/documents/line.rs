//! A line of a merged document, with its stored form.

use std::rc::Rc;

use crate::canonical::Token;
use crate::format::Position;
use crate::merge::{History, Line, match_items};

/// The stored form of a line.
#[derive(PartialEq)]
pub struct StoredLine {
    /// The canonical bytes, without the line ending.
    pub canonical: Vec<u8>,
    /// The tokens that the line is translated with.
    pub tokens: Vec<Token>,
}

/// The stored form of a line, or `None` for a line with a secret that came from the local file.
pub type LineSource = Option<Rc<StoredLine>>;
pub type DocumentLine = Line<LineSource>;
pub type DocumentHistory<'a> = History<'a, Position, LineSource>;

/// Returns the index in `old` and in `new` of each line whose content is unchanged.
pub fn match_lines(old: &[DocumentLine], new: &[DocumentLine]) -> Vec<(usize, usize)> {
    let [old, new] = [old, new].map(|lines| Vec::from_iter(lines.iter().map(Line::get_content)));
    match_items(&old, &new)
}
