//! Calls the stages in order. Every retry, and every return to an earlier stage, is in this file.

use std::collections::HashSet;
use std::panic::resume_unwind;
use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};

use super::purge::purge_sessions;
use super::report::{RunReport, StageReport};
use super::stages::commit::{self, CommitResult};
use super::stages::materialize::{self, RestoreRequest, RestoreResult};
use super::stages::push::{self, OutboxState, SendResult};
use super::stages::{StageResult, canonicalize, discover, merge};
use crate::error::{Cause, Context, Error, Result};
use crate::format::Base;
use crate::manifest::Remote;
use crate::outcome::FileDiagnostic;
use crate::pipeline::Stage;
use crate::publishing::forget_stale_versions;
use crate::remote::{Connector, fetch_remote, record_fetch};
use crate::workspace::{AgentInstance, Workspace};

/// The maximum number of attempts for a push that is rejected as non-fast-forward.
const MAX_PUSH_ATTEMPTS: u32 = 12;

/// The state of one run.
pub struct Runner<'a> {
    workspace: &'a Workspace<'a>,
    connector: &'a Connector<'a>,
    pub report: RunReport,
    /// Is called with the report of each stage when that stage ends.
    pub on_stage_end: &'a (dyn Fn(&StageReport) + Sync),
    /// The names of the remotes that this run has tried to fetch.
    fetched_remotes: HashSet<&'a str>,
    /// The names of the remotes that have failed in this run, and are not pushed to.
    failed_remotes: HashSet<&'a str>,
    /// Whether the current stage has left work undone.
    is_stage_incomplete: bool,
    /// Whether materialize has appended a title, which is a new line that other machines need.
    has_repeated_titles: bool,
}

impl<'a> Runner<'a> {
    pub fn new(workspace: &'a Workspace, connector: &'a Connector) -> Self {
        Self {
            workspace,
            connector,
            report: RunReport::new(workspace.repository.mode()),
            on_stage_end: &|_| {},
            fetched_remotes: HashSet::new(),
            failed_remotes: HashSet::new(),
            is_stage_incomplete: false,
            has_repeated_titles: false,
        }
    }

    /// Runs `stages`, and then repacks the store and completes pending purges.
    pub fn run_with_maintenance(&mut self, stages: &[Stage]) -> Result<()> {
        self.run_stages(stages)?;
        self.workspace.back_up_tombstones()?;
        self.workspace.repository.repack_objects()?;
        purge_sessions(self.workspace)
    }

    /// Runs `stages` in the order of [`Stage::ALL`].
    pub fn run_stages(&mut self, stages: &[Stage]) -> Result<()> {
        let Self { workspace, connector, .. } = *self;
        thread::scope(|scope| {
            // A fetch changes only the store, so it can overlap the first two stages.
            let mut fetches = Vec::new();
            if stages.contains(&Stage::Merge) {
                for remote in workspace.config.list_remotes_for_merge() {
                    fetches.push(scope.spawn(|| fetch_with_retry(workspace, connector, remote)));
                }
            }
            for stage in Stage::ALL.into_iter().filter(|stage| stages.contains(stage)) {
                let _span = tracing::info_span!("stage", name = %stage.get_name()).entered();
                tracing::info!("started");
                let start = Instant::now();
                self.is_stage_incomplete = false;
                let result = match stage {
                    Stage::Discover => self.record_result(discover::run_stage(workspace)),
                    Stage::Canonicalize => self.canonicalize_files(),
                    Stage::Merge => self.merge_remotes(std::mem::take(&mut fetches)),
                    Stage::Commit => self.commit_remotes(),
                    Stage::Push => self.push_remotes(),
                    Stage::Materialize => self.materialize_files(),
                };
                workspace.progress.finish_operation();
                let is_complete = result.is_ok() && !self.is_stage_incomplete;
                let report = self.report.finish_stage(stage, is_complete);
                report.log_changes(start.elapsed());
                (self.on_stage_end)(report);
                result?;
            }
            if self.has_repeated_titles && stages.contains(&Stage::Push) {
                self.run_unreported(Self::commit_remotes)?;
                self.run_unreported(Self::push_remotes)?;
            }
            Ok(())
        })
    }

    pub fn canonicalize_files(&mut self) -> Result<()> {
        self.record_result(canonicalize::run_stage(self.workspace, self.connector.deadline()))
    }

