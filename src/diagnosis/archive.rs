//! Validates the archive, and compares the archive with the state and the database of synced files.

use std::collections::{HashMap, HashSet};

use git2::Oid;

use super::segments::{Inventory, TreeFiles, find_reachable_positions, parse_and_validate_segment};
use super::{Damage, Fault};
use crate::agents::{Entry, FileKind};
use crate::error::{Context, Result};
use crate::format::{Segment, SegmentCodec, Stream, Versions};
use crate::repository::Repository;
use crate::state::{SegmentLocation, State, SyncedDocument};
use crate::store::{ARCHIVE_REF, Store, format_outbox_ref, format_tip_ref};
use crate::workspace::{AgentInstance, Workspace};

/// The actual content of the archive, independent of the state.
#[derive(Default)]
pub struct ArchiveScan {
    pub inventory: Inventory,
    /// The segments that the catalog lists, but that are corrupt or missing in the archive.
    pub unavailable_segments: Vec<Segment>,
    pub damage: Vec<Damage>,
    /// Whether the archive's tree could be read. If not, removed segments cannot be detected.
    is_tree_readable: bool,
}

/// Reads every segment of the archive, and detects damage to the store and the state.
pub fn scan_archive(workspace: &Workspace) -> Result<ArchiveScan> {
    let Workspace { instances, env, .. } = workspace;
    let store = workspace.repository.store();
    let store_path = Repository::get_store_path(env);
    let mut damage = Vec::new();
    let listed = list_segment_files(workspace);
    let is_tree_readable = listed.is_ok();
    let (tree, files) = match listed {
        Ok(listing) => listing,
        Err(cause) => {
            damage.push(Damage::new(Fault::Store, store_path.display(), cause));
            (None, Vec::new())
        }
    };
    if let Some(tree) = tree {
        // A newer format is an error and not damage, so that `repair_archive` does not rewrite the
        // store.
        store.read_descriptor(tree).context(|| format!("cannot use {}", store_path.display()))?;
    }
    let parse_segment = |id, bytes: &[u8]| parse_and_validate_segment(instances, id, bytes);
    let inventory = Inventory::read(store, files, workspace.progress, parse_segment);
    for (pack, cause) in
        store.find_damaged_packs(&store_path, |id| inventory.blobs.contains(&id))?
    {
        damage.push(Damage::new(Fault::Store, pack.display(), cause));
    }
    for remote in &workspace.config.remotes {
        if let Err(cause) = check_remote_references(workspace, &remote.storage_name) {
            damage.push(Damage::new(Fault::Store, store_path.display(), cause));
        }
    }

    let mut unavailable_segments = Vec::new();
    let problem = check_state(workspace, tree, &inventory, &mut unavailable_segments);
    let problem = problem.unwrap_or(Some("the state database cannot be read"));
    if let Some(problem) = problem {
        damage.push(Damage::new(Fault::State, env.get_state_directory().display(), problem));
    }

    let segments_by_id: HashMap<Oid, &Segment> =
        unavailable_segments.iter().map(|segment| (segment.id, segment)).collect();
    for (path, id, cause) in &inventory.corrupt {
        damage.push(match segments_by_id.get(id) {
            Some(segment) => {
                Damage::from_header(Fault::Segment, &segment.header, format!("{path}: {cause}"))
            }
            None => Damage::new(Fault::Segment, path, cause),
        });
    }
    Ok(ArchiveScan { inventory, unavailable_segments, damage, is_tree_readable })
}

impl ArchiveScan {
    /// Adds the valid segments to the empty `state`, and removes the forgotten segments from
    /// `unavailable_segments`.
    pub fn catalog_valid_segments(&mut self, state: &State) -> Result<()> {
        let add_segment = |segment: &Segment| {
            state.add_segment(SegmentLocation::Archive, &segment.format_archive_path(), segment)
        };
        state.run_transaction(|| self.inventory.list_segments().try_for_each(add_segment))?;
        for segment in std::mem::take(&mut self.unavailable_segments) {
            if !state.is_segment_forgotten(&segment)? {
                self.unavailable_segments.push(segment);
            }
        }
        Ok(())
    }

    /// Returns a `Damage` for each cataloged segment that is missing from the archive's tree.
    pub fn find_dropped_segments(&self) -> impl Iterator<Item = Damage> {
        let is_removed = |segment: &&Segment| {
            self.is_tree_readable && !self.inventory.blobs.contains(&segment.id)
        };
        self.unavailable_segments.iter().filter(is_removed).map(|segment| {
            Damage::from_header(
                Fault::Missing,
                &segment.header,
                format!("{} is missing from the archive", segment.format_plain_path()),
            )
        })
    }
}

