//! Lists the secrets in the history, and removes them from the remotes.

use serde::Serialize;

use super::unread::UnreadFiles;
use crate::error::{Error, Result};
use crate::manifest::{Config, Environment};
use crate::mode::Mode;
use crate::outcome::Outcome;
use crate::pipeline;
use crate::progress::Progress;
use crate::sessions::{Secret, find_secrets};
use crate::workspace::Workspace;

/// Returns the secrets in the archive and in the agents' directories, and the unreadable files.
pub fn list_secrets(
    config: &Config,
    env: &Environment,
    progress: &dyn Progress,
) -> Result<(Vec<Secret>, Outcome)> {
    let workspace = Workspace::open(config, env, Mode::Dry, progress)?;
    let unread_files = UnreadFiles::archive_new_lines(&workspace)?;
    Ok((find_secrets(&workspace)?, unread_files.to_outcome(|_| true)))
}

/// The result of applying the current secret rules to one remote.
#[derive(Debug, Serialize)]
pub struct RewrittenRemote {
    /// The remote's name in the manifest.
    pub name: String,
    /// The number of files that were replaced or removed.
    pub file_count: usize,
}

/// Applies the current secret rules to all segments on the remotes, and replaces their history.
pub fn rewrite_remotes(
    config: &Config,
    env: &Environment,
    progress: &dyn Progress,
) -> Result<(Vec<RewrittenRemote>, Outcome)> {
    if config.remotes.is_empty() {
        return Err(Error::usage("the manifest has no remote").hint("add one under `remotes`"));
    }
    let workspace = Workspace::open_waiting_for_lock(config, env, Mode::Real, progress)?;
    let mut outcome = Outcome::default();
    let file_counts = pipeline::rewrite_remotes(&workspace, &mut outcome)?;
    let remotes = file_counts
        .into_iter()
        .map(|(remote, file_count)| RewrittenRemote { name: remote.name.clone(), file_count });
    Ok((remotes.collect(), outcome))
}
