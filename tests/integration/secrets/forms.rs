//! Tests the forms in which tools print secrets, and code that resembles those forms.

use serde_json::json;

use crate::secrets::cases::{Case, parse_cases};
use crate::secrets::create_scanner;
use crate::support::agent::Agent::Claude;
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::files::{read_text, write};

fn load_secret_cases(seed: u64) -> Vec<Case> {
    let mut cases = parse_cases(include_str!("cases/secrets.txt"), seed);
    cases.extend(parse_cases(include_str!("cases/transcripts.txt"), seed));
    cases.extend(parse_cases(include_str!("cases/tools.txt"), seed));
    cases
}

fn load_code_cases() -> Vec<Case> {
    parse_cases(include_str!("cases/code.txt"), 0)
}

/// Returns `text`, and `text` nested in one and in two levels of JSON encoding.
fn nest_in_json(text: &str) -> [String; 3] {
    let once = json!({ "output": text, "status": "ok" }).to_string();
    let twice = json!({ "content": once }).to_string();
    [text.to_owned(), once, twice]
}

#[test]
fn masks_each_form_at_any_depth_of_json() {
    let scanner = create_scanner(&[]);
    for case in (0..3).flat_map(load_secret_cases) {
        for text in nest_in_json(&case.text) {
            let masked = scanner.mask_text(&text);
            assert_eq!(case.find_leak(&masked), None, "{masked}");
            assert_eq!(scanner.mask_text(&masked), masked);
        }
    }
}

#[test]
fn keeps_code_unchanged_at_any_depth_of_json() {
    let scanner = create_scanner(&[]);
    for case in load_code_cases() {
        for text in nest_in_json(&case.text) {
            assert_eq!(scanner.mask_text(&text), text);
        }
    }
}

#[test]
fn redacts_each_form_before_push() {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    let cases = load_secret_cases(0);
    let session = laptop.start_session(Claude, "app", "first");
    for case in &cases {
        session.append_user_message(&case.text);
    }
    sync_all(&[&laptop, &desktop]);

    let messages = session.locate_on(&desktop).read_messages();
    assert_eq!(messages.len(), cases.len() + 1);
    for (case, message) in cases.iter().zip(&messages[1..]) {
        assert_eq!(case.find_leak(message), None, "{message}");
    }
    assert!(!test_env.get_remote().contains_text(&cases[0].secrets[0]));
}

#[test]
fn syncs_code_unchanged() {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    let texts: Vec<_> = load_code_cases().into_iter().map(|case| case.text).collect();
    let session = laptop.start_session(Claude, "app", "first");
    for text in &texts {
        session.append_user_message(text);
    }
    let memory = texts.join("\n\n");
    write(&session.get_memory_path("MEMORY.md"), &memory);
    sync_all(&[&laptop, &desktop]);

    let copy = session.locate_on(&desktop);
    assert_eq!(copy.read_messages()[1..], texts);
    assert_eq!(read_text(&copy.get_memory_path("MEMORY.md")), memory);
    assert!(!test_env.get_remote().contains_text("[REDACTED"));
}
