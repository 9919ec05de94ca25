//! Completes a replacement of archived segments after a crash.
//!
//! The archive, the synced files and the state cannot change atomically. A commit that replaces
//! segments is therefore journaled first, with the line ids that it changes.

use std::borrow::Cow;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use git2::Oid;
use serde::{Deserialize, Serialize};

use crate::disk;
use crate::error::{Context, Result};
use crate::scratch::remove_if_present;
use crate::state::LineIdReplacement;

const FILE_NAME: &str = "replacing.json";

/// The line ids that change once the archive is at `commit`.
#[derive(Serialize, Deserialize)]
pub struct JournalEntry<'a> {
    pub commit: String,
    pub replacements: Cow<'a, [LineIdReplacement]>,
}

/// The journal, whose file exists only during a replacement.
pub struct ReplacementJournal {
    path: PathBuf,
}

impl ReplacementJournal {
    pub fn new(data_directory: &Path) -> Self {
        Self { path: data_directory.join(FILE_NAME) }
    }

    pub fn write_entry(&self, commit: Oid, replacements: &[LineIdReplacement]) -> Result<()> {
        let entry = JournalEntry { commit: commit.to_string(), replacements: replacements.into() };
        disk::write_atomically(&self.path, &serde_json::to_vec(&entry)?)
            .context(|| format!("cannot write {}", self.path.display()))
    }

    pub fn read_entry(&self) -> Result<Option<JournalEntry<'static>>> {
        let describe_failure = || format!("cannot read {}", self.path.display());
        let bytes = match fs::read(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            result => result.context(describe_failure)?,
        };
        let entry = serde_json::from_slice(&bytes).context(describe_failure);
        entry.map_err(|error| error.hint("delete the file, then run `chronicle verify --repair`"))
    }

    pub fn remove_entry(&self) -> Result<()> {
        remove_if_present(&self.path)
    }
}
