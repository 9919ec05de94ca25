//! The histogram diff, with the tie-breaking of `git merge`. libgit2 does not expose this
//! algorithm, and other algorithms align repeated lines differently, which changes the result of a
//! clean merge.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;

/// An item that occurs more often than this in a region is not used to align that region.
const MAX_OCCURRENCE_COUNT: usize = 64;

/// A range of the old sequence, and the range of the new sequence that corresponds to it.
#[derive(Clone, Debug)]
pub(super) struct Hunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// Returns the hunks in which `new` differs from `old`, in order.
pub(super) fn compute_hunks<Item: Eq + Hash>(old: &[Item], new: &[Item]) -> Vec<Hunk> {
    let mut hunks = Vec::new();
    let mut old_start = 0;
    let mut new_start = 0;
    let end = (old.len(), new.len());
    for (old_index, new_index) in match_items(old, new).into_iter().chain([end]) {
        if old_start < old_index || new_start < new_index {
            hunks.push(Hunk { old: old_start..old_index, new: new_start..new_index });
        }
        old_start = old_index + 1;
        new_start = new_index + 1;
    }
    hunks
}

/// Returns the index in `old` and the index in `new` of each unchanged item, in order.
pub fn match_items<Item: Eq + Hash>(old: &[Item], new: &[Item]) -> Vec<(usize, usize)> {
    let mut id_by_item = HashMap::new();
    let mut old = Sequence::new(old, &mut id_by_item);
    let mut new = Sequence::new(new, &mut id_by_item);
    let mut regions = vec![Hunk { old: 0..old.ids.len(), new: 0..new.ids.len() }];
    while let Some(region) = regions.pop() {
        let Some(anchor) = find_anchor(&old.ids, &new.ids, &region) else { continue };
        old.is_changed[anchor.old.clone()].fill(false);
        new.is_changed[anchor.new.clone()].fill(false);
        regions.push(Hunk {
            old: region.old.start..anchor.old.start,
            new: region.new.start..anchor.new.start,
        });
        regions.push(Hunk {
            old: anchor.old.end..region.old.end,
            new: anchor.new.end..region.new.end,
        });
    }
    old.normalize_runs(&new);
    new.normalize_runs(&old);
    old.list_unchanged().zip(new.list_unchanged()).collect()
}

/// Returns the common run at which to split `region`, preferring long runs that contain a rare
/// item.
fn find_anchor(old: &[usize], new: &[usize], region: &Hunk) -> Option<Hunk> {
    let mut occurrences = HashMap::<usize, Vec<usize>>::new();
    for index in region.old.clone() {
        occurrences.entry(old[index]).or_default().push(index);
    }
    let mut anchor: Option<Hunk> = None;
    let mut anchor_count = MAX_OCCURRENCE_COUNT + 1;
    let mut new_index = region.new.start;
    while new_index < region.new.end {
        let mut next_new_index = new_index + 1;
        let mut next_old_index = region.old.start;
        let old_indexes = occurrences.get(&new[new_index]);
        let old_indexes = old_indexes.filter(|indexes| indexes.len() <= anchor_count);
        for &old_index in old_indexes.into_iter().flatten() {
            if old_index < next_old_index {
                continue;
            }
            let run = extend_run(old, new, region, old_index, new_index);
            next_old_index = run.old.end;
            next_new_index = next_new_index.max(run.new.end);
            let counts = old[run.old.clone()].iter().map(|id| occurrences[id].len());
            let count = counts.min().unwrap_or_default();
            let anchor_length = anchor.as_ref().map_or(0, |anchor| anchor.old.len());
            if run.old.len() > anchor_length || count < anchor_count {
                anchor = Some(run);
                anchor_count = count;
            }
        }
        new_index = next_new_index;
    }
    anchor.or_else(|| find_boundary_run(old, new, region))
}

/// Returns the common prefix of `region`, or else its common suffix.
fn find_boundary_run(old: &[usize], new: &[usize], region: &Hunk) -> Option<Hunk> {
    if region.old.is_empty() || region.new.is_empty() {
        return None;
    }
    let first = (region.old.start, region.new.start);
    let last = (region.old.end - 1, region.new.end - 1);
    let is_match = |&(old_index, new_index): &(usize, usize)| old[old_index] == new[new_index];
    let (old_index, new_index) = [first, last].into_iter().find(is_match)?;
    Some(extend_run(old, new, region, old_index, new_index))
}

