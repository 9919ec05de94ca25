//! Builds the branches of a stream from its segments.
//!
//! Machines may split the same lines at different boundaries, so segments overlap. The segments are
//! read in parallel, one line at a time, and a branch forks where their next line ids differ.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::{Chain, Header, LineId, Position, Rewrite, Segment, Title};

/// One path through a stream, from a start position to a tip.
#[derive(Clone)]
pub struct Branch<'a> {
    /// The position that the first line continues.
    start: Position,
    /// Ranges of consecutive lines, each within one segment.
    pieces: Vec<(&'a Segment, Range<usize>)>,
    /// The position after the last line.
    pub tip: Position,
    /// The id of the branch's first line after each fork.
    pub forks: Vec<LineId>,
}

/// One line of a segment.
#[derive(Clone, Copy)]
struct Line<'a> {
    segment: &'a Segment,
    /// The index into `segment.line_ids`.
    index: usize,
}

impl Line<'_> {
    fn line_id(self) -> LineId {
        self.segment.line_ids[self.index]
    }

    fn is_past_end(self) -> bool {
        self.index == self.segment.line_ids.len()
    }

    fn next(self) -> Self {
        Self { index: self.index + 1, ..self }
    }
}

impl<'a> Branch<'a> {
    /// Returns the ids of all lines, in order.
    pub fn list_line_ids(&self) -> impl Iterator<Item = LineId> {
        self.list_lines().map(Line::line_id)
    }

    fn list_lines(&self) -> impl Iterator<Item = Line<'a>> {
        let pieces = self.pieces.iter().cloned();
        pieces.flat_map(|(segment, range)| range.map(move |index| Line { segment, index }))
    }

    /// Returns the lines as ranges, each within one segment.
    pub fn line_ranges(&self) -> &[(&'a Segment, Range<usize>)] {
        &self.pieces
    }

    /// Returns the header of the last line's segment, or `None` if the branch is empty.
    pub fn get_last_header(&self) -> Option<&'a Header> {
        self.pieces.last().map(|(segment, _)| &segment.header)
    }

    /// Returns the header that determines the project: the last move, or else the first header that
    /// names a project.
    pub fn get_location_header(&self) -> Option<&'a Header> {
        let has_derived_directory =
            |header: &&Header| header.project.is_some() && header.directory.is_none();
        (self.find_last_move())
            .or_else(|| self.list_headers().find(has_derived_directory))
            .or_else(|| self.list_headers().find(|header| header.project.is_some()))
            .or_else(|| self.list_headers().next())
    }

    /// Returns the header of the last move to another project.
    pub fn find_last_move(&self) -> Option<&'a Header> {
        self.list_own_headers().rfind(|header| header.moved)
    }

    /// Returns the latest rewrite on the branch.
    pub fn get_last_rewrite(&self) -> Option<Rewrite> {
        self.pieces.iter().rev().find_map(|(segment, _)| segment.header.replaces)
    }

    /// Returns the title with the highest-ranked source. Of two titles from one source, the later
    /// title takes precedence.
    pub fn get_title(&self) -> Option<&'a Title> {
        let title = |header: &'a Header| header.title.as_ref();
        let own_title = self.list_own_headers().filter_map(title).max_by_key(|title| title.source);
        own_title.or_else(|| self.list_headers().find_map(title))
    }

    /// Returns the header of each piece's segment.
    pub fn list_headers(&self) -> impl Iterator<Item = &'a Header> {
        self.pieces.iter().map(|(segment, _)| &segment.header)
    }

    /// Returns the headers of the segments that do not continue into another branch. The header of
    /// any other segment may describe that other branch.
    fn list_own_headers(&self) -> impl DoubleEndedIterator<Item = &'a Header> {
        let ends_on_branch = |(segment, lines): &&(&Segment, Range<usize>)| {
            segment.line_ids[lines.end..].iter().all(|line_id| !line_id.is_conversation_line())
        };
        self.pieces.iter().filter(ends_on_branch).map(|(segment, _)| &segment.header)
    }

    /// Returns whether the branch passes through `position`.
    pub fn contains(&self, position: Position) -> bool {
        position == self.start || self.list_line_ids().any(|line_id| line_id == position.line_id)
    }

    /// Returns the lines that a file lacks if it ends at `chain`, which must be on this branch.
    pub fn get_tail_after(&self, chain: &Chain) -> Self {
        let mut tail =
            Self { pieces: Vec::new(), forks: Vec::new(), start: chain.position, ..*self };
        let mut is_past_position = chain.position == self.start;
        for line in self.list_lines() {
            if is_past_position && !chain.metadata_lines.contains(&line.line_id()) {
                tail.push(line);
            }
            is_past_position |= line.line_id() == chain.position.line_id;
        }
        tail
    }

    fn push(&mut self, line: Line<'a>) {
        match self.pieces.last_mut() {
            Some((last, range)) if last.id == line.segment.id && range.end == line.index => {
                range.end += 1;
            }
            _ => self.pieces.push((line.segment, line.index..line.index + 1)),
        }
        self.tip = self.tip.advance_past(line.line_id());
    }

    /// Appends each distinct line of `runs`, in the order that the writers' files had.
    fn push_metadata_lines(&mut self, runs: impl Iterator<Item = MetadataRun<'a>>) {
        let mut lines: Vec<_> = runs.flat_map(MetadataRun::list_ranked_lines).collect();
        lines.sort_by_key(|(rank, _)| *rank);
        let mut seen_line_ids = HashSet::new();
        for (_, line) in lines {
            if seen_line_ids.insert(line.line_id()) {
                self.push(line);
            }
        }
    }
}

