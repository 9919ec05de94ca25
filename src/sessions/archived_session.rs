//! A session with all its threads.

use super::{SessionSummary, Thread, ThreadKind};
use crate::format::Title;

/// A session, or a project's memory, with its threads.
pub struct ArchivedSession<'a> {
    pub summary: SessionSummary,
    /// The unmasked title and its source.
    pub title: Option<Title>,
    /// The fork ids that resolve to the session.
    pub fork_ids: Vec<String>,
    /// The threads, starting with the transcript.
    pub threads: Vec<Thread<'a>>,
}

impl ArchivedSession<'_> {
    pub fn is_memory(&self) -> bool {
        self.threads.iter().all(|thread| thread.kind == ThreadKind::Memory)
    }
}
