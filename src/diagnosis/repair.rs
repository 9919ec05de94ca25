//! Repairs damage from another copy of the data: the rest of the store, the agents' files or a
//! remote.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use git2::{ObjectType, Oid};

use super::archive::ArchiveScan;
use super::remote::FetchedRemote;
use super::segments::{count_missing_lines, parse_and_validate_segment};
use super::verify::verify_with_visitor;
use super::{Damage, Fault, Repair, Verification};
use crate::error::{Context, Result};
use crate::format::{LineId, Segment, Stream};
use crate::manifest::{Config, Environment, Remote};
use crate::outcome::Outcome;
use crate::pipeline::{archive_local_files, run_all_stages};
use crate::progress::Progress;
use crate::repository::Repository;
use crate::state::{SegmentLocation, State, SyncedFiles};
use crate::store::{ARCHIVE_REF, History, Store};
use crate::workspace::{AgentInstance, Workspace};

/// The directory, next to the store, in which the replacement store is built.
const TEMP_STORE_NAME: &str = "repaired.git";
/// The directory, next to the store, that keeps the damaged store while history is missing.
const QUARANTINE_NAME: &str = "damaged.git";

/// Verifies the history, repairs the damage on this machine and on `remotes`, and verifies again.
pub fn repair_archive(
    config: &Config,
    env: &Environment,
    remotes: &[&Remote],
    progress: &dyn Progress,
) -> Result<Repair> {
    let lock = Repository::acquire_lock(env)?;
    let quarantine_path = env.get_data_directory().join(QUARANTINE_NAME);
    let remove_corrupt_segments =
        |workspace: &Workspace, fetched: &FetchedRemote| fetched.remove_corrupt_segments(workspace);
    let run_verification =
        || verify_with_visitor(config, env, remotes, progress, remove_corrupt_segments);
    let (mut before, mut archive_scan) = run_verification()?;
    if before.damage.iter().any(|damage| damage.fault == Fault::Record) {
        SyncedFiles::delete_database(&env.get_data_directory());
        // The unreadable database prevented the detection of any other damage.
        let database_damage = before.damage;
        (before, archive_scan) = run_verification()?;
        before.damage.extend(database_damage);
    }
    if before.damage.iter().all(|damage| damage.fault == Fault::Edited) {
        progress.finish_operation();
        let kept = quarantine_path.exists().then_some(quarantine_path);
        return Ok(Repair { found: before.damage.clone(), now: before, kept });
    }

    let is_rebuilt = has_loss(&before);
    let redacted_copies = if is_rebuilt {
        rebuild_store(config, env, &archive_scan, &quarantine_path, progress)?
    } else {
        Vec::new()
    };
    State::delete_database(&env.get_state_directory());
    let workspace = Workspace::from_repository(
        config,
        env,
        Repository::open_locked(env, lock.try_clone()?)?,
        progress,
    );
    let mut outcome = Outcome::default();
    let rerun_result = rerun_stages(&workspace, redacted_copies, &mut outcome);
    drop(workspace);

    let (mut now, repaired) = verify_with_visitor(config, env, remotes, progress, |_, _| Ok(()))?;
    progress.finish_operation();
    now.damage.extend(find_remaining_damage(&archive_scan, &repaired));
    now.failures.extend(outcome.failures.into_iter().chain(rerun_result.err()));
    if is_rebuilt && !has_loss(&now) && quarantine_path.exists() {
        fs::remove_dir_all(&quarantine_path)
            .context(|| format!("cannot remove {}", quarantine_path.display()))?;
    }
    Ok(Repair {
        found: before.damage,
        now,
        kept: quarantine_path.exists().then_some(quarantine_path),
    })
}

fn has_loss(verification: &Verification) -> bool {
    verification.damage.iter().any(|damage| damage.remote.is_none() && damage.fault.is_loss())
}

