//! The configuration and the state that all queries share.

use std::collections::BTreeSet;
use std::sync::Mutex;

use crate::agents::FileKind;
use crate::error::Result;
use crate::index::{Index, SessionRow};
use crate::manifest::{Config, Environment};
use crate::outcome::FileDiagnostic;
use crate::progress::Progress;
use crate::secrets::Scanner;
use crate::sessions::{Archive, SessionSummary};
use crate::workspace::Projects;

/// The recipient of a query's result, which determines masking and visibility.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// The user. Conversations are not masked.
    Owner,
    /// The recipient of an export. Secrets are masked.
    Reader,
    /// A model. Secrets are masked, and excluded projects are omitted.
    Model,
}

/// The configuration that a query runs with.
#[derive(Clone, Copy)]
pub struct QueryContext<'a> {
    /// The resolved manifest.
    pub config: &'a Config,
    /// The process environment.
    pub env: &'a Environment,
    /// Receives progress updates while the index is built.
    pub progress: &'a dyn Progress,
    /// The recipient of the result.
    pub audience: Audience,
}

/// A query's result, and the files that could not be read.
pub type Answer<T> = (T, BTreeSet<FileDiagnostic>);

/// Runs queries on the archive and its updated index.
pub struct QueryEngine<'a> {
    pub(super) archive: &'a Archive<'a>,
    pub(super) projects: Projects<'a>,
    pub(super) index: Index,
    pub(super) audience: Audience,
    pub(super) scanner: Scanner,
    pub(super) skipped: Mutex<BTreeSet<FileDiagnostic>>,
}

impl QueryEngine<'_> {
    /// Returns whether the archive has no sessions.
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.index.catalog.query_sessions("true LIMIT 1", [])?.is_empty())
    }

    pub(super) fn is_visible(&self, row: &SessionRow) -> bool {
        self.audience != Audience::Model || !row.is_excluded
    }

    /// Returns the summary in `row` with the current `here` and `path`. The title is masked, as in
    /// the catalog.
    pub(super) fn build_summary(&self, row: &SessionRow) -> Result<SessionSummary> {
        let mut summary = row.summary.clone();
        let Some(instance) = self.archive.find_agent(&summary.agent) else { return Ok(summary) };
        let mut files = self
            .archive
            .workspace
            .repository
            .state()
            .list_group_files(&instance.key, row.group_id)?;
        files.retain(|file| row.is_memory || file.session.as_ref() == Some(&summary.id));
        files.sort_by_key(|file| file.file_stat.get_mtime());
        let mut paths = files.iter().rev().filter_map(|file| {
            let entry = instance.get_entry(file)?;
            let is_session =
                matches!(entry.file_kind, FileKind::Transcript | FileKind::MergedDocument)
                    || instance.get_schema().is_whole_session(&entry.file);
            is_session.then(|| instance.get_full_path(&file.path))
        });
        summary.path = paths.find(|path| path.exists());
        Ok(SessionSummary { here: summary.path.is_some(), ..summary })
    }
}
