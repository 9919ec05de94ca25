//! Downloads a remote's latest commit into the store.

use std::io::Write;

use git2::Oid;

use super::Connector;
use super::starter_files::{has_descriptor, has_only_starter_files};
use crate::error::{Error, Result};
use crate::manifest::Remote;
use crate::progress::{CountingWriter, ProgressWriter};
use crate::repository::PURGE_RECEIPT;
use crate::store::{Store, format_outbox_ref, format_tip_ref};
use crate::transport::Fetch;
use crate::workspace::Workspace;

/// Fetches `remote`, and moves its tip reference. The archive is not changed.
pub fn fetch_remote(workspace: &Workspace, connector: &Connector, remote: &Remote) -> Result<()> {
    let store = workspace.repository.store();
    let tip_ref = format_tip_ref(&remote.storage_name);
    let outbox_ref = format_outbox_ref(&remote.storage_name);
    let known_commit = store.get_reference(&tip_ref)?;
    if connector.is_unchanged(remote, known_commit) {
        let branch = remote.format_branch_ref();
        let commit = format_commit(known_commit);
        tracing::info!("remote `{}`: {branch} in {} is still at {commit}", remote.name, remote.url);
        return Ok(());
    }
    let connection = connector.connect_to_fetch(remote)?;
    let remote_commit = connection.get_refs().get(&remote.format_branch_ref()).copied();
    let branches = connection.get_refs().keys().filter_map(|name| name.strip_prefix("refs/heads/"));
    let branches = Vec::from_iter(branches.map(String::from));
    tracing::info!(
        "remote `{}`: the last known commit is {}, and the current one is {}",
        remote.name,
        format_commit(known_commit),
        format_commit(remote_commit)
    );
    match remote_commit {
        None if remote.branch.is_none() && !connection.get_refs().is_empty() => {
            return Err(create_missing_branch_error(&branches));
        }
        _ if remote_commit == known_commit => return Ok(()),
        Some(commit) => {
            // A project may keep only a README on one of its branches.
            let may_be_new = remote.branch.is_some() || branches.len() == 1;
            download_commit(workspace, connection, commit, known_commit, may_be_new)?;
        }
        None => {}
    }
    let new_commits = store.list_commits_between(known_commit, known_commit.and(remote_commit))?;
    if new_commits.first().is_some_and(|first| store.is_root(*first)) {
        // The replaced history may have kept purged objects reachable, so the purge is repeated.
        let _ = std::fs::remove_file(store.get_file_path(PURGE_RECEIPT));
    }
    // Unless this machine's own push moved the tip, the outbox is based on an outdated commit.
    let unsent_commits =
        store.list_commits_between(known_commit, store.get_reference(&outbox_ref)?)?;
    if !remote_commit.is_some_and(|commit| unsent_commits.contains(&commit)) {
        store.set_reference(&outbox_ref, None)?;
    }
    store.set_reference(&tip_ref, remote_commit)
}

/// Downloads `commit`, and keeps its pack only if its tree has a supported descriptor or, if the
/// repository `may_be_new`, only the files that a host creates.
fn download_commit(
    workspace: &Workspace,
    connection: Fetch,
    commit: Oid,
    known_commit: Option<Oid>,
    may_be_new: bool,
) -> Result<()> {
    let store = workspace.repository.store();
    let progress = workspace.progress;
    progress.start_bytes("fetching", 0);
    let download = |out: &mut dyn Write| {
        let mut out = CountingWriter::new(ProgressWriter { out, progress });
        connection.download_pack(commit, known_commit.as_slice(), &mut out)?;
        tracing::info!("fetched {} bytes for the commit {commit}", out.byte_count);
        Ok(())
    };
    let packs = if store.has_object(commit) { Vec::new() } else { store.receive_pack(download)? };
    let result = check_history(store, commit, may_be_new);
    if result.is_err() {
        // The pack with the commit is removed first.
        for pack in packs.iter().rev() {
            store.delete_pack(pack)?;
        }
    }
    result
}

fn check_history(store: &Store, commit: Oid, may_be_new: bool) -> Result<()> {
    if has_descriptor(store, Some(commit))? || may_be_new && has_only_starter_files(store, commit)?
    {
        return Ok(());
    }
    Err(create_unrelated_history_error())
}

/// Formats the commit of a branch that may not exist.
pub fn format_commit(commit: Option<Oid>) -> String {
    commit.map_or_else(|| "none".to_owned(), |commit| commit.to_string())
}

fn create_missing_branch_error(branches: &[String]) -> Error {
    let error = create_unrelated_history_error();
    let [branch] = branches else { return error };
    error.hint(format!(
        "its only branch is {branch:?}; if that has chronicle's history or only a README, set \
         `branch` to it for this remote, and otherwise use an empty repository"
    ))
}

pub fn create_unrelated_history_error() -> Error {
    Error::failed("the remote is not a chronicle repository, and was not modified")
        .hint("use an empty repository, or name an unused `branch` for this remote in the manifest")
}
