//! Reads the lines of archived logs, and caches the last few segments.

use git2::Oid;

use super::Store;
use crate::error::Result;
use crate::format::{Segment, SegmentLines};

/// Two segments are compared at a time, and a third may interleave metadata lines.
const MAX_CACHED_SEGMENTS: usize = 3;

type LineLoader<'a> = Box<dyn Fn(&Segment) -> Result<SegmentLines> + 'a>;

/// A least-recently-used cache of decompressed segments.
pub struct LineReader<'a> {
    load_lines: LineLoader<'a>,
    /// The most recently used segment is last.
    cache: Vec<(Oid, SegmentLines)>,
}

impl<'a> LineReader<'a> {
    /// Creates a reader for the unmodified lines in `store`.
    pub fn new(store: &'a Store) -> Self {
        Self::with_loader(|segment| store.read_lines(segment, 0..segment.line_ids.len()))
    }

    /// Creates a reader for the lines that `load_lines` returns.
    pub fn with_loader(load_lines: impl Fn(&Segment) -> Result<SegmentLines> + 'a) -> Self {
        Self { load_lines: Box::new(load_lines), cache: Vec::new() }
    }

    /// Returns all lines of `segment`.
    pub fn read_segment(&mut self, segment: &Segment) -> Result<&SegmentLines> {
        let entry = match self.cache.iter().position(|(id, _)| *id == segment.id) {
            Some(index) => self.cache.remove(index),
            None => (segment.id, (self.load_lines)(segment)?),
        };
        if self.cache.len() == MAX_CACHED_SEGMENTS {
            self.cache.remove(0);
        }
        self.cache.push(entry);
        Ok(&self.cache[self.cache.len() - 1].1)
    }

    /// Returns the line at `index` in `segment`.
    pub fn read_line(&mut self, segment: &Segment, index: usize) -> Result<&[u8]> {
        Ok(self.read_segment(segment)?.get_line(index))
    }

    /// Removes `segment` from the cache, for a caller that has read its last line.
    pub fn evict_segment(&mut self, segment: &Segment) {
        self.cache.retain(|(id, _)| *id != segment.id);
    }
}
