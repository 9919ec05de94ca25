//! Adds tombstones to the archive, and keeps a backup of them in the state directory.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::{fs, io};

use super::Workspace;
use super::forgotten_memory::extend_to_local_memory;
use crate::disk;
use crate::error::{Context, Result};
use crate::format::Tombstone;
use crate::mode::Mode;

const BACKUP_FILE: &str = "tombstones.json";

/// Commits `tombstones` to the archive and removes the segments that they match.
pub fn add_tombstones(workspace: &Workspace, tombstones: &[Tombstone]) -> Result<()> {
    archive_tombstones(workspace, tombstones)?;
    apply_tombstones(workspace)?;
    workspace.back_up_tombstones()
}

/// Removes the segments that the archive's tombstones match.
pub fn apply_tombstones(workspace: &Workspace) -> Result<()> {
    archive_tombstones(workspace, &extend_to_local_memory(workspace)?)?;
    workspace.repository.apply_tombstones()
}

fn archive_tombstones(workspace: &Workspace, tombstones: &[Tombstone]) -> Result<()> {
    let repository = &workspace.repository;
    let known = repository.state().list_tombstones()?;
    let pack = repository.store().create_pack_writer();
    let mut segments = Vec::new();
    for tombstone in tombstones.iter().filter(|tombstone| !known.contains(tombstone)) {
        let mut header = workspace.machine.build_empty_header(tombstone.derive_stream());
        header.tombstone = Some(Box::new(tombstone.clone()));
        let line_ids = vec![Tombstone::derive_line_id(tombstone.purge)];
        segments.push(pack.add_segment(header, line_ids, b"")?);
    }
    repository.archive_segments(pack, &segments)
}

impl Workspace<'_> {
    /// Saves the archive's tombstones outside the store, unless the backup is already complete.
    pub fn back_up_tombstones(&self) -> Result<()> {
        let archived_tombstones = self.repository.state().list_tombstones()?;
        if self.repository.mode() == Mode::Dry || archived_tombstones.is_empty() {
            return Ok(());
        }
        // Tombstones are never removed from the backup, because the archive may have lost some of
        // its tombstones.
        let mut tombstones = BTreeSet::from_iter(self.read_backup()?);
        let old_count = tombstones.len();
        tombstones.extend(archived_tombstones);
        if tombstones.len() == old_count {
            return Ok(());
        }
        let path = self.get_backup_path();
        disk::write_atomically(&path, &serde_json::to_vec(&tombstones)?)
            .context(|| format!("cannot write {}", path.display()))
    }

    /// Adds the tombstones that were lost with the store. Without them, the agents' files of
    /// forgotten sessions would be archived and sent again.
    pub fn restore_tombstones(&self) -> Result<()> {
        let mut lost_tombstones = self.read_backup()?;
        if lost_tombstones.is_empty() {
            return Ok(());
        }
        let get_key = |tombstone: &Tombstone| (tombstone.derive_stream(), tombstone.purge);
        let archived_keys: HashSet<_> =
            self.repository.state().list_tombstones()?.iter().map(get_key).collect();
        lost_tombstones.retain(|tombstone| !archived_keys.contains(&get_key(tombstone)));
        lost_tombstones.dedup_by_key(|tombstone| get_key(tombstone));
        if lost_tombstones.is_empty() {
            return Ok(());
        }
        // The backup does not record through which manifest a tombstone was received.
        let has_other_manifests = !self.config.context.records.others.is_empty();
        for tombstone in &mut lost_tombstones {
            tombstone.is_private |= has_other_manifests;
        }
        add_tombstones(self, &lost_tombstones)
    }

    /// Returns the tombstones in the backup. A missing or corrupt file counts as empty, and the
    /// next backup replaces it.
    fn read_backup(&self) -> Result<Vec<Tombstone>> {
        let path = self.get_backup_path();
        match fs::read(&path) {
            Ok(bytes) => Ok(serde_json::from_slice(&bytes).unwrap_or_default()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            Err(error) => Err(error).context(|| format!("cannot read {}", path.display())),
        }
    }

    fn get_backup_path(&self) -> PathBuf {
        self.env.get_state_directory().join(BACKUP_FILE)
    }
}
