//! Byte ranges that contain secrets, and their replacements.

use std::ops::Range;

/// The byte range of a secret, or of one fragment of a secret.
#[derive(Clone)]
pub struct Finding {
    pub range: Range<usize>,
    pub kind: &'static str,
    /// Whether this finding continues the secret of an earlier fragment.
    pub continues: bool,
}

impl Finding {
    pub fn with_offset(self, map_offset: impl Fn(usize) -> usize) -> Self {
        Self { range: map_offset(self.range.start)..map_offset(self.range.end), ..self }
    }

    /// Returns one finding for each non-empty range in `fragments`.
    pub fn split<I>(&self, fragments: I) -> impl Iterator<Item = Self> + use<I>
    where
        I: IntoIterator<Item = Range<usize>>,
    {
        let Self { kind, continues, .. } = *self;
        let fragments = fragments.into_iter().filter(|fragment| !fragment.is_empty()).enumerate();
        fragments.map(move |(index, range)| Self { range, kind, continues: continues || index > 0 })
    }

    /// Returns the fragments of this finding outside `gaps`, which must be sorted.
    pub fn subtract_ranges(&self, gaps: impl IntoIterator<Item = Range<usize>>) -> Vec<Self> {
        let mut fragments = Vec::new();
        let mut start = self.range.start;
        for gap in gaps.into_iter().take_while(|gap| gap.start < self.range.end) {
            fragments.push(start..gap.start);
            start = start.max(gap.end);
        }
        fragments.push(start..self.range.end);
        self.split(fragments).collect()
    }
}

/// Sorts `findings` and merges overlapping ranges. If two findings have equal starts, the merged
/// finding has the kind of the first in `findings`.
pub fn merge_overlapping(findings: &mut Vec<Finding>) {
    findings.sort_by_key(|finding| finding.range.start);
    findings.dedup_by(|next, last| {
        let overlaps = next.range.start < last.range.end;
        if overlaps {
            last.range.end = last.range.end.max(next.range.end);
        }
        overlaps
    });
}

pub struct Edit {
    pub range: Range<usize>,
    pub text: String,
}

impl Edit {
    pub fn with_offset(self, map_offset: impl Fn(usize) -> usize) -> Self {
        Self { range: map_offset(self.range.start)..map_offset(self.range.end), ..self }
    }
}

/// Returns `bytes` with `edits` applied. `edits` must be sorted and disjoint.
pub fn apply_edits(bytes: &[u8], edits: &[Edit]) -> Vec<u8> {
    let mut output = Vec::with_capacity(bytes.len());
    let mut copied_end = 0;
    for Edit { range, text } in edits {
        output.extend_from_slice(&bytes[copied_end..range.start]);
        output.extend_from_slice(text.as_bytes());
        copied_end = range.end;
    }
    output.extend_from_slice(&bytes[copied_end..]);
    output
}

/// Returns the range of the lines that overlap `range`, including the final newline.
pub fn find_enclosing_lines(bytes: &[u8], range: &Range<usize>) -> Range<usize> {
    let start = memchr::memrchr(b'\n', &bytes[..range.start]).map_or(0, |offset| offset + 1);
    start
        ..memchr::memchr(b'\n', &bytes[range.end..])
            .map_or(bytes.len(), |offset| range.end + offset + 1)
}
