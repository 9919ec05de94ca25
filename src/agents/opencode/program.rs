//! Runs `opencode` with a timeout.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use super::storage::Storage;
use crate::agents::NO_HOOKS;
use crate::disk;
use crate::error::{Error, Result};

/// The timeout for one invocation.
const TIMEOUT: Duration = Duration::from_secs(120);
/// The time after which a run starts no more exports. Imports have a separate budget of the same
/// length. Each invocation takes seconds.
const TIME_BUDGET: Duration = Duration::from_secs(60);
/// The variables that are set to `1`. Export and import need no plugins, project settings or
/// network.
const ENABLED_FLAGS: [&str; 5] = [
    NO_HOOKS,
    "OPENCODE_PURE",
    "OPENCODE_DISABLE_PROJECT_CONFIG",
    "OPENCODE_DISABLE_AUTOUPDATE",
    "OPENCODE_DISABLE_MODELS_FETCH",
];

pub struct Program<'a> {
    storage: &'a Storage,
    started_at: Instant,
    /// The error from a failed attempt to start the program.
    spawn_error: Option<Error>,
}

impl<'a> Program<'a> {
    pub fn new(storage: &'a Storage) -> Self {
        Self { storage, started_at: Instant::now(), spawn_error: None }
    }

    /// Fails if the time budget is exhausted or the program could not be started.
    pub fn check_available(&self) -> Result<()> {
        if self.started_at.elapsed() >= TIME_BUDGET {
            return Err(Error::retry(format!(
                "this run's time budget of {TIME_BUDGET:?} for OpenCode is exhausted"
            ))
            .hint("the next run continues with the remaining sessions"));
        }
        self.spawn_error.clone().map_or(Ok(()), Err)
    }

    /// Runs `opencode SUBCOMMAND ARGUMENT` in `directory`, and returns its standard output.
    pub fn run_subcommand(
        &mut self,
        subcommand: &str,
        argument: &Path,
        directory: &Path,
    ) -> Result<Vec<u8>> {
        self.check_available()?;
        let Storage { database, mirror } = self.storage;
        disk::create_directories(mirror.get_directory())?;
        // The output goes to files, because the program may exit before it has flushed a pipe.
        let create_temp_file = || tempfile::tempfile_in(mirror.get_directory());
        let output = create_temp_file()?;
        let stderr = create_temp_file()?;
        let spawn_result = Command::new("opencode")
            .arg(subcommand)
            .arg(argument)
            .current_dir(directory)
            .env("PWD", directory)
            .env("OPENCODE_DB", database)
            .env("NO_COLOR", "1")
            .envs(ENABLED_FLAGS.map(|name| (name, "1")))
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(stderr.try_clone()?)
            .process_group(0)
            .spawn();
        let child = match spawn_result {
            Ok(child) => child,
            Err(error) => {
                let error = Error::retry(format!("cannot run opencode: {error}")).hint(
                    "put it on the PATH of chronicle's runs, or disable the agent `opencode`",
                );
                // An unreadable working directory affects only this invocation.
                if directory.read_dir().is_ok() {
                    self.spawn_error = Some(error.clone());
                }
                return Err(error);
            }
        };
        match wait_with_timeout(child)? {
            Some(status) if status.success() => read_contents(output),
            Some(status) => {
                let stderr = read_contents(stderr)?;
                let stderr = String::from_utf8_lossy(&stderr);
                let last_line = stderr.lines().map(str::trim).rfind(|line| !line.is_empty());
                let error = last_line.map_or(status.to_string(), |line| format!("{line:.200}"));
                Err(Error::retry(format!("`opencode {subcommand}` failed: {error}")))
            }
            None => Err(Error::retry(format!(
                "`opencode {subcommand}` was killed after the timeout of {TIMEOUT:?}"
            ))),
        }
    }
}

fn wait_with_timeout(mut child: Child) -> Result<Option<ExitStatus>> {
    let started_at = Instant::now();
    while started_at.elapsed() < TIMEOUT {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        thread::sleep(Duration::from_millis(10));
    }
    // The process group is killed, because the command may be a wrapper script.
    let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    child.wait()?;
    Ok(None)
}

fn read_contents(mut file: File) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
