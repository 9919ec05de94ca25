//! Loads the threads of a session, including the records that it inherits from base sessions.

use std::ops::Range;

use super::QueryEngine;
use crate::conversation::Anchor;
use crate::error::{Cause, Error, Result};
use crate::index::SessionRow;
use crate::sessions::Thread;

/// The maximum length of a chain of base sessions that is followed.
const MAX_BASE_DEPTH: usize = 256;

/// A range of record indexes in a thread.
#[derive(Clone)]
pub struct ThreadRange<'a> {
    pub thread: Thread<'a>,
    pub records: Range<usize>,
}

/// The threads of a session.
pub struct SessionThreads<'a> {
    /// The records inherited from base sessions, followed by the transcript.
    pub main: Vec<ThreadRange<'a>>,
    pub sidecars: Vec<ThreadRange<'a>>,
    pub is_excluded: bool,
    pub unmasked_title: Option<String>,
}

impl QueryEngine<'_> {
    pub(super) fn load_threads(&self, row: &SessionRow) -> Result<SessionThreads<'_>> {
        let archived_sessions =
            self.archive.load_group(&self.projects, &row.summary.agent, row.group_id)?;
        let archived_session = archived_sessions
            .into_iter()
            .find(|archived_session| archived_session.summary.id == row.summary.id);
        let archived_session = archived_session.ok_or_else(|| {
            Error::failed(format!(
                "session {} is in the index but not in the archive",
                row.summary.id
            ))
            .with_cause(Cause::InvalidIndex)
        })?;
        let mut sidecars = Vec::new();
        for thread in archived_session.threads {
            let records = 0..thread.list_line_ids().len();
            sidecars.push(ThreadRange { thread, records });
        }
        let main_count = if row.is_memory { sidecars.len() } else { 1 };
        let mut main = Vec::from_iter(sidecars.drain(..main_count));
        let mut is_excluded = row.is_excluded;
        while main.len() < MAX_BASE_DEPTH
            && let Some((base, count)) = self.archive.find_base(&main[0].thread)?
            && let base_rows =
                self.index.catalog.get_group_rows(&base.stream.agent, base.stream.group_id)?
            && base_rows.iter().all(|row| self.is_visible(row))
        {
            is_excluded |= base_rows.iter().any(|row| row.is_excluded);
            main.insert(0, ThreadRange { thread: base, records: 0..count });
        }
        Ok(SessionThreads {
            main,
            sidecars,
            is_excluded,
            unmasked_title: archived_session.summary.title,
        })
    }
}

impl<'a> SessionThreads<'a> {
    /// Returns the range that contains `anchor` followed by the later ranges, and the index of the
    /// anchor's record.
    pub fn find_anchor(&self, anchor: Anchor) -> Result<(Vec<ThreadRange<'a>>, usize)> {
        let main_suffixes = (0..self.main.len()).map(|index| &self.main[index..]);
        for ranges in main_suffixes.chain(self.sidecars.chunks(1)) {
            let ThreadRange { thread, records } = &ranges[0];
            if let Some(record_index) = thread.find_record_index(anchor.record)
                && records.contains(&record_index)
            {
                return Ok((ranges.to_vec(), record_index));
            }
        }
        Err(Error::usage(format!("the session has no turn `{anchor}`"))
            .hint("search again, and copy the complete hit id"))
    }
}
