//! Tests the redaction of tokens that a terminal has wrapped.

use chronicle::secrets::list_examples;

use crate::secrets::{MARKER, create_scanner, create_token};
use crate::support::agent::Agent::Claude;
use crate::support::assert_not_contains;
use crate::support::environment::{TestEnvironment, sync_all};

const LONG_LINE: &str = "the deploy job of the staging cluster has been started with";
const COMMIT_HASH: &str = "9fceb02d0ae598e95dc970b74767f19372d61af8";

fn get_example(expected_kind: &str) -> String {
    list_examples().into_iter().find(|(kind, _)| *kind == expected_kind).unwrap().1
}

#[test]
fn keeps_line_after_complete_token() {
    let scanner = create_scanner(&[]);
    for token in [create_token(1), get_example("openai-key")] {
        let masked_token = scanner.mask_text(&token);
        for next_line in [
            "done",
            "Finished in 2s",
            "x86_64 linux",
            "K8S_V2=1",
            "AWS_S3_BUCKET",
            "npm2yarn",
            "  iPhone15: ok",
            "9fceb02 Fix the build",
            COMMIT_HASH,
            &create_token(2),
        ] {
            let text = format!("{LONG_LINE} {token}\n{next_line}");
            let expected = text.replace(&token, &masked_token).replace(&create_token(2), MARKER);
            assert_eq!(scanner.mask_text(&text), expected);
        }
    }
}

#[test]
fn masks_token_that_is_wrapped_at_any_offset() {
    let scanner = create_scanner(&[]);
    let token = get_example("github-token");
    for offset in 1..token.len() {
        let (head, tail) = token.split_at(offset);
        for line_break in ["\n", "\r\n", "\n    "] {
            for suffix in ["", " failed", ": denied", "."] {
                let text = format!("{LONG_LINE} {head}{line_break}{tail}{suffix}");
                assert_eq!(scanner.mask_text(&text), format!("{LONG_LINE} {MARKER}{suffix}"));
            }
        }
    }
}

#[test]
fn masks_each_line_of_wrapped_token_in_title_and_later_turns() {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    let token = get_example("github-token");
    let (head, tail) = token.split_at(24);
    let session = laptop.start_session(Claude, "app", &format!("{LONG_LINE} {head}\n{tail} why?"));
    session.append_user_message(&format!("it starts with {head} and ends with {tail}"));
    sync_all(&[&laptop, &desktop]);
    for part in [head, tail] {
        assert!(!test_env.get_remote().contains_text(part), "{part}");
        assert_not_contains(&laptop.run(&["list", "--json"], 0).stdout, part);
    }
}
