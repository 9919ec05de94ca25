//! The step that closes the sides of a fork, and the checks of closed sides.

use std::collections::{BTreeMap, BTreeSet};

use crate::simulation::Simulation;
use crate::simulation::history::Turns;
use crate::simulation::host::Host;

/// Returns the fork id of each side that `host` knows, by the side's last turn.
fn list_sides(host: &Host) -> BTreeMap<usize, String> {
    let forks = host.machine.run_json(&["forks"], 0);
    let sides = forks.as_array().unwrap().iter().flat_map(|fork| fork["sides"].as_array().unwrap());
    let ids = sides.flat_map(|side| side["fork_ids"].as_array().unwrap());
    let read_tip = |id: &str| {
        let turns = host.machine.run_json(&["show", id], 0)["turns"].to_string();
        let (_, number) = turns.rsplit_once("Turn ").unwrap();
        (number.split('.').next().unwrap().parse().unwrap(), id.to_owned())
    };
    BTreeSet::from_iter(ids.map(|id| id.as_str().unwrap())).into_iter().map(read_tip).collect()
}

impl Simulation {
    /// Keeps any side that the host knows, which may be closed or deleted.
    pub fn keep_side(&mut self, index: usize) {
        let sides = list_sides(&self.hosts[index]);
        let Some((&kept_tip, id)) = self.rng.choice(&sides) else { return self.run(index) };
        let get_first_turn = |tip: usize| self.history.list_ancestors(tip).last();
        let is_closed =
            |tip: &usize| *tip != kept_tip && get_first_turn(*tip) == get_first_turn(kept_tip);
        let closed_tips = Vec::from_iter(sides.keys().copied().filter(is_closed));
        self.log_step(index, &format!("keeps turn {kept_tip} and closes {closed_tips:?}"));
        self.closed_tips.extend(closed_tips);
        // The command writes the kept side even if the user deleted it.
        self.hosts[index].requested = Some(kept_tip);
        self.run_full_sync(index, &["forks", "keep", id]);
        self.hosts[index].requested = None;
    }

    /// Returns the turns of the sides that were closed, and that none of `known_turns` continues.
    pub fn list_closed_turns(&self, known_turns: &Turns) -> Turns {
        let tips =
            self.closed_tips.iter().filter(|tip| !self.history.has_child(**tip, known_turns));
        tips.flat_map(|tip| self.history.list_ancestors(*tip)).collect()
    }

    /// Asserts that every host has each side under one id, and that each session has an open side.
    pub fn check_sides(&self) {
        let newcomer = self.hosts.last().unwrap();
        let sides = list_sides(newcomer);
        for host in &self.hosts {
            assert_eq!(list_sides(host), sides, "{} has other sides", host.machine.name);
        }
        let open_turns = newcomer.list_turns(&self.history);
        let closed_turns = sides.keys().flat_map(|tip| self.history.list_ancestors(*tip));
        let lost_turns = &(&self.published - &open_turns) - &closed_turns.collect();
        assert!(lost_turns.is_empty(), "turns {lost_turns:?} are not in the archive");
        for tip in sides.keys() {
            let first_turn = self.history.list_ancestors(*tip).last().unwrap();
            assert!(open_turns.contains(&first_turn), "all sides of turn {first_turn} are closed");
        }
    }
}
