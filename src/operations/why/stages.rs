//! Derives the state of a session at each stage from a dry run.

use std::path::PathBuf;
use std::slice;

use super::dry_run::DryRun;
use super::explanation::Step;
use super::explanation::StepStatus::{Done, Pending, Skipped, Stopped};
use super::target::Target;
use crate::agents::FileKind;
use crate::error::{ErrorKind, Result};
use crate::format::{Segment, Stream};
use crate::manifest::Remote;
use crate::outcome::{Action, Outcome};
use crate::pipeline::list_exceeded_limits;
use crate::sessions::Side;
use crate::state::{Journal, SegmentLocation};
use crate::transport::Endpoint;
use crate::workspace::{AgentInstance, RemoteFilter, Workspace, list_session_streams};

/// Explains `target`, after `dry_run` has updated the overlay `workspace`.
pub struct StageExplainer<'a> {
    workspace: &'a Workspace<'a>,
    target: &'a Target,
    dry_run: &'a DryRun,
    local_paths: Vec<PathBuf>,
    streams: Vec<Stream>,
}

impl<'a> StageExplainer<'a> {
    pub fn new(workspace: &'a Workspace, target: &'a Target, dry_run: &'a DryRun) -> Result<Self> {
        let local_paths = target.list_local_paths(workspace)?;
        let streams = target.list_streams(workspace)?;
        Ok(Self { workspace, target, dry_run, local_paths, streams })
    }

    /// Returns the steps. `sides` are the sides of the forks of the target.
    pub fn explain_stages(&self, sides: &[&Side]) -> Result<Vec<Step>> {
        let mut steps = vec![
            Step { stage: "discover", ..self.explain_discover() },
            Step { stage: "canonicalize", ..self.explain_canonicalize()? },
        ];
        let remotes = &self.workspace.config.remotes;
        if remotes.is_empty() {
            let next = Some("add one under `remotes` in the manifest");
            for stage in ["merge", "commit", "push"] {
                steps.push(Step { stage, ..Step::from_cause("there is no remote", next) });
            }
        }
        for remote in remotes {
            let merge = self.explain_merge(remote);
            let commit = self.explain_commit(remote)?;
            let push = match merge.status {
                Stopped => {
                    Step::new(Skipped, "a run does not push to a remote whose merge has failed")
                }
                _ => self.explain_push(remote, &commit),
            };
            for (stage, step) in [("merge", merge), ("commit", commit), ("push", push)] {
                steps.push(Step { stage, remote: Some(remote.name.clone()), ..step });
            }
        }
        let materialize = match self.find_closed_side(sides) {
            Some(step) => step,
            None => self.explain_materialize()?,
        };
        steps.push(Step { stage: "materialize", ..materialize });
        Ok(steps)
    }

    fn explain_discover(&self) -> Step {
        let archive = &self.dry_run.archive;
        let Some(path) = self.local_paths.first() else {
            let no_file = || Step::new(Skipped, "it has no file on this machine");
            return self.find_diagnostic(archive).unwrap_or_else(no_file);
        };
        if self.has_change(archive, Action::Changed, None) {
            return Step::new(
                Pending,
                format!("{} has changed since the last run", path.display()),
            );
        }
        Step::new(Done, path.display())
    }

    fn explain_canonicalize(&self) -> Result<Step> {
        let archive = &self.dry_run.archive;
        Ok(if self.target.is_forgotten(self.workspace)? {
            Step::new(Stopped, "`chronicle forget` has removed it from every machine's archive")
        } else if self.local_paths.is_empty() {
            Step::new(Skipped, "it has no file to read")
        } else if let Some(step) = self.find_diagnostic(archive) {
            step
        } else if self.has_change(archive, Action::Archived, None) {
            Step::new(Pending, "the next run archives its new lines")
        } else if self.streams.is_empty() {
            Step::new(Skipped, "its file has no complete line")
        } else {
            Step::new(Done, "every complete line is in the archive")
        })
    }

