//! Reconstructs the program and the environment of a scheduled run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::job::{Job, find_own_executable};
use super::program::read_program_output;
use super::variables::{self, MANIFEST};
use super::{Installed, Owner, Scheduler};
use crate::error::Result;
use crate::manifest::Environment;

/// The `PATH` of cron and of launchd.
const DEFAULT_PATH: &str = "/usr/bin:/bin:/usr/sbin:/sbin";

/// How a scheduler starts chronicle.
pub struct TimerEnvironment {
    pub program: PathBuf,
    pub variables: BTreeMap<String, String>,
}

impl TimerEnvironment {
    /// Asks the scheduler of `schedule` for its variables, and adds those of the schedule. A schedule
    /// that the user wrote is assumed to use `manifest`.
    pub fn load_for(schedule: &Installed, manifest: &Path, env: &Environment) -> Result<Self> {
        let mut variables = BTreeMap::from([
            ("HOME".to_owned(), env.home().display().to_string()),
            ("PATH".to_owned(), DEFAULT_PATH.to_owned()),
        ]);
        variables.extend(read_scheduler_variables(schedule.scheduler));
        let job = Job::load_recorded(env).filter(|_| schedule.owner == Owner::Chronicle);
        if let Some(job) = job {
            for name in variables::list_directory_variables() {
                variables.remove(name);
            }
            variables.extend(job.variables);
            return Ok(Self { program: job.program.into(), variables });
        }
        if manifest.exists() {
            let path = std::path::absolute(manifest)?.display().to_string();
            variables.entry(MANIFEST.to_owned()).or_insert(path);
        }
        let wrapper = find_nix_wrapper(env).filter(|_| schedule.owner == Owner::Nix);
        Ok(Self { program: wrapper.map_or_else(|| find_own_executable(env), Ok)?, variables })
    }
}

fn read_scheduler_variables(scheduler: Scheduler) -> Vec<(String, String)> {
    let read_output = |command: &[&str]| read_program_output(command).unwrap_or_default();
    let assignments = match scheduler {
        Scheduler::Cron => Vec::new(),
        Scheduler::Launchd => {
            let socket = read_output(&["launchctl", "getenv", "SSH_AUTH_SOCK"]);
            vec![format!("SSH_AUTH_SOCK={}", socket.trim())]
        }
        Scheduler::Systemd => {
            // systemd writes a value with special characters as `$'value'`.
            let manager =
                read_output(&["systemctl", "--user", "show-environment"]).replace("=$'", "='");
            let arguments = ["show", "--value", "--property=Environment", "chronicle.service"];
            let unit = read_output(&[&["systemctl", "--user"], &arguments[..]].concat());
            manager.lines().chain(unit.lines()).filter_map(shlex::split).flatten().collect()
        }
    };
    let pairs = assignments.iter().filter_map(|assignment| assignment.split_once('='));
    let pairs = pairs.filter(|(_, value)| !value.is_empty());
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// Returns the script of the Nix modules, which sets the same variables for the timer and the shell.
fn find_nix_wrapper(env: &Environment) -> Option<PathBuf> {
    let directories = std::env::split_paths(env.get_variable("CHRONICLE_CALLERS_PATH")?);
    directories.map(|directory| directory.join("chronicle")).find(|path| path.is_file())
}
