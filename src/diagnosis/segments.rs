//! Validates the segments of the archive or a remote, individually and per stream.

use std::collections::{BTreeMap, HashSet};

use git2::Oid;
use rayon::prelude::*;

use super::{Damage, Fault};
use crate::agents::FileKind;
use crate::error::{Error, Result};
use crate::format::{Annotations, LineId, Position, Segment, SegmentLines, Stream, Versions};
use crate::progress::Progress;
use crate::store::Store;
use crate::workspace::AgentInstance;

/// The path and blob id of each file in a git tree.
pub type TreeFiles = Vec<(String, Oid)>;

/// The segments in one tree.
#[derive(Default)]
pub struct Inventory {
    /// The valid segments of each stream, sorted by start position.
    pub valid: BTreeMap<Stream, Vec<Segment>>,
    /// The path, blob id and error of each invalid segment.
    pub corrupt: Vec<(String, Oid, Error)>,
    /// The blob ids of all segments, valid or not.
    pub blobs: HashSet<Oid>,
}

impl Inventory {
    /// Reads each blob in `files` from `store`, and parses the blob with `parse_segment`.
    pub fn read(
        store: &Store,
        files: TreeFiles,
        progress: &dyn Progress,
        parse_segment: impl Fn(Oid, &[u8]) -> Result<Segment> + Sync,
    ) -> Self {
        progress.start_bytes("checking", 0);
        let read_file = |(path, id)| {
            let segment = store.read_checked(id).and_then(|blob| {
                progress.add_completed(blob.len() as u64);
                parse_segment(id, blob.data())
            });
            (path, id, segment)
        };
        let checked: Vec<_> = files.into_par_iter().map(read_file).collect();
        let mut inventory = Self::default();
        for (path, id, segment) in checked {
            inventory.blobs.insert(id);
            match segment {
                Ok(mut segment) => {
                    segment.annotations = Annotations::from_path(&path);
                    inventory.valid.entry(segment.header.stream.clone()).or_default().push(segment)
                }
                Err(cause) => inventory.corrupt.push((path, id, cause)),
            }
        }
        for segments in inventory.valid.values_mut() {
            segments.sort_by_key(|segment| segment.header.start.line);
        }
        inventory
    }

    pub fn get_stream_segments(&self, stream: &Stream) -> &[Segment] {
        self.valid.get(stream).map_or(&[], Vec::as_slice)
    }

    pub fn list_segments(&self) -> impl Iterator<Item = &Segment> {
        self.valid.values().flatten()
    }

    /// Returns the first gap in each stream: missing lines that later segments depend on.
    pub fn find_gaps(&self, instances: &[AgentInstance]) -> Vec<Damage> {
        let find_gap = |(stream, segments): (&Stream, &Vec<Segment>)| {
            let has_versions = || segments.iter().any(|segment| segment.header.version.is_some());
            if get_file_kind(instances, stream).map_or_else(has_versions, FileKind::is_document) {
                let versions = Versions::new(segments);
                let mut last_parts = segments.iter().filter(|part| part.header.version.is_some());
                let last = last_parts
                    .find(|last| versions.find_parts(last.get_end_position()).is_none())?;
                return Some(Damage::from_header(
                    Fault::Missing,
                    &last.header,
                    "a part of a document version is missing",
                ));
            }
            let reached = find_reachable_positions(segments, []);
            let unreachable =
                segments.iter().find(|segment| !reached.contains(&segment.header.start))?;
            let detail = format!(
                "there is a gap before record {}",
                unreachable.header.start.line.saturating_add(1)
            );
            Some(Damage::from_header(Fault::Missing, &unreachable.header, detail))
        };
        self.valid.par_iter().filter_map(find_gap).collect()
    }
}

/// Parses the segment in `bytes`, and validates its checksum, header and line count.
pub fn parse_and_validate_segment(
    instances: &[AgentInstance],
    id: Oid,
    bytes: &[u8],
) -> Result<Segment> {
    let body = Segment::decompress_body(bytes)?;
    let segment = Segment::parse(id, bytes)?;
    let line_count = segment.line_ids.len();
    // A part of a document has one line id, regardless of its line count.
    let is_log = line_count > 1
        || get_file_kind(instances, &segment.header.stream)
            .is_some_and(|file_kind| !file_kind.is_document());
    if is_log {
        SegmentLines::new(body, line_count)?;
    }
    Ok(segment)
}

/// Returns the zero position, and the segment starts and `extra_positions` that are reachable from
/// the zero position.
pub fn find_reachable_positions(
    segments: &[Segment],
    extra_positions: impl IntoIterator<Item = Position>,
) -> HashSet<Position> {
    let starts = segments.iter().map(|segment| segment.header.start);
    let targets: HashSet<Position> = starts.chain(extra_positions).collect();
    let mut reached = HashSet::from([Position::default()]);
    for segment in segments {
        let mut position = segment.header.start;
        if reached.contains(&position) {
            for &line_id in &segment.line_ids {
                position = position.advance_past(line_id);
                reached.extend(targets.get(&position));
            }
        }
    }
    reached
}

/// Returns the number of line ids in `expected` that no segment in `actual` has.
pub fn count_missing_lines<'a>(
    expected: impl IntoIterator<Item = &'a Segment>,
    actual: &[Segment],
) -> usize {
    let expected_ids = collect_sorted_ids(expected);
    let actual_ids = collect_sorted_ids(actual);
    expected_ids.iter().filter(|line_id| actual_ids.binary_search(line_id).is_err()).count()
}

fn collect_sorted_ids<'a>(segments: impl IntoIterator<Item = &'a Segment>) -> Vec<LineId> {
    let mut line_ids: Vec<_> =
        segments.into_iter().flat_map(|segment| &segment.line_ids).copied().collect();
    line_ids.sort_unstable();
    line_ids.dedup();
    line_ids
}

fn get_file_kind(instances: &[AgentInstance], stream: &Stream) -> Option<FileKind> {
    instances.iter().find(|instance| instance.name == stream.agent)?.get_file_kind(&stream.file)
}
