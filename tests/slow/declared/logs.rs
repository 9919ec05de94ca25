//! A declared agent with the same layout as Pi.

use serde_json::{Value, json};

use crate::declared::{KEY, create_pair, format_time, read_example};
use crate::support::environment::{DAY, sync_all};
use crate::support::files::{append, read_text};
use crate::support::machine::Machine;
use crate::support::{assert_contains, assert_not_contains};

fn format_path(machine: &Machine, id: &str) -> String {
    let directory = machine.format_path("dev/app")[1..].replace('/', "-");
    format!(".quill/sessions/--{directory}--/2027-01-02_{id}.jsonl")
}

fn start_session(machine: &Machine) {
    let header =
        json!({ "id": "s1", "timestamp": format_time(DAY), "cwd": machine.format_path("dev/app") });
    machine.write(&format_path(machine, "s1"), format!("{header}\n"));
}

fn append_message(machine: &Machine, id: &str, role: &str, block: Value) {
    let message = json!({ "role": role, "content": [block] });
    let line = json!({ "id": id, "timestamp": format_time(DAY), "message": message });
    append(&machine.resolve_path(format_path(machine, "s1")), format!("{line}\n"));
}

#[test]
fn syncs_session_to_project_directory_with_title() {
    let (test_env, laptop, desktop) = create_pair(&read_example("pi-like"));
    start_session(&laptop);
    append_message(
        &laptop,
        "a",
        "assistant",
        json!({ "text": laptop.format_path("dev/app/main.rs") }),
    );
    append_message(&laptop, "b", "user", json!({ "text": "Fix it" }));
    sync_all(&[&laptop, &desktop]);
    let read = |machine: &Machine| read_text(&machine.resolve_path(format_path(machine, "s1")));
    assert_eq!(
        read(&desktop),
        read(&laptop).replace(&laptop.format_path(""), &desktop.format_path(""))
    );
    let row = &desktop.list_archived_sessions(&["--agent", "quill"])[0];
    assert_eq!(
        (&row["title"], &row["project"]),
        (&json!("Fix it"), &json!(desktop.format_path("dev/app")))
    );
    test_env.assert_idempotent(&[&laptop, &desktop]);
}

#[test]
fn forks_with_new_id_on_divergence() {
    let (test_env, laptop, desktop) = create_pair(&read_example("pi-like"));
    start_session(&laptop);
    sync_all(&[&laptop, &desktop]);
    append_message(&laptop, "a", "user", json!({ "text": "left" }));
    append_message(&desktop, "b", "user", json!({ "text": "right" }));
    sync_all(&[&laptop, &desktop]);
    let fork =
        laptop.list_archived_sessions(&[]).into_iter().find(|row| row["fork"] == true).unwrap();
    let text = read_text(&laptop.resolve_path(format_path(&laptop, fork["id"].as_str().unwrap())));
    assert_contains(&text, &format!("{{\"id\":{}", fork["id"]));
    assert_contains(&text, "right");
    assert_not_contains(&text, "left");
    test_env.assert_idempotent(&[&laptop, &desktop]);
}

#[test]
fn keeps_paths_but_redacts_secrets_in_untouched_fields() {
    let (_test_env, laptop, desktop) = create_pair(&read_example("pi-like"));
    start_session(&laptop);
    let data = json!({ "deep": [laptop.format_path("x"), KEY] });
    let block = json!({ "data": data, "text": KEY, "other": { "data": laptop.format_path("y") } });
    append_message(&laptop, "a", "user", block);
    sync_all(&[&laptop, &desktop]);
    let text = read_text(&desktop.resolve_path(format_path(&desktop, "s1")));
    assert_contains(&text, &laptop.format_path("x"));
    assert_contains(&text, &desktop.format_path("y"));
    assert!(!text.contains(KEY), "{text}");
}

#[test]
fn lists_session_without_writing_it_if_agent_is_undeclared() {
    let (_test_env, laptop, desktop) = create_pair(&read_example("pi-like"));
    desktop.configure("");
    start_session(&laptop);
    sync_all(&[&laptop, &desktop]);
    assert!(desktop.take_snapshot().list_paths().is_empty());
    assert_eq!(desktop.list_archived_sessions(&[])[0]["here"], false);
}
