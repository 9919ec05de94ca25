//! The content and timing of exports and imports.

use std::fs;

use serde_json::{Value, json};

use crate::support::environment::sync_all;
use crate::support::files::{contains, list_files_recursively, read, read_text};
use crate::support::machine::{STATE, STORE};
use crate::support::opencode::{ID, assert_idle, create_pair};
use crate::support::{assert_contains, assert_not_contains, get_sample_path};

#[test]
#[ignore = "needs the sample transcripts"]
fn syncs_sample_export_without_loss() {
    let sample =
        read_text(&get_sample_path(&format!("codex-gemini-opencode/opencode-export/{ID}.json")));
    let (test_env, laptop, desktop) = create_pair();
    let [sent, expected] = [&laptop, &desktop]
        .map(|user| sample.replace("/Users/alice/src/app", &user.format_path("app")));
    laptop.import(&sent);
    sync_all(&[&laptop, &desktop]);

    let (received, expected) =
        (desktop.export(ID), serde_json::from_str::<Value>(&expected).unwrap());
    assert_eq!(received["messages"].to_string(), expected["messages"].to_string());
    for key in ["id", "title", "directory", "permission", "model"] {
        assert_eq!(received["info"][key], expected["info"][key]);
    }
    assert_idle(&test_env, [&laptop, &desktop]);
}

#[test]
fn transfers_only_changed_sessions_and_never_pushes_database() {
    let (test_env, laptop, desktop) = create_pair();
    laptop.append_turn(ID, "one");
    laptop.append_turn("ses_other", "other");
    laptop.execute_sql("INSERT INTO credential VALUES ('the password')");
    sync_all(&[&laptop, &desktop]);
    assert_eq!([laptop.take_calls(), desktop.take_calls()], [["export"; 2], ["import"; 2]]);

    desktop.append_turn(ID, "two");
    sync_all(&[&desktop, &laptop]);
    assert_eq!([laptop.take_calls(), desktop.take_calls()], [["import"], ["export"]]);
    assert_eq!(laptop.list_conversations(), ["one two", "other"]);
    assert!(
        test_env.get_remote().contains_text("other")
            && !test_env.get_remote().contains_text("the password")
    );
    assert_idle(&test_env, [&laptop, &desktop]);
}

#[test]
fn preserves_reasoning_and_attachments_and_redacts_secrets() {
    let (test_env, laptop, desktop) = create_pair();
    let token = format!("ghp_{}", "a1B2".repeat(9));
    let mut replies = [laptop.build_reply(ID, "tool-calls"), laptop.build_reply(ID, "stop")];
    for (reply, text) in
        replies.iter_mut().zip([laptop.format_path("app") + " \"}] \\", token.clone()])
    {
        let part = &mut reply["parts"][0];
        part["type"] = json!("reasoning");
        part["text"] = json!(text);
        part["metadata"] = json!({ "anthropic": { "signature": "c2lnbmVk" } });
    }
    let mut prompt = laptop.build_prompt(ID, "look");
    prompt["parts"][0]["url"] = json!(format!("data:text/plain,{}", laptop.format_path("app")));
    laptop.import_messages(
        ID,
        &[replies[0].clone(), replies[1].clone(), prompt.clone(), laptop.build_reply(ID, "stop")],
    );
    sync_all(&[&laptop, &desktop]);

    let received = &desktop.export(ID)["messages"];
    assert_eq!(
        [&received[0]["parts"], &received[2]["parts"]],
        [&replies[0]["parts"], &prompt["parts"]]
    );
    assert_eq!(received[0]["info"]["path"]["cwd"], desktop.format_path("app"));
    assert_eq!(received[1]["parts"][0]["metadata"], json!({ "anthropic": {} }));
    assert_not_contains(&received.to_string(), &token);
    assert_idle(&test_env, [&laptop, &desktop]);
}

#[test]
fn exports_turn_once_finished_or_stale() {
    let (_test_env, laptop, desktop) = create_pair();
    laptop.append_turn(ID, "one");
    laptop.import_messages(
        ID,
        &[laptop.build_prompt(ID, "two"), laptop.build_reply(ID, "tool-calls")],
    );
    sync_all(&[&laptop, &desktop]);
    assert_eq!(laptop.take_calls(), ["export"]);
    assert_eq!(desktop.list_conversations(), ["one"]);

    laptop.import_messages(ID, &[laptop.build_reply(ID, "stop"), laptop.build_prompt(ID, "three")]);
    sync_all(&[&laptop, &desktop]);
    assert_eq!(desktop.list_conversations(), ["one two"]);
    laptop.execute_sql("UPDATE message SET time_updated = time_created");
    sync_all(&[&laptop, &desktop]);
    assert_eq!(desktop.list_conversations(), ["one two three"]);
}

