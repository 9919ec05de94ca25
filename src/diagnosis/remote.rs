//! Verifies a remote by fetching into an empty store, so that local objects cannot mask missing
//! data.

use std::collections::HashSet;
use std::io::Write;

use git2::Oid;

use super::segments::{Inventory, count_missing_lines, parse_and_validate_segment};
use super::{Damage, Fault, RemoteCounts, Verification};
use crate::error::{Error, ErrorKind, Result};
use crate::format::{SegmentCodec, Stream, Tombstone, remove_superseded_on_any_machine};
use crate::manifest::Remote;
use crate::progress::ProgressWriter;
use crate::publishing::Publisher;
use crate::remote::{
    create_unrelated_history_error, has_only_starter_files, load_codec, rewrite_commit,
};
use crate::scratch::ScratchDirectory;
use crate::state::SegmentLocation;
use crate::store::{History, Store, format_outbox_ref, format_tip_ref};
use crate::transport::{Endpoint, PushResult};
use crate::workspace::{ExclusionResult, RemoteFilter, Workspace};

/// The complete content of one remote, in a temporary store.
pub struct FetchedRemote<'a> {
    remote: &'a Remote,
    store: Store,
    tip: Option<Oid>,
    inventory: Inventory,
    _scratch: ScratchDirectory,
}

impl<'a> FetchedRemote<'a> {
    /// Fetches `remote`, compares its segments with `archive`, and adds the results to
    /// `verification`. Returns `None` if the remote is too damaged to be fetched.
    pub fn fetch_and_verify(
        workspace: &mut Workspace,
        remote: &'a Remote,
        archive: &Inventory,
        verification: &mut Verification,
    ) -> Result<Option<Self>> {
        let mut report_damage = |damage| {
            verification.damage.insert(Damage { remote: Some(remote.name.clone()), ..damage });
        };
        let _scratch = ScratchDirectory::create(workspace.env)?;
        let progress = workspace.progress;
        let store_path = _scratch.get_path().join("remote.git");
        let mut store = Store::open(&store_path)?;
        let connection = Endpoint::new(remote, workspace.env)?.connect_to_fetch()?;
        let tip = connection.get_refs().get(&remote.format_branch_ref()).copied();
        progress.start_bytes("fetching", 0);
        let download = |tip| {
            store.receive_pack(|writer: &mut dyn Write| {
                connection.download_pack(tip, &[], &mut ProgressWriter { out: writer, progress })
            })
        };
        let listed = tip.map(download).transpose().and_then(|_| {
            let tree = store.get_commit_tree(tip)?;
            store.list_commits_between(None, tip)?;
            Ok((tree, store.compare_trees(None, tree)?.added))
        });
        let (tree, mut files) = match listed {
            Err(cause) if cause.kind == ErrorKind::Retry => return Err(cause),
            Err(cause) => {
                report_damage(Damage::new(
                    Fault::Store,
                    &remote.url,
                    format!("the remote cannot be fetched completely: {cause}"),
                ));
                return Ok(None);
            }
            Ok(listed) => listed,
        };
        if let Some((tree, commit)) = tree.zip(tip)
            && !has_only_starter_files(&store, commit)?
        {
            store.read_descriptor(tree)?.ok_or_else(create_unrelated_history_error)?;
        }

        // The encryption keys must also be read from the fetched store.
        store.set_reference(&format_tip_ref(&remote.storage_name), tip)?;
        workspace.repository.swap_store(&mut store);
        let codec = load_codec(workspace, remote);
        workspace.repository.swap_store(&mut store);
        let codec = codec?;

        files.retain(|(path, _)| codec.is_segment_path(path));
        let instances = &workspace.instances;
        let parse_segment =
            |id, blob: &[u8]| parse_and_validate_segment(instances, id, &codec.decode_blob(blob)?);
        let inventory = Inventory::read(&store, files, progress, parse_segment);
        for (_, cause) in
            store.find_damaged_packs(&store_path, |id| inventory.blobs.contains(&id))?
        {
            report_damage(Damage::new(Fault::Store, &remote.url, cause));
        }
        for (path, _, cause) in &inventory.corrupt {
            report_damage(Damage::new(Fault::Segment, path, cause));
        }
        for gap in inventory.find_gaps(&workspace.instances) {
            report_damage(gap);
        }

        let counts =
            compare_with_remote(workspace, remote, &inventory, archive, &mut report_damage)?;
        verification.remotes.push(counts);
        Ok(Some(Self { remote, store, tip, inventory, _scratch }))
    }

