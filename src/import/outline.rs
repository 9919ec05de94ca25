//! The ids, parents and times of a log's lines, without their content.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};
use std::fs::File;
use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::layout::Layout;
use crate::agents::AgentSchema;
use crate::canonical::Record;
use crate::error::{Error, Result};
use crate::workspace::Lines;

/// The metadata of one line.
#[derive(Default)]
pub struct Node {
    /// The byte range of the line in its file.
    pub bytes: Range<u64>,
    pub id: Option<String>,
    /// The id of the line that this line follows or refers to.
    pub parent: Option<String>,
    pub time: Option<Timestamp>,
    pub is_conversation_line: bool,
    pub is_prompt: bool,
    pub is_header: bool,
}

impl Node {
    pub fn from_record(record: &Record, schema: &dyn AgentSchema, layout: Option<&Layout>) -> Self {
        if !record.is_complete_json() {
            return Self::default();
        }
        let record_metadata = schema.read_metadata(record);
        let is_header = layout.is_some_and(|layout| layout.is_header(record));
        let id = match layout {
            // A header's id is the session id, which changes in a fork.
            _ if is_header => Some(String::new()),
            Some(layout) => layout.get_id(record),
            None => record_metadata.identity.map(|identity| identity.to_string()),
        };
        Self {
            bytes: 0..0,
            id,
            parent: layout.and_then(|layout| layout.get_parent_id(record)),
            time: record_metadata.time,
            is_conversation_line: record_metadata.is_conversation_line,
            is_prompt: schema.extract_prompt(record.bytes()).is_some(),
            is_header,
        }
    }
}

/// The metadata of all records in a file.
#[derive(Default)]
pub struct Outline {
    pub nodes: Vec<Node>,
    /// The working directories of the records, in file order.
    pub dirs: Vec<PathBuf>,
}

impl Outline {
    pub fn read_file(
        path: &Path,
        schema: &dyn AgentSchema,
        layout: Option<&Layout>,
    ) -> Result<Self> {
        let mut outline = Self::default();
        let mut offset = 0;
        visit_lines(path, |line| {
            let record = Record::scan(line, schema);
            let bytes = offset..offset + line.len() as u64;
            offset = bytes.end;
            if record.is_complete_json() {
                outline.nodes.push(Node { bytes, ..Node::from_record(&record, schema, layout) });
                let dir = schema.read_metadata(&record).dir.map(|dir| PathBuf::from(&*dir));
                outline.dirs.extend(dir.filter(|dir| Some(dir) != outline.dirs.last()));
            }
            Ok(ControlFlow::<()>::Continue(()))
        })?;
        if outline.nodes.is_empty() && offset > 0 {
            return Err(Error::failed("no line of the file is valid JSON")
                .hint("import another copy of the file"));
        }
        Ok(outline)
    }

    /// Reverses sorting by time as far as possible. The resulting order is the header, the state
    /// records, and then the conversation by time, with no line before its parent.
    pub fn restore_order(&mut self) {
        if self.has_original_order() {
            return;
        }
        let mut seen_ids = HashSet::new();
        // A record without an id that refers to a turn is dropped: its original position is
        // unknown, so it could make the agent resume from the wrong turn.
        self.nodes.retain(|node| match &node.id {
            Some(id) => seen_ids.insert(id.clone()),
            None => node.parent.is_none() && (!node.is_conversation_line || node.time.is_some()),
        });
        let nodes = &self.nodes;
        // State records come first, where they override no other record and are not appended to
        // existing files.
        let get_sort_key = |index: usize| {
            let node: &Node = &nodes[index];
            Reverse((
                !node.is_header,
                node.is_conversation_line || node.id.is_some(),
                node.time,
                index,
            ))
        };
        let mut ready = BinaryHeap::new();
        let mut children_by_parent = HashMap::<&str, Vec<usize>>::new();
        for (index, node) in nodes.iter().enumerate() {
            match node.parent.as_deref().filter(|parent| seen_ids.contains(*parent)) {
                Some(parent) => children_by_parent.entry(parent).or_default().push(index),
                None => ready.push(get_sort_key(index)),
            }
        }
        // Lines whose parents form a cycle never become ready, and are sorted last.
        let mut index_by_offset = HashMap::new();
        let mut next_index = 0;
        while let Some(Reverse((.., index))) = ready.pop() {
            index_by_offset.insert(nodes[index].bytes.start, next_index);
            next_index += 1;
            let children = nodes[index].id.as_deref().and_then(|id| children_by_parent.remove(id));
            ready.extend(children.into_iter().flatten().map(get_sort_key));
        }
        self.nodes.sort_by_key(|node| {
            index_by_offset.get(&node.bytes.start).copied().unwrap_or(next_index)
        });
    }

    /// Returns whether the lines are in their original order. Sorting by time leaves no line
    /// without a time between lines that have a time.
    fn has_original_order(&self) -> bool {
        let timed = self.nodes.chunk_by(|left, right| left.time.is_some() == right.time.is_some());
        let mut later_ids = HashSet::new();
        timed.filter(|run| run[0].time.is_some()).count() > 1
            && !self.nodes[1..].iter().any(|node| node.is_header)
            && self.nodes.iter().rev().all(|node| {
                node.id.as_ref().is_none_or(|id| later_ids.insert(id))
                    && node.parent.as_ref().is_none_or(|parent| !later_ids.contains(parent))
            })
    }
}

/// Returns the first value that `find` returns for a record of the file at `path`. Returns `None`
/// if there is no such value or the file cannot be read.
pub fn find_in_records<T>(
    path: &Path,
    schema: &dyn AgentSchema,
    find: impl Fn(&Record) -> Option<T>,
) -> Option<T> {
    let found = visit_lines(path, |line| {
        Ok(find(&Record::scan(line, schema)).map_or(ControlFlow::Continue(()), ControlFlow::Break))
    });
    found.ok().flatten()
}

/// Calls `visit` with each line of the file at `path`, including the newline, until `visit` returns
/// `Break`.
pub fn visit_lines<T>(
    path: &Path,
    mut visit: impl FnMut(&[u8]) -> Result<ControlFlow<T>>,
) -> Result<Option<T>> {
    let file = File::open(path)?;
    let mut lines = Lines::new(&file, 0, file.metadata()?.len())?;
    while let line @ [_, ..] = lines.next()? {
        if let ControlFlow::Break(found) = visit(line)? {
            return Ok(Some(found));
        }
    }
    Ok(None)
}
