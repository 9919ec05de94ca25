//! The `history.jsonl` of Claude Code and Codex, which has the prompts of every session.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::conformance::create_secret;
use crate::support::agent::Agent::{self, Claude, Codex};
use crate::support::environment::{DAY, get_past_time};
use crate::support::files::{append, assert_bytes, read_text, set_mtime, write};
use crate::support::machine::{Machine, STATE, STORE};
use crate::support::pair::Pair;
use crate::support::session::Session;
use crate::support::{assert_contains, assert_not_contains};

const AGENTS: [Agent; 2] = [Claude, Codex];

fn get_history_path(machine: &Machine, agent: Agent) -> PathBuf {
    machine.resolve_path(agent.get_default_directory()).join("history.jsonl")
}

fn format_line(session: &Session, text: &str) -> String {
    format!("{}\n", session.with_next_context(|context| session.agent.build_prompt(context, text)))
}

fn append_prompt(session: &Session, text: &str) {
    append(&get_history_path(&session.machine, session.agent), format_line(session, text));
}

fn read_prompts(machine: &Machine, agent: Agent) -> Vec<String> {
    let text = fs::read_to_string(get_history_path(machine, agent)).unwrap_or_default();
    let records = text.lines().flat_map(serde_json::from_str::<Value>);
    records
        .map(|record| record["display"].as_str().or(record["text"].as_str()).unwrap().into())
        .collect()
}

/// Creates a pair in which both machines have the prompt "one".
fn create_synced_pair(agent: Agent) -> Pair {
    let pair = Pair::create_unsynced(agent);
    append_prompt(&pair.original, "one");
    pair.sync_laptop_to_desktop();
    assert_eq!(read_prompts(&pair.desktop, agent), ["one"]);
    pair
}

#[test]
fn syncs_each_prompt_once_with_local_paths() {
    for agent in AGENTS {
        let pair = create_synced_pair(agent);
        let other = pair.desktop.start_session(agent, "site", "other");
        append_prompt(&pair.original, &pair.laptop.format_path("a.rs"));
        append_prompt(&other, "again");
        append_prompt(&pair.copy, "last");
        append_prompt(&other, "again");
        pair.sync_both_ways();
        for machine in [&pair.laptop, &pair.create_synced_machine()] {
            let expected = ["one", &machine.format_path("a.rs"), "again", "last", "again"];
            assert_eq!(read_prompts(machine, agent), expected);
        }
        let expected = ["one", "again", "last", "again", &pair.desktop.format_path("a.rs")];
        assert_eq!(read_prompts(&pair.desktop, agent), expected);
        assert_not_contains(
            &read_text(&get_history_path(&pair.desktop, agent)),
            &pair.laptop.format_path(""),
        );
        pair.assert_idempotent();

        assert_eq!(pair.desktop.list_archived_sessions(&[]).len(), 2);
        assert_not_contains(&pair.desktop.run(&["status"], 0).stdout, "history.jsonl");
        pair.desktop.run(&["verify"], 0);
        other.delete();
        pair.desktop.run(&["restore", "--all"], 0);
        assert_eq!(read_prompts(&pair.desktop, agent), expected);
    }
}

#[test]
fn does_not_duplicate_redacted_or_remapped_prompts_after_state_or_store_loss() {
    for agent in AGENTS {
        let pair = Pair::create_unsynced(agent);
        pair.laptop.configure("tokens: { CODE: ~/dev }");
        pair.desktop.configure("tokens: { CODE: ~/src }");
        append_prompt(&pair.original, &format!("Use {}", create_secret()));
        append_prompt(&pair.original, &pair.laptop.format_path("dev/app/a.rs"));
        pair.sync_laptop_to_desktop();
        assert!(!pair.test_env.get_remote().contains_text(&create_secret()));
        let received = read_prompts(&pair.desktop, agent);
        assert_contains(&received[0], "Use [REDACTED:github-token");
        assert_eq!(received[1..], [pair.desktop.format_path("src/app/a.rs")]);

        let tip = pair.test_env.get_remote().get_tip();
        for removed_directory in [STATE, STORE] {
            for machine in [&pair.desktop, &pair.laptop] {
                machine.remove_directory(removed_directory);
                machine.sync();
                assert_eq!(
                    read_prompts(machine, agent).len(),
                    2,
                    "after losing {removed_directory}"
                );
            }
        }
        assert_eq!(pair.test_env.get_remote().get_tip(), tip);
    }
}

#[test]
fn keeps_prompts_with_equal_timestamps() {
    let pair = create_synced_pair(Codex);
    let first = format_line(&pair.original, "two");
    append(&get_history_path(&pair.laptop, Codex), first.clone() + &first.replace("two", "three"));
    pair.sync_laptop_to_desktop();
    assert_eq!(read_prompts(&pair.desktop, Codex), ["one", "two", "three"]);
}

#[test]
fn appends_only_new_prompts_to_truncated_or_deleted_history() {
    for agent in AGENTS {
        let pair = create_synced_pair(agent);
        write(&get_history_path(&pair.desktop, agent), "");
        append_prompt(&pair.original, "two");
        pair.sync_laptop_to_desktop();
        assert_eq!(read_prompts(&pair.desktop, agent), ["two"]);

        fs::remove_file(get_history_path(&pair.desktop, agent)).unwrap();
        pair.assert_idempotent();
        append_prompt(&pair.original, "three");
        pair.sync_laptop_to_desktop();
        assert_eq!(read_prompts(&pair.desktop, agent), ["three"]);
        assert_eq!(read_prompts(&pair.laptop, agent), ["one", "two", "three"]);
    }
}

