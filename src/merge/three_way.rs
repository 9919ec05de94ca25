//! Merges two edits of one text. Where git merges cleanly, the result equals git's. Otherwise a
//! line that either side removed is removed, and the lines that either side added are kept.

use std::ops::Range;

use super::blocks::{Granularity, combine_insertions};
use super::diff::compute_hunks;
use super::line::Line;
use super::moves::resolve_moves;

/// Returns `base` with the changes of `ours` and of `theirs`. In a conflict, `ours` comes first.
pub fn merge_lines<Source: Clone + PartialEq>(
    base: &[Line<Source>],
    ours: &[Line<Source>],
    theirs: &[Line<Source>],
) -> Vec<Line<Source>> {
    let inputs = Inputs { base, sides: [ours, theirs] };
    let exact = inputs.merge_texts(|line| &line.bytes);
    if !exact.has_conflict {
        return exact.lines;
    }
    // Merge again without line endings. An append changes the ending of the last line, which is not
    // an edit of that line.
    let lines = inputs.merge_texts(Line::get_content).lines;
    let mut lines = resolve_moves([base, ours, theirs], &lines);
    inputs.normalize_endings(&mut lines);
    lines
}

struct Inputs<'a, Source> {
    base: &'a [Line<Source>],
    sides: [&'a [Line<Source>]; 2],
}

struct Output<Source> {
    lines: Vec<Line<Source>>,
    has_conflict: bool,
}

/// One side's replacement of a range of the base.
struct Change {
    /// The index into `Inputs::sides`.
    side: usize,
    removed: Range<usize>,
    inserted: Range<usize>,
}

type GetKey<Source> = fn(&Line<Source>) -> &[u8];

