//! Reads a document, which is a file that is edited or overwritten, as a new version.

mod ancestry;
mod backup;
mod context;
mod header;
mod inheritance;
mod merged;
mod orphan;
mod owner;
mod part;

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufReader, Read, Seek};

use jiff::Timestamp;

use self::ancestry::ChangedFile;
use self::backup::BackupEvidence;
pub use self::backup::flag_restored_instances;
use self::context::Context;
use self::merged::Plan;
pub use self::owner::assign_transcript_positions;
use self::part::{Part, is_text, read_next_part};
use super::{FileReader, Source};
use crate::agents::FileKind;
use crate::canonical::{Record, Syntax};
use crate::digest::{ContentHash, Digest};
use crate::error::Result;
use crate::format::{Header, LineId, Position, Segment, Version, Versions};
use crate::manifest::Level;
use crate::repository::ForgottenLines;
use crate::state::{DocumentState, SegmentLocation, SyncedDocument};

impl FileReader<'_, '_> {
    pub(super) fn read_document(&mut self, file: &File) -> Result<()> {
        let Source { instance, entry, stream, .. } = &self.source;
        let session = entry.session.clone().unwrap_or_default();
        let synced =
            self.workspace.repository.synced().get_document(&instance.key, stream, &session)?;
        self.result.is_restarted = true;
        let digest = match Digest::digest_reader(file) {
            Ok(digest) => ContentHash(digest),
            Err(cause) => {
                self.result.error = Some(cause.into());
                return Ok(());
            }
        };
        let synced = match synced {
            Some(synced) => Some(synced),
            None => self.find_record_of_orphan(digest)?,
        };
        let is_changed = synced.as_ref().is_none_or(|synced| synced.digest != digest);
        let base = synced.as_ref().map_or(&[][..], |synced| &synced.base);
        let segments = self.load_segments(base)?;
        let versions = Versions::new(&segments);
        let forgotten_lines =
            ForgottenLines::load_lines(&self.workspace.repository, stream, entry.file_kind)?;
        if !is_changed && !self.is_version_required(&versions, base, &forgotten_lines)? {
            // Update `recorded`, so that a restore that did not change the file is not used as
            // backup evidence for the next edit.
            self.result.synced_document = synced.map(|synced| SyncedDocument {
                recorded: synced.recorded.map(|_| Timestamp::now()),
                ..synced
            });
            return Ok(());
        }

        let own_segments = segments.iter().filter(|segment| segment.header.stream == *stream);
        let own_ends = HashSet::from_iter(own_segments.map(Segment::get_end_position));
        let heads = versions.find_heads(own_ends.iter().chain(base).copied());
        let entry = entry.clone();
        let mapper = instance.create_mapper(&self.workspace.machine.home, &entry);
        let Some(header) = self.create_header(file, base, segments.is_empty())? else {
            return Ok(());
        };
        let context = Context {
            versions: &versions,
            own_ends,
            heads,
            synced: synced.as_ref(),
            is_changed,
            header,
            mapper,
            forgotten_lines,
        };
        if let Some(state) = self.read_version(file, &context)? {
            self.retract_edited_versions(file, &versions)?;
            let earlier_ids = versions.collect_ancestors(base.iter().copied());
            self.result.is_restored = self.source.is_local()
                && !state.base.is_empty()
                && state.base.iter().all(|id| earlier_ids.contains(id))
                && versions.find_heads(state.base.iter().copied())
                    != versions.find_heads(base.iter().copied());
            let record = SyncedDocument::new(session, state, synced.clone());
            self.result.synced_document = Some(SyncedDocument { was_read: true, ..record });
        }
        Ok(())
    }

    /// Loads the segments of the file's stream, and of other streams that contain its ancestors.
    fn load_segments(&self, base: &[Position]) -> Result<Vec<Segment>> {
        let state = self.workspace.repository.state();
        let segments = state.list_segments(SegmentLocation::Archive, &self.source.stream, 0)?;
        if Versions::new(&segments).is_complete(base) {
            return Ok(segments);
        }
        state.list_versions(&self.source.stream, self.source.entry.file_kind)
    }

    /// Returns whether the file must be stored even though it still has the bytes of `base`.
    fn is_version_required(
        &self,
        versions: &Versions,
        base: &[Position],
        forgotten_lines: &ForgottenLines,
    ) -> Result<bool> {
        if base.iter().all(|&id| versions.get_version(id).is_some()) {
            let is_attachment = self.source.entry.file_kind == FileKind::Attachment;
            return Ok(is_attachment && versions.has_provisional_winner(base));
        }
        // A version in `base` is missing. Either the store was deleted without the synced records,
        // or the version was forgotten and stays omitted until the file changes. If the forgotten
        // lines are known, the remaining lines can be stored immediately.
        let tombstones =
            self.workspace.repository.state().list_tombstones_for(&self.source.stream)?;
        Ok(tombstones.is_empty() || !forgotten_lines.is_empty())
    }

