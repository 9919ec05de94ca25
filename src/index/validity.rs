//! The range of system times for which the catalog's times of last activity are correct.
//!
//! These times depend on which timestamps are in the future. They are recomputed when the clock is
//! set back, and when it reaches a timestamp that was in the future.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Catalog;
use crate::clock::{get_latest_plausible_time, is_future};
use crate::error::Result;
use crate::sessions::ArchivedSession;

const SETTING_NAME: &str = "clock_validity";

/// The header timestamps nearest before and after the system time at which the sessions were
/// listed.
#[derive(Default, Serialize, Deserialize)]
pub struct ClockValidity {
    latest_past_time: Option<Timestamp>,
    earliest_future_time: Option<Timestamp>,
}

impl ClockValidity {
    /// Returns the range that is stored in `catalog`, if it contains the current time.
    pub fn load_if_current(catalog: &Catalog) -> Result<Option<Self>> {
        let stored = catalog.get_setting(SETTING_NAME)?;
        let validity = stored.and_then(|json| serde_json::from_str::<Self>(&json).ok());
        Ok(validity.filter(Self::is_current))
    }

    fn is_current(&self) -> bool {
        !self.latest_past_time.is_some_and(is_future)
            && self.earliest_future_time.is_none_or(is_future)
    }

    /// Narrows the range by the times in the headers of `archived_session`.
    pub fn add_session(&mut self, archived_session: &ArchivedSession) {
        let latest_plausible_time = get_latest_plausible_time();
        let headers = archived_session.threads.iter().flat_map(|thread| thread.list_headers());
        for time in headers.flat_map(|header| [header.active, header.written]) {
            if time <= latest_plausible_time {
                self.latest_past_time = self.latest_past_time.max(Some(time));
            } else if self.earliest_future_time.is_none_or(|earliest| time < earliest) {
                self.earliest_future_time = Some(time);
            }
        }
    }

    pub fn save_range(&self, catalog: &Catalog) -> Result<()> {
        catalog.set_setting(SETTING_NAME, &serde_json::to_string(self)?)
    }
}
