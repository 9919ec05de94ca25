//! The key that all segments of one file share.

use serde::{Deserialize, Serialize};

use super::SessionGroupId;

/// One file's history on every machine, forks included.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Stream {
    /// The agent's name in the manifest.
    pub agent: String,
    /// The session group that the file belongs to.
    #[serde(rename = "family")]
    pub group_id: SessionGroupId,
    /// The file's path relative to the project's directory, with `{id}` for the session's id.
    pub file: String,
}

impl Stream {
    /// The `file` of the stream that names the repository of a session which was archived without.
    pub const REPOSITORY_FILE: &str = "#repository";
    /// The `file` of the stream with the decisions about a session's forks.
    pub const DECISIONS_FILE: &str = "#forks";

    /// Returns the stream with the decisions about the forks of this stream's session group.
    pub fn to_decision_stream(&self) -> Self {
        Self { file: Self::DECISIONS_FILE.to_owned(), ..self.clone() }
    }

    /// Returns the key of the stream's session group in a manifest's record.
    pub fn format_session_key(&self) -> String {
        format!("{} {}", self.agent, self.group_id)
    }
}

/// Returns whether the stream `file` has chronicle's own records about its session group, and so
/// corresponds to no file of the agent.
pub fn is_group_record(file: &str) -> bool {
    file == Stream::REPOSITORY_FILE || file == Stream::DECISIONS_FILE
}
