//! Removes sessions from the store of every machine. The agents' files are not modified.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::latest::open_workspace;
use super::selection::select_sessions;
use super::unread::UnreadFiles;
use crate::agents::{Entry, FileKind};
use crate::error::{Error, ErrorKind, Result};
use crate::format::{SessionGroupId, Stream, Tombstone};
use crate::index::Depth;
use crate::manifest::resolve_real_path;
use crate::mode::Mode;
use crate::outcome::{FileDiagnostic, Outcome};
use crate::pipeline::{archive_and_fetch, publish_archive};
use crate::query::{Filters, LIST_HINT, QueryContext, Selection, SessionRef};
use crate::sessions::{SessionSummary, create_disabled_agents, create_group_scanner};
use crate::state::SegmentLocation;
use crate::workspace::{
    AgentInstance, Exclusion, ExclusionResult, Projects, Workspace, add_tombstones,
};

/// A plan for forgetting sessions. It holds the run lock until it is dropped.
pub struct ForgetPlan<'a> {
    /// The sessions to remove: the selected sessions and their forks.
    pub sessions: Vec<SessionSummary>,
    /// The memory files to remove, if a project was selected.
    pub memory: Vec<PathBuf>,
    /// The shared logs that contain the selected project's prompts, which can outlive their
    /// sessions.
    pub prompts: BTreeSet<PathBuf>,
    /// The files that could not be read or fetched. The files in `skipped` may belong to the
    /// selected project.
    pub plan_outcome: Outcome,
    workspace: Workspace<'a>,
    tombstones: Vec<Tombstone>,
}

impl<'a> ForgetPlan<'a> {
    /// Fetches from the reachable remotes and plans the tombstones for `selection`. If `selection`
    /// is `None`, it plans a purge of everything that was forgotten before.
    pub fn create_plan(
        context: &QueryContext<'a>,
        mut selection: Option<Selection>,
        purge: bool,
    ) -> Result<Self> {
        let workspace = open_workspace(context, Mode::Real)?;
        if let Some(Selection::Sessions(sessions)) = &mut selection {
            resolve_last_session(context, &workspace, sessions)?;
        }
        let unread_files = update_archive(&workspace)?;
        // A tombstone for an id also matches unread lines, so unread files affect only a selection
        // by project.
        let is_by_project = matches!(selection, Some(Selection::Project(_)));
        let plan_outcome = unread_files.to_outcome(|_| is_by_project);

        let Some(mut selection) = selection else {
            let mut tombstones = workspace.repository.state().list_tombstones()?;
            for tombstone in &mut tombstones {
                tombstone.purge = true;
            }
            tombstones.dedup();
            return Ok(Self {
                sessions: Vec::new(),
                memory: Vec::new(),
                prompts: BTreeSet::new(),
                plan_outcome,
                workspace,
                tombstones,
            });
        };
        let mut tombstones = Vec::new();
        if let Selection::Sessions(sessions) = &mut selection {
            tombstones = take_unlisted_sessions(&workspace, sessions, purge)?;
        }

        let mut sessions = Vec::new();
        let mut memory = Vec::new();
        let mut prompts = BTreeSet::new();
        {
            let projects = Projects::new(&workspace)?;
            let disabled_instances = create_disabled_agents(&workspace)?;
            let mut exclusion = Exclusion::new(&workspace)?;
            if let Selection::Project(directory) = &selection {
                for (path, stream) in find_memory_streams(&workspace, &projects, directory)? {
                    memory.push(path);
                    tombstones.push(create_memory_tombstone(&workspace, &stream, purge)?);
                }
                for instance in workspace.instances.iter().chain(&disabled_instances) {
                    for stream in find_prompt_streams(&workspace, &projects, instance, directory)? {
                        prompts.insert(instance.get_full_path(&stream.file));
                        tombstones.push(create_tombstone(
                            &workspace,
                            &mut exclusion,
                            &stream,
                            None,
                            purge,
                        )?);
                    }
                }
            }
            let has_other_files = !prompts.is_empty() || !memory.is_empty();
            let transcripts = match select_sessions(
                context,
                &workspace,
                workspace.instances.iter().chain(&disabled_instances),
                &selection,
            ) {
                Err(error) if error.kind == ErrorKind::Usage && has_other_files => Vec::new(),
                result => result.map_err(|error| unread_files.annotate_error(error))?.transcripts,
            };
            for transcript in transcripts {
                let stream = &transcript.stream;
                let id = transcript.get_original_id();
                tombstones.push(create_tombstone(&workspace, &mut exclusion, stream, id, purge)?);
                let scanner = create_group_scanner(&workspace, stream)?;
                for mut summary in transcript.list_summaries(&projects) {
                    summary.mask_title(&scanner);
                    sessions.push(summary);
                }
            }
        }
        // One memory file has a stream for each path at which its project was archived.
        memory.sort();
        memory.dedup();
        tombstones.sort();
        tombstones.dedup();
        Ok(Self { sessions, memory, prompts, plan_outcome, workspace, tombstones })
    }