/// Replaces the damaged store with a store of all valid segments, and moves the damaged store to
/// `quarantine_path`.
///
/// Returns the redacted copies that were created for remotes. They are not archived yet, because
/// their originals may still be recovered.
fn rebuild_store(
    config: &Config,
    env: &Environment,
    archive_scan: &ArchiveScan,
    quarantine_path: &Path,
    progress: &dyn Progress,
) -> Result<Vec<Segment>> {
    let store_path = Repository::get_store_path(env);
    let temp_path = env.get_data_directory().join(TEMP_STORE_NAME);
    // After a crash, `temp_path` holds either an incomplete new store or the complete old store.
    Store::move_to_quarantine(&temp_path, quarantine_path)?;
    let store = Store::open(&temp_path)?;
    let instances = AgentInstance::list_enabled(config, env);
    let pack = store.create_pack_writer();
    let salvaged = Mutex::new(BTreeMap::new());
    progress.start_bytes("salvaging", 0);
    let salvage_object = |bytes: &[u8]| {
        progress.add_completed(bytes.len() as u64);
        if let Ok(segment) = parse_and_validate_segment(&instances, Oid::ZERO_SHA1, bytes) {
            let id = pack.add(ObjectType::Blob, bytes)?;
            let mut salvaged = salvaged.lock().unwrap_or_else(PoisonError::into_inner);
            salvaged.insert(id, Segment { id, ..segment });
        }
        Ok(())
    };
    Store::salvage_objects(&store_path, salvage_object)?;
    Store::salvage_objects(quarantine_path, salvage_object)?;

    let unavailable_ids: HashSet<Oid> =
        archive_scan.unavailable_segments.iter().map(|segment| segment.id).collect();
    let mut salvaged = salvaged.into_inner().unwrap_or_else(PoisonError::into_inner);
    for known in archive_scan.inventory.list_segments().chain(&archive_scan.unavailable_segments) {
        if let Some(segment) = salvaged.get_mut(&known.id) {
            segment.annotations = known.annotations;
        }
    }
    let salvaged = salvaged.into_values();
    let (mut archived, orphans): (Vec<_>, Vec<_>) = salvaged.partition(|segment| {
        archive_scan.inventory.blobs.contains(&segment.id) || unavailable_ids.contains(&segment.id)
    });
    let (redacted_copies, mut orphans): (Vec<_>, Vec<_>) =
        orphans.into_iter().partition(|orphan| orphan.header.redacted > 0);
    let mut ids_by_stream = BTreeMap::<&Stream, Vec<LineId>>::new();
    for segment in &archived {
        ids_by_stream.entry(&segment.header.stream).or_default().extend(&segment.line_ids);
    }
    // An orphan with the origin id of an archived segment is a copy of that segment from before it
    // was relabelled.
    let get_origin =
        |segment: &Segment| (segment.header.stream.clone(), segment.header.derive_origin_id());
    let origins: HashSet<_> = archived.iter().map(get_origin).collect();
    orphans.retain(|orphan| !origins.contains(&get_origin(orphan)));
    let orphans = filter_segments_with_new_lines(orphans, |stream| {
        Ok(ids_by_stream.get(stream).cloned().unwrap_or_default())
    })?;
    archived.extend(orphans);
    let edits: Vec<_> =
        archived.iter().map(|segment| (segment.format_archive_path(), Some(segment.id))).collect();
    store.create_commit(pack, ARCHIVE_REF, None, History::Dropped, &edits)?;
    drop(store);

    // The state is deleted first, so that a crash cannot leave cursors past lines that the new
    // store lacks.
    State::delete_database(&env.get_state_directory());
    Store::swap_stores(&temp_path, &store_path)?;
    Store::move_to_quarantine(&temp_path, quarantine_path)?;
    Ok(redacted_copies)
}

/// Runs the stages, restoring missing lines from the agents' files first and from `redacted_copies`
/// last.
fn rerun_stages(
    workspace: &Workspace,
    redacted_copies: Vec<Segment>,
    outcome: &mut Outcome,
) -> Result<()> {
    let repository = &workspace.repository;
    repository.recover_state()?;
    workspace.restore_tombstones()?;
    // A full run would prune `redacted_copies` if a purge is pending.
    outcome.add_problems(archive_local_files(workspace)?);
    let needed = filter_segments_with_new_lines(redacted_copies, |stream| {
        let archived = repository.state().list_segments(SegmentLocation::Archive, stream, 0)?;
        Ok(archived.into_iter().flat_map(|segment| segment.line_ids).collect())
    })?;
    repository.archive_segments(repository.store().create_pack_writer(), &needed)?;
    outcome.add_problems(run_all_stages(workspace)?);
    Ok(())
}

/// Returns the `candidates` that have a line which is neither archived nor in an earlier candidate.
fn filter_segments_with_new_lines(
    mut candidates: Vec<Segment>,
    list_archived_ids: impl Fn(&Stream) -> Result<Vec<LineId>>,
) -> Result<Vec<Segment>> {
    candidates.sort_by_cached_key(|Segment { header, .. }| (header.stream.clone(), header.written));
    let mut selected = Vec::new();
    for stream in candidates.chunk_by(|left, right| left.header.stream == right.header.stream) {
        let mut line_ids: HashSet<LineId> =
            list_archived_ids(&stream[0].header.stream)?.into_iter().collect();
        for segment in stream {
            let previous_count = line_ids.len();
            line_ids.extend(&segment.line_ids);
            if line_ids.len() > previous_count {
                selected.push(segment.clone());
            }
        }
    }
    Ok(selected)
}

/// Returns a `Damage` for each segment of `damaged` whose content is missing from `repaired`.
fn find_remaining_damage(damaged: &ArchiveScan, repaired: &ArchiveScan) -> Vec<Damage> {
    let mut damage = Vec::new();
    for old in &damaged.unavailable_segments {
        let archived = repaired.inventory.get_stream_segments(&old.header.stream);
        // A document that was read again is a new version with an equal digest.
        let get_digest =
            |segment: &Segment| segment.header.version.as_ref().map(|version| version.digest);
        let is_restored = get_digest(old).is_some()
            && archived.iter().any(|new| get_digest(new) == get_digest(old));
        if let missing_count @ 1.. = count_missing_lines([old], archived)
            && !is_restored
        {
            let detail = format!(
                "no copy was found of {missing_count} of the lines in {}",
                old.format_plain_path()
            );
            damage.push(Damage::from_header(Fault::Missing, &old.header, detail));
        }
    }
    // For an uncataloged segment only the path is known, which identifies the file and the first
    // line.
    let get_path_prefix = |path: &str| path.rsplit_once('-').map(|(prefix, _)| prefix.to_owned());
    let restored_prefixes: HashSet<_> = repaired
        .inventory
        .list_segments()
        .map(|new| get_path_prefix(&new.format_plain_path()))
        .collect();
    for (path, id, _) in &damaged.inventory.corrupt {
        if !restored_prefixes.contains(&get_path_prefix(path))
            && damaged.unavailable_segments.iter().all(|old| old.id != *id)
        {
            damage.push(Damage::new(Fault::Missing, path, "no copy of the segment was found"));
        }
    }
    damage
}
