//! Merges any set of versions. Several merge bases are merged into one recursively, as git does.

use std::collections::HashMap;
use std::hash::Hash;
use std::rc::Rc;

use super::graph::Graph;
use super::line::Line;
use super::moves::resolve_moves;
use super::three_way::merge_lines;
use crate::error::Result;

/// The lines of a version or of a merge.
pub type Text<Source> = Rc<[Line<Source>]>;

type LoadText<'a, Id, Source> = Box<dyn FnMut(Id) -> Result<Vec<Line<Source>>> + 'a>;

/// The versions of one text. Each version is loaded once, and each set is merged once.
pub struct History<'a, Id, Source> {
    pub(super) graph: Graph<Id>,
    load_text: LoadText<'a, Id, Source>,
    text_by_ids: HashMap<Vec<Id>, Text<Source>>,
}

impl<'a, Id: Copy + Ord + Hash, Source: Clone + PartialEq> History<'a, Id, Source> {
    /// Creates the history of the versions in `graph`, whose lines `load_text` returns.
    pub fn new(
        graph: Graph<Id>,
        load_text: impl FnMut(Id) -> Result<Vec<Line<Source>>> + 'a,
    ) -> Self {
        Self { graph, load_text: Box::new(load_text), text_by_ids: HashMap::new() }
    }

    /// Returns the merge of the versions `ids`, independent of their order.
    pub fn merge_versions(&mut self, ids: &[Id]) -> Result<Text<Source>> {
        let mut ids = ids.to_vec();
        ids.sort();
        // An explicit stack replaces recursion, whose depth would grow with each round of
        // concurrent edits.
        let mut stack = vec![ids.clone()];
        while let Some(current) = stack.last().cloned() {
            if self.text_by_ids.contains_key(&current) {
                stack.pop();
                continue;
            }
            let text = match current[..] {
                [] => Vec::new(),
                [only] => (self.load_text)(only)?,
                [ref ours @ .., theirs] => {
                    let bases = self.graph.find_merge_bases(ours, theirs);
                    let inputs = [ours.to_vec(), vec![theirs], bases.clone()];
                    let is_missing = |input: &Vec<Id>| !self.text_by_ids.contains_key(input);
                    if let Some(missing) = inputs.into_iter().find(is_missing) {
                        stack.push(missing);
                        continue;
                    }
                    self.merge_loaded(&bases, ours, theirs)?
                }
            };
            self.text_by_ids.insert(current, text.into());
        }
        Ok(self.text_by_ids[&ids].clone())
    }

    /// Merges `ours` with `theirs`. The texts of all three parameters must be in `text_by_ids`.
    fn merge_loaded(&mut self, bases: &[Id], ours: &[Id], theirs: Id) -> Result<Vec<Line<Source>>> {
        let base = match bases {
            [] => self.infer_base(ours, &[theirs])?.into(),
            _ => self.text_by_ids[bases].clone(),
        };
        let inputs = [&base[..], &self.text_by_ids[ours], &self.text_by_ids[&[theirs][..]]];
        let merged = merge_lines(inputs[0], inputs[1], inputs[2]);
        // An input that is itself a merge may order its lines differently from the other inputs.
        let has_merged_input = bases.len() > 1 || ours.len() > 1;
        Ok(if has_merged_input { resolve_moves(inputs, &merged) } else { merged })
    }
}
