//! Locates and validates the paths that a schedule contains.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::manifest::Environment;

/// Returns the path of the schedule's file `name`. It ignores the XDG variables, so that every
/// shell finds the file.
pub fn get_schedule_path(name: &str, env: &Environment) -> PathBuf {
    env.home().join(".local/share/chronicle").join(name)
}

/// Returns the files named `name` in the directories of `PATH`.
pub fn search_path(name: &str, env: &Environment) -> impl Iterator<Item = PathBuf> {
    let directories = std::env::split_paths(env.get_variable("PATH").unwrap_or_default());
    directories
        .map(move |directory| directory.join(name))
        .filter(|path| path.is_absolute() && path.is_file())
}

/// Returns `path` as text for a scheduler's file. Fails unless it is UTF-8 without control
/// characters.
pub fn validate_path_text(path: &Path) -> Result<&str> {
    path.to_str().filter(|text| !text.contains(char::is_control)).ok_or_else(|| {
        Error::usage(format!("cannot write {path:?} to a schedule"))
            .hint("use a name in UTF-8, without line breaks or other control characters")
    })
}
