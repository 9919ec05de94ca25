//! Finds the copy of a line among the lines at one position, using a hash index.

use std::collections::HashMap;

use super::{ComparableLine, LineComparer};

/// The maximum number of comparisons in one lookup. A redacted line cannot be found by its hash.
const MAX_COMPARISON_COUNT: usize = 1024;

/// A set of lines, each with an associated value.
pub struct LinePool<T> {
    entries: Vec<(ComparableLine, T)>,
    indexes_by_template: HashMap<u64, Vec<usize>>,
    redacted_indexes: Vec<usize>,
}

impl<T> Default for LinePool<T> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            indexes_by_template: HashMap::new(),
            redacted_indexes: Vec::new(),
        }
    }
}

impl<T> LinePool<T> {
    /// Adds `line` with its `value`.
    pub fn insert(&mut self, line: ComparableLine, value: T) {
        let index = self.entries.len();
        self.indexes_by_template.entry(line.digest_template()).or_default().push(index);
        if line.is_redacted() {
            self.redacted_indexes.push(index);
        }
        self.entries.push((line, value));
    }

    /// Returns whether the pool has no lines.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Returns the value of the first copy of `line` whose value passes `is_available`.
    pub fn find_copy(
        &mut self,
        line: &ComparableLine,
        comparer: &LineComparer,
        is_available: impl Fn(&T) -> bool,
    ) -> Option<&mut T> {
        let same_template = self.indexes_by_template.get(&line.digest_template());
        let all_count = if line.is_redacted() { self.entries.len() } else { 0 };
        let candidates = (same_template.into_iter().flatten().copied())
            .chain(self.redacted_indexes.iter().copied())
            .chain(0..all_count);
        let index = candidates
            .filter(|&index| is_available(&self.entries[index].1))
            .take(MAX_COMPARISON_COUNT)
            .find(|&index| comparer.is_same_line(line, &self.entries[index].0))?;
        Some(&mut self.entries[index].1)
    }
}
