//! Tests the built-in rules on plain text.

use std::collections::BTreeSet;

use chronicle::secrets::list_examples;

use crate::secrets::{MARKER, create_key_lines, create_scanner, create_token};
use crate::support::{assert_contains, assert_not_contains};

#[test]
fn each_rule_finds_its_example_once() {
    let scanner = create_scanner(&[]);
    for (kind, example) in list_examples() {
        let text = format!("see {example} here");
        let masked = scanner.mask_text(&text);
        assert_contains(&masked, &format!("[REDACTED:{kind}]"));
        assert!(masked.starts_with("see ") && masked.ends_with(" here"), "{masked}");
        assert_eq!(masked.matches("[REDACTED").count(), 1, "{masked}");
        assert_eq!(scanner.mask_text(&masked), masked);
    }
    assert!(BTreeSet::from_iter(list_examples().into_iter().map(|(kind, _)| kind)).len() > 30);
}

#[test]
fn finds_assigned_value_in_each_syntax() {
    for (before, secret, after) in [
        ("password=", "hunter22", ""),
        ("export PGPASSWORD=", "correcthorse", " && psql"),
        ("  password: ", "Tr0ub4dor&3", "\n"),
        ("{\"password\": \"", "open sesame 42", "\"}"),
        ("'db_pass' => '", "s3cr3t!x", "',"),
        ("Server=db;Pwd=", "Xy7!kq92", ";Database=app"),
        ("?access_token=", "9f8e7d6c5b4a3f2e", "&page=2"),
        ("SECRET_KEY = '", "k3j4h5g6f7d8s9a0", "'"),
        ("redis://:", "p@ss9word", "@cache:6379"),
    ] {
        let text = [before, secret, after].concat();
        let masked = create_scanner(&[]).mask_text(&text);
        let marker = masked.strip_prefix(before).and_then(|rest| rest.strip_suffix(after));
        assert!(
            marker.is_some_and(|marker| marker.starts_with("[REDACTED:") && marker.ends_with(']')),
            "{masked}"
        );
    }
}

#[test]
fn keeps_placeholders_and_code_unchanged() {
    for text in [
        "password=$DB_PASSWORD",
        "PASSWORD=${PASSWORD}",
        "password: <your password>",
        "password = os.environ['DB_PASSWORD']",
        "let password = read_password(&tty)?;",
        "password: Option<String>,",
        "password: string;",
        "self.password = password",
        "password: config.db.password,",
        "if password == confirmation2 {",
        "PASSWORD=changeme",
        "\"password\": \"Enter it again\"",
        "api_key = \"YOUR_API_KEY_12345\"",
        "PASSWORD=********",
        "token = base64.b64encode(raw)",
        "secret: ${{ secrets.NPM_TOKEN }}",
        "max_token: 200000",
        "Authorization: Bearer $TOKEN",
        "a Bearer authentication-scheme",
        "https://host:8080/a@b",
        "postgres://user:password@localhost/db",
        "task-0123456789abcdef0123456789abcdef",
        "AKIAIOSFODNN7EXAMPLE",
        "passwd: /etc/passwd",
        "token: Ed25519PrivateKeyToken",
        "if pem.starts_with(\"-----BEGIN PRIVATE KEY-----\") { parse(pem) }",
    ] {
        assert_eq!(create_scanner(&[]).mask_text(text), text);
    }
}

#[test]
fn finds_token_with_colour_codes_and_preceding_word() {
    let token = create_token(1);
    let (start, end) = token.split_at(4);
    let coloured = format!("x\x1b[01;31m\x1b[K{start}\x1b[m\x1b[K{end}\x1b[0m.");
    assert_eq!(
        create_scanner(&[]).mask_text(&coloured),
        format!("x\x1b[01;31m\x1b[K{MARKER}\x1b[0m.")
    );
}

#[test]
fn finds_private_key_at_any_split_index_with_any_line_prefix() {
    for prefix in ["", "    12\t", "+", "deploy/keys/id_rsa:3:", "# "] {
        let lines: Vec<_> =
            create_key_lines().iter().map(|line| format!("{prefix}{line}\n")).collect();
        for split_index in 0..lines.len() {
            let [first, second] =
                [&lines[..split_index], &lines[split_index..]].map(<[String]>::concat);
            let masked =
                [create_scanner(&[]).mask_text(&first), create_scanner(&[]).mask_text(&second)]
                    .concat();
            for line in &create_key_lines()[1..4] {
                assert_not_contains(&masked, line);
            }
        }
    }
}

#[test]
fn ignores_match_inside_base64_data() {
    let data = "Zm9v".repeat(60);
    let text = format!("data:image/png;base64,{data}/AKIA{}/{data}", "Q7".repeat(8));
    assert_eq!(create_scanner(&[]).mask_text(&text), text);
}
