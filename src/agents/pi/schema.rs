//! The schema of Pi's records and file names.

use std::ops::Range;

use super::turns;
use crate::agents::{AgentSchema, Entry, FileKind, RecordMetadata, content};
use crate::canonical::{ProtectionScope, Record, RecordSchema, Signed};
use crate::conversation::ParsedRecord;
use crate::digest::compute_digest;
use crate::format::{Title, TitleSource};
use crate::manifest::Level;

pub struct PiSchema;

impl RecordSchema for PiSchema {
    fn get_protection_scope(&self, key: &[u8], value: &[u8]) -> ProtectionScope {
        match (key, value) {
            (b"type", b"thinking" | b"image")
            | (b"thinkingSignature" | b"textSignature" | b"thoughtSignature", _) => {
                ProtectionScope::Object
            }
            _ => ProtectionScope::None,
        }
    }

    fn get_signature(&self, block: &Record) -> Signed {
        if block.get_field("type") == Some(b"thinking") {
            return Signed::Whole;
        }
        let signature =
            block.locate_field("textSignature").or_else(|| block.locate_field("thoughtSignature"));
        signature.map_or(Signed::No, Signed::By)
    }

    fn is_opaque(&self, key: &[u8]) -> bool {
        key == b"data" || key.ends_with(b"Signature")
    }

    fn get_min_level(&self, key: &[u8]) -> Level {
        match key {
            b"cwd" | b"parentSession" | b"branchedFrom" => Level::Paths,
            b"path" | b"fullOutputPath" | b"readFiles" | b"modifiedFiles" => Level::Fields,
            _ => Level::Text,
        }
    }

    fn locate_session_ids(&self, record: &Record) -> Vec<Range<usize>> {
        if is_header(record) { Vec::from_iter(record.locate_field("id")) } else { Vec::new() }
    }

    fn derive_directory_prefix(&self, path: &str) -> String {
        format!("--{}", path.strip_prefix('/').unwrap_or(path).replace(['/', '\\', ':'], "-"))
    }
}

impl AgentSchema for PiSchema {
    fn get_file_kind(&self, file: &str) -> Option<FileKind> {
        Some(classify_file("", &Entry::format_path("", Some("id"), file))?.file_kind)
    }

    fn read_metadata<'a>(&self, record: &Record<'a>) -> RecordMetadata<'a> {
        let mut metadata = RecordMetadata {
            is_conversation_line: true,
            ..RecordMetadata::from_record(record, "id")
        };
        match record.get_field("type").unwrap_or_default() {
            b"session" => {
                // The identity excludes the id, which a fork changes. An upgrade changes `version`,
                // which starts a new generation.
                let get_field = |key| record.get_field(key).unwrap_or_default();
                metadata.identity =
                    Some(compute_digest([get_field("version"), b" ", get_field("timestamp")]));
                metadata.source = record.get_text("parentSession");
            }
            // These records can be metadata lines even if one is the parent of a later turn,
            // because the turn is always written after its parent.
            b"session_info" | b"label" | b"model_change" | b"thinking_level_change" => {
                metadata.is_conversation_line = false;
                metadata.title =
                    record.get_text("name").and_then(|name| Title::new(&name, TitleSource::User));
            }
            _ => {}
        }
        metadata
    }

    fn parse_record(&self, record: &[u8]) -> Option<ParsedRecord> {
        turns::parse_record(&content::parse_json(record)?)
    }

    /// Pi resumes from the last entry, so the repeated title must be a child of `last_line`.
    fn repeat_title(&self, line: &[u8], last_line: &[u8]) -> Vec<u8> {
        let last_record = Record::scan(last_line, self);
        let parent_id = if is_header(&last_record) { None } else { last_record.get_text("id") };
        let (Some(parent_id), Some(mut record)) = (parent_id, content::parse_json(line)) else {
            return line.to_vec();
        };
        let id =
            compute_digest([content::get_text(&record["id"]).as_bytes(), parent_id.as_bytes()]);
        record["id"] = format!("{:08x}", id >> 32).into();
        record["parentId"] = parent_id.into();
        record.to_string().into_bytes()
    }
}

/// Returns the entry for the file `name` in `directory`, if that file is history.
pub fn classify_file(directory: &str, name: &str) -> Option<Entry> {
    let stem = name.strip_suffix(".jsonl").filter(|stem| !stem.contains('/'))?;
    let (time, id) = stem.split_at(stem.find('_').map_or(0, |offset| offset + 1));
    Some(Entry::from_session_file(directory, [time, id, ".jsonl"], FileKind::Transcript))
}

fn is_header(record: &Record) -> bool {
    record.get_field("type") == Some(b"session")
}