    fn merge_remotes(&mut self, fetches: Vec<ScopedJoinHandle<Result<()>>>) -> Result<()> {
        let workspace = self.workspace;
        for (remote, fetch) in workspace.config.list_remotes_for_merge().into_iter().zip(fetches) {
            let join_fetch = || fetch.join().unwrap_or_else(|panic| resume_unwind(panic));
            let fetch_result = self.await_remote(remote, join_fetch);
            let result = self.merge_remote(remote, fetch_result);
            let result = result.and_then(|()| record_fetch(workspace, remote));
            self.fetched_remotes.insert(&remote.name);
            self.record_remote_result(remote, result);
        }
        Ok(())
    }

    /// Merges even after a failed fetch, because an earlier run may have fetched segments.
    fn merge_remote(&mut self, remote: &Remote, fetch_result: Result<()>) -> Result<()> {
        self.record_result(merge::run_stage(self.workspace, remote))?;
        fetch_result
    }

    fn commit_remotes(&mut self) -> Result<()> {
        let workspace = self.workspace;
        let state = workspace.repository.state();
        if forget_stale_versions(workspace, &mut self.report.outcome)? {
            self.canonicalize_files()?;
        }
        let mut has_outbox = false;
        for remote in &workspace.config.remotes {
            has_outbox |= workspace.repository.has_outbox(&remote.storage_name)?;
        }
        let secret_count = if has_outbox { state.count_secret_values()? } else { 0 };
        self.commit_each_remote();
        // The unsent commits of earlier runs may repeat a secret that this run has found.
        if has_outbox && state.count_secret_values()? > secret_count {
            workspace.repository.drop_outboxes()?;
            self.commit_each_remote();
        }
        Ok(())
    }

    fn commit_each_remote(&mut self) {
        for remote in &self.workspace.config.remotes {
            let result = self.commit_remote(remote);
            self.record_remote_result(remote, result);
        }
    }

    fn commit_remote(&mut self, remote: &Remote) -> Result<()> {
        while self.record_result(commit::run_stage(self.workspace, remote))?
            == CommitResult::NeedsMerge
        {
            self.record_result(merge::run_stage(self.workspace, remote))?;
        }
        Ok(())
    }

    fn push_remotes(&mut self) -> Result<()> {
        for remote in &self.workspace.config.remotes {
            if self.failed_remotes.contains(remote.name.as_str()) {
                self.is_stage_incomplete = true;
                continue;
            }
            let result = self.push_remote(remote);
            self.record_remote_result(remote, result);
        }
        Ok(())
    }

    fn push_remote(&mut self, remote: &Remote) -> Result<()> {
        let was_fetched = self.fetched_remotes.contains(remote.name.as_str());
        match push::check_outbox(self.workspace, remote, was_fetched)? {
            OutboxState::Ready => {}
            OutboxState::NeedsFetch => self.merge_and_recommit(remote)?,
            OutboxState::Outdated => self.commit_remote(remote)?,
        }
        for attempt in 0..MAX_PUSH_ATTEMPTS {
            let push_outbox = || push::run_stage(self.workspace, self.connector, remote);
            if self.record_result(self.await_remote(remote, push_outbox))? == SendResult::Done {
                return Ok(());
            }
            let max_backoff_milliseconds = 20 << attempt.min(6);
            thread::sleep(Duration::from_millis(fastrand::u64(..max_backoff_milliseconds)));
            self.merge_and_recommit(remote)?;
            if attempt > 0 {
                self.connector.deadline().check_not_expired()?;
            }
        }
        let message = format!(
            "the push to {} was rejected as non-fast-forward in all {MAX_PUSH_ATTEMPTS} attempts",
            remote.format_branch_ref()
        );
        Err(Error::retry(message).hint("other machines are pushing; the next run tries again"))
    }

    fn merge_and_recommit(&mut self, remote: &Remote) -> Result<()> {
        let fetch = || fetch_with_retry(self.workspace, self.connector, remote);
        let fetch_result = self.await_remote(remote, fetch);
        self.merge_remote(remote, fetch_result)?;
        self.commit_remote(remote)
    }

    fn materialize_files(&mut self) -> Result<()> {
        self.materialize_in_passes(Vec::new())?;
        for instance in &self.workspace.instances {
            self.record_result(materialize::register_sessions(self.workspace, instance))?;
        }
        Ok(())
    }

