//! Tests that a title syncs to a machine whose transcript has concurrent turns.

use serde_json::{Value, json};

use crate::support::agent::Agent::{Claude, Pi};
use crate::support::machine::STATE;
use crate::support::pair::{Pair, collect_field};
use crate::support::session::Session;

fn set_title(session: &Session, title: &str) {
    session.append_record(
        &json!({ "type": "custom-title", "customTitle": title, "sessionId": session.id }),
    );
}

fn get_last_title(session: &Session) -> Value {
    let records = session.read_records();
    records.iter().rev().find_map(|record| record.get("customTitle")).unwrap().clone()
}

#[test]
fn syncs_title_despite_concurrent_turn_and_repeated_old_title() {
    let pair = Pair::create_unsynced(Claude);
    set_title(&pair.original, "Old");
    pair.sync_laptop_to_desktop();
    set_title(&pair.original, "New");
    pair.copy.append_user_message("second");
    set_title(&pair.copy, "Old");
    pair.sync_both_ways();
    pair.assert_converged(&["first", "second"]);
    for session in
        [&pair.original, &pair.copy, &pair.original.locate_on(&pair.create_synced_machine())]
    {
        assert_eq!(get_last_title(session), "New");
        assert_eq!(collect_field(&session.machine.list_archived_sessions(&[]), "title"), ["New"]);
    }
    pair.desktop.remove_directory(STATE);
    pair.assert_idempotent();
}

#[test]
fn converges_on_concurrent_titles() {
    let pair = Pair::create_synced(Claude);
    set_title(&pair.original, &format!("Fix {}", pair.laptop.format_path("a.rs")));
    set_title(&pair.copy, "Other");
    pair.sync_both_ways();
    pair.sync_both_ways();
    let laptop_title = get_last_title(&pair.original).to_string();
    let expected =
        laptop_title.replace(&pair.laptop.format_path(""), &pair.desktop.format_path(""));
    assert_eq!(get_last_title(&pair.copy).to_string(), expected);
    pair.assert_converged(&["first"]);
}

#[test]
fn attaches_concurrent_pi_name_to_last_turn() {
    let pair = Pair::create_synced(Pi);
    let name = pair.original.with_next_context(|context| {
        json!({ "type": "session_info", "id": "0000000a", "parentId": context.parent, "name": "Named" })
    });
    pair.original.append_record(&name);
    pair.copy.append_user_message("second");
    pair.sync_both_ways();
    for session in [&pair.original, &pair.copy] {
        let records = session.read_records();
        let [.., last_turn, last_entry] = &records[..] else { panic!("{records:?}") };
        assert_eq!(last_entry["name"], "Named");
        assert_eq!(last_entry["parentId"], last_turn["id"]);
    }
    pair.assert_converged(&["first", "second"]);
}
