//! Gives unsent commits the author and the signature that a remote's settings require.
//!
//! This happens just before a push, so the commit stage needs no signing key.

use git2::Oid;

use crate::error::Result;
use crate::manifest::{Environment, Remote};
use crate::store::{COMMIT_MESSAGE, CommitInfo, Store};
use crate::transport::{UnsignedCommit, sign_commit};

/// Returns a commit with the tree and the time of `commit`, with `parent`, and with the author and
/// the signature for `remote`. It is `commit` itself if that has all of these.
pub fn rewrite_commit(
    store: &Store,
    env: &Environment,
    remote: &Remote,
    commit: Oid,
    parent: Option<Oid>,
) -> Result<Oid> {
    let original = store.read_commit(commit)?;
    let author = remote.author.clone().unwrap_or_default();
    let expected = CommitInfo { parent, author, is_signed: remote.sign, ..original.clone() };
    if expected == original {
        return Ok(commit);
    }
    if !remote.sign {
        return store.add_commit_object(expected.format_unsigned().as_bytes());
    }
    tracing::debug!("signing the commit {commit}");
    let CommitInfo { tree, author, timestamp, .. } = expected;
    let unsigned =
        UnsignedCommit { tree, parent, author: &author, timestamp, message: COMMIT_MESSAGE };
    store.add_commit_object(&sign_commit(&unsigned, &store.get_file_path(""), env)?)
}
