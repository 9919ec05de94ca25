//! Finds the streams whose archived lines have not reached every remote.

use std::collections::HashSet;

use super::is_policy_stale;
use crate::error::Result;
use crate::format::Stream;
use crate::state::Queue;
use crate::workspace::Workspace;

/// The streams with lines that an earlier run left unsent. An edit can still withhold those lines.
#[derive(Default)]
pub struct Backlog {
    /// Whether a remote or its settings are new, so that any archived line may be sent next.
    has_new_policy: bool,
    has_outbox: bool,
    queued_streams: HashSet<Stream>,
}

impl Backlog {
    pub fn load_backlog(workspace: &Workspace) -> Result<Self> {
        let repository = &workspace.repository;
        let mut backlog = Self::default();
        for remote in &workspace.config.remotes {
            let name = &remote.storage_name;
            backlog.has_new_policy |= is_policy_stale(workspace, remote)?;
            backlog.has_outbox |= repository.has_outbox(name)?;
            let queued = repository.state().list_queued(Queue::Publish(name))?;
            backlog.queued_streams.extend(queued.into_iter().map(|(stream, _)| stream));
        }
        Ok(backlog)
    }

    pub fn contains(&self, stream: &Stream) -> bool {
        self.has_new_policy || self.has_outbox || self.queued_streams.contains(stream)
    }

    pub fn has_new_policy(&self) -> bool {
        self.has_new_policy
    }
}
