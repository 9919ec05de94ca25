//! The names of the six stages.

use serde::Serialize;

/// One step of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// Find the files that changed, from their metadata
    Discover,
    /// Archive their new lines in machine-neutral form
    Canonicalize,
    /// Fetch, and add what the remotes have to the archive
    Merge,
    /// Commit what each remote lacks
    Commit,
    /// Send those commits
    Push,
    /// Write what this machine lacks, with this machine's paths
    Materialize,
}

impl Stage {
    /// All stages, in execution order.
    pub const ALL: [Self; 6] = [
        Self::Discover,
        Self::Canonicalize,
        Self::Merge,
        Self::Commit,
        Self::Push,
        Self::Materialize,
    ];

    /// Returns the value of `--stage`.
    pub fn get_name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}
