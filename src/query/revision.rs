//! Finds the git branch and the last commit of a session.

use std::ops::ControlFlow;

use serde::Serialize;

use super::session_threads::{SessionThreads, ThreadRange};
use super::{QueryEngine, SessionRef};
use crate::conversation::{ParsedRecord, Speaker};
use crate::error::Result;
use crate::index::COMMIT_OUTPUT_PATTERN;
use crate::secrets::Scanner;

/// The number of records at the end of a transcript that are searched, besides its first record.
/// The limit keeps a very long session quick to resume.
const MAX_RECORD_COUNT: usize = 20_000;
const MAX_BRANCH_LENGTH: usize = 200;

/// The state of the repository that a session last recorded. Both values are untrusted.
#[derive(Clone, Default, Serialize)]
pub struct GitRevision {
    /// The name of the branch.
    pub branch: Option<String>,
    /// The hexadecimal id, possibly abbreviated, of the last commit that the session created or
    /// started on.
    pub commit: Option<String>,
}

impl GitRevision {
    fn add_record(&mut self, record: &ParsedRecord) {
        self.update_values(record.branch.as_deref(), record.commit.as_deref());
        // Pi records the output of the user's shell commands as a system turn.
        let outputs = record
            .turns
            .iter()
            .filter(|turn| matches!(turn.speaker, Speaker::Tool | Speaker::System));
        for output in outputs.flat_map(|turn| &turn.parts).map(|part| part.to_text()) {
            for captures in COMMIT_OUTPUT_PATTERN.captures_iter(&output) {
                let (_, [branch, commit]) = captures.extract();
                self.update_values(
                    Some(branch).filter(|name| *name != "detached HEAD"),
                    Some(commit),
                );
            }
        }
    }

    fn update_values(&mut self, branch: Option<&str>, commit: Option<&str>) {
        if let Some(branch) = branch.filter(|name| (1..=MAX_BRANCH_LENGTH).contains(&name.len())) {
            self.branch = Some(branch.to_owned());
        }
        let is_commit_id = |id: &&str| {
            (7..=64).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_hexdigit())
        };
        if let Some(commit) = commit.filter(is_commit_id) {
            self.commit = Some(commit.to_lowercase());
        }
    }
}

impl QueryEngine<'_> {
    /// Returns the branch and the last commit of `session`.
    pub fn find_revision(&self, session: &SessionRef) -> Result<GitRevision> {
        let threads = self.load_threads(&self.find_session(session)?)?;
        Ok(self.read_revision(&threads, None))
    }

    /// Reads the revision from `threads`, and masks the branch's name with `scanner`.
    pub(super) fn read_revision(
        &self,
        threads: &SessionThreads,
        scanner: Option<&Scanner>,
    ) -> GitRevision {
        let mut ranges = Vec::new();
        for ThreadRange { thread, records } in &threads.main {
            let tail = records.end.saturating_sub(MAX_RECORD_COUNT).max(1)..records.end;
            ranges.extend(
                [0..1, tail].map(|records| ThreadRange { thread: thread.clone(), records }),
            );
        }
        let mut revision = GitRevision::default();
        self.visit_records(&ranges, None, |record| {
            if let Some(record) = &record {
                revision.add_record(record);
            }
            ControlFlow::Continue(())
        });
        if let Some((scanner, branch)) = scanner.zip(revision.branch.as_mut()) {
            *branch = scanner.mask_text(branch).into_owned();
        }
        revision
    }
}
