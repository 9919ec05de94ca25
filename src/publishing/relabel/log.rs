//! Derives new line ids for the lines of a log, by walking its branches from a given line on.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::Purpose;
use super::replacements::LineIdMap;
use crate::agents::{AgentSchema, FileKind};
use crate::canonical::{
    ComparableLine, LineComparer, LinePool, Record, compute_text_identity, is_redacted,
};
use crate::error::Result;
use crate::format::{LineId, Position, Segment, SegmentLines};
use crate::store::{LineReader, Store};

/// One line of one segment.
#[derive(Clone, Copy)]
struct Line<'a> {
    segment: &'a Segment,
    index: usize,
    /// The position that the line continued before relabelling.
    position: Position,
    /// The number of metadata lines before this line at `position`, in its writer's file.
    rank: usize,
}

/// A distinct line, and the copies that were assigned its line id.
struct AcceptedLine<'a> {
    new_line_id: LineId,
    copies: Vec<Line<'a>>,
}

pub struct LogWalker<'a> {
    segments: &'a [Segment],
    schema: Option<&'a dyn AgentSchema>,
    file_kind: FileKind,
    comparer: LineComparer,
    purpose: Purpose<'a>,
    line_reader: LineReader<'a>,
    new_line_ids: LineIdMap,
}

/// Returns whether `incoming` and `archived` may contain one line under two line ids, at or after
/// `first_line`.
///
/// No segment body is read, so the check is cheap enough for every merge.
pub fn may_have_duplicates(incoming: &[Segment], archived: &[Segment], first_line: u32) -> bool {
    if archived.is_empty() && incoming.len() < 2 {
        return false;
    }
    let list_lines = |segments| list_lines_from(segments, first_line);
    let incoming_line_ids: HashSet<LineId> =
        list_lines(incoming).map(|(_, line_id)| line_id).collect();
    if list_lines(archived).any(|(_, line_id)| !incoming_line_ids.contains(&line_id)) {
        return true;
    }
    let mut next_by_position = HashMap::new();
    let mut conversation_lines =
        list_lines(incoming).filter(|(_, line_id)| line_id.is_conversation_line());
    let has_fork = conversation_lines
        .any(|(position, line_id)| *next_by_position.entry(position).or_insert(line_id) != line_id);
    let mut line_ids_by_origin = HashMap::new();
    has_fork
        || incoming.iter().any(|segment| {
            let origin = segment.header.derive_origin_id();
            *line_ids_by_origin.entry(origin).or_insert(&segment.line_ids) != &segment.line_ids
        })
}

fn list_lines_from(
    segments: &[Segment],
    first_line: u32,
) -> impl Iterator<Item = (Position, LineId)> {
    let lines = segments.iter().flat_map(Segment::iter_positions);
    lines.filter(move |(position, _)| position.line >= first_line)
}

/// Returns whether a redacted line in `body` has a line id that is not derived from its text.
pub fn has_revealing_line_id(
    segment: &Segment,
    body: &[u8],
    schema: Option<&dyn AgentSchema>,
    file_kind: FileKind,
) -> bool {
    let mut start = 0;
    let line_ends = memchr::memchr_iter(b'\n', body).chain([body.len()]);
    for (end, (position, line_id)) in line_ends.zip(segment.iter_positions()) {
        if exposes_secret(&body[start..end], position, line_id, schema, file_kind) {
            return true;
        }
        start = end + 1;
    }
    false
}

fn exposes_secret(
    text: &[u8],
    position: Position,
    line_id: LineId,
    schema: Option<&dyn AgentSchema>,
    file_kind: FileKind,
) -> bool {
    if !is_redacted(text) {
        return false;
    }
    let expected = derive_line_id(position, line_id, derive_identity(text, schema, file_kind));
    line_id != expected && !line_id.is_repeat_of(expected)
}

/// Returns the identity of the line `text`. The agent's own identity for a line may also be a
/// digest of text, such as a session's name.
fn derive_identity(text: &[u8], schema: Option<&dyn AgentSchema>, file_kind: FileKind) -> u64 {
    read_identity(text, schema, file_kind).unwrap_or_else(|| compute_text_identity(text))
}

fn read_identity(
    text: &[u8],
    schema: Option<&dyn AgentSchema>,
    file_kind: FileKind,
) -> Option<u64> {
    let schema = schema?;
    let record = Record::scan(text, schema);
    match file_kind {
        _ if !record.is_complete_json() => None,
        FileKind::SharedLog => schema.read_shared_log(&record).identity,
        _ => schema.read_metadata(&record).identity,
    }
}

/// Returns the line id at `position` for a line of the same class as `old_line_id`.
fn derive_line_id(position: Position, old_line_id: LineId, identity: u64) -> LineId {
    if old_line_id.is_conversation_line() {
        position.line_id.derive_next_id(identity)
    } else {
        position.line_id.derive_metadata_id(identity)
    }
}

impl Line<'_> {
    fn line_id(self) -> LineId {
        self.segment.line_ids[self.index]
    }
}

impl<'a> LogWalker<'a> {
    pub fn new(
        store: &'a Store,
        segments: &'a [Segment],
        schema: Option<&'a dyn AgentSchema>,
        file_kind: FileKind,
        comparer: LineComparer,
        purpose: Purpose<'a>,
    ) -> Self {
        let line_reader = match purpose {
            Purpose::Unify => LineReader::new(store),
            Purpose::Redact { load_body, .. } => LineReader::with_loader(move |segment| {
                SegmentLines::new(load_body(segment)?, segment.line_ids.len())
            }),
        };
        Self {
            segments,
            schema,
            file_kind,
            comparer,
            purpose,
            line_reader,
            new_line_ids: LineIdMap::new(),
        }
    }