    fn explain_merge(&self, remote: &Remote) -> Step {
        let merge = &self.dry_run.merge;
        if let Some(step) = find_failure(merge, remote) {
            step
        } else if self.has_change(merge, Action::Received, Some(remote)) {
            Step::new(Pending, "the next run fetches new lines")
        } else {
            Step::new(Done, "the remote has no line that the archive lacks")
        }
    }

    fn explain_commit(&self, remote: &Remote) -> Result<Step> {
        let publish = &self.dry_run.publish;
        if self.streams.is_empty() {
            return Ok(Step::new(Skipped, "nothing of it is archived"));
        }
        let location = SegmentLocation::Remote(&remote.storage_name);
        for stream in &self.streams {
            let repository = &self.workspace.repository;
            let missing =
                repository.find_missing_segments(SegmentLocation::Archive, location, stream, 0)?;
            if !missing.is_empty() {
                return self.explain_withholding(remote, &missing);
            }
        }
        Ok(if self.has_change(publish, Action::Committed, Some(remote)) {
            Step::new(Pending, "the next run commits the lines that the remote lacks")
        } else {
            Step::new(Done, "every archived line is committed")
        })
    }

    /// Explains why the dry run has not committed the `missing` segments for `remote`.
    fn explain_withholding(&self, remote: &Remote, missing: &[Segment]) -> Result<Step> {
        let publish = &self.dry_run.publish;
        let mut filter = RemoteFilter::new(self.workspace, remote)?;
        if let Some(reason) = filter.explain_rejection(missing)? {
            let state = self.workspace.repository.state();
            let directories = state.list_working_directories(&missing[0].header.stream)?;
            let mut cause = reason;
            if !directories.is_empty() {
                cause += &format!(
                    "\nIts working directories: {}",
                    Vec::from_iter(directories).join(", ")
                );
            }
            let next =
                format!("if `{}` should get it, change the manifest's patterns", remote.name);
            return Ok(Step::from_cause(cause, Some(next)));
        }
        if let Some(step) = find_failure(publish, remote).or_else(|| self.find_diagnostic(publish))
        {
            return Ok(step);
        }
        let stream = &missing[0].header.stream;
        Ok(match self.workspace.find_foreign_manifest(remote, stream)? {
            Some(manifest) => Step::from_cause(
                format!("it has lines that arrived through the manifest {}", manifest.path),
                Some("to send it, list that manifest's remote in this one too"),
            ),
            None => Step::new(Pending, "a later run commits the lines that the remote lacks"),
        })
    }

    fn explain_push(&self, remote: &Remote, commit: &Step) -> Step {
        if self.has_change(&self.dry_run.publish, Action::Sent, Some(remote)) {
            // A dry run does not connect for a push.
            let endpoint = Endpoint::new(remote, self.workspace.env);
            return match endpoint.and_then(|endpoint| endpoint.check_push()) {
                Ok(()) => self.find_refused_push(remote).unwrap_or_else(|| {
                    Step::new(Pending, "the next run sends the lines that the remote lacks")
                }),
                Err(error) => Step::from_error(&error),
            };
        }
        match commit.status {
            Done => Step::new(Done, "the remote has every archived line"),
            _ => Step::new(Skipped, "nothing new is committed"),
        }
    }

    /// Returns the failure of `remote` in the latest run. Only a real push runs the server's hooks.
    fn find_refused_push(&self, remote: &Remote) -> Option<Step> {
        let runs = Journal::new(&self.workspace.env.get_state_directory()).list_runs();
        let failure = runs.into_iter().max_by_key(|run| run.time)?.failure?;
        let cause = failure.message.strip_prefix(&format_prefix(remote))?;
        let detail = format!("the next run tries again; the last run failed: {cause}");
        let status = if failure.kind == ErrorKind::Retry { Pending } else { Stopped };
        Some(Step { next: failure.hint.clone(), ..Step::new(status, detail) })
    }

    fn find_closed_side(&self, sides: &[&Side]) -> Option<Step> {
        let id = self.target.session.as_ref()?;
        let is_target = |side: &&&Side| side.sessions.contains(id) || side.fork_ids.contains(id);
        sides.iter().filter(is_target).find(|side| side.closed)?;
        let next = format!("to use this side instead, run `chronicle forks keep {id}`");
        Some(Step::from_cause("`chronicle forks keep` has closed this side of a fork", Some(next)))
    }

