//! Converts paths to and from a form with `~`, which is equal on every machine.

use std::path::{Path, PathBuf};

use crate::manifest::resolve_real_path;

/// This machine's home directory, whose path may contain symlinks.
pub struct Home {
    /// The path with symlinks resolved, as agents record it.
    pub(crate) real: String,
    /// The value of `HOME`.
    pub(crate) link: String,
}

impl Home {
    /// Creates the home directory for `path`, and resolves its symlinks.
    pub fn new(path: &Path) -> Self {
        let to_string = |path: &Path| path.to_string_lossy().into_owned();
        Self { real: to_string(&resolve_real_path(path)), link: to_string(path) }
    }

    /// Returns `path` with its home directory prefix, if any, replaced by `~`.
    pub fn abbreviate_path(&self, path: &Path) -> String {
        let relative =
            [&self.real, &self.link].into_iter().find_map(|home| path.strip_prefix(home).ok());
        let path = relative.map_or(path.to_owned(), |rest| Path::new("~").join(rest));
        path.components().collect::<PathBuf>().to_string_lossy().into_owned()
    }

    /// Replaces a leading `~` in `path` with this machine's home directory.
    pub fn expand_path(&self, path: &str) -> PathBuf {
        match Path::new(path).strip_prefix("~") {
            Ok(rest) => Path::new(&self.real).join(rest).components().collect(),
            Err(_) => path.into(),
        }
    }
}
