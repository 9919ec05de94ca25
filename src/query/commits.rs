//! Finds the sessions that are related to a git commit.

use std::path::PathBuf;

use git2::Repository;

use super::QueryEngine;
use super::filters::SessionKeys;
use crate::error::{Error, Result};

/// The minimum length of an abbreviated hash that git accepts.
const MIN_HASH_LENGTH: usize = 4;

/// A commit in the repository of the working directory.
struct LocalCommit {
    hash: String,
    files: Vec<PathBuf>,
    /// The author time of the first parent in Unix seconds, or 0 for a root commit.
    parent_time: i64,
    author_time: i64,
}

impl QueryEngine<'_> {
    /// Returns the sessions that created the commit `revision`, or wrote its files after its parent
    /// commit. If there are none, returns the sessions that started on that commit.
    pub(super) fn find_sessions_for_commit(&self, revision: &str) -> Result<SessionKeys> {
        let local_commit = LocalCommit::from_revision(revision.trim());
        let hash = local_commit
            .as_ref()
            .map_or(revision.trim().to_lowercase(), |commit| commit.hash.clone());
        if hash.len() < MIN_HASH_LENGTH || !hash.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(Error::usage(format!(
                "`{revision}` is neither a commit in the current repository nor a hash prefix"
            ))
            .hint("pass the commit hash, or run the command inside the commit's repository"));
        }
        let sql = "SELECT session FROM commits WHERE made = ?2 AND (instr(hash, ?1) = 1 OR instr(?1, hash) = 1)";
        let mut keys = self.find_session_keys(sql, (&hash, true))?;
        if let Some(LocalCommit { files, parent_time, author_time, .. }) = local_commit {
            let sql = "SELECT session FROM files WHERE name = ? AND path = ? AND last_written >= ? AND first_written <= ?";
            for file in files {
                let name = file.file_name().unwrap_or_default().to_string_lossy();
                keys.extend(self.find_session_keys(
                    sql,
                    (name, file.to_string_lossy(), parent_time, author_time),
                )?);
            }
        }
        if keys.is_empty() { self.find_session_keys(sql, (&hash, false)) } else { Ok(keys) }
    }
}

impl LocalCommit {
    fn from_revision(revision: &str) -> Option<Self> {
        let repository = Repository::discover(".").ok()?;
        let commit = repository.revparse_single(revision).ok()?.peel_to_commit().ok()?;
        let parent = commit.parents().next();
        let directory = repository.workdir()?;
        let parent_tree = parent.as_ref().and_then(|parent| parent.tree().ok());
        let diff = repository
            .diff_tree_to_tree(parent_tree.as_ref(), Some(&commit.tree().ok()?), None)
            .ok()?;
        // A rebase keeps the author's time.
        let get_author_time = |commit: &git2::Commit| commit.author().when().seconds();
        Some(Self {
            hash: commit.id().to_string(),
            files: diff
                .deltas()
                .filter_map(|delta| Some(directory.join(delta.new_file().path()?)))
                .collect(),
            parent_time: parent.as_ref().map_or(0, get_author_time),
            author_time: get_author_time(&commit),
        })
    }
}