impl<Source: Clone + PartialEq> Inputs<'_, Source> {
    /// Merges the inputs, comparing lines by `get_key`.
    fn merge_texts(&self, get_key: GetKey<Source>) -> Output<Source> {
        let changes = self.list_changes(get_key);
        let mut output = Output { lines: Vec::new(), has_conflict: false };
        let mut base_index = 0;
        let mut side_indexes = [0, 0];
        for group in group_changes(&changes, |change, end| change.removed.start <= end) {
            let start = group[0].removed.start;
            let end = group.iter().map(|change| change.removed.end).max().unwrap_or(start);
            self.copy_unchanged(base_index..start, side_indexes, &mut output.lines);

            let [ours, theirs] = [0, 1].map(|side| {
                let side_start = side_indexes[side] + (start - base_index);
                let last_change = group.iter().rfind(|change| change.side == side);
                let side_end = match last_change {
                    Some(change) => change.inserted.end + (end - change.removed.end),
                    None => side_start + (end - start),
                };
                side_start..side_end
            });
            base_index = end;
            side_indexes = [ours.end, theirs.end];

            let ours = &self.sides[0][ours];
            let theirs = &self.sides[1][theirs];
            if let [only] = group {
                output.lines.extend_from_slice(self.get_inserted(only));
            } else if ours.iter().map(get_key).eq(theirs.iter().map(get_key)) {
                output.lines.extend_from_slice(ours);
            } else {
                output.has_conflict = true;
                self.resolve_conflict(group, &mut output.lines);
            }
        }
        self.copy_unchanged(base_index..self.base.len(), side_indexes, &mut output.lines);
        output
    }

    /// Returns the changes of both sides, in the order of the base.
    fn list_changes(&self, get_key: GetKey<Source>) -> Vec<Change> {
        let base_keys = Vec::from_iter(self.base.iter().map(get_key));
        let mut changes = Vec::new();
        for (side, lines) in self.sides.iter().enumerate() {
            let keys = Vec::from_iter(lines.iter().map(get_key));
            for hunk in compute_hunks(&base_keys, &keys) {
                changes.push(Change { side, removed: hunk.old, inserted: hunk.new });
            }
        }
        changes.sort_by_key(|change| (change.removed.start, change.removed.end, change.side));
        changes
    }

    fn get_inserted(&self, change: &Change) -> &[Line<Source>] {
        &self.sides[change.side][change.inserted.clone()]
    }

    /// Appends the lines `range` of the base, which start at `side_indexes` in the sides.
    fn copy_unchanged(
        &self,
        range: Range<usize>,
        side_indexes: [usize; 2],
        output: &mut Vec<Line<Source>>,
    ) {
        for (offset, base) in self.base[range].iter().enumerate() {
            let ours = &self.sides[0][side_indexes[0] + offset];
            let theirs = &self.sides[1][side_indexes[1] + offset];
            output.push(merge_value(base, ours, theirs).clone());
        }
    }

    /// Appends the lines that `changes` insert. Every base line in their range is removed by at
    /// least one change.
    fn resolve_conflict(&self, changes: &[Change], output: &mut Vec<Line<Source>>) {
        // Replacements of adjacent lines are independent, even if their new lines are equal.
        let is_overlapping = |change: &Change, end: usize| {
            let is_insertion_point = |other: &Change| other.removed == (end..end);
            change.removed.start < end
                || change.removed.start == end && changes.iter().any(is_insertion_point)
        };
        for group in group_changes(changes, is_overlapping) {
            let mut first = Vec::new();
            let mut second = Vec::new();
            for change in group {
                let lines = if change.side == group[0].side { &mut first } else { &mut second };
                lines.extend_from_slice(self.get_inserted(change));
            }
            let has_insertion = group.iter().any(|change| change.removed.is_empty());
            let granularity = if has_insertion { Granularity::Block } else { Granularity::Line };
            output.extend(combine_insertions(&first, &second, granularity));
        }
    }

    /// Adds missing line endings to `lines`, and three-way merges the line ending style and the
    /// presence of a final newline.
    fn normalize_endings(&self, lines: &mut [Line<Source>]) {
        let texts = [self.base, self.sides[0], self.sides[1]];
        let [base, ours, theirs] = texts.map(find_first_ending);
        let merged_ending = merge_value(base, ours, theirs).or(ours).or(theirs).unwrap_or(b"\n");
        let is_uniform = texts.into_iter().all(has_uniform_endings);
        for line in lines.iter_mut() {
            if is_uniform || line.get_ending().is_empty() {
                line.set_ending(merged_ending);
            }
        }
        let [base, ours, theirs] = texts.map(is_unterminated);
        if merge_value(base, ours, theirs)
            && let Some(last) = lines.last_mut().filter(|last| !last.get_content().is_empty())
        {
            last.set_ending(b"");
        }
    }
}

/// Splits `changes` into groups. `is_member` receives a change and the current end of the group.
fn group_changes(changes: &[Change], is_member: impl Fn(&Change, usize) -> bool) -> Vec<&[Change]> {
    let mut groups = Vec::new();
    let mut remaining = changes;
    while let Some(first) = remaining.first() {
        let mut end = first.removed.end;
        let mut length = 1;
        while let Some(next) = remaining.get(length).filter(|next| is_member(next, end)) {
            end = end.max(next.removed.end);
            length += 1;
        }
        groups.push(&remaining[..length]);
        remaining = &remaining[length..];
    }
    groups
}

/// Returns the value that differs from `base`, and `ours` if both do.
fn merge_value<Value: PartialEq>(base: Value, ours: Value, theirs: Value) -> Value {
    if ours == base { theirs } else { ours }
}

fn find_first_ending<Source>(lines: &[Line<Source>]) -> Option<&[u8]> {
    lines.first().map(Line::get_ending).filter(|ending| !ending.is_empty())
}

fn has_uniform_endings<Source>(lines: &[Line<Source>]) -> bool {
    let first_ending = find_first_ending(lines);
    let mut endings = lines.iter().map(Line::get_ending);
    endings.all(|ending| ending.is_empty() || Some(ending) == first_ending)
}

fn is_unterminated<Source>(lines: &[Line<Source>]) -> bool {
    lines.last().is_some_and(|last| last.get_ending().is_empty())
}
