//! Tests the data that remotes and other machines receive for each `secrets.action`.

use chronicle::secrets::list_examples;
use serde_json::json;

use crate::secrets::{MARKER, create_key_lines, create_token};
use crate::support::agent::Agent::{self, Claude, Pi};
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::files::{assert_bytes, read, read_text, write};
use crate::support::machine::{STATE, STORE};
use crate::support::{assert_contains, assert_not_contains};

#[test]
fn redacts_each_secret_kind_in_each_file_kind() {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    let examples =
        list_examples().into_iter().map(|(_, example)| example).collect::<Vec<_>>().join("\n");
    let [claude, pi] = [Claude, Pi]
        .map(|agent| laptop.start_session(agent, "app", &format!("Use {}", create_token(1))));
    for session in [&claude, &pi] {
        session.append_user_message(&examples);
        session.append_reply(json!([session.agent.build_thinking(&examples, "c2ln")]));
        session.append_user_message(
            &json!({ "nested": json!({ "twice": examples }).to_string() }).to_string(),
        );
    }
    claude.append_record(&json!({ "type": "custom-title", "customTitle": create_token(2) }));
    let as_json = json!({ "description": examples }).to_string();
    let files = [
        (
            claude.get_sidecar_path("subagents/agent-a.jsonl"),
            claude.format_next_line(&examples) + "\n",
        ),
        (claude.get_sidecar_path("subagents/agent-a.meta.json"), as_json.clone()),
        (claude.get_sidecar_path("custom-title.json"), as_json.clone()),
        (claude.get_sidecar_path("tool-results/a.json"), as_json),
        (claude.get_sidecar_path("tool-results/b.txt"), examples.clone()),
        (claude.get_memory_path("MEMORY.md"), examples.clone()),
    ];
    for (path, text) in &files {
        write(path, text);
    }
    let before = laptop.take_snapshot();
    sync_all(&[&laptop, &desktop]);

    // `secret` is the example's longest word that has a digit, which is the end of the secret, or
    // else the value after the last `=`.
    let remote = test_env.get_remote();
    for (kind, example) in list_examples() {
        let words = example.split(|character: char| !character.is_ascii_alphanumeric());
        let random =
            words.filter(|word| word.contains(|character: char| character.is_ascii_digit()));
        let phrase = example.rsplit('=').next().map(|phrase| phrase.trim_matches(['\'', '\n']));
        let secret = random.max_by_key(|word| word.len()).or(phrase).unwrap();
        assert!(!remote.contains_text(secret), "{kind}");
        assert_contains(
            &read_text(&claude.locate_on(&desktop).get_memory_path("MEMORY.md")),
            &format!("[REDACTED:{kind}]"),
        );
    }
    assert!(remote.contains_text(MARKER) && !remote.contains_text("ghp_"));
    for session in [&claude, &pi] {
        assert_eq!(session.locate_on(&desktop).read_records().len(), session.read_records().len());
    }
    laptop.take_snapshot().assert_unchanged_since(&before);
    test_env.assert_idempotent(&[&laptop, &desktop]);

    let original = claude.read_bytes();
    claude.delete();
    laptop.run(&["restore", &claude.id], 0);
    assert_bytes(&claude.path, original);
    for (path, text) in &files {
        assert_bytes(path, text);
    }
}

#[test]
fn redacts_private_key_that_spans_two_parts() {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", "first");
    let padding = ".\n".repeat(((4 << 20) - 60) / 2);
    write(
        &session.get_sidecar_path("tool-results/a.txt"),
        format!("{padding}{}\nend\n", create_key_lines().join("\n")),
    );
    sync_all(&[&laptop, &desktop]);
    assert!(create_key_lines()[1..4].iter().all(|line| !test_env.get_remote().contains_text(line)));
    let received = read(&session.locate_on(&desktop).get_sidecar_path("tool-results/a.txt"));
    assert_eq!(
        &received[padding.len()..],
        b"[REDACTED:private-key]\n[REDACTED:private-key]\nend\n"
    );
}

#[test]
fn block_skips_session_and_reports_secret_kind() {
    let (test_env, laptop, _) = TestEnvironment::create_pair();
    laptop.configure("secrets: { action: block }");
    let session = laptop.start_session(Claude, "app", &format!("held {}", create_token(1)));
    laptop.start_session(Claude, "app", "harmless");
    let skipped = laptop.run_json(&["run"], 3)["skipped"].to_string();
    assert_contains(&skipped, &session.id);
    assert_contains(&skipped, "github-token");
    assert_not_contains(&skipped, &create_token(1));
    assert!(
        test_env.get_remote().contains_text("harmless")
            && !test_env.get_remote().contains_text("held ")
    );
}

#[test]
fn keep_sends_secret_unchanged() {
    let (_, laptop, desktop) = TestEnvironment::create_pair();
    laptop.configure("secrets: { action: keep }");
    let session = laptop.start_session(Claude, "app", &create_token(1));
    sync_all(&[&laptop, &desktop]);
    session.locate_on(&desktop).assert_copy_of(&session);
}

#[test]
fn patterns_add_findings_and_allow_removes_them() {
    let (_, laptop, desktop) = TestEnvironment::create_pair();
    laptop.configure(
        r"secrets: { patterns: ['\bACME-\d+', 'pin (?<secret>\d+)'], allow: ['0002$'] }",
    );
    let session = laptop.start_session(
        Pi,
        "app",
        &format!("x\nACME-17 pin 4711 {} {}", create_token(1), create_token(2)),
    );
    sync_all(&[&laptop, &desktop]);
    let expected =
        format!("x\n[REDACTED:custom] pin [REDACTED:custom] {MARKER} {}", create_token(2));
    assert_eq!(session.locate_on(&desktop).read_messages(), [expected]);
}

#[test]
fn redacted_copy_has_no_fork_or_duplicate_after_state_and_store_are_deleted() {
    for agent in Agent::ALL {
        let (test_env, laptop, desktop) = TestEnvironment::create_pair();
        let original = laptop.start_session(agent, "app", &create_token(1));
        original.append_record(
            &json!({ "type": "user", "text": format!("no id {}", create_token(2)) }),
        );
        original.append(format!("not JSON {}\n", create_token(3)));
        original.append_user_message("second");
        sync_all(&[&laptop, &desktop]);

        let copy = original.locate_on(&desktop);
        for (session, text) in [(&copy, "third"), (&original, "fourth")] {
            session.machine.remove_directory(STATE);
            session.machine.remove_directory(STORE);
            session.append_user_message(text);
            sync_all(&[&session.machine, &laptop, &desktop]);
        }
        assert_eq!(original.read_messages(), [&create_token(1), "second", "third", "fourth"]);
        assert_eq!(copy.read_messages(), [MARKER, "second", "third", "fourth"]);
        for session in [&original, &copy] {
            assert_eq!(session.read_text().lines().count(), 7);
            assert_eq!(session.machine.list_sessions(agent).len(), 1);
        }
        assert!(!test_env.get_remote().contains_text("ghp_"));
        test_env.assert_idempotent(&[&laptop, &desktop]);
    }
}
