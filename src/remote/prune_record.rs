//! Records that a remote has to be pruned, so that a crash after a forced push cannot prevent it.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use crate::disk;
use crate::error::{Context, Result};
use crate::manifest::{Environment, Remote};
use crate::scratch::remove_if_present;

/// A file that exists from before a forced push until the remote has been pruned.
pub struct PruneRecord {
    path: PathBuf,
}

impl PruneRecord {
    pub fn new(remote: &Remote, env: &Environment) -> Self {
        let name = format!("{}.json", remote.storage_name);
        Self { path: env.get_data_directory().join("prune").join(name) }
    }

    /// Returns the remote's files that have to be deleted, or `None` if no pruning is pending.
    pub fn read_files(&self) -> Result<Option<Vec<PathBuf>>> {
        let describe_failure = || format!("cannot read {}", self.path.display());
        match fs::read(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            bytes => {
                serde_json::from_slice(&bytes.context(describe_failure)?).context(describe_failure)
            }
        }
    }

    /// Stores `files`, or removes the record if `files` is `None`.
    pub fn write_files(&self, files: Option<&[PathBuf]>) -> Result<()> {
        let Some(files) = files else { return remove_if_present(&self.path) };
        disk::write_atomically(&self.path, &serde_json::to_vec(files)?)
            .context(|| format!("cannot write {}", self.path.display()))
    }
}
