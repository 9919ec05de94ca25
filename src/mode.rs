//! Distinguishes a dry run from a real one.

/// Whether a run changes anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The run writes files and pushes to remotes.
    Real,
    /// The run uses a copy of chronicle's own files, sends nothing, and writes no agent's file.
    Dry,
}
