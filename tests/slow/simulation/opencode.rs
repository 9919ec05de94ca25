//! Simulates OpenCode on two machines. It has no transcript files, so the steps that modify or
//! compare files are omitted.

use std::collections::BTreeSet;

use crate::support::environment::sync_all;
use crate::support::machine::{STAGES, STATE, STORE};
use crate::support::opencode::{ID, assert_idle, create_pair};

pub fn run_simulation(seed: u64, step_count: usize) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let (test_env, laptop, desktop) = create_pair();
    laptop.append_turn(ID, "start.");
    sync_all(&[&laptop, &desktop]);
    let mut expected_conversations = BTreeSet::from(["start.".to_owned()]);
    for step in 0..step_count {
        let machine = rng.choice([&laptop, &desktop]).unwrap();
        let choice = rng.u8(..12);
        eprintln!("CHRONICLE_TEST_SEEDS={seed}: {} takes step {choice}", machine.name);
        match choice {
            0..4 => {
                let ids = machine.list_session_ids();
                let mut conversations = machine.list_conversations();
                let session_index = rng.usize(..ids.len());
                let before = conversations.swap_remove(session_index);
                machine.append_turn(&ids[session_index], &format!("{step}."));
                expected_conversations.remove(&before);
                expected_conversations.insert(format!("{before} {step}."));
            }
            4 => drop(test_env.get_remote().with_outage(|| machine.run(&["run"], 75))),
            5 => drop(machine.run(&["run", "--stage", rng.choice(STAGES).unwrap()], 0)),
            6 => machine.remove_directory(STATE),
            7 => machine.remove_directory(STORE),
            _ => drop(machine.sync()),
        }
    }
    sync_all(&[&laptop, &desktop, &laptop, &desktop]);
    for machine in [&laptop, &desktop] {
        let mut conversations = machine.list_conversations();
        conversations.sort();
        assert_eq!(
            conversations,
            Vec::from_iter(expected_conversations.clone()),
            "on {}",
            machine.name
        );
    }
    assert_idle(&test_env, [&laptop, &desktop]);
}
