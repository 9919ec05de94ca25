//! Removes the segments whose lines a user has edited.

use std::collections::HashSet;

use super::{LineId, Segment};
use crate::digest::ContentHash;

/// Calls [`remove_superseded`], treating the edits of other machines like local edits.
pub fn remove_superseded_on_any_machine(segments: &mut Vec<Segment>, from: u32) {
    let origins: HashSet<ContentHash> =
        segments.iter().flat_map(|segment| segment.header.supersedes.clone()).collect();
    if !origins.is_empty() {
        for segment in segments.iter_mut() {
            segment.annotations.is_superseded |=
                origins.contains(&segment.header.derive_origin_id());
        }
    }
    remove_superseded(segments, from);
}

/// Removes the superseded segments, unless a current segment continues them.
///
/// `segments` must be all segments of one stream that reach the line `from`, ordered by start.
pub fn remove_superseded(segments: &mut Vec<Segment>, from: u32) {
    let is_current = |segment: &&Segment| !segment.annotations.is_superseded;
    if segments.iter().all(|segment| is_current(&segment)) {
        return;
    }
    let current = segments.iter().filter(is_current);
    let current_line_ids: HashSet<LineId> =
        current.flat_map(|segment| segment.line_ids.iter().copied()).collect();
    let mut required_line_ids = HashSet::new();
    for index in (0..segments.len()).rev() {
        let segment = &segments[index];
        let is_required =
            || segment.line_ids.iter().any(|line_id| required_line_ids.contains(line_id));
        if !is_current(&segment) && !is_required() {
            segments.remove(index);
            continue;
        }
        let start = segment.header.start;
        if start.line >= from && !current_line_ids.contains(&start.line_id) {
            required_line_ids.insert(start.line_id);
        }
    }
}
