//! Reports a connection that transfers no data.

use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::Duration;

use super::output::escape_for_terminal;

/// The idle time before the first report. It doubles for each further report.
const FIRST_TIMEOUT: Duration = Duration::from_secs(3);

/// Watches one connection until it is dropped.
pub struct StallMonitor {
    activity: SyncSender<()>,
}

impl StallMonitor {
    /// Starts to watch the connection to `remote`. A report is a whole line, because a redrawn line
    /// would erase a prompt of ssh.
    pub fn start_watching(remote: &str) -> Self {
        let (activity, receiver) = mpsc::sync_channel(1);
        let remote = escape_for_terminal(remote);
        thread::spawn(move || {
            let mut idle_time = Duration::ZERO;
            loop {
                let timeout = idle_time.max(FIRST_TIMEOUT);
                match receiver.recv_timeout(timeout) {
                    Ok(()) => idle_time = Duration::ZERO,
                    Err(RecvTimeoutError::Disconnected) => return,
                    Err(RecvTimeoutError::Timeout) => {
                        idle_time += timeout;
                        let seconds = idle_time.as_secs();
                        let message = format!("remote `{remote}`: no data for {seconds} s\n");
                        let _ = io::stderr().write_all(message.as_bytes());
                    }
                }
            }
        });
        Self { activity }
    }

    /// Resets the idle time.
    pub fn record_activity(&self) {
        // If the channel is full, the thread has a reset pending.
        let _ = self.activity.try_send(());
    }
}
