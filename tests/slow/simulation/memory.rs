//! Simulates random, partly offline edits of one memory file on three machines, which must
//! converge.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::thread;

use crate::support::agent::Agent::Claude;
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::files::{read_text, write};
use crate::support::machine::{Machine, STATE};

const SECRET_NAME: &str = " DB_PASSWORD=";
const SECRET_SUFFIX: &str = "-xq77z";

struct MemorySimulation {
    seed: u64,
    rng: fastrand::Rng,
    /// Each machine with the path of its memory file.
    machines: Vec<(Machine, PathBuf)>,
    /// The lines, without their secrets, that were added and not deleted.
    expected_lines: BTreeSet<String>,
    log: Vec<String>,
}

pub fn run_simulation(seed: u64, step_count: usize) {
    let test_env = TestEnvironment::new();
    let machines = crate::simulation::HOMES.map(|(name, home)| test_env.create_machine(name, home));
    let session = machines[0].start_session(Claude, "dev/app", "hello");
    let initial_lines = ["# Notes", "- first", "- second", "- third"];
    write(&session.get_memory_path("MEMORY.md"), initial_lines.join("\n") + "\n");
    sync_all(&machines.each_ref());

    let add_path = |machine: &Machine| {
        (machine.clone(), session.locate_on(machine).get_memory_path("MEMORY.md"))
    };
    let mut simulation = MemorySimulation {
        seed,
        rng: fastrand::Rng::with_seed(seed),
        machines: machines.iter().map(add_path).collect(),
        expected_lines: initial_lines.map(String::from).into(),
        log: Vec::new(),
    };
    for step in 0..step_count {
        let index = simulation.rng.usize(..machines.len());
        simulation.edit_memory(index, step);
        simulation.run_random_action(index);
    }

    sync_all(&machines.each_ref());
    simulation.assert_converged();
    test_env.assert_idempotent(&machines.each_ref());
    assert!(!test_env.get_remote().contains_text(SECRET_SUFFIX));
    machines[0].run(&["verify", "--remote"], 0);
}

fn strip_secret(line: &str) -> String {
    line.split(SECRET_NAME).next().unwrap().to_owned()
}

impl MemorySimulation {
    /// Inserts, deletes or replaces one line below the heading.
    fn edit_memory(&mut self, index: usize, step: usize) {
        let (machine, path) = &self.machines[index];
        let mut lines: Vec<String> = read_text(path).lines().map(String::from).collect();
        let (deletes, inserts) = match self.rng.u8(..10) {
            5..8 if lines.len() > 2 => (true, false),
            8.. if lines.len() > 2 => (true, true),
            _ => (false, true),
        };
        let line_index = self.rng.usize(1..lines.len() + usize::from(!deletes));
        if deletes {
            self.expected_lines.remove(&strip_secret(&lines.remove(line_index)));
        }
        if inserts {
            let mut line = format!("- fact {step} of {}", machine.name);
            self.expected_lines.insert(line.clone());
            if self.rng.u8(..4) == 0 {
                line += &format!("{SECRET_NAME}Pw-{step}{SECRET_SUFFIX}");
            }
            lines.insert(line_index, line);
        }
        self.log.push(format!("{} writes {lines:?}", machine.name));
        write(path, lines.join("\n") + "\n");
    }

    fn run_random_action(&mut self, index: usize) {
        let (machine, _) = &self.machines[index];
        if self.rng.u8(..10) == 0 {
            self.log.push(format!("{} loses its state", machine.name));
            machine.remove_directory(STATE);
        }
        match self.rng.u8(..10) {
            0..4 => {
                self.log.push(format!("{} runs offline", machine.name));
                machine.test_env.get_remote().with_outage(|| machine.run(&["run"], 75));
            }
            4..9 => {
                self.log.push(format!("{} runs", machine.name));
                machine.sync();
            }
            _ => {}
        }
    }

    fn assert_converged(&self) {
        let read_lines = |path| Vec::from_iter(read_text(path).lines().map(strip_secret));
        let first_lines = read_lines(&self.machines[0].1);
        for (machine, path) in &self.machines {
            assert_eq!(read_lines(path), first_lines, "on {}", machine.name);
            let own_marker = format!("of {}{SECRET_NAME}[REDACTED", machine.name);
            assert!(!read_text(path).contains(&own_marker), "{} lost a secret", machine.name);
        }
        let mut sorted_lines = first_lines;
        sorted_lines.sort();
        assert_eq!(sorted_lines, Vec::from_iter(self.expected_lines.iter().cloned()));
    }
}

impl Drop for MemorySimulation {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("memory failed with CHRONICLE_TEST_SEEDS={}, after these steps:", self.seed);
            for step in &self.log {
                eprintln!("  {step}");
            }
        }
    }
}
