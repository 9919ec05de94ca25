//! Applies the current secret rules to the segments that the remotes already have.
//!
//! The affected streams are first replaced in ordinary commits, which can be pushed in batches. A
//! final commit without a parent then drops the history that contains the old copies.

use std::collections::HashSet;

use rayon::prelude::*;

use super::run_stages;
use crate::error::{Context, Error, Result};
use crate::format::{Segment, Stream, Tombstone, remove_superseded_on_any_machine};
use crate::manifest::{Remote, SecretAction};
use crate::outcome::{FileDiagnostic, Outcome};
use crate::pipeline::Stage;
use crate::publishing::{Outgoing, Publisher};
use crate::remote::load_codec;
use crate::state::SegmentLocation;
use crate::store::{Edit, History, format_outbox_ref, format_tip_ref};
use crate::workspace::Workspace;

/// The maximum number of attempts. A concurrent push from another machine causes another attempt.
const MAX_ATTEMPT_COUNT: usize = 4;
/// The number of session groups whose headers are in memory at a time.
const GROUP_BATCH_SIZE: usize = 1024;

/// Rewrites every remote that does not keep secrets, and returns each with the number of files that
/// were replaced on it.
pub fn rewrite_remotes<'a>(
    workspace: &Workspace<'a>,
    outcome: &mut Outcome,
) -> Result<Vec<(&'a Remote, usize)>> {
    let (skipped_remotes, remotes): (Vec<_>, Vec<_>) = workspace
        .config
        .remotes
        .iter()
        .partition(|remote| remote.secret_action == SecretAction::Keep);
    if remotes.is_empty() {
        return Err(Error::usage(
            "`secrets.action` is `keep`, so the next run would send the secrets again",
        )
        .hint("set `secrets.action: redact` in the manifest of every machine first"));
    }
    for remote in skipped_remotes {
        outcome.notices.insert(format!(
            "The remote `{}` is encrypted and keeps secrets, so it was not rewritten. To rewrite it \
             too, set `secrets.action: redact` in the manifest of every machine.",
            remote.name
        ));
    }
    let mut file_counts = Vec::from_iter(remotes.iter().map(|remote| (*remote, 0)));
    for _ in 0..MAX_ATTEMPT_COUNT {
        let stages =
            [Stage::Discover, Stage::Canonicalize, Stage::Merge, Stage::Commit, Stage::Push];
        if !try_stages(workspace, &stages, outcome)? {
            return Ok(file_counts);
        }
        let mut is_clean = true;
        for (remote, file_count) in &mut file_counts {
            let replaced_count = replace_outdated_streams(workspace, remote, outcome)
                .context(|| format!("remote `{}`", remote.name))?;
            *file_count = replaced_count.max(*file_count);
            is_clean &= replaced_count == 0;
        }
        // The next attempt pushes the replacements, and checks that nothing outdated is left.
        if is_clean && drop_histories(workspace, &remotes, outcome)? {
            return Ok(file_counts);
        }
    }
    Err(Error::retry(format!("the remotes still changed after {MAX_ATTEMPT_COUNT} attempts"))
        .hint("run this again when the other machines are idle"))
}

/// Runs `stages`, adds their problems to `outcome`, and returns whether all of them finished.
fn try_stages(workspace: &Workspace, stages: &[Stage], outcome: &mut Outcome) -> Result<bool> {
    let stage_outcome = run_stages(workspace, stages)?.outcome;
    let is_finished = stage_outcome.failures.is_empty();
    outcome.add_problems(stage_outcome);
    Ok(is_finished)
}