    fn explain_materialize(&self) -> Result<Step> {
        let materialize = &self.dry_run.materialize;
        if self.streams.is_empty() {
            return Ok(Step::new(Skipped, "nothing of it is archived"));
        }
        let agent = &self.target.agent;
        let Some(instance) = self.workspace.find_agent(agent) else {
            let cause = format!("the agent `{agent}` is not enabled on this machine");
            return Ok(Step::from_cause(cause, Some("list it under `agents` in the manifest")));
        };
        if let Some(step) = self.find_diagnostic(materialize) {
            return Ok(step);
        }
        if let Some(change) =
            materialize.changes.iter().find(|change| self.target.matches_change(change))
        {
            let detail = format!("{} is {} by the next run", change.file, change.action.get_name());
            return Ok(Step::new(Pending, detail));
        }
        if self.has_main_file(instance) {
            return Ok(Step::new(Done, "its files have every archived line"));
        }

        let sessions = list_session_streams(self.workspace.repository.state(), instance)?;
        let is_session =
            |stream: &&Stream| sessions.iter().any(|session| session.stream == **stream);
        let stream = self.streams.iter().find(is_session).unwrap_or(&self.streams[0]);
        let limits = list_exceeded_limits(self.workspace, instance, slice::from_ref(stream))?;
        let cause = match limits.first() {
            Some(limit) => format!("it is outside the window that `{limit}` sets"),
            None => {
                "its file was deleted on this machine, or belongs to another manifest".to_owned()
            }
        };
        let is_fetched =
            !self.dry_run.merge.changes.iter().any(|change| self.target.matches_change(change));
        let first_step = if is_fetched { "" } else { "`chronicle run`, and then " };
        let format_next = |id| format!("run {first_step}`chronicle restore {id}`");
        let next = self.target.session.as_ref().map(format_next);
        Ok(Step::from_cause(cause, next))
    }

    /// Returns whether a local file is more than a sidecar of a deleted transcript.
    fn has_main_file(&self, instance: &AgentInstance) -> bool {
        let is_transcript = |file: &str| instance.get_file_kind(file) == Some(FileKind::Transcript);
        if !self.streams.iter().any(|stream| is_transcript(&stream.file)) {
            return !self.local_paths.is_empty();
        }
        self.local_paths.iter().any(|path| {
            let relative_path = path.strip_prefix(instance.agent.get_session_directory());
            let entry = instance.identify_file(&relative_path.unwrap_or(path).to_string_lossy());
            entry.is_some_and(|entry| is_transcript(&entry.file))
        })
    }

    fn has_change(&self, outcome: &Outcome, action: Action, remote: Option<&Remote>) -> bool {
        let remote_name = remote.map(|remote| &remote.name);
        outcome.changes.iter().any(|change| {
            change.action == action
                && change.remote.as_ref() == remote_name
                && self.target.matches_change(change)
        })
    }

    fn find_diagnostic(&self, outcome: &Outcome) -> Option<Step> {
        let mut diagnostics = outcome.skipped.iter().chain(&outcome.waiting);
        let diagnostic = diagnostics
            .find(|diagnostic| self.target.matches_diagnostic(diagnostic, &self.local_paths))?;
        let cause = format!("{}: {}", diagnostic.path, diagnostic.reason);
        Some(Step::from_cause(cause, diagnostic.hint.as_ref()))
    }
}

/// Returns the stopped step for the failure of `remote` in `outcome`, if it has one.
pub fn find_failure(outcome: &Outcome, remote: &Remote) -> Option<Step> {
    outcome.failures.iter().find_map(|error| {
        let cause = error.message.strip_prefix(&format_prefix(remote))?;
        Some(Step::from_cause(cause, error.hint.as_ref()))
    })
}

/// Returns the start of the message of each failure of `remote`.
fn format_prefix(remote: &Remote) -> String {
    format!("remote `{}`: ", remote.name)
}
