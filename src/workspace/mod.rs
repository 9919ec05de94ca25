//! Combines the repository with this machine's paths, tokens, agents and exclusions.

mod agent_instance;
mod base;
mod clones;
mod decisions;
mod directory_state;
mod exclusion;
mod forgotten_memory;
mod fork_ids;
mod identify;
mod inclusion;
mod lines;
mod location;
mod machine;
mod matching;
mod project_locator;
mod projects;
mod provenance;
mod remote_filter;
mod revision;
mod sessions;
mod stored_names;
mod subscription;
mod tombstones;
mod undetermined;
mod worktrees;

use std::thread;
use std::time::{Duration, Instant};

pub use self::agent_instance::AgentInstance;
pub use self::base::{BaseLookup, locate_ordinal, resolve_base};
pub use self::directory_state::has_undetermined_repository;
pub use self::exclusion::{Exclusion, ExclusionResult, record_exclusions};
pub use self::identify::{IdentifiedLine, LineIdentifier, LineIndex, canonicalize_record};
pub use self::lines::{Lines, create_line_length_error};
pub use self::machine::{Machine, TOKENS_AGENT};
pub use self::matching::match_repositories;
pub use self::project_locator::ProjectLocator;
pub use self::projects::Projects;
pub use self::remote_filter::RemoteFilter;
pub use self::sessions::{
    LocalStatus, Session, build_sessions, list_open_fork_ids, list_session_streams, load_forks,
    merge_generations,
};
pub use self::subscription::{describe_clones, subscribe_agent};
pub use self::tombstones::{add_tombstones, apply_tombstones};
use crate::error::{Cause, Error, Result};
use crate::manifest::{Config, Environment};
use crate::mode::Mode;
use crate::progress::Progress;
use crate::repository::Repository;

const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// An open repository, with the manifest and the machine that it is read or written for.
pub struct Workspace<'a> {
    pub config: &'a Config,
    pub env: &'a Environment,
    pub machine: Machine,
    /// The enabled agents.
    pub instances: Vec<AgentInstance>,
    pub repository: Repository,
    pub progress: &'a dyn Progress,
}

impl<'a> Workspace<'a> {
    /// Opens the repository for writing: under the run lock or, in a dry run, as an overlay.
    pub fn open(
        config: &'a Config,
        env: &'a Environment,
        mode: Mode,
        progress: &'a dyn Progress,
    ) -> Result<Self> {
        Self::recover_repository(config, env, Repository::open(env, mode)?, progress)
    }

    /// Opens the repository for a query that archives new lines. Other commands wait for its lock.
    pub fn open_for_query(
        config: &'a Config,
        env: &'a Environment,
        progress: &'a dyn Progress,
    ) -> Result<Self> {
        Self::recover_repository(config, env, Repository::open_for_query(env)?, progress)
    }

    /// Wraps `repository`, and recovers its state after a crash.
    pub fn recover_repository(
        config: &'a Config,
        env: &'a Environment,
        repository: Repository,
        progress: &'a dyn Progress,
    ) -> Result<Self> {
        repository.recover_state()?;
        let workspace = Self::from_repository(config, env, repository, progress);
        workspace.restore_tombstones()?;
        if workspace.repository.mode() == Mode::Real {
            let instance_ids = workspace.instances.iter().map(AgentInstance::derive_id).collect();
            config
                .save_record(&config.exclude, env, |record| record.instance_ids = instance_ids)?;
        }
        Ok(workspace)
    }

    /// Calls [`Self::open`], and waits up to `schedule.timeout` for the run lock.
    pub fn open_waiting_for_lock(
        config: &'a Config,
        env: &'a Environment,
        mode: Mode,
        progress: &'a dyn Progress,
    ) -> Result<Self> {
        Self::retry_while_locked(config, || Self::open(config, env, mode, progress))
    }

    /// Repeats `open` while a run holds the lock, for up to `schedule.timeout`.
    pub fn retry_while_locked<T>(config: &Config, open: impl Fn() -> Result<T>) -> Result<T> {
        let start = Instant::now();
        loop {
            let result = open();
            let is_locked = matches!(result, Err(Error { cause: Cause::LockHeld, .. }));
            if !is_locked || start.elapsed() >= config.schedule.timeout {
                return result;
            }
            thread::sleep(LOCK_POLL_INTERVAL);
        }
    }

    /// Opens the repository for reading without a lock. Uses an overlay if the state database is
    /// outdated.
    pub fn open_read_only(
        config: &'a Config,
        env: &'a Environment,
        progress: &'a dyn Progress,
    ) -> Result<Self> {
        let workspace = match Repository::open_read_only(env) {
            Some(repository) => Self::from_repository(config, env, repository, progress),
            None => Self::open(config, env, Mode::Dry, progress)?,
        };
        // A query must also work in a read-only data directory, and finds the clone again then.
        let _ = workspace.machine.clones.save_record();
        Ok(workspace)
    }

    /// Wraps `repository` without recovering its state, so its catalog may be outdated.
    pub fn from_repository(
        config: &'a Config,
        env: &'a Environment,
        repository: Repository,
        progress: &'a dyn Progress,
    ) -> Self {
        let machine = Machine::new(config, env);
        let instances = AgentInstance::list_enabled(config, env);
        Self { config, env, machine, instances, repository, progress }
    }

    /// Records the clones in `projects.roots`, if those directories have changed.
    pub fn search_project_roots(&self) -> Result<()> {
        self.machine.clones.search_roots(&self.config.projects.roots);
        self.save_clones()
    }

    /// Stores the clones that were found so far, unless this is a dry run.
    pub fn save_clones(&self) -> Result<()> {
        match self.repository.mode() {
            Mode::Real => self.machine.clones.save_record(),
            Mode::Dry => Ok(()),
        }
    }

    /// Returns the enabled agent with this `name`.
    pub fn find_agent(&self, name: &str) -> Option<&AgentInstance> {
        self.instances.iter().find(|instance| instance.name == name)
    }
}
