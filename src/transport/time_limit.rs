//! A limit on the total duration of a transfer, for commands that a user is waiting for.

use std::time::{Duration, Instant};

use crate::error::Error;

/// The time after which a transfer is aborted, even if it is making progress. A transfer with a
/// time limit never prompts for a login.
#[derive(Clone, Copy)]
pub struct TimeLimit {
    start: Instant,
    timeout: Duration,
}

impl TimeLimit {
    /// Creates a limit that expires `timeout` from now.
    pub fn from_timeout(timeout: Duration) -> Self {
        Self { start: Instant::now(), timeout }
    }

    pub(super) fn is_expired(self) -> bool {
        self.start.elapsed() >= self.timeout
    }

    /// Returns the remaining time. It is never zero, which sockets reject as a timeout.
    pub(super) fn get_remaining_time(self) -> Duration {
        self.timeout.saturating_sub(self.start.elapsed()).max(Duration::from_millis(1))
    }

    pub(super) fn create_error(self) -> Error {
        Error::retry(format!("timed out after {}", humantime::format_duration(self.timeout)))
    }
}
