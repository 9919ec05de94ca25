//! Tests the `max_age` and `max_per_project` limits on materialized sessions.

use crate::support::agent::Agent::{self, Claude};
use crate::support::environment::{DAY, TestEnvironment, get_past_time};
use crate::support::files::{set_mtime, write};
use crate::support::pair::{Pair, list_conversations};
use crate::support::session::Session;

/// Returns a pair whose desktop has a `max_age` of 30 days, and a session that is 100 days old.
fn create_pair_with_old_session(agent: Agent) -> (Pair, Session) {
    let pair = Pair::create_unsynced(agent);
    pair.desktop.configure("materialize: { max_age: 30d }");
    pair.test_env.set_clock(100 * DAY);
    let old_session = pair.laptop.start_session(agent, "dev/app", "old");
    pair.test_env.set_clock(DAY);
    (pair, old_session)
}

#[test]
fn does_not_materialize_session_older_than_max_age() {
    for agent in Agent::ALL {
        let (pair, old_session) = create_pair_with_old_session(agent);
        pair.sync_laptop_to_desktop();
        assert_eq!(list_conversations(&pair.desktop, agent), [["first"]]);
        let row = pair
            .desktop
            .list_archived_sessions(&[])
            .into_iter()
            .find(|row| row["id"] == old_session.id)
            .unwrap();
        assert_eq!(row["here"], false);
        pair.assert_idempotent();
    }
}

#[test]
fn does_not_materialize_sidecars_of_old_session() {
    let (pair, old_session) = create_pair_with_old_session(Claude);
    let result = old_session.get_sidecar_path("tool-results/a.txt");
    write(&result, "output");
    set_mtime(&result, get_past_time(100 * DAY));
    pair.sync_laptop_to_desktop();
    assert_eq!(pair.desktop.take_snapshot().list_paths(), [&pair.copy.path]);
}

#[test]
fn measures_age_from_last_activity() {
    let (pair, old_session) = create_pair_with_old_session(Claude);
    pair.sync_laptop_to_desktop();
    old_session.append_user_message("again");
    pair.sync_laptop_to_desktop();
    old_session.locate_on(&pair.desktop).assert_copy_of(&old_session);
}

#[test]
fn adds_but_never_removes_sessions_when_max_age_changes() {
    let (pair, old_session) = create_pair_with_old_session(Claude);
    pair.sync_laptop_to_desktop();
    pair.desktop.configure("materialize: { max_age: 1y }");
    pair.desktop.sync();
    old_session.locate_on(&pair.desktop).assert_copy_of(&old_session);
    pair.desktop.configure("materialize: { max_age: 1h }");
    pair.assert_idempotent();
}

#[test]
fn ignores_max_age_for_push_and_restore() {
    let (pair, old_session) = create_pair_with_old_session(Claude);
    pair.laptop.configure("materialize: { max_age: 30d }");
    pair.sync_laptop_to_desktop();
    pair.desktop.run(&["restore", &old_session.id], 0);
    old_session.locate_on(&pair.desktop).assert_copy_of(&old_session);
    pair.assert_idempotent();
}

#[test]
fn materializes_only_latest_sessions_per_project() {
    for agent in Agent::ALL {
        let (test_env, laptop, desktop) = TestEnvironment::create_pair();
        desktop.configure("materialize: { max_per_project: 2 }");
        laptop.start_session(agent, "dev/site", "site");
        let sessions =
            ["a", "b", "c", "d"].map(|text| laptop.start_session(agent, "dev/app", text));
        sessions[0].append_user_message("again");
        laptop.sync();
        desktop.sync();
        assert_eq!(list_conversations(&desktop, agent), [&["a", "again"][..], &["d"], &["site"]]);
        test_env.assert_idempotent(&[&laptop, &desktop]);
    }
}
