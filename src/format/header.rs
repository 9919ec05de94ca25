//! The first line of a segment, which describes its body.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::{Format, Position, SideDecision, Stream, Title, Tombstone, WriterId};
use crate::canonical::{InheritedTokens, Token};
use crate::clock;
use crate::digest::{ContentHash, compute_digest};
use crate::manifest::Level;

/// The metadata of a segment. Paths in a header have `~` for the writer's home directory.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Header {
    /// The stream that the segment belongs to.
    #[serde(flatten)]
    pub stream: Stream,
    /// The kind of agent that wrote the file.
    pub kind: String,
    /// The format that the segment was first written in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub format: Format,
    /// The version of chronicle that wrote the segment. Absent in format 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<String>,
    /// The id that the session had on the writer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// The position that the first line continues.
    pub start: Position,
    /// The number of metadata lines that the writer's file already had at `start`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skipped: usize,
    /// The writer's machine name.
    pub machine: String,
    /// A digest of `machine` and the writer's home directory.
    pub writer: WriterId,
    /// The time at which the segment was created.
    pub written: Timestamp,
    /// The time of the file's last activity, up to the segment's last line.
    pub active: Timestamp,
    /// The path mapping level of the lines.
    #[serde(deserialize_with = "deserialize_or_default")]
    pub level: Level,
    /// The project's directory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// The project directory name in canonical form, if it cannot be derived from `project`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "folder")]
    pub directory: Option<String>,
    /// Whether these lines move the session to the project.
    #[serde(default, skip_serializing_if = "is_default")]
    pub moved: bool,
    /// Every working directory that these lines record.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dirs: BTreeSet<String>,
    /// The main working directory of each git worktree among `dirs`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repositories: BTreeSet<String>,
    /// Whether the writer could not determine the repository of one of `dirs`. Otherwise, a
    /// directory that no clone in `tokens` contains was in no repository.
    #[serde(default, skip_serializing_if = "is_default")]
    #[serde(rename = "undetermined")]
    pub has_undetermined_repository: bool,
    /// The directory names, in canonical form, of other projects that these lines refer to.
    #[serde(default, skip_serializing_if = "is_default")]
    #[serde(rename = "folders")]
    pub directories: BTreeSet<String>,
    /// The writer's named tokens that the segment mentions, and the clones that contain `dirs`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tokens: Vec<Token>,
    /// The lines of a document that are mapped with tokens other than the writer's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inherited: Vec<InheritedTokens>,
    /// The highest-ranked title in these lines.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "deserialize_or_default")]
    pub title: Option<Title>,
    /// The session that this session continues, if these lines name one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<Base>,
    /// Whether long runs of base64 were extracted from the body.
    #[serde(default, skip_serializing_if = "is_default")]
    #[serde(rename = "lifted")]
    pub has_extracted_blobs: bool,
    /// The number of secrets that were replaced by markers before the segment was published.
    #[serde(default, skip_serializing_if = "is_default")]
    pub redacted: usize,
    /// Set on the first segment of a file that its agent rewrote.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaces: Option<Rewrite>,
    /// The origin ids of the segments that this segment replaces after a user's edit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub supersedes: BTreeSet<ContentHash>,
    /// Set on the last segment of a version of a document.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<Version>,
    /// For a sidecar document, the end position of its transcript when the document was read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transcript: Option<Position>,
    /// The number of times that redaction has changed the line ids. Of two ids for one line, the id
    /// with the higher revision takes precedence.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision: u32,
    /// The tombstone that the segment stores, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tombstone: Option<Box<Tombstone>>,
    /// The decision about a side of a fork that the segment stores, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decision: Option<Box<SideDecision>>,
    /// Keys of later releases, which are kept when the segment is rewritten.
    #[serde(flatten)]
    pub unknown_keys: Map<String, Value>,
}

impl Header {
    /// The prefix of `machine` in the segments of an imported bundle or transcript.
    pub const IMPORTED_PREFIX: &str = "imported:";

    /// Returns whether the segment was imported, so that its paths are those of another user.
    pub fn is_imported(&self) -> bool {
        self.machine.starts_with(Self::IMPORTED_PREFIX)
    }

    /// Returns an id that all copies of a segment share, regardless of their redaction and line
    /// ids.
    pub fn derive_origin_id(&self) -> ContentHash {
        let writer = self.writer.0.0.to_be_bytes();
        let written = self.written.as_nanosecond().to_be_bytes();
        let line = self.start.line.to_be_bytes();
        let skipped = (self.skipped as u64).to_be_bytes();
        ContentHash(compute_digest([&writer[..], &written, &line, &skipped]))
    }
}

/// The position in another session that a session continues.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Base {
    /// The stream of the base session.
    #[serde(flatten)]
    pub stream: Stream,
    /// The position in `stream`, which also identifies the branch.
    pub position: Position,
    /// The agent's own number for the line at `position`.
    pub ordinal: u64,
}

/// The end of the generation that a rewrite replaces.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Rewrite {
    /// The last position of the old generation.
    pub position: Position,
    /// The time of the old generation's last activity.
    pub active: Timestamp,
    /// The number of conversation lines in the new generation that repeat the old generation.
    /// Absent in format 1.
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "lines")]
    pub line_count: Option<u32>,
}

impl Rewrite {
    /// Returns whether the new generation, which ends at `tip` with the header `last`, has turns
    /// that the old generation lacks.
    pub fn has_new_turns(&self, tip: Position, last: &Header) -> bool {
        match self.line_count {
            Some(line_count) => tip.line > line_count,
            None if clock::is_future(self.active) && !clock::is_future(last.active) => true,
            None => last.active > self.active,
        }
    }
}

/// One state of a document.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Version {
    /// The versions that this version was edited from.
    pub parents: Vec<Position>,
    /// A digest of the version's canonical bytes.
    pub digest: ContentHash,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Deserializes a value that a later release may have extended, and falls back to its default.
fn deserialize_or_default<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    let value = Value::deserialize(deserializer)?;
    Ok(serde_json::from_value(value).unwrap_or_default())
}
