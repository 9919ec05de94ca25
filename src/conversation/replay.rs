//! Collects a session's turns, and marks the turns that the user undid.

use std::collections::HashMap;
use std::ops::Range;

use super::{ParsedRecord, Speaker, Turn, Undo, Usage};

/// The turns and the record tree of a conversation that is being read.
#[derive(Default)]
pub struct Replay {
    turns: Vec<Turn>,
    nodes: Vec<TreeNode>,
    node_index_by_id: HashMap<String, usize>,
}

struct TreeNode {
    parent: Option<usize>,
    turns: Range<usize>,
}

impl Replay {
    /// Adds the next record, which a [`Reader`](super::Reader) has deduplicated.
    pub fn add_record(&mut self, ParsedRecord { turns, node, undo, .. }: ParsedRecord) {
        let first_undone = match undo {
            Some(Undo::From(id)) => {
                self.node_index_by_id.get(&id).map(|&node| self.nodes[node].turns.start)
            }
            Some(Undo::Prompts(count)) => {
                let is_active_prompt =
                    |index: &usize| is_prompt(&self.turns[*index]) && !self.turns[*index].undone;
                (0..self.turns.len()).rev().filter(is_active_prompt).take(count).last()
            }
            None => None,
        };
        if let Some(first_undone) = first_undone {
            for turn in &mut self.turns[first_undone..] {
                turn.undone = true;
            }
        }

        let start = self.turns.len();
        self.turns.extend(turns);
        if let Some(node) = node {
            // An unknown parent resolves to the previous record, so it undoes no turns.
            let previous = self.nodes.len().checked_sub(1);
            let parent =
                node.parent.and_then(|id| self.node_index_by_id.get(&id).copied().or(previous));
            self.node_index_by_id.entry(node.id).or_insert(self.nodes.len());
            self.nodes.push(TreeNode { parent, turns: start..self.turns.len() });
        }
    }

    /// Returns the turns, with consecutive assistant turns merged into one.
    pub fn into_turns(mut self) -> Vec<Turn> {
        self.mark_abandoned();
        let mut merged: Vec<Turn> = Vec::new();
        for turn in self.turns {
            // Codex reports the usage of a reply only after the results of its tool calls.
            let max_lookback = if turn.parts.is_empty() { usize::MAX } else { 1 };
            let is_same_reply = |last: &&mut Turn| {
                [last.speaker, turn.speaker] == [Speaker::Assistant; 2]
                    && last.undone == turn.undone
            };
            match merged.iter_mut().rev().take(max_lookback).find(is_same_reply) {
                Some(last) => {
                    last.parts.extend(turn.parts);
                    last.usage =
                        last.usage.into_iter().chain(turn.usage).reduce(Usage::saturating_add);
                }
                None if turn.parts.is_empty() => {}
                None => merged.push(turn),
            }
        }
        merged
    }

    /// Marks the turns on abandoned branches as undone. Parallel tool calls also branch the tree,
    /// so only a prompt starts an abandoned branch.
    fn mark_abandoned(&mut self) {
        let mut is_kept = vec![false; self.nodes.len()];
        let last = self.nodes.len().checked_sub(1);
        for index in std::iter::successors(last, |&index| self.nodes[index].parent) {
            is_kept[index] = true;
        }
        for (index, TreeNode { parent, turns }) in self.nodes.iter().enumerate() {
            let turns = &mut self.turns[turns.clone()];
            is_kept[index] |=
                !turns.iter().any(is_prompt) && parent.is_none_or(|parent| is_kept[parent]);
            for turn in turns {
                turn.undone |= !is_kept[index];
            }
        }
    }
}

fn is_prompt(turn: &Turn) -> bool {
    turn.speaker == Speaker::User
}
