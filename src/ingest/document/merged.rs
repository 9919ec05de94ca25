//! Plans the new version of a merged document, such as a project's memory.

use super::ancestry::{Ancestry, ChangedFile};
use super::context::Context;
use super::inheritance::Inheritance;
use super::part::Part;
use crate::documents::TextLoader;
use crate::error::Result;
use crate::format::{Header, LineId, Position, Version, Versions};
use crate::ingest::FileReader;
use crate::merge::{join_lines, split_lines};

/// The action for a changed merged document.
pub(super) enum Plan {
    /// The file corresponds to these archived versions.
    Archived(Vec<Position>),
    /// The file is a new version.
    Store(Box<Header>, Part),
}

impl FileReader<'_, '_> {
    /// Returns the plan for the text `bytes`, whose canonical form is `part`, and the number of
    /// forgotten lines that are omitted.
    pub(super) fn plan_merged_document(
        &self,
        context: &Context,
        changed_file: &ChangedFile,
        bytes: &[u8],
        mut part: Part,
    ) -> Result<(Plan, usize)> {
        let instance = self.source.instance;
        let entry = self.source.entry.clone();
        let loader = TextLoader::new(self.workspace, self.projects, instance, &entry);
        let mut history = loader.open_history(context.versions, &context.heads, None);
        let mut lines = split_lines(bytes);
        let line_count = lines.len();
        if !context.forgotten_lines.is_empty() {
            let synced_ids = changed_file.list_synced_versions();
            let synced_text = history.merge_versions(&synced_ids)?;
            lines = context.forgotten_lines.remove_from(&lines, &synced_text, &context.mapper);
            if lines.is_empty() && synced_ids.is_empty() {
                return Ok((Plan::Archived(Vec::new()), line_count));
            }
            part = self.canonicalize_part(context, &join_lines(&lines), true);
        }
        let omitted_count = line_count - lines.len();
        let (mut parents, previous_text) = match changed_file.find_ancestry(&mut history, &lines)? {
            Ancestry::Archived(ids) => return Ok((Plan::Archived(ids), omitted_count)),
            Ancestry::Edited { parents, previous_text } => (parents, previous_text),
        };
        if !context.forgotten_lines.is_empty() {
            parents.retain(|&id| context.versions.get_version(id).is_some());
        }
        let machine = &self.workspace.machine;
        let mut writer_tokens = machine.clones.create_tokens(&context.header.dirs);
        writer_tokens.extend(machine.tokens.iter().cloned());
        let inheritance = Inheritance {
            mapper: &context.mapper,
            record_schema: instance.get_schema(),
            writer_tokens,
            level: part.level,
        };
        let (body, inherited) = inheritance.build_body(&lines, &part.body, &previous_text);
        let part = Part::new(body, part.level, true);
        let start = Versions::derive_start_position(&parents);
        let digest = LineId::default().derive_next_id(part.identity).into();
        let version = Some(Version { parents, digest });
        let header = Header { start, version, inherited, ..context.header.clone() };
        Ok((Plan::Store(Box::new(header), part), omitted_count))
    }
}
