//! Reads the records of an archived file, and converts their paths to local paths.

use std::fmt;
use std::ops::{ControlFlow, Range};

use crate::agents::{Entry, FileKind};
use crate::canonical::MAX_LINE_BYTES;
use crate::conversation::{ParsedRecord, Reader, Speaker, Turn};
use crate::error::Result;
use crate::format::{Branch, Header, LineId, Position, Segment, SegmentLines, Stream, Versions};
use crate::workspace::{AgentInstance, Projects, Workspace};

/// The role of a file in a conversation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ThreadKind {
    Transcript,
    Subagent,
    /// The complete output of a tool call.
    Output,
    Memory,
}

/// A branch of a log, or the latest version of a document, as a sequence of records.
#[derive(Clone)]
pub struct Thread<'a> {
    pub instance: &'a AgentInstance,
    pub stream: Stream,
    pub kind: ThreadKind,
    /// The local id of the thread's session.
    pub session: String,
    /// Identifies the branch or version. Appending records does not change it.
    pub lineage: Vec<LineId>,
    line_ranges: Vec<(Segment, Range<usize>)>,
}

/// A record that [`Thread::read_records`] has read and parsed.
pub struct ThreadRecord<'h> {
    pub line_id: LineId,
    pub header: &'h Header,
    /// `None` if the record's type is unknown.
    pub parsed_record: Option<ParsedRecord>,
    pub byte_count: usize,
}

/// Returns the upper 32 bits of `line_id`, which identify a record in an anchor.
pub fn derive_record_id(line_id: LineId) -> u32 {
    (line_id.0 >> 32) as u32
}

fn create_full_range(segment: &Segment) -> (Segment, Range<usize>) {
    (segment.clone(), 0..segment.line_ids.len())
}

impl<'a> Thread<'a> {
    pub(super) fn empty(
        instance: &'a AgentInstance,
        stream: &Stream,
        kind: ThreadKind,
        session: &str,
    ) -> Self {
        let stream = stream.clone();
        let session = session.to_owned();
        Self { instance, stream, kind, session, lineage: Vec::new(), line_ranges: Vec::new() }
    }

    pub(super) fn with_branch(self, branch: &Branch) -> Self {
        let generation = branch.list_line_ids().find(|line_id| line_id.is_conversation_line());
        let line_ranges =
            branch.line_ranges().iter().map(|(segment, lines)| ((*segment).clone(), lines.clone()));
        let lineage = generation.into_iter().chain(branch.forks.clone()).collect();
        Self { lineage, line_ranges: line_ranges.collect(), ..self }
    }

    /// Returns the thread with all lines of `segments`, or with their latest versions for a
    /// document.
    pub(super) fn with_segments(self, segments: &[Segment]) -> Self {
        if !self.get_file_kind().is_document() {
            let line_ranges = segments.iter().map(create_full_range).collect();
            return Self { lineage: Vec::new(), line_ranges, ..self };
        }
        let versions = Versions::new(segments);
        let mut heads = versions.find_heads(segments.iter().map(Segment::get_end_position));
        if self.get_file_kind() == FileKind::Attachment {
            heads = Vec::from_iter(heads.pop());
        }
        self.with_versions(&versions, &heads)
    }

    /// Returns the thread of a document with the versions `ids` as its records.
    pub(super) fn with_versions(self, versions: &Versions, ids: &[Position]) -> Self {
        let parts = ids.iter().filter_map(|id| versions.find_parts(*id)).flatten();
        let lineage = ids.iter().map(|id| id.line_id).collect();
        Self { lineage, line_ranges: parts.map(create_full_range).collect(), ..self }
    }

    pub fn get_file_kind(&self) -> FileKind {
        self.instance.get_file_kind(&self.stream.file).unwrap_or(FileKind::Attachment)
    }

    /// Returns the last component of the stream's file path.
    pub fn get_file_name(&self) -> &str {
        self.stream.file.rsplit('/').next().unwrap_or_default()
    }

    pub fn list_headers(&self) -> impl DoubleEndedIterator<Item = &Header> {
        self.line_ranges.iter().map(|(segment, _)| &segment.header)
    }

    /// Returns the line id of each record. All parts of a whole-file session count as one record.
    pub fn list_line_ids(&self) -> Vec<LineId> {
        let line_ids =
            self.line_ranges.iter().flat_map(|(segment, lines)| &segment.line_ids[lines.clone()]);
        line_ids.copied().take(if self.is_one_record() { 1 } else { usize::MAX }).collect()
    }

