//! The inputs that all steps of reading a document share.

use std::collections::HashSet;

use crate::canonical::Mapper;
use crate::format::{Header, Position, Versions};
use crate::repository::ForgottenLines;
use crate::state::SyncedDocument;

/// The archived and synced state of a document, loaded before its file is read.
pub(super) struct Context<'a> {
    pub versions: &'a Versions<'a>,
    /// The end of each segment of the file's own stream.
    pub own_ends: HashSet<Position>,
    /// The heads among the versions in the file's stream and in `synced.base`.
    pub heads: Vec<Position>,
    pub synced: Option<&'a SyncedDocument>,
    /// Whether the file's bytes differ from those in `synced`.
    pub is_changed: bool,
    /// The fields that the headers of all parts share.
    pub header: Header,
    pub mapper: Mapper<'a>,
    pub forgotten_lines: ForgottenLines,
}
