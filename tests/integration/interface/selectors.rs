//! Every command that takes a session accepts `--last` and a hit.

use std::fs;

use crate::support::agent::Agent::Codex;
use crate::support::environment::TestEnvironment;
use crate::support::machine::Machine;
use crate::support::session::Session;
use crate::support::{assert_contains, assert_not_contains};

/// Returns a machine with two archived sessions, the older first.
fn create_sessions() -> (Machine, Session, Session) {
    let machine = TestEnvironment::new().create_machine("laptop", "home/alice").with_agent(Codex);
    fs::create_dir(machine.resolve_path("app")).unwrap();
    let older = machine.start_session(Codex, "app", "older prompt");
    let newer = machine.start_session(Codex, "app", "newer prompt");
    machine.sync();
    (machine, older, newer)
}

/// Asserts that `selector` makes each command act on `expected` and not on `other`.
fn assert_selects(machine: &Machine, selector: &str, expected: &Session, other: &Session) {
    let expected_prompt = &expected.read_messages()[0];
    for command in ["show", "export"] {
        let stdout = machine.run(&[command, selector], 0).stdout;
        assert_contains(&stdout, expected_prompt);
        assert_not_contains(&stdout, &other.id);
    }
    assert_eq!(machine.run_json(&["context", selector], 0)["session"]["id"], expected.id);
    assert_contains(&machine.run(&["resume", selector, "--print"], 0).stdout, &expected.id);

    expected.delete();
    other.delete();
    machine.run(&["restore", selector], 0);
    let restored_ids: Vec<_> =
        machine.list_sessions(Codex).into_iter().map(|session| session.id).collect();
    assert_eq!(restored_ids, [expected.id.as_str()]);
}

/// Runs the commands that add or remove a session, each on a new machine because they change the
/// meaning of `--last`. `select` returns the selector and the session that it must match.
fn assert_modifying_commands_select(select: fn(&Machine, Session, Session) -> (String, Session)) {
    let prepare_machine = || {
        let (machine, older, newer) = create_sessions();
        let (selector, expected) = select(&machine, older, newer);
        (machine, selector, expected)
    };

    let (machine, selector, expected) = prepare_machine();
    let converted = machine.run_json(&["convert", &selector, "--to", "pi"], 0);
    let transcript = machine.run(&["show", converted["id"].as_str().unwrap()], 0).stdout;
    assert_contains(&transcript, &expected.read_messages()[0]);

    let (machine, selector, expected) = prepare_machine();
    let cloned = machine.run_json(&["clone", &selector, "--provider", "other"], 0);
    assert_eq!(cloned["copies"].as_array().unwrap().len(), 1);
    assert_eq!(cloned["copies"][0]["original"], expected.id);

    let (machine, selector, expected) = prepare_machine();
    let forgotten = machine.run_json(&["forget", &selector, "--yes"], 0);
    assert_eq!(forgotten["forgotten"].as_array().unwrap().len(), 1);
    assert_eq!(forgotten["forgotten"][0]["id"], expected.id);
}

/// Returns the hit, such as `3f2a9c1d:9e01ab3c`, of the older session's prompt.
fn find_older_hit(machine: &Machine) -> String {
    let results = machine.run_json(&["search", "older", "--role", "user"], 0);
    let hit = results["sessions"][0]["hits"][0]["hit"].as_str().unwrap();
    assert_contains(hit, ":");
    hit.to_owned()
}

#[test]
fn last_selects_the_most_recent_session() {
    let (machine, older, newer) = create_sessions();
    assert_selects(&machine, "--last", &newer, &older);
    assert_modifying_commands_select(|_, _, newer| ("--last".to_owned(), newer));
}

#[test]
fn a_hit_selects_its_session() {
    let (machine, older, newer) = create_sessions();
    assert_selects(&machine, &find_older_hit(&machine), &older, &newer);
    assert_modifying_commands_select(|machine, older, _| (find_older_hit(machine), older));
}
