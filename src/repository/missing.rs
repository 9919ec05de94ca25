//! Compares one stream's segments in two locations.

use std::collections::HashSet;

use crate::error::Result;
use crate::format::{LineId, Segment, Stream, remove_superseded_on_any_machine};
use crate::repository::Repository;
use crate::state::SegmentLocation;

/// The segments of one stream from a given line on, in a source and in a destination.
pub struct StreamCopies {
    /// The current segments in the source.
    pub source_segments: Vec<Segment>,
    /// The segments in the destination that can overlap `source_segments`.
    pub destination_segments: Vec<Segment>,
}

/// The line ids in a location, and which of the lines are redacted.
#[derive(Default)]
pub struct LineSet {
    line_ids: HashSet<LineId>,
    /// The ids of the lines that are only in redacted segments.
    redacted_line_ids: HashSet<LineId>,
}

impl LineSet {
    /// Adds the lines of `segment`, and returns whether any line is new or, with
    /// `accepts_originals`, is the original of a redacted line.
    pub fn insert(&mut self, segment: &Segment, accepts_originals: bool) -> bool {
        let is_redacted = segment.header.redacted > 0 || segment.annotations.is_retracted;
        let mut is_useful = false;
        for line_id in &segment.line_ids {
            let is_new = self.line_ids.insert(*line_id);
            if is_redacted && is_new {
                self.redacted_line_ids.insert(*line_id);
            }
            let is_original = !is_redacted && self.redacted_line_ids.remove(line_id);
            is_useful |= is_new || is_original && accepts_originals;
        }
        is_useful
    }
}

impl StreamCopies {
    /// Returns the `source_segments` that add a line or, with `accepts_originals`, the original of
    /// a redacted line.
    pub fn into_missing(self, accepts_originals: bool) -> Vec<Segment> {
        let mut lines = LineSet::default();
        for segment in &self.destination_segments {
            lines.insert(segment, accepts_originals);
        }
        let mut missing = Vec::new();
        for segment in self.source_segments {
            if lines.insert(&segment, accepts_originals) {
                missing.push(segment);
            }
        }
        missing
    }
}

impl Repository {
    /// Loads the segments of `stream` that reach `line` in `from`, and their counterparts in `to`.
    pub fn load_copies(
        &self,
        from: SegmentLocation,
        to: SegmentLocation,
        stream: &Stream,
        line: u32,
    ) -> Result<StreamCopies> {
        let mut offered = self.state.list_segments(from, stream, line)?;
        if from == SegmentLocation::Archive {
            remove_superseded_on_any_machine(&mut offered, line);
        }
        let first_line = offered.first().map_or(line, |segment| segment.header.start.line);
        Ok(StreamCopies {
            source_segments: offered,
            destination_segments: self.state.list_segments(to, stream, first_line)?,
        })
    }

    /// Returns the segments of `stream` in `from`, from `line` on, that have a line which `to`
    /// lacks.
    pub fn find_missing_segments(
        &self,
        from: SegmentLocation,
        to: SegmentLocation,
        stream: &Stream,
        line: u32,
    ) -> Result<Vec<Segment>> {
        Ok(self.load_copies(from, to, stream, line)?.into_missing(false))
    }
}
