//! The error type of commands.

use crate::error::Error;
use crate::manifest::ManifestError;

/// The reason that a command stopped early.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Error(#[from] Error),
    #[error(transparent)]
    Manifest(#[from] ManifestError),
    /// The reading process closed stdout, as in `chronicle schema | head`.
    #[error("stdout was closed by the reading process")]
    ClosedPipe,
}
