//! The schema of Gemini CLI's records and file names.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::turns;
use crate::agents::entry::SHORT_ID;
use crate::agents::{AgentSchema, Entry, FileKind, RecordMetadata, content};
use crate::canonical::{ProtectionScope, Record, RecordSchema};
use crate::conversation::ParsedRecord;
use crate::digest::compute_digest;
use crate::disk;
use crate::format::{Title, TitleSource};
use crate::manifest::Level;

const CHATS_PREFIX: &str = "chats/";

const SET_KEY: &str = "$set";

/// The session id precedes the messages, so it is within this many bytes of the file's start.
const MAX_HEADER_BYTES: u64 = 4096;

pub struct GeminiSchema;

impl RecordSchema for GeminiSchema {
    fn get_protection_scope(&self, key: &[u8], _value: &[u8]) -> ProtectionScope {
        match key {
            b"thoughtSignature" => ProtectionScope::Value,
            // This key is a sibling of the `data` of an image or a document.
            b"mimeType" => ProtectionScope::Object,
            _ => ProtectionScope::None,
        }
    }

    fn is_opaque(&self, key: &[u8]) -> bool {
        matches!(key, b"thoughtSignature" | b"data")
    }

    fn get_min_level(&self, key: &[u8]) -> Level {
        match key {
            b"directories" => Level::Paths,
            b"path" | b"paths" | b"directory" | b"outputFile" => Level::Fields,
            _ if key.ends_with(b"_path") || key.ends_with(b"Path") => Level::Fields,
            _ => Level::Text,
        }
    }

    fn locate_session_ids(&self, record: &Record) -> Vec<Range<usize>> {
        let set = record.locate_values(&[SET_KEY, "sessionId"]);
        record.locate_field("sessionId").into_iter().chain(set).collect()
    }
}

impl AgentSchema for GeminiSchema {
    fn get_file_kind(&self, file: &str) -> Option<FileKind> {
        Some(classify_path(&Entry::format_path("directory", Some("id"), file))?.file_kind)
    }

    fn read_metadata<'a>(&self, record: &Record<'a>) -> RecordMetadata<'a> {
        let mut metadata = RecordMetadata {
            is_conversation_line: true,
            dir: None,
            ..RecordMetadata::from_record(record, "id")
        };
        if list_keys_at_depth(record, 1).next() == Some(SET_KEY.as_bytes()) {
            // Only an update of `messages` is conversation content. Listing and resuming a session
            // update the other fields.
            metadata.is_conversation_line =
                list_keys_at_depth(record, 2).any(|key| key == b"messages");
            metadata.other_dirs.extend(record.get_texts_at(&[SET_KEY, "directories"]));
            let summary = record.get_texts_at(&[SET_KEY, "summary"]).next();
            metadata.title = summary.and_then(|text| Title::new(&text, TitleSource::Agent));
        } else if let Some(start) = record.get_text("startTime") {
            // The identity excludes the session id, which a fork changes. Every machine converts an
            // old session to the same start time.
            metadata.identity = Some(compute_digest([b"header ", start.as_bytes()]));
            metadata.time = start.parse().ok();
            metadata.other_dirs.extend(record.get_texts_at(&["directories"]));
        }
        metadata
    }

    fn parse_record(&self, record: &[u8]) -> Option<ParsedRecord> {
        turns::parse_record(&content::parse_json(record)?)
    }

    fn is_whole_session(&self, file: &str) -> bool {
        file.contains(SHORT_ID) && file.ends_with(".json")
    }

    fn read_whole_metadata<'a>(&self, record: &Record<'a>) -> RecordMetadata<'a> {
        let mut metadata = self.read_metadata(record);
        let summary = record.get_text("summary");
        metadata.time =
            record.get_text("lastUpdated").and_then(|time| time.parse().ok()).or(metadata.time);
        metadata.title = summary.and_then(|text| Title::new(&text, TitleSource::Agent));
        metadata
    }

    fn read_session_id(&self, entry: &Entry, file: &Path) -> Option<String> {
        static SESSION_ID_PATTERN: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(r#""sessionId"\s*:\s*"([0-9A-Za-z_-]+)""#).ok());
        if !entry.file.contains(SHORT_ID) {
            return None;
        }
        let short_id = entry.session.as_ref()?;
        let mut header = Vec::new();
        let file = disk::open_regular(file, File::options().read(true)).ok()?;
        file.take(MAX_HEADER_BYTES).read_to_end(&mut header).ok()?;
        let id =
            String::from_utf8(SESSION_ID_PATTERN.as_ref()?.captures(&header)?[1].to_vec()).ok()?;
        // A manually renamed file keeps the id in its name.
        (format!("{id:.8}") == *short_id).then_some(id)
    }
}

/// Returns the entry for the relative `path`, if that file is history.
pub fn classify_path(path: &str) -> Option<Entry> {
    let (directory, file) = path.split_once('/')?;
    let name = file.strip_prefix(CHATS_PREFIX)?;
    let (stem, extension) = name.rsplit_once('.')?;
    // Older versions wrote a session as one JSON document. Resuming it creates a log in the same
    // directory.
    let file_kind = match extension {
        "jsonl" if stem.contains('/') => FileKind::Log,
        "jsonl" => FileKind::Transcript,
        "json" => FileKind::Attachment,
        _ => return None,
    };
    if let Some((parent, child)) = name.split_once('/') {
        let parts = [CHATS_PREFIX, parent, &name[parent.len()..]];
        return (!child.contains('/'))
            .then(|| Entry::from_session_file(directory, parts, file_kind));
    }
    let (prefix, id) = split_stem(stem)?;
    let file = format!("{CHATS_PREFIX}{prefix}{SHORT_ID}.{extension}");
    Some(Entry { file, ..Entry::from_session_file(directory, ["", id, ""], file_kind) })
}

/// Splits `session-TIME-ID` before the eight characters of the id. A number may follow the time.
fn split_stem(stem: &str) -> Option<(&str, &str)> {
    const DATED_PREFIX_LENGTH: usize = "session-2027-01-02T16-51-".len();
    let rest = stem.strip_prefix("session-")?;
    let is_dated =
        stem.len() > DATED_PREFIX_LENGTH && stem.as_bytes()[DATED_PREFIX_LENGTH - 1] == b'-';
    let min_id_offset = if is_dated { DATED_PREFIX_LENGTH } else { stem.len() - rest.len() };
    stem.split_at_checked(min_id_offset.max(stem.len() - 8)).filter(|(_, id)| !id.is_empty())
}

/// Returns the keys of `record` that are nested in `depth` objects.
fn list_keys_at_depth<'a>(record: &Record<'a>, depth: u32) -> impl Iterator<Item = &'a [u8]> {
    let keys = record
        .list_strings()
        .filter(move |string| string.key == string.range && string.depth == depth);
    keys.map(|key| &record.bytes()[key.range])
}
