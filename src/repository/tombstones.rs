//! Applies tombstones to the archive, and finds the tombstones that a remote lacks.

use crate::error::Result;
use crate::format::{Segment, Stream, Tombstone};
use crate::repository::Repository;
use crate::state::SegmentLocation;
use crate::store::{ARCHIVE_REF, Edit, History};

/// The file that records which purges are complete. It is inside the store, so that a rebuilt
/// store is purged again.
pub const PURGE_RECEIPT: &str = "purged";

impl Repository {
    /// Removes the forgotten segments from the archive.
    pub fn apply_tombstones(&self) -> Result<()> {
        let removals = self.compute_removals(SegmentLocation::Archive)?;
        if !removals.is_empty() {
            self.record_forgotten_lines()?;
            let base = self.get_cataloged_archive()?.0;
            self.store.create_commit(
                self.store.create_pack_writer(),
                ARCHIVE_REF,
                base,
                History::Dropped,
                &removals,
            )?;
            self.update_archive_catalog()?;
        }
        Ok(())
    }

    pub fn compute_removals(&self, location: SegmentLocation) -> Result<Vec<Edit>> {
        Ok(self
            .state
            .list_forgotten_segments(location)?
            .into_iter()
            .map(|path| (path, None))
            .collect())
    }

    /// Returns the tombstones that `remote` lacks and needs.
    ///
    /// Three kinds of tombstone are sent only to remotes that received the forgotten segments:
    /// private tombstones, tombstones for memory, which have a digest of the project's path, and
    /// tombstones for which `is_restricted` returns true.
    pub fn list_missing_tombstones(
        &self,
        remote: &str,
        is_restricted: impl Fn(&Segment) -> bool,
    ) -> Result<Vec<Segment>> {
        let location = SegmentLocation::Remote(remote);
        let mut missing = Vec::new();
        for activity in self.state.list_stream_activity(Tombstone::AGENT, None)? {
            for segment in
                self.find_missing_segments(SegmentLocation::Archive, location, &activity.stream, 0)?
            {
                let Some(tombstone) = Tombstone::from_segment(&segment) else { continue };
                let is_public =
                    tombstone.is_permanent() && !tombstone.is_private && !is_restricted(&segment);
                if is_public || self.has_seen_group(location, &tombstone)? {
                    missing.push(segment);
                }
            }
        }
        Ok(missing)
    }

    /// Returns whether `location` has a segment that `tombstone` covers, or a tombstone for its
    /// session group.
    fn has_seen_group(&self, location: SegmentLocation, tombstone: &Tombstone) -> Result<bool> {
        let tombstone_stream = tombstone.derive_stream();
        let covered_stream = Stream { agent: tombstone.agent.clone(), ..tombstone_stream.clone() };
        let segments = self.state.list_group_segments(location, &covered_stream)?;
        Ok(segments.iter().any(|segment| tombstone.covers(segment))
            || tombstone.purge
                && !self.state.list_group_segments(location, &tombstone_stream)?.is_empty())
    }
}
