//! The record of one working tree on this machine.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use git2::{ConfigLevel, Repository};
use serde::{Deserialize, Serialize};

use super::identity::read_identity;
use crate::canonical::{Home, RepositoryIdentity, Token};
use crate::digest::compute_digest;
use crate::manifest::{Environment, resolve_real_path};

/// A clone or a linked worktree, which may no longer exist. Paths have `~` for the home.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LocalClone {
    /// The top-level directory, with symlinks resolved.
    pub path: String,
    /// The git directory that a clone shares with its linked worktrees.
    pub git_directory: String,
    pub is_linked: bool,
    pub repository: RepositoryIdentity,
    /// The earlier origins, which are never published: the clone may have begun as a template.
    pub former_origins: Vec<String>,
    /// The other clones that existed when this clone disappeared. They did not replace it.
    pub survivors: Vec<String>,
    /// The metadata at the time when `repository` was read, or `None` if the directory is no longer
    /// a working tree of `repository`.
    pub stat: Option<GitStat>,
}

/// The metadata that changes if a working tree is replaced, or if its remotes change.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GitStat {
    /// The creation time of `.git`, if the file system records it.
    created: Option<SystemTime>,
    config_modified: SystemTime,
}

impl GitStat {
    fn read_current(directory: &Path, git_directory: &Path) -> Option<Self> {
        let created = directory.join(".git").metadata().ok()?.created().ok();
        let config_modified = git_directory.join("config").metadata().ok()?.modified().ok()?;
        Some(Self { created, config_modified })
    }
}

impl LocalClone {
    /// Reads the working tree whose top-level directory is the real path `directory`. Returns
    /// `None` if it has neither a remote nor a commit. `known` are the earlier records.
    pub fn read_directory(
        directory: &Path,
        known: &[Self],
        home: &Home,
        env: &Environment,
    ) -> Option<Self> {
        // Unlike `open`, this reads a repository that another user owns, as in a container.
        let repository = Repository::open_bare(find_git_directory(directory)?).ok()?;
        add_user_config(&repository, env);
        let git_directory = resolve_real_path(repository.commondir());
        let stat = GitStat::read_current(directory, &git_directory)?;
        let is_linked = resolve_real_path(repository.path()) != git_directory;
        let git_directory = home.abbreviate_path(&git_directory);
        let is_same_history = |other: &&Self| {
            other.git_directory == git_directory
                && (other.is_unchanged(home) || other.has_creation_time(stat.created))
        };
        let sibling = known.iter().find(is_same_history);
        let known_root = sibling.and_then(|sibling| sibling.repository.root_commit.clone());
        let mut clone = Self {
            path: home.abbreviate_path(directory),
            git_directory,
            is_linked,
            repository: read_identity(&repository, known_root, env),
            former_origins: Vec::new(),
            survivors: Vec::new(),
            stat: Some(stat),
        };
        clone.repository.get_name()?;
        let is_earlier_record =
            |other: &&Self| other.path == clone.path && other.has_creation_time(stat.created);
        if let Some(earlier) = known.iter().find(is_earlier_record) {
            clone.keep_former_origins(earlier);
        }
        Some(clone)
    }

    fn has_creation_time(&self, time: Option<SystemTime>) -> bool {
        time.is_some() && self.stat.is_some_and(|stat| stat.created == time)
    }

    /// Keeps the origins of the `earlier` record, so that a renamed repository keeps its sessions.
    fn keep_former_origins(&mut self, earlier: &Self) {
        let remotes = &mut self.repository.remotes;
        for origin in earlier.former_origins.iter().chain(earlier.repository.remotes.first()) {
            if remotes.contains(origin) {
                continue;
            }
            self.former_origins.push(origin.clone());
            // The repository has only changed its owner or host, so other machines may learn that.
            let get_name = |remote: &str| remote.rsplit('/').next().map(str::to_owned);
            if remotes.first().is_some_and(|current| get_name(current) == get_name(origin)) {
                remotes.push(origin.clone());
            }
        }
    }

    /// Returns whether this is, or was, a working tree of `repository`.
    pub fn is_clone_of(&self, repository: &RepositoryIdentity) -> bool {
        self.repository.is_same_repository(repository)
            || repository.remotes.first().is_some_and(|origin| self.former_origins.contains(origin))
    }

    /// Returns whether `token` names a working tree of the same repository.
    pub fn matches_token(&self, token: &Token) -> bool {
        token.repository.as_ref().is_some_and(|repository| self.is_clone_of(repository))
    }

    /// Returns the token that describes this working tree at `path`.
    pub fn to_token(&self, path: String) -> Token {
        Token::from_clone(path, self.repository.clone(), self.is_linked)
    }

    /// Returns whether the directory was a working tree of `repository` when it was last checked.
    pub fn is_present(&self) -> bool {
        self.stat.is_some()
    }

    /// Returns whether the working tree is present, and has not changed since it was read.
    pub fn is_unchanged(&self, home: &Home) -> bool {
        let [directory, git_directory] =
            [&self.path, &self.git_directory].map(|path| home.expand_path(path));
        self.is_present() && self.stat == GitStat::read_current(&directory, &git_directory)
    }

    /// Returns a digest of the values that determine where sessions belong.
    pub fn derive_version(&self) -> u64 {
        let values = format!("{:?}", (&self.path, &self.repository, self.is_present()));
        compute_digest([values.as_bytes()])
    }
}

/// Returns the directory `.git` in `directory`, or the directory that the file `.git` names.
fn find_git_directory(directory: &Path) -> Option<PathBuf> {
    let dot_git = directory.join(".git");
    if dot_git.is_dir() {
        return Some(dot_git);
    }
    let pointer = fs::read_to_string(&dot_git).ok()?;
    Some(directory.join(pointer.strip_prefix("gitdir:")?.trim()))
}

/// Adds the user's configuration to `repository`, because `url.*.insteadOf` expands its remotes.
fn add_user_config(repository: &Repository, env: &Environment) {
    let Ok(mut config) = repository.config() else { return };
    let config_home =
        env.get_path_variable("XDG_CONFIG_HOME").unwrap_or(env.home().join(".config"));
    // A file that git would reject leaves the remotes as they are written.
    let _ = config.add_file(&config_home.join("git/config"), ConfigLevel::XDG, true);
    let _ = config.add_file(&env.home().join(".gitconfig"), ConfigLevel::Global, true);
}
