//! The scheduler-independent description of a scheduled run.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::paths::{get_schedule_path, search_path, validate_path_text};
use super::variables;
use crate::error::{Context, Result};
use crate::manifest::{Config, Environment};

/// A scheduled command. Times are in seconds, and no string contains a control character.
#[derive(Serialize, Deserialize)]
pub struct Job {
    pub program: String,
    pub variables: BTreeMap<String, String>,
    pub interval: u64,
    /// The time after which a run is killed. It exceeds the run's deadline, because a run completes
    /// an active transfer.
    pub kill_after: u64,
}

impl Job {
    pub fn new(
        config: &Config,
        manifest: &Path,
        env: &Environment,
        notices: &mut Vec<String>,
    ) -> Result<Self> {
        Ok(Self {
            program: validate_path_text(&find_own_executable(env)?)?.to_owned(),
            variables: variables::capture_variables(config, manifest, env, notices)?,
            interval: config.schedule.interval.as_secs(),
            kill_after: 2 * config.schedule.timeout.as_secs() + 6 * 60 * 60,
        })
    }

    /// Returns the limit in seconds of the random delay that keeps machines from pushing
    /// simultaneously.
    pub fn get_max_jitter(&self) -> u64 {
        (self.interval / 10).min(60)
    }

    /// Returns the path of the installed job's record, which avoids parsing three schedulers'
    /// files.
    pub fn get_record_path(env: &Environment) -> PathBuf {
        get_schedule_path("schedule.json", env)
    }

    pub fn load_recorded(env: &Environment) -> Option<Self> {
        serde_json::from_slice(&fs::read(Self::get_record_path(env)).ok()?).ok()
    }

    /// Returns a message for each path or variable that has changed since the job was installed.
    pub fn describe_changes(&self, env: &Environment) -> Vec<String> {
        let required_paths =
            [&self.program].into_iter().chain(self.variables.get(variables::MANIFEST));
        let missing_paths = required_paths.filter(|path| !Path::new(path).exists());
        let missing_paths =
            missing_paths.map(|path| format!("scheduled runs need {path}, which does not exist"));
        let changed_variables = variables::list_directory_variables()
            .filter(|name| {
                variables::resolve_value(name, env).as_ref() != self.variables.get(*name)
            })
            .map(|name| format!("scheduled runs have a different {name} than this shell"));
        missing_paths.chain(changed_variables).collect()
    }
}

/// Returns the path of this executable. A link on `PATH` is preferred, because it stays valid after
/// an upgrade.
pub fn find_own_executable(env: &Environment) -> Result<PathBuf> {
    let canonical_path = std::env::current_exe().and_then(fs::canonicalize);
    let canonical_path = canonical_path.context(|| "cannot find chronicle's own program")?;
    let mut links = search_path("chronicle", env);
    Ok(links
        .find(|link| link.canonicalize().is_ok_and(|target| target == canonical_path))
        .unwrap_or(canonical_path))
}
