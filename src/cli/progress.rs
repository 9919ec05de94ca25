//! The progress bar, which appears on a terminal once a stage has run for [`DELAY`].

use std::io::{self, IsTerminal};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::stall_monitor::StallMonitor;
use crate::progress::Progress;

const DELAY: Duration = Duration::from_millis(300);

/// Shows progress and stalled connections on stderr.
pub struct Bar {
    /// `None` with `--quiet`, while logging, or if stderr is not a terminal.
    bar: Option<Mutex<ProgressBar>>,
    /// `None` if stalled connections are not reported.
    stall_monitor: Option<Mutex<Option<StallMonitor>>>,
}

impl Bar {
    pub fn new(quiet: bool) -> Self {
        let is_interactive = !quiet && io::stderr().is_terminal();
        let is_logging = tracing::enabled!(tracing::Level::INFO);
        Self {
            bar: (is_interactive && !is_logging).then(|| Mutex::new(ProgressBar::hidden())),
            stall_monitor: (is_interactive || is_logging).then(Mutex::default),
        }
    }

    fn lock_stall_monitor(&self) -> Option<MutexGuard<'_, Option<StallMonitor>>> {
        Some(self.stall_monitor.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn begin_stage(&self, label: &str, total: u64, template: &str) {
        self.update_bar(|bar| {
            let style = ProgressStyle::with_template(&format!("{{msg:<12}} {template}"));
            bar.finish_and_clear();
            *bar = ProgressBar::hidden().with_style(style.unwrap_or(ProgressStyle::default_bar()));
            bar.set_message(label.to_owned());
            bar.set_length(total);
        });
    }

    fn update_bar(&self, change: impl FnOnce(&mut ProgressBar)) {
        if let Some(bar) = &self.bar {
            change(&mut bar.lock().unwrap_or_else(PoisonError::into_inner));
        }
    }
}

impl Progress for Bar {
    fn start_bytes(&self, label: &str, total: u64) {
        let template = if total == 0 {
            "{decimal_bytes}"
        } else {
            "{wide_bar} {decimal_bytes} of {decimal_total_bytes}"
        };
        self.begin_stage(label, total, template);
    }

    fn start_sessions(&self, label: &str, total: u64) {
        self.begin_stage(label, total, "{wide_bar} {pos} of {len} sessions");
    }

    fn add_completed(&self, amount: u64) {
        if let Some(Some(monitor)) = self.lock_stall_monitor().as_deref() {
            monitor.record_activity();
        }
        self.update_bar(|bar| {
            if bar.is_hidden() && bar.elapsed() >= DELAY {
                bar.set_draw_target(ProgressDrawTarget::stderr());
            }
            bar.inc(amount);
        });
    }

    fn set_awaited_remote(&self, remote: Option<&str>) {
        if let Some(mut monitor) = self.lock_stall_monitor() {
            *monitor = remote.map(StallMonitor::start_watching);
        }
    }

    fn finish_operation(&self) {
        self.update_bar(|bar| bar.finish_and_clear());
    }
}
