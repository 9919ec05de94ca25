//! Writes documents.

use crate::agents::Entry;
use crate::digest::ContentHash;
use crate::error::Result;
use crate::pipeline::stages::materialize::Precondition;
use crate::pipeline::stages::materialize::plan::DocumentVersion;
use crate::pipeline::stages::materialize::writer::Writer;

impl Writer<'_> {
    /// Creates the document `entry`, or replaces the one whose bytes have `old_digest`.
    pub(super) fn write_document(
        &mut self,
        entry: &Entry,
        version: &DocumentVersion,
        old_digest: Option<ContentHash>,
    ) -> Result<()> {
        let Some(last_part) = version.parts.last() else { return Ok(()) };
        let destination = self.destination;
        let precondition = old_digest.map_or(Precondition::Absent, Precondition::HasDigest);
        let file = self.write_entry(entry, &last_part.header, precondition, |sink| {
            destination.render_document(entry, version, sink)
        })?;
        self.effects.files.push(self.create_file_record(entry, &file)?);
        Ok(())
    }
}
