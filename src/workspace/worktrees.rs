//! Relates linked git worktrees to their repositories, also after a worktree was deleted.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use git2::{BranchType, Oid, Repository};

use crate::manifest::resolve_real_path;

/// The maximum depth of the search for repositories below an excluded directory.
const MAX_SEARCH_DEPTH: usize = 3;
/// Limits the search for repositories when a pattern is as broad as `~/**/private`.
const MAX_SEARCHED_DIRECTORY_COUNT: usize = 4096;
/// Branch names that many unrelated repositories have.
const COMMON_BRANCHES: [&str; 6] = ["HEAD", "main", "master", "develop", "dev", "trunk"];

/// Returns the main working directory, or the bare repository, of the linked worktree that
/// `directory` is in. The repository need not be reachable.
pub fn find_main_worktree(directory: &Path) -> Option<PathBuf> {
    for ancestor in directory.ancestors() {
        let dot_git = ancestor.join(".git");
        if dot_git.is_dir() {
            return None;
        }
        // A submodule also has a `.git` file, and may itself be inside a worktree.
        let Ok(pointer) = fs::read_to_string(&dot_git) else { continue };
        let git_directory = ancestor.join(pointer.strip_prefix("gitdir:")?.trim());
        let parent = git_directory.parent().filter(|parent| parent.ends_with("worktrees"));
        if let Some(repository) = parent.and_then(Path::parent) {
            let is_bare = !repository.ends_with(".git");
            let working_directory = if is_bare { None } else { repository.parent() };
            return Some(resolve_real_path(working_directory.unwrap_or(repository)));
        }
    }
    None
}

/// Returns the linked worktrees of the repository whose main working directory is `directory`.
pub fn list_worktrees(directory: &Path) -> Vec<PathBuf> {
    read_worktree_list(&directory.join(".git"))
}

fn read_worktree_list(git_directory: &Path) -> Vec<PathBuf> {
    let mut worktrees = Vec::new();
    for entry in fs::read_dir(git_directory.join("worktrees")).into_iter().flatten().flatten() {
        let Ok(pointer) = fs::read_to_string(entry.path().join("gitdir")) else { continue };
        worktrees.extend(entry.path().join(pointer.trim()).parent().map(resolve_real_path));
    }
    worktrees
}

/// A set of git repositories, with their records of linked worktrees.
#[derive(Default)]
pub struct Repositories {
    repositories: Vec<(PathBuf, Repository)>,
    /// The repository of each worktree that git has not pruned yet.
    repository_by_worktree: HashMap<PathBuf, PathBuf>,
}

impl Repositories {
    /// Opens the repositories at or below `base_directories` that pass `is_included`.
    pub fn search_directories(
        base_directories: impl IntoIterator<Item = PathBuf>,
        is_included: impl Fn(&Path) -> bool,
    ) -> Self {
        let mut found = Self::default();
        let mut level: Vec<PathBuf> = base_directories.into_iter().collect();
        let mut searched_count = 0;
        for _ in 0..=MAX_SEARCH_DEPTH {
            let mut next_level = Vec::new();
            for directory in level {
                if directory.join(".git").exists() || directory.join("HEAD").is_file() {
                    if is_included(&directory) {
                        found.add_repository(directory);
                    }
                } else if searched_count < MAX_SEARCHED_DIRECTORY_COUNT {
                    searched_count += 1;
                    let entries = fs::read_dir(&directory).into_iter().flatten().flatten();
                    next_level
                        .extend(entries.map(|entry| entry.path()).filter(|path| path.is_dir()));
                }
            }
            level = next_level;
        }
        found
    }

    /// Opens the repositories at `directories`.
    pub fn from_directories(directories: impl IntoIterator<Item = PathBuf>) -> Self {
        let mut repositories = Self::default();
        for directory in directories {
            repositories.add_repository(directory);
        }
        repositories
    }

    fn add_repository(&mut self, directory: PathBuf) {
        if self.repositories.iter().any(|(known, _)| *known == directory) {
            return;
        }
        let Ok(repository) = Repository::open(&directory) else { return };
        for worktree in read_worktree_list(repository.commondir()) {
            self.repository_by_worktree.insert(worktree, directory.clone());
        }
        self.repositories.push((directory, repository));
    }

    /// Returns whether no repository was found.
    pub fn is_empty(&self) -> bool {
        self.repositories.is_empty()
    }

    /// Returns the listed worktree at or above `directory`, and its repository.
    pub fn find_worktree(&self, directory: &Path) -> Option<(&Path, &Path)> {
        let directory = resolve_real_path(directory);
        let mut ancestors = directory.ancestors();
        let (worktree, repository) =
            ancestors.find_map(|ancestor| self.repository_by_worktree.get_key_value(ancestor))?;
        Some((worktree, repository))
    }

    /// Returns a repository that has this `commit` or, for an uncommon name, this `branch`.
    pub fn find_by_revision(&self, branch: Option<&str>, commit: Option<&str>) -> Option<&Path> {
        let commit = commit.and_then(|hex| Oid::from_str(hex).ok());
        let branch = branch.filter(|name| !COMMON_BRANCHES.contains(name));
        let has_revision = |repository: &Repository| match (commit, branch) {
            (Some(commit), _) => repository.find_commit(commit).is_ok(),
            (None, Some(branch)) => has_branch(repository, branch),
            (None, None) => false,
        };
        let found = self.repositories.iter().find(|(_, repository)| has_revision(repository));
        found.map(|(directory, _)| directory.as_path())
    }
}

/// Returns whether `repository` has or had the branch `name`. A branch that was merged and deleted
/// still appears in the reflog, or on a remote.
fn has_branch(repository: &Repository, name: &str) -> bool {
    let reflog = fs::read_to_string(repository.path().join("logs/HEAD")).unwrap_or_default();
    repository.find_branch(name, BranchType::Local).is_ok()
        || repository.find_branch(&format!("origin/{name}"), BranchType::Remote).is_ok()
        || reflog.contains(&format!("\tmerge {name}:"))
}
