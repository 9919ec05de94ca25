//! Uses record ids to find the lines that the archive lacks, and the positions at which to add
//! those lines.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::layout::Layout;
use super::outline::Node;
use super::summary::Addition;
use crate::agents::AgentSchema;
use crate::canonical::Record;
use crate::error::Result;
use crate::format::{Branch, Chain, LineId};
use crate::store::{LineReader, Store};

/// One archived branch.
pub struct ArchivedBranch {
    line_ids: Vec<LineId>,
    nodes: Vec<Node>,
    /// The index of each line that has an id.
    index_by_id: HashMap<String, usize>,
    /// The index of the last conversation line.
    tip: Option<usize>,
}

/// The lines to add at one position of an archived branch.
pub struct ImportPatch<'a> {
    pub addition: Addition,
    pub chain: Chain,
    /// The archived lines that precede `lines`.
    pub preceding_nodes: &'a [Node],
    pub lines: Vec<&'a Node>,
}

/// The index of a branch, and the number of that branch's lines that precede the insertion.
type InsertionPoint = (usize, usize);

impl ArchivedBranch {
    pub fn read_branch(
        branch: &Branch,
        store: &Store,
        schema: &dyn AgentSchema,
        layout: Option<&Layout>,
    ) -> Result<Self> {
        let mut reader = LineReader::new(store);
        let mut nodes = Vec::new();
        for (segment, range) in branch.line_ranges() {
            for line in reader.read_segment(segment)?.iter_range(range.clone()) {
                nodes.push(Node::from_record(&Record::scan(line, schema), schema, layout));
            }
        }
        let index_by_id = (nodes.iter().enumerate())
            .filter_map(|(index, node)| Some((node.id.clone()?, index)))
            .collect();
        let line_ids: Vec<_> = branch.list_line_ids().collect();
        Ok(Self {
            tip: line_ids.iter().rposition(|line_id| line_id.is_conversation_line()),
            line_ids,
            nodes,
            index_by_id,
        })
    }

    fn is_older_than(&self, node: &Node) -> bool {
        self.tip.is_none_or(|tip| self.nodes[tip].time < node.time)
    }
}

/// Returns the `Addition` that archiving `source_nodes` unmodified would make. Returns `None` if
/// `branches` is empty or archived lines would be duplicated.
pub fn classify_unmodified_file(
    branches: &[ArchivedBranch],
    source_nodes: &[Node],
) -> Option<Addition> {
    fn list_turns(nodes: &[Node]) -> impl Iterator<Item = &Node> {
        nodes.iter().filter(|node| node.is_conversation_line)
    }
    let match_prefix = |branch: &ArchivedBranch| {
        let pairs = list_turns(&branch.nodes).zip(list_turns(source_nodes));
        let shared_count = pairs
            .take_while(|(archived, imported)| {
                (&archived.id, archived.time) == (&imported.id, imported.time)
            })
            .count();
        (shared_count, shared_count == list_turns(&branch.nodes).count())
    };
    let (shared_count, reaches_tip) = branches.iter().map(match_prefix).max()?;
    let rest: Vec<_> = list_turns(source_nodes).skip(shared_count).collect();
    let has_duplicates =
        rest.iter().filter_map(|node| node.id.as_ref()).any(|id| contains_id(branches, id));
    let addition =
        if reaches_tip || rest.is_empty() { Addition::Extended } else { Addition::Forked };
    (!has_duplicates).then_some(addition)
}

/// Returns patches with the `source_nodes` that continue or diverge from `branches`. In
/// `source_nodes`, parents must precede their children.
pub fn compute_patches<'a>(
    branches: &'a [ArchivedBranch],
    source_nodes: &'a [Node],
) -> Vec<ImportPatch<'a>> {
    // A line that is missing from the middle of an archived branch cannot be inserted.
    let mut ancestor_ids: HashSet<&String> = branches
        .iter()
        .flat_map(|branch| &branch.nodes)
        .filter(|node| node.id.is_some())
        .filter_map(|node| node.parent.as_ref())
        .collect();
    for node in source_nodes.iter().rev() {
        if node.id.as_ref().is_some_and(|id| ancestor_ids.contains(id)) {
            ancestor_ids.extend(&node.parent);
        }
    }

    let get_branch_end = |branch: usize| (branch, branches[branch].line_ids.len());
    let mut points = HashMap::<&String, InsertionPoint>::new();
    let mut groups = BTreeMap::<InsertionPoint, Vec<(usize, &Node)>>::new();
    let mut previous = None;
    for (index, node) in source_nodes.iter().enumerate() {
        let Some(id) = &node.id else { continue };
        if !contains_id(branches, id) && !ancestor_ids.contains(id) && !points.contains_key(id) {
            let find_point_after = |id: &String| {
                points.get(id).copied().or_else(|| find_insertion_point(branches, id))
            };
            let point = node.parent.as_ref().and_then(find_point_after).unwrap_or_else(|| {
                // The parent is missing, so the line's time determines the insertion point.
                let fallback = previous.and_then(find_point_after).unwrap_or_default();
                let is_new = previous.is_some_and(|id| points.contains_key(id));
                if !is_new && branches[fallback.0].is_older_than(node) {
                    get_branch_end(fallback.0)
                } else {
                    fallback
                }
            });
            points.insert(id, point);
            groups.entry(point).or_default().push((index, node));
        }
        previous = Some(id);
    }

    // A group without a prompt, such as the result of a parallel tool call, is a side branch and
    // causes no fork.
    let is_side_branch = |(point, lines): &(InsertionPoint, Vec<(usize, &Node)>)| {
        *point != get_branch_end(point.0) && !lines.iter().any(|(_, node)| node.is_prompt)
    };
    let (side_branches, main_groups): (Vec<_>, Vec<_>) =
        groups.into_iter().partition(is_side_branch);
    let mut patches = Vec::new();
    for (point, mut lines) in main_groups {
        let (branch_index, line_count) = point;
        let branch = &branches[branch_index];
        let is_extension = point == get_branch_end(branch_index);
        if is_extension {
            for ((side_index, _), side_lines) in &side_branches {
                if *side_index == branch_index && branch.is_older_than(side_lines[0].1) {
                    lines.extend(side_lines);
                }
            }
        }
        lines.sort_by_key(|(index, _)| *index);
        let mut chain = Chain::default();
        for line_id in &branch.line_ids[..line_count] {
            chain.push(*line_id);
        }
        patches.push(ImportPatch {
            addition: if is_extension { Addition::Extended } else { Addition::Forked },
            chain,
            preceding_nodes: &branch.nodes[..line_count],
            lines: lines.into_iter().map(|(_, node)| node).collect(),
        });
    }
    patches
}

fn contains_id(branches: &[ArchivedBranch], id: &str) -> bool {
    branches.iter().any(|branch| branch.index_by_id.contains_key(id))
}

/// Returns the insertion point for a child of the archived line `id`. Prefers the end of a branch
/// that has no conversation line after `id`.
fn find_insertion_point(branches: &[ArchivedBranch], id: &str) -> Option<InsertionPoint> {
    let points = branches.iter().enumerate().filter_map(|(index, branch)| {
        let line_index = *branch.index_by_id.get(id)?;
        let is_inner = Some(line_index) < branch.tip;
        Some((is_inner, (index, if is_inner { line_index + 1 } else { branch.line_ids.len() })))
    });
    points.min().map(|(_, point)| point)
}
