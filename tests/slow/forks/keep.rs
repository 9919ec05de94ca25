//! Tests which sides are open after `forks keep`.

use super::{assert_open_sides, create_diverged_pair, find_fork_id, keep_side};
use crate::support::agent::Agent::{self, Claude, Cursor, Pi};
use crate::support::machine::{STATE, STORE};
use crate::support::pair::{Pair, list_conversations};
use crate::support::{assert_contains, assert_not_contains};

#[test]
fn closes_other_side_on_every_machine_and_keeps_it_in_archive() {
    for agent in [Claude, Pi, Agent::Gemini, Agent::Copilot] {
        let pair = create_diverged_pair(agent);
        let closed_id = find_fork_id(&pair.laptop, "right");
        keep_side(&pair.laptop, "left");
        pair.desktop.sync();
        assert_open_sides(&pair, &["left"]);
        let server = pair.create_synced_machine();
        assert_eq!(list_conversations(&server, agent), [["first", "left"]]);
        assert_eq!(server.list_sessions(agent)[0].id, pair.original.id);
        for machine in [&pair.desktop, &server] {
            assert_contains(&machine.run(&["show", &closed_id], 0).stdout, "right");
        }
    }
}

#[test]
fn closed_side_leaves_listings_and_stays_searchable() {
    let pair = create_diverged_pair(Claude);
    keep_side(&pair.desktop, "left");
    let run = |args: &[&str]| pair.desktop.run(args, 0).stdout;
    let recent = run(&["recent"]);
    assert_contains(&recent, "first");
    assert_not_contains(&recent, "right");
    assert_contains(&run(&["show", "--last"]), "left");
    assert_contains(&run(&["search", "right"]), "right");
    assert_contains(&run(&["forks"]), "(closed) right");
    run(&["restore", "--all"]);
    assert!(!pair.copy.exists());
}

#[test]
fn closed_side_reopens_when_it_grew_concurrently() {
    let pair = create_diverged_pair(Claude);
    keep_side(&pair.laptop, "left");
    pair.copy.append_user_message("more");
    pair.sync_both_ways();
    assert_open_sides(&pair, &["left", "more"]);
}

#[test]
fn keep_does_not_close_turns_that_it_fetches() {
    let pair = create_diverged_pair(Claude);
    pair.copy.append_user_message("more");
    pair.desktop.sync();
    let result = pair.laptop.run_json(&["forks", "keep", &pair.original.id], 0);
    assert_eq!(result["open"][0], pair.original.find_fork().id);
    pair.desktop.sync();
    assert_open_sides(&pair, &["left", "more"]);
}

#[test]
fn concurrent_decisions_keep_both_sides_until_later_decision() {
    let pair = create_diverged_pair(Pi);
    keep_side(&pair.laptop, "left");
    keep_side(&pair.desktop, "right");
    pair.laptop.sync();
    assert_open_sides(&pair, &["left", "right"]);
    for prompt in ["right", "left"] {
        keep_side(&pair.laptop, prompt);
        pair.desktop.sync();
        assert_open_sides(&pair, &[prompt]);
    }
}

#[test]
fn restore_reopens_closed_side() {
    let pair = create_diverged_pair(Claude);
    let closed_id = find_fork_id(&pair.laptop, "right");
    keep_side(&pair.laptop, "left");
    pair.desktop.sync();
    pair.laptop.run(&["restore", &closed_id], 0);
    pair.sync_laptop_to_desktop();
    assert_open_sides(&pair, &["left", "right"]);
    assert_eq!(pair.copy.read_messages(), ["first", "right"]);
}

#[test]
fn keep_writes_side_that_user_deleted() {
    let pair = create_diverged_pair(Claude);
    pair.original.find_fork().delete();
    keep_side(&pair.laptop, "right");
    pair.desktop.sync();
    assert_open_sides(&pair, &["right"]);
}

#[test]
fn decision_survives_lost_state_and_store() {
    let pair = create_diverged_pair(Claude);
    keep_side(&pair.laptop, "left");
    for directories in [&[STATE][..], &[STORE], &[STATE, STORE]] {
        for machine in [&pair.desktop, &pair.laptop] {
            directories.iter().for_each(|directory| machine.remove_directory(directory));
            machine.sync();
        }
        assert_open_sides(&pair, &["left"]);
    }
}

#[test]
fn decision_follows_line_ids_that_redaction_replaces() {
    let pair = Pair::create_synced(Cursor);
    pair.copy.append_user_message("right");
    pair.desktop.sync();
    pair.original.append_user_message("DB_PASSWORD=Summer2026!");
    pair.laptop.run(&["run", "--stage", "discover,canonicalize,merge,materialize"], 0);
    let unredacted_id = pair.laptop.run_json(&["show", &pair.original.id], 0)["fork_id"].clone();
    keep_side(&pair.laptop, "right");
    pair.desktop.sync();
    assert_open_sides(&pair, &["right"]);
    // A fork id starts with its line id, which could confirm a guess at the password.
    let line_id_prefix = unredacted_id.as_str().unwrap()[..13].replace('-', "");
    assert!(!pair.test_env.get_remote().contains_text(&line_id_prefix));
}

#[test]
fn rejects_session_without_other_side() {
    let pair = Pair::create_synced(Claude);
    let stderr = pair.laptop.run(&["forks", "keep", &pair.original.id], 2).stderr;
    assert_contains(&stderr, "has no other side");
}

#[test]
fn resumes_closed_side_only_by_its_fork_id() {
    let pair = create_diverged_pair(Agent::Claude);
    std::fs::create_dir_all(&pair.copy.project).unwrap();
    let fork_id = find_fork_id(&pair.desktop, "right");
    keep_side(&pair.laptop, "left");
    pair.laptop.sync();

    pair.desktop.run(&["resume", "--print", &pair.copy.id], 2);
    assert_open_sides(&pair, &["left"]);
    pair.desktop.run(&["resume", "--print", &fork_id], 0);
    assert!(pair.copy.exists());
}
