//! Computes when the next run is due. The caller supplies all timestamps, in wall-clock time.

use std::time::{Duration, SystemTime};

/// The time without changes that precedes a run, so that a turn's lines are pushed together.
const DEBOUNCE_DELAY: Duration = Duration::from_secs(1);
/// The maximum time by which debouncing delays a change.
const MAX_DEBOUNCE_DELAY: Duration = Duration::from_secs(3);
/// The minimum time between the starts of two runs. Git hosts recommend about six pushes a minute,
/// and a turn should reach the remote in ten seconds, including the run.
const MIN_RUN_INTERVAL: Duration = Duration::from_secs(9);
/// The maximum backoff after failed runs, if a change is pending.
const MAX_RUN_INTERVAL: Duration = Duration::from_secs(60);

pub struct RunScheduler {
    pub interval: Duration,
    /// Whether a failed run may still have pushed to a remote. Changes then bypass the backoff.
    pub has_several_remotes: bool,
    last_start_time: Option<SystemTime>,
    /// The times of the first and last change since `last_start_time`.
    changes: Option<(SystemTime, SystemTime)>,
    failure_count: u32,
}

impl RunScheduler {
    pub fn new(interval: Duration) -> Self {
        Self {
            interval,
            has_several_remotes: false,
            last_start_time: None,
            changes: None,
            failure_count: 0,
        }
    }

    pub fn record_change(&mut self, now: SystemTime) {
        self.changes = Some((self.changes.map_or(now, |(first, _)| first), now));
    }

    /// Records a change and resets the backoff, because the new manifest may fix the failures.
    pub fn record_manifest_change(&mut self, now: SystemTime) {
        self.failure_count = 0;
        self.record_change(now);
    }

    pub fn record_run(&mut self, last_start_time: SystemTime, succeeded: bool) {
        self.last_start_time = Some(last_start_time);
        self.changes = None;
        self.failure_count = if succeeded { 0 } else { self.failure_count.saturating_add(1) };
    }

    /// Returns the time from `now` until the next run is due.
    pub fn get_delay(&self, now: SystemTime) -> Duration {
        // If `since` is in the future, the clock was set back, and the remaining time is zero.
        let get_remaining_time = |since, span: Duration| {
            now.duration_since(since).map_or(Duration::ZERO, |age| span.saturating_sub(age))
        };
        let Some(last_start_time) = self.last_start_time else { return Duration::ZERO };
        let backoff = MIN_RUN_INTERVAL.saturating_mul(2u32.saturating_pow(self.failure_count));
        let period =
            if self.failure_count == 0 { self.interval } else { backoff.min(self.interval) };
        let periodic_delay = get_remaining_time(last_start_time, period.max(MIN_RUN_INTERVAL));
        let Some((first, last)) = self.changes else { return periodic_delay };
        let min_interval =
            if self.has_several_remotes { MIN_RUN_INTERVAL } else { backoff.min(MAX_RUN_INTERVAL) };
        let debounce_delay = get_remaining_time(last, DEBOUNCE_DELAY)
            .min(get_remaining_time(first, MAX_DEBOUNCE_DELAY));
        periodic_delay.min(debounce_delay.max(get_remaining_time(last_start_time, min_interval)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn to_time(second: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(second)
    }

    fn create_scheduler() -> RunScheduler {
        RunScheduler::new(Duration::from_secs(300))
    }

    /// Simulates ten minutes, and returns the seconds at which runs start.
    fn simulate_runs(
        mut scheduler: RunScheduler,
        has_change_at: impl Fn(u64) -> bool,
        is_successful: bool,
    ) -> Vec<u64> {
        let mut start_seconds = Vec::new();
        for second in 0..=600 {
            if has_change_at(second) {
                scheduler.record_change(to_time(second));
            }
            if scheduler.get_delay(to_time(second)).is_zero() {
                scheduler.record_run(to_time(second), is_successful);
                start_seconds.push(second);
            }
        }
        start_seconds
    }

    #[test]
    fn limits_runs_to_seven_per_minute_and_latency_to_ten_seconds() {
        for change_period in 1..40 {
            let runs =
                simulate_runs(create_scheduler(), |second| second % change_period == 0, true);
            assert!(runs.windows(8).all(|window| window[7] - window[0] > 60), "{runs:?}");
            for turn in (0..590).filter(|second| second % change_period == 0) {
                assert!(runs.iter().any(|run| (turn..turn + 9).contains(run)), "{turn} {runs:?}");
            }
        }
    }

    #[test]
    fn runs_once_per_burst_and_once_per_idle_interval() {
        assert_eq!(
            simulate_runs(create_scheduler(), |second| (50..52).contains(&second), true),
            [0, 52, 352]
        );
        assert_eq!(simulate_runs(create_scheduler(), |_| false, true), [0, 300, 600]);
    }

    #[test]
    fn backs_off_until_success_or_manifest_change() {
        assert_eq!(simulate_runs(create_scheduler(), |_| false, false), [0, 18, 54, 126, 270, 558]);
        assert_eq!(simulate_runs(create_scheduler(), |_| true, false)[..5], [0, 18, 54, 114, 174]);
        let several = RunScheduler { has_several_remotes: true, ..create_scheduler() };
        assert_eq!(simulate_runs(several, |_| true, false)[..3], [0, 9, 18]);

        let mut scheduler = create_scheduler();
        for _ in 0..100 {
            scheduler.record_run(to_time(0), false);
        }
        assert_eq!(scheduler.get_delay(to_time(20)).as_secs(), 280);
        scheduler.record_manifest_change(to_time(20));
        assert_eq!(scheduler.get_delay(to_time(20)), DEBOUNCE_DELAY);
        scheduler.record_run(to_time(21), false);
        scheduler.record_run(to_time(39), true);
        assert_eq!(scheduler.get_delay(to_time(39)), scheduler.interval);
    }

    #[test]
    fn runs_immediately_after_suspend_or_clock_rollback() {
        let mut scheduler = create_scheduler();
        scheduler.record_run(to_time(10_000), true);
        assert_eq!(
            [40_000, 5].map(|now| scheduler.get_delay(to_time(now)).is_zero()),
            [true, true]
        );
    }
}
