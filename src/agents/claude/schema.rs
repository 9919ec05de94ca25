//! The schema of Claude Code's records and file names.

use std::ops::Range;

use super::turns;
use crate::agents::{
    AgentSchema, Entry, FileKind, RecordMetadata, SharedLogRecord, Sidecar, content,
};
use crate::canonical::{ProtectionScope, Record, RecordSchema, Signed};
use crate::conversation::ParsedRecord;
use crate::format::{Title, TitleSource};
use crate::manifest::Level;

pub struct ClaudeSchema;

impl RecordSchema for ClaudeSchema {
    fn get_protection_scope(&self, key: &[u8], value: &[u8]) -> ProtectionScope {
        match (key, value) {
            (b"type", b"thinking" | b"redacted_thinking" | b"base64") => ProtectionScope::Object,
            (b"base64" | b"encrypted_content" | b"encrypted_index", _) => ProtectionScope::Value,
            _ => ProtectionScope::None,
        }
    }

    fn get_signature(&self, block: &Record) -> Signed {
        match block.get_field("type") {
            Some(b"thinking" | b"redacted_thinking") => Signed::Whole,
            _ => Signed::No,
        }
    }

    fn is_opaque(&self, key: &[u8]) -> bool {
        matches!(
            key,
            b"signature" | b"data" | b"base64" | b"encrypted_content" | b"encrypted_index"
        )
    }

    fn is_disposable_directory(&self, key: &[u8]) -> bool {
        key == b"worktreePath"
    }

    fn get_min_level(&self, key: &[u8]) -> Level {
        const SUFFIXES: [&[u8]; 6] =
            [b"Path", b"_path", b"Cwd", b"Dir", b"Directory", b"Directories"];
        match key {
            b"cwd" | b"relocatedCwd" | b"project" => Level::Paths,
            b"path" | b"filename" | b"filenames" | b"from" | b"outputFile" | b"extensionRoot" => {
                Level::Fields
            }
            _ if SUFFIXES.iter().any(|suffix| key.ends_with(suffix)) => Level::Fields,
            _ => Level::Text,
        }
    }

    fn locate_session_ids(&self, record: &Record) -> Vec<Range<usize>> {
        Vec::from_iter(record.locate_field("sessionId"))
    }

    fn derive_directory_prefix(&self, path: &str) -> String {
        let to_alphanumeric = |unit| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric);
        path.encode_utf16().map(|unit| to_alphanumeric(unit).map_or('-', char::from)).collect()
    }
}

impl AgentSchema for ClaudeSchema {
    fn get_file_kind(&self, file: &str) -> Option<FileKind> {
        Some(classify_path(&Entry::format_path("directory", Some("id"), file))?.file_kind)
    }

    fn read_metadata<'a>(&self, record: &Record<'a>) -> RecordMetadata<'a> {
        let mut metadata = RecordMetadata::from_record(record, "uuid");
        metadata.is_conversation_line = metadata.identity.is_some();
        let read_title = |key, source| Title::new(&record.get_text(key)?, source);
        match record.get_field("type").unwrap_or_default() {
            b"user" | b"assistant" | b"attachment" | b"system" => {
                metadata.is_conversation_line = true
            }
            // A rewind changes which turns are resumed, so its position among the turns matters.
            b"last-prompt" => {
                metadata.is_conversation_line = record.get_field("explicit") == Some(b"true")
            }
            b"relocated" => {
                metadata.dir = record.get_text("relocatedCwd");
                metadata.moved = true;
            }
            b"worktree-state" => metadata.other_dirs = record.find_texts("originalCwd").collect(),
            b"custom-title" => metadata.title = read_title("customTitle", TitleSource::User),
            b"ai-title" => metadata.title = read_title("aiTitle", TitleSource::Agent),
            b"summary" => metadata.title = read_title("summary", TitleSource::Agent),
            _ => {}
        }
        metadata
    }

    fn parse_record(&self, record: &[u8]) -> Option<ParsedRecord> {
        turns::parse_record(&content::parse_json(record)?)
    }

    fn classify_sidecar(&self, file: &str) -> Option<Sidecar> {
        match file.split('/').nth(1)? {
            "subagents" if file.ends_with(".jsonl") => Some(Sidecar::Subagent),
            "tool-results" => Some(Sidecar::Output),
            _ => None,
        }
    }

    fn read_shared_log<'a>(&self, record: &Record<'a>) -> SharedLogRecord<'a> {
        let milliseconds = record
            .get_field("timestamp")
            .and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
        SharedLogRecord {
            session: record.get_text("sessionId"),
            dir: record.get_text("project"),
            time: milliseconds.and_then(|time| jiff::Timestamp::from_millisecond(time).ok()),
            ..SharedLogRecord::default()
        }
    }
}

/// Returns the entry for the relative `path`, if that file is history.
pub fn classify_path(path: &str) -> Option<Entry> {
    let (directory, file) = path.split_once('/')?;
    let Some((session, sidecar)) = file.split_once('/') else {
        let session = file.strip_suffix(".jsonl")?;
        return Some(Entry::from_session_file(
            directory,
            ["", session, ".jsonl"],
            FileKind::Transcript,
        ));
    };
    if session == "memory" {
        let directory = directory.to_owned();
        let file = file.to_owned();
        let is_markdown = file.to_ascii_lowercase().ends_with(".md");
        return is_markdown.then_some(Entry {
            directory,
            session: None,
            file,
            file_kind: FileKind::MergedDocument,
            is_compressed: false,
        });
    }
    let has_suffix = |suffix| sidecar.ends_with(suffix);
    let file_kind = match sidecar.split_once('/') {
        Some(("subagents", _)) if has_suffix(".jsonl") || has_suffix(".jsonl.record") => {
            FileKind::Log
        }
        Some(("subagents", _)) if has_suffix(".meta.json") => FileKind::Attachment,
        Some(("tool-results", _)) => FileKind::Attachment,
        None if sidecar == "custom-title.json" => FileKind::Attachment,
        _ => return None,
    };
    Some(Entry::from_session_file(directory, ["", session, &file[session.len()..]], file_kind))
}
