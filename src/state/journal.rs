//! The results of recent runs, which `status` shows.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::RunTrigger;
use crate::clock::is_future;
use crate::digest::ContentHash;
use crate::disk;
use crate::error::{Error, ErrorKind};

const FAILURE_LOG_FILE: &str = "errors.jsonl";
/// The name of an empty file whose mtime is the time of the last successful run.
const LAST_SUCCESS_FILE: &str = "last-success";
/// The name of an empty file whose mtime is the time of the first failure after the last success.
const FIRST_FAILURE_FILE: &str = "failing-since";
/// The name of the file that holds the message of the last failure notification.
const LAST_NOTIFICATION_FILE: &str = "last-alarm";
const MAX_FAILURE_COUNT: usize = 200;

/// An error of a run, as `errors.jsonl` stores it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    /// The time of the failure.
    pub time: Timestamp,
    /// The category of the error.
    pub kind: ErrorKind,
    /// The error message.
    pub message: String,
    /// The suggested action for the user.
    pub hint: Option<String>,
    /// What started the run. Version 0.1 did not record it.
    #[serde(default)]
    pub trigger: Option<RunTrigger>,
}

impl Failure {
    pub(super) fn new(time: Timestamp, trigger: RunTrigger, error: &Error) -> Self {
        let Error { kind, message, hint, .. } = error.clone();
        Self { time, kind, message, hint, trigger: Some(trigger) }
    }
}

/// The log of failures, and the time of the last success.
///
/// Write errors are ignored, because the run's own result is more important and has already been
/// reported.
///
/// Timestamps in the future are never returned, and the next run replaces them.
pub struct Journal(PathBuf);

impl Journal {
    /// Creates the journal that is stored in `directory`.
    pub fn new(directory: &Path) -> Self {
        Self(directory.to_owned())
    }

    pub(super) fn get_directory(&self) -> &Path {
        &self.0
    }

    /// Records a successful run.
    pub fn record_success(&self) {
        if self.read_failures().iter().any(|failure| is_future(failure.time)) {
            self.write_failures(&self.list_failures());
        }
        let _ = fs::File::create(self.0.join(LAST_SUCCESS_FILE));
        for file in [FIRST_FAILURE_FILE, LAST_NOTIFICATION_FILE] {
            let _ = fs::remove_file(self.0.join(file));
        }
    }

    /// Appends a run's `errors`, and keeps only the latest `MAX_FAILURE_COUNT` entries.
    pub fn record_failures(&self, trigger: RunTrigger, errors: &[Error]) {
        if self.read_time(FIRST_FAILURE_FILE).is_some_and(is_future) {
            let _ = fs::remove_file(self.0.join(FIRST_FAILURE_FILE));
        }
        let _ = fs::File::create_new(self.0.join(FIRST_FAILURE_FILE));
        let time = Timestamp::now();
        let mut failures = self.list_failures();
        failures.extend(errors.iter().map(|error| Failure::new(time, trigger, error)));
        self.write_failures(&failures);
    }

    fn write_failures(&self, failures: &[Failure]) {
        let kept = failures.iter().skip(failures.len().saturating_sub(MAX_FAILURE_COUNT));
        let lines = kept.filter_map(|failure| Some(serde_json::to_string(failure).ok()? + "\n"));
        let _ = disk::write_atomically(
            &self.0.join(FAILURE_LOG_FILE),
            lines.collect::<String>().as_bytes(),
        );
    }

    /// Returns the time of the last successful run.
    pub fn read_last_success(&self) -> Option<Timestamp> {
        self.read_time(LAST_SUCCESS_FILE).filter(|time| !is_future(*time))
    }

    /// Returns the time of the first failure after the last successful run.
    pub fn read_first_failure_time(&self) -> Option<Timestamp> {
        self.read_time(FIRST_FAILURE_FILE).map(replace_future_time)
    }

    /// Records that the user was notified with `message`.
    pub fn record_notification(&self, message: &str) {
        let _ = fs::write(self.0.join(LAST_NOTIFICATION_FILE), message);
    }

    /// Returns the time and the message of the last notification after the last successful run.
    pub fn read_last_notification(&self) -> Option<(Timestamp, String)> {
        let time = self.read_time(LAST_NOTIFICATION_FILE).filter(|time| !is_future(*time));
        time.zip(fs::read_to_string(self.0.join(LAST_NOTIFICATION_FILE)).ok())
    }

    /// Records whether the session directory of the agent instance `id` has disappeared, and its
    /// agent has not written to it since.
    pub fn set_directory_missing(&self, id: ContentHash, is_missing: bool) {
        let path = self.get_missing_directory_path(id);
        let _ = if is_missing { fs::write(path, "") } else { fs::remove_file(path) };
    }

    /// Returns the value of [`Self::set_directory_missing`].
    pub fn is_directory_missing(&self, id: ContentHash) -> bool {
        self.get_missing_directory_path(id).exists()
    }

    fn get_missing_directory_path(&self, id: ContentHash) -> PathBuf {
        self.0.join(format!("missing-directory-{id}"))
    }

    fn read_time(&self, file: &str) -> Option<Timestamp> {
        fs::metadata(self.0.join(file)).ok()?.modified().ok()?.try_into().ok()
    }

    /// Returns the latest failures, oldest first.
    pub fn list_failures(&self) -> Vec<Failure> {
        let mut failures = self.read_failures();
        for failure in &mut failures {
            failure.time = replace_future_time(failure.time);
        }
        failures
    }

    fn read_failures(&self) -> Vec<Failure> {
        let log = fs::read_to_string(self.0.join(FAILURE_LOG_FILE)).unwrap_or_default();
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }
}

/// Replaces a future `time` with the current time minus one second, which precedes every timestamp
/// that this process records.
fn replace_future_time(time: Timestamp) -> Timestamp {
    if is_future(time) { Timestamp::now() - SignedDuration::from_secs(1) } else { time }
}
