//! Gemini CLI's project directory names, which differ between machines.

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::gemini::chat::{Chat, TMP, find_directory, register_project};
use crate::support::assert_contains;
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::files::{assert_bytes, list_files_recursively, read_text};

#[test]
fn separates_projects_with_same_name() {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    let chat = Chat::start_chat(&laptop, "app", "dev/app", "first");
    chat.append_user_message(&laptop.format_path(".gemini/tmp/app/notes"));
    Chat::start_chat(&desktop, "app", "other/app", "second");
    sync_all(&[&laptop, &desktop]);
    let copy = Chat::get_only_chat(&desktop, "dev/app");
    assert_contains(
        &copy.read_text(),
        find_directory(&desktop, "dev/app").join("notes").to_str().unwrap(),
    );
    assert_contains(&Chat::get_only_chat(&desktop, "other/app").read_text(), "second");
    assert_contains(&Chat::get_only_chat(&laptop, "other/app").read_text(), "second");
    let listed = desktop.list_archived_sessions(&[]);
    let row = listed.iter().find(|row| row["id"] == chat.id).unwrap();
    assert_eq!(row["title"], "first");
    test_env.assert_idempotent(&[&laptop, &desktop]);
}

#[test]
fn uses_directory_from_project_index_unless_marker_conflicts() {
    let (_, laptop, desktop) = TestEnvironment::create_pair();
    Chat::start_chat(&laptop, "app", "dev/app", "first");
    Chat::start_chat(&laptop, "web", "dev/web", "second");
    let index = json!({"projects": {desktop.format_path("dev/app"): "app-1", desktop.format_path("dev/web"): "web"}});
    desktop.write(".gemini/projects.json", index.to_string());
    register_project(&desktop, "web", "other/web");
    sync_all(&[&laptop, &desktop]);
    assert_eq!(find_directory(&desktop, "dev/app"), desktop.resolve_path(TMP).join("app-1"));
    assert_contains(&Chat::get_only_chat(&desktop, "dev/web").read_text(), "second");
    assert!(Chat::list_chats(&desktop, "other/web").is_empty());
    assert_bytes(&desktop.resolve_path(".gemini/projects.json"), index.to_string());
}

#[test]
fn creates_one_directory_for_many_sessions_except_in_dry_run() {
    let (_, laptop, desktop) = TestEnvironment::create_pair();
    for _ in 0..20 {
        Chat::start_chat(&laptop, "app", "dev/Äpp 2", "first");
    }
    laptop.sync();
    desktop.run(&["run", "--dry-run"], 0);
    assert!(!desktop.resolve_path(".gemini").exists());
    desktop.sync();
    assert_eq!(Chat::list_chats(&desktop, "dev/Äpp 2").len(), 20);
}

#[test]
fn pushes_only_chats_of_non_excluded_projects() {
    let (test_env, laptop, _) = TestEnvironment::create_pair();
    laptop.configure("exclude: ['~/clients/**']");
    Chat::start_chat(&laptop, "app", "dev/app", "public-words");
    let private = Chat::start_chat(&laptop, "acme", "clients/acme", "private-words");
    let multi_directory_chat = Chat::start_chat(&laptop, "app", "dev/app", "private-words");
    multi_directory_chat
        .append_record(json!({"$set": {"directories": [laptop.format_path("clients/acme")]}}));
    let subagent = format!("acme/chats/{}/child.jsonl", private.id);
    for file in [
        &*subagent,
        "acme/chats/session-2026-01-16T18-34-3739ef95.json",
        "app/logs.json",
        "../oauth_creds.json",
    ] {
        laptop.write(&format!("{TMP}/{file}"), "{\"text\":\"private-words\"}\n");
    }
    laptop.sync();
    assert!(test_env.get_remote().contains_text("public-words"));
    assert!(!test_env.get_remote().contains_text("private-words"));
}

#[test]
fn honors_gemini_cli_home_in_runs_and_hooks() {
    let (_, laptop, desktop) = TestEnvironment::create_pair();
    let desktop = desktop.clone().with_variable("GEMINI_CLI_HOME", desktop.resolve_path("moved"));
    Chat::start_chat(&laptop, "app", "dev/app", "first");
    sync_all(&[&laptop, &desktop]);
    assert_eq!(list_files_recursively(&desktop.resolve_path("moved/.gemini/tmp")).len(), 2);
    desktop.run(&["hooks", "install"], 0);
    let hooks = desktop.resolve_path("moved/.gemini/extensions/chronicle/hooks/hooks.json");
    assert_contains(&read_text(&hooks), "SessionEnd");
    assert!(!desktop.resolve_path(".gemini").exists());
}

#[test]
fn syncs_legacy_json_session_from_hash_named_directory() {
    const NAME: &str = "chats/session-2026-01-16T18-34-3739ef95.json";
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    let session = |home: String| {
        let messages = json!([{"id": "m1", "type": "user", "content": home}]);
        format!(
            "{:#}",
            json!({"sessionId": "3739ef95-c9ed-4a4f-934a-41af2ec6f90d", "messages": messages})
        )
    };
    let hash: String =
        Sha256::digest(laptop.format_path("dev/app")).iter().map(|b| format!("{b:02x}")).collect();
    register_project(&laptop, "app", "dev/app");
    laptop.write(&format!("{TMP}/{hash}/{NAME}"), session(laptop.format_path("x")));
    sync_all(&[&laptop, &desktop]);
    assert_bytes(
        &find_directory(&desktop, "dev/app").join(NAME),
        session(desktop.format_path("x")),
    );
    test_env.assert_idempotent(&[&laptop, &desktop]);
}
