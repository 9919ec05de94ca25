//! Finds single sessions for the commands that read or write their segments.

use super::{QueryEngine, SessionRef};
use crate::error::Result;
use crate::format::{LineId, Stream};
use crate::sessions::{Archive, SessionSummary};

impl QueryEngine<'_> {
    /// Returns the archive that the queries read.
    pub(crate) fn get_archive(&self) -> &Archive<'_> {
        self.archive
    }

    /// Returns the summary of `session`.
    pub fn find_summary(&self, session: &SessionRef) -> Result<SessionSummary> {
        self.build_summary(&self.find_session(session)?)
    }

    /// Returns the id of the first session in the group of `stream` that has the line `line_id`.
    pub fn find_session_with_line(
        &self,
        stream: &Stream,
        line_id: LineId,
    ) -> Result<Option<String>> {
        let sessions = self.archive.load_group(&self.projects, &stream.agent, stream.group_id)?;
        let session = sessions.into_iter().find(|session| {
            session.threads.iter().any(|thread| thread.list_line_ids().contains(&line_id))
        });
        Ok(session.map(|session| session.summary.id))
    }
}