    /// Adds the tombstones to the archive, and publishes them to the remotes.
    pub fn apply_plan(self) -> Result<Outcome> {
        add_tombstones(&self.workspace, &self.tombstones)?;
        publish_archive(&self.workspace)
    }
}

/// Archives the local files and the remotes' segments. A failed fetch is reported as an unread
/// file.
fn update_archive(workspace: &Workspace) -> Result<UnreadFiles> {
    let mut outcome = archive_and_fetch(workspace)?;
    for failure in std::mem::take(&mut outcome.failures) {
        outcome.skipped.insert(FileDiagnostic::new("a fetch", failure));
    }
    UnreadFiles::from_outcome(workspace, outcome)
}

/// Removes the sessions without archived segments from `sessions`, and returns their tombstones.
fn take_unlisted_sessions(
    workspace: &Workspace,
    sessions: &mut Vec<SessionRef>,
    purge: bool,
) -> Result<Vec<Tombstone>> {
    let mut tombstones = Vec::new();
    for session in std::mem::take(sessions) {
        let unlisted_tombstones = match &session {
            SessionRef::Id(id) => create_unlisted_tombstones(workspace, id, purge)?,
            SessionRef::Last => Vec::new(),
        };
        if unlisted_tombstones.is_empty() {
            sessions.push(session);
        }
        tombstones.extend(unlisted_tombstones);
    }
    Ok(tombstones)
}

/// Returns the tombstones for the full session `id` if the archive has no segments for it, because
/// it was forgotten without a purge or lost to corruption.
fn create_unlisted_tombstones(
    workspace: &Workspace,
    id: &str,
    purge: bool,
) -> Result<Vec<Tombstone>> {
    let repository = &workspace.repository;
    let group_id = SessionGroupId::from_session_id(id);
    let mut tombstones = repository.state().list_tombstones()?;
    for instance in &workspace.instances {
        let synced = repository.synced().list_files(&instance.key)?.into_iter();
        tombstones.extend(synced.map(|(group_id, file)| {
            Tombstone::new(
                &Stream { agent: instance.name.clone(), group_id, file },
                Some(id),
                purge,
            )
        }));
    }
    tombstones.retain(|tombstone| tombstone.group_id == group_id);
    for tombstone in &mut tombstones {
        if !repository.state().list_stream_activity(&tombstone.agent, Some(group_id))?.is_empty() {
            return Ok(Vec::new());
        }
        tombstone.purge |= purge;
    }
    Ok(tombstones)
}

/// Returns the tombstone for the session `id`, or for the prompts in `stream`.
fn create_tombstone(
    workspace: &Workspace,
    exclusion: &mut Exclusion,
    stream: &Stream,
    id: Option<&str>,
    purge: bool,
) -> Result<Tombstone> {
    let mut tombstone = Tombstone::new(stream, id, purge);
    if let Some(last) =
        workspace.repository.state().list_segments(SegmentLocation::Archive, stream, 0)?.last()
    {
        // The session group of prompts without a session is a digest of their project's path.
        let names_project = last.header.session.as_deref() == Some("");
        let is_published = matches!(exclusion.match_file(&last.header)?, ExclusionResult::Publish);
        tombstone.is_private = names_project || !is_published;
    }
    Ok(tombstone)
}

