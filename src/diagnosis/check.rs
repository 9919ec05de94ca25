//! The result of a check of `chronicle doctor`.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// The result of one check.
#[derive(Debug, Serialize)]
pub struct Check {
    /// The name of the check.
    pub name: &'static str,
    /// The name of the agent or remote that was checked.
    pub subject: Option<String>,
    /// The status of the check.
    pub grade: CheckStatus,
    /// The description of the result.
    pub detail: String,
    /// The action that the user should take, or `None` if the check passed.
    pub next: Option<String>,
}

/// The status of a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckStatus {
    /// The check passed.
    Ok,
    /// Syncing works, but the user should review the result.
    Warning,
    /// Syncing fails until the problem is fixed.
    Failed,
    /// The check could not be run.
    Skipped,
}

impl Check {
    pub(super) fn ok(detail: impl Display) -> Self {
        Self {
            name: "",
            subject: None,
            grade: CheckStatus::Ok,
            detail: detail.to_string(),
            next: None,
        }
    }

    pub(super) fn with_status(
        grade: CheckStatus,
        detail: impl Display,
        next: impl Display,
    ) -> Self {
        Self { grade, next: Some(next.to_string()), ..Self::ok(detail) }
    }

    pub(super) fn from_warning(Error { message, hint, .. }: Error) -> Self {
        let next =
            hint.unwrap_or_else(|| "fix the error, then run `chronicle doctor` again".to_owned());
        Self::with_status(CheckStatus::Warning, message, next)
    }

    pub(super) fn from_result(
        name: &'static str,
        subject: Option<&str>,
        result: Result<Self>,
    ) -> Self {
        let check = result.unwrap_or_else(|error| Self {
            grade: CheckStatus::Failed,
            ..Self::from_warning(error)
        });
        Self { name, subject: subject.map(str::to_owned), ..check }
    }
}
