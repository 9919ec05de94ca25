//! Decides which sessions are recent enough to be written, and which projects are written at all. A
//! local file is extended regardless of the window.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use crate::clock;
use crate::error::Result;
use crate::format::{Header, Stream};
use crate::manifest::{Coverage, Include};
use crate::state::{Activity, Queue, SegmentLocation};
use crate::workspace::{AgentInstance, ProjectLocator, Projects, Workspace, list_session_streams};

pub struct Window<'a> {
    /// The value of `materialize.projects`, if it is set.
    project_filter: Option<(&'a Include, ProjectLocator<'a>)>,
    min_active_time: Option<Timestamp>,
    /// The sessions that exceed `max_per_project`.
    excess_sessions: HashSet<Stream>,
}

impl<'a> Window<'a> {
    pub fn new(
        workspace: &'a Workspace,
        instance: &AgentInstance,
        projects: &Projects,
    ) -> Result<Self> {
        let limits = workspace.config.materialize.window;
        let state = workspace.repository.state();
        let min_active_time = limits.max_age.and_then(|age| Timestamp::now().checked_sub(age).ok());
        let mut excess_sessions = HashSet::new();
        if let Some(max_count) = limits.max_per_project {
            let mut sessions = list_session_streams(state, instance)?;
            for session in &mut sessions {
                session.active = get_plausible_activity(workspace, session)?;
            }
            sessions.sort_by_key(|session| Reverse(session.active));
            let mut counts = HashMap::<_, usize>::new();
            for session in sessions {
                let project = session.project.map(|path| projects.resolve_likeliest_path(&path));
                let count = counts.entry(project).or_default();
                *count += 1;
                if *count > max_count {
                    excess_sessions.insert(session.stream);
                }
            }
        }
        let project_filter = match &workspace.config.materialize.projects {
            Some(include) => Some((include, ProjectLocator::new(workspace)?)),
            None => None,
        };
        Ok(Self { project_filter, min_active_time, excess_sessions })
    }

    /// Returns whether `materialize.projects` covers any directory of the file of `header`.
    pub fn includes_project(&self, header: &Header) -> bool {
        let Some((include, locator)) = &self.project_filter else { return true };
        // An error of the state database is reported by the caller's next query.
        let locations = locator.list_locations(header).unwrap_or_default();
        locations.iter().any(|location| location.match_include(include) == Coverage::Inside)
    }

    /// Returns whether the window includes the session whose last segment has `last_header`.
    pub fn includes_session(&self, last_header: &Header) -> bool {
        self.find_exceeded_limit(last_header).is_none()
    }

    /// Returns the key of the manifest that omits the session whose last segment has `last_header`.
    pub fn find_exceeded_limit(&self, last_header: &Header) -> Option<&'static str> {
        if Some(last_header.active) < self.min_active_time {
            Some("materialize.max_age")
        } else if self.excess_sessions.contains(&last_header.stream) {
            Some("materialize.max_per_project")
        } else if !self.includes_project(last_header) {
            Some("materialize.projects")
        } else {
            None
        }
    }
}

/// Returns the key of the manifest that omits each of the sessions `streams` of `instance`.
pub fn list_exceeded_limits(
    workspace: &Workspace,
    instance: &AgentInstance,
    streams: &[Stream],
) -> Result<Vec<&'static str>> {
    let window = Window::new(workspace, instance, &Projects::new(workspace)?)?;
    let mut limits = Vec::new();
    for stream in streams {
        if let Some(header) = workspace.repository.state().get_last_header(stream)?
            && let Some(limit) = window.find_exceeded_limit(&header)
        {
            tracing::info!(session = header.session, "outside `{limit}`");
            limits.push(limit);
        }
    }
    Ok(limits)
}

/// Records that the window is applied now, for [`requeue_after_wrong_clock`].
pub fn record_window_time(workspace: &Workspace, instance: &AgentInstance) -> Result<()> {
    if workspace.config.materialize.window == Default::default() {
        return Ok(());
    }
    let queue = Queue::Materialize(&instance.key);
    workspace.repository.state().set_processing_time(queue, Timestamp::now())
}

/// Queues every session again if the window was last applied at a time that is in the future.
pub fn requeue_after_wrong_clock(workspace: &Workspace, instance: &AgentInstance) -> Result<()> {
    let state = workspace.repository.state();
    let queue = Queue::Materialize(&instance.key);
    if workspace.config.materialize.window == Default::default()
        || !state.get_processing_time(queue)?.is_some_and(clock::is_future)
    {
        return Ok(());
    }
    state.run_transaction(|| {
        for activity in state.list_stream_activity(&instance.name, None)? {
            state.enqueue_stream(queue, &activity.stream, 0)?;
        }
        state.set_processing_time(queue, Timestamp::now())
    })
}

/// Returns the session's latest activity that is not in the future, in milliseconds, or else 0.
fn get_plausible_activity(workspace: &Workspace, session: &Activity) -> Result<i64> {
    let limit = clock::get_latest_plausible_time().as_millisecond();
    if session.active <= limit {
        return Ok(session.active);
    }
    let segments =
        workspace.repository.state().list_segments(SegmentLocation::Archive, &session.stream, 0)?;
    let times = segments.iter().map(|segment| segment.header.active.as_millisecond());
    Ok(times.filter(|time| *time <= limit).max().unwrap_or_default())
}
