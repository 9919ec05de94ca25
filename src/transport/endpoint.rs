//! A remote repository, and the fetch and push connections to it.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use git2::Oid;

use super::connection::{Connection, Service};
use super::destination::{Destination, Transport};
use super::git_config::GitConfig;
use super::http_exchange::Exchange;
use super::maintenance::Maintenance;
use super::process::Process;
use super::protocol::{Advertisement, Report};
use super::route::Route;
use super::{TimeLimit, Visibility};
use crate::error::{Context, Error, Result};
use crate::manifest::{Address, Environment, Remote};
use crate::store::read_loose_reference;

/// The idle timeout of commands that have no deadline, which may also hold the run lock.
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(20 * 60);

/// A remote repository and its transport.
#[derive(Clone)]
pub struct Endpoint {
    remote: Arc<Remote>,
    config: Arc<GitConfig>,
    fetch_destination: Destination,
    /// The destination of pushes, if git's `url.BASE.pushInsteadOf` makes it a different one.
    separate_push_destination: Option<Destination>,
    /// The idle timeout for a child process. HTTP connections have their own timeout.
    idle_timeout: Duration,
    time_limit: Option<TimeLimit>,
}

/// The result of a push that had no error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum PushResult {
    /// The reference now has the new value.
    Accepted,
    /// Another client moved the reference first.
    NonFastForward,
}

impl Endpoint {
    /// Reads the remote's URL, its token and git's configuration, without connecting.
    pub fn new(remote: &Remote, env: &Environment) -> Result<Self> {
        Self::with_time_limit(remote, env, None)
    }

    /// Like [`Self::new`], for connections that are aborted at `time_limit`.
    pub fn with_time_limit(
        remote: &Remote,
        env: &Environment,
        time_limit: Option<TimeLimit>,
    ) -> Result<Self> {
        let config = GitConfig::load(env)?;
        let fetch_route = Route::resolve(remote, &config, &["insteadOf"])?;
        let push_route = Route::resolve(remote, &config, &["pushInsteadOf", "insteadOf"])?;
        let push_route = Some(push_route).filter(|route| route.address != fetch_route.address);
        let create_destination = |route| Destination::new(route, remote, &config, env, time_limit);
        Ok(Self {
            fetch_destination: create_destination(fetch_route)?,
            separate_push_destination: push_route.map(create_destination).transpose()?,
            remote: Arc::new(remote.clone()),
            config: Arc::new(config),
            idle_timeout: DEFAULT_IDLE_TIMEOUT,
            time_limit,
        })
    }

    /// Returns the URL to which git's configuration redirects pushes, without credentials.
    pub fn get_rewritten_push_url(&self) -> Option<&str> {
        let destination = self.get_push_destination();
        destination.rewrite_note.as_ref().map(|_| destination.url.as_str())
    }

    fn get_push_destination(&self) -> &Destination {
        self.separate_push_destination.as_ref().unwrap_or(&self.fetch_destination)
    }

    /// Sets the idle timeout of connections. `None` selects the default.
    pub fn with_idle_timeout(self, idle_timeout: Option<Duration>) -> Self {
        Self { idle_timeout: idle_timeout.unwrap_or(DEFAULT_IDLE_TIMEOUT), ..self }
    }

    /// Returns the commit of a path remote's branch, if it can be read without starting git.
    pub fn peek_branch(&self) -> Option<Oid> {
        let Transport::Path(_, path) = &self.fetch_destination.transport else { return None };
        read_loose_reference(path, &self.remote.format_branch_ref())
    }

    /// Connects for a fetch, and reads the remote's references.
    pub fn connect_to_fetch(&self) -> Result<Fetch> {
        let (connection, advertisement) = self.connect(Service::UploadPack)?;
        Ok(Fetch { connection, advertisement })
    }

