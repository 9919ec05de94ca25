//! Transcripts that are edited or overwritten after they were archived.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use serde_json::json;

use crate::support::agent::Agent::{Claude, Cursor, Pi};
use crate::support::files::{append, read_text, write};
use crate::support::machine::STATE;
use crate::support::pair::{Pair, list_conversations};
use crate::support::session::Session;
use crate::support::{assert_contains, assert_not_contains};

/// A password that no secret rule matches, so only the user's edit prevents it from being pushed.
const PASSWORD: &str = "tangerine-otter";

fn run_offline(pair: &Pair) {
    pair.test_env.get_remote().with_outage(|| pair.laptop.run(&["run"], 75));
}

fn replace_password(session: &Session) {
    write(&session.path, session.read_text().replace(PASSWORD, "(removed)"));
}

/// Rewrites the original transcript without the lines that contain `PASSWORD`.
fn delete_password_lines(pair: &Pair) {
    let text = pair.original.read_text();
    let kept_lines = text.split_inclusive('\n').filter(|line| !line.contains(PASSWORD));
    write(&pair.original.path, kept_lines.collect::<String>());
}

#[test]
fn sends_only_edited_line() {
    for agent in [Claude, Pi, Cursor] {
        for loses_state in [false, true] {
            let pair = Pair::create_synced(agent);
            pair.original.append_user_message(&format!("try {PASSWORD}"));
            pair.original.append_user_message("thanks");
            run_offline(&pair);
            replace_password(&pair.original);
            if loses_state {
                pair.laptop.remove_directory(STATE);
            }
            pair.sync_laptop_to_desktop();
            assert!(!pair.test_env.get_remote().contains_text(PASSWORD), "{agent:?}");
            pair.assert_converged(&["first", "try (removed)", "thanks"]);
            pair.original.append_user_message("more");
            pair.sync_laptop_to_desktop();
            assert_eq!(pair.copy.read_messages(), pair.original.read_messages());
            assert!(!pair.test_env.get_remote().contains_text(PASSWORD), "{agent:?}");
        }
    }
}

#[test]
fn detects_in_place_edit_of_same_length() {
    // The longer transcript exceeds the size limit for verifying the checksum on every turn.
    for (filler_count, has_remote) in [(1000, true), (700_000, true), (700_000, false)] {
        let pair = Pair::create_unsynced(Claude);
        pair.original.append_user_message(PASSWORD);
        pair.original.append_user_message(&"filler ".repeat(filler_count));
        if has_remote {
            run_offline(&pair);
        } else {
            pair.laptop.write_manifest("");
            pair.laptop.sync();
        }
        let offset = pair.original.read_text().find(PASSWORD).unwrap() as u64;
        let file = File::options().write(true).open(&pair.original.path).unwrap();
        file.write_all_at("x".repeat(PASSWORD.len()).as_bytes(), offset).unwrap();
        pair.original.append_user_message("more");
        pair.laptop.configure("");
        pair.sync_laptop_to_desktop();
        assert!(!pair.test_env.get_remote().contains_text(PASSWORD));
        pair.copy.assert_copy_of(&pair.original);
    }
}

#[test]
fn does_not_send_deleted_line_or_its_metadata() {
    let pair = Pair::create_synced(Claude);
    pair.original.append_user_message(PASSWORD);
    pair.original.append_user_message("thanks");
    run_offline(&pair);
    pair.original.append_record(&json!({ "type": "last-prompt", "lastPrompt": PASSWORD }));
    run_offline(&pair);
    delete_password_lines(&pair);
    pair.sync_laptop_to_desktop();
    assert!(!pair.test_env.get_remote().contains_text(PASSWORD));
    assert!(!pair.original.read_text().contains(PASSWORD));
    pair.assert_converged(&["first", "thanks"]);
}

