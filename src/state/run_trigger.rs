//! The origin of a run.

use serde::{Deserialize, Serialize};

/// What started a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum RunTrigger {
    Timer,
    Hook,
    Watch,
    Manual,
}

impl RunTrigger {
    pub const ALL: [Self; 4] = [Self::Timer, Self::Hook, Self::Watch, Self::Manual];

    /// Returns the value of `--trigger`.
    pub fn get_name(self) -> &'static str {
        match self {
            Self::Timer => "timer",
            Self::Hook => "hook",
            Self::Watch => "watch",
            Self::Manual => "manual",
        }
    }
}
