//! Copilot CLI sessions, of which only the events, workspace file and checkpoints are synced.

use serde_json::json;

use crate::gemini::chat::format_current_time;
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::files::{assert_bytes, list_files_recursively, replace};
use crate::support::machine::Machine;

const STATE: &str = ".copilot/session-state";

fn start_session(machine: &Machine, id: &str, project: &str, text: &str) -> [(String, String); 3] {
    let cwd = machine.format_path(project);
    let event = |kind, data| json!({"type": kind, "data": data, "id": machine.test_env.generate_uuid(), "timestamp": format_current_time(machine)});
    let header = event("session.start", json!({"sessionId": id, "context": {"cwd": cwd}}));
    let events = format!("{header}\n{}\n", event("user.message", json!({"content": text})));
    let files = [
        ("events.jsonl", events),
        ("workspace.yaml", format!("cwd: {cwd}\n")),
        ("checkpoints/001.md", text.to_owned()),
    ];
    let files = files.map(|(name, text)| (format!("{id}/{name}"), text));
    for (name, text) in &files {
        machine.write(&format!("{STATE}/{name}"), text);
    }
    files
}

#[test]
fn syncs_only_events_workspace_and_checkpoints() {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    let desktop = desktop.clone().with_variable("COPILOT_HOME", desktop.resolve_path("moved"));
    laptop.configure("exclude: ['~/clients/**']");
    let files = start_session(&laptop, "one", "dev/app", "first");
    start_session(&laptop, "two", "clients/acme", "private-words");
    for name in ["../config.json", "one/session.db", "one/files/notes.md"] {
        laptop.write(&format!("{STATE}/{name}"), "private-words");
    }
    sync_all(&[&laptop, &desktop]);
    assert_eq!(list_files_recursively(&desktop.resolve_path("moved")).len(), files.len());
    for (name, text) in files {
        let expected = replace(text.as_bytes(), &laptop.format_path(""), &desktop.format_path(""));
        assert_bytes(&desktop.resolve_path("moved/session-state").join(name), expected);
    }
    assert_eq!(desktop.list_archived_sessions(&[])[0]["title"], "first");
    assert!(!test_env.get_remote().contains_text("private-words"));
    test_env.assert_idempotent(&[&laptop, &desktop]);
}
