//! The ancestry of versions.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::Hash;

/// An acyclic graph of versions.
pub struct Graph<Id> {
    nodes: HashMap<Id, Node<Id>>,
}

struct Node<Id> {
    parents: Vec<Id>,
    /// A number that is greater than the generation of every parent.
    generation: usize,
}

/// The starting points from which a version is reachable, in the search for merge bases.
#[derive(Clone, Copy, Default)]
struct Reachability {
    from_ours: bool,
    from_theirs: bool,
    from_merge_base: bool,
}

impl<Id: Copy + Ord + Hash> Graph<Id> {
    /// Builds the graph of `heads` and their ancestors, omitting any edge that would form a cycle.
    pub fn new(heads: &[Id], list_parents: impl Fn(Id) -> Vec<Id>) -> Self {
        let mut nodes = HashMap::<Id, Node<Id>>::new();
        let mut visited = HashSet::new();
        let mut stack = heads.to_vec();
        while let Some(&id) = stack.last() {
            if visited.insert(id) {
                stack.extend(list_parents(id).iter().filter(|parent| !visited.contains(parent)));
                continue;
            }
            stack.pop();
            if nodes.contains_key(&id) {
                continue;
            }
            let mut parents = list_parents(id);
            parents.retain(|parent| nodes.contains_key(parent));
            parents.sort();
            parents.dedup();
            let generation = parents.iter().map(|parent| nodes[parent].generation + 1).max();
            nodes.insert(id, Node { parents, generation: generation.unwrap_or_default() });
        }
        Self { nodes }
    }

    pub(super) fn get_parents(&self, id: Id) -> &[Id] {
        self.nodes.get(&id).map_or(&[], |node| &node.parents)
    }

    /// Returns a key that orders every version after its ancestors.
    fn get_sort_key(&self, id: Id) -> (usize, Id) {
        (self.nodes.get(&id).map_or(0, |node| node.generation), id)
    }

    /// Returns `heads` and their ancestors, each before its parents.
    pub(super) fn list_ancestors(&self, heads: &[Id]) -> Vec<Ancestor<Id>> {
        let mut queue = BTreeSet::from_iter(heads.iter().map(|&id| self.get_sort_key(id)));
        let mut ancestors = Vec::new();
        let mut has_sibling = HashSet::new();
        while let Some((_, id)) = queue.pop_last() {
            has_sibling.extend(queue.iter().map(|&(_, queued)| queued));
            let may_be_concurrent = !queue.is_empty() || has_sibling.contains(&id);
            ancestors.push(Ancestor { id, may_be_concurrent });
            queue.extend(self.get_parents(id).iter().map(|&parent| self.get_sort_key(parent)));
        }
        ancestors
    }

    /// Returns the sorted common ancestors of `ours` and `theirs` from which no other common
    /// ancestor descends.
    pub(super) fn find_merge_bases(&self, ours: &[Id], theirs: Id) -> Vec<Id> {
        let mut queue = BTreeMap::<_, Reachability>::new();
        for &id in ours {
            queue.entry(self.get_sort_key(id)).or_default().from_ours = true;
        }
        queue.entry(self.get_sort_key(theirs)).or_default().from_theirs = true;

        let mut bases = Vec::new();
        while queue.values().any(|queued| !queued.from_merge_base)
            && let Some(((_, id), mut reachability)) = queue.pop_last()
        {
            if reachability.from_ours && reachability.from_theirs && !reachability.from_merge_base {
                bases.push(id);
                reachability.from_merge_base = true;
            }
            for &parent in self.get_parents(id) {
                let queued = queue.entry(self.get_sort_key(parent)).or_default();
                queued.from_ours |= reachability.from_ours;
                queued.from_theirs |= reachability.from_theirs;
                queued.from_merge_base |= reachability.from_merge_base;
            }
        }
        bases.sort();
        bases
    }

    /// Returns whether `id` is neither an ancestor nor a descendant of any of `others`.
    pub(super) fn is_concurrent(&self, others: &[Id], id: Id) -> bool {
        let bases = self.find_merge_bases(others, id);
        bases.iter().all(|base| *base != id && !others.contains(base))
    }
}

pub(super) struct Ancestor<Id> {
    pub id: Id,
    /// False if every other version is an ancestor or a descendant of this one.
    pub may_be_concurrent: bool,
}
