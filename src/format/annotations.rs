//! The segment metadata that the archive stores outside the segment's blob.
//!
//! Annotations are part of the segment's path in the archive's tree. They are therefore committed
//! together with the segment, persist if the state database is lost, and never reach a remote.

use crate::digest::ContentHash;
use crate::manifest::RemoteId;

const EXTENSION: &str = ".zst";
const SOURCE_PREFIX: &str = "from-";
const INSTANCE_PREFIX: &str = "in-";
const SUPERSEDED: &str = "superseded";
const RETRACTED: &str = "retracted";

/// The default describes a current segment that this machine created.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Annotations {
    /// The remote that the segment was received from.
    pub source: Option<RemoteId>,
    /// The id of the agent instance that the segment was read from.
    pub instance_id: Option<ContentHash>,
    /// Whether the user edited the segment's lines, and a later segment holds the result.
    pub is_superseded: bool,
    /// Whether the segment is an unsent document version with text that a later version removed.
    pub is_retracted: bool,
}

impl Annotations {
    /// Parses the annotations in a `path` of the archive.
    pub fn from_path(path: &str) -> Self {
        let mut annotations = Self::default();
        for suffix in path.split('.').skip(1) {
            if suffix == SUPERSEDED {
                annotations.is_superseded = true;
            } else if suffix == RETRACTED {
                annotations.is_retracted = true;
            } else if let Some(instance_id) = suffix.strip_prefix(INSTANCE_PREFIX) {
                annotations.instance_id = instance_id.parse().ok();
            } else if let Some(source) = suffix.strip_prefix(SOURCE_PREFIX) {
                annotations.source = source.parse().ok().map(RemoteId);
            }
        }
        annotations
    }

    /// Returns `plain_path` with these annotations before its extension.
    pub(super) fn annotate_path(&self, plain_path: &str) -> String {
        let mut path = plain_path.strip_suffix(EXTENSION).unwrap_or(plain_path).to_owned();
        if let Some(RemoteId(source)) = self.source {
            path += &format!(".{SOURCE_PREFIX}{source}");
        }
        if let Some(instance_id) = self.instance_id {
            path += &format!(".{INSTANCE_PREFIX}{instance_id}");
        }
        if self.is_retracted {
            path += &format!(".{RETRACTED}");
        }
        if self.is_superseded {
            path += &format!(".{SUPERSEDED}");
        }
        path + EXTENSION
    }
}
