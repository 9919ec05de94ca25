//! Finds the state of a history that is closest to a text. A state is a version, or a merge of
//! concurrent versions that may have been written to a file but was never stored.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::Hash;

use super::history::{History, Text};
use super::line::Line;
use crate::error::Result;

/// The maximum number of concurrent versions that are combined into candidate merges.
const MAX_MERGE_PART_COUNT: usize = 8;

/// A state of a history, compared with a target text.
#[derive(Clone)]
pub struct Candidate<Id, Source> {
    /// The versions that the state consists of, sorted.
    pub ids: Vec<Id>,
    /// The lines of the state.
    pub text: Text<Source>,
    /// The number of lines that only the state or only the target has.
    pub distance: usize,
    /// Whether the state has exactly the bytes of the target.
    pub is_exact: bool,
}

impl<Id: Copy + Ord, Source> Candidate<Id, Source> {
    fn new(ids: &[Id], text: Text<Source>, target: &[Line<Source>]) -> Self {
        let mut ids = ids.to_vec();
        ids.sort();
        let is_exact =
            text.iter().map(|line| &line.bytes).eq(target.iter().map(|line| &line.bytes));
        Self { ids, distance: compute_distance(&text, target), is_exact, text }
    }

    /// Returns the candidate that is closer to the target, or `self` in a tie.
    fn select_closer(self, other: Self) -> Self {
        let is_other_closer = (other.distance, !other.is_exact) < (self.distance, !self.is_exact);
        if is_other_closer { other } else { self }
    }
}

impl<Id: Copy + Ord + Hash, Source: Clone + PartialEq> History<'_, Id, Source> {
    /// Returns the state closest to `target`, among the merge of `heads` and the states made of
    /// their ancestors. A tie is resolved for the merge of `heads`, and then for the later version.
    pub fn find_closest(
        &mut self,
        heads: &[Id],
        target: &[Line<Source>],
    ) -> Result<Candidate<Id, Source>> {
        let mut closest = self.compare_state(heads, target)?;
        let mut merge_parts = Vec::new();
        for ancestor in self.graph.list_ancestors(heads) {
            if closest.is_exact {
                return Ok(closest);
            }
            let candidate = self.compare_state(&[ancestor.id], target)?;
            if ancestor.may_be_concurrent {
                merge_parts.push((candidate.distance, ancestor.id));
            }
            closest = closest.select_closer(candidate);
            let parents = self.graph.get_parents(ancestor.id).to_vec();
            if parents.len() > 1 {
                closest = self.select_closer_merge(closest, &parents, target)?;
            }
        }
        merge_parts.sort_by_key(|&(distance, _)| distance);
        let merge_parts = merge_parts.iter().take(MAX_MERGE_PART_COUNT).map(|&(_, id)| id);
        for ids in self.list_concurrent_sets(&Vec::from_iter(merge_parts)) {
            closest = self.select_closer_merge(closest, &ids, target)?;
        }
        Ok(closest)
    }

    /// Returns the merge of `ids` if it is closer to `target` than `closest`, and else `closest`.
    fn select_closer_merge(
        &mut self,
        closest: Candidate<Id, Source>,
        ids: &[Id],
        target: &[Line<Source>],
    ) -> Result<Candidate<Id, Source>> {
        let mut texts = Vec::new();
        for &id in ids {
            texts.push(self.merge_versions(&[id])?);
        }
        // A merge may load the whole history to find its base, so skip it if it cannot be closer
        // than `closest`.
        let min_distance = compute_min_distance(&texts, target);
        if min_distance > 0 && min_distance >= closest.distance {
            return Ok(closest);
        }
        Ok(closest.select_closer(self.compare_state(ids, target)?))
    }

    /// Compares `target` with the current merge of `ids` and with the merge of version 0.1, which
    /// may differ, and returns the closer candidate.
    pub fn compare_state(
        &mut self,
        ids: &[Id],
        target: &[Line<Source>],
    ) -> Result<Candidate<Id, Source>> {
        let candidate = Candidate::new(ids, self.merge_versions(ids)?, target);
        if ids.len() < 2 || candidate.is_exact {
            return Ok(candidate);
        }
        let legacy_text = self.merge_with_legacy_algorithm(&candidate.ids)?;
        Ok(candidate.select_closer(Candidate::new(ids, legacy_text, target)))
    }

    /// Returns each sorted set of two or more of `ids` that are pairwise concurrent.
    fn list_concurrent_sets(&self, ids: &[Id]) -> Vec<Vec<Id>> {
        let mut sets = vec![Vec::new()];
        for &id in BTreeSet::from_iter(ids) {
            let compatible = sets.iter().filter(|set| self.graph.is_concurrent(set, id));
            let extended = Vec::from_iter(compatible.map(|set| [set, &[id][..]].concat()));
            sets.extend(extended);
        }
        sets.retain(|set| set.len() > 1);
        sets
    }
}

/// Returns a lower bound for the distance from a merge of `texts` to `target`. The merge has every
/// line that all of `texts` have, and only lines that occur in at least one of `texts`.
fn compute_min_distance<Source>(texts: &[Text<Source>], target: &[Line<Source>]) -> usize {
    let target = collect_contents(target);
    let texts = Vec::from_iter(texts.iter().map(|text| collect_contents(text)));
    let is_in_none = |content: &&&[u8]| texts.iter().all(|text| !text.contains(**content));
    let is_in_all = |content: &&&[u8]| texts.iter().all(|text| text.contains(**content));
    let added_count = target.iter().filter(is_in_none).count();
    let removed_count = texts[0].difference(&target).filter(is_in_all).count();
    added_count + removed_count
}

fn collect_contents<Source>(lines: &[Line<Source>]) -> HashSet<&[u8]> {
    lines.iter().map(Line::get_content).collect()
}

fn compute_distance<Source>(text: &[Line<Source>], other: &[Line<Source>]) -> usize {
    let mut surplus_by_content = HashMap::<&[u8], isize>::new();
    for line in text {
        *surplus_by_content.entry(line.get_content()).or_default() += 1;
    }
    for line in other {
        *surplus_by_content.entry(line.get_content()).or_default() -= 1;
    }
    surplus_by_content.values().map(|surplus| surplus.unsigned_abs()).sum()
}
