//! Describes how the scanner divides a file into records.

use crate::agents::{AgentSchema, FileKind};
use crate::canonical::Syntax;

/// The record structure of a file, and the schema that parses its records.
pub(super) struct Layout {
    pub schema: Option<Box<dyn AgentSchema>>,
    pub is_log: bool,
    pub syntax: Syntax,
}

impl Layout {
    pub const TEXT: Self = Self { schema: None, is_log: false, syntax: Syntax::Text };

    pub fn new(schema: Option<Box<dyn AgentSchema>>, file: &str) -> Self {
        let file_kind = schema.as_ref().and_then(|schema| schema.get_file_kind(file));
        Self {
            is_log: !file_kind.is_some_and(FileKind::is_document),
            syntax: file_kind.map_or(Syntax::Json, |file_kind| file_kind.get_syntax(file)),
            schema,
        }
    }
}
