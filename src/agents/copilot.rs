//! GitHub Copilot CLI: `session-state/ID/events.jsonl`, and the documents in the same directory.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::content::{get_first_member, get_owned_text, get_text, parse_parts};
use super::definition::AgentDefinition;
use super::{Agent, AgentSchema, DirectoryNaming, Entry, FileKind, RecordMetadata, content};
use crate::canonical::{ProtectionScope, Record, RecordSchema};
use crate::conversation::{ParsedRecord, Part, Speaker};
use crate::manifest::{Environment, Level};

pub const DEFINITION: AgentDefinition = AgentDefinition {
    create_schema: || Box::new(CopilotSchema),
    create_agent: |root, env| Box::new(Copilot::new(root, env)),
    path_variables: &["COPILOT_HOME"],
};

struct Copilot {
    sessions: PathBuf,
}

impl Copilot {
    fn new(configured_root: Option<&Path>, env: &Environment) -> Self {
        let root =
            configured_root.map(Path::to_owned).or_else(|| env.get_path_variable("COPILOT_HOME"));
        Self { sessions: root.unwrap_or_else(|| env.home().join(".copilot")).join("session-state") }
    }
}

impl Agent for Copilot {
    fn get_schema(&self) -> &dyn AgentSchema {
        &CopilotSchema
    }

    fn get_session_directory(&self) -> &Path {
        &self.sessions
    }

    fn get_directory_naming(&self) -> DirectoryNaming<'_> {
        DirectoryNaming::Fixed("")
    }

    fn may_contain_history(&self, directory: &str) -> bool {
        directory.split_once('/').is_none_or(|(_, subdirectory)| subdirectory == "checkpoints")
    }

    fn classify_path(&self, path: &str) -> Option<Entry> {
        classify_path(path)
    }
}

struct CopilotSchema;

impl RecordSchema for CopilotSchema {
    fn get_protection_scope(&self, key: &[u8], _value: &[u8]) -> ProtectionScope {
        if self.is_opaque(key) { ProtectionScope::Value } else { ProtectionScope::None }
    }

    fn is_opaque(&self, key: &[u8]) -> bool {
        matches!(key, b"reasoningOpaque" | b"encryptedContent")
    }

    fn get_min_level(&self, key: &[u8]) -> Level {
        match key {
            b"cwd" | b"gitRoot" => Level::Paths,
            _ if key.starts_with(b"path") || key.ends_with(b"Path") => Level::Fields,
            _ => Level::Text,
        }
    }

    fn locate_session_ids(&self, record: &Record) -> Vec<Range<usize>> {
        record.locate_values(&["data", "sessionId"]).collect()
    }
}

impl AgentSchema for CopilotSchema {
    fn get_file_kind(&self, file: &str) -> Option<FileKind> {
        Some(classify_path(&Entry::format_path("", Some("id"), file))?.file_kind)
    }

    fn read_metadata<'a>(&self, record: &Record<'a>) -> RecordMetadata<'a> {
        let paths: [&[&str]; 2] = [&["data", "context", "cwd"], &["data", "cwd"]];
        let dir = paths.iter().find_map(|path| record.get_texts_at(path).next());
        // Resume and shutdown events have no conversation content, so they do not cause a fork.
        let is_conversation_line =
            !matches!(record.get_field("type"), Some(b"session.resume" | b"session.shutdown"));
        RecordMetadata { is_conversation_line, dir, ..RecordMetadata::from_record(record, "id") }
    }

    fn parse_record(&self, record: &[u8]) -> Option<ParsedRecord> {
        let record = content::parse_json(record)?;
        let data = &record["data"];
        let time = content::get_time(&record["timestamp"]);
        let (speaker, parts) = match get_text(&record["type"]) {
            "user.message" => (Speaker::User, parse_parts(&data["content"])),
            "assistant.message" => {
                let build_call = |request: &serde_json::Value| {
                    content::build_call_part(
                        &request["toolCallId"],
                        &request["name"],
                        &request["arguments"],
                    )
                };
                let thinking = Part::Thinking { text: get_text(&data["reasoningText"]).into() };
                let calls =
                    content::get_items(&data["toolRequests"]).iter().map(build_call).collect();
                (
                    Speaker::Assistant,
                    [vec![thinking], parse_parts(&data["content"]), calls].concat(),
                )
            }
            "tool.execution_complete" => {
                let outcome = get_first_member(
                    get_first_member(data, &["result", "error"]),
                    &["content", "message"],
                );
                (
                    Speaker::Tool,
                    content::build_result_parts(
                        &data["toolCallId"],
                        outcome,
                        data["success"] == false,
                    ),
                )
            }
            // All other event types, such as `session.start`, also contain a dot.
            kind if kind.contains('.') => (Speaker::System, Vec::new()),
            _ => return None,
        };
        Some(ParsedRecord {
            model: get_owned_text(get_first_member(data, &["newModel", "selectedModel"])),
            branch: get_owned_text(&data["context"]["branch"]),
            commit: get_owned_text(&data["context"]["headCommit"]),
            ..ParsedRecord::from_turns(content::split_into_turns(speaker, time, parts))
        })
    }
}

/// Returns the entry for the relative `path`, if that file is history. The database, locks and
/// copies of the user's files in a session's directory are not synced.
fn classify_path(path: &str) -> Option<Entry> {
    let (id, file) = path.split_once('/')?;
    let file_kind = match file.split_once('/') {
        None if file == "events.jsonl" => FileKind::Transcript,
        None if matches!(file, "workspace.yaml" | "plan.md") => FileKind::Attachment,
        Some(("checkpoints", name)) if name.ends_with(".md") && !name.contains('/') => {
            FileKind::Attachment
        }
        _ => return None,
    };
    Some(Entry::from_session_file("", ["", id, &path[id.len()..]], file_kind))
}
