//! The agent instance that files are written to.

use std::collections::HashSet;
use std::path::Path;

use super::window::{Window, record_window_time};
use crate::agents::Entry;
use crate::canonical::Mapper;
use crate::error::{Error, Result};
use crate::format::{Base, Branch, Decisions, SessionGroupId};
use crate::state::SegmentLocation;
use crate::workspace::{AgentInstance, Projects, Workspace, build_sessions, locate_ordinal};

/// The inputs that all jobs for one agent instance share.
pub struct Destination<'a> {
    pub workspace: &'a Workspace<'a>,
    pub instance: &'a AgentInstance,
    pub projects: Projects<'a>,
    pub window: Window<'a>,
    /// The ids of the sessions that the agent has open.
    pub open_sessions: HashSet<String>,
    /// The base sessions, which other sessions continue. They are written even if they are outside
    /// the window.
    pub required_bases: &'a [Base],
}

impl<'a> Destination<'a> {
    pub fn new(workspace: &'a Workspace<'a>, instance: &'a AgentInstance) -> Result<Self> {
        let projects = Projects::new(workspace)?;
        record_window_time(workspace, instance)?;
        let window = Window::new(workspace, instance, &projects)?;
        let open_sessions = instance
            .agent
            .as_open_sessions()
            .map(|agent| agent.list_open_sessions())
            .unwrap_or_default();
        Ok(Self { workspace, instance, projects, window, open_sessions, required_bases: &[] })
    }

    /// Fails if the agent has the session of `entry` open.
    pub fn check_closed(&self, entry: &Entry) -> Result<()> {
        match &entry.session {
            Some(id) if self.open_sessions.contains(id) => {
                Err(Error::retry("the session is open in a running agent")
                    .hint("quit the agent; the next run continues"))
            }
            _ => Ok(()),
        }
    }

    /// Fails if the agent records no open sessions, and is running in `project`. Such an agent would
    /// recreate a file that is moved or removed, without its earlier lines.
    pub fn check_not_running(&self, project: &Path) -> Result<()> {
        let lookup = self.instance.agent.as_process_lookup();
        if !lookup.is_some_and(|lookup| lookup.is_running_in(project)) {
            return Ok(());
        }
        let agent = &self.instance.name;
        let message = format!("the session may be open, because {agent} is running in its project");
        Err(Error::retry(message).hint(format!("quit {agent}; the next run continues")))
    }

    /// Returns the name of the local directory that `branch` belongs in.
    pub fn get_directory_name(&self, branch: &Branch) -> String {
        let resolve = |header| self.projects.resolve_directory_name(self.instance, header);
        branch.get_location_header().map(resolve).unwrap_or_default()
    }

    /// Returns the mapper for writing `lines` into `entry`. If `lines` continue a session that has
    /// no local file, this adds that session to `missing_bases` and fails.
    pub fn create_mapper<'e>(
        &self,
        entry: &'e Entry,
        lines: &Branch,
        missing_bases: &mut Vec<Base>,
    ) -> Result<Mapper<'e>>
    where
        'a: 'e,
    {
        let mut mapper = self.instance.create_mapper(&self.workspace.machine.home, entry);
        if let Some(base) = lines.list_headers().find_map(|header| header.base.as_ref()) {
            let Some((reference, offset)) = self.locate_base(base)? else {
                missing_bases.push(base.clone());
                return Err(Error::retry("the base session of this fork has no local file yet"));
            };
            mapper.set_base(&reference, &offset.to_string());
        }
        Ok(mapper)
    }

    /// Returns the agent's reference to the local file that has `base`, and the byte offset in it.
    fn locate_base(&self, base: &Base) -> Result<Option<(String, u64)>> {
        let Self { workspace, instance, .. } = *self;
        let state = workspace.repository.state();
        let segments = state.list_segments(SegmentLocation::Archive, &base.stream, 0)?;
        let files = state.list_group_files(&instance.key, base.stream.group_id)?;
        let mut sessions =
            build_sessions(instance, &segments, 0, &files, &[], &Decisions::default());
        sessions.retain(|session| session.branch.contains(base.position));
        // The original session takes precedence over its forks.
        sessions.sort_by_key(|session| SessionGroupId::from_fork_id(&session.id).is_some());
        for session in &sessions {
            let file = session.local_status.get_local_file();
            let Some(entry) = file.and_then(|file| instance.get_entry(file)) else { continue };
            if let Some((_, offset)) = locate_ordinal(workspace, instance, &entry, base.ordinal)? {
                let reference = instance.get_schema().get_base_reference(&entry);
                return Ok(reference.map(|reference| (reference.to_owned(), offset)));
            }
        }
        Ok(None)
    }
}
