//! Sessions that are stored as one JSON document.

use std::fs;

use serde_json::json;

use crate::declared::{KEY, create_pair, read_document, read_example, write_trajectory};
use crate::support::assert_contains;
use crate::support::environment::{DAY, sync_all};
use crate::support::files::read_text;

#[test]
fn syncs_and_lists_trajectory_with_title_project_and_time() {
    let (test_env, laptop, desktop) = create_pair(&read_example("trajectories"));
    let path = write_trajectory(&laptop, "work/app", "t1", 3 * DAY);
    sync_all(&[&laptop, &desktop]);
    let run = read_document(&desktop, &path);
    assert_eq!(run["id"], "t1");
    assert_eq!(run["task"]["description"], desktop.format_path("notes.md"));
    assert_eq!(run["projectId"], laptop.format_path("opaque"));
    let row = &desktop.list_archived_sessions(&[])[0];
    assert_eq!(
        json!([row["id"], row["title"], row["project"], row["last_activity"], row["here"]]),
        json!(["t1", "Task t1", desktop.format_path("dev/work/app"), run["startedAt"], true])
    );
    test_env.assert_idempotent(&[&laptop, &desktop]);
}

#[test]
fn skips_trajectories_outside_materialize_limits_until_restored() {
    for limit in ["max_age: 30d", "max_per_project: 1"] {
        let (test_env, laptop, desktop) = create_pair(&read_example("trajectories"));
        desktop.configure(&format!("{}materialize: {{ {limit} }}", read_example("trajectories")));
        let old = write_trajectory(&laptop, "app", "old", 100 * DAY);
        let new = write_trajectory(&laptop, "app", "new", DAY);
        sync_all(&[&laptop, &desktop]);
        assert_eq!(desktop.take_snapshot().list_paths(), [&desktop.resolve_path(new)]);
        desktop.run(&["restore", "old"], 0);
        assert_eq!(read_document(&desktop, &old)["id"], "old");
        test_env.assert_idempotent(&[&laptop, &desktop]);
    }
}

#[test]
fn keeps_trajectory_deleted_until_project_is_restored() {
    let (_test_env, laptop, _) = create_pair(&read_example("trajectories"));
    let path = laptop.resolve_path(write_trajectory(&laptop, "app", "t1", DAY));
    let before = read_text(&path);
    laptop.sync();
    fs::remove_file(&path).unwrap();
    laptop.sync();
    assert!(!path.exists());
    laptop.run(&["restore", "--project", &laptop.format_path("dev/app")], 0);
    assert_eq!(read_text(&path), before);
}

#[test]
fn keeps_excluded_and_forgotten_trajectories_off_remote() {
    let yaml = read_example("trajectories") + "exclude: [\"~/dev/client\"]";
    let (test_env, laptop, desktop) = create_pair(&yaml);
    write_trajectory(&laptop, "client", "private", DAY);
    write_trajectory(&laptop, "app", "regretted", DAY);
    let kept = write_trajectory(&laptop, "app", "kept", DAY);
    laptop.sync();
    laptop.run(&["forget", "regretted", "--yes"], 0);
    desktop.sync();
    assert_eq!(desktop.take_snapshot().list_paths(), [&desktop.resolve_path(kept)]);
    assert!(!test_env.get_remote().contains_text("Task private"));
}

#[test]
fn redacts_secret_on_remote_and_keeps_it_locally_after_remote_edit() {
    let (test_env, laptop, desktop) = create_pair(&read_example("trajectories"));
    let path = write_trajectory(&laptop, "app", "t1", DAY);
    laptop.write(&path, read_text(&laptop.resolve_path(&path)).replace("Slowly", KEY));
    sync_all(&[&laptop, &desktop]);
    assert!(!test_env.get_remote().contains_text(KEY));
    desktop.write(&path, read_text(&desktop.resolve_path(&path)).replace("Done", "Redone"));
    sync_all(&[&desktop, &laptop]);
    let retrospective = &read_document(&laptop, &path)["retrospective"];
    assert_eq!(
        json!([retrospective["summary"], retrospective["approach"]]),
        json!(["Redone", KEY])
    );
}

