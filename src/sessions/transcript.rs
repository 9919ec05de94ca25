//! Loads the archived transcripts together with their local files and sync state.

use rayon::prelude::*;

use super::SessionSummary;
use crate::error::Result;
use crate::format::{Decisions, Segment, Stream, Versions};
use crate::manifest::{AgentConfig, AgentKind};
use crate::state::{LocalFile, SegmentLocation, SyncedLog};
use crate::workspace::{
    AgentInstance, Projects, Session, Workspace, build_sessions, list_session_streams,
    merge_generations,
};

/// A session and its forks, or the versions of a whole-file session.
pub struct Transcript<'a> {
    pub instance: &'a AgentInstance,
    pub stream: Stream,
    pub segments: Vec<Segment>,
    files: Vec<LocalFile>,
    synced: Vec<SyncedLog>,
    decisions: Decisions,
}

impl<'a> Transcript<'a> {
    /// Calls `visit` in parallel for each transcript of `instances`, and returns the results.
    pub fn map_transcripts<T: Send>(
        workspace: &Workspace,
        instances: impl IntoIterator<Item = &'a AgentInstance>,
        visit: impl Fn(Self) -> T + Sync,
    ) -> Result<Vec<T>> {
        let mut streams = Vec::new();
        for instance in instances {
            let activities = list_session_streams(workspace.repository.state(), instance)?;
            streams.extend(activities.into_iter().map(|activity| (instance, activity.stream)));
        }
        streams
            .par_iter()
            .map(|(instance, stream)| Self::load_stream(workspace, instance, stream).map(&visit))
            .collect()
    }

    pub fn load_stream(
        workspace: &Workspace,
        instance: &'a AgentInstance,
        stream: &Stream,
    ) -> Result<Self> {
        let repository = &workspace.repository;
        let segments = repository.load_current_segments(stream, 0)?;
        let files = repository.state().list_group_files(&instance.key, stream.group_id)?;
        let synced = if instance.get_schema().is_whole_session(&stream.file) {
            Vec::new()
        } else {
            repository.synced().list_logs(&instance.key, stream)?
        };
        let decisions = workspace.load_decisions(stream)?;
        Ok(Self { instance, stream: stream.clone(), segments, files, synced, decisions })
    }

    /// Returns the session id in the header of the first segment.
    pub fn get_original_id(&self) -> Option<&str> {
        self.segments.first()?.header.session.as_deref()
    }

    /// Returns one session for each branch. A whole-file session has no branches.
    pub fn list_sessions(&self) -> Vec<Session<'_>> {
        let log_segments = if self.is_whole() { &[][..] } else { &self.segments };
        build_sessions(self.instance, log_segments, 0, &self.files, &self.synced, &self.decisions)
    }

    /// Returns [`Self::list_sessions`] without the other generations of a listed session.
    pub fn list_distinct_sessions(&self) -> Vec<Session<'_>> {
        merge_generations(self.list_sessions())
    }

    pub fn is_whole(&self) -> bool {
        self.instance.get_schema().is_whole_session(&self.stream.file)
    }

    pub fn list_summaries(&self, projects: &Projects) -> Vec<SessionSummary> {
        if !self.is_whole() {
            let sessions = self.list_distinct_sessions();
            let summarize =
                |session| SessionSummary::new(self.instance, session, sessions.len() > 1, projects);
            return sessions.iter().filter_map(summarize).collect();
        }
        let heads = Versions::new(&self.segments)
            .find_heads(self.segments.iter().map(Segment::get_end_position));
        let latest =
            self.segments.iter().find(|segment| Some(&segment.get_end_position()) == heads.last());
        let is_transcript_file = |file: &&LocalFile| {
            self.instance.get_entry(file).is_some_and(|entry| entry.file == self.stream.file)
        };
        let file = self.files.iter().find(is_transcript_file);
        Vec::from_iter(latest.and_then(|segment| {
            SessionSummary::from_whole_session(
                self.instance,
                &segment.header,
                &self.segments,
                file,
                projects,
            )
        }))
    }
}

/// Returns placeholder instances for the agents that are in the archive but not in the manifest.
pub fn create_disabled_agents(workspace: &Workspace) -> Result<Vec<AgentInstance>> {
    let state = workspace.repository.state();
    let mut instances = Vec::new();
    for name in state.list_agents()? {
        if workspace.instances.iter().all(|instance| instance.name != name)
            && let Some(activity) = state.list_stream_activity(&name, None)?.first()
            && let Some(segment) =
                state.list_segments(SegmentLocation::Archive, &activity.stream, 0)?.first()
            && let Some(kind) = AgentKind::from_name(&segment.header.kind)
        {
            let placeholder_directory = Some(workspace.env.get_data_directory().join("disabled"));
            instances.push(AgentInstance::new(
                &AgentConfig { name, kind, root: placeholder_directory, declaration: None },
                workspace.env,
            ));
        }
    }
    Ok(instances)
}
