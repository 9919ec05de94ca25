//! Records the latest run of each trigger, so that a manual run cannot hide a failing timer.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Failure, Journal, RunTrigger};
use crate::clock::is_future;
use crate::disk;
use crate::error::{Error, ErrorKind};

const EXPLICIT_TIMER_FILE: &str = "explicit-timer";

/// The latest run of one trigger.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunRecord {
    /// What started the run.
    pub trigger: RunTrigger,
    /// The time at which the run ended.
    pub time: Timestamp,
    /// The time of the first failure after this trigger's last success.
    pub failing_since: Option<Timestamp>,
    /// The run's most severe error.
    pub failure: Option<Failure>,
}

impl Journal {
    /// Records that a run of `trigger` has ended with `errors`.
    pub fn record_run(&self, trigger: RunTrigger, errors: &[Error]) {
        let time = Timestamp::now();
        let most_severe = errors.iter().min_by_key(|error| error.kind == ErrorKind::Retry);
        let failure = most_severe.map(|error| Failure::new(time, trigger, error));
        let failing_since = failure
            .as_ref()
            .map(|_| self.read_run(trigger).and_then(|run| run.failing_since).unwrap_or(time));
        let record = RunRecord { trigger, time, failing_since, failure };
        let _ = self.write_run(&record);
    }

    /// Overwrites the record's file. Every idle run does, and its loss is harmless, so the file is
    /// neither flushed nor emptied first, which would make ext4 flush it.
    fn write_run(&self, record: &RunRecord) -> io::Result<()> {
        disk::create_directories(self.get_directory())?;
        let bytes = serde_json::to_vec(record)?;
        let path = self.get_run_path(record.trigger);
        let mut file = fs::File::options().create(true).truncate(false).write(true).open(path)?;
        file.write_all(&bytes)?;
        file.set_len(bytes.len() as u64)
    }

    /// Returns the latest run of `trigger`, unless a clock that was ahead has recorded it.
    pub fn read_run(&self, trigger: RunTrigger) -> Option<RunRecord> {
        let bytes = fs::read(self.get_run_path(trigger)).ok()?;
        serde_json::from_slice(&bytes).ok().filter(|record: &RunRecord| !is_future(record.time))
    }

    /// Returns the latest run of each trigger.
    pub fn list_runs(&self) -> Vec<RunRecord> {
        RunTrigger::ALL.into_iter().filter_map(|trigger| self.read_run(trigger)).collect()
    }

    /// Records that this machine's timer passes `--trigger timer`.
    pub fn record_explicit_timer(&self) {
        let _ = fs::File::create_new(self.get_directory().join(EXPLICIT_TIMER_FILE));
    }

    /// Returns whether [`Self::record_explicit_timer`] has been called.
    pub fn has_explicit_timer(&self) -> bool {
        self.get_directory().join(EXPLICIT_TIMER_FILE).exists()
    }

    fn get_run_path(&self, trigger: RunTrigger) -> PathBuf {
        self.get_directory().join(format!("last-{}-run.json", trigger.get_name()))
    }
}
