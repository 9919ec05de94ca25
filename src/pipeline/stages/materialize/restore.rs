//! Writes sessions on request, even if they are old or were deleted.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufReader, Read};

use super::destination::Destination;
use super::effects::{Effects, save_effects};
use super::io_pool;
use super::plan::{FilePlan, OnError, Operation, SegmentArena, Trigger, create_changed_error};
use super::planner::SidecarOwner;
use crate::agents::{Entry, FileKind};
use crate::disk;
use crate::error::{Error, Result};
use crate::format::{Base, Branch, Header, Stream};
use crate::outcome::Outcome;
use crate::pipeline::stages::StageResult;
use crate::pipeline::stages::materialize::writer::Writer;
use crate::state::Activity;
use crate::workspace::{AgentInstance, LocalStatus, Session, Workspace};

/// The sessions to restore into one agent instance, and the options.
pub struct RestoreRequest<'a> {
    pub sessions: Vec<Session<'a>>,
    /// The streams of the sessions that are each stored as a single document.
    pub whole_sessions: Vec<&'a Stream>,
    /// Whether a file that differs from the archive is replaced.
    pub force: bool,
    /// Whether the sessions were selected by project or all at once, which restores memory too.
    pub is_bulk: bool,
}

pub enum RestoreResult {
    Done,
    /// The missing base sessions, which have to be written before another attempt.
    NeedsBases(Vec<Base>),
}

/// The result of comparing a local file with its rendered archived content.
#[derive(PartialEq)]
enum Comparison {
    Complete,
    Behind,
    Different,
}

/// Restores `request`. A session whose base is missing although it is among `attempted_bases` is
/// reported as skipped.
pub fn restore_request(
    workspace: &Workspace,
    instance: &AgentInstance,
    request: &RestoreRequest,
    attempted_bases: &[Base],
) -> StageResult<RestoreResult> {
    Outcome::collect_from(|outcome| {
        // The next run would remove a closed side again. Later attempts find it reopened.
        if attempted_bases.is_empty() {
            for session in request.sessions.iter().filter(|session| session.is_closed) {
                workspace.archive_decision(&session.branch, &[])?;
            }
        }
        let destination = Destination::new(workspace, instance)?;
        let results = io_pool::map_concurrently(&request.sessions, |session| {
            restore_session(&destination, session, request)
        })?;
        let (directories, mut results): (BTreeSet<_>, Vec<_>) = results.into_iter().unzip();
        let missing_bases: Vec<_> =
            results.iter().flat_map(|effects| effects.missing_bases.clone()).collect();
        if missing_bases.iter().any(|base| !attempted_bases.contains(base)) {
            // The next attempt reports the errors that remain.
            for effects in &mut results {
                effects.outcome.skipped.clear();
            }
            save_effects(&destination, results, outcome)?;
            return Ok(RestoreResult::NeedsBases(missing_bases));
        }
        for stream in &request.whole_sessions {
            results.push(restore_whole_session(&destination, stream)?);
        }
        if request.is_bulk {
            results.push(restore_memory(&destination, &directories)?);
        }
        save_effects(&destination, results, outcome)?;
        Ok(RestoreResult::Done)
    })
}

