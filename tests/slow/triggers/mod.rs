//! The triggers that start a run before the timer does: the hooks and the watcher.

mod hook;
mod install;
mod watch;

use std::thread;
use std::time::{Duration, Instant};

const PLUGIN_HOOKS: &str = ".claude/skills/chronicle-hooks/hooks/hooks.json";

/// Polls `condition` until it is true. The timeout only prevents a failing test from hanging.
#[track_caller]
fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(90), "timed out after 90 s: {description}");
        thread::sleep(Duration::from_millis(100));
    }
}
