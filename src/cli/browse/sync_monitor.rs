//! Runs syncs and reads the sync status on a background thread, so that typing never blocks.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use crate::cli::invocation::Invocation;
use crate::cli::styled;
use crate::error::Result;
use crate::hooks::Launcher;
use crate::manifest::{Config, Environment};
use crate::operations::archive_after_run;
use crate::pipeline::get_status;
use crate::state::RunTrigger;

pub struct SyncMonitor {
    pub summary: String,
    launcher: Launcher,
    context: Arc<(Config, Environment)>,
    worker: Option<JoinHandle<StatusUpdate>>,
    /// Archives the latest turns if a run held the lock when the picker opened, and returns whether
    /// the archive has changed.
    archiver: Option<JoinHandle<bool>>,
}

struct StatusUpdate {
    summary: String,
    has_synced: bool,
}

impl SyncMonitor {
    pub fn new(invocation: &Invocation, config: &Config) -> Result<Self> {
        let launcher = Launcher::new(invocation.named_manifest.as_deref(), &invocation.env)?;
        let context = Arc::new((config.clone(), invocation.env.clone()));
        let worker_context = context.clone();
        let worker = thread::spawn(move || StatusUpdate {
            summary: summarize_status(&worker_context),
            has_synced: false,
        });
        let archiver_context = context.clone();
        let archiver = thread::spawn(move || {
            let (config, env) = &*archiver_context;
            archive_after_run(config, env).unwrap_or_default()
        });
        Ok(Self {
            summary: String::new(),
            launcher,
            context,
            worker: Some(worker),
            archiver: Some(archiver),
        })
    }

    /// Starts a run in a detached process, which continues after the picker exits.
    pub fn start_sync(&mut self) {
        let mut command = self.launcher.build_detached_command(RunTrigger::Manual);
        let context = self.context.clone();
        self.summary = "syncing…".to_owned();
        self.worker = Some(thread::spawn(move || match command.status() {
            Ok(_) => StatusUpdate { summary: summarize_status(&context), has_synced: true },
            Err(cause) => {
                StatusUpdate { summary: format!("cannot sync: {cause}"), has_synced: false }
            }
        }));
    }

    pub fn has_update(&self) -> bool {
        self.worker.as_ref().is_some_and(JoinHandle::is_finished)
            || self.archiver.as_ref().is_some_and(JoinHandle::is_finished)
    }

    /// Updates `summary` if the worker has finished. Returns whether the archive may have changed.
    pub fn apply_update(&mut self) -> bool {
        if let Some(archiver) = self.archiver.take_if(|archiver| archiver.is_finished()) {
            return archiver.join().unwrap_or_default();
        }
        let Some(worker) = self.worker.take_if(|worker| worker.is_finished()) else { return false };
        let Ok(update) = worker.join() else { return false };
        self.summary = update.summary;
        update.has_synced
    }
}

fn summarize_status((config, env): &(Config, Environment)) -> String {
    let status = match get_status(config, env, &()) {
        Ok(status) => status,
        Err(error) => return error.message,
    };
    let last_result = match (&status.last_failure, status.last_success) {
        (Some(failure), _) if status.failing_since.is_some() => {
            format!("sync fails: {}", styled::truncate_line(&failure.message, 50))
        }
        (_, Some(time)) => format!("synced {}", styled::format_age(time)),
        (_, None) => "never synced".to_owned(),
    };
    let mut parts = vec![last_result];
    let outgoing_count =
        status.remotes.iter().map(|remote| remote.outgoing.len()).max().unwrap_or_default();
    if outgoing_count > 0 {
        parts.push(format!("{outgoing_count} to send"));
    }
    if !status.incoming.is_empty() {
        parts.push(format!("{} to write", status.incoming.len()));
    }
    parts.join(" · ")
}
