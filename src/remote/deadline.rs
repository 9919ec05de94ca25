//! Limits the duration of a run, while guaranteeing that each run makes progress.
//!
//! After its deadline, a run starts no further batch and disconnects from an idle remote. An active
//! transfer is completed, because otherwise every run would abort the same batch.

use std::time::{Duration, Instant};

use crate::error::{Error, Result};
use crate::transport::TimeLimit;

/// The bounds of the idle timeout after the deadline. A host needs time to process a batch.
const GRACE_PERIOD: std::ops::RangeInclusive<Duration> =
    Duration::from_secs(2)..=Duration::from_secs(60);

/// A run's start time and timeout. The default has no deadline, for interactive commands.
#[derive(Clone, Copy, Default)]
pub struct Deadline {
    run_timeout: Option<(Instant, Duration)>,
    time_limit: Option<TimeLimit>,
}

impl Deadline {
    pub fn from_timeout(timeout: Duration) -> Self {
        Self { run_timeout: Some((Instant::now(), timeout)), time_limit: None }
    }

    /// Creates a deadline that aborts even an active transfer after `timeout`, and does not limit
    /// local work.
    pub fn from_transfer_timeout(timeout: Duration) -> Self {
        Self { run_timeout: None, time_limit: Some(TimeLimit::from_timeout(timeout)) }
    }

    pub fn time_limit(self) -> Option<TimeLimit> {
        self.time_limit
    }

    /// Fails if the deadline has passed. It is called between batches, so each run completes at
    /// least one batch.
    pub fn check_not_expired(self) -> Result<()> {
        match self.run_timeout {
            Some((start, timeout)) if start.elapsed() >= timeout => Err(Error::retry(format!(
                "the run reached its deadline of {}",
                humantime::format_duration(timeout)
            ))
            .hint("the next run resumes the remaining work; `schedule.timeout` sets the deadline")),
            _ => Ok(()),
        }
    }

    /// Returns the idle timeout for a remote connection, or `None` if the run has no deadline.
    pub fn get_idle_timeout(self) -> Option<Duration> {
        let (start, timeout) = self.run_timeout?;
        let min_idle_timeout = timeout.clamp(*GRACE_PERIOD.start(), *GRACE_PERIOD.end());
        Some(timeout.saturating_sub(start.elapsed()).max(min_idle_timeout))
    }
}
