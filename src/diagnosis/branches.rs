//! Finds chronicle history on the other branches of a remote.

use git2::Oid;

use super::check::{Check, CheckStatus};
use crate::error::{Error, Result};
use crate::manifest::{Config, Environment, Remote};
use crate::store::{COMMIT_MESSAGE, read_first_commit};
use crate::transport::Endpoint;

/// Each branch takes one connection.
const MAX_BRANCH_COUNT: usize = 16;
/// The start of a pack that is downloaded. A branch can have gigabytes.
const PACK_PREFIX_BYTES: usize = 16 << 10;

pub(super) fn check_branches(config: &Config, env: &Environment, remote: &Remote) -> Result<Check> {
    Ok(match find_other_history(config, env, remote) {
        Ok(None) => Check::ok("no other branch has chronicle history"),
        Ok(Some(problem)) => Check::from_warning(problem),
        Err(_) => Check::with_status(
            CheckStatus::Skipped,
            "the remote's branches cannot be read",
            "see the check `read`",
        ),
    })
}

/// Describes the branches of `remote` that have chronicle history and are not in the manifest.
pub fn find_other_history(
    config: &Config,
    env: &Environment,
    remote: &Remote,
) -> Result<Option<Error>> {
    let endpoint = Endpoint::new(remote, env)?;
    let mut references = endpoint.connect_to_fetch()?.get_refs().clone();
    for listed in config.remotes.iter().filter(|listed| listed.url == remote.url) {
        references.remove(&listed.format_branch_ref());
    }
    let branches = references
        .iter()
        .filter_map(|(name, commit)| Some((name.strip_prefix("refs/heads/")?, *commit)));
    let mut names = Vec::new();
    for (name, commit) in branches.take(MAX_BRANCH_COUNT) {
        if is_chronicle_commit(&endpoint, commit)? {
            names.push(format!("`{name}`"));
        }
    }
    if names.is_empty() {
        return Ok(None);
    }
    let own_reference = remote.format_branch_ref();
    let message = format!(
        "this machine uses the branch `{}`, and does not see the chronicle history on {}",
        own_reference.trim_start_matches("refs/heads/"),
        names.join(", ")
    );
    let hint = format!(
        "set `remotes.{}.branch` to the same value on every machine, run each machine, and \
         then delete the unused branch",
        remote.name
    );
    Ok(Some(Error::failed(message).hint(hint)))
}

fn is_chronicle_commit(endpoint: &Endpoint, commit: Oid) -> Result<bool> {
    let mut pack_prefix = vec![0; PACK_PREFIX_BYTES];
    // The download fails as soon as the buffer is full.
    let result = endpoint.connect_to_fetch()?.download_pack(commit, &[], &mut &mut pack_prefix[..]);
    match read_first_commit(&pack_prefix) {
        Some(text) => Ok(text.ends_with(&format!("\n{COMMIT_MESSAGE}\n"))),
        None => result.map(|()| false),
    }
}
