//! Tests lines without an id: distinct lines are not merged, and copies of a line cause no fork.

use std::fs;

use serde_json::json;

use crate::support::agent::Agent::{Claude, Cursor, Declared};
use crate::support::environment::sync_all;
use crate::support::files::{read_text, replace, write};
use crate::support::machine::{MANIFEST, STATE, STORE};
use crate::support::pair::{Pair, list_conversations};

#[test]
fn keeps_turns_that_differ_only_in_path() {
    for (left, right) in [("delete /srv/production", "delete /srv/staging"), ("/deploy", "/review")]
    {
        let pair = Pair::create_synced(Cursor);
        pair.original.append_user_message(left);
        pair.copy.append_user_message(right);
        pair.sync_both_ways();
        for machine in [&pair.laptop, &pair.desktop] {
            assert_eq!(list_conversations(machine, Cursor), [["first", left], ["first", right]]);
        }
        pair.assert_idempotent();
    }
}

#[test]
fn keeps_metadata_lines_that_differ_only_in_path() {
    let pair = Pair::create_synced(Claude);
    let create_record = |content| json!({ "type": "queue-operation", "content": content });
    pair.original.append_record(&create_record("/review"));
    pair.copy.append_record(&create_record("/deploy"));
    pair.sync_both_ways();
    for session in [&pair.original, &pair.copy] {
        assert!(session.read_text().contains("/review") && session.read_text().contains("/deploy"));
    }
    pair.assert_converged(&["first"]);
}

#[test]
fn does_not_fork_on_differently_mapped_paths_after_store_loss() {
    let settings = [
        ("canonicalization: { level: paths }", ""),
        ("tokens: { DATA: /mnt/data }", "tokens: { DATA: /srv/data }"),
    ];
    for (laptop_settings, desktop_settings) in settings {
        let pair = Pair::create_unsynced(Cursor);
        pair.laptop.configure(laptop_settings);
        pair.desktop.configure(desktop_settings);
        pair.original.append_user_message(&format!(
            "open {} and /mnt/data/b.rs",
            pair.laptop.format_path("a.rs")
        ));
        pair.original.append_user_message("second");
        pair.sync_laptop_to_desktop();

        pair.desktop.remove_directory(STORE);
        pair.desktop.remove_directory(STATE);
        pair.copy.append_user_message("third");
        pair.test_env.get_remote().with_outage(|| pair.desktop.run(&["run"], 75));
        sync_all(&[&pair.desktop, &pair.laptop]);
        for machine in [&pair.laptop, &pair.desktop, &pair.create_synced_machine()] {
            let sessions = list_conversations(machine, Cursor);
            assert_eq!(sessions.len(), 1, "{sessions:?}");
            assert_eq!(sessions[0][2..], ["second", "third"]);
            machine.run(&["verify"], 0);
        }
        pair.assert_idempotent();
    }
}

#[test]
fn does_not_fork_when_declared_agent_gains_id_field() {
    for lost_directory in [STATE, STORE] {
        let pair = Pair::create_unsynced(Declared);
        let manifest_path = pair.laptop.resolve_path(MANIFEST);
        let with_id = read_text(&manifest_path);
        write(&manifest_path, replace(with_id.as_bytes(), "      id: id\n", ""));
        pair.sync_laptop_to_desktop();
        fs::write(&manifest_path, with_id).unwrap();
        pair.laptop.remove_directory(lost_directory);
        pair.original.append_user_message("second");
        pair.sync_both_ways();
        pair.assert_converged(&["first", "second"]);
    }
}
