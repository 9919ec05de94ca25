//! The persisted synchronization state of the mirror and OpenCode's database.

use std::collections::BTreeMap;
use std::fs;

use serde::{Deserialize, Serialize};

use crate::agents::mirror::Mirror;
use crate::disk;
use crate::error::{Context, Result};

const SEEN_FILE: &str = ".seen.json";

/// OpenCode's state at the last export. If the file is missing, every session is compared again.
#[derive(Default, Serialize, Deserialize)]
pub struct Seen {
    /// The database's fingerprint, if every session was fully exported.
    #[serde(rename = "stamp")]
    pub fingerprint: Option<u64>,
    pub sessions: BTreeMap<String, SeenSession>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct SeenSession {
    /// Whether the session has been in the database, so that its absence means a deletion.
    #[serde(rename = "was_there")]
    pub was_in_database: bool,
    /// The session's version, if the session was fully exported.
    pub version: Option<u64>,
    /// The digest of the session's title in OpenCode, which an import does not change.
    pub title: Option<u64>,
    /// The transcript's size in bytes when OpenCode last had all of its messages.
    pub size: u64,
    /// Whether an import was started and not finished, which may leave a message without its parts.
    pub is_importing: bool,
}

impl Seen {
    pub fn load_record(mirror: &Mirror) -> Self {
        serde_json::from_slice(
            &fs::read(mirror.get_directory().join(SEEN_FILE)).unwrap_or_default(),
        )
        .unwrap_or_default()
    }

    pub fn save_record(&self, mirror: &Mirror) -> Result<()> {
        let path = mirror.get_directory().join(SEEN_FILE);
        disk::write_atomically(&path, &serde_json::to_vec(self)?)
            .context(|| format!("cannot write {}", path.display()))
    }
}

/// Returns the file names of the transcripts that may contain messages that OpenCode lacks.
pub fn list_unimported_paths(mirror: &Mirror) -> Vec<String> {
    let seen = Seen::load_record(mirror);
    let has_unimported_lines = |id: &String| {
        let size = mirror.get_transcript_path(id).metadata().ok().map(|file| file.len());
        seen.sessions.get(id).map(|seen_session| seen_session.size) != size
    };
    mirror.list_sessions().filter(has_unimported_lines).map(|id| id + ".jsonl").collect()
}
