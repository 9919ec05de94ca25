//! `kill -9` at random times during the first runs after the upgrade.

use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::support::environment::sync_all;
use crate::support::get_seeds;
use crate::support::machine::Machine;
use crate::upgrade::assert_history_is_complete;
use crate::upgrade::fixture::{Fixture, Protection};

const RUN: &[&str] = &["run"];
const REWRITE: &[&str] = &["secrets", "--rewrite-remotes"];
const ATTEMPT_COUNT: usize = 4;

/// Kills chronicle after `delay`, and returns whether it was still running.
fn kill_after(machine: &Machine, arguments: &[&str], delay: Duration) -> bool {
    let mut child = machine.create_command(arguments).stdout(Stdio::null()).spawn().unwrap();
    thread::sleep(delay);
    child.kill().unwrap();
    let status = child.wait().unwrap();
    assert!(matches!(status.code(), None | Some(0)), "{arguments:?}: {status}");
    !status.success()
}

/// Returns how long the first run after the upgrade takes on this machine.
fn measure_upgrade() -> Duration {
    let fixture = Fixture::unpack_fixture(Protection::Plain);
    let start = Instant::now();
    fixture.desktop.sync();
    start.elapsed()
}

#[test]
fn loses_no_line_and_creates_no_fork_when_upgrade_is_killed() {
    let duration = measure_upgrade();
    for seed in get_seeds(0..2) {
        let protection = if seed % 2 == 0 { Protection::Plain } else { Protection::Encrypted };
        let fixture = Fixture::unpack_fixture(protection);
        let mut rng = Rng::with_seed(seed);
        let mut machines = [&fixture.laptop, &fixture.desktop];
        rng.shuffle(&mut machines);

        // Secrets are not redacted on an encrypted remote, so there is nothing to rewrite.
        let commands = if protection == Protection::Plain { [RUN, REWRITE] } else { [RUN, RUN] };
        let mut kill_count = 0;
        for machine in machines {
            for arguments in commands {
                for _ in 0..ATTEMPT_COUNT {
                    let delay = duration.mul_f64(rng.f64());
                    kill_count += usize::from(kill_after(machine, arguments, delay));
                }
            }
        }
        println!("seed {seed}: {kill_count} kills");
        sync_all(&machines);
        assert_history_is_complete(&fixture, protection);
    }
}
