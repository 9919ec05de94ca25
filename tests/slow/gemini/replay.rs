//! Gemini CLI replays its log from the start, so syncing must preserve the line order.

use std::fs;

use serde_json::json;

use crate::gemini::chat::{Chat, find_directory, format_current_time};
use crate::support::environment::{DAY, TestEnvironment, sync_all};
use crate::support::files::{assert_bytes, read_text, write};
use crate::support::machine::Machine;
use crate::support::{assert_contains, assert_not_contains};

const APP: &str = "dev/app";

fn create_synced_machines() -> (TestEnvironment, [Machine; 2], [Chat; 2]) {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    test_env.set_clock(40 * DAY);
    let original = Chat::start_chat(&laptop, "app", APP, "first");
    sync_all(&[&laptop, &desktop]);
    let copy = Chat::get_only_chat(&desktop, APP);
    (test_env, [laptop, desktop], [original, copy])
}

#[test]
fn preserves_order_of_repeated_messages_and_control_lines() {
    let (test_env, [laptop, desktop], [original, copy]) = create_synced_machines();
    let message = json!({"id": "m", "timestamp": format_current_time(&laptop), "type": "gemini", "content": ""});
    let patch = json!({"$patch": {"updates": [{"id": "m", "content": laptop.format_path("x")}]}});
    for _ in 0..2 {
        original.resume_chat();
        for line in [&message, &message, &patch, &json!({"$rewindTo": "m"})] {
            original.append_record(line.clone());
        }
        sync_all(&[&laptop, &desktop]);
        assert_bytes(&copy.path, original.replace_home(&desktop));
    }
    test_env.assert_idempotent(&[&laptop, &desktop]);
}

#[test]
fn preserves_signatures_and_inline_data() {
    let (_, [laptop, desktop], [original, copy]) = create_synced_machines();
    let path = laptop.format_path("x");
    let call =
        |arg: &str| json!({"functionCall": {"args": {"file_path": arg}}, "thoughtSignature": path});
    let image = json!({"inlineData": {"mimeType": "image/png", "data": path}});
    original.append_record(json!({"id": "m", "type": "gemini", "content": [call(&path), image]}));
    sync_all(&[&laptop, &desktop]);
    assert_contains(
        &copy.read_text(),
        &json!([call(&desktop.format_path("x")), image]).to_string(),
    );
}

#[test]
fn does_not_fork_on_listing_or_resuming() {
    let (test_env, [laptop, desktop], [original, copy]) = create_synced_machines();
    copy.append_record(json!({"$set": {"summary": "About \"messages\"", "lastUpdated": format_current_time(&desktop)}}));
    copy.resume_chat();
    original.resume_chat();
    original.append_user_message("second");
    sync_all(&[&laptop, &desktop]);
    for machine in [&laptop, &desktop] {
        assert_contains(&Chat::get_only_chat(machine, APP).read_text(), "second");
    }
    test_env.assert_idempotent(&[&laptop, &desktop]);
}

#[test]
fn forks_on_history_edit_and_replaces_every_session_id() {
    for edit in [
        json!({"$rewindTo": "m"}),
        json!({"$patch": {"removeIds": ["m"]}}),
        json!({"$set": {"messages": []}}),
    ] {
        let (test_env, [laptop, desktop], [original, copy]) = create_synced_machines();
        copy.append_record(edit.clone());
        original.resume_chat();
        original.append_user_message("second");
        sync_all(&[&laptop, &desktop]);
        let chats = Chat::list_chats(&desktop, APP);
        let fork = chats.iter().find(|chat| chat.id != copy.id).expect("a fork");
        assert!(fork.path.to_str().unwrap().ends_with(&format!("-{:.8}.jsonl", fork.id)));
        assert_contains(&fork.read_text(), &json!({"$set": {"sessionId": fork.id}}).to_string());
        assert_not_contains(&fork.read_text(), &copy.id);
        assert_not_contains(&fork.read_text(), &edit.to_string());
        assert_not_contains(&copy.read_text(), "second");

        fork.append_user_message("third");
        sync_all(&[&desktop, &laptop]);
        assert_contains(&original.read_text(), "third");
        test_env.assert_idempotent(&[&laptop, &desktop]);
    }
}

#[test]
fn neither_propagates_nor_reverts_cleanup() {
    let (test_env, [laptop, desktop], [original, copy]) = create_synced_machines();
    let child = format!("chats/{}/child.jsonl", original.id);
    let line = |home: &Machine| {
        format!(
            "{}\n",
            json!({"sessionId": "child", "startTime": "2027-01-02T16:51:52Z", "directories": [home.format_path(APP)]})
        )
    };
    write(&find_directory(&laptop, APP).join(&child), line(&laptop));
    sync_all(&[&laptop, &desktop]);
    let subagent = find_directory(&desktop, APP).join(&child);
    assert_eq!(read_text(&subagent), line(&desktop));

    for file in [&copy.path, &subagent] {
        fs::remove_file(file).unwrap();
    }
    original.append_record(json!({"$set": {"summary": "Listed"}}));
    sync_all(&[&laptop, &desktop]);
    test_env.assert_idempotent(&[&laptop, &desktop]);
    assert!(original.path.exists() && !copy.path.exists() && !subagent.exists());

    original.append_user_message("second");
    sync_all(&[&laptop, &desktop]);
    assert_bytes(&copy.path, original.replace_home(&desktop));
    assert!(subagent.exists());
}