    /// Removes the corrupt segments from the remote's tree, so that any machine that has their
    /// lines pushes those lines again. The segments remain in the remote's git history.
    pub fn remove_corrupt_segments(&self, workspace: &Workspace) -> Result<()> {
        let Self { remote, store, tip, inventory, .. } = self;
        let edits: Vec<_> =
            inventory.corrupt.iter().map(|(path, ..)| (path.clone(), None)).collect();
        if edits.is_empty() {
            return Ok(());
        }
        let commit = store.create_commit(
            store.create_pack_writer(),
            &format_outbox_ref(&remote.storage_name),
            *tip,
            History::Continued,
            &edits,
        )?;
        let commit = rewrite_commit(store, workspace.env, remote, commit, *tip)?;
        let trees = store
            .compare_trees(store.get_commit_tree(*tip)?, store.get_commit_tree(Some(commit))?)?
            .trees;
        let objects = Vec::from_iter(trees.into_iter().chain([commit]).collect::<HashSet<_>>());
        let endpoint = Endpoint::new(remote, workspace.env)?;
        match endpoint.push(&remote.format_branch_ref(), *tip, commit, &mut |writer| {
            store.write_pack(&objects, writer)
        })? {
            PushResult::Accepted => Ok(()),
            PushResult::NonFastForward => Err(Error::retry(format!(
                "push to {} was rejected as non-fast-forward",
                remote.format_branch_ref()
            ))
            .hint("run `chronicle verify --repair` again")),
        }
    }
}

/// Calls `report_damage` for each file whose lines are missing from `remote`, and counts the files
/// that are intentionally unpublished.
fn compare_with_remote(
    workspace: &Workspace,
    remote: &Remote,
    remote_inventory: &Inventory,
    archive: &Inventory,
    report_damage: &mut dyn FnMut(Damage),
) -> Result<RemoteCounts> {
    let state = workspace.repository.state();
    // The remote may have tombstones that this machine has not fetched yet.
    for tombstone in remote_inventory
        .list_segments()
        .filter(|segment| Tombstone::from_segment(segment).is_some())
    {
        state.add_segment(SegmentLocation::Archive, &tombstone.format_plain_path(), tombstone)?;
    }
    let mut counts = RemoteCounts {
        name: remote.name.clone(),
        segments: remote_inventory.list_segments().count(),
        redacted: remote_inventory
            .list_segments()
            .fold(0, |sum, segment| sum.saturating_add(segment.header.redacted)),
        ..RemoteCounts::default()
    };
    let location = SegmentLocation::Remote(&remote.storage_name);
    if !remote.filter.is_empty() {
        // The filter depends on which session groups the remote has.
        state.run_transaction(|| {
            let mut segments = remote_inventory.list_segments();
            segments.try_for_each(|segment| {
                state.add_segment(location, &segment.format_plain_path(), segment)
            })
        })?;
    }
    let mut filter = RemoteFilter::new(workspace, remote)?;
    let mut incomplete_files = Vec::new();
    for (stream, segments) in &archive.valid {
        // A missing tombstone is not damage: a run pushes only the tombstones that the remote
        // requires.
        if stream.agent == Tombstone::AGENT {
            continue;
        }
        let mut current = Vec::new();
        for segment in segments {
            if !state.is_segment_forgotten(segment)? {
                current.push(segment.clone());
            }
        }
        remove_superseded_on_any_machine(&mut current, 0);
        workspace.remove_separate_memory(&mut current);
        let remote_segments = remote_inventory.get_stream_segments(stream);
        let Some(last) = segments.last() else { continue };
        if count_missing_lines(&current, remote_segments) == 0 {
            continue;
        }
        let result = filter.retain_accepted(&mut current)?;
        let missing_count = count_missing_lines(&current, remote_segments);
        if matches!(result, ExclusionResult::Unknown(_)) {
            counts.held_back += 1;
        } else if missing_count == 0
            || is_group_unrecognized(workspace, remote, &mut filter, stream)?
            || workspace.find_foreign_manifest(remote, stream)?.is_some()
        {
            counts.excluded += 1;
        } else {
            incomplete_files.push((&last.header, missing_count));
        }
    }
    let mut publisher = Publisher::new(workspace, remote, SegmentCodec::default());
    for group_files in incomplete_files.chunk_by(|(left, _), (right, _)| {
        (&left.stream.agent, left.stream.group_id) == (&right.stream.agent, right.stream.group_id)
    }) {
        let mut is_blocked = false;
        for (last, _) in group_files {
            is_blocked |= publisher
                .find_blocking_secret(archive.get_stream_segments(&last.stream))?
                .is_some();
        }
        if is_blocked {
            counts.held_back += group_files.len();
            continue;
        }
        for (last, missing_count) in group_files {
            report_damage(Damage::from_header(
                Fault::Missing,
                last,
                format!("the remote lacks {missing_count} of the archived lines"),
            ));
        }
    }
    Ok(counts)
}

/// Returns whether a run withholds the session group of `stream` because of the remote that it came
/// from.
fn is_group_unrecognized(
    workspace: &Workspace,
    remote: &Remote,
    filter: &mut RemoteFilter,
    stream: &Stream,
) -> Result<bool> {
    if remote.filter.is_empty() {
        return Ok(false);
    }
    let repository = &workspace.repository;
    let location = SegmentLocation::Remote(&remote.storage_name);
    let mut segments = Vec::new();
    for activity in repository.state().list_stream_activity(&stream.agent, Some(stream.group_id))? {
        let mut missing = repository.find_missing_segments(
            SegmentLocation::Archive,
            location,
            &activity.stream,
            0,
        )?;
        filter.retain_accepted(&mut missing)?;
        segments.extend(missing);
    }
    filter.is_unrecognized(&segments)
}
