//! Resolves `schedule` and the window of `materialize`, whose values are durations.

use std::time::Duration;

use super::layers::Layers;
use super::resolver::Resolver;
use crate::manifest::declared::Settings;
use crate::manifest::diagnostic::ValidationError;
use crate::manifest::{Schedule, Window};

impl Resolver<'_> {
    pub(super) fn resolve_schedule(&mut self, settings: &Layers<Settings>) -> Schedule {
        let schedule = settings.select_field("schedule", |settings| &settings.schedule);
        let mut resolve_period = |declared: Layers<String>, default_minutes: u64| {
            self.convert_value(declared.get_effective(), |text| parse_period(text))
                .unwrap_or(Duration::from_secs(60 * default_minutes))
        };
        Schedule {
            interval: resolve_period(
                schedule.select_field("interval", |schedule| &schedule.interval),
                5,
            ),
            timeout: resolve_period(
                schedule.select_field("timeout", |schedule| &schedule.timeout),
                20,
            ),
            alert_after: resolve_period(
                schedule.select_field("alert_after", |schedule| &schedule.alert_after),
                24 * 60,
            ),
        }
    }

    pub(super) fn resolve_window(&mut self, settings: &Layers<Settings>) -> Window {
        let window = settings.select_field("materialize", |settings| &settings.materialize);
        let max_per_project = window.get_value("max_per_project", |window| &window.max_per_project);
        Window {
            max_age: self
                .convert_value(window.get_value("max_age", |window| &window.max_age), |age| {
                    parse_duration(age)
                }),
            max_per_project: max_per_project.map(|(_, count)| *count as usize),
        }
    }
}

/// Parses `text` and truncates it to seconds, the resolution of schedulers. The upper limit rejects
/// `5M`, which means five months.
fn parse_period(text: &str) -> Result<Duration, ValidationError> {
    let period = Duration::from_secs(parse_duration(text)?.as_secs());
    if period.is_zero() || period > Duration::from_secs(30 * 24 * 60 * 60) {
        return Err(ValidationError::new(format!("`{text}` is not between a second and 30 days"))
            .hint("write it like `5m` or `1h`"));
    }
    Ok(period)
}

fn parse_duration(text: &str) -> Result<Duration, ValidationError> {
    humantime::parse_duration(text).map_err(|cause| {
        ValidationError::new(format!("`{text}` is not a duration: {cause}"))
            .hint("write it like `90d`, `12h` or `6months`")
    })
}
