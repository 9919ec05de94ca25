//! Assigns a line id to each line of a local log.
//!
//! A line id is derived from the line only if the archive has no copy of the line at that position.
//! Line ids therefore survive changes to tokens, levels, redaction and the rules that derive them.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap, HashSet};

use super::Projects;
use crate::agents::{AgentSchema, RecordMetadata};
use crate::canonical::{
    ComparableLine, LineComparer, LinePool, Mapper, Record, compute_text_identity,
};
use crate::error::Result;
use crate::format::{Chain, Format, Header, LineId, Position, Segment};
use crate::manifest::Level;
use crate::store::{LineReader, Store};

/// The index of a segment, and the index of a line in it.
pub type LineIndex = (usize, usize);

/// A complete line, with its metadata and its line id.
pub struct IdentifiedLine<'l> {
    pub record: Record<'l>,
    pub record_metadata: RecordMetadata<'l>,
    pub line_id: LineId,
}

/// Identifies the lines of one file, given the archived segments of its stream.
pub struct LineIdentifier<'a> {
    projects: &'a Projects<'a>,
    segments: Vec<Segment>,
    line_ids: HashSet<LineId>,
    line_reader: LineReader<'a>,
    /// The highest start line of a format 1 segment whose preceding line is not in `segments`, or
    /// 0.
    format_1_gap_end: u32,
    comparer: OnceCell<LineComparer>,
    lines_by_position: OnceCell<HashMap<Position, Vec<LineIndex>>>,
    candidates: Option<Candidates>,
}

/// The archived lines at one position.
struct Candidates {
    position: Position,
    pool: LinePool<LineId>,
    /// The levels at which the lines in `pool` were stored.
    levels: BTreeSet<Level>,
}

impl<'a> LineIdentifier<'a> {
    /// Creates an identifier. `segments` must be all segments that reach the line at which reading
    /// starts.
    pub fn new(store: &'a Store, projects: &'a Projects<'a>, segments: Vec<Segment>) -> Self {
        let line_ids: HashSet<LineId> =
            segments.iter().flat_map(|segment| segment.line_ids.iter().copied()).collect();
        let follows_gap = |header: &&Header| {
            header.format == Format::default() && !line_ids.contains(&header.start.line_id)
        };
        let headers = segments.iter().map(|segment| &segment.header);
        let format_1_gap_end = headers.filter(follows_gap).map(|header| header.start.line).max();
        Self {
            projects,
            segments,
            line_ids,
            line_reader: LineReader::new(store),
            format_1_gap_end: format_1_gap_end.unwrap_or_default(),
            comparer: OnceCell::new(),
            lines_by_position: OnceCell::new(),
            candidates: None,
        }
    }

    /// Returns the archived segments of the stream.
    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// Returns whether the archive has a line with this `line_id`.
    pub fn is_archived(&self, line_id: LineId) -> bool {
        self.line_ids.contains(&line_id)
    }

