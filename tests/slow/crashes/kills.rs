//! Tests SIGKILL at random points of a run.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::crashes::get_seeds;
use crate::crashes::workload::Workload;
use crate::support::agent::Agent::Claude;
use crate::support::machine::{Machine, STORE};
use crate::support::pair::Pair;

const KILLS_PER_WORKLOAD: usize = 25;

/// Starts a run, kills it after `delay`, and returns whether it was still running.
fn kill_after(machine: &Machine, delay: Duration) -> bool {
    let mut run = machine.create_command(&["run"]);
    let mut run = run.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    thread::sleep(delay);
    run.kill().unwrap();
    let output = run.wait_with_output().unwrap();
    assert!(matches!(output.status.code(), None | Some(0)), "on {}: {output:?}", machine.name);
    !output.status.success()
}

#[test]
fn recovers_from_sigkill_without_loss_or_fork() {
    for seed in get_seeds(0..2) {
        let mut workload = Workload::new(seed, 2);
        let mut rng = Rng::with_seed(seed);
        workload.max_text_bytes = 60_000;
        // A moving average of the run duration, so that the kills are distributed over a whole run.
        let mut run_duration = Duration::from_millis(100);
        let mut kill_count = 0;
        while kill_count < KILLS_PER_WORKLOAD {
            let machine = rng.choice(&workload.machines).unwrap();
            if rng.bool() {
                workload.append_turns(machine, &mut rng);
            }
            if rng.u8(..4) == 0 {
                let start = Instant::now();
                machine.sync();
                run_duration = (run_duration + start.elapsed()) / 2;
            } else {
                kill_count +=
                    usize::from(kill_after(machine, run_duration.mul_f64(rng.f64() * 1.2)));
            }
        }
        workload.assert_recovers();
        println!("seed {seed}: {kill_count} kills");
    }
}

#[test]
fn waits_for_lock_that_is_released_just_after_kill() {
    let pair = Pair::create_synced(Claude);
    let lock = File::open(pair.laptop.resolve_path(STORE).join("lock")).unwrap();
    lock.lock().unwrap();
    let mut command = pair.laptop.create_command(&["run", "--quiet", "--verbose"]);
    let mut run = command.stderr(Stdio::piped()).spawn().unwrap();
    // The first line of the log precedes the attempt to take the lock.
    let mut log = BufReader::new(run.stderr.take().unwrap());
    log.read_line(&mut String::new()).unwrap();
    thread::sleep(Duration::from_millis(30));
    lock.unlock().unwrap();
    assert!(run.wait().unwrap().success());
}
