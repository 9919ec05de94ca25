//! Tests the ids of a fork's sides, and `forks keep`.

mod ids;
mod keep;
mod removal;

use crate::support::machine::Machine;
use crate::support::pair::{Pair, create_diverged_pair, list_conversations};

/// Returns the id that `forks` prints for the side that starts with `prompt`.
#[track_caller]
fn find_fork_id(machine: &Machine, prompt: &str) -> String {
    let forks = machine.run_json(&["forks"], 0);
    let mut sides =
        forks.as_array().unwrap().iter().flat_map(|fork| fork["sides"].as_array().unwrap());
    let side = sides.find(|side| side["next_prompt"] == prompt).unwrap();
    side["fork_ids"][0].as_str().unwrap().to_owned()
}

#[track_caller]
fn keep_side(machine: &Machine, prompt: &str) {
    machine.run(&["forks", "keep", &find_fork_id(machine, prompt)], 0);
}

/// Asserts that both machines have and list exactly the sides that end with `last_messages`, that
/// further runs change nothing, and that `verify` finds no damage.
#[track_caller]
fn assert_open_sides(pair: &Pair, last_messages: &[&str]) {
    for machine in [&pair.laptop, &pair.desktop] {
        let conversations = list_conversations(machine, pair.original.agent);
        let actual = Vec::from_iter(conversations.iter().map(|messages| messages.last().unwrap()));
        assert_eq!(actual, last_messages, "on {}", machine.name);
        assert_eq!(machine.list_archived_sessions(&[]).len(), last_messages.len());
        machine.run(&["verify"], 0);
    }
    pair.assert_idempotent();
}