    /// Identifies `line`, which follows `chain`. Returns `None` for an incomplete line.
    pub fn identify_line<'l>(
        &mut self,
        line: &'l [u8],
        schema: &dyn AgentSchema,
        mapper: &Mapper,
        chain: &mut Chain,
    ) -> Result<Option<IdentifiedLine<'l>>> {
        let record = Record::scan(line, schema);
        if !line.ends_with(b"\n") && !record.is_complete_json() {
            return Ok(None);
        }
        let record_metadata = if record.is_complete_json() {
            schema.read_metadata(&record)
        } else {
            RecordMetadata::default()
        };
        let derive_identity =
            || compute_text_identity(&canonicalize_record(mapper, &record, Level::Text));
        let mut line_id = chain.derive_line_id(
            record_metadata.identity.unwrap_or_else(derive_identity),
            record_metadata.is_conversation_line,
        );
        if !self.is_archived(line_id) {
            if let Some(copy) = self.find_copy(&record, mapper, chain)? {
                line_id = copy;
            } else if record_metadata.identity.is_none()
                && chain.position.line < self.format_1_gap_end
            {
                // The archive has lost this line, and later segments continue its old line id.
                let line = ComparableLine::new(&canonicalize_record(mapper, &record, Level::Text));
                line_id = chain.derive_line_id(
                    line.derive_format_1_identity(),
                    record_metadata.is_conversation_line,
                );
            }
        }
        Ok(Some(IdentifiedLine { record, record_metadata, line_id }))
    }

    /// Returns the line id of an archived copy of `record` that follows `chain` and is not in it
    /// yet.
    pub fn find_copy(
        &mut self,
        record: &Record,
        mapper: &Mapper,
        chain: &Chain,
    ) -> Result<Option<LineId>> {
        if self.segments.is_empty() {
            return Ok(None);
        }
        let mut candidates = match self.candidates.take() {
            Some(candidates) if candidates.position == chain.position => candidates,
            _ => self.load_candidates(chain)?,
        };
        let is_available = |line_id: &LineId| !chain.metadata_lines.contains(line_id);
        let mut copy = None;
        for level in &candidates.levels {
            let line = ComparableLine::new(&canonicalize_record(mapper, record, *level));
            copy = candidates.pool.find_copy(&line, self.get_comparer(), is_available).copied();
            if copy.is_some() {
                break;
            }
        }
        self.candidates = Some(candidates);
        Ok(copy)
    }

    /// Returns whether `record` has the same content as the archived line at `index`.
    pub fn is_copy_of(
        &mut self,
        record: &Record,
        mapper: &Mapper,
        index: LineIndex,
    ) -> Result<bool> {
        let line = canonicalize_record(mapper, record, self.segments[index.0].header.level);
        let archived = self.read_line(index)?;
        if line.trim_ascii_end() == archived.trim_ascii_end() {
            return Ok(true);
        }
        let archived = ComparableLine::new(archived);
        Ok(self.get_comparer().is_same_line(&ComparableLine::new(&line), &archived))
    }

    /// Returns the archived line at this index, in canonical form.
    pub fn read_line(&mut self, (segment_index, line_index): LineIndex) -> Result<&[u8]> {
        self.line_reader.read_line(&self.segments[segment_index], line_index)
    }

    fn get_comparer(&self) -> &LineComparer {
        self.comparer.get_or_init(|| self.projects.create_comparer(&self.segments))
    }

    fn load_candidates(&mut self, chain: &Chain) -> Result<Candidates> {
        let lines_by_position = self.lines_by_position.get_or_init(|| index_lines(&self.segments));
        let position = chain.position;
        let mut candidates =
            Candidates { position, pool: LinePool::default(), levels: BTreeSet::new() };
        for &(segment_index, line_index) in lines_by_position.get(&position).into_iter().flatten() {
            let segment = &self.segments[segment_index];
            let line_id = segment.line_ids[line_index];
            if !chain.metadata_lines.contains(&line_id) {
                let text = self.line_reader.read_line(segment, line_index)?;
                candidates.pool.insert(ComparableLine::new(text), line_id);
                candidates.levels.insert(segment.header.level);
            }
        }
        Ok(candidates)
    }
}

/// Returns the canonical form of `record` at `level`.
pub fn canonicalize_record(mapper: &Mapper, record: &Record, level: Level) -> Vec<u8> {
    let mut canonical = Vec::with_capacity(record.bytes().len());
    mapper.canonicalize_record(record, level, &mut canonical);
    canonical
}

fn index_lines(segments: &[Segment]) -> HashMap<Position, Vec<LineIndex>> {
    let mut lines_by_position = HashMap::<Position, Vec<LineIndex>>::new();
    for (segment_index, segment) in segments.iter().enumerate() {
        for (line_index, (position, _)) in segment.iter_positions().enumerate() {
            lines_by_position.entry(position).or_default().push((segment_index, line_index));
        }
    }
    lines_by_position
}
