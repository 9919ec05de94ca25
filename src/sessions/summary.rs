//! The metadata by which a session is listed.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;

use super::activity::get_last_activity;
use crate::agents::Entry;
use crate::format::{Header, Segment, SessionGroupId};
use crate::manifest::resolve_real_path;
use crate::secrets::Scanner;
use crate::state::LocalFile;
use crate::workspace::{AgentInstance, LocalStatus, Projects, Session};

/// The metadata of one session.
#[derive(Clone, Debug, Serialize)]
pub struct SessionSummary {
    /// The session's id on this machine.
    pub id: String,
    /// The agent's name in the manifest.
    pub agent: String,
    /// The local path of the project, which may not exist.
    pub project: Option<PathBuf>,
    /// The session's name, or its first prompt if it has no name.
    pub title: Option<String>,
    /// The machine that wrote the last segment.
    pub machine: String,
    /// The time of the session's last activity.
    pub last_activity: Timestamp,
    /// Whether the session has a local file. If `false`, it exists only in the archive.
    pub here: bool,
    /// Whether the session is a fork that a divergence created.
    pub fork: bool,
    /// The id that names this side of a fork on every machine, if the session has diverged.
    pub fork_id: Option<String>,
    /// Whether `forks keep` has closed this side of a fork.
    pub closed: bool,
    /// The path of the local transcript, if it exists.
    pub path: Option<PathBuf>,
}

impl SessionSummary {
    pub(super) fn new(
        instance: &AgentInstance,
        session: &Session,
        has_other_sides: bool,
        projects: &Projects,
    ) -> Option<Self> {
        let Session { id, branch, local_status, fork_ids, is_closed } = session;
        let last_header = branch.get_last_header()?;
        let file = local_status.get_local_file();
        let location = branch.get_location_header()?;
        let project = match file.and_then(|file| file.cursor.as_ref()?.project.as_ref()) {
            Some(local_project) => {
                projects.find_new_project(location, local_project).or(Some(local_project.clone()))
            }
            None => projects.resolve_project(location),
        };
        Some(Self {
            id: id.clone(),
            agent: instance.name.clone(),
            project,
            title: branch.get_title().map(|title| title.text.clone()),
            machine: last_header.machine.clone(),
            last_activity: get_last_activity(last_header, branch.list_headers()),
            here: matches!(local_status, LocalStatus::Present(_)),
            fork: SessionGroupId::from_fork_id(id).is_some(),
            fork_id: fork_ids.last().filter(|_| has_other_sides).cloned(),
            closed: *is_closed,
            path: file.map(|file| instance.get_full_path(&file.path)),
        })
    }

    /// Returns the summary of a whole-file session. `latest` is the header of its latest version.
    pub(super) fn from_whole_session(
        instance: &AgentInstance,
        latest: &Header,
        segments: &[Segment],
        file: Option<&LocalFile>,
        projects: &Projects,
    ) -> Option<Self> {
        // Use the project that contains the local file, unless the header names a second directory.
        let directory = projects.resolve_directory_name(instance, latest);
        let path = Entry::format_path(&directory, latest.session.as_deref(), &latest.stream.file);
        let enclosing_project =
            instance.agent.find_enclosing_project(&path).filter(|_| latest.dirs.len() == 1);
        Some(Self {
            id: latest.session.clone()?,
            agent: instance.name.clone(),
            project: enclosing_project.or_else(|| projects.resolve_project(latest)),
            title: latest.title.as_ref().map(|title| title.text.clone()),
            machine: latest.machine.clone(),
            last_activity: get_last_activity(
                latest,
                segments.iter().map(|segment| &segment.header),
            ),
            here: file.is_some(),
            fork: false,
            fork_id: None,
            closed: false,
            path: file.map(|file| instance.get_full_path(&file.path)),
        })
    }

    /// Replaces the secrets in `title` with redaction markers.
    pub fn mask_title(&mut self, scanner: &Scanner) {
        if let Some(title) = &mut self.title {
            *title = scanner.mask_title(title);
        }
    }

    /// Returns whether `project` is `directory` or one of its descendants.
    pub fn is_in_directory(&self, directory: &Path) -> bool {
        self.project.as_ref().is_some_and(|project| {
            resolve_real_path(project).starts_with(resolve_real_path(directory))
        })
    }
}