/// Returns the archive's tree id and segment files. Fails if any other file is unreadable.
fn list_segment_files(workspace: &Workspace) -> Result<(Option<Oid>, TreeFiles)> {
    let store = workspace.repository.store();
    let tree = store.get_commit_tree(get_reference(workspace, ARCHIVE_REF)?)?;
    let (segments, others): (Vec<_>, Vec<_>) = store
        .compare_trees(None, tree)?
        .added
        .into_iter()
        .partition(|(path, _)| SegmentCodec::default().is_segment_path(path));
    for (_, id) in others {
        store.read_object(id)?;
    }
    Ok((tree, segments))
}

/// Returns the reference `name` from the temporary store. That store omits corrupt references, so
/// the real store is read first to report them.
fn get_reference(workspace: &Workspace, name: &str) -> Result<Option<Oid>> {
    let store_path = Repository::get_store_path(workspace.env);
    if store_path.exists() {
        Store::open(&store_path)?.get_reference(name)?;
    }
    workspace.repository.store().get_reference(name)
}

fn check_remote_references(workspace: &Workspace, remote: &str) -> Result<()> {
    let store = workspace.repository.store();
    for name in [format_tip_ref(remote), format_outbox_ref(remote)] {
        let files = store
            .compare_trees(None, store.get_commit_tree(get_reference(workspace, &name)?)?)?
            .added;
        for (_, id) in files {
            store.get_object_size(id)?;
        }
    }
    Ok(())
}

/// Returns the problem with the state, if any, and appends the cataloged segments that are corrupt
/// or missing to `unavailable_segments`.
fn check_state(
    workspace: &Workspace,
    tree: Option<Oid>,
    inventory: &Inventory,
    unavailable_segments: &mut Vec<Segment>,
) -> Result<Option<&'static str>> {
    let state = workspace.repository.state();
    state.check_integrity()?;
    let Some(cataloged_tree) = state.get_tree(SegmentLocation::Archive)? else {
        return Ok(tree.map(|_| "the state database is missing"));
    };
    let mut matching_ids = HashSet::new();
    let mut is_inconsistent = false;
    for agent in state.list_agents()? {
        for activity in state.list_stream_activity(&agent, None)? {
            let actual: HashMap<Oid, &Segment> = inventory
                .get_stream_segments(&activity.stream)
                .iter()
                .map(|actual| (actual.id, actual))
                .collect();
            for listed in state.list_segments(SegmentLocation::Archive, &activity.stream, 0)? {
                match actual.get(&listed.id) {
                    Some(actual)
                        if actual.line_ids == listed.line_ids
                            && actual.get_end_position() == listed.get_end_position() =>
                    {
                        matching_ids.insert(listed.id);
                    }
                    Some(_) => is_inconsistent = true,
                    None => unavailable_segments.push(listed),
                }
            }
        }
    }
    // A catalog of an older tree is not damage: a crash or a concurrent run leaves such a catalog.
    is_inconsistent |= Some(cataloged_tree) == tree
        && inventory.list_segments().any(|actual| !matching_ids.contains(&actual.id));
    Ok(is_inconsistent.then_some("the segment catalog is inconsistent with the archive"))
}

/// Returns a `Damage` for each file of `instance` whose synced content is missing from the archive.
pub fn find_lost_files(
    workspace: &Workspace,
    instance: &AgentInstance,
    inventory: &Inventory,
) -> Result<Vec<Damage>> {
    let synced = workspace.repository.synced();
    let state = workspace.repository.state();
    let mut damage = Vec::new();
    for (group_id, file) in synced.list_files(&instance.key)? {
        let stream = Stream { agent: instance.name.clone(), group_id, file };
        let Some(file_kind) = instance.get_file_kind(&stream.file) else { continue };
        // A shared log's lines are stored with their sessions, and may have been forgotten with
        // those sessions.
        if file_kind == FileKind::SharedLog || !state.list_tombstones_for(&stream)?.is_empty() {
            continue;
        }
        let mut report_missing = |session: &str, detail: String| {
            let file = Entry::format_path("", Some(session), &stream.file);
            damage.push(Damage::new(Fault::Missing, format!("{} {file}", instance.name), detail));
        };
        if file_kind.is_document() {
            let segments = state.list_versions(&stream, file_kind)?;
            let versions = Versions::new(&segments);
            for SyncedDocument { session, base, .. } in
                synced.query_records(&instance.key, &stream)?
            {
                if base.iter().any(|id| versions.find_parts(*id).is_none()) {
                    report_missing(
                        &session,
                        "the archive lacks the version that this machine synced".to_owned(),
                    );
                }
            }
        } else {
            let logs = synced.list_logs(&instance.key, &stream)?;
            let reached = find_reachable_positions(
                inventory.get_stream_segments(&stream),
                logs.iter().map(|log| log.position),
            );
            for log in logs.iter().filter(|log| !reached.contains(&log.position)) {
                let record_count = log.position.line;
                report_missing(
                    &log.session,
                    format!(
                        "the archive lacks some of the {record_count} records that this machine synced"
                    ),
                );
            }
        }
    }
    Ok(damage)
}
