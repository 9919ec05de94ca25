//! The layout of each agent's files in a repository of geekmuse/chronicle.

use crate::canonical::Record;
use crate::manifest::AgentKind;

/// The directory in which geekmuse/chronicle stores an agent's files, and the fields that are
/// needed to restore the original line order.
pub struct Layout {
    kind: AgentKind,
    pub directory: &'static str,
    id_key: &'static str,
    /// The keys of the parent id. The first key with a string value is used.
    parent_keys: &'static [&'static str],
    /// The type of the line that must come first.
    pub header_type: Option<&'static str>,
    /// The parent field to rewrite after a missing line, if the agent would otherwise drop all
    /// lines before the gap.
    pub relink_key: Option<&'static str>,
}

pub const LAYOUTS: [Layout; 2] = [
    Layout {
        kind: AgentKind::Claude,
        directory: "claude/projects",
        id_key: "uuid",
        parent_keys: &["parentUuid", "logicalParentUuid", "leafUuid"],
        header_type: None,
        relink_key: None,
    },
    Layout {
        kind: AgentKind::Pi,
        directory: "pi/sessions",
        id_key: "id",
        parent_keys: &["parentId"],
        header_type: Some("session"),
        relink_key: Some("parentId"),
    },
];

impl Layout {
    pub fn for_agent_kind(kind: AgentKind) -> Option<&'static Self> {
        LAYOUTS.iter().find(|layout| layout.kind == kind)
    }

    pub fn get_id(&self, record: &Record) -> Option<String> {
        record.get_text(self.id_key).map(String::from)
    }

    pub fn get_parent_id(&self, record: &Record) -> Option<String> {
        // A summary also refers to a leaf, but only to assign a title to that leaf.
        let is_title = record.get_field("type") == Some(b"summary");
        if is_title {
            return None;
        }
        self.parent_keys.iter().find_map(|key| record.get_text(key)).map(String::from)
    }

    pub fn is_header(&self, record: &Record) -> bool {
        self.header_type
            .is_some_and(|header_type| record.get_field("type") == Some(header_type.as_bytes()))
    }
}