#[test]
fn sends_only_edited_prompt_history() {
    let pair = Pair::create_synced(Claude);
    let history_path = pair.laptop.resolve_path(".claude/history.jsonl");
    for prompt in [PASSWORD, "other prompt"] {
        let record =
            pair.original.with_next_context(|context| Claude.build_prompt(context, prompt));
        append(&history_path, format!("{record}\n"));
    }
    run_offline(&pair);
    write(&history_path, read_text(&history_path).replace(PASSWORD, "(removed)"));
    pair.sync_laptop_to_desktop();
    assert!(!pair.test_env.get_remote().contains_text(PASSWORD));
    let synced_history = read_text(&pair.desktop.resolve_path(".claude/history.jsonl"));
    assert_eq!(synced_history.lines().count(), 2, "{synced_history}");
    assert!(synced_history.contains("(removed)") && synced_history.contains("other prompt"));
    pair.assert_idempotent();
}

#[test]
fn keeps_both_branches_when_overwritten_by_diverged_copy() {
    for agent in [Claude, Pi] {
        let pair = Pair::create_synced(agent);
        let shared_lines = pair.original.read_bytes();
        pair.original.append_user_message("earlier side");
        let diverged_copy = pair.original.read_bytes();
        fs::write(&pair.original.path, shared_lines).unwrap();
        pair.original.append_user_message("later side");
        pair.sync_laptop_to_desktop();

        fs::write(&pair.original.path, diverged_copy).unwrap();
        pair.sync_both_ways();
        let expected = [["first", "earlier side"], ["first", "later side"]];
        for machine in [&pair.desktop, &pair.create_synced_machine()] {
            assert_eq!(list_conversations(machine, agent), expected);
        }
        assert_eq!(pair.laptop.run_json(&["forks"], 0).as_array().unwrap().len(), 1);
        for word in ["earlier", "later"] {
            assert_eq!(pair.laptop.run_json(&["search", word], 0)["total"], 1, "{word}");
        }
        pair.laptop.run(&["restore", "--all"], 0);
        assert_eq!(list_conversations(&pair.laptop, agent), expected);
    }
}

#[test]
fn shows_only_edited_text_in_commands() {
    let pair = Pair::create_unsynced(Claude);
    pair.original.append_user_message(PASSWORD);
    run_offline(&pair);
    assert_eq!(pair.laptop.run_json(&["search", "tangerine"], 0)["total"], 1);
    replace_password(&pair.original);
    pair.sync_laptop_to_desktop();
    assert_not_contains(&pair.laptop.run(&["show", &pair.original.id], 0).stdout, PASSWORD);
    assert_eq!(pair.laptop.run_json(&["search", "tangerine"], 0)["total"], 0);
    pair.laptop.run(&["verify", "--remote"], 0);
    let edited_text = pair.original.read_text();
    pair.original.delete();
    pair.laptop.run(&["restore", &pair.original.id], 0);
    assert_eq!(pair.original.read_text(), edited_text);
}

#[test]
fn does_not_send_original_if_last_turn_is_deleted_too() {
    let pair = Pair::create_synced(Claude);
    pair.original.append_user_message(PASSWORD);
    let earlier_text = pair.original.read_text();
    pair.original.append_user_message("thanks");
    run_offline(&pair);
    write(&pair.original.path, earlier_text.replace(PASSWORD, "(removed)"));
    pair.sync_laptop_to_desktop();
    assert!(!pair.test_env.get_remote().contains_text(PASSWORD));
    pair.assert_converged(&["first", "(removed)"]);
}

#[test]
fn does_not_send_text_removed_from_document() {
    for action in ["redact", "keep", "block"] {
        let pair = Pair::create_unsynced(Claude);
        pair.laptop.configure(&format!("secrets: {{ action: {action} }}"));
        let [memory, desktop_memory] =
            [&pair.original, &pair.copy].map(|session| session.get_memory_path("MEMORY.md"));
        write(&memory, "shared\nobsolete\n");
        pair.sync_laptop_to_desktop();
        let tool_result = pair.original.get_sidecar_path("tool-results/a.txt");
        write(&tool_result, format!("login with {PASSWORD}\n"));
        for line in [PASSWORD, "later fact"] {
            append(&memory, format!("{line}\n"));
            run_offline(&pair);
        }
        write(&memory, "shared\nlater fact\n");
        write(&tool_result, "login with (removed)\n");
        write(&desktop_memory, "from desktop\nshared\nobsolete\n");
        pair.sync_both_ways();

        assert!(!pair.test_env.get_remote().contains_text(PASSWORD), "{action}");
        for session in
            [&pair.original, &pair.copy, &pair.original.locate_on(&pair.create_synced_machine())]
        {
            let merged_text = read_text(&session.get_memory_path("MEMORY.md"));
            assert_eq!(merged_text, "from desktop\nshared\nlater fact\n", "{action}");
            assert_eq!(
                read_text(&session.get_sidecar_path("tool-results/a.txt")),
                "login with (removed)\n"
            );
            session.machine.run(&["verify", "--remote"], 0);
        }
        pair.assert_idempotent();
    }
}

