//! The directory of transcripts that chronicle maintains for an agent with a database.
//!
//! Every mirror has the same layout, so a purge needs no agent and also covers disabled agents.

use std::fs;
use std::path::{Path, PathBuf};

use crate::disk;
use crate::error::{Context, Result};

const MIRRORS: &str = "mirrors";

pub struct Mirror(PathBuf);

impl Mirror {
    pub fn new(data_directory: &Path, name: &str) -> Self {
        Self(data_directory.join(MIRRORS).join(name))
    }

    pub fn get_directory(&self) -> &Path {
        &self.0
    }

    pub fn get_transcript_path(&self, session: &str) -> PathBuf {
        self.0.join(format!("{session}.jsonl"))
    }

    /// Returns the path of the temporary file from which the agent imports a session.
    pub fn get_import_path(&self) -> PathBuf {
        self.0.join(".import.json")
    }

    pub fn is_purged(&self, session: &str) -> bool {
        self.get_purge_marker_path(session).exists()
    }

    fn get_purge_marker_path(&self, session: &str) -> PathBuf {
        self.0.join(format!(".{session}.purged"))
    }

    pub fn list_sessions(&self) -> impl Iterator<Item = String> {
        let files = fs::read_dir(&self.0).into_iter().flatten().flatten();
        files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".jsonl")?.to_owned()))
    }
}

/// Removes the purged sessions from every mirror in `data_directory`, and leaves a marker for each
/// that prevents another export.
pub fn purge_mirrors(data_directory: &Path, is_purged: impl Fn(&str) -> bool) -> Result<()> {
    let parent = data_directory.join(MIRRORS);
    let entries = match fs::read_dir(&parent) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(()),
        result => result.context(|| format!("cannot read {}", parent.display()))?,
    };
    for entry in entries {
        let entry = entry.context(|| format!("cannot read {}", parent.display()))?;
        if entry.path().is_file() {
            continue;
        }
        let mirror = Mirror(entry.path());
        // `list_sessions` returns nothing for an unreadable directory, so that error is detected
        // here.
        fs::read_dir(mirror.get_directory())
            .context(|| format!("cannot read {}", mirror.get_directory().display()))?;
        crate::scratch::remove_if_present(&mirror.get_import_path())?;
        for id in mirror.list_sessions().filter(|id| is_purged(id)) {
            disk::write_atomically(&mirror.get_purge_marker_path(&id), b"")
                .and_then(|()| fs::remove_file(mirror.get_transcript_path(&id)))
                .context(|| {
                    format!("cannot remove {}", mirror.get_transcript_path(&id).display())
                })?;
        }
    }
    Ok(())
}
