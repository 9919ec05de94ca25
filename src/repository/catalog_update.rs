//! Keeps the catalog consistent with the store's references.
//!
//! The store is always written first. The catalog is then updated from the difference between its
//! recorded tree and the current tree, which also works after a fetch, a crash or a loss of the
//! state.

use std::collections::{HashMap, HashSet};

use git2::Oid;
use rayon::prelude::*;

use crate::error::{Context, Error, Result};
use crate::format::{Segment, SegmentCodec};
use crate::repository::Repository;
use crate::state::{LineIdReplacement, Queue, SegmentLocation};
use crate::store::{
    ARCHIVE_REF, Difference, History, PackWriter, format_outbox_ref, format_tip_ref,
};

/// The number of headers that are held in memory at a time.
const HEADER_BATCH_SIZE: usize = 1024;

impl Repository {
    /// Adds `segments` to the archive, except forgotten segments. Their blobs must be in `pack` or
    /// in the store.
    pub fn archive_segments(&self, pack: PackWriter, segments: &[Segment]) -> Result<()> {
        self.update_archive(pack, segments, &[], &[])
    }

    /// Replaces `removed` with `added` in one commit. `replacements` are the line ids that the commit
    /// changes, and are applied to the synced files and the cursors.
    pub fn update_archive(
        &self,
        pack: PackWriter,
        added: &[Segment],
        removed: &[Segment],
        replacements: &[LineIdReplacement],
    ) -> Result<()> {
        let mut edits: Vec<_> =
            removed.iter().map(|segment| (segment.format_archive_path(), None)).collect();
        for segment in added {
            if !self.state.is_segment_forgotten(segment)? {
                edits.push((segment.format_archive_path(), Some(segment.id)));
            }
        }
        if edits.is_empty() {
            return Ok(());
        }
        let (base, base_tree) = self.get_cataloged_archive()?;
        // The archive keeps no commit history, because nothing reads its earlier trees.
        let commit = self.store.write_commit(pack, base, History::Dropped, &edits)?;
        if !removed.is_empty() {
            self.replacement_journal.write_entry(commit, replacements)?;
        }
        self.store.set_reference(ARCHIVE_REF, Some(commit))?;
        self.synced.replace_line_ids(replacements)?;
        let tree = self.store.get_commit_tree(Some(commit))?;
        let difference = self.store.compare_trees(base_tree, tree)?;
        self.state.run_transaction(|| {
            self.apply_difference(
                SegmentLocation::Archive,
                &SegmentCodec::default(),
                tree,
                &difference,
                added,
            )?;
            self.state.replace_line_ids(replacements)
        })?;
        if !removed.is_empty() {
            self.replacement_journal.remove_entry()?;
        }
        Ok(())
    }

    /// Returns the archive's commit and tree. Fails if the catalog is behind them, because another
    /// commit would hide that incomplete update from the recovery of the next run.
    pub(super) fn get_cataloged_archive(&self) -> Result<(Option<Oid>, Option<Oid>)> {
        let commit = self.store.get_reference(ARCHIVE_REF)?;
        let tree = self.store.get_commit_tree(commit)?;
        if self.state.get_tree(SegmentLocation::Archive)? != tree {
            return Err(Error::retry("an earlier update of the archive is incomplete")
                .hint("fix the other errors of this run, then run again"));
        }
        Ok((commit, tree))
    }

    /// Drops every unsent commit, so that new commits are built from the current archive.
    pub fn drop_outboxes(&self) -> Result<()> {
        for (reference, commit) in self.store.list_references()? {
            if let Some(remote) = reference.strip_prefix(&format_outbox_ref(""))
                && self.store.get_reference(&format_tip_ref(remote))? != Some(commit)
            {
                self.store.set_reference(&reference, None)?;
            }
        }
        Ok(())
    }

    /// Updates the catalog to the archive's current tree.
    pub fn update_archive_catalog(&self) -> Result<()> {
        let new = self.store.get_commit_tree(self.store.get_reference(ARCHIVE_REF)?)?;
        let old = self.state.get_tree(SegmentLocation::Archive)?;
        if old == new {
            return Ok(());
        }
        if let Some(tree) = new {
            self.store.read_descriptor(tree).context(|| format!("cannot use {}", self.store))?;
        }
        let forgotten = HashSet::<String>::from_iter(
            self.state.list_forgotten_segments(SegmentLocation::Archive)?,
        );
        let removes_only_forgotten =
            |change: &Difference| change.removed.iter().all(|(path, _)| forgotten.contains(path));
        let incremental_difference =
            self.store.compare_trees(old, new).ok().filter(removes_only_forgotten);
        let difference = match incremental_difference {
            Some(difference) => difference,
            // The store was deleted or rolled back, so the file cursors are past lines that `new`
            // does not contain.
            None => self.state.clear_tables().and_then(|()| self.store.compare_trees(None, new))?,
        };
        self.state.run_transaction(|| {
            self.apply_difference(
                SegmentLocation::Archive,
                &SegmentCodec::default(),
                new,
                &difference,
                &[],
            )
        })
    }