/// Returns the tombstone for the existing versions of the memory file `stream`.
fn create_memory_tombstone(
    workspace: &Workspace,
    stream: &Stream,
    purge: bool,
) -> Result<Tombstone> {
    let state = workspace.repository.state();
    let archived = state.list_segments(SegmentLocation::Archive, stream, 0)?;
    let mut published = Vec::new();
    for remote in &workspace.config.remotes {
        published.extend(state.list_segments(
            SegmentLocation::Remote(&remote.storage_name),
            stream,
            0,
        )?);
    }
    Ok(Tombstone::for_versions(stream, &archived, &published, purge))
}

/// Returns the local path and the stream of each memory file of the projects in or below
/// `directory`.
fn find_memory_streams(
    workspace: &Workspace,
    projects: &Projects,
    directory: &Path,
) -> Result<Vec<(PathBuf, Stream)>> {
    let state = workspace.repository.state();
    let mut memory_streams = Vec::new();
    for instance in &workspace.instances {
        let streams = state
            .list_stream_activity(&instance.name, None)?
            .into_iter()
            .map(|activity| activity.stream);
        for stream in streams
            .filter(|stream| instance.get_file_kind(&stream.file) == Some(FileKind::MergedDocument))
        {
            let Some(latest) = state.list_segments(SegmentLocation::Archive, &stream, 0)?.pop()
            else {
                continue;
            };
            let directory_name = projects.resolve_directory_name(instance, &latest.header);
            // The sessions that identify the memory's project may already be forgotten.
            let mut candidates =
                projects.find_projects_by_directory_name(instance, &directory_name)?;
            candidates.extend(projects.resolve_project(&latest.header));
            let real_path = resolve_real_path(directory);
            let is_inside = candidates.iter().any(|project| project.starts_with(&real_path));
            if is_inside || instance.is_project_directory(&real_path, &directory_name) {
                memory_streams.push((
                    instance.get_full_path(&Entry::format_path(
                        &directory_name,
                        None,
                        &stream.file,
                    )),
                    stream,
                ));
            }
        }
    }
    Ok(memory_streams)
}

/// Returns the shared log streams with prompts that were entered in or below `directory`.
fn find_prompt_streams(
    workspace: &Workspace,
    projects: &Projects,
    instance: &AgentInstance,
    directory: &Path,
) -> Result<Vec<Stream>> {
    let state = workspace.repository.state();
    let directory = resolve_real_path(directory);
    let mut prompt_streams = Vec::new();
    let streams = state
        .list_stream_activity(&instance.name, None)?
        .into_iter()
        .map(|activity| activity.stream);
    for stream in
        streams.filter(|stream| instance.get_file_kind(&stream.file) == Some(FileKind::SharedLog))
    {
        let segments = state.list_segments(SegmentLocation::Archive, &stream, 0)?;
        let mut prompt_directories = segments.iter().flat_map(|segment| &segment.header.dirs);
        if prompt_directories.any(|prompt_directory| {
            resolve_real_path(&projects.resolve_likeliest_path(prompt_directory))
                .starts_with(&directory)
        }) {
            prompt_streams.push(stream);
        }
    }
    Ok(prompt_streams)
}

/// Replaces [`SessionRef::Last`] in `sessions` with an id. It must be called before the fetch,
/// which may add a more recent session that the user has not seen.
fn resolve_last_session(
    context: &QueryContext,
    workspace: &Workspace,
    sessions: &mut [SessionRef],
) -> Result<()> {
    for session in sessions.iter_mut().filter(|session| matches!(session, SessionRef::Last)) {
        UnreadFiles::archive_new_lines(workspace)?;
        let (summaries, _) = context.query_archive(Depth::Sessions, |engine| {
            engine.list_sessions(&Filters::default(), 1)
        })?;
        let last = summaries.into_iter().next();
        let last =
            last.ok_or_else(|| Error::usage("`--last` matches no session").hint(LIST_HINT))?;
        *session = SessionRef::Id(last.id);
    }
    Ok(())
}
