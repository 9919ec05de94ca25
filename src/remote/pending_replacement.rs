//! Records that a remote has refused a forced push, so that its old commits still have to be dropped.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use git2::Oid;

use crate::disk;
use crate::error::{Context, Result};
use crate::manifest::{Environment, Remote};
use crate::scratch::remove_if_present;
use crate::store::Store;

/// A file with the id of the root commit of the history that has to be replaced.
pub struct PendingReplacement {
    path: PathBuf,
}

impl PendingReplacement {
    pub fn new(remote: &Remote, env: &Environment) -> Self {
        let directory = env.get_data_directory().join("pending-replacements");
        // The URL may change, as from HTTPS to SSH, and the root commit identifies the history.
        Self { path: directory.join(&remote.storage_name) }
    }

    /// Records that the history of `tip` has to be replaced.
    pub fn write_record(&self, store: &Store, tip: Option<Oid>) -> Result<()> {
        disk::write_atomically(&self.path, format_root_id(store, tip)?.as_bytes())
            .context(|| format!("cannot write {}", self.path.display()))
    }

    /// Returns whether `tip` continues the recorded history. It does not if any machine has replaced
    /// that history, or if the repository was created again.
    pub fn is_pending(&self, store: &Store, tip: Oid) -> Result<bool> {
        let root_id = match fs::read_to_string(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            text => text.context(|| format!("cannot read {}", self.path.display()))?,
        };
        Ok(root_id == format_root_id(store, Some(tip))?)
    }

    /// Returns whether the replacement was pending at the end of the last push stage.
    pub fn has_record(&self) -> bool {
        self.path.exists()
    }

    pub fn remove_record(&self) -> Result<()> {
        remove_if_present(&self.path)
    }
}

fn format_root_id(store: &Store, tip: Option<Oid>) -> Result<String> {
    Ok(store.list_commits_between(None, tip)?.first().map(Oid::to_string).unwrap_or_default())
}
