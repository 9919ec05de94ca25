//! Remembers every clone and worktree that this machine has had.
//!
//! The record is in the data directory, because a deleted worktree cannot be found again.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use super::LocalClone;
use super::roots::RootSearch;
use crate::canonical::{Home, RepositoryIdentity, Token};
use crate::disk;
use crate::error::{Context, Result};
use crate::manifest::{Environment, resolve_real_path};
use crate::workspace::worktrees::{find_main_worktree, list_worktrees};

const FILE_NAME: &str = "clones.json";

/// The working trees on this machine. Looking up a directory also records its working trees.
pub struct Clones {
    env: Environment,
    home: Home,
    content: Mutex<Content>,
}

#[derive(Default)]
struct Content {
    record: Record,
    is_modified: bool,
    /// The present working tree at each directory that this process has checked.
    checked_directories: HashMap<PathBuf, Option<LocalClone>>,
}

/// The content of the file.
#[derive(Default, Serialize, Deserialize)]
struct Record {
    /// The working trees, in the order in which they were found.
    clones: Vec<LocalClone>,
    search: RootSearch,
}

impl Clones {
    /// Loads the record, checks its working trees for changes, and adds those that contain the
    /// current directory.
    pub fn load_record(env: &Environment) -> Self {
        let record = read_record(env);
        let home = Home::new(env.home());
        let mut changed_clones = record.clones.clone();
        changed_clones.retain(|clone| {
            // A clone comes back when its volume is mounted. A worktree is found by its sessions.
            let is_deleted_worktree = clone.is_linked && !clone.is_present();
            !is_deleted_worktree && !clone.is_unchanged(&home)
        });
        let content = Mutex::new(Content { record, ..Content::default() });
        let clones = Self { env: env.clone(), home, content };
        for clone in changed_clones {
            clones.check_directory(&clones.home.expand_path(&clone.path));
        }
        if let Ok(directory) = env.resolve_user_path(".".as_ref()) {
            clones.find_enclosing_clones(&directory);
        }
        clones
    }

    /// Writes the record if it has changed. Queries call this without the run lock.
    pub fn save_record(&self) -> Result<()> {
        let mut content = self.lock_content();
        let directory = self.env.get_data_directory();
        if !content.is_modified || !directory.is_dir() {
            return Ok(());
        }
        let path = directory.join(FILE_NAME);
        let mut write_record = || -> Result<()> {
            let lock = File::open(&directory)?;
            lock.lock()?;
            // Another process may have found further clones since the record was loaded.
            for clone in read_record(&self.env).clones {
                if content.record.clones.iter().all(|known| known.path != clone.path) {
                    content.record.clones.push(clone);
                }
            }
            Ok(disk::write_atomically(&path, &serde_json::to_vec(&content.record)?)?)
        };
        write_record().context(|| format!("cannot write {}", path.display()))?;
        content.is_modified = false;
        Ok(())
    }

    /// Searches `roots` for clones, unless they have not changed since the last search.
    pub fn search_roots(&self, roots: &[PathBuf]) {
        if self.lock_content().record.search.is_current(roots) {
            return;
        }
        let (search, directories) = RootSearch::search_roots(roots);
        for directory in directories {
            self.find_enclosing_clones(&directory);
        }
        let mut content = self.lock_content();
        content.record.search = search;
        content.is_modified = true;
    }

    /// Returns the recorded working trees that pass `predicate`, the oldest first.
    pub fn list_clones(&self, predicate: impl Fn(&LocalClone) -> bool) -> Vec<LocalClone> {
        let content = self.lock_content();
        content.record.clones.iter().filter(|clone| predicate(clone)).cloned().collect()
    }

    /// Returns the present and former working trees of `repository`, the oldest first.
    pub fn list_clones_of(&self, repository: &RepositoryIdentity) -> Vec<LocalClone> {
        self.list_clones(|clone| clone.is_clone_of(repository))
    }

    /// Returns the present and deleted worktrees of the clones in or below `directory`.
    pub fn list_worktrees_of(&self, directory: &Path) -> Vec<PathBuf> {
        let directory = resolve_real_path(directory);
        let mut paths = Vec::new();
        for clone in self.list_clones(|clone| clone.is_linked) {
            let path = self.home.expand_path(&clone.path);
            let is_reused = !clone.is_present() && path.exists();
            if self.home.expand_path(&clone.git_directory).starts_with(&directory) && !is_reused {
                paths.push(path);
            }
        }
        paths
    }

    /// Returns the version of each recorded working tree.
    pub fn list_versions(&self) -> BTreeSet<u64> {
        self.lock_content().record.clones.iter().map(LocalClone::derive_version).collect()
    }

