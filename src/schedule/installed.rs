//! The description of an installed schedule.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::Scheduler;
use crate::error::Error;

/// The creator of a schedule. Only the creator may change the schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Owner {
    /// `chronicle schedule install`.
    Chronicle,
    /// One of the Nix modules.
    Nix,
    /// The user, who wrote the files manually.
    User,
}

/// A schedule that is installed on this machine.
#[derive(Debug, Serialize)]
pub struct Installed {
    /// The scheduler that starts the runs.
    pub scheduler: Scheduler,
    /// The creator of the schedule.
    pub owner: Owner,
    /// The file that defines the schedule.
    pub file: PathBuf,
    /// The interval between runs, if known.
    pub interval_seconds: Option<u64>,
    /// Whether the scheduler has loaded the schedule.
    pub active: bool,
    /// The time of the next run, if known.
    pub next_run: Option<Timestamp>,
    /// The file that holds the runs' output, or the command that shows it.
    pub logs: Option<String>,
    /// The errors that may prevent runs at the manifest's interval.
    pub problems: Vec<Error>,
}

impl Installed {
    pub(super) fn format_unmanaged_notice(&self) -> String {
        let owner = if self.owner == Owner::Nix { "managed by Nix" } else { "not chronicle's own" };
        format!("{} is {owner}, so it was left alone", self.file.display())
    }

    /// Returns how the user changes this schedule.
    pub fn format_remedy(&self) -> String {
        match self.owner {
            Owner::Chronicle => "run `chronicle schedule install`".to_owned(),
            Owner::Nix => "edit `services.chronicle` in Nix, then switch".to_owned(),
            Owner::User => format!("edit or remove {}", self.file.display()),
        }
    }
}

impl Display for Installed {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}", self.scheduler)?;
        if let Some(seconds) = self.interval_seconds {
            write!(formatter, ", every {}", format_duration(seconds))?;
        }
        formatter.write_str(match self.owner {
            Owner::Chronicle => "",
            Owner::Nix => ", managed by Nix",
            Owner::User => ", set up by hand",
        })
    }
}

pub(super) fn format_duration(seconds: u64) -> impl Display {
    humantime::format_duration(Duration::from_secs(seconds))
}
