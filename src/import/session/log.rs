//! Matches the lines of an imported log with the archive, and splits the new lines into segments.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use jiff::Timestamp;

use super::permissions::{is_restricted_copy, is_settings_record, restrict_permissions};
use crate::agents::{Entry, FileKind};
use crate::canonical::{Record, Syntax};
use crate::error::{Error, Result};
use crate::format::{
    Bundle, BundleFile, Chain, Header, LineId, Position, SEGMENT_SIZE, Segment, TitleSource,
};
use crate::secrets::Scanner;
use crate::workspace::{
    AgentInstance, LineIdentifier, LineIndex, Projects, Workspace, canonicalize_record,
};

/// The header, the line ids and the body of a segment that is not stored yet.
pub type NewSegment = (Header, Vec<LineId>, Vec<u8>);

/// The result of matching one log with the archive.
#[derive(Default)]
pub struct MatchedLog {
    /// The lines after the last conversation line that the archive has. Earlier lines are never
    /// stored, so that an import cannot replace or insert a line in an archived conversation.
    pub segments: Vec<NewSegment>,
    /// The position after the last conversation line that the archive has.
    pub shared_position: Position,
    /// The position after the last line.
    pub tip: Position,
    /// The agent's own number for the last line.
    pub last_ordinal: Option<u64>,
    /// The agent's own number for the last line that the log inherits from a base session.
    pub base_ordinal: Option<u64>,
    /// Whether permissions were removed from a line in `segments`.
    pub has_restricted_permissions: bool,
}

/// Matches the log `file`, which is `entry` on this machine, with its `archived` segments.
pub fn match_log(
    workspace: &Workspace,
    projects: &Projects,
    instance: &AgentInstance,
    entry: &Entry,
    file: &BundleFile,
    archived: Vec<Segment>,
) -> Result<MatchedLog> {
    let schema = instance.get_schema();
    let mut mapper = instance.create_mapper(&workspace.machine.home, entry);
    // The base has no local file yet, and the record only has to be valid JSON.
    mapper.set_base("", "0");
    let mut localize = projects.create_localizer(instance, &mapper, &file.header, Syntax::Json);
    let successors = index_successors(&archived);
    let mut identifier = LineIdentifier::new(workspace.repository.store(), projects, archived);
    let mut builder = SegmentBuilder::new(workspace, instance, entry, &file.header);
    let mut log = MatchedLog::default();
    let mut chain = Chain::default();
    for line in file.body.split_inclusive(|byte| *byte == b'\n') {
        let mut rendered_line = Vec::new();
        mapper.render_record(line, &mut rendered_line);
        let restricted_line =
            restrict_permissions(instance.kind, &rendered_line)?.map(|restricted| {
                canonicalize_record(&mapper, &Record::scan(&restricted, schema), file.header.level)
            });
        let line = restricted_line.as_deref().unwrap_or(line);
        let mut local_line = Vec::new();
        localize(line, &mut local_line);
        let identified = identifier.identify_line(&local_line, schema, &mapper, &mut chain)?;
        let identified = identified.ok_or_else(|| Error::failed("a line is incomplete"))?;
        let mut line_id = identified.line_id;
        let metadata = &identified.record_metadata;

        // A line without an id differs from its archived copy once its permissions are removed.
        if !identifier.is_archived(line_id) && is_settings_record(&identified.record) {
            let candidates = successors.get(&chain.position).map_or(&[][..], Vec::as_slice);
            let original = find_original(&mut identifier, candidates, &chain, &identified.record)?;
            line_id = original.unwrap_or(line_id);
        }
        if !identifier.is_archived(line_id) {
            builder.add_line(line, &rendered_line, line_id, &chain);
            log.has_restricted_permissions |= restricted_line.is_some();
        } else if line_id.is_conversation_line() {
            builder.segments.clear();
            builder.is_open = false;
            log.has_restricted_permissions = false;
            log.shared_position = chain.position.advance_past(line_id);
        } else {
            builder.is_open = false;
        }
        if chain.position.line == 0 {
            log.base_ordinal = metadata.base.as_ref().map(|base| base.ordinal);
        }
        log.last_ordinal = metadata.ordinal;
        chain.push(line_id);
    }
    Ok(MatchedLog { segments: builder.segments, tip: chain.position, ..log })
}