    /// Returns the index of the record whose record id is `record`.
    pub fn find_record_index(&self, record: u32) -> Option<usize> {
        self.list_line_ids().iter().position(|line_id| derive_record_id(*line_id) == record)
    }

    fn is_one_record(&self) -> bool {
        self.get_file_kind().is_document()
            && matches!(self.kind, ThreadKind::Transcript | ThreadKind::Subagent)
    }

    /// Calls `visit` for each record with an index in `records`, until `visit` returns `Break`.
    pub fn read_records(
        &self,
        workspace: &Workspace,
        projects: &Projects,
        records: Range<usize>,
        reader: &mut Reader,
        mut visit: impl FnMut(ThreadRecord) -> ControlFlow<()>,
    ) -> Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        let Some(first_header) = self.list_headers().next() else { return Ok(()) };
        let store = workspace.repository.store();
        let file_kind = self.get_file_kind();
        let entry = Entry {
            directory: projects.resolve_directory_name(self.instance, first_header),
            session: (file_kind != FileKind::MergedDocument).then(|| self.session.clone()),
            file: self.stream.file.clone(),
            file_kind,
            is_compressed: false,
        };
        let mut mapper = self.instance.create_mapper(&workspace.machine.home, &entry);
        // The base session may have no local file, and the record only has to be valid JSON.
        mapper.set_base("", "0");
        let mut local_record = Vec::new();
        for (segment, lines) in self.select_line_ranges(records) {
            let mut localize = projects.create_localizer(
                self.instance,
                &mapper,
                &segment.header,
                entry.get_syntax(),
            );
            let text = if self.is_one_record() {
                SegmentLines::from_document(self.read_document(workspace)?)
            } else if file_kind.is_document() {
                SegmentLines::from_document(store.read_body(segment)?)
            } else {
                store.read_lines(segment, lines.clone())?
            };
            for (&line_id, record) in segment.line_ids[lines].iter().zip(text.iter()) {
                local_record.clear();
                localize(record, &mut local_record);
                let mut parsed_record = self.parse_record(&local_record, &segment.header);
                if let Some(parsed_record) = &mut parsed_record {
                    reader.read_record(derive_record_id(line_id), parsed_record);
                }
                let header = &segment.header;
                let byte_count = local_record.len();
                if visit(ThreadRecord { line_id, header, parsed_record, byte_count }).is_break() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn select_line_ranges(
        &self,
        records: Range<usize>,
    ) -> impl Iterator<Item = (&Segment, Range<usize>)> {
        let mut preceding_count = 0;
        let ranges = self.line_ranges.iter().map(move |(segment, lines)| {
            let to_line_index = |record_index: usize| {
                lines.start + record_index.saturating_sub(preceding_count).min(lines.len())
            };
            let selected_lines = to_line_index(records.start)..to_line_index(records.end);
            preceding_count += lines.len();
            (segment, selected_lines)
        });
        ranges.filter(|(_, lines)| !lines.is_empty())
    }

    /// Concatenates the parts of a document, and stops once `MAX_LINE_BYTES` is reached.
    fn read_document(&self, workspace: &Workspace) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for (part, _) in &self.line_ranges {
            if bytes.len() < MAX_LINE_BYTES {
                bytes.extend(workspace.repository.store().read_body(part)?);
            }
        }
        Ok(bytes)
    }

    fn parse_record(&self, record: &[u8], header: &Header) -> Option<ParsedRecord> {
        let speaker = match self.kind {
            _ if record.trim_ascii().is_empty() => return Some(ParsedRecord::default()),
            ThreadKind::Transcript | ThreadKind::Subagent => {
                return self.instance.get_schema().parse_record(record);
            }
            ThreadKind::Output => Speaker::Tool,
            ThreadKind::Memory => Speaker::System,
        };
        // A record with a NUL byte is binary output, such as an image or a PDF.
        let text = (!record.contains(&0)).then(|| String::from_utf8_lossy(record));
        let create_turn =
            |text: &str| Turn { time: Some(header.active), ..Turn::from_text(speaker, text) };
        Some(ParsedRecord::from_turns(text.as_deref().map(create_turn)))
    }
}

impl fmt::Display for Thread<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = Entry::format_path("", Some(&self.session), &self.stream.file);
        write!(f, "{}:{file}", self.stream.agent)
    }
}
