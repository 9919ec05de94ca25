//! Resolves the argument of `chronicle why`. The search index is not used, because it lacks the
//! sessions that were never archived.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::format::{SessionGroupId, Stream};
use crate::manifest::resolve_real_path;
use crate::outcome::{Change, FileDiagnostic};
use crate::query::LIST_HINT;
use crate::sessions::{Divergence, Side, get_recency_key};
use crate::state::SegmentLocation;
use crate::workspace::{Workspace, list_session_streams};

/// The session group or the memory file to explain.
pub struct Target {
    pub agent: String,
    pub group_id: SessionGroupId,
    pub session: Option<String>,
    /// The name of the file's stream, if the file belongs to no session.
    file: Option<String>,
    /// The path that the user gave.
    pub path: Option<PathBuf>,
}

impl Target {
    /// Resolves a path, the start of an id, or a hit. Returns `None` for an unknown id.
    pub fn resolve_argument(
        workspace: &Workspace,
        argument: &str,
        forks: &[Divergence],
    ) -> Result<Option<Self>> {
        let path = workspace.env.resolve_user_path(argument.as_ref())?;
        if argument.contains('/') || path.is_file() {
            return Self::resolve_path(workspace, &path).map(Some);
        }
        let prefix = argument.split(':').next().unwrap_or(argument).trim();
        let state = workspace.repository.state();
        let mut ids = Vec::from_iter(state.find_session_ids(prefix)?);
        let sides = forks.iter().flat_map(|divergence| &divergence.sides);
        let fork_ids = sides.flat_map(|side| &side.fork_ids);
        ids.extend(fork_ids.filter(|id| id.starts_with(prefix)).cloned());
        ids.sort();
        ids.dedup();
        if ids.is_empty() || ids.iter().any(|id| id == prefix) {
            // A whole id also names a forgotten session.
            ids = vec![prefix.to_owned()];
        }
        if ids.len() > 1 {
            let message = format!(
                "`{prefix}` is the start of {} ids, such as {} and {}",
                ids.len(),
                ids[0],
                ids[1]
            );
            return Err(Error::usage(message).hint("give more characters of the id"));
        }
        let group_id = SessionGroupId::from_session_id(&ids[0]);
        let local_agents = workspace.instances.iter().map(|instance| instance.name.clone());
        for agent in local_agents.chain(state.list_agents()?) {
            let target =
                Self { agent, group_id, session: Some(ids[0].clone()), file: None, path: None };
            if target.is_known(workspace)? {
                return Ok(Some(target));
            }
        }
        Ok(None)
    }

    fn resolve_path(workspace: &Workspace, path: &Path) -> Result<Self> {
        // The file itself may be a symlink, which discover refuses.
        let parent = resolve_real_path(path.parent().unwrap_or(path));
        let real_path = parent.join(path.file_name().unwrap_or_default());
        for instance in &workspace.instances {
            let shared_log =
                instance.list_shared_log_paths().find(|log| instance.get_full_path(log) == path);
            if shared_log.is_some() {
                return Err(Error::usage(format!("{} has lines of many sessions", path.display()))
                    .hint("give the id of one session, with which its lines are synced"));
            }
            let Ok(relative_path) = real_path.strip_prefix(&instance.real_session_directory) else {
                continue;
            };
            let relative_path = relative_path.to_string_lossy();
            let Some(entry) = instance.identify_file(&relative_path) else {
                let message =
                    format!("{} is not a history file of {}", path.display(), instance.name);
                return Err(
                    Error::usage(message).hint("give the path of a transcript or a memory file")
                );
            };
            let Stream { agent, group_id, file } = workspace.machine.get_stream(instance, &entry);
            let file = entry.session.is_none().then_some(file);
            let path = Some(instance.get_full_path(&relative_path));
            let target = Self { agent, group_id, session: entry.session, file, path };
            if real_path.symlink_metadata().is_err() && !target.is_known(workspace)? {
                let message =
                    format!("{} does not exist, and is not archived", real_path.display());
                return Err(Error::usage(message).hint(LIST_HINT));
            }
            return Ok(target);
        }
        let mut message =
            format!("{} is outside every directory that a run scans:", path.display());
        for instance in &workspace.instances {
            let directory = instance.agent.get_session_directory();
            message += &format!("\n{}: {}", instance.name, directory.display());
        }
        Err(Error::usage(message).hint(
            "if it is a transcript, enable its agent and set `agents.NAME.root` in the manifest",
        ))
    }