/// Returns the indexes of the lines that continue each position.
fn index_successors(segments: &[Segment]) -> HashMap<Position, Vec<LineIndex>> {
    let mut successors = HashMap::<_, Vec<_>>::new();
    for (segment_index, segment) in segments.iter().enumerate() {
        for (line_index, (position, _)) in segment.iter_positions().enumerate() {
            successors.entry(position).or_default().push((segment_index, line_index));
        }
    }
    successors
}

/// Returns the id of the line among `candidates` of which `record` is a restricted copy, and that is
/// not in `chain` yet.
fn find_original(
    identifier: &mut LineIdentifier,
    candidates: &[LineIndex],
    chain: &Chain,
    record: &Record,
) -> Result<Option<LineId>> {
    for &(segment_index, line_index) in candidates {
        let line_id = identifier.segments()[segment_index].line_ids[line_index];
        if chain.metadata_lines.contains(&line_id) {
            continue;
        }
        let archived_line = identifier.read_line((segment_index, line_index))?;
        if is_restricted_copy(record, &Record::scan_unprotected(archived_line)) {
            return Ok(Some(line_id));
        }
    }
    Ok(None)
}

/// Collects new lines in segments, and derives the headers from those lines.
struct SegmentBuilder<'a> {
    workspace: &'a Workspace<'a>,
    instance: &'a AgentInstance,
    header: &'a Header,
    scanner: Scanner,
    needs_title: bool,
    latest_time: Option<Timestamp>,
    segments: Vec<NewSegment>,
    /// Whether the next line continues the last of `segments`.
    is_open: bool,
}

impl<'a> SegmentBuilder<'a> {
    fn new(
        workspace: &'a Workspace<'a>,
        instance: &'a AgentInstance,
        entry: &Entry,
        header: &'a Header,
    ) -> Self {
        Self {
            workspace,
            instance,
            header,
            scanner: Scanner::new(&workspace.config.secrets),
            needs_title: entry.file_kind == FileKind::Transcript,
            latest_time: None,
            segments: Vec::new(),
            is_open: false,
        }
    }

    /// Adds the canonical `line`, which follows `chain`.
    fn add_line(&mut self, line: &[u8], rendered_line: &[u8], line_id: LineId, chain: &Chain) {
        let now = Timestamp::now();
        if !self.is_open {
            let header = Header {
                start: chain.position,
                skipped: chain.metadata_lines.len(),
                written: now,
                dirs: BTreeSet::from_iter(self.header.project.clone()),
                ..self.header.clone()
            };
            self.segments.push((header, Vec::new(), Vec::new()));
        }
        let Some((header, line_ids, body)) = self.segments.last_mut() else { return };
        line_ids.push(line_id);
        body.extend_from_slice(line);
        self.is_open = body.len() < SEGMENT_SIZE && line_ids.len() < Bundle::MAX_SEGMENT_LINE_COUNT;

        let schema = self.instance.get_schema();
        let metadata = schema.read_metadata(&Record::scan(rendered_line, schema));
        self.latest_time = self.latest_time.max(metadata.time);
        header.active = self.latest_time.map_or(now, |time| time.min(now));
        let directories = metadata.dir.iter().chain(&metadata.other_dirs);
        for directory in directories.filter(|directory| directory.starts_with('/')) {
            header
                .dirs
                .insert(self.workspace.machine.home.abbreviate_path(Path::new(&**directory)));
        }
        let mut title = metadata.title;
        if self.needs_title && title.is_none() {
            let prompt = schema.extract_prompt(rendered_line);
            title = prompt.and_then(|text| self.scanner.truncate_title(&text, TitleSource::Prompt));
        }
        self.needs_title &= title.is_none();
        header.title =
            header.title.take().into_iter().chain(title).max_by_key(|title| title.source);
    }
}
