//! Parses the values of `--since` and `--until`.

use std::ops::Range;

use jiff::civil::{Date, DateTime};
use jiff::{Span, Timestamp, ToSpan, ZonedDateTime};

use crate::error::{Error, Result};

/// Returns the time range that `input` denotes: a calendar period such as `2026-10`, or an empty
/// range for an instant such as `3d`.
pub fn parse_period(input: &str) -> Result<Range<Timestamp>> {
    let now = ZonedDateTime::now();
    let text = input.trim().to_lowercase();
    let create_range = |start: DateTime, length: Span| {
        let start =
            now.time_zone().to_timestamp(start).ok()?.to_zoned_datetime(now.time_zone().clone());
        Some(start.timestamp()..start.checked_add(length).ok()?.timestamp())
    };
    let parse_calendar_period = || {
        let (date, length): (Date, _) = match (&*text, text.len()) {
            ("today", _) => (now.date(), 1.day()),
            ("yesterday", _) => (now.date().yesterday().ok()?, 1.day()),
            (year, 4) => (format!("{year}-01-01").parse().ok()?, 1.year()),
            (month, 7) => (format!("{month}-01").parse().ok()?, 1.month()),
            (day, 10) => (day.parse().ok()?, 1.day()),
            (time, _) => return create_range(time.parse().ok()?, Span::new()),
        };
        create_range(date.into(), length)
    };
    let create_empty_range = |time: Timestamp| time..time;
    let parse_relative_time = || {
        Some(create_empty_range(
            now.checked_sub(text.parse::<Span>().ok()?.abs()).ok()?.timestamp(),
        ))
    };
    text.parse()
        .ok()
        .map(create_empty_range)
        .or_else(parse_calendar_period)
        .or_else(parse_relative_time)
        .ok_or_else(|| {
            Error::usage(format!("`{input}` is not a valid date, time or duration")).hint(
                "examples: 2026-10, 2026-10-31, `2026-10-31 14:00`, yesterday, 3d or `2 months`",
            )
        })
}
