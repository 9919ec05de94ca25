//! The supported schedulers.

use std::fmt::{self, Display};

use clap::ValueEnum;
use serde::Serialize;

/// A program that can start runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Scheduler {
    /// A user service and timer
    Systemd,
    /// A launch agent
    Launchd,
    /// A line in your crontab
    Cron,
}

impl Display for Scheduler {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}
