//! The sessions that a command acts on.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use rayon::prelude::*;
use serde::Serialize;

use super::{SessionSummary, Transcript};
use crate::error::Result;
use crate::format::{SessionGroupId, Stream};
use crate::state::Activity;
use crate::workspace::{AgentInstance, Projects, Session, Workspace, list_session_streams};

/// The ids that the user has selected, and the transcripts that contain them.
pub struct SelectedSessions<'a> {
    pub ids: BTreeSet<String>,
    pub transcripts: Vec<Transcript<'a>>,
    /// Whether the sessions were selected by project or with `--all`, and not by id.
    pub is_bulk: bool,
}

/// A session's copy under another model provider.
#[derive(Debug, Serialize)]
pub struct SessionCopy {
    /// The id of the session that was copied.
    pub original: String,
    pub id: String,
    /// Whether this command created the copy.
    pub is_new: bool,
}

impl<'a> SelectedSessions<'a> {
    /// Loads the transcripts of `instances` that contain `sessions`.
    pub fn load_transcripts(
        workspace: &Workspace,
        instances: &[&'a AgentInstance],
        sessions: &[(SessionGroupId, SessionSummary)],
        is_bulk: bool,
    ) -> Result<Self> {
        let ids: BTreeSet<_> = sessions.iter().map(|(_, summary)| summary.id.clone()).collect();
        let groups: HashSet<_> = sessions
            .iter()
            .map(|(group_id, summary)| (summary.agent.as_str(), *group_id))
            .collect();
        let mut streams = Vec::new();
        for &instance in instances {
            for Activity { stream, .. } in
                list_session_streams(workspace.repository.state(), instance)?
            {
                if groups.contains(&(instance.name.as_str(), stream.group_id)) {
                    streams.push((instance, stream));
                }
            }
        }
        let load_transcript = |(instance, stream): &(&'a AgentInstance, Stream)| {
            Transcript::load_stream(workspace, instance, stream)
        };
        let mut transcripts: Vec<_> =
            streams.par_iter().map(load_transcript).collect::<Result<_>>()?;
        let projects = Projects::new(workspace)?;
        transcripts.retain(|transcript| {
            transcript.list_summaries(&projects).iter().any(|summary| ids.contains(&summary.id))
        });
        Ok(Self { ids, transcripts, is_bulk })
    }

    /// Keeps only the sessions whose project is in or below `directory`, or in a worktree of a
    /// clone there.
    pub fn retain_project(&mut self, workspace: &Workspace, directory: &Path) -> Result<()> {
        let projects = Projects::new(workspace)?;
        let mut directories = workspace.machine.clones.list_worktrees_of(directory);
        directories.push(directory.to_owned());
        self.ids.clear();
        for transcript in std::mem::take(&mut self.transcripts) {
            let mut summaries = transcript.list_summaries(&projects);
            summaries
                .retain(|summary| directories.iter().any(|path| summary.is_in_directory(path)));
            if !summaries.is_empty() {
                self.ids.extend(summaries.into_iter().map(|summary| summary.id));
                self.transcripts.push(transcript);
            }
        }
        Ok(())
    }

    /// Returns the selected sessions of `instance` that are logs. A bulk selection omits the
    /// closed sides of forks.
    pub fn list_sessions(&self, instance: &AgentInstance) -> Vec<Session<'_>> {
        let sessions = self.iter_transcripts(&instance.name).flat_map(Transcript::list_sessions);
        sessions
            .filter(|session| self.ids.contains(&session.id))
            .filter(|session| !self.is_bulk || !session.is_closed)
            .collect()
    }

    /// Returns the streams of the selected whole-file sessions of `instance`.
    pub fn list_whole_sessions(&self, instance: &AgentInstance) -> Vec<&Stream> {
        let transcripts =
            self.iter_transcripts(&instance.name).filter(|transcript| transcript.is_whole());
        let mut streams: Vec<_> = transcripts.map(|transcript| &transcript.stream).collect();
        streams.dedup_by_key(|stream| stream.group_id);
        streams
    }

    fn iter_transcripts(&self, agent: &str) -> impl Iterator<Item = &Transcript<'a>> {
        self.transcripts.iter().filter(move |transcript| transcript.instance.name == agent)
    }
}
