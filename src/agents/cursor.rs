//! Cursor: `projects/DIRECTORY/agent-transcripts/ID/ID.jsonl`. Cursor resumes from its databases,
//! not from these transcripts.

use std::collections::HashMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::definition::AgentDefinition;
use super::directory_naming::flatten_path;
use super::{
    Agent, AgentSchema, DirectoryNaming, Entry, FileKind, ProjectLookup, RecordMetadata, content,
};
use crate::canonical::{ProtectionScope, Record, RecordSchema};
use crate::conversation::{ParsedRecord, Part, Speaker};
use crate::manifest::{Environment, Level};

const TRANSCRIPTS: &str = "agent-transcripts/";

pub const DEFINITION: AgentDefinition = AgentDefinition {
    create_schema: || Box::new(CursorSchema),
    create_agent: |root, env| Box::new(Cursor::new(root, env)),
    path_variables: &[],
};

struct Cursor {
    projects: PathBuf,
    /// Caches the result of `find_recorded_project` for each directory name.
    project_cache: Mutex<HashMap<String, Option<PathBuf>>>,
}

impl Cursor {
    fn new(configured_root: Option<&Path>, env: &Environment) -> Self {
        let root = configured_root.map_or(env.home().join(".cursor"), Path::to_owned);
        Self { projects: root.join("projects"), project_cache: Mutex::default() }
    }
}

impl Agent for Cursor {
    fn get_schema(&self) -> &dyn AgentSchema {
        &CursorSchema
    }

    fn get_session_directory(&self) -> &Path {
        &self.projects
    }

    fn get_directory_naming(&self) -> DirectoryNaming<'_> {
        DirectoryNaming::ByProject
    }

    fn derive_directory_name(&self, project: &str) -> String {
        flatten_path(project)
    }

    fn may_contain_history(&self, directory: &str) -> bool {
        let parts: Vec<_> = directory.split('/').skip(1).collect();
        matches!(
            parts[..],
            [] | ["agent-transcripts"]
                | ["agent-transcripts", _]
                | ["agent-transcripts", _, "subagents"]
        )
    }

    fn classify_path(&self, path: &str) -> Option<Entry> {
        classify_path(path)
    }

    fn as_project_lookup(&self) -> Option<&dyn ProjectLookup> {
        Some(self)
    }
}

impl ProjectLookup for Cursor {
    /// Returns the only directory on disk whose flattened path is `directory`, because no record
    /// contains the project's path.
    fn find_recorded_project(&self, directory: &str) -> Option<PathBuf> {
        let find_unique_match = || {
            <[_; 1]>::try_from(find_flattened_directories(Path::new("/"), directory))
                .ok()
                .map(|[project]| project)
        };
        let mut project_cache = self.project_cache.lock().unwrap_or_else(PoisonError::into_inner);
        project_cache.entry(directory.to_owned()).or_insert_with(find_unique_match).clone()
    }
}

/// Returns the directories under `parent` whose relative path flattens to `name`.
fn find_flattened_directories(parent: &Path, name: &str) -> Vec<PathBuf> {
    let search_child = |child: fs::DirEntry| {
        let part = flatten_path(child.file_name().to_str()?);
        if part.is_empty() {
            return None;
        }
        let rest = name.strip_prefix(&part)?;
        match rest.strip_prefix('-') {
            Some(rest) => Some(find_flattened_directories(&child.path(), rest)),
            None => (rest.is_empty() && child.path().is_dir()).then(|| vec![child.path()]),
        }
    };
    fs::read_dir(parent)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(search_child)
        .flatten()
        .collect()
}

struct CursorSchema;

impl RecordSchema for CursorSchema {
    fn get_protection_scope(&self, key: &[u8], value: &[u8]) -> ProtectionScope {
        match (key, value) {
            (b"type", b"base64" | b"image") => ProtectionScope::Object,
            (b"signature", _) => ProtectionScope::Value,
            _ => ProtectionScope::None,
        }
    }

    fn is_opaque(&self, key: &[u8]) -> bool {
        matches!(key, b"signature" | b"data")
    }

    fn get_min_level(&self, key: &[u8]) -> Level {
        const SUFFIXES: [&[u8]; 5] = [b"path", b"paths", b"_file", b"directory", b"directories"];
        if SUFFIXES.iter().any(|suffix| key.ends_with(suffix)) {
            Level::Fields
        } else {
            Level::Text
        }
    }

    fn locate_session_ids(&self, _record: &Record) -> Vec<Range<usize>> {
        Vec::new()
    }

    fn derive_directory_prefix(&self, path: &str) -> String {
        // The encoded name `root` would be indistinguishable from the home `/root` in a path.
        if path == "/root" { String::new() } else { flatten_path(path) }
    }
}

impl AgentSchema for CursorSchema {
    fn get_file_kind(&self, file: &str) -> Option<FileKind> {
        Some(classify_path(&Entry::format_path("directory", Some("id"), file))?.file_kind)
    }

    fn read_metadata<'a>(&self, record: &Record<'a>) -> RecordMetadata<'a> {
        RecordMetadata {
            is_conversation_line: record.get_field("role").is_some(),
            ..RecordMetadata::default()
        }
    }

    fn parse_record(&self, record: &[u8]) -> Option<ParsedRecord> {
        let record = content::parse_json(record)?;
        let speaker = match content::get_text(&record["role"]) {
            "user" => Speaker::User,
            "assistant" => Speaker::Assistant,
            _ => return (record["type"] == "turn_ended").then(ParsedRecord::default),
        };
        let mut parts = content::parse_parts(&record["message"]["content"]);
        if speaker == Speaker::User {
            for text in parts.iter_mut().filter_map(Part::as_text_mut) {
                if let Some((_, rest)) = text.split_once("<user_query>") {
                    *text =
                        rest.split("</user_query>").next().unwrap_or_default().trim().to_owned();
                }
            }
        }
        let turns = content::split_into_turns(speaker, None, parts);
        Some(ParsedRecord {
            model: content::get_owned_text(&record["model"]),
            ..ParsedRecord::from_turns(turns)
        })
    }
}

/// Returns the entry for the relative `path`, if that file is history.
fn classify_path(path: &str) -> Option<Entry> {
    let (directory, file) = path.split_once('/')?;
    let name = file.strip_prefix(TRANSCRIPTS)?;
    let parts: Vec<_> = name.strip_suffix(".jsonl")?.split('/').collect();
    let (id, suffix, file_kind) = match parts[..] {
        [id] => (id, ".jsonl", FileKind::Transcript),
        [id, file_stem] if id == file_stem => (id, "/{id}.jsonl", FileKind::Transcript),
        [id, "subagents", _] => (id, &name[id.len()..], FileKind::Log),
        _ => return None,
    };
    Some(Entry::from_session_file(directory, [TRANSCRIPTS, id, suffix], file_kind))
}
