//! Tests the detection of commands whose result is in a later segment.

use super::{Detector, KnownSecrets, RuleMatches};
use crate::manifest::{SecretAction, SecretsConfig};

fn has_pending_command(lines: &[&str]) -> bool {
    let config =
        SecretsConfig { action: SecretAction::Redact, patterns: Vec::new(), allow: Vec::new() };
    let rule_matches = RuleMatches::default();
    let text = lines.join("\n");
    Detector::new(&config).find_secrets(
        text.as_bytes(),
        true,
        &KnownSecrets::default(),
        &rule_matches,
    );
    rule_matches.has_pending_command()
}

#[test]
fn command_is_pending_until_its_result() {
    for (call, result) in [
        (
            r#"{"id":"t1","input":{"command":"cd app\necho $TOKEN"}}"#,
            r#"{"tool_use_id":"t1","content":"two words"}"#,
        ),
        (
            r#"{"arguments":"{\"cmd\":\"echo $TOKEN\"}","call_id":"t1"}"#,
            r#"{"call_id":"t1","output":""}"#,
        ),
        (
            r#"{"content":"<bash-input>echo $TOKEN</bash-input>"}"#,
            r#"{"content":"<bash-stdout></bash-stdout>"}"#,
        ),
    ] {
        assert!(has_pending_command(&[call]), "{call}");
        assert!(has_pending_command(&[call, r#"{"tool_use_id":"t2"}"#]), "{call}");
        assert!(!has_pending_command(&[call, result]), "{call}");
        assert!(!has_pending_command(&[&call.replace("TOKEN", "HOME")]), "{call}");
    }
}

#[test]
fn command_with_output_in_same_record_is_not_pending() {
    assert!(!has_pending_command(&[r#"{"id":"a1","command":"gh auth token","output":""}"#]));
}
