//! Tests that a fork id names one conversation on every machine, and that runs report forks.

use serde_json::json;

use super::{create_diverged_pair, find_fork_id, keep_side};
use crate::support::agent::Agent::{Claude, Pi};
use crate::support::environment::sync_all;
use crate::support::machine::Machine;
use crate::support::mcp::Client;
use crate::support::pair::Pair;
use crate::support::{assert_contains, assert_not_contains};

fn show_turns(machine: &Machine, id: &str) -> String {
    machine.run_json(&["show", id], 0)["turns"].to_string()
}

#[test]
fn fork_id_resolves_on_machine_that_has_original_id() {
    let pair = create_diverged_pair(Claude);
    let Pair { laptop, desktop, original, .. } = &pair;
    let id = find_fork_id(laptop, "left");
    assert_eq!(id, pair.copy.find_fork().id);
    assert_eq!(id, find_fork_id(desktop, "left"));

    assert_eq!(laptop.run_json(&["show", &id[..8]], 0)["id"], original.id);
    assert_contains(&laptop.run(&["show", &original.id], 0).stdout, &id);
    assert_contains(&laptop.run(&["list"], 0).stdout, &format!("(fork {id})"));
    assert_contains(&laptop.run(&["export", &id], 0).stdout, "left");
    let page = Client::new(laptop).call_tool("session", json!({ "id": id }));
    assert_contains(&page.to_string(), "left");
    let hit = desktop
        .run_json(&["recent"], 0)
        .as_array()
        .unwrap()
        .iter()
        .find(|prompt| prompt["text"] == "left")
        .unwrap()["hit"]
        .clone();
    assert_contains(&laptop.run(&["context", hit.as_str().unwrap()], 0).stdout, "left");

    std::fs::create_dir_all(&original.project).unwrap();
    assert_contains(&laptop.run(&["resume", "--print", &id], 0).stdout, &original.id);
    laptop.run(&["convert", &id, "--to", "pi"], 0);
    assert_contains(&laptop.list_sessions(Pi)[0].read_text(), "left");
    original.delete();
    laptop.run(&["restore", &id], 0);
    assert_eq!(original.read_messages(), ["first", "left"]);
    let forgotten = laptop.run_json(&["forget", &id, "--yes"], 0);
    assert_eq!(forgotten["forgotten"].as_array().unwrap().len(), 2);
}

#[test]
fn nested_sides_have_same_ids_in_any_order_of_arrival() {
    let pair = Pair::create_synced(Pi);
    let server = pair.create_synced_machine();
    pair.original.append_user_message("left");
    pair.copy.append_user_message("right");
    pair.original.locate_on(&server).append_user_message("third");
    pair.sync_both_ways();
    let earlier_id = find_fork_id(&pair.laptop, "right");
    pair.original.find_fork().append_user_message("nested one");
    pair.copy.append_user_message("nested two");
    let machines = [&server, &pair.desktop, &pair.laptop];
    sync_all(&machines);

    for prompt in ["left", "third", "nested one", "nested two"] {
        let id = find_fork_id(&server, prompt);
        for machine in machines {
            assert_eq!(find_fork_id(machine, prompt), id);
            assert_contains(&show_turns(machine, &id), prompt);
        }
    }
    for machine in machines {
        assert_contains(&show_turns(machine, &earlier_id), "right");
    }
}

#[test]
fn run_names_fork_once_and_status_until_it_is_settled() {
    let pair = Pair::create_synced(Claude);
    pair.original.append_user_message("left");
    pair.copy.append_user_message("right");
    assert_not_contains(&pair.laptop.sync().stdout, "fork");
    let stdout = pair.desktop.sync().stdout;
    assert_contains(&stdout, &pair.copy.find_fork().id);
    assert_contains(&stdout, "chronicle forks keep");
    assert_not_contains(&pair.desktop.sync().stdout, "fork");
    let report = pair.laptop.run_json(&["run"], 0);
    let id = pair.original.find_fork().id;
    assert_eq!(report["forks"], json!([id]));

    let stdout = pair.laptop.run(&["status"], 0).stdout;
    assert_contains(&stdout, &id);
    assert_contains(&stdout, "chronicle forks keep");
    keep_side(&pair.laptop, "right");
    assert_eq!(pair.laptop.run_json(&["status"], 0)["forks"], json!([]));
}
