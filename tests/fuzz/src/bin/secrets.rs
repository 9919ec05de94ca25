//! Fuzzes redaction. In the input, 0xff followed by an index byte is replaced with that example
//! secret.

#![no_main]

use std::sync::LazyLock;

use chronicle::format::Header;
use chronicle::manifest::{SecretAction, SecretsConfig};
use chronicle::secrets::{Scanner, list_examples};
use serde_json::{Map, Value};

const FILES: [(&str, &str); 4] = [
    ("claude", "{id}.jsonl"),
    ("pi", "2026_{id}.jsonl"),
    ("claude", "{id}/custom-title.json"),
    ("claude", "memory/notes.md"),
];

static EXAMPLES: LazyLock<Vec<(&str, String)>> = LazyLock::new(list_examples);

fn insert_secrets(input: &[u8], in_json: bool) -> Vec<u8> {
    let mut pieces = input.split(|&byte| byte == 0xff);
    let mut body = pieces.next().unwrap_or_default().to_vec();
    for (&choice, rest) in pieces.filter_map(<[u8]>::split_first) {
        let (_, secret) = &EXAMPLES[usize::from(choice) % EXAMPLES.len()];
        let quoted = Value::from(&**secret).to_string();
        body.extend(if in_json { &quoted[1..quoted.len() - 1] } else { secret }.as_bytes());
        body.extend(rest);
    }
    body
}

fn is_json(bytes: &[u8]) -> bool {
    serde_json::from_slice::<Map<String, Value>>(bytes).is_ok()
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (kind, file) = FILES[input.len() % FILES.len()];
    let mut header = Header { kind: kind.into(), ..Header::default() };
    header.stream.file = file.into();
    let body = insert_secrets(input, file.contains(".json"));
    let config = SecretsConfig { action: SecretAction::Redact, patterns: vec![], allow: vec![] };
    let scanner = Scanner::new(&config);

    let secret_matches = scanner.find_matches(&header, &body);
    let Some(redacted) = scanner.redact_segment(&header, &body) else {
        return assert!(secret_matches.is_empty(), "a secret was matched but not redacted");
    };
    assert_eq!(redacted.header.redacted, secret_matches.len());
    assert_ne!(redacted.body, body);
    if file.ends_with(".jsonl") {
        let [before, after] =
            [&body, &redacted.body].map(|text| text.split(|&b| b == b'\n').collect::<Vec<_>>());
        assert_eq!(before.len(), after.len(), "redaction changed the line count");
        assert!(before.iter().zip(after).all(|(old, new)| !is_json(old) || is_json(new)));
    } else if file.ends_with(".json") {
        assert!(!is_json(&body) || is_json(&redacted.body));
    }
});
