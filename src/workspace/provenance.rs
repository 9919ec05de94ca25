//! Withholds segments received through one manifest from the remotes of another manifest.

use std::collections::HashSet;

use super::Workspace;
use crate::agents::FileKind;
use crate::error::Result;
use crate::format::{Position, Segment, Stream, is_extracted_blob};
use crate::manifest::{ManifestRecord, Remote};
use crate::state::SegmentLocation;

impl<'a> Workspace<'a> {
    /// Returns another manifest if the session group of `stream` has lines from that manifest which
    /// `remote` lacks.
    ///
    /// The whole session group is then withheld, because its later lines continue the foreign
    /// lines.
    pub fn find_foreign_manifest(
        &self,
        remote: &Remote,
        stream: &Stream,
    ) -> Result<Option<&'a ManifestRecord>> {
        let records = &self.config.context.records;
        if records.others.is_empty() {
            return Ok(None);
        }
        let location = SegmentLocation::Remote(&remote.storage_name);
        // The annotations are missing if the store was deleted and the agent's files were read
        // again.
        let key = stream.format_session_key();
        let recorded = self.config.list_unrelated_manifests().find(|other| {
            records.own.foreign_sessions.get(&other.path).is_some_and(|keys| keys.contains(&key))
        });
        if recorded.is_some()
            && self.repository.state().list_group_segments(location, stream)?.is_empty()
        {
            return Ok(recorded);
        }
        let mut checked_streams = HashSet::new();
        for segment in self.list_related_segments(stream)? {
            let stream = &segment.header.stream;
            if self.find_source_manifest(&segment).is_none()
                || !checked_streams.insert(stream.clone())
            {
                continue;
            }
            let missing = self.repository.find_missing_segments(
                SegmentLocation::Archive,
                location,
                stream,
                0,
            )?;
            let manifest = missing.iter().find_map(|segment| self.find_source_manifest(segment));
            if manifest.is_some() {
                return Ok(manifest);
            }
        }
        Ok(None)
    }

    /// Returns the manifest through whose remote or agent directory the archived `segment` was
    /// received, or `None` for the current manifest.
    pub fn find_source_manifest(&self, segment: &Segment) -> Option<&'a ManifestRecord> {
        if let Some(id) = segment.annotations.instance_id {
            let is_own = self.instances.iter().any(|instance| instance.derive_id() == id);
            let mut others = self.config.list_unrelated_manifests();
            return others.find(|other| !is_own && other.instance_ids.contains(&id));
        }
        // An extracted blob has no writer, so the segment that refers to it determines the source.
        if self.machine.is_writer_of(segment) || is_extracted_blob(&segment.header.stream.file) {
            return None;
        }
        self.config.find_other_manifest(segment.annotations.source)
    }

    /// Returns whether `segment` belongs to another manifest that has its own directory for the
    /// agent.
    pub fn is_from_separate_instance(&self, segment: &Segment) -> bool {
        let Some(manifest) = self.find_source_manifest(segment) else { return false };
        let instance = self.find_agent(&segment.header.stream.agent);
        instance.is_some_and(|instance| !manifest.instance_ids.contains(&instance.derive_id()))
    }

    /// Removes the memory of other manifests' agent instances from `segments`. It shares a stream
    /// with this instance's memory of the same project, but the two are never merged.
    pub fn remove_separate_memory(&self, segments: &mut Vec<Segment>) {
        segments.retain(|segment| {
            !self.is_from_separate_instance(segment) || !self.is_memory(&segment.header.stream)
        });
    }

    fn is_memory(&self, stream: &Stream) -> bool {
        let instance = self.find_agent(&stream.agent);
        instance.and_then(|instance| instance.get_file_kind(&stream.file))
            == Some(FileKind::MergedDocument)
    }

    /// Returns the segments in the session group of `stream`, and their parent versions.
    fn list_related_segments(&self, stream: &Stream) -> Result<Vec<Segment>> {
        let state = self.repository.state();
        let mut segments = state.list_group_segments(SegmentLocation::Archive, stream)?;
        self.remove_separate_memory(&mut segments);
        // Tokens can give one project's memory another session group on each machine.
        if self.is_memory(stream) {
            let versions = segments.iter().filter_map(|segment| segment.header.version.as_ref());
            let parents: HashSet<Position> =
                versions.flat_map(|version| version.parents.iter().copied()).collect();
            let all_versions = state.list_versions(stream, FileKind::MergedDocument)?.into_iter();
            segments.extend(
                all_versions.filter(|segment| parents.contains(&segment.get_end_position())),
            );
        }
        Ok(segments)
    }
}
