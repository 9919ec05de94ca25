//! Loads archived sessions and their threads, without taking the run lock.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rayon::prelude::*;

use super::activity::find_latest_activity;
use super::attachments::AttachmentAssigner;
use super::{
    ArchivedSession, SessionSummary, Thread, ThreadKind, Transcript, create_disabled_agents,
    derive_record_id, get_recency_key,
};
use crate::agents::{FileKind, Sidecar};
use crate::error::Result;
use crate::format::{Base, Header, Segment, SessionGroupId, Stream, Versions, build_branches};
use crate::manifest::{Config, Environment};
use crate::progress::Progress;
use crate::workspace::{AgentInstance, Projects, Workspace};

/// A read-only view of the archive.
pub struct Archive<'a> {
    pub workspace: Workspace<'a>,
    disabled_instances: Vec<AgentInstance>,
}

impl<'a> Archive<'a> {
    pub fn open(
        config: &'a Config,
        env: &'a Environment,
        progress: &'a dyn Progress,
    ) -> Result<Self> {
        Self::from_workspace(Workspace::open_read_only(config, env, progress)?)
    }

    /// Returns the archive of `workspace`, which may be an overlay.
    pub fn from_workspace(workspace: Workspace<'a>) -> Result<Self> {
        Ok(Self { disabled_instances: create_disabled_agents(&workspace)?, workspace })
    }

    pub fn find_agent(&self, agent: &str) -> Option<&AgentInstance> {
        self.workspace
            .instances
            .iter()
            .chain(&self.disabled_instances)
            .find(|instance| instance.name == agent)
    }

    /// Returns the sessions of `group_id` with the original before its forks and the closed sides
    /// last, or the project memory that `group_id` identifies.
    pub fn load_group(
        &self,
        projects: &Projects,
        agent: &str,
        group_id: SessionGroupId,
    ) -> Result<Vec<ArchivedSession<'_>>> {
        let state = self.workspace.repository.state();
        let Some(instance) = self.find_agent(agent) else { return Ok(Vec::new()) };
        let mut streams = state.list_stream_activity(agent, Some(group_id))?;
        // If a session has several transcript files, its summary comes from the most recently
        // active file.
        streams.sort_by_key(|activity| Reverse(activity.active));
        let streams = Vec::from_iter(streams.into_iter().map(|activity| activity.stream));
        let has_log = streams
            .iter()
            .any(|stream| instance.get_file_kind(&stream.file) == Some(FileKind::Transcript));

        let mut archived_sessions = BTreeMap::new();
        let mut other_streams = Vec::new();
        for stream in &streams {
            match get_thread_kind(instance, &stream.file) {
                // The agent has converted this whole-file session to a log.
                Some(ThreadKind::Transcript)
                    if has_log && instance.get_schema().is_whole_session(&stream.file) => {}
                Some(ThreadKind::Transcript) => {
                    for archived_session in self.load_sessions(projects, instance, stream)? {
                        let sort_key =
                            (archived_session.summary.fork, archived_session.summary.id.clone());
                        let threads = archived_session.threads.clone();
                        let fork_ids = archived_session.fork_ids.clone();
                        let merged_session =
                            archived_sessions.entry(sort_key).or_insert(ArchivedSession {
                                threads: Vec::new(),
                                fork_ids: Vec::new(),
                                ..archived_session
                            });
                        merged_session.fork_ids.extend(fork_ids);
                        merged_session.threads.extend(threads);
                    }
                }
                kind => other_streams.push((stream, kind)),
            }
        }
        let mut archived_sessions = Vec::from_iter(archived_sessions.into_values());
        // The turns that several sides share are indexed for the first side, which must be listed.
        archived_sessions.sort_by_key(|session| session.summary.closed);
        other_streams.sort_by_key(|(stream, _)| &stream.file);
        let attachments = AttachmentAssigner::new(state, instance, &archived_sessions)?;
        for (stream, kind) in other_streams {
            let segments = self.workspace.repository.load_current_segments(stream, 0)?;
            let Some(Segment { header, .. }) = segments.last() else { continue };
            if kind == Some(ThreadKind::Memory) && archived_sessions.is_empty() {
                archived_sessions.push(create_memory_entry(projects, instance, header)?);
            }
            if instance.get_file_kind(&stream.file) == Some(FileKind::Attachment) {
                attachments.add_attachment(&mut archived_sessions, stream, kind, &segments);
                continue;
            }
            let owner_index = archived_sessions
                .iter()
                .position(|session| Some(&session.summary.id) == header.session.as_ref());
            if let Some(owner) = archived_sessions.get_mut(owner_index.unwrap_or_default()) {
                owner.add_file(instance, stream, kind, &segments);
            }
        }
        Ok(archived_sessions)
    }

    /// Calls [`Self::load_group`] for each of `groups`, in parallel.
    pub fn load_groups(
        &self,
        projects: &Projects,
        groups: &[(String, SessionGroupId)],
    ) -> Result<Vec<Vec<ArchivedSession<'_>>>> {
        groups
            .par_iter()
            .map(|(agent, group_id)| self.load_group(projects, agent, *group_id))
            .collect()
    }

    fn load_sessions<'r>(
        &self,
        projects: &Projects,
        instance: &'r AgentInstance,
        stream: &Stream,
    ) -> Result<Vec<ArchivedSession<'r>>> {
        let transcript = Transcript::load_stream(&self.workspace, instance, stream)?;
        let create_thread = |summary: &SessionSummary| {
            Thread::empty(instance, stream, ThreadKind::Transcript, &summary.id)
        };
        if transcript.is_whole() {
            let create_session = |summary| {
                let thread = create_thread(&summary).with_segments(&transcript.segments);
                let title = thread.list_headers().find_map(|header| header.title.clone());
                ArchivedSession { summary, title, fork_ids: Vec::new(), threads: vec![thread] }
            };
            return Ok(transcript
                .list_summaries(projects)
                .into_iter()
                .map(create_session)
                .collect());
        }
        let sessions = transcript.list_distinct_sessions();
        let archived_sessions = sessions.iter().filter_map(|session| {
            let summary = SessionSummary::new(instance, session, sessions.len() > 1, projects)?;
            let threads = vec![create_thread(&summary).with_branch(&session.branch)];
            let title = session.branch.get_title().cloned();
            Some(ArchivedSession { summary, title, fork_ids: session.fork_ids.clone(), threads })
        });
        Ok(archived_sessions.collect())
    }

    /// Returns a thread of `stream` that contains `record`, without building the stream's branches.
    pub fn find_thread_with_record(
        &self,
        stream: &Stream,
        session: &str,
        record: u32,
    ) -> Result<Option<Thread<'_>>> {
        let instance = self.find_agent(&stream.agent);
        let Some((instance, kind)) = instance
            .and_then(|instance| Some((instance, get_thread_kind(instance, &stream.file)?)))
        else {
            return Ok(None);
        };
        let thread = Thread::empty(instance, stream, kind, session);
        let mut segments = self.workspace.repository.load_current_segments(stream, 0)?;
        let has_record = |segment: &Segment| {
            segment.line_ids.iter().any(|line_id| derive_record_id(*line_id) == record)
        };
        if thread.get_file_kind() == FileKind::Attachment {
            // Each branch of a fork may have its own version.
            let versions = Versions::new(&segments);
            let is_match = |id: &_| versions.find_parts(*id).into_iter().flatten().any(has_record);
            let id = segments.iter().map(Segment::get_end_position).rfind(is_match);
            return Ok(Some(thread.with_versions(&versions, id.as_slice())));
        }
        if !thread.get_file_kind().is_document() {
            segments.retain(has_record);
        }
        Ok(Some(thread.with_segments(&segments)))
    }

    /// Returns the base thread that `thread` continues, and the number of records that it inherits.
    pub fn find_base<'r>(&self, thread: &Thread<'r>) -> Result<Option<(Thread<'r>, usize)>> {
        let Some(Base { stream, position, .. }) =
            thread.list_headers().find_map(|header| header.base.as_ref())
        else {
            return Ok(None);
        };
        let segments = self.workspace.repository.load_current_segments(stream, 0)?;
        Ok(build_branches(&segments, 0).iter().find_map(|branch| {
            let last_index =
                branch.list_line_ids().position(|line_id| line_id == position.line_id)?;
            let base =
                Thread::empty(thread.instance, stream, ThreadKind::Transcript, &thread.session);
            Some((base.with_branch(branch), last_index + 1))
        }))
    }
}