    /// Returns the last commit in the outbox of `remote`, or its tip if it has no outbox.
    pub fn get_remote_head(&self, remote: &str) -> Result<Option<Oid>> {
        Ok(self
            .store
            .get_reference(&format_outbox_ref(remote))?
            .or(self.store.get_reference(&format_tip_ref(remote))?))
    }

    /// Returns whether `remote` has unsent commits.
    pub fn has_outbox(&self, remote: &str) -> Result<bool> {
        let Some(outbox) = self.store.get_reference(&format_outbox_ref(remote))? else {
            return Ok(false);
        };
        Ok(self.store.get_reference(&format_tip_ref(remote))? != Some(outbox))
    }

    /// Updates the catalog of `remote` to its head. The segments in `known_segments` are not read
    /// again.
    pub fn catalog_remote(
        &self,
        remote: &str,
        known_segments: &[Segment],
        codec: impl FnOnce() -> Result<SegmentCodec>,
    ) -> Result<()> {
        let location = SegmentLocation::Remote(remote);
        let old = self.state.get_tree(location)?;
        let new = self.store.get_commit_tree(self.get_remote_head(remote)?)?;
        if old == new {
            return Ok(());
        }
        let codec = codec()?;
        let difference = match self.store.compare_trees(old, new) {
            Err(_) if old.is_some_and(|old| !self.store.has_object(old)) => {
                self.state.clear_tables()?;
                self.update_archive_catalog()?;
                self.store.compare_trees(None, new)
            }
            compared => compared,
        };
        let difference = difference?;
        self.state.run_transaction(|| {
            self.apply_difference(location, &codec, new, &difference, known_segments)
        })
    }

    /// Applies `difference` to the catalog of `location`. The caller has begun a transaction.
    fn apply_difference(
        &self,
        location: SegmentLocation,
        codec: &SegmentCodec,
        tree: Option<Oid>,
        difference: &Difference,
        known_segments: &[Segment],
    ) -> Result<()> {
        let Self { store, state, .. } = self;
        let known_segments: HashMap<Oid, &Segment> =
            known_segments.iter().map(|segment| (segment.id, segment)).collect();
        let add_to_catalog = |path: &str, segment: &Segment| {
            state.add_segment(location, path, segment)?;
            let stream = &segment.header.stream;
            let line = segment.header.start.line;
            match location {
                SegmentLocation::Archive => state.enqueue_for_subscribers(stream, line),
                SegmentLocation::Remote(_) if known_segments.contains_key(&segment.id) => Ok(()),
                SegmentLocation::Remote(remote) => {
                    state.enqueue_stream(Queue::Merge(remote), stream, line)
                }
            }
        };
        for (path, _) in &difference.removed {
            if let Some(removed_header) = state.get_header(location, path)?
                && let SegmentLocation::Remote(remote) = location
            {
                state.enqueue_stream(
                    Queue::Publish(remote),
                    &removed_header.stream,
                    removed_header.start.line,
                )?;
            }
            state.remove_segment(location, path)?;
        }
        let mut unread_files = Vec::new();
        for (path, id) in difference.added.iter().filter(|(path, _)| codec.is_segment_path(path)) {
            match known_segments.get(id) {
                Some(segment) => add_to_catalog(path, segment)?,
                None => unread_files.push((path, *id)),
            }
        }
        for files in unread_files.chunks(HEADER_BATCH_SIZE) {
            let results: Vec<_> =
                files.par_iter().map(|(_, id)| store.read_segment(codec, *id)).collect();
            for ((path, _), segment) in files.iter().zip(results) {
                match segment {
                    Ok(segment) => add_to_catalog(path, &segment)?,
                    Err(cause) => state.add_damaged(location, path, &cause)?,
                }
            }
        }
        if !difference.removed.is_empty() {
            state.drop_forgotten()?;
        }
        state.set_tree(location, tree)
    }
}
