//! The fields of a record that syncing needs.

use std::borrow::Cow;

use jiff::Timestamp;

use crate::canonical::Record;
use crate::digest::compute_digest;
use crate::format::Title;

/// The fields of a line that syncing needs. The default describes a line that is not JSON.
#[derive(Default)]
pub struct RecordMetadata<'a> {
    /// Whether the line is part of the conversation. A metadata line never causes a fork.
    pub is_conversation_line: bool,
    /// The digest that identifies the line, if the line has an id.
    pub identity: Option<u64>,
    /// The line's number in the conversation, if the agent numbers its lines.
    pub ordinal: Option<u64>,
    /// The position in another file that the session continues from.
    pub base: Option<Base<'a>>,
    /// The time at which the line was written.
    pub time: Option<Timestamp>,
    /// The session's working directory.
    pub dir: Option<Cow<'a, str>>,
    /// Whether the session moved to the project of `dir`.
    pub moved: bool,
    /// Other directories whose content is in the session.
    pub other_dirs: Vec<Cow<'a, str>>,
    /// The path of the session that this session was copied from.
    pub source: Option<Cow<'a, str>>,
    /// The session title that the line sets.
    pub title: Option<Title>,
}

impl<'a> RecordMetadata<'a> {
    /// Reads the fields `timestamp` and `cwd`, and the line's id from the field `id_key`.
    pub(super) fn from_record(record: &Record<'a>, id_key: &str) -> Self {
        let timestamp = record.get_field("timestamp");
        Self {
            identity: record
                .get_field(id_key)
                .map(|id| compute_digest([id, b" ", timestamp.unwrap_or_default()])),
            time: timestamp.and_then(|time| str::from_utf8(time).ok()?.parse().ok()),
            dir: record.get_text("cwd"),
            ..Self::default()
        }
    }
}

/// The position in another file that a session continues from, without copying the earlier lines.
pub struct Base<'a> {
    /// The id of the base file, as `AgentSchema::get_base_reference` returns it.
    pub reference: &'a str,
    /// The ordinal of the last line that the session inherits.
    pub ordinal: u64,
}

/// The fields of a shared log's line that syncing needs.
#[derive(Default)]
pub struct SharedLogRecord<'a> {
    /// The id of the session that the line belongs to.
    pub session: Option<Cow<'a, str>>,
    /// The working directory of that session.
    pub dir: Option<Cow<'a, str>>,
    /// The time at which the line was written.
    pub time: Option<Timestamp>,
    /// The digest that identifies the line. Without it, the line's text is its identity.
    pub identity: Option<u64>,
    /// The session name that the line sets, which must then be registered with the agent.
    pub name: Option<Cow<'a, str>>,
}
