//! Git repositories of the user's projects, created with the real git.

use std::fs;
use std::path::PathBuf;

use super::machine::Machine;
use super::programs::create_isolated_command;

pub const APP_SSH_URL: &str = "git@github.com:acme/app.git";
pub const APP_HTTPS_URL: &str = "https://github.com/acme/app";

impl Machine {
    /// Runs git in `directory`, which is relative to the home directory, and returns its stdout.
    #[track_caller]
    pub fn run_git(&self, directory: &str, args: &[&str]) -> String {
        let output = create_isolated_command(&self.home, "git")
            .current_dir(self.resolve_path(directory))
            .args(["-c", "user.name=test", "-c", "user.email=test@example.com"])
            .args(args)
            .envs(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2027-01-01T00:00Z")))
            .output()
            .unwrap();
        assert!(output.status.success(), "git {args:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// Creates a repository in `directory` whose origin is `url`, unless `url` is empty. All
    /// repositories with one `history_name` have the same root commit.
    pub fn create_clone(&self, directory: &str, history_name: &str, url: &str) -> PathBuf {
        let path = self.resolve_path(directory);
        fs::create_dir_all(&path).unwrap();
        self.run_git(directory, &["init", "--quiet", "--initial-branch=main", "--template="]);
        self.run_git(directory, &["commit", "--quiet", "--allow-empty", "-m", history_name]);
        if !url.is_empty() {
            self.run_git(directory, &["remote", "add", "origin", url]);
        }
        path
    }

    /// Adds a linked worktree of `clone` at `directory`, on a branch that is named after it.
    pub fn add_worktree(&self, clone: &str, directory: &str) {
        self.run_git(clone, &["worktree", "add", "--quiet", &self.format_path(directory)]);
    }

    /// Renames a file or a directory. Both paths are relative to the home directory.
    pub fn rename_path(&self, from: &str, to: &str) {
        fs::rename(self.resolve_path(from), self.create_parent_directories(to)).unwrap();
    }
}
