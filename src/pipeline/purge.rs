//! Removes the local objects, copies and index entries of purged sessions.

use std::fs;
use std::path::Path;
use std::time::Duration;

use crate::agents::purge_mirrors;
use crate::cache::LockedCache;
use crate::digest::compute_digest;
use crate::disk;
use crate::error::{Context, Result};
use crate::format::SessionGroupId;
use crate::mode::Mode;
use crate::repository::{PURGE_RECEIPT, Repository};
use crate::scratch::{self, remove_if_present};
use crate::store::{format_outbox_ref, format_tip_ref};
use crate::workspace::Workspace;

/// The timeout for the cache lock, which a search holds while it updates the index.
const CACHE_LOCK_TIMEOUT: Duration = Duration::from_secs(60);

/// Removes all local data of the purged sessions, unless `PURGE_RECEIPT` records that purge.
pub(super) fn purge_sessions(workspace: &Workspace) -> Result<()> {
    let repository = &workspace.repository;
    let data_directory = workspace.env.get_data_directory();
    let mut purged = repository.state().list_tombstones()?;
    purged.retain(|tombstone| tombstone.purge);
    if purged.is_empty() || repository.mode() == Mode::Dry {
        return Ok(());
    }
    let receipt_path = repository.store().get_file_path(PURGE_RECEIPT);
    let purge_digest = compute_digest([&serde_json::to_vec(&purged)?[..]]).to_string();
    if fs::read_to_string(&receipt_path).is_ok_and(|recorded| recorded == purge_digest) {
        return Ok(());
    }

    reset_unpurged_remotes(repository)?;
    repository.store().prune_objects()?;
    repository.state().vacuum_database()?;
    let group_ids: Vec<_> = purged.iter().map(|tombstone| tombstone.group_id).collect();
    // All removals are attempted. If one fails, no receipt is written and the next run retries.
    let removals = [
        remove_copies(&data_directory.join("replaced"), &group_ids),
        purge_mirrors(&data_directory, |id| {
            group_ids.contains(&SessionGroupId::from_session_id(id))
        }),
        remove_if_present(&data_directory.join("damaged.git")),
        remove_if_present(&data_directory.join("store.pending")),
        scratch::remove_abandoned(workspace.env),
        clear_cache(&workspace.env.get_cache_directory()),
    ];
    for removal in removals {
        removal.context(|| "the purge is incomplete")?;
    }
    disk::write_atomically(&receipt_path, purge_digest.as_bytes())
        .context(|| format!("cannot write {}", receipt_path.display()))
}

/// Deletes the references and the catalog of each remote that has unsent commits or tombstones. Its
/// old tip may still reach the purged objects, so the remote has to be fetched again.
fn reset_unpurged_remotes(repository: &Repository) -> Result<()> {
    let store = repository.store();
    let references = store.list_references()?;
    for name in references.iter().filter_map(|(reference, _)| reference.split('/').nth(2)) {
        let is_sent =
            repository.get_remote_head(name)? == store.get_reference(&format_tip_ref(name))?;
        if !is_sent || !repository.list_missing_tombstones(name, |_| false)?.is_empty() {
            store.set_reference(&format_outbox_ref(name), None)?;
            store.set_reference(&format_tip_ref(name), None)?;
            repository.catalog_remote(name, &[], || Ok(Default::default()))?;
        }
    }
    Ok(())
}

/// Removes the copies of `group_ids` that `restore --force` saved in `replaced_directory`, which
/// has one subdirectory for each session group.
fn remove_copies(replaced_directory: &Path, group_ids: &[SessionGroupId]) -> Result<()> {
    for group_id in group_ids {
        remove_if_present(&replaced_directory.join(group_id.to_string()))?;
    }
    Ok(())
}

/// Removes the search index from `cache_directory`. The next search rebuilds it.
fn clear_cache(cache_directory: &Path) -> Result<()> {
    let describe_failure = || format!("cannot read {}", cache_directory.display());
    if !cache_directory.try_exists().context(describe_failure)? {
        return Ok(());
    }
    LockedCache::acquire_within(cache_directory, CACHE_LOCK_TIMEOUT)?.remove_contents()
}
