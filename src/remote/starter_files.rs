//! Distinguishes a repository that a host has just created with a README from somebody's project.

use git2::Oid;

use crate::error::Result;
use crate::store::{Edit, Store};

/// A new repository has one commit, and its owner may have edited the README or added a license.
const MAX_STARTER_COMMIT_COUNT: usize = 3;

/// Returns whether the tree of `commit` has chronicle's descriptor.
pub fn has_descriptor(store: &Store, commit: Option<Oid>) -> Result<bool> {
    let Some(tree) = store.get_commit_tree(commit)? else { return Ok(false) };
    Ok(store.read_descriptor(tree)?.is_some())
}

/// Returns whether the history of `commit` is short and linear, and has only starter files.
pub fn has_only_starter_files(store: &Store, commit: Oid) -> Result<bool> {
    let commits = store.list_commits_between(None, Some(commit))?;
    if commits.len() > MAX_STARTER_COMMIT_COUNT {
        return Ok(false);
    }
    for commit in commits {
        let entries = store.list_root_entries(commit)?;
        if store.is_merge(commit) || !entries.iter().all(|(name, _)| is_starter_file(name)) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Returns the edits that add the starter files of `commit` to another tree.
pub fn list_starter_files(store: &Store, commit: Option<Oid>) -> Result<Vec<Edit>> {
    let Some(commit) = commit else { return Ok(Vec::new()) };
    let entries = store.list_root_entries(commit)?.into_iter();
    let files = entries.filter(|(name, _)| is_starter_file(name));
    Ok(files.map(|(name, blob)| (name, Some(blob))).collect())
}

/// Returns whether hosts offer to create the file `name` with a repository.
fn is_starter_file(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let (stem, extension) = name.split_once('.').unwrap_or((&name, ""));
    matches!(
        (stem, extension),
        ("readme" | "license" | "licence" | "copying", "" | "md" | "txt" | "rst" | "adoc")
            | ("", "gitignore" | "gitattributes")
    )
}
