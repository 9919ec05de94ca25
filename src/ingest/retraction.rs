//! Finds the unsent versions of a document that contain text which the user has since removed.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};

use super::rewrite::is_small_edit;
use super::{FileReader, Source};
use crate::digest::compute_digest;
use crate::error::Result;
use crate::format::{LineId, Position, Segment, Versions};
use crate::state::SyncedDocument;

/// The digests of the distinct lines of a text. See [`compute_line_digest`].
type LineDigests = HashSet<u64>;

impl FileReader<'_, '_> {
    /// Retracts each part of an unsent ancestor of the version that was just stored from `file`, if
    /// the part has a line that this edit removed.
    pub(super) fn retract_edited_versions(
        &mut self,
        file: &File,
        versions: &Versions,
    ) -> Result<()> {
        let new_version = self.result.segments.last().and_then(|last| last.header.version.as_ref());
        let parents = new_version.map_or(Vec::new(), |version| version.parents.clone());
        if parents.is_empty() {
            return Ok(());
        }
        let remotes = &self.workspace.config.remotes;
        let sent_ids =
            self.workspace.repository.list_sent_line_ids(remotes, &self.source.stream)?;
        let mut removed_lines = LineDigests::new();
        for &parent in &parents {
            let parts = self.list_unsent_parts(parent, versions, &sent_ids);
            if !parts.is_empty() {
                removed_lines.extend(self.find_removed_lines(&parts, file)?);
            }
        }
        if removed_lines.is_empty() {
            return Ok(());
        }

        // A file of another branch may still be based on one of the ancestor versions.
        let Source { instance, entry, stream, .. } = &self.source;
        let mut other_files: Vec<SyncedDocument> =
            self.workspace.repository.synced().query_records(&instance.key, stream)?;
        other_files.retain(|synced| synced.session != entry.session.as_deref().unwrap_or_default());
        let mut pending_ids = parents;
        let mut visited_ids = HashSet::new();
        while let Some(id) = pending_ids.pop() {
            if !visited_ids.insert(id) {
                continue;
            }
            let mut affected_parts = Vec::new();
            for part in self.list_unsent_parts(id, versions, &sent_ids) {
                if !self.compute_line_digests(part)?.is_disjoint(&removed_lines) {
                    affected_parts.push(part);
                }
            }
            // The ancestors of `id` are skipped: any that had the lines was retracted when the
            // lines were first removed.
            if affected_parts.is_empty() {
                continue;
            }
            pending_ids
                .extend(versions.get_version(id).iter().flat_map(|version| &version.parents));
            if other_files.iter().all(|synced| !synced.base.contains(&id)) {
                affected_parts.retain(|part| !part.annotations.is_retracted);
                self.result.retracted.extend(affected_parts.into_iter().cloned());
            }
        }
        Ok(())
    }

    /// Returns the parts of the version `id` that only this machine has.
    fn list_unsent_parts<'v>(
        &self,
        id: Position,
        versions: &Versions<'v>,
        sent_ids: &HashSet<LineId>,
    ) -> Vec<&'v Segment> {
        if sent_ids.contains(&id.line_id) {
            return Vec::new();
        }
        let mut parts = versions.find_parts(id).unwrap_or_default();
        // An interrupted upload may have sent the first parts.
        parts.retain(|part| {
            self.workspace.machine.is_writer_of(part)
                && part.header.stream == self.source.stream
                && !sent_ids.contains(&part.get_end_position().line_id)
        });
        parts
    }

    /// Returns the lines in `parent_parts` that the user has removed from `file`.
    fn find_removed_lines(
        &self,
        parent_parts: &[&Segment],
        mut file: &File,
    ) -> Result<LineDigests> {
        let mut removed_lines = LineDigests::new();
        for part in parent_parts {
            removed_lines.extend(self.compute_line_digests(part)?);
        }
        let old_line_count = removed_lines.len();
        file.rewind()?;
        for line in BufReader::new(file.take(self.source.file.file_stat.size)).split(b'\n') {
            if let Some(line_digest) = compute_line_digest(&line?) {
                removed_lines.remove(&line_digest);
            }
        }
        // Compacting a session removes many lines, which must remain in the archive.
        let is_session =
            self.source.instance.get_schema().is_whole_session(&self.source.entry.file);
        if is_session && !is_small_edit(removed_lines.len(), old_line_count) {
            return Ok(LineDigests::new());
        }
        Ok(removed_lines)
    }

    fn compute_line_digests(&self, part: &Segment) -> Result<LineDigests> {
        let mapper =
            self.source.instance.create_mapper(&self.workspace.machine.home, &self.source.entry);
        let mut text = Vec::new();
        mapper.render_record(&self.workspace.repository.store().read_body(part)?, &mut text);
        Ok(text.split(|byte| *byte == b'\n').filter_map(compute_line_digest).collect())
    }
}

/// Returns the digest of `line` without surrounding white space, or `None` if it is blank.
fn compute_line_digest(line: &[u8]) -> Option<u64> {
    let content = line.trim_ascii();
    (!content.is_empty()).then(|| compute_digest([content]))
}
