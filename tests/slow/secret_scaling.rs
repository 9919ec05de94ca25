//! Tests that scanning takes linear time for any number of repeated keywords.

use std::time::{Duration, Instant};

use chronicle::format::{Header, Stream};
use chronicle::manifest::{SecretAction, SecretsConfig, TextPattern};
use chronicle::secrets::{Originals, Scanner, list_examples};
use serde_json::json;

use crate::support::agent::Agent::Claude;
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::secrets::{build_tool_records, create_token};

/// A linear scan of any input here takes a few seconds without optimization, and a quadratic scan
/// takes many minutes.
const TIMEOUT: Duration = Duration::from_secs(60);

#[track_caller]
fn assert_scans_in_time(scanner: &Scanner, content: &serde_json::Value) {
    let stream = Stream { file: "{id}.jsonl".into(), ..Stream::default() };
    let header = Header { kind: "claude".into(), stream, ..Header::default() };
    let line = format!("{}\n", json!({ "uuid": "u", "content": content }));
    let start = Instant::now();
    scanner.redact_segment(&header, line.as_bytes());
    assert!(
        start.elapsed() < TIMEOUT,
        "exceeded {TIMEOUT:?} with {:?}: {line:.80}",
        start.elapsed()
    );
}

#[test]
fn repeated_names_and_headings_scan_in_linear_time() {
    let scanner = create_scanner(&[]);
    for unit in [
        "?token=",
        " password=",
        "password: '",
        "password",
        "|password|\n",
        "password) VALUES ('a'),(",
        "kind: Secret\ndata:\n  a: YWJj\n",
        "Cookie: a=",
        "eyJ-",
        "://a:",
        "@tcp(",
        "curl -u ",
        "tokens:\n  a: k3J4h5G6f7D8s9A0k3J4h5G6\n",
        "A  PASSWORD  B\n",
        "password='a\"a",
        " -u a",
    ] {
        assert_scans_in_time(&scanner, &json!(unit.repeat(400_000 / unit.len())));
    }
}

#[test]
fn repeated_csv_and_commands_scan_in_linear_time() {
    let scanner = create_scanner(&[]);
    let (call, result) = build_tool_records("gh auth token", "call_7kZ4", "a b").remove(0);
    for unit in [
        "\"user\",\"password\"\n",
        "password,",
        "a,password\n\n",
        "a,password\nb,token,c\n",
        "<bash-input>gh auth token</bash-input>",
        "cd a; echo $TOKEN\",",
        "a;password\n\"",
        "$ echo $TOKEN\n",
        &format!("{call}\n{result}\n"),
        &format!("{}\n", "ghp_a1".repeat(12)),
    ] {
        let text = unit.repeat(200_000 / unit.len());
        let start = Instant::now();
        scanner.mask_text(&text);
        assert!(
            start.elapsed() < TIMEOUT,
            "exceeded {TIMEOUT:?} with {:?}: {unit}",
            start.elapsed()
        );
    }
}

#[test]
fn repeated_examples_scan_in_linear_time() {
    let scanner = create_scanner(&[]);
    for (_, example) in list_examples() {
        assert_scans_in_time(&scanner, &json!(example.repeat(40_000 / example.len())));
    }
}

#[test]
fn greedy_pattern_scans_many_fields_in_linear_time() {
    assert_scans_in_time(
        &create_scanner(&[r"pin=\S+"]),
        &json!(vec![json!({ "a": "pin=1" }); 20_000]),
    );
}

#[test]
fn many_secrets_in_one_signed_block_scan_in_linear_time() {
    let thinking = format!("{}\n", create_token(1)).repeat(60_000);
    let block = json!({ "type": "thinking", "thinking": thinking, "signature": "c2ln" });
    assert_scans_in_time(&create_scanner(&[]), &json!([block]));
}

#[test]
fn many_matches_in_one_signature_scan_in_linear_time() {
    // `=` ends a run of base64, so the detector does not discard these matches itself.
    let signature = format!("{}=", create_token(1)).repeat(40_000);
    let block = json!({ "type": "thinking", "thinking": "Hm.", "signature": signature });
    assert_scans_in_time(&create_scanner(&[]), &json!([block]));
}

#[test]
fn many_lines_with_one_redacted_form_are_restored_in_linear_time() {
    const LINE_COUNT: usize = 150_000;
    let original: String = (0..LINE_COUNT).map(|index| format!("old\nID{index}\n")).collect();
    let mut originals = Originals::default();
    originals.record_secrets(
        &create_scanner(&[r"ID\d+"]),
        "claude",
        "claude",
        "a.md",
        original.as_bytes(),
    );
    let incoming = "new\n[REDACTED:custom]\n".repeat(LINE_COUNT);
    let start = Instant::now();
    let restored = originals.restore_secrets(incoming.as_bytes());
    assert!(start.elapsed() < TIMEOUT, "exceeded {TIMEOUT:?} with {:?}", start.elapsed());
    assert!(restored == original.replace("old", "new").as_bytes());
}

#[test]
fn run_sends_lines_with_many_keywords() {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", "first");
    session.append_user_message(&"https://app.internal/a?token=k3j4h5g6f7d8s9a0,".repeat(20_000));
    session.append_user_message(&"password=".repeat(200_000));
    let start = Instant::now();
    sync_all(&[&laptop, &desktop]);
    assert!(start.elapsed() < TIMEOUT, "exceeded {TIMEOUT:?} with {:?}", start.elapsed());
    assert_eq!(session.locate_on(&desktop).read_messages().len(), 3);
    assert!(!test_env.get_remote().contains_text("k3j4h5g6f7d8s9a0"));
}

fn create_scanner(patterns: &[&str]) -> Scanner {
    let patterns = patterns.iter().map(|text| TextPattern(text.parse().unwrap())).collect();
    Scanner::new(&SecretsConfig { action: SecretAction::Redact, patterns, allow: Vec::new() })
}