/// Returns the longest common run in `region` that aligns `old_index` with `new_index`.
fn extend_run(
    old: &[usize],
    new: &[usize],
    region: &Hunk,
    old_index: usize,
    new_index: usize,
) -> Hunk {
    let old_before = old[region.old.start..old_index].iter().rev();
    let new_before = new[region.new.start..new_index].iter().rev();
    let before = old_before.zip(new_before).take_while(|(old, new)| old == new).count();
    let old_after = &old[old_index..region.old.end];
    let new_after = &new[new_index..region.new.end];
    let after = old_after.iter().zip(new_after).take_while(|(old, new)| old == new).count();
    Hunk { old: old_index - before..old_index + after, new: new_index - before..new_index + after }
}

/// One input of a diff. A run is a maximal range of changed items, and may be empty.
struct Sequence {
    ids: Vec<usize>,
    is_changed: Vec<bool>,
}

impl Sequence {
    fn new<'a, Item: Eq + Hash>(
        items: &'a [Item],
        id_by_item: &mut HashMap<&'a Item, usize>,
    ) -> Self {
        let mut ids = Vec::with_capacity(items.len());
        for item in items {
            let unused_id = id_by_item.len();
            ids.push(*id_by_item.entry(item).or_insert(unused_id));
        }
        Self { ids, is_changed: vec![true; items.len()] }
    }

    fn list_unchanged(&self) -> impl Iterator<Item = usize> {
        (0..self.ids.len()).filter(|&index| !self.is_changed[index])
    }

    /// Aligns each ambiguous run with a change in `other`, or else shifts it as far down as
    /// possible.
    fn normalize_runs(&mut self, other: &Self) {
        // Runs correspond if the same number of unchanged items, their rank, precedes them.
        let mut other_has_change = vec![false];
        for &is_changed in &other.is_changed {
            if is_changed {
                let rank = other_has_change.len() - 1;
                other_has_change[rank] = true;
            } else {
                other_has_change.push(false);
            }
        }
        let mut run = Run { range: 0..0, rank: 0 };
        while run.range.start < self.ids.len() {
            self.expand_run(&mut run);
            if !run.range.is_empty() {
                self.normalize_run(&mut run, &other_has_change);
            }
            let next_start = run.range.end + 1;
            run = Run { range: next_start..next_start, rank: run.rank + 1 };
        }
    }

    fn normalize_run(&mut self, run: &mut Run, other_has_change: &[bool]) {
        // A run that merges with an adjacent run may be able to shift further.
        let top_rank = loop {
            let length = run.range.len();
            while self.shift_up(run) {}
            let top_rank = run.rank;
            while self.shift_down(run) {}
            if run.range.len() == length {
                break top_rank;
            }
        };
        if let Some(aligned_rank) = (top_rank..=run.rank).rfind(|&rank| other_has_change[rank]) {
            while run.rank > aligned_rank && self.shift_up(run) {}
        }
    }

    /// Moves `run` up by one item if that gives an equivalent diff, and returns whether it did.
    fn shift_up(&mut self, run: &mut Run) -> bool {
        let Range { start, end } = run.range;
        if start == 0 || self.ids[start - 1] != self.ids[end - 1] {
            return false;
        }
        self.is_changed.swap(start - 1, end - 1);
        *run = Run { range: start - 1..end - 1, rank: run.rank - 1 };
        self.expand_run(run);
        true
    }

    /// Moves `run` down by one item if that gives an equivalent diff, and returns whether it did.
    fn shift_down(&mut self, run: &mut Run) -> bool {
        let Range { start, end } = run.range;
        if end == self.ids.len() || self.ids[start] != self.ids[end] {
            return false;
        }
        self.is_changed.swap(start, end);
        *run = Run { range: start + 1..end + 1, rank: run.rank + 1 };
        self.expand_run(run);
        true
    }

    /// Extends `run` over the changed items that are adjacent to it.
    fn expand_run(&self, run: &mut Run) {
        while run.range.start > 0 && self.is_changed[run.range.start - 1] {
            run.range.start -= 1;
        }
        while self.is_changed.get(run.range.end) == Some(&true) {
            run.range.end += 1;
        }
    }
}

struct Run {
    range: Range<usize>,
    /// The number of unchanged items before `range`.
    rank: usize,
}