#[test]
fn defers_append_until_partial_line_is_complete_or_stale() {
    for agent in AGENTS {
        let pair = create_synced_pair(agent);
        let (path, line) =
            (get_history_path(&pair.desktop, agent), format_line(&pair.copy, "slow"));
        append(&path, &line[..20]);
        append_prompt(&pair.original, "two");
        pair.sync_laptop_to_desktop();
        assert!(read_text(&path).ends_with(&line[..20]));
        assert_contains(&pair.desktop.run(&["status"], 0).stdout, "history.jsonl");
        append(&path, &line[20..]);
        pair.sync_both_ways();
        assert_eq!(read_prompts(&pair.desktop, agent), ["one", "slow", "two"]);

        append(&path, "{\"torn");
        set_mtime(&path, get_past_time(DAY));
        append_prompt(&pair.original, "three");
        pair.sync_laptop_to_desktop();
        assert_eq!(read_prompts(&pair.desktop, agent), ["one", "slow", "two", "three"]);
        assert_eq!(read_prompts(&pair.laptop, agent), ["one", "two", "slow", "three"]);
        pair.assert_idempotent();
    }
}

#[test]
fn does_not_push_prompts_of_excluded_or_unknown_projects() {
    for agent in AGENTS {
        let pair = create_synced_pair(agent);
        pair.laptop.configure("exclude: [~/clients]");
        append_prompt(&pair.laptop.start_session(agent, "clients/acme", "hello"), "confidential");
        let deleted_session = pair.laptop.start_session(agent, "clients/acme", "hello");
        append_prompt(&deleted_session, "confidential too");
        deleted_session.delete();
        append_prompt(&pair.original, "two");
        pair.sync_laptop_to_desktop();
        assert!(
            !pair.test_env.get_remote().contains_text("confidential")
                && !pair.test_env.get_remote().contains_text("acme")
        );
        assert_eq!(read_prompts(&pair.desktop, agent), ["one", "two"]);
        if agent == Codex {
            assert_contains(&pair.laptop.run(&["status"], 0).stdout, ".codex/history.jsonl");
        }
    }
}

#[test]
fn forget_removes_prompts_of_session() {
    for agent in AGENTS {
        let pair = create_synced_pair(agent);
        append_prompt(&pair.original, "regretted");
        append_prompt(&pair.laptop.start_session(agent, "site", "other"), "kept");
        pair.sync_laptop_to_desktop();
        pair.laptop.run(&["forget", "--purge", "--yes", &pair.original.id], 0);
        pair.desktop.remove_directory(STORE);
        pair.sync_both_ways();
        assert!(!pair.test_env.get_remote().contains_text("regretted"));
        assert_eq!(read_prompts(&pair.create_synced_machine(), agent), ["kept"]);
        assert_eq!(read_prompts(&pair.desktop, agent), ["one", "regretted", "kept"]);
        pair.desktop.run(&["verify"], 0);
    }
}

#[test]
fn forget_project_removes_prompts_of_deleted_sessions() {
    let pair = create_synced_pair(Claude);
    let deleted_session = Session::new(
        &pair.laptop,
        Claude,
        ".claude",
        "clients/acme",
        &pair.test_env.generate_uuid(),
    );
    append_prompt(&deleted_session, "regretted");
    // Older Claude Code versions write no session id.
    let old =
        json!({ "display": "regretted too", "timestamp": 1, "project": deleted_session.project });
    append(&get_history_path(&pair.laptop, Claude), format!("{old}\n"));
    pair.sync_laptop_to_desktop();
    assert_eq!(read_prompts(&pair.desktop, Claude), ["one", "regretted too", "regretted"]);

    pair.laptop.run(&["forget", "--purge", "--yes", "--project", "~/clients"], 0);
    pair.desktop.remove_directory(STORE);
    pair.sync_both_ways();
    assert!(!pair.test_env.get_remote().contains_text("regretted"));
    assert_eq!(read_prompts(&pair.create_synced_machine(), Claude), ["one"]);
}

#[test]
fn does_not_read_or_write_through_history_symlink() {
    for agent in AGENTS {
        let pair = create_synced_pair(agent);
        let (path, target) =
            (get_history_path(&pair.desktop, agent), pair.desktop.resolve_path("elsewhere"));
        let content = format_line(&pair.copy, "private");
        write(&target, &content);
        fs::remove_file(&path).unwrap();
        symlink(&target, &path).unwrap();
        append_prompt(&pair.original, "two");
        pair.laptop.sync();
        assert_contains(&pair.desktop.run(&["run"], 3).stderr, "history.jsonl");
        assert_bytes(&target, content);
        assert!(path.is_symlink() && !pair.test_env.get_remote().contains_text("private"));
    }
}

#[test]
fn does_not_restore_trimmed_prompts_after_state_loss() {
    for agent in AGENTS {
        let pair = create_synced_pair(agent);
        for session in [&pair.original, &pair.copy] {
            write(&get_history_path(&session.machine, agent), "");
            session.machine.sync();
            session.machine.remove_directory(STATE);
        }
        append_prompt(&pair.original, "two");
        pair.sync_both_ways();
        for machine in [&pair.laptop, &pair.desktop] {
            assert_eq!(read_prompts(machine, agent), ["two"]);
        }
        assert_eq!(read_prompts(&pair.create_synced_machine(), agent), ["one", "two"]);
        pair.laptop.run(&["verify"], 0);
    }
}
