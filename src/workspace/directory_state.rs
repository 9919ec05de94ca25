//! Checks whether the file system shows which repository a working directory is in.

use std::fs;
use std::path::Path;

use git2::Repository;

use super::Machine;
use crate::format::Header;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DirectoryState {
    /// The directory is in a readable clone, or in no repository.
    Readable,
    Missing,
    /// The directory is in a clone that libgit2 cannot open.
    Unreadable,
}

/// Returns the state of `directory`, which has `~` for the home.
pub fn read_directory_state(machine: &Machine, directory: &str) -> DirectoryState {
    let path = machine.home.expand_path(directory);
    if !path.exists() {
        return DirectoryState::Missing;
    }
    // A repository of dotfiles in the home directory is not a project.
    let home = machine.home.expand_path("~");
    let mut ancestors = path.ancestors().take_while(|ancestor| !home.starts_with(ancestor));
    let Some(top_level) = ancestors.find(|ancestor| has_git_entry(ancestor)) else {
        return DirectoryState::Readable;
    };
    // `check_directory` omits a repository that has neither a remote nor a commit.
    if machine.clones.check_directory(top_level).is_some() || Repository::open(top_level).is_ok() {
        return DirectoryState::Readable;
    }
    DirectoryState::Unreadable
}

/// Returns whether a working directory of the new `header` may be in a repository that its tokens
/// do not name.
pub fn has_undetermined_repository(machine: &Machine, header: &Header) -> bool {
    let is_in_clone = |directory: &str| {
        header.tokens.iter().any(|token| token.repository.is_some() && token.covers_path(directory))
    };
    let mut directories = header.dirs.iter().filter(|directory| !is_in_clone(directory));
    directories
        .any(|directory| read_directory_state(machine, directory) != DirectoryState::Readable)
}

/// Returns whether `directory` has a `.git` other than an empty directory, which git ignores too.
fn has_git_entry(directory: &Path) -> bool {
    let dot_git = directory.join(".git");
    let is_empty = || fs::read_dir(&dot_git).is_ok_and(|mut entries| entries.next().is_none());
    dot_git.symlink_metadata().is_ok() && !is_empty()
}
