//! Removes the sender's permissions from imported records.

mod claude;
mod codex;

use crate::canonical::Record;
use crate::error::Result;
use crate::manifest::AgentKind;

/// Returns the replacement for the rendered `line`, or `None` if it grants no permission.
pub fn restrict_permissions(kind: AgentKind, line: &[u8]) -> Result<Option<Vec<u8>>> {
    match kind {
        AgentKind::Claude => Ok(claude::restrict_line(line)),
        AgentKind::Codex => codex::restrict_line(line),
        _ => Ok(None),
    }
}

/// Returns whether `record` has no id, and is of a type that [`restrict_permissions`] changes.
pub fn is_settings_record(record: &Record) -> bool {
    matches!(
        record.get_field("type"),
        Some(b"turn_context" | b"permission-mode" | b"worktree-state")
    )
}

/// Returns whether the settings record `imported` is `archived` without its permissions. Both must
/// be at the same position.
pub fn is_restricted_copy(imported: &Record, archived: &Record) -> bool {
    if ["type", "timestamp"].iter().any(|key| imported.get_field(key) != archived.get_field(key)) {
        return false;
    }
    // Only the records of Codex have a timestamp that identifies them.
    imported.get_field("type") == Some(b"turn_context")
        || claude::restrict_line(archived.bytes()).is_some()
}
