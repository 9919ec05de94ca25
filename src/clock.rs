//! Formats local times, and detects timestamps from a clock that was ahead.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

/// The largest difference between two machines' clocks that is treated as valid.
const MAX_CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(1);

/// Returns the latest time that a correct clock can have recorded so far.
pub fn get_latest_plausible_time() -> Timestamp {
    Timestamp::now().saturating_add(MAX_CLOCK_SKEW).unwrap_or(Timestamp::MAX)
}

/// Returns whether `time` is too far ahead of this machine's clock to be correct.
pub fn is_future(time: Timestamp) -> bool {
    time > get_latest_plausible_time()
}

/// Formats `time` in the system's time zone, to the minute.
pub fn format_local_time(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
}