/// The consecutive metadata lines that one segment has at one position.
#[derive(Clone, Copy)]
struct MetadataRun<'a> {
    first: Line<'a>,
    /// The conversation line after the run, or the segment's end.
    next: Line<'a>,
    /// The number of metadata lines before `first` at this position in the writer's file.
    rank: usize,
}

impl<'a> MetadataRun<'a> {
    fn from(first: Line<'a>) -> Self {
        let line_ids = first.segment.line_ids[first.index..].iter();
        let index =
            first.index + line_ids.take_while(|line_id| !line_id.is_conversation_line()).count();
        let rank = if first.index == 0 { first.segment.header.skipped } else { 0 };
        Self { first, next: Line { index, ..first }, rank }
    }

    fn list_ranked_lines(self) -> impl Iterator<Item = (usize, Line<'a>)> {
        let Self { first, next, rank } = self;
        (first.index..next.index)
            .map(move |index| (rank.saturating_add(index - first.index), Line { index, ..first }))
    }

    /// Returns the part of the run whose lines have a rank below `rank`.
    fn filter_before_rank(self, rank: usize) -> Self {
        let end = self.first.index.saturating_add(rank.saturating_sub(self.rank));
        Self { next: Line { index: end.min(self.next.index), ..self.next }, ..self }
    }

    fn get_next_line_id(&self) -> Option<LineId> {
        (!self.next.is_past_end()).then(|| self.next.line_id())
    }
}

/// The lines at which segments start, by the position that each line continues.
type LinesByPosition<'a> = HashMap<Position, Vec<Line<'a>>>;

/// Returns every branch from the line number `from` on. At a fork, the side that was written first
/// comes first.
///
/// `segments` must be all segments that reach `from`, ordered by start. Segments after a gap are
/// omitted.
pub fn build_branches(segments: &[Segment], from: u32) -> Vec<Branch<'_>> {
    let (start_positions, mut first_lines) = index_first_lines(segments, from);
    // Each entry is a branch, and the next line of every segment that it has entered.
    let mut unfinished = Vec::new();
    for start in start_positions.into_iter().rev() {
        let branch = Branch { start, pieces: Vec::new(), tip: start, forks: Vec::new() };
        unfinished.push((branch, Vec::new()));
    }

    let mut finished = Vec::new();
    while let Some((mut branch, mut lines)) = unfinished.pop() {
        lines.extend(first_lines.remove(&branch.tip).unwrap_or_default());
        let runs: Vec<MetadataRun> = lines.drain(..).map(MetadataRun::from).collect();
        let mut children = list_distinct_children(&runs);
        let list_matching_runs = |child: MetadataRun<'_>| {
            let line_id = child.get_next_line_id();
            runs.iter().copied().filter(move |run| run.get_next_line_id() == line_id)
        };

        match children[..] {
            [] => {
                branch.push_metadata_lines(runs.iter().copied());
                finished.push(branch);
            }
            [child] => {
                branch.push_metadata_lines(runs.iter().copied());
                branch.push(child.next);
                lines.extend(list_matching_runs(child).map(|run| run.next.next()));
                unfinished.push((branch, lines));
            }
            _ => {
                children
                    .sort_by_key(|run| (run.next.segment.header.written, run.get_next_line_id()));
                for &child in children.iter().rev() {
                    // Each side of the fork includes only the metadata lines that its writer's file
                    // had at the fork.
                    let earlier_runs = runs.iter().map(|run| run.filter_before_rank(child.rank));
                    let mut side = branch.clone();
                    side.push_metadata_lines(earlier_runs.chain(list_matching_runs(child)));
                    side.push(child.next);
                    side.forks.push(child.next.line_id());
                    let next_lines = list_matching_runs(child).map(|run| run.next.next());
                    unfinished.push((side, next_lines.collect()));
                }
            }
        }
    }
    finished
}

/// Returns the distinct positions at the line number `from`, and each segment's first line from
/// that line number on.
fn index_first_lines(segments: &[Segment], from: u32) -> (Vec<Position>, LinesByPosition<'_>) {
    let mut start_positions = Vec::new();
    let mut first_lines = LinesByPosition::new();
    for segment in segments {
        let mut position = segment.header.start;
        let mut line = Line { segment, index: 0 };
        while position.line < from && !line.is_past_end() {
            position = position.advance_past(line.line_id());
            line = line.next();
        }
        if position.line == from && !first_lines.contains_key(&position) {
            start_positions.push(position);
        }
        first_lines.entry(position).or_default().push(line);
    }
    (start_positions, first_lines)
}

/// Returns the first of `runs` for each distinct conversation line that follows a run.
fn list_distinct_children<'a>(runs: &[MetadataRun<'a>]) -> Vec<MetadataRun<'a>> {
    let mut children: Vec<MetadataRun> = Vec::new();
    for run in runs.iter().filter(|run| run.get_next_line_id().is_some()) {
        if children.iter().all(|child| child.get_next_line_id() != run.get_next_line_id()) {
            children.push(*run);
        }
    }
    children
}

#[cfg(test)]
mod tests;