    /// Returns the line ids that change, among the lines at or after `first_line`.
    pub fn derive_line_ids(mut self, first_line: u32) -> Result<LineIdMap> {
        let mut lines_by_position = self.index_lines(first_line);
        let starts = lines_by_position.keys().filter(|position| position.line == first_line);
        // Each entry is a new position, and the old positions that now lead to it.
        let mut pending: Vec<_> = starts.map(|start| (*start, vec![*start])).collect();
        while let Some((position, old_positions)) = pending.pop() {
            let lines = old_positions.iter().filter_map(|old| lines_by_position.remove(old));
            let lines: Vec<Line> = lines.flatten().collect();
            let mut children = HashMap::<Position, Vec<Position>>::new();
            for (line, new_line_id) in self.assign_line_ids(position, lines)? {
                if new_line_id != line.line_id() {
                    self.new_line_ids.insert(line.line_id(), new_line_id);
                }
                if new_line_id.is_conversation_line() {
                    let old_child = line.position.advance_past(line.line_id());
                    children.entry(position.advance_past(new_line_id)).or_default().push(old_child);
                }
            }
            pending.extend(children);
        }
        Ok(self.new_line_ids)
    }

    fn index_lines(&self, first_line: u32) -> HashMap<Position, Vec<Line<'a>>> {
        let mut lines_by_position = HashMap::<Position, Vec<Line>>::new();
        for segment in self.segments {
            let mut rank = segment.header.skipped;
            for (index, (position, line_id)) in segment.iter_positions().enumerate() {
                if position.line >= first_line {
                    let line = Line { segment, index, position, rank };
                    lines_by_position.entry(position).or_default().push(line);
                }
                rank = if line_id.is_conversation_line() { 0 } else { rank.saturating_add(1) };
            }
        }
        lines_by_position
    }

    /// Returns each distinct line in `lines` with its line id at `position`.
    fn assign_line_ids(
        &mut self,
        position: Position,
        mut lines: Vec<Line<'a>>,
    ) -> Result<Vec<(Line<'a>, LineId)>> {
        // The first copy of a line determines its line id, so the order must be the same on all
        // machines.
        lines.sort_by_key(|line| {
            let header = &line.segment.header;
            let is_moved = line.position != position;
            let is_target = self.is_target(line.segment);
            (
                is_moved,
                !is_target,
                Reverse(header.revision),
                header.written,
                line.index,
                line.line_id(),
            )
        });
        let mut seen_line_ids = HashSet::new();
        lines.retain(|line| seen_line_ids.insert(line.line_id()));
        let has_several_segments = lines.iter().any(|line| line.segment.id != lines[0].segment.id);
        let compares_lines = has_several_segments && matches!(self.purpose, Purpose::Unify);

        let unmoved_lines = lines.iter().filter(|line| line.position == position);
        let mut used_line_ids: HashSet<LineId> = unmoved_lines.map(|line| line.line_id()).collect();
        let mut pool = LinePool::<AcceptedLine>::default();
        let mut assigned = Vec::new();
        for line in lines {
            if !compares_lines {
                assigned.push((line, self.compute_line_id(position, line, &mut used_line_ids)?));
                continue;
            }
            let text = ComparableLine::new(self.line_reader.read_line(line.segment, line.index)?);
            let file_kind = self.file_kind;
            let is_available = |accepted: &AcceptedLine| {
                accepted.copies.iter().all(|copy| may_be_copies(*copy, line, file_kind))
            };
            if let Some(accepted) = pool.find_copy(&text, &self.comparer, is_available) {
                accepted.copies.push(line);
                assigned.push((line, accepted.new_line_id));
            } else {
                let new_line_id = self.compute_line_id(position, line, &mut used_line_ids)?;
                pool.insert(text, AcceptedLine { new_line_id, copies: vec![line] });
                assigned.push((line, new_line_id));
            }
        }
        Ok(assigned)
    }

    fn is_target(&self, segment: &Segment) -> bool {
        matches!(self.purpose, Purpose::Redact { targets, .. } if targets.contains(&segment.id))
    }

    /// Returns the line id of `line` at `position`. A new id for a metadata line differs from all
    /// ids in `used_line_ids`, and is added to them.
    fn compute_line_id(
        &mut self,
        position: Position,
        line: Line,
        used_line_ids: &mut HashSet<LineId>,
    ) -> Result<LineId> {
        let is_moved = line.position != position;
        if !is_moved && !self.is_target(line.segment) {
            return Ok(line.line_id());
        }
        let text = self.line_reader.read_line(line.segment, line.index)?;
        if !is_moved && !exposes_secret(text, position, line.line_id(), self.schema, self.file_kind)
        {
            return Ok(line.line_id());
        }
        let identity = derive_identity(text, self.schema, self.file_kind);
        let mut line_id = derive_line_id(position, line.line_id(), identity);
        while !line_id.is_conversation_line() && !used_line_ids.insert(line_id) {
            line_id = line_id.to_next_repeat();
        }
        Ok(line_id)
    }
}

/// Returns whether `left` and `right`, which have equal text, may be copies of one line. They are
/// distinct lines if one file is known to have contained both.
fn may_be_copies(left: Line, right: Line, file_kind: FileKind) -> bool {
    if left.line_id().is_conversation_line() || right.line_id().is_conversation_line() {
        return left.line_id().is_conversation_line() == right.line_id().is_conversation_line();
    }
    let has_same_writer = left.segment.header.writer == right.segment.header.writer;
    let is_repeat = left.line_id().is_repeat_of(right.line_id())
        || file_kind != FileKind::SharedLog && has_same_writer && left.rank != right.rank;
    left.segment.id != right.segment.id && !is_repeat
}
