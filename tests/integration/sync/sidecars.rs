//! Tests the sidecar files that sync with a transcript, and the files that must never sync.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::agent::Agent::{Claude, Pi};
use crate::support::files::{assert_bytes, read, write};
use crate::support::session::{Session, locate_subagent};
use crate::sync::Pair;

pub fn set_title(session: &Session, title: &str) {
    let content = json!({ "customTitle": title, "by": "user" });
    write(&session.get_sidecar_path("custom-title.json"), content.to_string());
    session.append_record(
        &json!({ "type": "custom-title", "customTitle": title, "sessionId": session.id }),
    );
}

#[test]
fn syncs_subagent_transcript_incrementally() {
    let pair = Pair::create_unsynced(Claude);
    let sent = locate_subagent(&pair.original);
    let received = locate_subagent(&pair.copy);
    for text in ["one", "two"] {
        sent.append_user_message(&format!("{text} in {}", pair.laptop.format_path("dev/app")));
        pair.sync_laptop_to_desktop();
        received.assert_copy_of(&sent);
    }
    assert_eq!(pair.desktop.list_archived_sessions(&[]).len(), 1);
    pair.assert_idempotent();
}

#[test]
fn writes_tool_result_to_referenced_path() {
    let pair = Pair::create_unsynced(Claude);
    let path = pair.original.get_sidecar_path("tool-results/b7.txt");
    write(&path, format!("{}\nno newline at the end", pair.laptop.format_path("data")));
    pair.original.append_user_message(path.to_str().unwrap());
    pair.sync_laptop_to_desktop();
    let referenced_path = &pair.copy.read_messages()[1];
    assert_eq!(
        referenced_path,
        pair.copy.get_sidecar_path("tool-results/b7.txt").to_str().unwrap()
    );
    assert_bytes(
        referenced_path.as_ref(),
        format!("{}\nno newline at the end", pair.desktop.format_path("data")),
    );
    pair.assert_idempotent();
}

#[test]
fn preserves_empty_and_binary_tool_results() {
    let pair = Pair::create_synced(Claude);
    let results = [("tool-results/a.txt", Vec::new()), ("tool-results/b.txt", (0..=255).collect())];
    for (name, content) in &results {
        write(&pair.original.get_sidecar_path(name), content);
    }
    pair.sync_laptop_to_desktop();
    for (name, content) in &results {
        assert_bytes(&pair.copy.get_sidecar_path(name), content);
    }
    pair.assert_idempotent();
}

#[test]
fn replaces_json_sidecar_with_newer_version() {
    let pair = Pair::create_unsynced(Claude);
    let name = "subagents/agent-a1.meta.json";
    for content in [r#"{"agentType":"Explore"}"#, r#"{"agentType":"Explore","finished":true}"#] {
        write(&pair.original.get_sidecar_path(name), content);
        pair.sync_laptop_to_desktop();
        assert_bytes(&pair.copy.get_sidecar_path(name), content);
    }
    pair.assert_idempotent();
}

#[test]
fn resolves_concurrent_titles_without_fork() {
    let pair = Pair::create_unsynced(Claude);
    set_title(&pair.original, "Old");
    pair.sync_laptop_to_desktop();
    set_title(&pair.original, "Left");
    set_title(&pair.copy, "Right");
    pair.sync_both_ways();
    let resolved_title = read(&pair.original.get_sidecar_path("custom-title.json"));
    assert_bytes(&pair.copy.get_sidecar_path("custom-title.json"), &resolved_title);
    let resolved_title: Value = serde_json::from_slice(&resolved_title).unwrap();
    assert!(
        resolved_title["customTitle"] == "Left" || resolved_title["customTitle"] == "Right",
        "{resolved_title}"
    );
    pair.assert_converged(&["first"]);
}

#[test]
fn never_syncs_settings_credentials_or_file_history() {
    let pair = Pair::create_unsynced(Claude);
    let other = pair.laptop.start_session(Pi, "dev/app", "second agent");
    let id = &pair.original.id;
    for name in [
        ".claude.json",
        ".claude/.credentials.json",
        ".claude/settings.json",
        ".claude/history.jsonl",
        ".claude/sessions/1.key",
        ".claude/shell-snapshots/bash.sh",
        &format!(".claude/file-history/{id}/15c9@v1"),
        &format!(".claude/session-env/{id}/env"),
        ".claude/projects/.env",
        ".pi/agent/auth.json",
        ".pi/agent/extensions/hook.ts",
        ".pi/agent/sessions/auth.json",
    ] {
        pair.laptop.write(name, "{\"key\":\"private-words\"}\n");
    }
    write(&pair.original.get_directory().join(".env"), "private-words\n");
    write(&other.get_directory().join("notes.txt"), "private-words\n");
    pair.sync_laptop_to_desktop();

    assert!(pair.test_env.get_remote().contains_text("second agent"));
    assert!(!pair.test_env.get_remote().contains_text("private-words"));
    assert_eq!(
        pair.desktop.take_snapshot().list_paths(),
        [&pair.copy.path, &other.locate_on(&pair.desktop).path]
    );
}

#[test]
fn leaves_symlinked_settings_unchanged() {
    let pair = Pair::create_unsynced(Claude);
    pair.laptop.write(".claude/settings.json", "{\"model\":\"laptop\"}");
    pair.desktop.write("nix/settings.json", "{}");
    let target = pair.desktop.resolve_path("nix/settings.json");
    let link = ".claude/settings.json";
    symlink(&target, pair.desktop.create_parent_directories(link)).unwrap();
    pair.sync_laptop_to_desktop();
    assert_eq!(fs::read_link(pair.desktop.resolve_path(link)).unwrap(), target);
    assert_bytes(&target, "{}");
}
