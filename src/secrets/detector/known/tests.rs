//! Tests the search for a value that a rule found in another text.

use base64::engine::general_purpose::STANDARD;

use super::*;
use crate::secrets::detector::list_examples;

/// Returns the parts of `text` that repeat a secret of `source`.
fn find_repeats(source: &str, text: &str) -> Vec<String> {
    let findings = search::find_built_in(source.as_bytes()).findings;
    assert!(!findings.is_empty(), "no secret in {source}");
    let values: Vec<_> = findings
        .iter()
        .flat_map(|finding| SecretValue::from_finding(source.as_bytes(), finding))
        .collect();
    let repeats = KnownSecrets::new(&values).find_occurrences(text.as_bytes());
    repeats.into_iter().map(|finding| text[finding.range].to_owned()).collect()
}

#[test]
fn finds_value_as_whole_word_only() {
    let text =
        "try hunter22, -phunter22 or x -phunter22, but not hunter221, ahunter22 or hunter22_a";
    assert_eq!(find_repeats("DB_PASSWORD=hunter22", text), ["hunter22"; 3]);
}

#[test]
fn ignores_ordinary_words_numbers_and_identifiers() {
    for value in ["postgres", "development", "12345678", "python3", "aaaaaa1"] {
        let repeats = find_repeats(&format!("DB_PASSWORD={value}"), &format!("use {value} here"));
        assert!(repeats.is_empty(), "{value}");
    }
}

#[test]
fn finds_value_with_and_without_percent_encoding() {
    assert_eq!(find_repeats("DB_PASSWORD=p@ss/w0rd", "?q=p%40ss%2Fw0rd&"), ["p%40ss%2Fw0rd"]);
    assert_eq!(find_repeats("redis://:p%40ss%2Fw0rd@cache", "try p@ss/w0rd"), ["p@ss/w0rd"]);
}

#[test]
fn finds_password_in_and_from_base64_at_each_alignment() {
    for user in ["a", "ab", "abc"] {
        let login = STANDARD.encode(format!("{user}:hunter22"));
        assert_eq!(find_repeats("DB_PASSWORD=hunter22", &format!("sent {login}.")), [&*login]);
        let header = format!("Authorization: Basic {login}");
        assert_eq!(find_repeats(&header, &format!("{user} hunter22")), ["hunter22"]);
    }
}

#[test]
fn finds_lines_of_private_key_but_not_its_armor() {
    let (_, key) =
        list_examples().into_iter().find(|(kind, _)| *kind == private_key::KIND).unwrap();
    let lines: Vec<_> = key.lines().collect();
    let text = format!("{} {} {}", lines[0], lines[2], lines[4]);
    assert_eq!(find_repeats(&key, &text), [lines[2]]);
}

#[test]
fn finds_each_of_many_occurrences() {
    let text = "hunter22 hunter2 ".repeat(100_000);
    assert_eq!(find_repeats("DB_PASSWORD=hunter22", &text).len(), 100_000);
}