#[test]
fn sends_blocked_memory_after_secret_removal() {
    let pair = Pair::create_synced(Claude);
    pair.laptop.configure("secrets: { action: block }");
    write(&pair.original.get_memory_path("MEMORY.md"), "fact\nDB_PASSWORD=Summer2026!\n");
    pair.laptop.run(&["run"], 3);
    write(&pair.original.get_memory_path("MEMORY.md"), "fact\n");
    pair.sync_laptop_to_desktop();
    assert_eq!(read_text(&pair.copy.get_memory_path("MEMORY.md")), "fact\n");
    assert!(!pair.test_env.get_remote().contains_text("Summer2026!"));
}

#[test]
fn does_not_resend_line_removed_by_remote_rewrite() {
    for agent in [Claude, Cursor] {
        let pair = Pair::create_synced(agent);
        pair.original.append_user_message(PASSWORD);
        pair.original.append_user_message("thanks");
        pair.sync_laptop_to_desktop();
        let text = pair.original.read_text();
        let kept_lines = text.split_inclusive('\n').filter(|line| !line.contains(PASSWORD));
        write(&pair.original.path, kept_lines.collect::<String>());
        pair.laptop.run(&["secrets", "--rewrite-remotes"], 0);
        pair.sync_both_ways();
        assert!(!pair.test_env.get_remote().contains_text(PASSWORD), "{agent:?}");

        pair.original.append_user_message("later");
        pair.sync_laptop_to_desktop();
        assert_eq!(pair.desktop.run_json(&["forks"], 0).as_array().unwrap().len(), 1);
    }
}

#[test]
fn reports_transcript_with_only_carriage_returns() {
    let pair = Pair::create_unsynced(Claude);
    pair.original.append_user_message("second");
    write(&pair.original.path, pair.original.read_text().replace('\n', "\r"));
    assert_contains(&pair.laptop.run(&["run"], 3).stderr, "carriage returns");
}

#[test]
fn does_not_send_deleted_prompt_but_sends_trimmed_one() {
    let pair = Pair::create_synced(Claude);
    let other_session = pair.laptop.start_session(Claude, "dev/site", "hello");
    let prompts = [
        (&pair.original, "trimmed"),
        (&pair.original, "kept"),
        (&other_session, PASSWORD),
        (&pair.original, "last"),
    ];
    let lines = prompts.map(|(session, text)| {
        format!("{}\n", session.with_next_context(|context| Claude.build_prompt(context, text)))
    });
    let history_path = pair.laptop.resolve_path(".claude/history.jsonl");
    write(&history_path, lines.concat());
    run_offline(&pair);
    write(&history_path, format!("{}{}", lines[1], lines[3]));
    pair.sync_laptop_to_desktop();
    assert!(!pair.test_env.get_remote().contains_text(PASSWORD));
    assert_eq!(read_text(&pair.desktop.resolve_path(".claude/history.jsonl")).lines().count(), 3);
    assert_eq!(read_text(&history_path).lines().count(), 2);
    pair.assert_idempotent();
}

#[test]
fn does_not_send_deleted_metadata_line() {
    let pair = Pair::create_synced(Claude);
    pair.original.append_record(&json!({ "type": "queue-operation", "content": PASSWORD }));
    pair.original.append_user_message("thanks");
    run_offline(&pair);
    delete_password_lines(&pair);
    pair.sync_laptop_to_desktop();
    assert!(!pair.test_env.get_remote().contains_text(PASSWORD));
    pair.assert_converged(&["first", "thanks"]);
}