/// Pushes each remote's tree as a commit without a parent. Returns false if a push is rejected
/// because another machine pushed first.
fn drop_histories(
    workspace: &Workspace,
    remotes: &[&Remote],
    outcome: &mut Outcome,
) -> Result<bool> {
    let store = workspace.repository.store();
    let mut old_roots = Vec::new();
    for remote in remotes {
        let name = &remote.storage_name;
        if let Some(tip) =
            store.get_reference(&format_tip_ref(name))?.filter(|tip| !store.is_root(*tip))
        {
            store.create_commit(
                store.create_pack_writer(),
                &format_outbox_ref(name),
                Some(tip),
                History::Dropped,
                &[],
            )?;
            old_roots.push((name, store.list_commits_between(None, Some(tip))?[0]));
        }
    }
    if !try_stages(workspace, &[Stage::Push], outcome)? {
        // A rejected forced push would stay in the outbox and block every later push.
        workspace.repository.drop_outboxes()?;
        return Ok(true);
    }
    // The push stage may have signed the new root, so only the id of the old root is known.
    for (name, old_root) in old_roots {
        let tip = store.get_reference(&format_tip_ref(name))?;
        if store.list_commits_between(None, tip)?.first() == Some(&old_root) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Commits new copies of the outdated streams on `remote`, and returns the number of those streams.
fn replace_outdated_streams(
    workspace: &Workspace,
    remote: &Remote,
    outcome: &mut Outcome,
) -> Result<usize> {
    let repository = &workspace.repository;
    let streams = repository.state().list_streams(SegmentLocation::Remote(&remote.storage_name))?;
    let groups: Vec<_> = streams
        .chunk_by(|left, right| left.agent == right.agent && left.group_id == right.group_id)
        .collect();
    let mut stream_count = 0;
    workspace.progress.start_bytes("scanning", 0);
    for batch in groups.chunks(GROUP_BATCH_SIZE) {
        let mut publisher =
            Publisher::new(workspace, remote, load_codec(workspace, remote)?).with_redaction();
        let load_group = |group: &&[Stream]| {
            repository.state().list_group_segments(SegmentLocation::Archive, &group[0])
        };
        let mut archived = batch.iter().map(load_group).collect::<Result<Vec<_>>>()?;
        archived.retain(|segments| !segments.is_empty());
        publisher.scan_secrets(&archived.iter().map(Vec::as_slice).collect::<Vec<_>>())?;

        let plan = |group: &&[Stream]| plan_group(workspace, &publisher, group);
        let plans = batch.par_iter().map(plan).collect::<Result<Vec<_>>>()?;
        let removals = plans.iter().flat_map(|plan| plan.removals.iter().cloned()).collect();
        publisher.commit_segments(
            repository.store().create_pack_writer(),
            &[],
            removals,
            History::Continued,
        )?;
        let mut outgoing = Outgoing::new(workspace, publisher)?;
        for plan in plans {
            stream_count += plan.stream_count;
            outcome.skipped.extend(plan.skipped);
            if !plan.replacements.is_empty() {
                outgoing.add_segments(plan.replacements, outcome)?;
            }
        }
        outgoing.finish(outcome)?;
    }
    Ok(stream_count)
}

/// The changes to one session group on a remote.
#[derive(Default)]
struct GroupPlan {
    removals: Vec<Edit>,
    replacements: Vec<Segment>,
    stream_count: usize,
    skipped: Vec<FileDiagnostic>,
}

fn plan_group(
    workspace: &Workspace,
    publisher: &Publisher,
    streams: &[Stream],
) -> Result<GroupPlan> {
    let state = workspace.repository.state();
    let location = SegmentLocation::Remote(&publisher.remote.storage_name);
    let mut plan = GroupPlan::default();
    for stream in streams {
        let copies = state.list_segment_paths(location, stream)?;
        let mut archived = state.list_segments(SegmentLocation::Archive, stream, 0)?;
        let list_origins = |segments: &[Segment]| -> HashSet<_> {
            segments.iter().map(|segment| segment.header.derive_origin_id()).collect()
        };
        let all_origins = list_origins(&archived);
        remove_superseded_on_any_machine(&mut archived, 0);
        let edited_origins = &all_origins - &list_origins(&archived);
        let mut is_outdated =
            copies.iter().any(|(_, copy)| edited_origins.contains(&copy.header.derive_origin_id()));
        for (_, copy) in &copies {
            is_outdated =
                is_outdated || Tombstone::has_file_name(copy) || publisher.is_outdated(copy)?;
        }
        if !is_outdated {
            continue;
        }
        // Only lines that the remote already had are published again, because `exclude` may match
        // the other lines.
        let origins: HashSet<_> =
            copies.iter().map(|(_, copy)| copy.header.derive_origin_id()).collect();
        let line_ids: HashSet<_> = copies.iter().flat_map(|(_, copy)| &copy.line_ids).collect();
        archived.retain(|segment| {
            stream.agent != Tombstone::AGENT
                && (origins.contains(&segment.header.derive_origin_id())
                    || segment.line_ids.iter().all(|line_id| line_ids.contains(line_id)))
        });
        // The remote may have the only readable copy.
        let store = workspace.repository.store();
        if let Some(cause) = archived.iter().find_map(|segment| store.read_body(segment).err()) {
            let name = format!("{}:{}", publisher.remote.name, copies[0].0);
            let hint = "run `chronicle verify --remote --repair`, and then this command again";
            plan.skipped.push(FileDiagnostic::new(name, cause.hint(hint)));
            continue;
        }
        plan.stream_count += 1;
        plan.removals.extend(copies.iter().map(|(path, _)| (path.clone(), None)));
        plan.replacements.extend(archived);
    }
    Ok(plan)
}
