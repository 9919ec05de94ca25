//! Caches endpoints, so that a run's push reuses the certificates, login and HTTP connection of its
//! fetch.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Endpoint, TimeLimit};
use crate::error::Result;
use crate::manifest::{Environment, Remote};

/// One endpoint for each remote, by the remote's name.
#[derive(Default)]
pub struct EndpointCache(Mutex<HashMap<String, Endpoint>>);

impl EndpointCache {
    /// Returns the endpoint of `remote`, which is created on first use.
    pub fn get_endpoint(
        &self,
        remote: &Remote,
        env: &Environment,
        time_limit: Option<TimeLimit>,
    ) -> Result<Endpoint> {
        if let Some(endpoint) = self.lock_endpoints().get(&remote.name) {
            return Ok(endpoint.clone());
        }
        let endpoint = Endpoint::with_time_limit(remote, env, time_limit)?;
        self.lock_endpoints().insert(remote.name.clone(), endpoint.clone());
        Ok(endpoint)
    }

    fn lock_endpoints(&self) -> MutexGuard<'_, HashMap<String, Endpoint>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
