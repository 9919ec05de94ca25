//! A local file that has changed since it was last read.

use crate::agents::Entry;
use crate::format::{Position, Stream};
use crate::state::LocalFile;
use crate::workspace::AgentInstance;

/// A changed file, with the context that is needed to read it.
pub struct Source<'a> {
    pub instance: &'a AgentInstance,
    pub entry: Entry,
    pub stream: Stream,
    pub file: LocalFile,
    /// For a sidecar that is a document, the end of its session's transcript.
    pub transcript: Option<Position>,
    /// For a document, whether this run found a transcript of its agent instance replaced by an old
    /// copy.
    pub has_restored_transcript: bool,
    /// Whether an earlier run archived lines of this file that are not sent yet.
    pub has_backlog: bool,
}

impl Source<'_> {
    /// Returns whether the file is in the agent's directory. An imported file is not.
    pub fn is_local(&self) -> bool {
        !self.file.path.starts_with('/')
    }

    pub fn count_remaining_bytes(&self) -> u64 {
        self.file
            .file_stat
            .size
            .saturating_sub(self.file.cursor.as_ref().map_or(0, |cursor| cursor.offset))
    }
}
