//! Removes the second copy of lines that both sides moved, and the lines that one side moved and
//! the other deleted.
//!
//! Three machines can merge the same additions in different orders, which a later diff detects as a
//! move.

use std::collections::HashMap;

use super::line::Line;

/// How often one line occurs in the inputs and in the output of a merge.
#[derive(Clone, Copy, Default)]
struct Counts {
    base: usize,
    ours: usize,
    theirs: usize,
    merged: usize,
}

impl Counts {
    /// Returns whether `merged` exceeds the count in `base` plus both sides' additions.
    fn exceeds_expected_count(self) -> bool {
        let expected_count = (self.ours + self.theirs).saturating_sub(self.base);
        self.merged > expected_count.max(self.ours).max(self.theirs)
    }

    fn is_deleted_on_one_side(self) -> bool {
        self.base == 1 && self.ours + self.theirs == 1
    }

    fn is_duplicated_move(self) -> bool {
        [self.base, self.ours, self.theirs] == [1; 3] && self.exceeds_expected_count()
    }
}

/// Returns `merged` without the later copy of each run of `base` that it has twice, and
/// without the lines of `base` that one side has deleted.
pub(super) fn resolve_moves<Source: Clone>(
    [base, ours, theirs]: [&[Line<Source>]; 3],
    merged: &[Line<Source>],
) -> Vec<Line<Source>> {
    let mut counts = HashMap::<&[u8], Counts>::new();
    for line in base {
        counts.entry(line.get_content()).or_default().base += 1;
    }
    for line in ours {
        counts.entry(line.get_content()).or_default().ours += 1;
    }
    for line in theirs {
        counts.entry(line.get_content()).or_default().theirs += 1;
    }
    for line in merged {
        counts.entry(line.get_content()).or_default().merged += 1;
    }
    let base_index_by_content: HashMap<_, _> =
        base.iter().map(Line::get_content).zip(0..).collect();

    let is_deleted = |line: &Line<Source>| {
        !line.is_blank() && !line.is_fence() && counts[line.get_content()].is_deleted_on_one_side()
    };
    let mut is_removed: Vec<bool> = merged.iter().map(is_deleted).collect();
    for (index, line) in merged.iter().enumerate().rev() {
        let content = line.get_content();
        if is_removed[index] || line.is_blank() || !counts[content].is_duplicated_move() {
            continue;
        }
        // The run includes lines that are not unique, such as fences.
        let base_index: usize = base_index_by_content[content];
        let following = Vec::from_iter((index..merged.len()).zip(base_index..base.len()));
        let preceding = Vec::from_iter((0..index).rev().zip((0..base_index).rev()));
        for index_pairs in [following, preceding] {
            for (merged_index, base_index) in index_pairs {
                let content = merged[merged_index].get_content();
                let line_counts = counts.entry(content).or_default();
                let is_in_run =
                    !is_removed[merged_index] && content == base[base_index].get_content();
                if !is_in_run || !line_counts.exceeds_expected_count() {
                    break;
                }
                line_counts.merged -= 1;
                is_removed[merged_index] = true;
            }
        }
    }
    let kept = merged.iter().zip(is_removed).filter(|(_, is_removed)| !is_removed);
    kept.map(|(line, _)| line.clone()).collect()
}