    /// Stores `file` unless it is already archived. Returns the document's state, or `None` after
    /// recording a file error.
    fn read_version(
        &mut self,
        mut file: &File,
        context: &Context,
    ) -> Result<Option<DocumentState>> {
        let parents = context.synced.map_or(&[][..], |synced| &synced.base);
        file.rewind()?;
        let mut reader = BufReader::new(file.take(self.source.file.file_stat.size));
        let mut position = Versions::derive_start_position(parents);
        let mut canonical_digest = LineId::default();
        let mut raw_digest = Digest::default();
        let mut bytes = Vec::new();
        let mut part_count = 0;
        let last_part = loop {
            let is_last = match read_next_part(&mut reader, &mut bytes) {
                Ok(is_last) => is_last,
                Err(cause) => {
                    self.result.error = Some(cause);
                    return Ok(None);
                }
            };
            raw_digest.update(&bytes);
            let part = self.canonicalize_part(context, &bytes, is_last);
            canonical_digest = canonical_digest.derive_next_id(part.identity);
            part_count += 1;
            if is_last {
                break part;
            }
            let header = Header { start: position, ..context.header.clone() };
            position = self.store_part(context, header, &part)?;
        };
        let digest = ContentHash(raw_digest.finish());
        if self.is_truncated(file, part_count, context.versions, parents)? {
            self.result.segments.clear();
            // With an empty `base`, the complete version is materialized again.
            return Ok(Some(DocumentState { base: Vec::new(), digest }));
        }

        if context.is_changed && !context.heads.is_empty() || !context.forgotten_lines.is_empty() {
            let find_evidence = || self.find_context_evidence(context);
            let changed_file = ChangedFile {
                versions: context.versions,
                heads: &context.heads,
                synced: context.synced,
                canonical_digest: canonical_digest.into(),
                find_evidence: &find_evidence,
            };
            let Source { instance, entry, .. } = &self.source;
            if entry.file_kind == FileKind::MergedDocument && part_count == 1 && is_text(&bytes) {
                let (plan, omitted_count) =
                    match self.plan_merged_document(context, &changed_file, &bytes, last_part) {
                        Ok(planned) => planned,
                        Err(cause) => {
                            self.result.error = Some(cause);
                            return Ok(None);
                        }
                    };
                self.result.has_forgotten_lines = context.is_changed && omitted_count > 0;
                let base = match plan {
                    Plan::Archived(ids) => ids,
                    Plan::Store(header, part) => vec![self.store_part(context, *header, &part)?],
                };
                return Ok(Some(DocumentState { base, digest }));
            }
            let is_session = instance.get_schema().is_whole_session(&entry.file);
            let archived_state = match changed_file.find_archived_state(digest, is_session) {
                Ok(archived_state) => archived_state,
                Err(cause) => {
                    self.result.segments.clear();
                    self.result.error = Some(cause);
                    return Ok(None);
                }
            };
            if let Some(base) = archived_state {
                self.result.segments.clear();
                return Ok(Some(DocumentState { base, digest }));
            }
        }
        let version = Some(Version { parents: parents.to_vec(), digest: canonical_digest.into() });
        let header = Header { start: position, version, ..context.header.clone() };
        let id = self.store_part(context, header, &last_part)?;
        Ok(Some(DocumentState { base: vec![id], digest }))
    }

    fn find_context_evidence(&self, context: &Context) -> Result<Option<BackupEvidence>> {
        let Context { versions, synced: Some(synced), .. } = context else { return Ok(None) };
        let ids = versions.find_heads(synced.base.iter().copied());
        match ids.iter().map(|&id| versions.get_header(id).written).max() {
            Some(archived) => self.find_backup_evidence(synced.recorded, archived),
            None => Ok(None),
        }
    }

    fn canonicalize_part(&self, context: &Context, bytes: &[u8], is_last: bool) -> Part {
        self.workspace.progress.add_completed(bytes.len() as u64);
        let record = match self.source.entry.get_syntax() {
            Syntax::Json => Record::scan(bytes, self.source.instance.get_schema()),
            Syntax::Text => Record::from_plain_text(bytes),
        };
        let level = if is_text(bytes) { self.workspace.config.level } else { Level::Paths };
        let mut body = Vec::with_capacity(bytes.len());
        context.mapper.canonicalize_record(&record, level, &mut body);
        Part::new(body, level, is_last)
    }

    /// Stores `part` at `header.start` unless it is archived, and returns the position after it.
    fn store_part(&mut self, context: &Context, header: Header, part: &Part) -> Result<Position> {
        let end = header.start.advance_past(header.start.line_id.derive_next_id(part.identity));
        if !context.own_ends.contains(&end) {
            self.store_segment(
                Header { level: part.level, ..header },
                vec![end.line_id],
                &part.body,
            )?;
        }
        Ok(end)
    }

    /// Returns whether `file`, which has `part_count` parts, is a proper prefix of its last parent
    /// version. A merged document counts only if it is empty, because users delete lines.
    fn is_truncated(
        &self,
        mut file: &File,
        part_count: usize,
        versions: &Versions,
        parents: &[Position],
    ) -> Result<bool> {
        let Source { instance, entry, .. } = &self.source;
        let file_size = self.source.file.file_stat.size;
        let parent_parts = parents.last().and_then(|&parent| versions.find_parts(parent));
        let parent_parts = parent_parts.unwrap_or_default();
        if parent_parts.len() < part_count
            || entry.file_kind == FileKind::MergedDocument && file_size > 0
        {
            return Ok(false);
        }
        let mapper = instance.create_mapper(&self.workspace.machine.home, entry);
        file.rewind()?;
        let mut reader = file.take(file_size);
        for part in parent_parts {
            let mut old_bytes = Vec::new();
            mapper
                .render_record(&self.workspace.repository.store().read_body(part)?, &mut old_bytes);
            let mut new_bytes = Vec::new();
            reader.by_ref().take(old_bytes.len() as u64).read_to_end(&mut new_bytes)?;
            if new_bytes != old_bytes {
                return Ok(old_bytes.starts_with(&new_bytes));
            }
        }
        Ok(false)
    }
}
