//! Tests the redaction of tool results whose command prints a credential.

use serde_json::json;

use crate::support::secrets::build_tool_records;
use chronicle::format::{Header, Stream};
use chronicle::secrets::RuleMatches;

use crate::secrets::create_scanner;

const PRINTED_SECRET: &str = "k3J4h5G6f7D8s9A0q1W2e3R4";

#[test]
fn masks_only_the_result_of_a_command_that_prints_a_credential() {
    let scanner = create_scanner(&[]);
    let unrelated =
        build_tool_records("git rev-parse HEAD", "call_9xQ2", "9fceb02d0ae598e95dc970b74767f193");
    for (command, kind) in [
        ("echo $GITHUB_TOKEN", "assigned-secret"),
        ("source .env && echo \"${API_KEY}\"", "assigned-secret"),
        ("gcloud auth print-access-token", "assigned-secret"),
        ("cat token.txt", "assigned-secret"),
        ("set -a\nsource .env\necho $TOKEN", "assigned-secret"),
        ("# load\nexport $(cat .env | xargs); echo $TOKEN", "assigned-secret"),
        ("echo $TOKEN\n", "assigned-secret"),
        ("echo $TOKEN;", "assigned-secret"),
        ("sudo -u app cat /run/secrets/api_token", "assigned-secret"),
        ("GH_HOST=x.com gh auth token", "assigned-secret"),
        ("docker exec -it app printenv API_TOKEN", "assigned-secret"),
        ("kubectl exec api -- printenv API_TOKEN", "assigned-secret"),
        ("bash -c \"echo $TOKEN\"", "assigned-secret"),
        ("sh -c 'echo \"$TOKEN\"' | cat", "assigned-secret"),
        ("echo \"${TOKEN:-unset}\"", "assigned-secret"),
        ("echo $TOKEN | tr -d '\\n'", "assigned-secret"),
        ("gh auth token | head -n 1 | tee out.txt", "assigned-secret"),
        ("echo $TOKEN | tail -1", "assigned-secret"),
        ("echo $TOKEN | base64 -w0", "assigned-secret"),
        ("cat token.txt; echo", "assigned-secret"),
        ("printenv DB_PASSWORD", "password"),
        ("pass show x", "password"),
        ("security find-generic-password -s app -w", "password"),
    ] {
        let records = build_tool_records(command, "call_7kZ4", &format!("{PRINTED_SECRET}\n"));
        for ((call, result), (other_call, other_result)) in records.iter().zip(&unrelated) {
            let text = format!("{call}\n{other_call}\n{other_result}\n{result}\n");
            let expected = text.replace(PRINTED_SECRET, &format!("[REDACTED:{kind}]"));
            assert_eq!(scanner.mask_text(&text), expected);
            assert_eq!(scanner.mask_text(&expected), expected);
        }
    }
}

#[test]
fn masks_further_copies_of_a_tool_result_as_repeats() {
    let scanner = create_scanner(&[]);
    let (call, result) = build_tool_records("gh auth token", "call_7kZ4", PRINTED_SECRET).remove(0);
    let copy = json!({ "toolUseResult": { "stdout": PRINTED_SECRET } });
    let text = format!("{call}\n{result}\n{copy}\n");
    let stream = Stream { file: "{id}.jsonl".into(), ..Stream::default() };
    let header = Header { kind: "claude".into(), stream, ..Header::default() };

    let values = scanner.find_values(&header, text.as_bytes(), &RuleMatches::default()).unwrap();
    let masked = scanner.with_known_values(&values).mask_text(&text);
    assert!(!masked.contains(PRINTED_SECRET), "{masked}");
}

#[test]
fn keeps_tool_results_without_credential() {
    let scanner = create_scanner(&[]);
    for (command, output) in [
        ("echo $GITHUB_TOKEN", ""),
        ("echo $GITHUB_TOKEN", "undefined\n"),
        ("cat token.txt", "cat: token.txt: No such file or directory"),
        ("echo $GITHUB_TOKEN | md5", PRINTED_SECRET),
        ("echo $BUILD_ID", PRINTED_SECRET),
        ("git rev-parse HEAD; echo $API_TOKEN", PRINTED_SECRET),
        ("git rev-parse HEAD\ncd app\necho $API_TOKEN", PRINTED_SECRET),
        ("echo $API_TOKEN; git rev-parse HEAD", PRINTED_SECRET),
        ("echo $API_TOKEN; echo $BUILD_ID", PRINTED_SECRET),
        ("bash -c \"echo $API_TOKEN\" | md5", PRINTED_SECRET),
        ("echo ${API_TOKEN:-unset}", "unset\n"),
        ("echo $TOKEN", "0x6B175474E89094C44Da98b954EedeAC495271d0F\n"),
        ("cat token.txt", "k3J4h5G6f7D8s9A0\nsecond line\n"),
        ("pass show work2024", "work2024\n└── mail\n"),
    ] {
        for (call, result) in build_tool_records(command, "call_7kZ4", output) {
            let text = format!("{call}\n{result}\n");
            assert_eq!(scanner.mask_text(&text), text);
        }
    }
}

#[test]
fn masks_only_first_line_of_password_store_entry() {
    let scanner = create_scanner(&[]);
    let entry = format!("{PRINTED_SECRET}\nlogin: bob\nurl: mail.internal\n");
    for (call, result) in build_tool_records("pass show mail", "call_7kZ4", &entry) {
        let text = format!("{call}\n{result}\n");
        assert_eq!(scanner.mask_text(&text), text.replace(PRINTED_SECRET, "[REDACTED:password]"));
    }
}

#[test]
fn masks_output_of_bash_input_that_prints_credential() {
    let scanner = create_scanner(&[]);
    let build_records = |commands: &[&str]| {
        let mut text = String::new();
        for command in commands {
            let input = json!({ "content": format!("<bash-input>{command}</bash-input>") });
            text += &format!("{input}\n");
        }
        let stdout =
            format!("<bash-stdout>{PRINTED_SECRET}</bash-stdout><bash-stderr></bash-stderr>");
        format!("{text}{}\n", json!({ "content": stdout }))
    };
    for command in ["gh auth token", " cd app && echo $TOKEN | head -1"] {
        let text = build_records(&[command]);
        assert_eq!(
            scanner.mask_text(&text),
            text.replace(PRINTED_SECRET, "[REDACTED:assigned-secret]")
        );
    }
    for commands in [&["gh auth token", "echo $BUILD_ID"][..], &["uuidgen; echo $TOKEN"]] {
        let text = build_records(commands);
        assert_eq!(scanner.mask_text(&text), text);
    }
}