/// Restores `session`. The result includes the name of its directory.
fn restore_session(
    destination: &Destination,
    session: &Session,
    request: &RestoreRequest,
) -> Result<(String, Effects)> {
    let Session { id, branch, local_status, .. } = session;
    let Some(Header { stream, .. }) = branch.get_last_header() else {
        return Ok(Default::default());
    };
    let arena = SegmentArena::new();
    let mut writer = Writer::new(destination, Trigger::Request);
    writer.load_files(stream.group_id)?;
    let planner = writer.create_planner(&arena);
    let Some((file, entry)) = planner.find_transcript(&stream.file, id) else {
        let directory = destination.get_directory_name(branch);
        let path = Entry::format_path(&directory, Some(id), &stream.file);
        let plan = FilePlan::collect_steps(path, OnError::Skip, |steps| {
            planner.add_new_session(steps, &directory, id, branch.clone())
        });
        writer.apply_plan(vec![plan]);
        return Ok((directory, writer.effects));
    };

    // Tokens and metadata lines cause harmless differences, which a bulk restore does not report.
    let is_unchanged = matches!(local_status, LocalStatus::Present(file) if !file.unread);
    let skips_comparison = entry.is_compressed || request.is_bulk && !request.force && is_unchanged;
    let mut missing_bases = Vec::new();
    let path = Entry::format_path(&entry.directory, Some(id), &stream.file);
    let plan = FilePlan::collect_steps(path, OnError::Skip, |steps| {
        if !file.unread && planner.add_relocation(steps, &file, branch)? {
            return Ok(());
        }
        let comparison = if skips_comparison {
            Comparison::Behind
        } else {
            compare_file(destination, &entry, branch, &mut missing_bases)?
        };
        match comparison {
            Comparison::Complete => Ok(()),
            Comparison::Behind => planner.add_branch_tail(steps, file, branch),
            Comparison::Different if !request.force => {
                Err(Error::failed("the file differs from the archived session")
                    .hint("add --force to replace it; the current file is backed up"))
            }
            Comparison::Different if file.unread => Err(create_changed_error()),
            Comparison::Different => planner.add_write(
                steps,
                &entry,
                Operation::ReplaceLog { file, lines: branch.clone() },
            ),
        }
    });
    writer.effects.missing_bases = missing_bases;
    if writer.apply_plan(vec![plan]) {
        let planner = writer.create_planner(&arena);
        // The transcript may have moved.
        let (_, entry) =
            planner.find_transcript(&stream.file, id).ok_or_else(create_changed_error)?;
        let owner = SidecarOwner::from_branch(&entry.directory, id, branch);
        writer.apply_plan(planner.plan_all_sidecars(stream.group_id, &owner)?);
    }
    Ok((entry.directory, writer.effects))
}

fn restore_whole_session(destination: &Destination, stream: &Stream) -> Result<Effects> {
    let arena = SegmentArena::new();
    let mut writer = Writer::new(destination, Trigger::Request);
    writer.load_files(stream.group_id)?;
    let planner = writer.create_planner(&arena);
    if let Some(owner) = planner.find_owner_without_transcript(stream)? {
        writer.apply_plan(planner.plan_all_sidecars(stream.group_id, &owner)?);
    }
    Ok(writer.effects)
}

/// Restores the merged documents in `directories`.
fn restore_memory(destination: &Destination, directories: &BTreeSet<String>) -> Result<Effects> {
    let Destination { workspace, instance, .. } = destination;
    let mut streams_by_name = BTreeMap::new();
    for Activity { stream, .. } in
        workspace.repository.state().list_stream_activity(&instance.name, None)?
    {
        if instance.get_file_kind(&stream.file) == Some(FileKind::MergedDocument) {
            streams_by_name.entry(stream.file.clone()).or_insert(stream);
        }
    }
    let mut writer = Writer::new(destination, Trigger::Request);
    for stream in streams_by_name.values() {
        let arena = SegmentArena::new();
        let planner = writer.create_planner(&arena);
        writer.apply_plan(
            planner.plan_merged_document(stream, |directory| directories.contains(directory))?,
        );
    }
    Ok(writer.effects)
}

fn compare_file(
    destination: &Destination,
    entry: &Entry,
    branch: &Branch,
    missing_bases: &mut Vec<Base>,
) -> Result<Comparison> {
    let mapper = destination.create_mapper(entry, branch, missing_bases)?;
    let path = destination.instance.get_full_path(&entry.get_path());
    let mut reader = BufReader::new(disk::open_regular(&path, File::options().read(true))?);
    let mut comparison = Comparison::Complete;
    let mut local_bytes = Vec::new();
    destination.render_lines(&mapper, entry, branch, &mut |archived_bytes| {
        local_bytes.clear();
        reader.by_ref().take(archived_bytes.len() as u64).read_to_end(&mut local_bytes)?;
        if comparison == Comparison::Complete && local_bytes != archived_bytes {
            let is_prefix = archived_bytes.starts_with(&local_bytes);
            comparison = if is_prefix { Comparison::Behind } else { Comparison::Different };
        }
        Ok(())
    })?;
    Ok(comparison)
}