    /// Returns the working trees that contain `directory`, the innermost first. For a directory
    /// that no longer exists, they include the former working trees.
    pub fn find_enclosing_clones(&self, directory: &Path) -> Vec<(PathBuf, LocalClone)> {
        let mut clones = Vec::new();
        for ancestor in directory.ancestors() {
            // Dotfiles that are tracked in the home directory do not make it a project.
            if [&self.home.real, &self.home.link]
                .iter()
                .any(|home| Path::new(home).starts_with(ancestor))
            {
                break;
            }
            let clone = self.check_directory(ancestor).or_else(|| self.find_former_clone(ancestor));
            clones.extend(clone.map(|clone| (ancestor.to_owned(), clone)));
        }
        clones
    }

    /// Returns a token for each working tree that contains one of `directories`, which have `~` for
    /// the home, and for the main clone of each linked worktree.
    pub fn create_tokens<'d>(
        &self,
        directories: impl IntoIterator<Item = &'d String>,
    ) -> Vec<Token> {
        let mut tokens = BTreeSet::new();
        for directory in directories {
            for (path, clone) in self.find_enclosing_clones(&self.home.expand_path(directory)) {
                tokens.insert(clone.to_token(self.home.abbreviate_path(&path)));
                let is_main = |other: &LocalClone| {
                    other.git_directory == clone.git_directory
                        && !other.is_linked
                        && other.is_present()
                };
                if clone.is_linked {
                    let main_clones = self.list_clones(is_main);
                    tokens.extend(main_clones.iter().map(|main| main.to_token(main.path.clone())));
                }
            }
        }
        Vec::from_iter(tokens)
    }

    /// Returns the working tree whose top-level directory is `directory`, and updates the record.
    pub fn check_directory(&self, directory: &Path) -> Option<LocalClone> {
        let mut content = self.lock_content();
        if let Some(result) = content.checked_directories.get(directory) {
            return result.clone();
        }
        let has_git = directory.join(".git").exists();
        let real_path = if has_git { resolve_real_path(directory) } else { directory.to_owned() };
        let path = self.home.abbreviate_path(&real_path);
        let known = &content.record.clones;
        let recorded = known.iter().find(|clone| clone.path == path && clone.is_present());
        let current = match recorded {
            _ if !has_git || path == "~" => None,
            Some(clone) if clone.is_unchanged(&self.home) => Some(clone.clone()),
            _ => LocalClone::read_directory(&real_path, known, &self.home, &self.env),
        };
        let is_changed = current.as_ref() != recorded;
        content.checked_directories.insert(directory.to_owned(), current.clone());
        if !is_changed {
            return current;
        }
        // A clone that was moved here may have left a symlink at its old path.
        let is_link_to_clone = |clone: &&LocalClone| {
            has_git
                && clone.path != path
                && resolve_real_path(&self.home.expand_path(&clone.path)) == real_path
        };
        if let Some(link) =
            content.record.clones.iter().find(is_link_to_clone).map(|clone| clone.path.clone())
        {
            content.replace_clone(&link, None);
        }
        content.replace_clone(&path, current.clone());
        drop(content);
        for related in find_main_worktree(&real_path).into_iter().chain(list_worktrees(&real_path))
        {
            self.check_directory(&related);
        }
        current
    }

    fn find_former_clone(&self, directory: &Path) -> Option<LocalClone> {
        let path = self.home.abbreviate_path(directory);
        let former_clone = self.list_clones(|clone| clone.path == path).pop()?;
        (!directory.exists()).then_some(former_clone)
    }

    fn lock_content(&self) -> MutexGuard<'_, Content> {
        self.content.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Content {
    /// Records that `path` now has the working tree `current`, or none.
    fn replace_clone(&mut self, path: &str, current: Option<LocalClone>) {
        self.is_modified = true;
        let clones = &mut self.record.clones;
        if let Some(index) =
            clones.iter().position(|clone| clone.path == path && clone.is_present())
        {
            let is_survivor = |other: &&LocalClone| {
                other.is_present()
                    && other.is_clone_of(&clones[index].repository)
                    && other.path != path
            };
            let survivors = clones.iter().filter(is_survivor).map(|other| other.path.clone());
            clones[index].survivors = survivors.collect();
            clones[index].stat = None;
        }
        let Some(current) = current else { return };
        let is_earlier_record =
            |clone: &&mut LocalClone| clone.path == path && current.is_clone_of(&clone.repository);
        match clones.iter_mut().find(is_earlier_record) {
            Some(clone) => *clone = current,
            None => clones.push(current),
        }
    }
}

/// Reads the record. A missing or corrupt file counts as empty, because the present clones are
/// found again.
fn read_record(env: &Environment) -> Record {
    let bytes = fs::read(env.get_data_directory().join(FILE_NAME)).unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_default()
}
