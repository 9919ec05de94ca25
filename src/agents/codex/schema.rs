//! The schema of Codex's records and file names.

use std::ops::Range;

use super::{agent_names, turns};
use crate::agents::{AgentSchema, Base, Entry, FileKind, RecordMetadata, SharedLogRecord, content};
use crate::canonical::{ProtectionScope, Record, RecordSchema};
use crate::conversation::ParsedRecord;
use crate::digest::compute_digest;
use crate::manifest::Level;

pub const THREAD_NAMES_FILE: &str = "session_index.jsonl";
pub const ARCHIVE_DIRECTORY: &str = "archived_sessions";

const BASE_KEYS: [&str; 2] = ["payload", "history_base"];

pub struct CodexSchema;

impl RecordSchema for CodexSchema {
    fn get_protection_scope(&self, key: &[u8], value: &[u8]) -> ProtectionScope {
        let is_encrypted = key == b"encrypted_content" || value.starts_with(b"gAAAAA");
        let is_image = key == b"image_url" && value.starts_with(b"data:");
        if is_encrypted || is_image || agent_names::contains_agent_names(key, value) {
            ProtectionScope::Value
        } else {
            ProtectionScope::None
        }
    }

    fn is_non_path_text(&self, before: &[u8], text: &[u8]) -> bool {
        agent_names::starts_with_agent_name(before, text)
    }

    fn is_opaque(&self, key: &[u8]) -> bool {
        matches!(key, b"encrypted_content" | b"image_url")
    }

    fn get_min_level(&self, key: &[u8]) -> Level {
        match key {
            b"cwd" | b"runtime_workspace_roots" | b"writable_roots" => Level::Paths,
            b"path" | b"move_path" | b"directory" | b"workdir" => Level::Fields,
            _ => Level::Text,
        }
    }

    fn locate_session_ids(&self, record: &Record) -> Vec<Range<usize>> {
        let paths: [&[&str]; 4] =
            [&["id"], &["payload", "id"], &["payload", "session_id"], &["payload", "thread_id"]];
        paths.iter().flat_map(|path| record.locate_values(path)).collect()
    }

    fn locate_base_fields(&self, record: &Record) -> Option<[Range<usize>; 2]> {
        if record.get_field("type")? != b"session_meta" {
            return None;
        }
        Some([
            locate_base_field(record, "thread_id")?,
            locate_base_field(record, "end_byte_offset")?,
        ])
    }

    fn locate_provider_fields(&self, record: &Record) -> Vec<Range<usize>> {
        let paths: [&[&str]; 2] =
            [&["payload", "model_provider"], &["payload", "thread_settings", "model_provider_id"]];
        paths.iter().flat_map(|path| record.locate_values(path)).collect()
    }
}

impl AgentSchema for CodexSchema {
    fn get_file_kind(&self, file: &str) -> Option<FileKind> {
        Some(classify_path(&Entry::format_path(ARCHIVE_DIRECTORY, Some("id"), file))?.file_kind)
    }

    fn read_metadata<'a>(&self, record: &Record<'a>) -> RecordMetadata<'a> {
        let get_field = |key| record.get_field(key).unwrap_or_default();
        let ordinal = record.get_field("ordinal").and_then(parse_number);
        let base = self.locate_base_fields(record).and_then(|[id, _]| {
            let end =
                parse_number(&record.bytes()[locate_base_field(record, "end_ordinal_exclusive")?])?;
            Some(Base {
                reference: str::from_utf8(&record.bytes()[id]).ok()?,
                ordinal: end.checked_sub(1)?,
            })
        });
        let paths: [&[&str]; 2] = [&["payload", "cwd"], &["payload", "thread_settings", "cwd"]];
        let dir = paths.iter().find_map(|path| record.get_texts_at(path).next());
        // A legacy line has no ordinal and is identified by its text, unless the line contains a
        // provider id, which provider mapping may change.
        let kind = record.get_field_at(&["payload", "type"]).unwrap_or_default();
        let identity =
            (ordinal.is_some() || !self.locate_provider_fields(record).is_empty()).then(|| {
                compute_digest([
                    get_field("ordinal"),
                    b" ",
                    get_field("timestamp"),
                    get_field("type"),
                    kind,
                ])
            });
        RecordMetadata {
            is_conversation_line: true,
            identity,
            ordinal,
            base,
            dir,
            ..RecordMetadata::from_record(record, "ordinal")
        }
    }

    fn parse_record(&self, record: &[u8]) -> Option<ParsedRecord> {
        turns::parse_record(&content::parse_json(record)?)
    }

    fn has_bases(&self) -> bool {
        true
    }

    fn get_base_reference<'e>(&self, entry: &'e Entry) -> Option<&'e str> {
        parse_rollout_id(entry).or(entry.session.as_deref())
    }

    fn read_shared_log<'a>(&self, record: &Record<'a>) -> SharedLogRecord<'a> {
        let Some(name) = record.get_field("thread_name") else {
            let time = record
                .get_field("ts")
                .and_then(parse_number)
                .and_then(|seconds| jiff::Timestamp::from_second(seconds as i64).ok());
            return SharedLogRecord {
                session: record.get_text("session_id"),
                time,
                ..SharedLogRecord::default()
            };
        };
        SharedLogRecord {
            session: record.get_text("id"),
            time: record.get_text("updated_at").and_then(|time| time.parse().ok()),
            // Registering a name makes Codex append it again with a new time, so the identity
            // excludes the time.
            identity: Some(compute_digest([record.get_field("id").unwrap_or_default(), name])),
            name: record.get_text("thread_name"),
            dir: None,
        }
    }
}

/// Returns the entry for the relative `path`, if that file is history.
pub fn classify_path(path: &str) -> Option<Entry> {
    const PREFIX_LENGTH: usize = "rollout-2027-01-02T16-51-32-".len();
    let (directory, name) =
        path.rsplit_once('/').filter(|(directory, _)| may_contain_history(directory))?;
    let uncompressed_name = name.strip_suffix(".zst").unwrap_or(name);
    let stem = uncompressed_name.strip_suffix(".jsonl")?;
    let is_dated = stem.starts_with("rollout-")
        && stem.len() > PREFIX_LENGTH
        && stem.as_bytes()[PREFIX_LENGTH - 1] == b'-';
    let (prefix, rest) = stem.split_at(if is_dated { PREFIX_LENGTH } else { 0 });
    let id = rest.split('_').next().filter(|id| !id.is_empty())?;
    let entry = Entry::from_session_file(
        directory,
        [prefix, id, &uncompressed_name[prefix.len() + id.len()..]],
        FileKind::Transcript,
    );
    Some(Entry { is_compressed: uncompressed_name != name, ..entry })
}

pub fn may_contain_history(directory: &str) -> bool {
    directory == ARCHIVE_DIRECTORY || directory.split('/').next() == Some("sessions")
}

/// Returns the rollout id, which follows the thread id in the file name of a reverted thread.
pub fn parse_rollout_id(entry: &Entry) -> Option<&str> {
    entry.file.split_once("{id}_")?.1.strip_suffix(".jsonl")
}

fn locate_base_field(record: &Record, key: &str) -> Option<Range<usize>> {
    record.locate_values(&[BASE_KEYS[0], BASE_KEYS[1], key]).next()
}

fn parse_number(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok()?.parse().ok()
}
