//! Classifies the changes to a log that was modified other than by appending.
//!
//! The user may have edited lines, the agent may have rewritten the log in another format, or a
//! diverged copy may have replaced it. Only content is compared, because clocks are unreliable.

use std::collections::{HashMap, HashSet};
use std::fs::File;

use super::rewrite::{LineKeys, find_rewrite, is_small_edit};
use super::{FileReader, Source};
use crate::canonical::Record;
use crate::error::Result;
use crate::format::{Chain, LineId, Position, Rewrite, Segment, build_branches};
use crate::workspace::{IdentifiedLine, LineIdentifier, LineIndex, Lines};

/// The differences between a file and the segments that this machine archived from it.
#[derive(Default)]
pub struct FileEdits {
    /// The indexes of the segments that must not be published any more.
    pub superseded: HashSet<usize>,
    /// The generation that the file replaces.
    pub rewrite: Option<Rewrite>,
}

/// An earlier generation of the file.
struct Generation {
    end: Rewrite,
    conversation_lines: Vec<(LineId, LineIndex)>,
}

/// The result of one pass over the file.
#[derive(Default)]
struct FileScan {
    line_ids: HashSet<LineId>,
    /// The indexes of the segments with a line that has kept its id and changed its content.
    edited_segments: HashSet<usize>,
    edited_line_count: usize,
    /// The position and record type of each metadata line that is not archived.
    new_metadata_lines: HashSet<(Position, Vec<u8>)>,
    /// The conversation lines that are in no earlier generation, with their line numbers.
    new_lines: Vec<(u32, LineKeys)>,
    /// The number of conversation lines in the file.
    line_count: u32,
}

impl FileReader<'_, '_> {
    /// Compares all of `file` with the segments that `identifier` has.
    pub(super) fn find_edits(
        &self,
        file: &File,
        identifier: &mut LineIdentifier,
    ) -> Result<FileEdits> {
        let generations = self.list_generations(identifier.segments())?;
        if generations.is_empty() {
            return Ok(FileEdits::default());
        }
        let scan = self.scan_file(file, identifier, &generations)?;
        let mut edits = FileEdits::default();
        // The lines that are missing because of an edit, and not a truncation or a divergence.
        let mut replaced_line_ids = HashSet::new();
        if scan.new_lines.is_empty() {
            for generation in &generations {
                replaced_line_ids.extend(list_deleted_line_ids(generation, &scan));
            }
        } else {
            for generation in &generations {
                let mut absent_lines = generation.conversation_lines.clone();
                absent_lines.retain(|(line_id, _)| !scan.line_ids.contains(line_id));
                let schema = self.source.instance.get_schema();
                let mut old_lines = Vec::new();
                for (_, index) in &absent_lines {
                    old_lines.push(LineKeys::new(identifier.read_line(*index)?, schema));
                }
                if let Some(rewrite) = find_rewrite(&old_lines, &scan.new_lines) {
                    edits.rewrite =
                        Some(Rewrite { line_count: Some(rewrite.line_count), ..generation.end });
                    if rewrite.is_small_edit {
                        replaced_line_ids.extend(absent_lines.iter().map(|(line_id, _)| *line_id));
                    }
                    break;
                }
            }
        }

        let has_edit = !replaced_line_ids.is_empty() || !scan.edited_segments.is_empty();
        for index in 0..identifier.segments().len() {
            let segment = &identifier.segments()[index];
            let is_absent = |line_id: &&LineId| !scan.line_ids.contains(line_id);
            let mut absent_line_ids = segment.line_ids.iter().filter(is_absent).peekable();
            let has_absent_line = absent_line_ids.peek().is_some();
            let has_missing_turn = absent_line_ids.any(|line_id| {
                line_id.is_conversation_line() && !replaced_line_ids.contains(line_id)
            });
            if !self.is_own_segment(segment) || has_missing_turn {
                continue;
            }
            if scan.edited_segments.contains(&index)
                || has_deleted_metadata(segment, &scan)
                || has_absent_line && (has_edit || has_edited_metadata(identifier, index, &scan)?)
            {
                edits.superseded.insert(index);
            }
        }
        Ok(edits)
    }

    /// Returns whether `segment` is not superseded and was read from this file on this machine.
    fn is_own_segment(&self, segment: &Segment) -> bool {
        self.workspace.machine.is_writer_of(segment)
            && segment.header.session == self.source.entry.session
            && !segment.annotations.is_superseded
    }

