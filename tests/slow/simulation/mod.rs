//! Runs random steps on three machines, and checks the sync guarantees after every step.
//!
//! `CHRONICLE_TEST_SEEDS` chooses the seeds, as `7` or `100..200`, and `CHRONICLE_TEST_STEPS` the
//! number of steps for each. A failure prints its seed and the steps that led to it.

mod checks;
mod clones;
mod forks;
mod history;
mod host;
mod memory;
mod opencode;
mod privacy;
mod steps;

use std::ops::Range;
use std::{env, thread};

use crate::support::agent::Agent;
use crate::support::environment::TestEnvironment;
use crate::support::get_seeds;
use history::{History, Turns};
use host::Host;

const HOMES: [(&str, &str); 3] =
    [("laptop", "Users/alice"), ("desktop", "home/bob"), ("server", "srv/users/carol_c")];

struct Simulation {
    seed: u64,
    rng: fastrand::Rng,
    agent: Agent,
    test_env: TestEnvironment,
    hosts: Vec<Host>,
    history: History,
    /// The turns that the remote must contain.
    published: Turns,
    /// The last turn of each side that `forks keep` has ever closed.
    closed_tips: Turns,
    /// Whether the hosts create clones and worktrees of one repository.
    has_clones: bool,
    /// Whether some runs have their clock a year ahead, which needs `faketime`.
    changes_clock: bool,
    log: Vec<String>,
}

impl Simulation {
    fn new(agent: Agent, seed: u64) -> Self {
        let test_env = TestEnvironment::new();
        let hosts = HOMES.map(|(name, home)| Host::new(test_env.create_machine(name, home), agent));
        Self {
            seed,
            rng: fastrand::Rng::with_seed(seed),
            agent,
            history: History::new(test_env.root()),
            test_env,
            hosts: hosts.into(),
            published: Turns::new(),
            closed_tips: Turns::new(),
            has_clones: false,
            changes_clock: false,
            log: Vec::new(),
        }
    }

    fn run_steps(mut self) {
        for _ in 0..get_step_count(80) {
            self.run_step();
        }
        self.assert_converged();
    }
}

impl Drop for Simulation {
    fn drop(&mut self) {
        if thread::panicking() {
            let agent = self.agent.get_name();
            let seed = self.seed;
            eprintln!("{agent} failed with CHRONICLE_TEST_SEEDS={seed}, after these steps:");
            for step in &self.log {
                eprintln!("  {step}");
            }
        }
    }
}

fn get_step_count(default_count: usize) -> usize {
    env::var("CHRONICLE_TEST_STEPS").map_or(default_count, |text| text.parse().unwrap())
}

fn run_simulation(agent: Agent, default_seeds: Range<u64>) {
    for seed in get_seeds(default_seeds) {
        Simulation::new(agent, seed).run_steps();
    }
}

fn run_simulation_with_clones(agent: Agent, default_seeds: Range<u64>) {
    for seed in get_seeds(default_seeds) {
        let mut simulation = Simulation::new(agent, seed);
        simulation.has_clones = true;
        simulation.run_steps();
    }
}

#[test]
fn preserves_invariants_for_claude_code_in_clones() {
    run_simulation_with_clones(Agent::Claude, 30..32);
}

#[test]
fn preserves_invariants_for_pi_in_clones() {
    run_simulation_with_clones(Agent::Pi, 32..34);
}

#[test]
fn preserves_invariants_for_codex_in_clones() {
    run_simulation_with_clones(Agent::Codex, 34..35);
}

#[test]
fn preserves_invariants_for_claude_code() {
    run_simulation(Agent::Claude, 0..3);
}

#[test]
fn preserves_invariants_for_pi() {
    run_simulation(Agent::Pi, 3..5);
}

#[test]
fn preserves_invariants_for_codex() {
    run_simulation(Agent::Codex, 5..7);
}

#[test]
fn preserves_invariants_for_gemini_cli() {
    run_simulation(Agent::Gemini, 7..9);
}

#[test]
fn preserves_invariants_for_cursor() {
    run_simulation(Agent::Cursor, 9..10);
}

#[test]
fn preserves_invariants_for_copilot_cli() {
    run_simulation(Agent::Copilot, 10..11);
}

#[test]
fn preserves_invariants_for_declared_agent() {
    run_simulation(Agent::Declared, 11..12);
}

#[test]
fn preserves_invariants_for_opencode() {
    for seed in get_seeds(12..13) {
        opencode::run_simulation(seed, get_step_count(30));
    }
}

#[test]
fn never_publishes_excluded_sessions() {
    for seed in get_seeds(13..17) {
        privacy::run_simulation(seed, get_step_count(60), false);
    }
}

#[test]
fn converges_on_concurrent_memory_edits() {
    for seed in get_seeds(21..25) {
        memory::run_simulation(seed, get_step_count(24));
    }
}

mod under_faketime {
    use super::*;

    #[test]
    fn preserves_invariants_with_clock_skew() {
        for seed in get_seeds(17..19) {
            let mut simulation = Simulation::new(Agent::Claude, seed);
            simulation.changes_clock = true;
            simulation.run_steps();
        }
    }

    #[test]
    fn never_publishes_excluded_sessions() {
        for seed in get_seeds(19..21) {
            privacy::run_simulation(seed, get_step_count(60), true);
        }
    }
}
