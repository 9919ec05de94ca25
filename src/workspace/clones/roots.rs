//! Searches the directories in `projects.roots` for clones.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// The number of levels below a root that are searched, as in `ROOT/host/group/owner/app`.
const MAX_DEPTH: usize = 4;
/// Limits the search if a root is as large as the home directory.
const MAX_DIRECTORY_COUNT: usize = 20_000;

/// The directories whose modification means that a search can find a new clone.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RootSearch {
    roots: Vec<PathBuf>,
    /// The mtime of each root, and of each directory between a root and a clone.
    mtimes: BTreeMap<PathBuf, Option<SystemTime>>,
}

impl RootSearch {
    /// Returns whether a search of `roots` is likely to give the same result as this search.
    pub fn is_current(&self, roots: &[PathBuf]) -> bool {
        self.roots == roots && self.mtimes.iter().all(|(path, mtime)| read_mtime(path) == *mtime)
    }

    /// Searches `roots`, and returns the directories that contain `.git`, the shallowest first.
    pub fn search_roots(roots: &[PathBuf]) -> (Self, Vec<PathBuf>) {
        let mut mtimes = BTreeMap::new();
        let mut clones = Vec::new();
        let mut level = roots.to_vec();
        for _ in 0..=MAX_DEPTH {
            let mut next_level = Vec::new();
            for directory in level {
                let is_clone = directory.join(".git").exists();
                if is_clone {
                    clones.push(directory.clone());
                }
                // A root may be a home directory that is itself a clone of dotfiles.
                if roots.contains(&directory) || !is_clone && mtimes.len() < MAX_DIRECTORY_COUNT {
                    mtimes.insert(directory.clone(), read_mtime(&directory));
                    next_level.extend(list_subdirectories(&directory));
                }
            }
            level = next_level;
        }
        mtimes.retain(|directory, _| {
            roots.contains(directory) || clones.iter().any(|clone| clone.starts_with(directory))
        });
        (Self { roots: roots.to_vec(), mtimes }, clones)
    }
}

fn list_subdirectories(directory: &Path) -> Vec<PathBuf> {
    let mut subdirectories = Vec::new();
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let Ok(name) = entry.file_name().into_string() else { continue };
        if !name.starts_with('.') && name != "node_modules" && entry.path().is_dir() {
            subdirectories.push(entry.path());
        }
    }
    subdirectories.sort();
    subdirectories
}

fn read_mtime(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}
