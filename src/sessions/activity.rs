//! Computes and orders times of last activity, tolerating future timestamps from clock skew.

use std::cmp::Reverse;

use jiff::Timestamp;

use crate::clock::is_future;
use crate::format::Header;

/// Returns the `active` time of `last_header`. If that time is in the future, returns the result of
/// [`find_latest_activity`] for all of the session's `headers`.
pub fn get_last_activity<'a>(
    last_header: &Header,
    headers: impl IntoIterator<Item = &'a Header>,
) -> Timestamp {
    if is_future(last_header.active) {
        find_latest_activity(headers).unwrap_or(last_header.active)
    } else {
        last_header.active
    }
}

/// Returns the latest time in `headers` that is not in the future. A header's `written` time is
/// used if its `active` time is in the future.
pub fn find_latest_activity<'a>(
    headers: impl IntoIterator<Item = &'a Header>,
) -> Option<Timestamp> {
    let get_plausible_time = |header: &Header| {
        [header.active, header.written].into_iter().find(|time| !is_future(*time))
    };
    headers.into_iter().filter_map(get_plausible_time).max()
}

/// Returns a sort key that puts the latest `time` first, and times in the future last.
pub fn get_recency_key(time: Timestamp) -> (bool, Reverse<Timestamp>) {
    (is_future(time), Reverse(time))
}