#[test]
fn syncs_new_title_without_export_and_does_not_revert_it() {
    let (test_env, laptop, desktop) = create_pair();
    laptop.append_turn(ID, "one");
    sync_all(&[&laptop, &desktop]);
    laptop.execute_sql("UPDATE session SET title = 'Better'");
    desktop.append_turn(ID, "two");
    sync_all(&[&desktop, &laptop]);
    desktop.append_turn(ID, "three");
    laptop.execute_sql("UPDATE session SET title = 'Best'");
    sync_all(&[&laptop, &desktop]);
    laptop.execute_sql("UPDATE session SET title = 'Final'");
    sync_all(&[&laptop, &desktop]);
    assert_eq!(laptop.take_calls(), ["export", "import", "import"]);
    assert_eq!(laptop.list_conversations(), ["one two three"]);
    assert_eq!(desktop.list_archived_sessions(&[])[0]["title"], "Final");
    assert_idle(&test_env, [&laptop, &desktop]);
}

#[test]
fn defers_import_until_directory_and_opencode_exist_even_after_state_loss() {
    let (_test_env, laptop, desktop) = create_pair();
    laptop.append_turn(ID, "one");
    laptop.sync();
    let format_deferred = |report: Value| report["waiting"].to_string();
    desktop.remove_directory("app");
    assert_contains(&format_deferred(desktop.run_json(&["run"], 0)), "app is missing");
    desktop.write("app/README.md", "");
    let without_opencode = desktop.clone().with_variable("PATH", desktop.resolve_path("nowhere"));
    assert_contains(
        &format_deferred(without_opencode.run_json(&["run", "--stage", "materialize"], 0)),
        "cannot run opencode",
    );
    assert!(!desktop.resolve_path(".local/share/opencode").exists());
    desktop.set_broken(true);
    assert_contains(&format_deferred(desktop.run_json(&["run"], 0)), "out of order");

    desktop.set_broken(false);
    desktop.remove_directory(STATE);
    desktop.sync();
    assert_eq!(desktop.list_conversations(), ["one"]);
}

#[test]
fn keeps_session_deleted_until_restored() {
    let (test_env, laptop, desktop) = create_pair();
    laptop.append_turn(ID, "one");
    sync_all(&[&laptop, &desktop]);
    desktop.execute_sql("DELETE FROM session; DELETE FROM message; DELETE FROM part");
    sync_all(&[&desktop, &laptop]);
    assert!(!desktop.get_mirror_path(ID).exists() && desktop.list_session_ids().is_empty());
    assert_eq!(laptop.list_conversations(), ["one"]);
    assert_idle(&test_env, [&laptop, &desktop]);

    desktop.run(&["restore", ID], 0);
    assert_eq!(desktop.list_conversations(), ["one"]);
}

#[test]
fn purge_removes_mirror_permanently() {
    let (_test_env, laptop, desktop) = create_pair();
    laptop.append_turn(ID, "embarrassing");
    sync_all(&[&laptop, &desktop]);
    laptop.run(&["forget", ID, "--purge", "--yes"], 0);
    desktop.sync();
    for user in [&laptop, &desktop] {
        user.append_turn(ID, "more");
        user.sync();
        let mut files = list_files_recursively(&user.resolve_path(STORE)).into_iter();
        assert_eq!(files.find(|file| contains(&read(file), "embarrassing")), None);
        assert_eq!(user.list_conversations(), ["embarrassing more"]);
    }
}

#[test]
fn deletes_nothing_when_database_is_unreadable() {
    let (_test_env, laptop, _) = create_pair();
    laptop.append_turn(ID, "one");
    laptop.sync();
    fs::write(laptop.resolve_path(".local/share/opencode/opencode.db"), "x".repeat(5000)).unwrap();
    assert_contains(
        &laptop.run_json(&["run"], 0)["waiting"].to_string(),
        "cannot read OpenCode's database",
    );
    assert!(laptop.get_mirror_path(ID).exists());
}

#[test]
fn watch_detects_new_turn() {
    let (test_env, laptop, _) = create_pair();
    laptop.append_turn(ID, "first-turn");
    let mut watcher = laptop.create_command(&["watch"]).spawn().unwrap();
    let wait_until_pushed = |text| {
        (0..600).any(|_| {
            std::thread::sleep(std::time::Duration::from_millis(100));
            test_env.get_remote().get_tip().is_some() && test_env.get_remote().contains_text(text)
        })
    };
    let is_pushed = ["second-turn", "third-turn"].into_iter().all(|text| {
        laptop.append_turn(ID, text);
        wait_until_pushed(text)
    });
    watcher.kill().unwrap();
    watcher.wait().unwrap();
    assert!(is_pushed);
}

#[test]
fn installs_plugin_in_opencode_config_directory() {
    let (_test_env, laptop, _) = create_pair();
    laptop.write(".config/opencode/opencode.json", "{}");
    laptop.run(&["hooks", "install"], 0);
    assert_contains(
        &read_text(&laptop.resolve_path(".config/opencode/plugins/chronicle.ts")),
        "session.idle",
    );
}
