//! Tests that redaction keeps JSON records valid.

use chronicle::format::{Header, Stream};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::secrets::{MARKER, create_key_lines, create_scanner, create_token};
use crate::support::{assert_contains, assert_not_contains};

/// Returns the redacted `body`. Asserts that redaction keeps the line count and is idempotent.
#[track_caller]
fn redact_body(kind: &str, patterns: &[&str], body: &str) -> String {
    let stream = Stream { file: "{id}.jsonl".into(), ..Stream::default() };
    let header = Header { kind: kind.into(), stream, ..Header::default() };
    let Some(redacted) = create_scanner(patterns).redact_segment(&header, body.as_bytes()) else {
        return body.into();
    };
    let text = String::from_utf8(redacted.body).unwrap();
    assert!(redacted.header.redacted > 0 && !redacted.kinds.is_empty());
    assert_eq!(text.lines().count(), body.lines().count());
    assert!(create_scanner(patterns).redact_segment(&header, text.as_bytes()).is_none(), "{text}");
    text
}

/// Redacts a record with an id and `content`, and returns the redacted content.
#[track_caller]
fn redact_content(kind: &str, patterns: &[&str], content: &Value) -> Value {
    let line = format!("{}\n", json!({ "uuid": "u", "id": "u", "content": content }));
    serde_json::from_str::<Value>(&redact_body(kind, patterns, &line)).unwrap()["content"].take()
}

#[test]
fn finds_secret_in_nested_json_and_after_escaped_newline() {
    let nest_in_json = |key: &str, password: &str| {
        let inner = json!({ "out": format!("keys:\n{key}\n"), "password": password });
        (0..3).fold(inner, |inner, _| json!({ "result": inner.to_string() }))
    };
    let redacted = redact_content(
        "claude",
        &[],
        &nest_in_json(&format!("AKIA{}", "Q7".repeat(8)), "hunter22"),
    );
    assert_eq!(redacted, nest_in_json("[REDACTED:aws-access-key]", "[REDACTED:password]"));
}

#[test]
fn redacts_escapes_within_secret() {
    let half = "a1B2".repeat(5);
    let line = format!(r#"{{"uuid":"u","t":"aws_secret_access_key\u003d\/{half}\u002b{half}\n"}}"#);
    let expected = r#"{"uuid":"u","t":"aws_secret_access_key\u003d[REDACTED:aws-secret-key]\n"}"#;
    assert_eq!(redact_body("claude", &[], &line), expected);
}

#[test]
fn keeps_json_valid_for_numbers_keys_and_line_arrays() {
    let redacted =
        redact_content("claude", &[], &json!({ "password": 12345678, create_token(1): true }));
    assert_eq!(redacted, json!({ "password": "[REDACTED:password]", MARKER: true }));
    assert_eq!(
        redact_content("claude", &[], &json!(create_key_lines())),
        json!(vec!["[REDACTED:private-key]"; 5])
    );
}

#[test]
fn greedy_pattern_keeps_next_field_and_structural_fields() {
    let redacted = redact_content(
        "claude",
        &[r"pin=\S+"],
        &json!({ "a": "pin=1", "role": "user", "b": "pin=2" }),
    );
    assert_eq!(
        redacted,
        json!({ "a": "[REDACTED:custom]", "role": "user", "b": "[REDACTED:custom]" })
    );
    let build_line = |text| {
        json!({ "uuid": "77", "parentUuid": "77", "timestamp": "77", "t": text }).to_string()
    };
    assert_eq!(redact_body("claude", &["77"], &build_line("77")), build_line("[REDACTED:custom]"));
}

#[test]
fn replaces_signed_thinking_and_clears_tool_call_signature() {
    let text = format!("{} and {}", create_token(1), create_token(2));
    for (kind, signature) in [("claude", "signature"), ("pi", "thinkingSignature")] {
        let clean = json!({ "type": "thinking", "thinking": "Hm.", signature: "c2ln" });
        let blocks = json!([{ "type": "thinking", "thinking": text, signature: "c2ln" }, clean]);
        let redacted = redact_content(kind, &[], &blocks);
        assert_contains(redacted[0]["text"].as_str().unwrap(), MARKER);
        assert_eq!(redacted, json!([{ "type": "text", "text": redacted[0]["text"] }, clean]));
    }
    let build_call = |data: &str, signature| json!({ "type": "toolCall", "arguments": { "data": data }, "thoughtSignature": signature });
    assert_eq!(
        redact_content("pi", &[], &build_call(&create_token(1), "c2ln")),
        build_call(MARKER, "")
    );
}

#[test]
fn ignores_match_inside_signature() {
    let signature = format!("c2ln/AKIA{}/c2ln", "Q7".repeat(8));
    let block = json!({ "type": "thinking", "thinking": "Hm.", "signature": signature });
    assert_eq!(redact_content("claude", &[], &block), block);
}

#[test]
fn marker_is_the_same_for_every_secret() {
    let create_body = |number| {
        let record =
            json!({ "type": "last-prompt", "lastPrompt": format!("use {}", create_token(number)) });
        format!("{record}\nnot JSON {}\n", create_token(number))
    };
    for kind in ["claude", "unknown-agent"] {
        let redacted = redact_body(kind, &[], &create_body(1));
        assert_not_contains(&redacted, "ghp_");
        assert_eq!(redacted, redact_body(kind, &[], &create_body(2)));
    }
}

#[test]
fn redaction_after_escape_character_is_idempotent() {
    let redacted = redact_content("claude", &["7+"], &json!("password=\"\x1b7,"));
    assert_eq!(redacted, "password=\"\x1b[REDACTED:custom],");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn redacts_secret_in_arbitrary_text_to_valid_json(
        around in prop::array::uniform2(r#"(\\|"|\n|u|n|00e9|é|😀|\x1b\[1m|\x1b|=|password=| |,|\}|7){0,8}"#),
        depth in 0..3,
    ) {
        let text = json!(format!("{} {} {}", around[0], create_token(1), around[1]));
        let nested = (0..depth).fold(text, |inner, _| json!([inner.to_string(), 77]));
        let redacted = redact_content("claude", &["7+", "é."], &nested).to_string();
        prop_assert!(!redacted.contains("a1B2"), "{redacted}");
    }
}