    /// Connects for one push, and sends nothing yet.
    pub fn connect_to_push(&self) -> Result<Push> {
        let (connection, advertisement) = self.connect(Service::ReceivePack)?;
        Ok(Push { endpoint: self.clone(), connection, advertisement })
    }

    /// Probes over HTTP whether the repository can be read without a login.
    pub fn probe_visibility(&self, env: &Environment) -> Result<Visibility> {
        let destination = self.get_push_destination();
        let mut visibility = destination.probe_visibility(&self.config, env)?;
        if !matches!(destination.transport, Transport::Ssh(_)) {
            return Ok(visibility);
        }
        // A rewrite to an SSH address must not disable the check, so the repository's other
        // addresses are probed instead.
        if visibility == Visibility::Unknown && self.separate_push_destination.is_some() {
            visibility = self.fetch_destination.probe_visibility(&self.config, env)?;
        }
        if visibility == Visibility::Unknown && self.fetch_destination.rewrite_note.is_some() {
            let route = Route { address: Address::parse(&self.remote.url)?, rewrite_note: None };
            let original = Destination::new(route, &self.remote, &self.config, env, None)?;
            visibility = original.probe_visibility(&self.config, env)?;
        }
        Ok(visibility)
    }

    /// Checks that a push is permitted, without changing the remote.
    pub fn check_push(&self) -> Result<()> {
        self.connect(Service::ReceivePack)?;
        // A host checks write access on connection, but local git checks it only when it writes.
        let Transport::Path(_, path) = &self.get_push_destination().transport else {
            return Ok(());
        };
        for name in ["objects", "refs"] {
            let directory = path.join(name);
            if directory.exists() {
                crate::disk::check_writable(&directory)?;
            }
        }
        Ok(())
    }

    /// Moves `reference` from `old` to `new`, sending the pack that `write_pack` streams.
    pub fn push(
        &self,
        reference: &str,
        old: Option<Oid>,
        new: Oid,
        write_pack: &mut dyn FnMut(&mut dyn Write) -> Result<()>,
    ) -> Result<PushResult> {
        self.connect_to_push()?.send_pack(reference, old, new, write_pack)
    }

    /// Returns the loose objects and the temporary files of a path remote.
    pub fn list_unpacked_files(&self) -> Result<Vec<PathBuf>> {
        match self.open_maintenance()? {
            Some(maintenance) => maintenance.list_unpacked_files(),
            None => Ok(Vec::new()),
        }
    }

    /// Deletes the unreachable objects and the `old_files` of a path remote. Other transports have
    /// no such operation.
    pub fn prune_objects(&self, old_files: &[PathBuf]) -> Result<()> {
        let Some(maintenance) = self.open_maintenance()? else { return Ok(()) };
        let result = maintenance.prune_objects(old_files);
        result.context(|| "cannot prune unreachable objects").map_err(|error| {
            error.hint(
                "check the remote's permissions or, after a timeout, raise `schedule.timeout`",
            )
        })
    }

    fn open_maintenance(&self) -> Result<Option<Maintenance<'_>>> {
        let Transport::Path(git, path) = &self.get_push_destination().transport else {
            return Ok(None);
        };
        Maintenance::new(git, path, self.idle_timeout).map(Some)
    }

    fn set_timeouts(&self, process: Process) -> Result<Process> {
        Ok(process.with_idle_timeout(self.idle_timeout)?.with_time_limit(self.time_limit))
    }

    fn connect(&self, service: Service) -> Result<(Box<dyn Connection>, Advertisement)> {
        let (destination, operation) = match service {
            Service::UploadPack => (&self.fetch_destination, "fetch"),
            Service::ReceivePack => (self.get_push_destination(), "push"),
        };
        tracing::info!(
            "remote `{}`: connecting to {} to {operation} {}",
            self.remote.name,
            destination.url,
            self.remote.format_branch_ref()
        );
        self.open_connection(&destination.transport, service).map_err(|mut error| {
            error.message.extend(destination.rewrite_note.iter().map(|note| format!("\n  {note}")));
            error
        })
    }

    fn open_connection(
        &self,
        transport: &Transport,
        service: Service,
    ) -> Result<(Box<dyn Connection>, Advertisement)> {
        let mut connection: Box<dyn Connection> = match transport {
            Transport::Path(git, path) => Box::new(self.set_timeouts(git.serve(service, path)?)?),
            Transport::Ssh(ssh) => {
                Box::new(self.set_timeouts(ssh.connect(service, self.time_limit)?)?)
            }
            Transport::Http(server) => {
                Box::new(Exchange::open(server, service, self.idle_timeout)?)
            }
        };
        let advertisement = Advertisement::read(&mut *connection)?;
        connection.finish_response();
        tracing::debug!("the remote has {} references", advertisement.refs.len());
        Ok((connection, advertisement))
    }
}

