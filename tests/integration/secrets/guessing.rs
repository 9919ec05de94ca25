//! Tests that no data on a remote depends on the value of a redacted secret.

use serde_json::json;

use crate::support::agent::Agent::{Claude, Codex, Cursor};
use crate::support::environment::sync_all;
use crate::support::files::{append, read_text, write};
use crate::support::machine::{STATE, STORE};
use crate::support::pair::{Pair, list_conversations};
use crate::support::remote::Remote;

/// Returns the line ids and content digests of the remote's segments that do not contain `text`.
fn list_line_ids_without(remote: &Remote, text: &str) -> Vec<String> {
    let mut line_ids = Vec::new();
    for segment in remote.read_segments().iter().filter(|segment| !segment.contains(text)) {
        let mut lines = segment.lines();
        let header: serde_json::Value = serde_json::from_str(lines.next().unwrap()).unwrap();
        line_ids.push(format!(
            "{} {} {}",
            header["start"],
            header["version"],
            lines.next().unwrap()
        ));
    }
    line_ids.sort();
    line_ids
}

/// Syncs lines and a memory file that have no ids, and that contain `password`.
fn sync_password(password: &str) -> Pair {
    let pair = Pair::create_synced(Cursor);
    pair.original.append_user_message(&format!("DB_PASSWORD={password}"));
    pair.original.append_user_message(&format!("it rejects {password} again"));
    pair.original.append_user_message("thanks");
    let session = pair.laptop.start_session(Claude, "dev/site", "hello");
    let last_prompt = format!("DB_PASSWORD={password}");
    session.append_record(&json!({ "type": "last-prompt", "lastPrompt": last_prompt }));
    let prompt = json!({ "display": last_prompt, "timestamp": 1, "sessionId": session.id });
    append(&pair.laptop.resolve_path(".claude/history.jsonl"), format!("{prompt}\n"));
    write(&session.get_memory_path("MEMORY.md"), format!("DB_PASSWORD={password}\n"));
    write(&session.get_sidecar_path("tool-results/a.txt"), format!("login with {password}\n"));
    pair.sync_laptop_to_desktop();
    append(&session.get_memory_path("MEMORY.md"), "one more fact\n");
    pair.sync_laptop_to_desktop();
    assert!(!pair.test_env.get_remote().contains_text(password));
    pair
}

#[test]
fn remotes_have_same_line_ids_for_different_passwords() {
    let [first, second] = ["Summer2026!", "Winter1999?"].map(|password| {
        let pair = sync_password(password);
        let remote = pair.test_env.get_remote();
        // The ids of Claude Code's messages include their times, which differ in each environment.
        list_line_ids_without(&remote, "\"hello\"")
    });
    assert_eq!(first.len(), 6);
    assert_eq!(first, second);
}

#[test]
fn redacted_lines_without_id_do_not_fork() {
    for removed_directory in [STATE, STORE] {
        let pair = sync_password("Summer2026!");
        let before = [&pair.laptop, &pair.desktop].map(|machine| machine.take_snapshot());
        for (machine, before) in [&pair.laptop, &pair.desktop].into_iter().zip(&before) {
            machine.remove_directory(removed_directory);
            pair.sync_both_ways();
            machine.take_snapshot().assert_unchanged_since(before);
        }
        pair.copy.append_user_message("from the desktop");
        sync_all(&[&pair.desktop, &pair.laptop]);
        assert_eq!(pair.original.read_messages()[1], "DB_PASSWORD=Summer2026!");
        let new_machine = pair.create_synced_machine();
        for machine in [&pair.laptop, &pair.desktop, &new_machine] {
            let sessions = list_conversations(machine, Cursor);
            assert_eq!(sessions.len(), 1, "{sessions:?}");
            assert_eq!(sessions[0][3..], ["thanks", "from the desktop"]);
            assert_eq!(
                read_text(&machine.resolve_path(".claude/history.jsonl")).lines().count(),
                1
            );
            machine.run(&["verify", "--remote"], 0);
        }
        assert!(!pair.test_env.get_remote().contains_text("Summer2026"));
        pair.assert_idempotent();
    }
}

