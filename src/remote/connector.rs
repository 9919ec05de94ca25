//! Creates the endpoints of remotes, with the timeout that the deadline implies.

use std::collections::HashMap;
use std::panic::resume_unwind;
use std::sync::{Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use git2::Oid;

use super::Deadline;
use crate::error::Result;
use crate::manifest::{Environment, Remote};
use crate::transport::{Endpoint, EndpointCache, Fetch};

/// A server may close a connection that is idle while the state is rebuilt.
const MAX_EARLY_CONNECTION_AGE: Duration = Duration::from_secs(5);

/// Creates endpoints for one run.
pub struct Connector<'a> {
    env: &'a Environment,
    deadline: Deadline,
    endpoints: EndpointCache,
    /// The connections that were started ahead of their fetch, by the remote's name.
    early_connections: Mutex<HashMap<String, EarlyConnection>>,
}

struct EarlyConnection {
    start: Instant,
    thread: JoinHandle<Result<Fetch>>,
}

impl<'a> Connector<'a> {
    pub fn new(env: &'a Environment, deadline: Deadline) -> Self {
        Self {
            env,
            deadline,
            endpoints: EndpointCache::default(),
            early_connections: Mutex::default(),
        }
    }

    pub fn deadline(&self) -> Deadline {
        self.deadline
    }

    /// Returns whether `remote` is still at `known_commit`, if that shows without a connection.
    /// Starting git would take a fifth of an idle run.
    pub fn is_unchanged(&self, remote: &Remote, known_commit: Option<Oid>) -> bool {
        let commit = self.create_endpoint(remote).ok().and_then(|endpoint| endpoint.peek_branch());
        commit.is_some() && commit == known_commit
    }

    /// Starts to connect to `remote` for its next fetch. The caller must hold the run lock, because
    /// the remote's references could otherwise predate another run's push.
    pub fn start_fetch_connection(&mut self, remote: &Remote) {
        let endpoint = self.create_endpoint(remote);
        let thread = thread::spawn(|| endpoint?.connect_to_fetch());
        let connection = EarlyConnection { start: Instant::now(), thread };
        let connections = self.early_connections.get_mut().unwrap_or_else(PoisonError::into_inner);
        connections.insert(remote.name.clone(), connection);
    }

    /// Returns the connection that [`Self::start_fetch_connection`] has started, or else a new one.
    pub fn connect_to_fetch(&self, remote: &Remote) -> Result<Fetch> {
        let mut connections = self.early_connections.lock().unwrap_or_else(PoisonError::into_inner);
        let early_connection = connections.remove(&remote.name);
        drop(connections);
        match early_connection.filter(|early| early.start.elapsed() < MAX_EARLY_CONNECTION_AGE) {
            Some(early) => early.thread.join().unwrap_or_else(|panic| resume_unwind(panic)),
            None => self.create_endpoint(remote)?.connect_to_fetch(),
        }
    }

    /// Returns the endpoint of `remote`, with the idle timeout that the deadline implies.
    pub fn create_endpoint(&self, remote: &Remote) -> Result<Endpoint> {
        let endpoint = self.endpoints.get_endpoint(remote, self.env, self.deadline.time_limit())?;
        Ok(endpoint.with_idle_timeout(self.deadline.get_idle_timeout()))
    }
}
