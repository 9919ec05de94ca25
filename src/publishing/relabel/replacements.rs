//! The inputs and results of deriving new line ids.

use std::collections::{HashMap, HashSet};

use git2::Oid;

use crate::digest::ContentHash;
use crate::error::Result;
use crate::format::{LineId, Segment};

/// Maps each old line id to its replacement.
pub type LineIdMap = HashMap<LineId, LineId>;

/// The replacements for one stream.
#[derive(Default)]
pub struct Replacements {
    pub new_line_ids: LineIdMap,
    /// The new content digest of each version of a document, by its old line id. An old digest
    /// cannot be the key, because it is also the line id of a version that has the same bytes and
    /// no parents.
    pub new_digests: HashMap<LineId, ContentHash>,
}

/// A function that returns the body of a segment as it would be published.
pub type LoadPublishedBody<'a> = &'a (dyn Fn(&Segment) -> Result<Vec<u8>> + Sync);

/// The reason for replacing line ids.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// Assigns the same line id to all copies of a line.
    Unify,
    /// Derives the line ids in the segments `targets` from their published text.
    Redact { targets: &'a HashSet<Oid>, load_body: LoadPublishedBody<'a> },
}