#[test]
fn value_found_once_is_redacted_in_later_turns_and_subagents() {
    for removes_state in [false, true] {
        let pair = Pair::create_unsynced(Claude);
        pair.original.append_user_message("DB_PASSWORD=Tr0ub4dor-77");
        pair.laptop.sync();
        if removes_state {
            pair.laptop.remove_directory(STATE);
        }
        pair.original.append_user_message("it rejects Tr0ub4dor-77 again");
        write(&pair.original.get_sidecar_path("tool-results/a.txt"), "tried Tr0ub4dor-77\n");
        pair.sync_laptop_to_desktop();
        assert!(!pair.test_env.get_remote().contains_text("Tr0ub4dor"));
        assert!(pair.copy.read_messages()[2].starts_with("it rejects [REDACTED:"));
    }
}

#[test]
fn remotes_have_same_line_ids_for_different_edited_passwords() {
    let [first, second] = ["tangerine-otter", "walnut-heron"].map(|password| {
        let pair = Pair::create_synced(Cursor);
        pair.original.append_user_message(password);
        pair.original.append_user_message("thanks");
        let memory =
            pair.laptop.start_session(Claude, "dev/site", "hello").get_memory_path("MEMORY.md");
        write(&memory, format!("fact\n{password}\n"));
        pair.test_env.get_remote().with_outage(|| pair.laptop.run(&["run"], 75));
        let store = Remote { path: pair.laptop.resolve_path(STORE).join("store.git") };
        let archived_text = store.read_all_objects();
        let header_start = archived_text.rfind(r#""file":"memory/MEMORY.md""#).unwrap();
        let original_line_id = archived_text[header_start..].lines().nth(1).unwrap();
        assert_eq!(original_line_id.len(), 16, "{original_line_id}");
        for path in [&pair.original.path, &memory] {
            write(path, read_text(path).replace(password, "(removed)"));
        }
        pair.sync_laptop_to_desktop();
        assert!(!pair.test_env.get_remote().contains_text(password));
        assert!(!pair.test_env.get_remote().contains_text("\"replaces\""));
        // A retracted version's line ids derive from its environment-specific origin id.
        assert!(!pair.test_env.get_remote().contains_text(original_line_id));
        list_line_ids_without(&pair.test_env.get_remote(), r#""agent":"claude""#)
    });
    assert_eq!(first.len(), 2);
    assert_eq!(first, second);
}

#[test]
fn remotes_have_same_line_ids_for_different_session_names() {
    let [first, second] = ["Summer2026!", "Winter1999?"].map(|password| {
        let pair = Pair::create_unsynced(Codex);
        let name = format!("DB_PASSWORD={password}");
        let record = json!({ "id": pair.original.id, "thread_name": name });
        pair.laptop.write(".codex/session_index.jsonl", format!("{record}\n"));
        pair.laptop.sync();
        list_line_ids_without(&pair.test_env.get_remote(), "session_meta")
    });
    assert_eq!(first.len(), 1);
    assert_eq!(first, second);
}

#[test]
fn relabelling_covers_agent_that_is_disabled() {
    let pair = Pair::create_synced(Codex);
    pair.original.append_user_message("DB_PASSWORD=Summer2026!");
    pair.laptop.run(&["run", "--stage", "discover"], 0);
    pair.laptop.run(&["run", "--stage", "canonicalize"], 0);
    pair.laptop.configure("agents: { codex: { enabled: false } }");
    pair.laptop.sync();
    pair.laptop.configure("");
    pair.original.append_user_message("later");
    pair.sync_laptop_to_desktop();
    assert_eq!(list_conversations(&pair.laptop, Codex).len(), 1);
    assert_eq!(pair.copy.read_messages().last().unwrap(), "later");
}

#[test]
fn repeat_in_unsent_commit_is_redacted_once_its_secret_is_found() {
    let pair = Pair::create_synced(Claude);
    pair.original.append_user_message("it rejects Zq7vHk2mPw9 again");
    pair.test_env.get_remote().with_outage(|| pair.laptop.run(&["run"], 75));
    pair.original.append_user_message("DB_PASSWORD=Zq7vHk2mPw9");
    pair.sync_laptop_to_desktop();
    assert!(!pair.test_env.get_remote().contains_text("Zq7vHk2mPw9"));
    assert_eq!(pair.copy.read_messages().len(), 3);
    pair.assert_idempotent();
}
