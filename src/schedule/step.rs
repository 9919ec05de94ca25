//! The steps of a plan. A dry run prints the steps that a real run applies.

use std::fmt::{self, Display};
use std::fs;
use std::path::PathBuf;
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::crontab;
use super::program::run_program;
use crate::disk;
use crate::error::{Context, Result};

/// This exceeds the 20 seconds after which launchd kills a job that it is unloading.
const RETRY_TIMEOUT: Duration = Duration::from_secs(30);
const RETRY_INTERVAL: Duration = Duration::from_millis(250);

/// One change to the machine.
#[derive(Serialize)]
#[serde(tag = "action", rename_all = "lowercase")]
#[allow(missing_docs, reason = "the fields are named for what they hold")]
pub enum Step {
    /// Creates or replaces a file.
    Write { path: PathBuf, text: String },
    /// Creates a directory.
    Create { path: PathBuf },
    /// Removes a file.
    Remove { path: PathBuf },
    /// Runs a program.
    Run { command: Vec<String> },
    /// Runs a program, and repeats it while its error contains one of `temporary_errors`.
    #[serde(rename = "run")]
    RunWithRetry {
        command: Vec<String>,
        #[serde(skip)]
        temporary_errors: &'static [&'static str],
    },
    /// Sets or removes chronicle's line in the crontab.
    Crontab { line: Option<String> },
}

impl Step {
    /// Returns a step that writes `text` to `path`, or `None` if the file already contains `text`.
    pub(super) fn write_file(path: PathBuf, text: String) -> Option<Self> {
        let is_current = fs::read_to_string(&path).is_ok_and(|old| old == text);
        (!is_current).then_some(Self::Write { path, text })
    }

    pub(super) fn remove_file(path: PathBuf) -> Option<Self> {
        path.exists().then_some(Self::Remove { path })
    }

    pub(super) fn run(command: &[&str]) -> Self {
        Self::Run { command: command.iter().map(|argument| (*argument).to_owned()).collect() }
    }

    pub(super) fn run_with_retry(command: &[&str], temporary_errors: &'static [&str]) -> Self {
        let command = command.iter().map(|argument| (*argument).to_owned()).collect();
        Self::RunWithRetry { command, temporary_errors }
    }

    /// Applies the change.
    pub fn apply_step(&self) -> Result<()> {
        let result = match self {
            Self::Write { path, text } => disk::write_atomically(path, text.as_bytes()),
            Self::Create { path } => disk::create_directories(path),
            Self::Remove { path } => fs::remove_file(path),
            Self::Run { command } => return run_program(command, Stdio::null()).map(drop),
            Self::RunWithRetry { command, temporary_errors } => {
                return retry_program(command, temporary_errors);
            }
            Self::Crontab { line } => return crontab::set_line(line.as_deref()),
        };
        result.context(|| format!("cannot {self}"))
    }
}

fn retry_program(command: &[String], temporary_errors: &[&str]) -> Result<()> {
    let start = Instant::now();
    loop {
        let Err(error) = run_program(command, Stdio::null()) else { return Ok(()) };
        let is_temporary = temporary_errors.iter().any(|text| error.message.contains(text));
        if !is_temporary || start.elapsed() >= RETRY_TIMEOUT {
            return Err(error);
        }
        thread::sleep(RETRY_INTERVAL);
    }
}

impl Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Write { path, .. } => write!(formatter, "write {}", path.display()),
            Self::Create { path } => write!(formatter, "create {}", path.display()),
            Self::Remove { path } => write!(formatter, "remove {}", path.display()),
            Self::Run { command } | Self::RunWithRetry { command, .. } => {
                write!(formatter, "run {}", command.join(" "))
            }
            Self::Crontab { line: Some(line) } => write!(formatter, "put in the crontab: {line}"),
            Self::Crontab { line: None } => {
                write!(formatter, "remove chronicle's line from the crontab")
            }
        }
    }
}
