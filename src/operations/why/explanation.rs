//! The result of `chronicle why`.

use std::fmt::Display;

use serde::Serialize;

use crate::error::Error;

/// The progress of one session or memory file.
#[derive(Debug, Serialize)]
pub struct Explanation {
    /// The agent's name in the manifest.
    pub agent: String,
    /// The session's id. Project memory has none.
    pub session: Option<String>,
    /// One step for each stage. merge, commit and push have one for each remote.
    pub steps: Vec<Step>,
    /// The problems that affect every session, and the session's open forks.
    pub problems: Vec<Error>,
}

/// The state of a session at one stage.
#[derive(Debug, Serialize)]
pub struct Step {
    /// The name of the stage.
    pub stage: &'static str,
    /// The name of the remote that the step concerns.
    pub remote: Option<String>,
    pub status: StepStatus,
    /// The description of `status`, or its cause.
    pub detail: String,
    /// The action that the user can take.
    pub next: Option<String>,
}

/// Whether a session has passed a stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StepStatus {
    /// The stage has nothing left to do.
    Done,
    /// The next run does the work.
    Pending,
    /// A setting, a lock or an error prevents the work.
    Stopped,
    /// The stage has no input.
    Skipped,
}

impl Step {
    /// Creates a step, whose stage and remote the caller sets.
    pub fn new(status: StepStatus, detail: impl Display) -> Self {
        Self { stage: "", remote: None, status, detail: detail.to_string(), next: None }
    }

    /// Creates a stopped step.
    pub fn from_cause(cause: impl Display, next: Option<impl Display>) -> Self {
        Self { next: next.map(|next| next.to_string()), ..Self::new(StepStatus::Stopped, cause) }
    }

    pub fn from_error(error: &Error) -> Self {
        Self::from_cause(&error.message, error.hint.as_ref())
    }
}
