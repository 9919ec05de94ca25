//! Tombstones, which mark sessions as deleted by `forget`. In every location, a tombstone takes
//! precedence over the set union of segments.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{LineId, SessionGroupId, Stream};
use crate::digest::{ContentHash, compute_digest};

/// A session id of this length is random. A shorter id may be a word that other sessions share.
const MIN_UNIQUE_ID_BYTES: usize = 24;

/// Covers a session's transcript, its forks and their sidecars, or versions of one memory file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Tombstone {
    /// The agent's name.
    pub agent: String,
    /// The session group of the covered files.
    #[serde(rename = "family")]
    pub group_id: SessionGroupId,
    /// The prefix of the covered files' names. Sessions can share an id, and therefore a session
    /// group.
    pub(super) prefix: NamePrefix,
    /// The covered segments of the matching files.
    pub(super) covers: Extent,
    /// Whether the covered segments are also removed from git history and unreachable objects.
    pub purge: bool,
    /// Whether the tombstone is sent only to remotes that have a covered segment.
    #[serde(default, rename = "private")]
    pub is_private: bool,
}

/// A file name prefix. It is stored as a digest, because a tombstone remains after a purge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct NamePrefix {
    length: usize,
    digest: ContentHash,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Extent {
    /// Every segment, including future segments.
    All,
    /// The segments whose origin id, line id or content digest is listed.
    Segments(BTreeSet<ContentHash>),
    /// The segments that were written in format 1.
    Format1,
}

impl NamePrefix {
    pub(super) fn new(prefix: &[u8]) -> Self {
        Self { length: prefix.len(), digest: ContentHash(compute_digest([prefix])) }
    }

    fn matches(self, file: &str) -> bool {
        file.as_bytes().get(..self.length).map(Self::new) == Some(self)
    }
}

impl Tombstone {
    /// The value of `agent` in a tombstone's own stream.
    pub const AGENT: &str = "@forgotten";

    /// Creates the tombstone for the session `id` whose transcript is `stream`. `id` is `None` for
    /// a file that belongs to no session.
    pub fn new(stream: &Stream, id: Option<&str>, purge: bool) -> Self {
        let is_unique = id.is_some_and(|id| id.len() >= MIN_UNIQUE_ID_BYTES);
        let up_to_id = stream.file.split_inclusive("{id}").next().unwrap_or(&stream.file);
        let prefix = if is_unique { "" } else { up_to_id };
        Self {
            agent: stream.agent.clone(),
            group_id: stream.group_id,
            prefix: NamePrefix::new(prefix.as_bytes()),
            covers: Extent::All,
            purge,
            is_private: false,
        }
    }

    /// Returns whether the tombstone refers to `stream`, regardless of which segments it covers.
    pub fn applies_to(&self, stream: &Stream) -> bool {
        self.agent == stream.agent
            && self.group_id == stream.group_id
            && self.prefix.matches(&stream.file)
    }

    /// Returns whether the tombstone also covers future segments.
    pub fn is_permanent(&self) -> bool {
        self.covers == Extent::All
    }

    /// Returns whether the tombstone lists a version whose canonical bytes have `content_digest`.
    pub fn has_content_digest(&self, content_digest: ContentHash) -> bool {
        matches!(&self.covers, Extent::Segments(ids) if ids.contains(&content_digest))
    }

    /// Returns the stream that stores the tombstone. A later purge of the same segments uses the
    /// same stream.
    pub fn derive_stream(&self) -> Stream {
        let identity = serde_json::json!([self.agent, self.prefix, self.covers]).to_string();
        let file = ContentHash(compute_digest([identity.as_bytes()])).to_string();
        Stream { agent: Self::AGENT.to_owned(), group_id: self.group_id, file }
    }

    /// Returns the single line id of a tombstone's segment.
    pub fn derive_line_id(purge: bool) -> LineId {
        LineId::default().derive_next_id(purge.into())
    }
}
