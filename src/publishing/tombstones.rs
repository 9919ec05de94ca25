//! Commits tombstones for one remote, and removes the segments that they match.

use std::fs;

use super::Publisher;
use super::publisher::Prepared;
use crate::error::Result;
use crate::format::{Segment, Tombstone};
use crate::remote::has_descriptor;
use crate::repository::PURGE_RECEIPT;
use crate::state::SegmentLocation;
use crate::store::{History, format_tip_ref};
use crate::workspace::Workspace;

/// Commits the tombstones that the publisher's remote lacks, and removes the segments that they
/// match. A commit that adds a purge has no parent, so each remote's history is dropped once, by
/// the first machine that pushes the purge.
pub fn commit_tombstones(workspace: &Workspace, publisher: &Publisher) -> Result<()> {
    let repository = &workspace.repository;
    let remote = &publisher.remote.storage_name;
    // The project of a forgotten session is unknown, so no filter can accept its tombstone.
    let is_restricted = |segment: &Segment| {
        !publisher.remote.filter.is_empty() || workspace.find_source_manifest(segment).is_some()
    };
    let tombstones = repository.list_missing_tombstones(remote, is_restricted)?;
    let has_purge =
        tombstones.iter().filter_map(Tombstone::from_segment).any(|tombstone| tombstone.purge);
    let tip = repository.store().get_reference(&format_tip_ref(remote))?;
    // A repository that has only its README has no history to drop.
    let has_purge = has_purge && (tip.is_none() || has_descriptor(repository.store(), tip)?);
    if has_purge && tip.is_some() {
        // Fetching this remote has stored the purged objects again, so the local purge must be
        // repeated.
        let _ = fs::remove_file(repository.store().get_file_path(PURGE_RECEIPT));
    }
    let pack = repository.store().create_pack_writer();
    let mut copies = Vec::new();
    for prepared in publisher.prepare_segments(&pack, &tombstones, false)? {
        match prepared {
            Prepared::Ready(copy) => copies.push(*copy),
            Prepared::Unreadable(cause) => return Err(cause),
            Prepared::NeedsNewLineIds => {}
        }
    }
    let history = if has_purge { History::Dropped } else { History::Continued };
    publisher.commit_segments(
        pack,
        &copies,
        repository.compute_removals(SegmentLocation::Remote(remote))?,
        history,
    )
}
