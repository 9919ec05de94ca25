//! Turns stored segments into a local file's bytes.

use super::destination::Destination;
use super::io_pool;
use super::plan::DocumentVersion;
use crate::agents::Entry;
use crate::canonical::{Mapper, is_redacted};
use crate::documents::LocalSecrets;
use crate::error::Result;
use crate::format::{Branch, Segment};
use crate::store::LineReader;

/// A callback that receives a file's bytes in chunks of complete lines.
pub type Sink<'a> = &'a mut (dyn FnMut(&[u8]) -> Result<()> + Send);

impl Destination<'_> {
    /// Renders the lines of `branch` for the file `entry`, and passes them to `sink`.
    pub fn render_lines(
        &self,
        mapper: &Mapper,
        entry: &Entry,
        branch: &Branch,
        sink: Sink,
    ) -> Result<()> {
        io_pool::run_on_cpu_pool(|| {
            let mut reader = LineReader::new(self.workspace.repository.store());
            let mut output = Vec::new();
            let mut needs_newline = false;
            for (segment, range) in branch.line_ranges() {
                output.clear();
                if needs_newline {
                    output.push(b'\n');
                }
                let lines = reader.read_segment(segment)?;
                output.reserve(lines.iter_range(range.clone()).map(<[u8]>::len).sum());
                self.render_records(
                    mapper,
                    entry,
                    segment,
                    lines.iter_range(range.clone()),
                    &mut output,
                );
                if range.end == segment.line_ids.len() {
                    reader.evict_segment(segment);
                }
                needs_newline = !output.ends_with(b"\n");
                sink(&output)?;
            }
            Ok(())
        })
    }

    /// Returns each line of `segment`, rendered for the file `entry`.
    pub fn render_each_line(&self, entry: &Entry, segment: &Segment) -> Result<Vec<Vec<u8>>> {
        let mapper = self.instance.create_mapper(&self.workspace.machine.home, entry);
        let lines =
            self.workspace.repository.store().read_lines(segment, 0..segment.line_ids.len())?;
        let render_line = |line| {
            let mut output = Vec::new();
            self.render_records(&mapper, entry, segment, [line], &mut output);
            output
        };
        Ok(lines.iter().map(render_line).collect())
    }

    /// Passes `version` to `sink`, with the local file's secrets in place of their markers.
    pub fn render_document(
        &self,
        entry: &Entry,
        version: &DocumentVersion,
        sink: Sink,
    ) -> Result<()> {
        if let Some(text) = &version.merged_text {
            return sink(text);
        }
        let mapper = self.instance.create_mapper(&self.workspace.machine.home, entry);
        let secrets = LocalSecrets::new(self.workspace.config, self.instance, entry);
        io_pool::run_on_cpu_pool(|| {
            let mut unused_originals = None;
            for part in &version.parts {
                let body = self.workspace.repository.store().read_body(part)?;
                let mut output = Vec::with_capacity(body.len());
                self.render_records(&mapper, entry, part, [&body[..]], &mut output);
                if is_redacted(&output) {
                    let originals = secrets.get_originals()?;
                    output = unused_originals
                        .get_or_insert_with(|| originals.clone())
                        .restore_secrets(&output)
                        .into();
                }
                sink(&output)?;
            }
            Ok(())
        })
    }

    fn render_records<'r>(
        &self,
        mapper: &Mapper,
        entry: &Entry,
        segment: &Segment,
        records: impl IntoIterator<Item = &'r [u8]>,
        output: &mut Vec<u8>,
    ) {
        let mut localize = self.projects.create_localizer(
            self.instance,
            mapper,
            &segment.header,
            entry.get_syntax(),
        );
        for record in records {
            localize(record, output);
        }
        self.workspace.progress.add_completed(output.len() as u64);
    }
}
