//! The schema of an agent's records and file names, which is the same on every machine.

use std::path::Path;

use super::entry::{Entry, FileKind};
use super::metadata::{RecordMetadata, SharedLogRecord};
use crate::canonical::{Record, RecordSchema};
use crate::conversation::ParsedRecord;

/// Interprets one agent's records and file names. It does not depend on the environment, so it can
/// read the segments of an agent that is not enabled on this machine.
///
/// Each `file` parameter is an [`Entry::file`]: a relative path with `{id}` for the session id.
pub trait AgentSchema: RecordSchema {
    /// Returns the kind of `file`, or `None` if the agent has no such history file.
    fn get_file_kind(&self, file: &str) -> Option<FileKind>;

    /// Returns the fields of the complete `record` that syncing needs.
    fn read_metadata<'a>(&self, record: &Record<'a>) -> RecordMetadata<'a>;

    /// Returns the conversation content of `record`, which is a line or a whole session. Returns
    /// `None` if the record type is unknown.
    fn parse_record(&self, record: &[u8]) -> Option<ParsedRecord>;

    /// Returns the text that the user typed, if `record` is a prompt.
    fn extract_prompt(&self, record: &[u8]) -> Option<String> {
        self.parse_record(record)?.get_first_prompt()
    }

    /// Returns the record that sets the title in `line` again, in a file that ends in `last_line`.
    fn repeat_title(&self, line: &[u8], _last_line: &[u8]) -> Vec<u8> {
        line.to_vec()
    }

    /// Returns the content type of the sidecar `file`, if it is part of the conversation.
    fn classify_sidecar(&self, file: &str) -> Option<Sidecar> {
        (self.get_file_kind(file)? == FileKind::Log).then_some(Sidecar::Subagent)
    }

    /// Returns whether the attachment `file` is a whole session: one JSON document that serves as
    /// the session if there is no transcript.
    fn is_whole_session(&self, _file: &str) -> bool {
        false
    }

    /// Returns the metadata of `record`, which is a whole session.
    fn read_whole_metadata<'a>(&self, record: &Record<'a>) -> RecordMetadata<'a> {
        self.read_metadata(record)
    }

    /// Reads the session id from the file at `path`, if the name of `entry` lacks the full id.
    fn read_session_id(&self, _entry: &Entry, _path: &Path) -> Option<String> {
        None
    }

    /// Returns whether a transcript's first line can name another file that it needs as its base.
    fn has_bases(&self) -> bool {
        false
    }

    /// Returns the id by which a session that continues from `entry` refers to that file.
    fn get_base_reference<'e>(&self, entry: &'e Entry) -> Option<&'e str> {
        entry.session.as_deref()
    }

    /// Returns the fields that syncing needs from `record`, a complete line of a shared log.
    fn read_shared_log<'a>(&self, _record: &Record<'a>) -> SharedLogRecord<'a> {
        SharedLogRecord::default()
    }
}

/// The content type of a sidecar that is part of the conversation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sidecar {
    /// The transcript of a subagent.
    Subagent,
    /// The untruncated output of a tool.
    Output,
}
