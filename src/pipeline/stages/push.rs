//! Pushes the commits in a remote's outbox.

use git2::Oid;

use super::StageResult;
use crate::error::{Cause, Context, Error, ErrorKind, Result};
use crate::manifest::Remote;
use crate::mode::Mode;
use crate::outcome::{Action, Change, FileDiagnostic, Outcome};
use crate::progress::{CountingWriter, ProgressWriter};
use crate::publishing::{Upload, is_policy_stale};
use crate::remote::{
    Connector, PendingReplacement, PruneRecord, PushLimit, confirm_recipients, connect_to_push,
    format_commit, has_pending_removal, rewrite_commit,
};
use crate::repository::PURGE_RECEIPT;
use crate::state::SegmentLocation;
use crate::store::{format_outbox_ref, format_tip_ref};
use crate::transport::PushResult;
use crate::workspace::Workspace;

const FORCED_PUSH_HINT: &str = "a purge, a rewrite or turning encryption on needs a forced push: \
    allow those on the branch, or delete the repository and create it again empty";

const PENDING_REPLACEMENT_MESSAGE: &str = "new turns are sent, but the old commits still have the \
    purged, unredacted or unencrypted history, on the remote and in each machine's store";

/// Whether an outbox can be pushed unchanged.
pub enum OutboxState {
    Ready,
    /// The remote was never fetched, so it may contain an unrelated repository.
    NeedsFetch,
    /// The outbox was committed under other settings, or for a recipient that has been removed.
    Outdated,
}

/// The result of the push stage for one remote.
#[derive(PartialEq, Eq)]
pub enum SendResult {
    Done,
    /// Another machine has pushed first, or the commits are too large for the server.
    NeedsNewCommits,
}

/// Checks the outbox of `remote`. `was_fetched` is whether this run has fetched the remote.
pub fn check_outbox(
    workspace: &Workspace,
    remote: &Remote,
    was_fetched: bool,
) -> Result<OutboxState> {
    let store = workspace.repository.store();
    if store.get_reference(&format_outbox_ref(&remote.storage_name))?.is_none() {
        return Ok(OutboxState::Ready);
    }
    let has_tip = store.get_reference(&format_tip_ref(&remote.storage_name))?.is_some();
    if workspace.repository.mode() == Mode::Real && !was_fetched && !has_tip {
        return Ok(OutboxState::NeedsFetch);
    }
    if is_policy_stale(workspace, remote)? || has_pending_removal(workspace, remote)? {
        return Ok(OutboxState::Outdated);
    }
    Ok(OutboxState::Ready)
}

/// Sends the outbox of `remote`, in pushes of about the size of its [`PushLimit`].
pub fn run_stage(
    workspace: &Workspace,
    connector: &Connector,
    remote: &Remote,
) -> StageResult<SendResult> {
    Outcome::collect_from(|outcome| Sender { workspace, connector, remote, outcome }.send_outbox())
}

struct Sender<'a> {
    workspace: &'a Workspace<'a>,
    connector: &'a Connector<'a>,
    remote: &'a Remote,
    outcome: &'a mut Outcome,
}