/// An open connection for one push. Dropping it waits for the server's process to exit.
pub struct Push {
    endpoint: Endpoint,
    connection: Box<dyn Connection>,
    advertisement: Advertisement,
}

impl Push {
    /// Moves `reference` from `old` to `new`, sending the pack that `write_pack` streams.
    pub fn send_pack(
        &mut self,
        reference: &str,
        old: Option<Oid>,
        new: Oid,
        write_pack: &mut dyn FnMut(&mut dyn Write) -> Result<()>,
    ) -> Result<PushResult> {
        let has_moved = |refs: &BTreeMap<String, Oid>| refs.get(reference).copied() != old;
        if old.is_none() || has_moved(&self.advertisement.refs) {
            self.check_same_repository()?;
        }
        if has_moved(&self.advertisement.refs) {
            return Ok(PushResult::NonFastForward);
        }
        match self.advertisement.push(&mut *self.connection, reference, old, new, write_pack)? {
            Report::Accepted => {
                if let Ok(Some(maintenance)) = self.endpoint.open_maintenance() {
                    maintenance.repack_objects();
                }
                Ok(PushResult::Accepted)
            }
            // Each host reports a concurrent push differently, and git reports it like a stale lock
            // file, which the user has to fix. Reading the references again distinguishes the two
            // cases.
            Report::Refused(reason) => match self.endpoint.connect_to_fetch() {
                Ok(fetch) if has_moved(fetch.get_refs()) => Ok(PushResult::NonFastForward),
                _ => Err(reason),
            },
        }
    }

    /// Fails if a separate push URL has other branches than the fetch URL, because only a fetch
    /// checks that a repository is chronicle's.
    fn check_same_repository(&self) -> Result<()> {
        let Some(destination) = &self.endpoint.separate_push_destination else { return Ok(()) };
        let fetch = self.endpoint.connect_to_fetch()?;
        let [fetch_branches, push_branches] = [fetch.get_refs(), &self.advertisement.refs]
            .map(|refs| refs.iter().filter(|(name, _)| name.starts_with("refs/heads/")));
        if fetch_branches.eq(push_branches) {
            return Ok(());
        }
        Err(Error::retry(format!(
            "nothing was pushed: {} has other commits than {}, which is fetched",
            destination.url, self.endpoint.fetch_destination.url
        ))
        .hint("if this persists, make git's `url.*.pushInsteadOf` name the same repository"))
    }
}

/// An open connection from which one pack can be downloaded. Dropping it closes the connection.
pub struct Fetch {
    connection: Box<dyn Connection>,
    advertisement: Advertisement,
}

impl Fetch {
    /// Returns the remote's references under `refs/`.
    pub fn get_refs(&self) -> &BTreeMap<String, Oid> {
        &self.advertisement.refs
    }

    /// Writes to `pack` the objects that are reachable from `want` but not from `haves`. The pack
    /// is never thin.
    pub fn download_pack(mut self, want: Oid, haves: &[Oid], pack: &mut dyn Write) -> Result<()> {
        self.advertisement.fetch(&mut *self.connection, want, haves, pack)
    }
}
