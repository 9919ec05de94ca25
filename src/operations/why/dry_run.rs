//! Runs the stages on an overlay, and returns each outcome separately.

use std::time::Duration;

use crate::error::Result;
use crate::outcome::Outcome;
use crate::pipeline::{
    archive_local_files, fetch_with_timeout, materialize_pending, publish_archive,
};
use crate::workspace::Workspace;

const FETCH_TIMEOUT: Duration = Duration::from_secs(60);

/// What the next run would do.
pub struct DryRun {
    /// The outcome of discover and canonicalize.
    pub archive: Outcome,
    pub merge: Outcome,
    /// The outcome of commit and push.
    pub publish: Outcome,
    pub materialize: Outcome,
}

impl DryRun {
    pub fn run_stages(overlay: &Workspace) -> Result<Self> {
        Ok(Self {
            archive: archive_local_files(overlay)?,
            merge: fetch_with_timeout(overlay, FETCH_TIMEOUT)?,
            publish: publish_archive(overlay)?,
            materialize: materialize_pending(overlay)?,
        })
    }
}
