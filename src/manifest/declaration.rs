//! The declaration of an agent that is not built in.

use serde::{Deserialize, Serialize, Serializer};

use super::FilePattern;
use super::diagnostic::ValidationError;

/// The file layout and the record format of a declared agent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Declaration {
    /// The patterns of the history files, relative to the agent's `root`.
    pub files: Vec<FilePattern>,
    /// Whether the files are appended to or rewritten.
    pub written: Written,
    /// The naming rule for project directories, if the agent has them.
    #[serde(rename = "folders")]
    pub directories: Option<DirectoryNameRule>,
    /// The paths of the fields in a record.
    pub fields: Fields,
    /// The value of `fields.role` that identifies a user message.
    pub user_role: String,
}

/// The write mode of a declared agent's files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Written {
    /// JSON records are appended, one on each line.
    #[default]
    Appended,
    /// Each file is one JSON document.
    Whole,
}

/// The rule that derives a directory name from a project path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct DirectoryNameRule {
    /// The text before the encoded path.
    pub prefix: String,
    /// The characters that are replaced, besides `/`.
    pub replace: String,
    /// The replacement for `/` and for each character in `replace`.
    pub with: String,
    /// The text after the encoded path.
    pub suffix: String,
}

/// The paths of the fields in a declared agent's records.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Fields {
    /// The session's id.
    pub session: Option<FieldPath>,
    /// The project's path.
    pub project: Option<FieldPath>,
    /// The session's name.
    pub title: Option<FieldPath>,
    /// The record's own id.
    pub id: Option<FieldPath>,
    /// The role of the message's author.
    pub role: Option<FieldPath>,
    /// The timestamp.
    pub time: Option<FieldPath>,
    /// The fields that contain message text.
    pub text: Vec<FieldPath>,
    /// The fields that contain file paths.
    pub paths: Vec<FieldPath>,
    /// The fields whose paths are never mapped.
    pub untouched: Vec<FieldPath>,
}

/// A sequence of nested keys, such as `decisions[].question`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldPath {
    text: String,
    /// The keys, the outermost first. There is at least one.
    pub keys: Vec<String>,
}

impl FieldPath {
    pub(super) fn parse(text: &str) -> Result<Self, ValidationError> {
        let keys: Vec<_> =
            text.split('.').map(|key| key.trim_end_matches("[]").to_owned()).collect();
        let is_invalid = |key: &String| {
            key.is_empty() || key == "$" || key.contains(['[', ']', '{', '}', '*', '"', '\\'])
        };
        if keys.iter().any(is_invalid) {
            return Err(ValidationError::new(format!("`{text}` is not the path of a field")).hint(
                "join keys with dots, and write `[]` after a list, as in `decisions[].question`",
            ));
        }
        Ok(Self { text: text.to_owned(), keys })
    }

    /// Returns whether the innermost key is `key`.
    pub fn ends_with_key(&self, key: &[u8]) -> bool {
        self.keys.last().is_some_and(|last| last.as_bytes() == key)
    }
}

impl Serialize for FieldPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.text.serialize(serializer)
    }
}
