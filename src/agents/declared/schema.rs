//! The schema that follows from an agent's declaration in the manifest.

use std::borrow::Cow;
use std::fs::File;
use std::ops::Range;
use std::path::Path;

use jiff::Timestamp;

use crate::agents::{AgentSchema, Entry, FileKind, RecordMetadata, content, whole};
use crate::canonical::{ProtectionScope, Record, RecordSchema};
use crate::conversation::{ParsedRecord, Speaker, Turn};
use crate::digest::compute_digest;
use crate::disk;
use crate::format::{Title, TitleSource};
use crate::manifest::{AgentConfig, Declaration, FieldPath, Level, PatternCaptures};

/// The default schema has no patterns or fields, and is used for the files of an agent that only
/// another machine declares.
#[derive(Default)]
pub struct DeclaredSchema {
    pub declaration: Declaration,
}

impl DeclaredSchema {
    pub fn new(config: &AgentConfig) -> Self {
        Self { declaration: config.declaration.clone().unwrap_or_default() }
    }

    pub fn match_path<'p>(&self, path: &'p str) -> Option<PatternCaptures<'p>> {
        self.declaration.files.iter().find_map(|pattern| pattern.matches(path))
    }

    fn compute_identity(&self, record: &Record) -> Option<u64> {
        let fields = &self.declaration.fields;
        let get_value = |field: &Option<FieldPath>| record.get_field_at(&field.as_ref()?.keys);
        let id = get_value(&fields.id)?;
        let time = get_value(&fields.time);
        // If one field holds both the line id and the session id, its value in the header changes
        // in a fork.
        let may_be_header = fields.project.is_none() || get_value(&fields.project).is_some();
        if fields.id == fields.session && may_be_header {
            return if fields.project.is_some() { Some(compute_digest([time?])) } else { None };
        }
        Some(compute_digest([id, b" ", time.unwrap_or_default()]))
    }
}

impl RecordSchema for DeclaredSchema {
    fn get_protection_scope(&self, _key: &[u8], _value: &[u8]) -> ProtectionScope {
        ProtectionScope::None
    }

    fn locate_immutable_values(&self, record: &Record) -> Vec<Range<usize>> {
        let fields = self.declaration.fields.untouched.iter();
        fields.flat_map(|field| record.locate_nested_values(&field.keys)).collect()
    }

    fn locate_ids(&self, record: &Record) -> Vec<Range<usize>> {
        let fields = &self.declaration.fields;
        locate_fields(record, [&fields.session, &fields.id, &fields.time].into_iter().flatten())
    }

    fn get_min_level(&self, key: &[u8]) -> Level {
        let fields = &self.declaration.fields;
        if fields.project.iter().any(|field| field.ends_with_key(key)) {
            Level::Paths
        } else if fields.paths.iter().any(|field| field.ends_with_key(key)) {
            Level::Fields
        } else {
            Level::Text
        }
    }

    fn locate_session_ids(&self, record: &Record) -> Vec<Range<usize>> {
        locate_fields(record, &self.declaration.fields.session)
    }

    fn derive_directory_prefix(&self, path: &str) -> String {
        let Some(naming) = &self.declaration.directories else { return String::new() };
        let is_replaced = |c| c == '/' || naming.replace.contains(c);
        naming.prefix.clone() + &path.trim_start_matches('/').replace(is_replaced, &naming.with)
    }
}

impl AgentSchema for DeclaredSchema {
    fn get_file_kind(&self, file: &str) -> Option<FileKind> {
        // `classify_path` decides whether the file may be written, once its directory and id are
        // known.
        Some(if file.ends_with(".json") { FileKind::Attachment } else { FileKind::Transcript })
    }