    /// Returns each generation of the file that this machine has synced. A generation that is known
    /// to be replaced has no `conversation_lines`.
    fn list_generations(&self, segments: &[Segment]) -> Result<Vec<Generation>> {
        if segments.is_empty() {
            return Ok(Vec::new());
        }
        let Source { instance, entry, stream, .. } = &self.source;
        let rewrites = segments.iter().filter_map(|segment| segment.header.replaces);
        let replaced_ends: HashSet<Position> = rewrites.map(|rewrite| rewrite.position).collect();
        let index_by_id: HashMap<_, usize> =
            segments.iter().enumerate().map(|(index, segment)| (segment.id, index)).collect();
        let all_branches = build_branches(segments, 0);

        let mut generations = Vec::new();
        for synced in self.workspace.repository.synced().list_logs(&instance.key, stream)? {
            if Some(&synced.session) != entry.session.as_ref() {
                continue;
            }
            let branch = all_branches.iter().find(|branch| branch.contains(synced.position));
            let is_replaced = replaced_ends.contains(&synced.position);
            let mut conversation_lines = Vec::new();
            if !is_replaced && let Some(branch) = branch {
                for (segment, range) in branch.line_ranges() {
                    let segment_index = index_by_id[&segment.id];
                    for line_index in range.clone() {
                        let line_id = segment.line_ids[line_index];
                        if line_id.is_conversation_line() {
                            conversation_lines.push((line_id, (segment_index, line_index)));
                        }
                    }
                }
            }
            conversation_lines.truncate(synced.position.line as usize);
            let end =
                Rewrite { position: synced.position, active: synced.active, line_count: None };
            generations.push(Generation { end, conversation_lines });
        }
        Ok(generations)
    }

    fn scan_file(
        &self,
        file: &File,
        identifier: &mut LineIdentifier,
        generations: &[Generation],
    ) -> Result<FileScan> {
        let Source { instance, entry, .. } = &self.source;
        let earlier_lines =
            generations.iter().flat_map(|generation| &generation.conversation_lines);
        let earlier_line_ids: HashSet<LineId> =
            earlier_lines.map(|(line_id, _)| *line_id).collect();
        let mut own_lines = HashMap::<LineId, LineIndex>::new();
        for (index, segment) in identifier.segments().iter().enumerate() {
            if self.is_own_segment(segment) {
                own_lines.extend(
                    segment
                        .line_ids
                        .iter()
                        .zip(0..)
                        .map(|(line_id, line)| (*line_id, (index, line))),
                );
            }
        }

        let mut mapper = instance.create_mapper(&self.workspace.machine.home, entry);
        let mut lines = Lines::read_all(file, entry)?;
        let mut chain = Chain::default();
        let mut scan = FileScan::default();
        // The main pass reports a line that cannot be read.
        while let Ok(line) = lines.next()
            && let Some(identified) =
                identifier.identify_line(line, instance.get_schema(), &mapper, &mut chain)?
        {
            let IdentifiedLine { record, record_metadata, line_id } = identified;
            mapper.read_base(&record);
            if let Some(&index) = own_lines.get(&line_id)
                && record_metadata.identity.is_some()
                && !identifier.is_copy_of(&record, &mapper, index)?
            {
                scan.edited_segments.insert(index.0);
                scan.edited_line_count += 1;
            }
            if !line_id.is_conversation_line() && !identifier.is_archived(line_id) {
                scan.new_metadata_lines.insert((chain.position, get_record_type(&record)));
            }
            chain.push(line_id);
            scan.line_ids.insert(line_id);
            if line_id.is_conversation_line() && !earlier_line_ids.contains(&line_id) {
                scan.new_lines
                    .push((chain.position.line, LineKeys::new(line, instance.get_schema())));
            }
        }
        scan.line_count = chain.position.line;
        Ok(scan)
    }
}

/// Returns the ids of the lines of `generation` that an edit deleted from a file without new turns.
/// A file that only lacks turns is treated as truncated, unless other lines were edited.
fn list_deleted_line_ids(generation: &Generation, scan: &FileScan) -> Vec<LineId> {
    let line_ids = generation.conversation_lines.iter().map(|(line_id, _)| *line_id);
    let absent_line_ids: Vec<LineId> =
        line_ids.filter(|line_id| !scan.line_ids.contains(line_id)).collect();
    let changed_count = scan.edited_line_count + absent_line_ids.len();
    let is_edit = scan.edited_line_count > 0
        && is_small_edit(changed_count, generation.conversation_lines.len());
    if is_edit { absent_line_ids } else { Vec::new() }
}

/// Returns whether the file lacks a few metadata lines of `segment` and has turns after them.
fn has_deleted_metadata(segment: &Segment, scan: &FileScan) -> bool {
    let is_deleted = |(position, line_id): &(Position, LineId)| {
        position.line < scan.line_count
            && !line_id.is_conversation_line()
            && !scan.line_ids.contains(line_id)
    };
    let deleted_count = segment.iter_positions().filter(is_deleted).count();
    deleted_count > 0 && is_small_edit(deleted_count, 0)
}

/// Returns whether a new metadata line in the file replaces a line of the segment at `index`.
fn has_edited_metadata(
    identifier: &mut LineIdentifier,
    index: usize,
    scan: &FileScan,
) -> Result<bool> {
    if scan.new_metadata_lines.is_empty() {
        return Ok(false);
    }
    let lines: Vec<_> = identifier.segments()[index].iter_positions().enumerate().collect();
    for (line, (position, line_id)) in lines {
        if !scan.line_ids.contains(&line_id) {
            let record = Record::scan_unprotected(identifier.read_line((index, line))?);
            if scan.new_metadata_lines.contains(&(position, get_record_type(&record))) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn get_record_type(record: &Record) -> Vec<u8> {
    record.get_field("type").unwrap_or_default().to_vec()
}
