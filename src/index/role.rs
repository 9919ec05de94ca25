//! The roles by which a search filters and weights text.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::conversation::{Part, Speaker, Turn};
use crate::sessions::ThreadKind;

/// Where a text comes from.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Role {
    /// Prompts
    User,
    /// Replies and reasoning
    Assistant,
    /// Calls of tools, and their output
    Tool,
    /// Summaries, and the agent's own notes
    System,
    /// All that a subagent said and did
    Subagent,
    /// Project memory
    Memory,
    /// The names of sessions
    Title,
}

impl Role {
    /// All roles, in the order of their discriminants.
    pub const ALL: [Self; 7] = [
        Self::User,
        Self::Assistant,
        Self::Tool,
        Self::System,
        Self::Subagent,
        Self::Memory,
        Self::Title,
    ];

    pub(super) fn from_number(number: u64) -> Self {
        Self::ALL[number as usize]
    }

    /// Returns the role's name in lower case.
    pub fn get_name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// Returns the score multiplier. Titles, prompts and replies rank above tool output.
    pub(super) fn get_weight(self) -> f32 {
        match self {
            Self::Title => 2.0,
            Self::User | Self::Memory => 1.5,
            Self::Assistant => 1.25,
            Self::Tool | Self::System | Self::Subagent => 1.0,
        }
    }
}

/// Returns the text and role of each part of `turn`, which is in a thread of type `kind`.
pub fn extract_passages(
    kind: ThreadKind,
    turn: &Turn,
) -> impl Iterator<Item = (Role, Cow<'_, str>)> {
    turn.parts.iter().map(move |part| {
        let role = match (kind, turn.speaker, part) {
            (ThreadKind::Memory, ..) => Role::Memory,
            (ThreadKind::Subagent, ..) => Role::Subagent,
            (_, Speaker::Tool, _) | (_, _, Part::ToolCall(_)) => Role::Tool,
            (_, Speaker::User, _) => Role::User,
            (_, Speaker::Assistant, _) => Role::Assistant,
            (_, Speaker::System, _) => Role::System,
        };
        (role, part.to_text())
    })
}
