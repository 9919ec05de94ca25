//! A failing remote does not block the other remotes, and is synced after it recovers.

use serde_json::json;

use crate::guards::forged_remote::{DIRECTORY, FILE, ForgedRemote};
use crate::support::assert_contains;
use crate::support::machine::Machine;
use crate::support::remote::Remote;

/// Adds healthy remotes that sort before and after the shared remote, to cover any processing
/// order.
fn create_with_extra_remotes() -> (ForgedRemote, [Remote; 2]) {
    let fixture = ForgedRemote::new();
    let extra_remotes = ["a.git", "z.git"].map(|name| fixture.test_env.get_named_remote(name));
    let [a, m, z] =
        [&extra_remotes[0], &fixture.remote, &extra_remotes[1]].map(|r| json!({ "url": r.path }));
    for machine in [&fixture.valid_session.machine, &fixture.reader] {
        machine.write_manifest(&format!("remotes: {{ a: {a}, m: {m}, z: {z} }}"));
        machine.sync();
    }
    (fixture, extra_remotes)
}

/// Asserts that a new turn syncs to the reader, and to a new machine through each of `remotes`.
#[track_caller]
fn assert_turn_syncs(fixture: &ForgedRemote, status: i32, remotes: &[&Remote]) {
    fixture.valid_session.append_user_message("news");
    for machine in [&fixture.valid_session.machine, &fixture.reader] {
        let stderr = machine.run(&["run"], status).stderr;
        if status != 0 {
            assert_contains(&stderr, "remote `m`");
        }
    }
    fixture.valid_session.locate_on(&fixture.reader).assert_copy_of(&fixture.valid_session);
    for remote in remotes {
        fixture
            .valid_session
            .locate_on(&create_machine(fixture, remote))
            .assert_copy_of(&fixture.valid_session);
    }
}

fn create_machine(fixture: &ForgedRemote, remote: &Remote) -> Machine {
    let machine =
        fixture.test_env.create_blank_machine("newcomer", &fixture.test_env.generate_uuid());
    machine.write_manifest(&format!("remotes: {{ only: {} }}", json!({ "url": remote.path })));
    machine.sync();
    machine
}

#[test]
fn tolerates_unreachable_remote_and_updates_it_later() {
    let (fixture, [a, z]) = create_with_extra_remotes();
    fixture.remote.with_outage(|| assert_turn_syncs(&fixture, 75, &[&a, &z]));
    assert_turn_syncs(&fixture, 0, &[&fixture.remote]);
}

#[test]
fn tolerates_and_updates_rolled_back_remote() {
    let (fixture, [a, z]) = create_with_extra_remotes();
    let old_tip = fixture.remote.get_tip().unwrap();
    assert_turn_syncs(&fixture, 0, &[]);
    fixture.remote.git(&["update-ref", "refs/heads/main", &old_tip]);
    assert_turn_syncs(&fixture, 0, &[&a, &z, &fixture.remote]);
}

#[test]
fn tolerates_and_repopulates_recreated_remote() {
    let (fixture, [a, z]) = create_with_extra_remotes();
    fixture.remote.create();
    assert_turn_syncs(&fixture, 0, &[&a, &z, &fixture.remote]);
}

#[test]
fn tolerates_remote_with_newer_format() {
    let (fixture, [a, z]) = create_with_extra_remotes();
    let descriptor = fixture.write_object("blob", br#"{"format": 999}"#);
    fixture.commit(&fixture.write_tree(&[(FILE, "chronicle.json", &descriptor)]));
    assert_turn_syncs(&fixture, 1, &[&a, &z]);
}

#[test]
fn tolerates_remote_with_oversized_trees() {
    let (fixture, [a, z]) = create_with_extra_remotes();
    let descriptor = fixture.remote.git(&["rev-parse", "main:chronicle.json"]);
    let (descriptor, name) = (descriptor.trim(), "n".repeat(4000));
    let oversized = fixture.write_tree(&vec![(FILE, &*name, descriptor); 5000]);
    let names: Vec<_> = (0..32).map(|directory| directory.to_string()).collect();
    let directories = names.iter().map(|name| (DIRECTORY, &**name, &*oversized));
    fixture.commit(&fixture.write_tree(&Vec::from_iter(directories.chain([(
        FILE,
        "chronicle.json",
        descriptor,
    )]))));
    assert_turn_syncs(&fixture, 1, &[&a, &z]);
}