#[test]
fn keeps_separate_trajectory_copy_per_checkout() {
    let (test_env, laptop, desktop) = create_pair(&read_example("trajectories"));
    let paths =
        [("a", DAY), ("b", 2 * DAY)].map(|(dir, age)| write_trajectory(&laptop, dir, "t1", age));
    let times = paths.clone().map(|path| read_document(&laptop, &path)["startedAt"].clone());
    sync_all(&[&laptop, &desktop]);
    assert_eq!(paths.map(|path| read_document(&desktop, &path)["startedAt"].clone()), times);
    test_env.assert_idempotent(&[&laptop, &desktop]);
}

#[test]
fn defers_truncated_trajectory_until_complete() {
    let (_test_env, laptop, desktop) = create_pair(&read_example("trajectories"));
    let path = write_trajectory(&laptop, "app", "t1", DAY);
    let text = read_text(&laptop.resolve_path(&path));
    laptop.write(&path, &text[..40]);
    let report = laptop.create_command(&["run", "--json"]).output().unwrap().stdout;
    assert_contains(&String::from_utf8(report).unwrap(), "not a complete JSON document");
    laptop.write(&path, text);
    sync_all(&[&laptop, &desktop]);
    assert_eq!(desktop.list_archived_sessions(&[]).len(), 1);
    assert_eq!(read_document(&desktop, &path)["id"], "t1");
}

#[test]
fn reads_project_from_field_and_title_from_first_user_turn() {
    let (_test_env, laptop, desktop) = create_pair(
        "agents: { chat: { root: ~/.chat, files: ['{id}.json'], user_role: human, fields: \
         { project: meta.dir, role: 'turns[].by', text: ['turns[].say'], time: 'turns[].at' } } }",
    );
    let turns = json!([
        { "say": "Hello", "by": "bot", "at": 1_700_000_000 },
        { "say": "Help", "by": "human", "at": 1_700_000_060_000_u64 },
    ]);
    let chat = json!({ "meta": { "dir": laptop.format_path("app") }, "turns": turns });
    laptop.write(".chat/c1.json", chat.to_string());
    sync_all(&[&laptop, &desktop]);
    let row = &desktop.list_archived_sessions(&[])[0];
    assert_eq!(
        json!([row["id"], row["title"], row["project"], row["last_activity"]]),
        json!(["c1", "Help", desktop.format_path("app"), "2023-11-14T22:14:20Z"])
    );
}

#[test]
fn lists_restores_and_forgets_legacy_gemini_session() {
    let (_test_env, laptop, desktop) = create_pair("materialize: { max_age: 30d }");
    let (id, name) = ("0b5c1d2e-old", "chats/session-2025-01-02T16-51-0b5c1d2e.json");
    let session = json!({
        "sessionId": id,
        "startTime": "2025-01-02T16:51:00Z",
        "lastUpdated": "2025-01-02T17:00:00Z",
        "messages": [{ "type": "user", "content": "Long ago" }],
    });
    laptop.write(".gemini/tmp/app/.project_root", laptop.format_path("dev/app"));
    laptop.write(&format!(".gemini/tmp/app/{name}"), session.to_string());
    sync_all(&[&laptop, &desktop]);
    let row = &desktop.list_archived_sessions(&[])[0];
    assert_eq!(
        json!([row["title"], row["project"], row["last_activity"], row["here"]]),
        json!(["Long ago", desktop.format_path("dev/app"), session["lastUpdated"], false])
    );
    desktop.run(&["restore", id], 0);
    let path = desktop.list_archived_sessions(&[])[0]["path"].as_str().unwrap().to_owned();
    assert_eq!(read_document(&desktop, &path), session);
    let marker = desktop.resolve_path(path.replace(name, ".project_root"));
    assert_eq!(read_text(&marker), desktop.format_path("dev/app"));
    desktop.run(&["forget", id, "--yes"], 0);
    assert!(desktop.list_archived_sessions(&[]).is_empty());
}
