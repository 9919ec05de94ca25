//! One module for each stage. A stage takes explicit inputs, returns its outcome, and calls no
//! other stage.

pub mod canonicalize;
pub mod commit;
pub mod discover;
pub mod materialize;
pub mod merge;
pub mod push;

use crate::error::Result;
use crate::outcome::Outcome;

/// The outcome of a stage, and its value or the error that interrupted it.
pub type StageResult<T = ()> = (Outcome, Result<T>);