    fn is_known(&self, workspace: &Workspace) -> Result<bool> {
        Ok(!self.list_streams(workspace)?.is_empty()
            || !self.list_local_paths(workspace)?.is_empty()
            || self.is_forgotten(workspace)?)
    }

    fn to_stream(&self) -> Stream {
        let file = self.file.clone().unwrap_or_default();
        Stream { agent: self.agent.clone(), group_id: self.group_id, file }
    }

    pub fn is_forgotten(&self, workspace: &Workspace) -> Result<bool> {
        workspace.repository.state().is_forgotten(&self.to_stream())
    }

    /// Returns the archived streams of the target.
    pub fn list_streams(&self, workspace: &Workspace) -> Result<Vec<Stream>> {
        let state = workspace.repository.state();
        let segments = state.list_group_segments(SegmentLocation::Archive, &self.to_stream())?;
        let mut streams = Vec::from_iter(segments.into_iter().map(|segment| segment.header.stream));
        streams.retain(|stream| self.file.as_ref().is_none_or(|file| *file == stream.file));
        streams.sort();
        streams.dedup();
        Ok(streams)
    }

    /// Returns the paths of the target's discovered files, the transcript first.
    pub fn list_local_paths(&self, workspace: &Workspace) -> Result<Vec<PathBuf>> {
        let Some(instance) = workspace.find_agent(&self.agent) else { return Ok(Vec::new()) };
        let mut files =
            workspace.repository.state().list_group_files(&instance.key, self.group_id)?;
        files.retain(|local| self.file.as_ref().is_none_or(|file| local.path.ends_with(file)));
        files.sort_by_key(|file| (file.session != self.session, file.path.len()));
        let paths = files.iter().map(|file| instance.get_full_path(&file.path));
        Ok(paths.filter(|path| path.exists()).collect())
    }

    /// Returns the sides of those `forks` that belong to the target.
    pub fn list_sides<'a>(&self, forks: &'a [Divergence]) -> Vec<&'a Side> {
        let own_forks = forks.iter().filter(|divergence| divergence.agent == self.agent);
        let is_in_group = |id: &String| SessionGroupId::from_session_id(id) == self.group_id;
        let sides = own_forks.flat_map(|divergence| &divergence.sides);
        sides.filter(|side| side.sessions.iter().any(is_in_group)).collect()
    }

    pub fn matches_change(&self, change: &Change) -> bool {
        change.agent == self.agent
            && match &change.session {
                Some(id) => SessionGroupId::from_session_id(id) == self.group_id,
                None => self.file.as_ref() == Some(&change.file),
            }
    }

    /// Returns whether `diagnostic` names one of the target's files, or a directory that has one.
    pub fn matches_diagnostic(&self, diagnostic: &FileDiagnostic, local_paths: &[PathBuf]) -> bool {
        let mut paths = local_paths.iter().chain(&self.path);
        paths.any(|path| path.starts_with(&diagnostic.path))
            || self.session.as_ref().is_some_and(|id| diagnostic.path.contains(id))
    }
}

/// Returns the id of the most recently active session.
pub fn find_last_session(workspace: &Workspace) -> Result<String> {
    let state = workspace.repository.state();
    let mut headers = Vec::new();
    for instance in &workspace.instances {
        for session in list_session_streams(state, instance)? {
            headers.extend(state.get_last_header(&session.stream)?);
        }
    }
    let latest = headers.into_iter().min_by_key(|header| get_recency_key(header.active));
    latest.and_then(|header| header.session).ok_or_else(|| {
        Error::usage("there are no sessions")
            .hint("`chronicle doctor` checks the agents' directories")
    })
}
