//! The conversation content of one record, parsed without the other records.

use super::{Speaker, Turn};

/// The content that a record adds to a conversation. The default value is empty.
#[derive(Default)]
pub struct ParsedRecord {
    /// The turns in the record.
    pub turns: Vec<Turn>,
    /// The id of the model's reply, if several records repeat or continue that reply.
    pub reply: Option<String>,
    /// The record's id and parent, if records form a tree or refer to each other.
    pub node: Option<Node>,
    /// The earlier turns that the record undoes.
    pub undo: Option<Undo>,
    /// The model of the turns that follow.
    pub model: Option<String>,
    /// The git branch that the session is on.
    pub branch: Option<String>,
    /// The git commit that the session is on.
    pub commit: Option<String>,
    /// The URL of the git repository that the session began in.
    pub repository_url: Option<String>,
}

/// A node in the tree of records.
pub struct Node {
    /// The id of the record.
    pub id: String,
    /// The id of the parent record, or `None` for a root.
    pub parent: Option<String>,
}

impl Node {
    /// Creates the node for a record that specifies no parent and follows the previous record.
    pub fn without_parent(id: String) -> Self {
        // No record has this parent id, and `Replay` resolves an unknown parent to the previous
        // record.
        Self { parent: Some(format!("before {id}")), id }
    }
}

/// A rewind of a conversation whose records do not form a tree.
pub enum Undo {
    /// Undoes this number of the most recent prompts, and all turns after them.
    Prompts(usize),
    /// Undoes the record with this id, and all turns after it.
    From(String),
}

impl ParsedRecord {
    /// Creates a record that has only `turns`.
    pub fn from_turns(turns: impl IntoIterator<Item = Turn>) -> Self {
        Self { turns: turns.into_iter().collect(), ..Self::default() }
    }

    /// Returns the text of the first user turn.
    pub fn get_first_prompt(&self) -> Option<String> {
        let user_turn = self.turns.iter().find(|turn| turn.speaker == Speaker::User)?;
        Some(user_turn.to_text().into_owned())
    }
}
