//! One address of a remote, and the transport that reaches it.

use std::path::PathBuf;
use std::sync::Arc;

use super::git::Git;
use super::git_config::GitConfig;
use super::http::Server;
use super::public_hosts::find_https_address;
use super::route::{Route, format_address};
use super::ssh::Ssh;
use super::{TimeLimit, Visibility};
use crate::error::Result;
use crate::manifest::{Address, Environment, Remote};

#[derive(Clone)]
pub struct Destination {
    pub transport: Transport,
    /// The address without credentials.
    pub url: String,
    /// What git's configuration does to the manifest's URL, for error messages.
    pub rewrite_note: Option<String>,
}

#[derive(Clone)]
pub enum Transport {
    Path(Git, PathBuf),
    Ssh(Ssh),
    Http(Arc<Server>),
}

impl Destination {
    pub fn new(
        route: Route,
        remote: &Remote,
        config: &GitConfig,
        env: &Environment,
        time_limit: Option<TimeLimit>,
    ) -> Result<Self> {
        let url = format_address(&route.address);
        if let Some(note) = &route.rewrite_note {
            tracing::info!("remote `{}`: {note}", remote.name);
        }
        let transport = match route.address {
            Address::Path(path) => Transport::Path(Git::new(env), path),
            Address::Ssh(address) => Transport::Ssh(Ssh::new(address, remote, config, env)),
            Address::Http(address) => {
                let server = Server::new(address, remote.token_file.as_deref(), config, env)?;
                Transport::Http(Arc::new(server.with_time_limit(time_limit)))
            }
        };
        Ok(Self { transport, url, rewrite_note: route.rewrite_note })
    }

    /// Probes over HTTP whether the repository can be read without a login.
    pub fn probe_visibility(&self, config: &GitConfig, env: &Environment) -> Result<Visibility> {
        match &self.transport {
            Transport::Path(..) => Ok(Visibility::Unknown),
            Transport::Ssh(ssh) => {
                let find_by_alias = || find_https_address(&ssh.resolve_alias()?);
                let Some(address) = find_https_address(&ssh.address).or_else(find_by_alias) else {
                    return Ok(Visibility::Unknown);
                };
                Server::new(address, None, config, env)?.probe_visibility()
            }
            Transport::Http(server) => server.probe_visibility(),
        }
    }
}