    /// Writes the queued streams and `required_bases`. One pass is usually enough. Another follows
    /// if a written file has to be read first, if a file has moved, or if a session continues one
    /// that is not local yet.
    pub fn materialize_in_passes(&mut self, mut required_bases: Vec<Base>) -> Result<()> {
        loop {
            let (mut outcome, result) = materialize::run_pass(self.workspace, &required_bases);
            let has_written = !outcome.changes.is_subset(&self.report.outcome.changes);
            // A later pass retries the waiting files, so only those of the last pass are reported.
            let waiting = std::mem::take(&mut outcome.waiting);
            let postponed = std::mem::take(&mut outcome.postponed);
            let pass = self.record_result((outcome, result))?;
            self.has_repeated_titles |= pass.has_repeated_titles;

            let mut new_bases = pass.missing_bases.clone();
            new_bases.retain(|base| !required_bases.contains(base));
            let may_find_bases = has_written && !pass.missing_bases.is_empty();
            if pass.has_unread_files {
                self.run_unreported(Self::canonicalize_files)?;
            } else if new_bases.is_empty() && !may_find_bases && !pass.has_moved_files {
                log_diagnostics(&waiting);
                self.report.outcome.waiting.extend(waiting);
                self.report.outcome.postponed.extend(postponed);
                return Ok(());
            }
            required_bases.extend(new_bases);
        }
    }

    /// Restores sessions into `instance`, after writing the sessions that they continue.
    pub fn restore_sessions(
        &mut self,
        instance: &AgentInstance,
        request: &RestoreRequest,
    ) -> Result<()> {
        let mut attempted_bases = Vec::new();
        loop {
            let result =
                materialize::restore_request(self.workspace, instance, request, &attempted_bases);
            match self.record_result(result)? {
                RestoreResult::Done => break,
                RestoreResult::NeedsBases(bases) => {
                    attempted_bases.extend(bases.clone());
                    self.materialize_in_passes(bases)?;
                }
            }
        }
        self.record_result(materialize::register_sessions(self.workspace, instance))
    }

    /// Runs `transfer`, during which the progress display reports a stalled connection to `remote`.
    fn await_remote<T>(&self, remote: &Remote, transfer: impl FnOnce() -> T) -> T {
        self.workspace.progress.set_awaited_remote(Some(&remote.name));
        let result = transfer();
        self.workspace.progress.set_awaited_remote(None);
        result
    }

    /// Adds the outcome of a stage to the report, and returns its result.
    pub fn record_result<T>(&mut self, (outcome, result): StageResult<T>) -> Result<T> {
        log_diagnostics(outcome.skipped.iter().chain(&outcome.waiting));
        self.is_stage_incomplete |= !outcome.failures.is_empty();
        self.report.outcome.extend(outcome);
        result
    }

    /// Runs `step`, and reports only its problems, because its changes belong to another stage.
    fn run_unreported(&mut self, step: fn(&mut Self) -> Result<()>) -> Result<()> {
        let outer_outcome = std::mem::take(&mut self.report.outcome);
        let result = step(self);
        let step_outcome = std::mem::replace(&mut self.report.outcome, outer_outcome);
        self.report.outcome.add_problems(step_outcome);
        result
    }

    /// Records a failure of `remote` without ending the run, so that all other work continues.
    fn record_remote_result(&mut self, remote: &'a Remote, result: Result<()>) {
        if let Err(error) = result.context(|| format!("remote `{}`", remote.name)) {
            tracing::info!(%error, "failed");
            self.failed_remotes.insert(&remote.name);
            self.report.outcome.record_failure(error);
            self.is_stage_incomplete = true;
        }
    }
}

/// Fetches `remote`, and fetches again if another machine has pruned it during the first attempt.
fn fetch_with_retry(workspace: &Workspace, connector: &Connector, remote: &Remote) -> Result<()> {
    match fetch_remote(workspace, connector, remote) {
        Err(error) if error.cause == Cause::RemoteObjectMissing => {
            fetch_remote(workspace, connector, remote)
        }
        result => result,
    }
}

fn log_diagnostics<'a>(diagnostics: impl IntoIterator<Item = &'a FileDiagnostic>) {
    for FileDiagnostic { path, reason, .. } in diagnostics {
        tracing::info!(%path, %reason, "skipped a file");
    }
}