impl Sender<'_> {
    fn send_outbox(&mut self) -> Result<SendResult> {
        let Self { workspace, remote, .. } = *self;
        let store = workspace.repository.store();
        let is_real = workspace.repository.mode() == Mode::Real;
        let mut tip = store.get_reference(&format_tip_ref(&remote.storage_name))?;
        let outbox = store.get_reference(&format_outbox_ref(&remote.storage_name))?;
        let mut commits = store.list_commits_between(tip, outbox)?;
        if is_real && let Some(&first) = commits.first() {
            self.rewrite_outbox(&mut commits, tip.filter(|_| !store.is_root(first)))?;
        }
        let mut refusal = None;
        while let Some(&first) = commits.first() {
            let limit = PushLimit::new(remote, workspace.env);
            let upload = Upload::from_commits(store, tip, &commits, limit.read_byte_count())?;
            match if is_real { self.send_upload(&upload, tip) } else { Ok(PushResult::Accepted) } {
                Ok(PushResult::Accepted) => {}
                Ok(PushResult::NonFastForward) => return Ok(SendResult::NeedsNewCommits),
                Err(error) if error.cause == Cause::PushTooLarge => {
                    if !limit.reduce_limit(upload.byte_count, upload.largest_blob_bytes)? {
                        let byte_count = upload.byte_count;
                        let hint = "raise the server's size limit, or use an SSH URL; later history waits until then";
                        return Err(error.hint(hint))
                            .context(|| format!("a push of {byte_count} bytes cannot be split"));
                    }
                    store.set_reference(&format_outbox_ref(&remote.storage_name), None)?;
                    return Ok(SendResult::NeedsNewCommits);
                }
                Err(error) if tip.is_some() && store.is_root(first) && is_refusal(&error) => {
                    self.continue_old_history(&mut commits, tip, &error)?;
                    refusal = Some(error);
                    continue;
                }
                Err(error) if remote.sign && is_refusal(&error) => {
                    // The next run signs new commits, because the user may have corrected the key.
                    store.set_reference(&format_outbox_ref(&remote.storage_name), None)?;
                    return Err(error);
                }
                Err(error) => return Err(error),
            }
            self.record_sent_files(&upload)?;
            tip = commits.drain(..upload.commits.len()).next_back();
            if !commits.is_empty() {
                self.connector.deadline().check_not_expired()?;
            }
        }
        // A keyring that this machine committed is pinned only once the remote has accepted it.
        confirm_recipients(workspace, remote, self.outcome)?;
        if let Some(refusal) = refusal {
            let message =
                format!("remote `{}`: {PENDING_REPLACEMENT_MESSAGE}: {refusal}", remote.name);
            self.outcome.record_failure(Error::failed(message).hint(FORCED_PUSH_HINT));
        } else if let Some(tip) = tip
            && self.retry_replacement(tip)? == PushResult::NonFastForward
        {
            return Ok(SendResult::NeedsNewCommits);
        }
        if is_real {
            self.prune_replaced_history()?;
        }
        Ok(SendResult::Done)
    }

    /// Replaces the outbox's `commits` with ones that descend from `parent`, and have the author
    /// and the signature for the remote.
    fn rewrite_outbox(&self, commits: &mut [Oid], mut parent: Option<Oid>) -> Result<()> {
        let Self { workspace, remote, .. } = *self;
        let store = workspace.repository.store();
        let old_head = commits.last().copied();
        for commit in commits {
            *commit = rewrite_commit(store, workspace.env, remote, *commit, parent)?;
            parent = Some(*commit);
        }
        if parent == old_head {
            return Ok(());
        }
        store.set_reference(&format_outbox_ref(&remote.storage_name), parent)
    }

    /// Handles the `refusal` of a forced push by moving `commits` on top of `tip`, so that a
    /// protected branch still gets their changes.
    fn continue_old_history(
        &self,
        commits: &mut [Oid],
        tip: Option<Oid>,
        refusal: &Error,
    ) -> Result<()> {
        let Self { workspace, remote, .. } = *self;
        let store = workspace.repository.store();
        PendingReplacement::new(remote, workspace.env).write_record(store, tip)?;
        if store.get_commit_tree(commits.last().copied())? == store.get_commit_tree(tip)? {
            return Err(refusal.clone());
        }
        self.rewrite_outbox(commits, tip)
    }

    /// Drops the history before `tip` if the remote has refused that earlier, and reports that
    /// history for as long as it exists.
    fn retry_replacement(&mut self, tip: Oid) -> Result<PushResult> {
        let Self { workspace, remote, .. } = *self;
        let store = workspace.repository.store();
        let is_real = workspace.repository.mode() == Mode::Real;
        let replacement = PendingReplacement::new(remote, workspace.env);
        if !replacement.is_pending(store, tip)? {
            if is_real {
                replacement.remove_record()?;
            }
            return Ok(PushResult::Accepted);
        }
        if is_real {
            let root = rewrite_commit(store, workspace.env, remote, tip, None)?;
            store.set_reference(&format_outbox_ref(&remote.storage_name), None)?;
            match self.send_upload(&Upload::from_commits(store, Some(tip), &[root], 0)?, Some(tip))
            {
                Ok(PushResult::Accepted) => {
                    return replacement.remove_record().map(|()| PushResult::Accepted);
                }
                Err(error) if is_refusal(&error) => {}
                result => return result,
            }
        }
        let message = format!("it refuses a forced push: {PENDING_REPLACEMENT_MESSAGE}");
        let cause = Error::failed(message).hint(FORCED_PUSH_HINT);
        self.outcome
            .skipped
            .insert(FileDiagnostic::new(format!("remote `{}`", remote.name), cause));
        Ok(PushResult::Accepted)
    }

    /// Moves the remote's branch from `tip` to the last commit of `upload`.
    fn send_upload(&mut self, upload: &Upload, tip: Option<Oid>) -> Result<PushResult> {
        let Self { workspace, connector, remote, .. } = *self;
        let Some(&commit) = upload.commits.last() else { return Ok(PushResult::Accepted) };
        let store = workspace.repository.store();
        let progress = workspace.progress;
        progress.start_bytes("sending", upload.byte_count as u64);
        let is_forced = tip.is_some() && store.is_root(upload.commits[0]);

        let objects = upload.list_objects();
        let mut connection = connect_to_push(workspace, connector, remote, self.outcome)?;
        let mut pack_bytes = 0;
        let mut send_pack = || {
            connection.send_pack(&remote.format_branch_ref(), tip, commit, &mut |out| {
                let mut out = CountingWriter::new(ProgressWriter { out, progress });
                store.write_pack(&objects, &mut out)?;
                pack_bytes = out.byte_count;
                Ok(())
            })
        };
        let result = if is_forced { self.force_push(send_pack)? } else { send_pack()? };
        if result == PushResult::NonFastForward {
            tracing::info!("remote `{}`: another machine has pushed first", remote.name);
            return Ok(result);
        }
        tracing::info!(
            "remote `{}`: pushed {pack_bytes} bytes, and moved the branch from {} to {commit}",
            remote.name,
            format_commit(tip)
        );
        if is_forced {
            // The replaced history may have kept purged objects reachable, so the purge is repeated.
            let _ = std::fs::remove_file(store.get_file_path(PURGE_RECEIPT));
        }
        // The server's process exits while the reference is flushed.
        store.set_reference(&format_tip_ref(&remote.storage_name), Some(commit))?;
        Ok(PushResult::Accepted)
    }

    /// Calls `send_pack`, and leaves a record for pruning unless the push is certainly rejected.
    fn force_push(&self, send_pack: impl FnOnce() -> Result<PushResult>) -> Result<PushResult> {
        let record = PruneRecord::new(self.remote, self.workspace.env);
        let earlier_files = record.read_files()?;
        let files = self.connector.create_endpoint(self.remote)?.list_unpacked_files()?;
        record.write_files(Some(&files))?;
        let rejection = match send_pack() {
            Err(error) if error.kind == ErrorKind::Failed && error.cause == Cause::PushTooLarge => {
                Err(error)
            }
            Err(error) if error.kind == ErrorKind::Failed => Err(error.hint(FORCED_PUSH_HINT)),
            Ok(PushResult::NonFastForward) => Ok(PushResult::NonFastForward),
            result => return result,
        };
        record.write_files(earlier_files.as_deref())?;
        rejection
    }

    fn record_sent_files(&mut self, upload: &Upload) -> Result<()> {
        let location = SegmentLocation::Remote(&self.remote.storage_name);
        for path in &upload.paths {
            if let Some(header) = self.workspace.repository.state().get_header(location, path)? {
                let change = Change::to_segment(Action::Sent, &header, Some(&self.remote.name));
                self.outcome.record_changes([change]);
            }
        }
        Ok(())
    }

    /// Prunes the remote after a forced push if it is a path, and warns about other copies.
    fn prune_replaced_history(&mut self) -> Result<()> {
        let record = PruneRecord::new(self.remote, self.workspace.env);
        let Some(old_files) = record.read_files()? else { return Ok(()) };
        self.outcome.notices.insert(format!(
            "The history of the remote `{}` was replaced. Its host may still hold the old commits, \
             readable as they were, in backups and until it collects garbage; so may any clone. To \
             be sure, run on each machine, then delete the repository and create it again empty. \
             Change any secret that was in it.",
            self.remote.name
        ));
        self.connector.create_endpoint(self.remote)?.prune_objects(&old_files)?;
        record.write_files(None)
    }
}

/// Returns whether `error` is a server's permanent refusal to move the branch.
fn is_refusal(error: &Error) -> bool {
    error.cause == Cause::PushRefused && error.kind == ErrorKind::Failed
}
