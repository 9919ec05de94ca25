//! Infers a merge base for versions without a common ancestor. They may still derive from one file,
//! if it was copied manually, the store was lost, or a tombstone removed the ancestor.

use std::hash::Hash;

use super::diff::match_items;
use super::history::History;
use super::line::Line;
use crate::error::Result;

impl<Id: Copy + Ord + Hash, Source: Clone + PartialEq> History<'_, Id, Source> {
    /// Returns the lines that a root of one side shares with the closest state of the other side.
    ///
    /// Both sides once had these lines, so a line that is missing from a side was removed there.
    pub(super) fn infer_base(&mut self, ours: &[Id], theirs: &[Id]) -> Result<Vec<Line<Source>>> {
        let mut base = Vec::new();
        for (side, other_side) in [(ours, theirs), (theirs, ours)] {
            for ancestor in self.graph.list_ancestors(side) {
                if !self.graph.get_parents(ancestor.id).is_empty() {
                    continue;
                }
                let root = self.merge_versions(&[ancestor.id])?;
                let closest = self.find_closest(other_side, &root)?;
                let common_lines = find_common_lines(&root, &closest.text);
                if common_lines.len() > base.len() {
                    base = common_lines;
                }
            }
        }
        Ok(base)
    }
}

/// Returns the lines that `text` and `other` share. If they are less than half of the shorter text,
/// the match is treated as coincidental, and only the common prefix is returned.
fn find_common_lines<Source: Clone>(
    text: &[Line<Source>],
    other: &[Line<Source>],
) -> Vec<Line<Source>> {
    let units = split_units(text);
    let other_units = split_units(other);
    let matches = match_items(&build_keys(&units), &build_keys(&other_units));
    let is_consecutive = |previous: &(usize, usize), next: &(usize, usize)| {
        (previous.0 + 1, previous.1 + 1) == *next
    };

    let mut prefix: &[_] = &[];
    let mut common_units = Vec::new();
    for run in matches.chunk_by(is_consecutive) {
        let (start, other_start) = run[0];
        let run_units = &units[start..start + run.len()];
        if start == 0 && other_start == 0 {
            prefix = run_units;
        }
        if count_nonblank(run_units) > 0 {
            common_units.extend_from_slice(run_units);
        }
    }
    let shorter_count = count_nonblank(&units).min(count_nonblank(&other_units));
    let is_copy = count_nonblank(&common_units) * 2 >= shorter_count;
    if is_copy { common_units.concat() } else { prefix.concat() }
}

/// Splits `lines` into code blocks and single lines, so that a fence never matches by itself.
pub fn split_units<Source>(mut lines: &[Line<Source>]) -> Vec<&[Line<Source>]> {
    let mut units = Vec::new();
    while let [first, rest @ ..] = lines {
        let closing_index = first.is_fence().then(|| rest.iter().position(Line::is_fence));
        let length = closing_index.flatten().map_or(1, |index| index + 2);
        units.push(&lines[..length]);
        lines = &lines[length..];
    }
    units
}

fn build_keys<'a, Source>(units: &[&'a [Line<Source>]]) -> Vec<Vec<&'a [u8]>> {
    units.iter().map(|unit| unit.iter().map(Line::get_content).collect()).collect()
}

fn count_nonblank<Source>(units: &[&[Line<Source>]]) -> usize {
    units.iter().filter(|unit| !unit[0].is_blank()).count()
}
