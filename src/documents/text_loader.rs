//! Loads versions of a merged document as local lines, each with its stored form.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::redacted_lines::{redact_deleted_lines, restore_redacted_lines};
use super::{DocumentHistory, DocumentLine, LocalSecrets, StoredLine, match_lines};
use crate::agents::Entry;
use crate::canonical::{InheritedIndex, Mapper, Syntax, TokenFinder, is_redacted};
use crate::error::{Error, Result};
use crate::format::{Header, Position, Segment, Versions};
use crate::manifest::Level;
use crate::merge::{History, join_lines, split_line_ending, split_lines};
use crate::remote::load_codec;
use crate::state::SegmentLocation;
use crate::workspace::{AgentInstance, Projects, Workspace};

/// Renders versions for one local file.
pub struct TextLoader<'a> {
    workspace: &'a Workspace<'a>,
    projects: &'a Projects<'a>,
    instance: &'a AgentInstance,
    mapper: Mapper<'a>,
    syntax: Syntax,
    secrets: LocalSecrets<'a>,
}

impl<'a> TextLoader<'a> {
    pub fn new(
        workspace: &'a Workspace<'a>,
        projects: &'a Projects<'a>,
        instance: &'a AgentInstance,
        entry: &'a Entry,
    ) -> Self {
        let mapper = instance.create_mapper(&workspace.machine.home, entry);
        let secrets = LocalSecrets::new(workspace.config, instance, entry);
        Self { workspace, projects, instance, mapper, syntax: entry.get_syntax(), secrets }
    }

    /// Takes the values for redaction markers from the file `source`.
    pub fn with_secrets_from(self, source: &'a Entry) -> Self {
        Self { secrets: LocalSecrets::new(self.workspace.config, self.instance, source), ..self }
    }

    /// Returns the history of `heads` and their ancestors.
    ///
    /// `local_ids` are the versions that the local file is based on. If they are given, local lines
    /// also replace the markers that no rule matches. Pass `None` for a file that is not read yet,
    /// because the replacement would hide an edit.
    pub fn open_history<'h>(
        &'h self,
        versions: &'h Versions,
        heads: &[Position],
        local_ids: Option<&'h [Position]>,
    ) -> DocumentHistory<'h> {
        let local_lineage = local_ids.map(|ids| versions.collect_ancestors(ids.iter().copied()));
        History::new(versions.build_graph(heads), move |id| {
            self.load_lines(versions, id, local_lineage.as_ref())
        })
    }

    fn load_lines(
        &self,
        versions: &Versions,
        id: Position,
        local_lineage: Option<&BTreeSet<Position>>,
    ) -> Result<Vec<DocumentLine>> {
        let mut lines = Vec::new();
        for part in get_parts(versions, id)? {
            lines.extend(
                self.render_part(&part.header, &self.workspace.repository.store().read_body(part)?),
            );
        }
        let Some(local_lineage) = local_lineage else { return self.restore_secrets(lines) };
        if local_lineage.contains(&id) {
            let published = self.load_published_version(versions, id)?;
            if has_marker(&published) {
                redact_deleted_lines(
                    &mut lines,
                    &published,
                    &split_lines(&self.secrets.read_text()?),
                );
            }
        }
        let mut lines = self.restore_secrets(lines)?;
        if !has_marker(&lines) {
            return Ok(lines);
        }
        let local_lines = split_lines(&self.secrets.read_text()?);
        if local_lines.is_empty() {
            return Ok(lines);
        }
        let mut bases = versions
            .find_heads(versions.collect_ancestors([id]).intersection(local_lineage).copied());
        if bases.is_empty() {
            bases.push(id);
        }
        for base in bases {
            let published = self.restore_secrets(self.load_published_version(versions, base)?)?;
            restore_redacted_lines(&mut lines, &published, &local_lines);
        }
        Ok(lines)
    }

    fn load_published_version(
        &self,
        versions: &Versions,
        id: Position,
    ) -> Result<Vec<DocumentLine>> {
        let mut lines = Vec::new();
        for part in versions.find_parts(id).unwrap_or_default() {
            lines.extend(self.load_published_part(part)?);
        }
        Ok(lines)
    }

    /// Returns the lines of the archived `part` as other machines have received them.
    fn load_published_part(&self, part: &Segment) -> Result<Vec<DocumentLine>> {
        let Workspace { config, repository, .. } = self.workspace;
        let Segment { header, .. } = part;
        for remote in &config.remotes {
            let location = SegmentLocation::Remote(&remote.storage_name);
            let copies =
                repository.state().list_segments(location, &header.stream, header.start.line)?;
            let is_redacted_copy = |copy: &&Segment| {
                copy.header.redacted > header.redacted
                    && copy.header.derive_origin_id() == header.derive_origin_id()
            };
            if let Some(copy) = copies.iter().find(is_redacted_copy) {
                let blob = repository.store().read_object(copy.id)?;
                let body = Segment::decompress_body(
                    &load_codec(self.workspace, remote)?.decode_blob(blob.data())?,
                )?;
                return Ok(self.render_part(&copy.header, &body));
            }
        }
        Ok(self.render_part(header, &repository.store().read_body(part)?))
    }

    fn render_part(&self, header: &Header, body: &[u8]) -> Vec<DocumentLine> {
        let record_schema = self.instance.get_schema();
        let mut rendered = Vec::new();
        let mut localize =
            self.projects.create_localizer(self.instance, &self.mapper, header, self.syntax);
        localize(body, &mut rendered);
        let mut lines: Vec<DocumentLine> = split_lines(&rendered);

        let index = InheritedIndex::new(&header.tokens, &header.inherited, record_schema);
        let canonical_lines = index.assign_lines(body);
        // The line counts differ only if a mapped path contains a newline.
        if canonical_lines.len() != lines.len() {
            return lines;
        }
        let writer_tokens = TokenFinder::new(&self.projects.collect_tokens(header), record_schema);
        for (line, (canonical, entry_index)) in lines.iter_mut().zip(canonical_lines) {
            let tokens = match entry_index {
                Some(entry_index) => header.inherited[entry_index].tokens.clone(),
                None if header.level == Level::Text => writer_tokens.find_tokens(canonical),
                None => Vec::new(),
            };
            let canonical = split_line_ending(canonical).0.to_vec();
            line.source = Some(Rc::new(StoredLine { canonical, tokens }));
        }
        lines
    }

    /// Returns `lines` with the local file's secrets in place of their markers.
    fn restore_secrets(&self, lines: Vec<DocumentLine>) -> Result<Vec<DocumentLine>> {
        if !has_marker(&lines) {
            return Ok(lines);
        }
        let mut originals = self.secrets.get_originals()?.clone();
        let mut restored: Vec<DocumentLine> =
            split_lines(&originals.restore_secrets(&join_lines(&lines)));
        for (index, restored_index) in match_lines(&lines, &restored) {
            restored[restored_index].source = lines[index].source.clone();
        }
        Ok(restored)
    }
}

fn has_marker(lines: &[DocumentLine]) -> bool {
    lines.iter().any(|line| is_redacted(&line.bytes))
}

/// Returns the segments of the version `id`.
pub fn get_parts<'a>(versions: &Versions<'a>, id: Position) -> Result<Vec<&'a Segment>> {
    versions
        .find_parts(id)
        .ok_or_else(|| Error::retry("a segment of the document version has not been fetched yet"))
}
