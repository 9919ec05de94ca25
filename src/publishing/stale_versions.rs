//! Withholds the versions of a memory file that contain lines which another machine has forgotten.

use std::collections::HashSet;

use super::Backlog;
use crate::agents::FileKind;
use crate::digest::Digest;
use crate::error::Result;
use crate::format::{LineId, Position, Segment, Stream, Tombstone, Versions};
use crate::merge::{Line, split_lines};
use crate::outcome::{FileDiagnostic, Outcome};
use crate::repository::{
    FORGOTTEN_RECORD_KEY, ForgottenLines, STALE_RECORD_KEY, digest_line, is_significant,
};
use crate::state::{LocalFile, SegmentLocation};
use crate::workspace::{AgentInstance, Workspace, add_tombstones};

/// Forgets the versions with forgotten lines that this machine wrote before it received the
/// tombstone, and marks their files as unread. Returns whether there were such versions.
pub fn forget_stale_versions(workspace: &Workspace, outcome: &mut Outcome) -> Result<bool> {
    let mut forgotten_memory = workspace.repository.list_forgotten_memory()?;
    if forgotten_memory.is_empty() {
        return Ok(false);
    }
    // A new tombstone changes the policy of every remote, and a new version is queued for them.
    let backlog = Backlog::load_backlog(workspace)?;
    forgotten_memory.retain(|(stream, _)| backlog.contains(stream));
    let mut tombstones = Vec::new();
    for (stream, tombstone) in forgotten_memory {
        let Some(instance) = workspace.find_agent(&stream.agent) else { continue };
        let stale = recover_forgotten_lines(workspace, &stream, &tombstone)
            .and_then(|()| list_stale_segments(workspace, &stream));
        let name = format!("{}:{}", stream.agent, stream.file);
        let stale = match stale {
            Ok(stale) if stale.is_empty() => continue,
            Ok(stale) => stale,
            Err(cause) => {
                outcome.skipped.insert(FileDiagnostic::new(name, cause));
                continue;
            }
        };
        let mut ids = Vec::new();
        for Segment { header, .. } in &stale {
            ids.push(header.derive_origin_id().into());
            ids.extend(header.version.as_ref().map(|version| LineId::from(version.digest)));
        }
        workspace.repository.synced().add_shared_log_line_ids(STALE_RECORD_KEY, &stream, &ids)?;
        if !mark_unread(workspace, instance, &stream)? {
            outcome.notices.insert(format!(
                "The memory file {name} was forgotten on another machine and deleted here, so its \
                 unsent edits are forgotten too."
            ));
        }
        // The origin ids of `stale` also match the remotes' copies.
        tombstones.push(Tombstone::for_versions(&stream, &stale, &[], tombstone.purge));
    }
    if tombstones.is_empty() {
        return Ok(false);
    }
    tombstones.sort();
    tombstones.dedup();
    add_tombstones(workspace, &tombstones)?;
    Ok(true)
}

/// Records the forgotten lines on a machine that has lost its store, or never had those versions.
///
/// The local file is then a version without parents. If the file was only appended to, it starts
/// with the bytes of a forgotten version, whose digest is in `tombstone`.
fn recover_forgotten_lines(
    workspace: &Workspace,
    stream: &Stream,
    tombstone: &Tombstone,
) -> Result<()> {
    let repository = &workspace.repository;
    if !ForgottenLines::load_lines(repository, stream, FileKind::MergedDocument)?.is_empty() {
        return Ok(());
    }
    for segment in repository.state().list_segments(SegmentLocation::Archive, stream, 0)? {
        if segment.header.start.line > 0 || !workspace.machine.is_writer_of(&segment) {
            continue;
        }
        let lines: Vec<Line<()>> = split_lines(&repository.store().read_body(&segment)?);
        let mut prefix_digest = Digest::default();
        let mut forgotten_count = 0;
        for (index, line) in lines.iter().enumerate() {
            prefix_digest.update(&line.bytes);
            // The identity of a version's last part ends with the byte 1.
            let mut identity = prefix_digest.clone();
            identity.update(&[1]);
            if tombstone
                .has_content_digest(LineId::default().derive_next_id(identity.finish()).into())
            {
                forgotten_count = index + 1;
            }
        }
        let forgotten = lines[..forgotten_count].iter().filter(|line| is_significant(line));
        let digests = Vec::from_iter(forgotten.map(|line| digest_line(&line.bytes)));
        repository.synced().add_shared_log_line_ids(FORGOTTEN_RECORD_KEY, stream, &digests)?;
    }
    Ok(())
}

/// Returns this machine's versions of `stream` that have kept lines of a forgotten ancestor.
fn list_stale_segments(workspace: &Workspace, stream: &Stream) -> Result<Vec<Segment>> {
    let repository = &workspace.repository;
    let forgotten = ForgottenLines::load_lines(repository, stream, FileKind::MergedDocument)?;
    let segments = repository.state().list_segments(SegmentLocation::Archive, stream, 0)?;
    let versions = Versions::new(&segments);
    let recorded_ids = repository.synced().list_shared_log_line_ids(STALE_RECORD_KEY, stream)?;
    if forgotten.is_empty() {
        return Ok(Vec::new());
    }
    let mut stale_ids = HashSet::new();
    let mut stale = Vec::new();
    // Parents precede their children in `segments`.
    for segment in &segments {
        let Some(version) = &segment.header.version else { continue };
        let is_removed =
            |id: &Position| versions.get_version(*id).is_none() || stale_ids.contains(id);
        let may_be_stale = version.parents.is_empty() || version.parents.iter().any(is_removed);
        // A file that cannot be filtered, such as a binary one, must not be replaced in every run.
        let is_replacement = recorded_ids.contains(&version.digest.into())
            && !recorded_ids.contains(&segment.header.derive_origin_id().into());
        if may_be_stale && !is_replacement && workspace.machine.is_writer_of(segment) {
            let lines = repository.load_significant_lines(&versions, segment.get_end_position())?;
            if lines.iter().any(|line| forgotten.contains(&line.bytes)) {
                stale_ids.insert(segment.get_end_position());
                stale.extend(
                    versions.find_parts(segment.get_end_position()).into_iter().flatten().cloned(),
                );
            }
        }
    }
    Ok(stale)
}

/// Marks the local files of `stream` as unread, and returns whether there are any.
fn mark_unread(workspace: &Workspace, instance: &AgentInstance, stream: &Stream) -> Result<bool> {
    let state = workspace.repository.state();
    let mut files = state.list_group_files(&instance.key, stream.group_id)?;
    files.retain(|file| instance.get_entry(file).is_some_and(|entry| entry.file == stream.file));
    let has_file = !files.is_empty();
    for file in files {
        state.save_file(&instance.key, &LocalFile { unread: true, ..file })?;
    }
    Ok(has_file)
}

/// Allows any line in a new file of `stream`, after the user has deleted the forgotten file.
pub fn release_forgotten_lines(
    workspace: &Workspace,
    instance: &AgentInstance,
    stream: &Stream,
) -> Result<()> {
    let repository = &workspace.repository;
    // If the session directory is missing, the file may be on an unmounted volume.
    let is_deleted = instance.real_session_directory.exists();
    if is_deleted
        && !repository.state().list_tombstones_for(stream)?.is_empty()
        && list_stale_segments(workspace, stream).is_ok_and(|stale| stale.is_empty())
    {
        repository.synced().remove_shared_log_line_ids(FORGOTTEN_RECORD_KEY, stream)?;
    }
    Ok(())
}
