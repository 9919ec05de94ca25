//! The names of the store's references, and reading a reference without libgit2.

use std::fs;
use std::path::Path;

use git2::Oid;

/// The reference to all segments that this machine has read or fetched. It is never pushed.
pub const ARCHIVE_REF: &str = "refs/archive";

/// Returns the name of the reference to the last known commit of `remote`.
pub fn format_tip_ref(remote: &str) -> String {
    format!("refs/remotes/{remote}/tip")
}

/// Returns the name of the reference to the unsent commits for `remote`, which descend from its
/// tip.
pub fn format_outbox_ref(remote: &str) -> String {
    format!("refs/outbox/{remote}")
}

/// Returns the target of the reference `name` in `git_directory`, if it is a file. Such a file takes
/// precedence over a packed reference.
pub fn read_loose_reference(git_directory: &Path, name: &str) -> Option<Oid> {
    fs::read_to_string(git_directory.join(name)).ok()?.trim_end().parse().ok()
}
