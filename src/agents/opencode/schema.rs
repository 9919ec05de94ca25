//! The schema of the records and file names in OpenCode's mirror.

use std::borrow::Cow;
use std::ops::Range;

use jiff::Timestamp;

use super::{ids, turns};
use crate::agents::{AgentSchema, Entry, FileKind, RecordMetadata, content};
use crate::canonical::{ProtectionScope, Record, RecordSchema, Signed};
use crate::conversation::ParsedRecord;
use crate::digest::compute_digest;
use crate::format::{Title, TitleSource};
use crate::manifest::Level;

pub struct OpenCodeSchema;

impl RecordSchema for OpenCodeSchema {
    fn get_protection_scope(&self, key: &[u8], value: &[u8]) -> ProtectionScope {
        match (key, value) {
            (b"type", b"reasoning") => ProtectionScope::Object,
            (b"url", _) if !value.starts_with(b"data:") => ProtectionScope::None,
            _ if self.is_opaque(key) => ProtectionScope::Value,
            _ => ProtectionScope::None,
        }
    }

    fn get_signature(&self, block: &Record) -> Signed {
        let signature = block.locate_values(&["metadata", "anthropic", "signature"]).next();
        signature.map_or(Signed::No, Signed::By)
    }

    fn is_opaque(&self, key: &[u8]) -> bool {
        matches!(key, b"signature" | b"thoughtSignature" | b"redactedData" | b"url")
            || key == b"reasoningEncryptedContent"
    }

    fn get_min_level(&self, key: &[u8]) -> Level {
        match key {
            b"directory" | b"cwd" | b"root" => Level::Paths,
            b"path" | b"filePath" | b"filepath" | b"file" | b"files" | b"workdir" => Level::Fields,
            _ => Level::Text,
        }
    }

    fn locate_session_ids(&self, record: &Record) -> Vec<Range<usize>> {
        ids::locate_id_fields(record)
    }
}

impl AgentSchema for OpenCodeSchema {
    fn get_file_kind(&self, file: &str) -> Option<FileKind> {
        Some(classify_path(&Entry::format_path("", Some("id"), file))?.file_kind)
    }

    fn read_metadata<'a>(&self, record: &Record<'a>) -> RecordMetadata<'a> {
        if let Some(title) = record.get_text("title") {
            return RecordMetadata {
                title: Title::new(&title, TitleSource::User),
                ..RecordMetadata::default()
            };
        }
        let created = record.get_field_at(&["info", "time", "created"]);
        // The creation time is the only header field that is equal in every export and in a fork.
        let identity = get_message_id(record).map(|id| compute_digest([id.as_bytes()]));
        let identity = identity.or(created.map(|created| compute_digest([created])));
        let title = get_text_at(record, &["info", "title"]);
        RecordMetadata {
            is_conversation_line: identity.is_some(),
            identity,
            time: parse_time(record, "completed").or(parse_time(record, "created")),
            dir: get_text_at(record, &["info", "directory"])
                .or_else(|| get_text_at(record, &["info", "path", "cwd"])),
            title: title
                .filter(|title| !title.starts_with("New session - "))
                .and_then(|title| Title::new(&title, TitleSource::Agent)),
            ..RecordMetadata::default()
        }
    }

    fn parse_record(&self, record: &[u8]) -> Option<ParsedRecord> {
        turns::parse_record(&content::parse_json(record)?)
    }
}

/// Returns the entry for the relative `path`, if that file is history.
pub fn classify_path(path: &str) -> Option<Entry> {
    let id = path.strip_suffix(".jsonl").filter(|id| ids::is_safe_id(id))?;
    Some(Entry::from_session_file("", ["", id, ".jsonl"], FileKind::Transcript))
}

fn get_text_at<'a>(record: &Record<'a>, path: &[&str]) -> Option<Cow<'a, str>> {
    record.get_texts_at(path).next()
}

pub fn parse_time(record: &Record, event: &str) -> Option<Timestamp> {
    let digits = str::from_utf8(record.get_field_at(&["info", "time", event])?).ok()?;
    Timestamp::from_millisecond(digits.parse().ok()?).ok()
}

/// Returns the id of the message in `record`. A header and a title record have no message id.
pub fn get_message_id<'a>(record: &Record<'a>) -> Option<Cow<'a, str>> {
    record.get_field_at(&["info", "role"]).and_then(|_| get_text_at(record, &["info", "id"]))
}