impl<'a> ArchivedSession<'a> {
    /// Adds the sidecar or memory file `stream`. If `kind` is `None`, only its title is used.
    fn add_file(
        &mut self,
        instance: &'a AgentInstance,
        stream: &Stream,
        kind: Option<ThreadKind>,
        segments: &[Segment],
    ) {
        let Some(kind) = kind else {
            let headers = segments
                .iter()
                .map(|segment| &segment.header)
                .filter(|header| header.title.is_some());
            if let Some(latest) = headers.max_by_key(|header| header.active) {
                self.title.clone_from(&latest.title);
                self.summary.title = self.title.as_ref().map(|title| title.text.clone());
            }
            return;
        };
        let thread = Thread::empty(instance, stream, kind, &self.summary.id);
        let headers = segments.iter().map(|segment| &segment.header);
        if kind == ThreadKind::Memory
            && let Some(edited_at) = find_latest_activity(headers)
            && get_recency_key(edited_at) < get_recency_key(self.summary.last_activity)
        {
            self.summary.last_activity = edited_at;
        }
        if thread.get_file_kind().is_document() {
            self.threads.push(thread.with_segments(segments));
        } else {
            for branch in &build_branches(segments, 0) {
                self.threads.push(thread.clone().with_branch(branch));
            }
        }
    }
}

fn get_thread_kind(instance: &AgentInstance, file: &str) -> Option<ThreadKind> {
    Some(match instance.get_file_kind(file)? {
        FileKind::Transcript => ThreadKind::Transcript,
        FileKind::MergedDocument => ThreadKind::Memory,
        FileKind::SharedLog => return None,
        _ if instance.get_schema().is_whole_session(file) => ThreadKind::Transcript,
        FileKind::Log | FileKind::Attachment => {
            match instance.get_schema().classify_sidecar(file)? {
                Sidecar::Subagent => ThreadKind::Subagent,
                Sidecar::Output => ThreadKind::Output,
            }
        }
    })
}

/// Returns the entry for a project's memory, without any threads.
fn create_memory_entry<'a>(
    projects: &Projects,
    instance: &AgentInstance,
    header: &Header,
) -> Result<ArchivedSession<'a>> {
    let project = match projects.resolve_project(header) {
        None => projects
            .find_projects_by_directory_name(
                instance,
                &projects.resolve_directory_name(instance, header),
            )?
            .pop_first(),
        project => project,
    };
    let summary = SessionSummary {
        id: format!("memory-{}", header.stream.group_id),
        agent: instance.name.clone(),
        project,
        title: Some("Project memory".to_owned()),
        machine: header.machine.clone(),
        last_activity: header.active,
        here: false,
        fork: false,
        fork_id: None,
        closed: false,
        path: None,
    };
    Ok(ArchivedSession { summary, title: None, fork_ids: Vec::new(), threads: Vec::new() })
}
