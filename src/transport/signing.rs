//! Signs commits with the user's `git`, so that all of its signing settings apply.

use std::path::Path;
use std::time::Duration;

use git2::Oid;

use super::connection::format_server_message;
use super::git::{Git, run_git};
use crate::error::{Context, Error, Result};
use crate::manifest::{Author, Environment};

/// The timeout for one signature, which may need a touch on a hardware key.
const SIGNING_TIMEOUT: Duration = Duration::from_secs(60);

/// The content of a commit that has no signature yet.
pub struct UnsignedCommit<'a> {
    pub tree: Oid,
    pub parent: Option<Oid>,
    pub author: &'a Author,
    /// The commit's time, in seconds since the Unix epoch.
    pub timestamp: i64,
    pub message: &'a str,
}

/// Returns the signed object of `commit`, whose tree and parent are in the bare `repository`.
pub fn sign_commit(
    commit: &UnsignedCommit,
    repository: &Path,
    env: &Environment,
) -> Result<Vec<u8>> {
    let result = run_commit_tree(commit, repository, env);
    result.context(|| "cannot sign a commit, so nothing was pushed").map_err(|error| {
        error.hint(
            "check that `git commit -S` works without a prompt, or remove `sign` from this remote",
        )
    })
}

fn run_commit_tree(
    commit: &UnsignedCommit,
    repository: &Path,
    env: &Environment,
) -> Result<Vec<u8>> {
    // git writes a loose object, and the repository must contain only packs.
    let object_directory = tempfile::tempdir()?;
    std::fs::create_dir(object_directory.path().join("info"))?;
    std::fs::write(
        object_directory.path().join("info/alternates"),
        repository.join("objects").as_os_str().as_encoded_bytes(),
    )?;
    let run_command = |args: &[&str]| {
        let mut git = Git::new(env).create_git_command();
        git.arg("--git-dir").arg(repository).args(args);
        git.env("GIT_OBJECT_DIRECTORY", object_directory.path());
        git.env("SSH_ASKPASS_REQUIRE", "never");
        for role in ["AUTHOR", "COMMITTER"] {
            git.env(format!("GIT_{role}_NAME"), &commit.author.name);
            git.env(format!("GIT_{role}_EMAIL"), &commit.author.email);
            git.env(format!("GIT_{role}_DATE"), format!("@{} +0000", commit.timestamp));
        }
        let output = run_git(git, SIGNING_TIMEOUT).context(|| format!("`git {}`", args[0]))?;
        if !output.status.success() {
            let stderr = format_server_message(&output.stderr, &[]);
            return Err(Error::failed(format!("`git {}` failed:{stderr}", args[0])));
        }
        Ok(output.stdout)
    };
    let (tree, parent) = (commit.tree.to_string(), commit.parent.map(|id| id.to_string()));
    let mut args = vec!["commit-tree", "-S", "-m", commit.message, &tree];
    args.extend(parent.iter().flat_map(|parent| ["-p", parent]));
    let id = run_command(&args)?;
    run_command(&["cat-file", "commit", String::from_utf8_lossy(&id).trim()])
}