    fn read_metadata<'a>(&self, record: &Record<'a>) -> RecordMetadata<'a> {
        let fields = &self.declaration.fields;
        let times = locate_fields(record, &fields.time).into_iter();
        RecordMetadata {
            is_conversation_line: true,
            identity: self.compute_identity(record),
            time: times.filter_map(|range| extract_time(&record.bytes()[range])).max(),
            dir: extract_text(record, &fields.project).filter(|dir| dir.starts_with('/')),
            title: extract_text(record, &fields.title)
                .and_then(|name| Title::new(&name, TitleSource::Agent)),
            ..RecordMetadata::default()
        }
    }

    fn parse_record(&self, record: &[u8]) -> Option<ParsedRecord> {
        let record = Record::scan_unprotected(record);
        record
            .is_complete_json()
            .then(|| ParsedRecord::from_turns(extract_turns(&record, &self.declaration)))
    }

    fn is_whole_session(&self, file: &str) -> bool {
        self.get_file_kind(file) == Some(FileKind::Attachment)
    }

    fn read_session_id(&self, entry: &Entry, file: &Path) -> Option<String> {
        let field = self.declaration.fields.session.as_ref()?;
        if self.match_path(&entry.get_path())?.id.is_some() {
            return None;
        }
        let bytes =
            whole::read_document(&disk::open_regular(file, File::options().read(true)).ok()?)
                .ok()?;
        let id =
            str::from_utf8(Record::scan_unprotected(&bytes).get_field_at(&field.keys)?).ok()?;
        let is_safe = id.chars().all(|c| c.is_alphanumeric() || "-_.:".contains(c));
        (is_safe && (1..=128).contains(&id.len()) && id != "null").then(|| id.to_owned())
    }
}

fn locate_fields<'f>(
    record: &Record,
    fields: impl IntoIterator<Item = &'f FieldPath>,
) -> Vec<Range<usize>> {
    fields.into_iter().flat_map(|field| record.locate_values(&field.keys)).collect()
}

fn extract_text<'a>(record: &Record<'a>, field: &Option<FieldPath>) -> Option<Cow<'a, str>> {
    record.get_texts_at(&field.as_ref()?.keys).next()
}

fn extract_time(bytes: &[u8]) -> Option<Timestamp> {
    content::parse_time(str::from_utf8(bytes).ok()?)
}

/// Returns the turns in `record`, by pairing each declared text field with its role and time.
fn extract_turns(record: &Record, declaration: &Declaration) -> Vec<Turn> {
    let Declaration { fields, user_role, .. } = declaration;
    let [roles, times] = [&fields.role, &fields.time].map(|field| locate_fields(record, field));
    let mut texts = locate_fields(record, &fields.text);
    if !roles.is_empty() {
        texts.sort_by_key(|text| text.start);
    }
    // A document has many turns. The text of each turn either follows or precedes its role.
    let text_follows_role =
        texts.first().zip(roles.first()).is_some_and(|(text, role)| text.start > role.start);
    let mut turns: Vec<(usize, Turn)> = Vec::new();
    for (range, text) in
        texts.iter().filter_map(|range| Some((range, record.decode_string(range)?)))
    {
        let preceding_role_count = roles.partition_point(|role| role.start < range.start);
        let turn_index = match roles.len() {
            0 => turns.len().min(1),
            count => (preceding_role_count - usize::from(text_follows_role)).min(count - 1),
        };
        let speaker = match roles.get(turn_index).map(|role| &record.bytes()[role.clone()]) {
            None if turn_index == 0 && fields.role.is_none() => Speaker::User,
            Some(role) if role == user_role.as_bytes() => Speaker::User,
            Some(role) if role.starts_with(b"tool") => Speaker::Tool,
            Some(b"system") => Speaker::System,
            _ => Speaker::Assistant,
        };
        let time_range =
            if times.len() == roles.len() { times.get(turn_index) } else { times.first() };
        let time = time_range.and_then(|range| extract_time(&record.bytes()[range.clone()]));
        let turn = Turn { time, ..Turn::from_text(speaker, &text) };
        match turns.last_mut().filter(|(last, _)| *last == turn_index) {
            Some((_, last)) => last.parts.extend(turn.parts),
            None => turns.push((turn_index, turn)),
        }
    }
    turns.into_iter().map(|(_, turn)| turn).collect()
}
