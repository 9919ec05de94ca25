//! Keeps the lines of forgotten memory in the agent's file, and excludes them from later versions.
//!
//! Each machine records the lines' digests locally. On a remote, a digest would let an attacker
//! confirm a guessed line.

use std::collections::HashSet;

use crate::agents::FileKind;
use crate::canonical::{ComparableLine, Mapper, Record};
use crate::error::Result;
use crate::format::{LineId, Position, Stream, Tombstone, Versions};
use crate::manifest::Level;
use crate::merge::{Line, merge_lines, split_lines, split_units};
use crate::repository::Repository;
use crate::state::SegmentLocation;

/// The value of the agent instance key in the records of forgotten lines.
pub const FORGOTTEN_RECORD_KEY: &str = "@forgotten";
/// The value of the agent instance key in the records of stale versions, whose new lines are not
/// sent yet. These records hold origin ids and content digests.
pub const STALE_RECORD_KEY: &str = "@stale";

/// The digests of the forgotten lines of one memory file.
pub struct ForgottenLines(HashSet<LineId>);

impl ForgottenLines {
    pub fn load_lines(
        repository: &Repository,
        stream: &Stream,
        file_kind: FileKind,
    ) -> Result<Self> {
        if file_kind != FileKind::MergedDocument {
            return Ok(Self(HashSet::new()));
        }
        Ok(Self(repository.synced().list_shared_log_line_ids(FORGOTTEN_RECORD_KEY, stream)?))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, canonical_line: &[u8]) -> bool {
        self.0.contains(&digest_line(canonical_line))
    }

    /// Returns the `lines` of a local file without the forgotten lines. Lines in `synced` are kept.
    pub fn remove_from<Source: Clone + PartialEq>(
        &self,
        lines: &[Line<Source>],
        synced: &[Line<Source>],
        mapper: &Mapper,
    ) -> Vec<Line<Source>> {
        let synced_contents: HashSet<_> = synced.iter().map(Line::get_content).collect();
        let is_forgotten = |line: &Line<Source>| {
            let is_forgotten_at = |level| {
                let mut canonical = Vec::new();
                mapper.canonicalize_record(
                    &Record::from_plain_text(&line.bytes),
                    level,
                    &mut canonical,
                );
                self.contains(&canonical)
            };
            [Level::Text, Level::Paths].into_iter().any(is_forgotten_at)
                && !synced_contents.contains(line.get_content())
        };
        let mut kept_lines = Vec::new();
        // A blank line is removed with the preceding line, and a delimiter with its whole block.
        let mut is_removed = false;
        let mut is_at_start = true;
        let (front_matter, rest) = lines.split_at(count_front_matter_lines(lines));
        for unit in [front_matter].into_iter().chain(split_units(rest)) {
            let significant_lines = Vec::from_iter(unit.iter().filter(|line| is_significant(line)));
            if !significant_lines.is_empty() {
                is_removed = significant_lines.into_iter().all(is_forgotten);
                if is_removed && is_at_start {
                    kept_lines.clear();
                }
                is_at_start = false;
            }
            if !is_removed {
                let is_kept = |line: &&Line<Source>| !is_significant(line) || !is_forgotten(line);
                kept_lines.extend(unit.iter().filter(is_kept).cloned());
            }
        }
        kept_lines
    }

    /// Returns `incoming` with the forgotten lines of `local`, whose synced text is `synced`.
    pub fn insert_into<Source: Clone + PartialEq>(
        &self,
        incoming: &[Line<Source>],
        local: &[Line<Source>],
        synced: &[Line<Source>],
        mapper: &Mapper,
    ) -> Vec<Line<Source>> {
        let base = self.remove_from(local, &[synced, incoming].concat(), mapper);
        merge_lines(&base, local, incoming)
    }
}

pub fn is_significant<Source>(line: &Line<Source>) -> bool {
    !line.is_blank() && !line.is_fence() && !is_front_matter_delimiter(line)
}

fn is_front_matter_delimiter<Source>(line: &Line<Source>) -> bool {
    line.get_content() == b"---"
}

/// Returns the length of the YAML block that `lines` start with, including its delimiters.
fn count_front_matter_lines<Source>(lines: &[Line<Source>]) -> usize {
    match lines {
        [first, rest @ ..] if is_front_matter_delimiter(first) => {
            rest.iter().position(is_front_matter_delimiter).map_or(0, |index| index + 2)
        }
        _ => 0,
    }
}

pub fn digest_line(canonical_line: &[u8]) -> LineId {
    LineId(ComparableLine::new(canonical_line).digest_with_file_names())
}

impl Repository {
    /// Returns the significant lines of the version `id`, in canonical form.
    pub fn load_significant_lines(
        &self,
        versions: &Versions,
        id: Position,
    ) -> Result<Vec<Line<()>>> {
        let mut lines = Vec::new();
        for part in versions.find_parts(id).unwrap_or_default() {
            lines.extend(split_lines(&self.store.read_body(part)?));
        }
        lines.retain(is_significant);
        Ok(lines)
    }

    /// Returns the archived streams in which a tombstone covers some versions, with that tombstone.
    pub fn list_forgotten_memory(&self) -> Result<Vec<(Stream, Tombstone)>> {
        let mut streams = Vec::new();
        for tombstone in
            self.state.list_tombstones()?.into_iter().filter(|tombstone| !tombstone.is_permanent())
        {
            for activity in
                self.state.list_stream_activity(&tombstone.agent, Some(tombstone.group_id))?
            {
                if tombstone.applies_to(&activity.stream) {
                    streams.push((activity.stream, tombstone.clone()));
                }
            }
        }
        Ok(streams)
    }

    /// Records the lines of the versions that are about to be removed from the archive.
    pub fn record_forgotten_lines(&self) -> Result<()> {
        for (stream, tombstone) in self.list_forgotten_memory()? {
            let segments = self.state.list_segments(SegmentLocation::Archive, &stream, 0)?;
            let versions = Versions::new(&segments);
            let recorded = ForgottenLines::load_lines(self, &stream, FileKind::MergedDocument)?;
            let stale_origins = self.synced.list_shared_log_line_ids(STALE_RECORD_KEY, &stream)?;
            let mut digests = HashSet::new();
            for segment in segments.iter().filter(|segment| tombstone.covers(segment)) {
                // Another machine's stale version is recognized by its forgotten ancestor.
                let is_stale = stale_origins.contains(&segment.header.derive_origin_id().into())
                    || !recorded.is_empty()
                        && !has_all_ancestors(&versions, segment.get_end_position());
                if !is_stale {
                    let lines =
                        self.load_significant_lines(&versions, segment.get_end_position())?;
                    digests.extend(lines.iter().map(|line| digest_line(&line.bytes)));
                }
            }
            let new_digests = Vec::from_iter(digests.difference(&recorded.0).copied());
            self.synced.add_shared_log_line_ids(FORGOTTEN_RECORD_KEY, &stream, &new_digests)?;
        }
        Ok(())
    }
}

fn has_all_ancestors(versions: &Versions, id: Position) -> bool {
    versions
        .collect_ancestors([id])
        .into_iter()
        .all(|ancestor| versions.get_version(ancestor).is_some())
}
