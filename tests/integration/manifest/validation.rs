//! The reporting of manifest validation errors.

use serde_json::{Value, json};

use crate::manifest::create_machine_with_manifest;
use crate::support::assert_contains;

#[test]
fn reports_all_errors_with_source_spans() {
    let machine = create_machine_with_manifest(
        "\u{feff}# é\r\nremotes:\r\n  origin:\r\n    ulr: host:x\r\ntokens: { A: $UNSET }\r\n\
         canonicalization: { level: txt }\r\n",
    );
    let report = machine.get_validation_error();
    assert_contains(&report, "chronicle.yaml:4:5]");
    assert_contains(&report, " 4 │     ulr: host:x\n   ·     ───\n");
    assert_contains(&report, "did you mean `url`?");
    assert_contains(&report, "the variable `UNSET` is not set");
    assert_contains(&report, "did you mean `text`?");

    let json_report: Value =
        serde_json::from_str(&machine.run(&["validate", "--json"], 2).stdout).unwrap();
    let problems = json_report["problems"].as_array().unwrap().iter();
    let positions: Vec<_> =
        problems.map(|problem| json!([problem["line"], problem["column"]])).collect();
    assert_eq!(json!(positions), json!([[4, 5], [5, 14], [6, 28]]));
    assert_eq!(json_report["valid"], false);
}

#[test]
fn reports_each_error_with_message_and_span() {
    for (manifest, expected) in [
        ("remote: {}", "did you mean `remotes`?"),
        ("Exclude:", "did you mean `exclude`?"),
        ("colour: red", "use one of: version, machine, remotes"),
        ("version: 2", "upgrade chronicle"),
        ("machine: 7", "put quotes around it"),
        ("machine: ' a '", "is not a valid name for a machine"),
        ("exclude: [“~/clients”]", "in straight quotes"),
        ("exclude:\n  - ~/a, ~/b", "its own list item"),
        ("machine: a/b", "is not a valid name for a machine"),
        ("machine: a\nmachine: b", "duplicate"),
        ("machine: a\n---\nmachine: b", "remove the `---`"),
        ("remotes: [origin]", "{ NAME: { url: ... } }"),
        ("remotes: { origin: }", "has no `url`"),
        ("remotes: { a/b: { url: /x } }", "is not a valid name for a remote"),
        ("remotes: { a.lock: { url: /x } }", "is not a valid name for a remote"),
        ("remotes: { a: { url: /x, branch: a..b } }", "is not a valid name for a branch"),
        ("remotes: { a: { url: /x, ssh_command: '' } }", "the command is empty"),
        ("remotes: { a: { url: sessions.git } }", "neither a URL nor an absolute path"),
        ("remotes: { a: { url: '-oOption=x:y' } }", "neither a URL nor an absolute path"),
        ("remotes: { a: { url: 'htps://host/x' } }", "did you mean `https`?"),
        ("remotes: { a: { url: /x, include: [./a] } }", "would match no project"),
        ("remotes: { a: { url: /x, include: ['!~/a'] } }", "only `!` patterns"),
        ("remotes: { a: { url: /x, exclude: a } }", "must be a list"),
        ("remotes: { a: { url: /x, encryption: true } }", "needs the top-level"),
        ("remotes: { a: { url: /x, encryption: {} } }", "has no `recipients`"),
        (
            "remotes: { a: { url: /x, encryption: { recipient: [] } } }",
            "did you mean `recipients`?",
        ),
        ("projects: { roots: [src] }", "not an absolute path"),
        ("machines: { other: { projects: { roots: [src] } } }", "not an absolute path"),
        ("materialize: { projects: ['!a'] }", "only `!` patterns"),
        ("agents: { cluade: { enabled: false } }", "did you mean `claude`?"),
        ("agents: { work: { kind: claude } }", "needs `kind` and `root`"),
        ("agents: { work: { kind: claud, root: /x } }", "did you mean `claude`?"),
        ("agents: { Work: { kind: pi, root: /x } }", "is not a valid name for an agent"),
        ("agents: { pi: { kind: claude } }", "cannot have another kind"),
        ("agents: { pi: false }", "{ enabled: ... }"),
        (
            "agents: { a: { kind: pi, root: /x }, pi: { root: /x/ } }",
            "already used by the agent `a`",
        ),
        ("tokens: { SYNC_HOME: /x }", "reserved for built-in tokens"),
        ("tokens: { my-code: /x }", "is not a valid name for a token"),
        ("tokens: { A: code }", "not an absolute path"),
        ("tokens: { A: /x/.. }", "cannot have the path `/`"),
        ("tokens: { A: ~ }", "a lone `~` needs quotes"),
        ("canonicalization: { level: 4 }", "use one of: paths, fields, text, 1, 2, 3"),
        ("exclude: ~/clients", "must be a list"),
        ("exclude: [./clients]", "would match no project"),
        ("exclude: ['~bob/clients']", "would match no project"),
        ("exclude: ['']", "would match no project"),
        ("exclude: [$UNSET/x]", "`UNSET` is not set"),
        ("exclude:\n  - **/secret", "put quotes around"),
        ("exclude:\n  - !public", "put quotes around"),
        ("materialize: { max_age: 90 }", "write it like `90d`"),
        ("materialize: { max_age: soon }", "is not a duration"),
        ("materialize: { max_per_project: -1 }", "out of range"),
        ("machines: { other: { machine: x } }", "unknown key `machine`"),
        ("machines: { other: { tokens: { A: code } } }", "not an absolute path"),
        ("machines: { a: {}, A: {} }", "has two entries"),
    ] {
        let report = create_machine_with_manifest(manifest).get_validation_error();
        assert_contains(&report, expected);
        assert_contains(&report, "·");
        assert_eq!(report.matches("help:").count(), 1, "{report}");
    }
}

#[test]
fn reports_no_break_space() {
    let report =
        create_machine_with_manifest("version:\u{a0}1\nmachine: a\n").get_validation_error();
    assert_contains(&report, "(no-break space)");
    assert_contains(&report, "chronicle.yaml:1:9]");
}

#[test]
fn rejects_password_in_url_without_printing_it() {
    for url in [
        "https://me:hunter2@host/x",
        "https://me:a/b@$hunter2@host/x",
        "https://ghp_hunter2@host/x",
        "me:hunter2@host:x",
        "$REMOTE",
    ] {
        let machine =
            create_machine_with_manifest(format!("remotes:\n  a:\n    url: {url}\n    brnch: x\n"))
                .with_variable("REMOTE", "https://me:hunter2@host/x");
        let init = machine.run(&["init", "--manifest", "new.yaml", "--remote", url], 2).stderr;
        for report in
            [machine.get_validation_error(), machine.run(&["validate", "--json"], 2).stdout, init]
        {
            assert_contains(&report, "token_file");
            assert!(!report.contains("hunter2"), "{report}");
        }
        assert!(!machine.resolve_path("new.yaml").exists());
    }
    for url in ["https://me@host/x", "ssh://git@host:2222/x", "https://host:8443/@me/x"] {
        let machine = create_machine_with_manifest(format!("remotes: {{ a: {{ url: '{url}' }} }}"));
        assert_eq!(machine.load_config()["remotes"][0]["url"], url);
    }
}

#[test]
fn escapes_control_characters_in_output() {
    let machine = create_machine_with_manifest("\"\\e[2J\": 1\n");
    machine.write("raw.yaml", "machine: \x1b[2J\n");
    for text in [
        machine.get_validation_error(),
        machine.run(&["validate", "--manifest", "raw.yaml"], 2).stderr,
        machine.run(&["init", "--manifest", "\x1b[2J.yaml"], 0).stdout,
        machine.run(&["init", "--manifest", "\x1b[2J.yaml"], 1).stderr,
    ] {
        assert_contains(&text, "[2J");
        assert!(!text.contains('\x1b'), "{text:?}");
    }
}

#[test]
fn reports_exceeded_limits() {
    let mut bomb = "a0: &a0 [x, x, x, x, x, x, x, x]\n".to_owned();
    for level in 1..10 {
        bomb += &format!("a{level}: &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(8));
    }
    for (manifest, expected) in [
        ("# padding\n".repeat(30_000), "larger than 256 KiB"),
        (format!("exclude: {}{}", "[".repeat(20), "]".repeat(20)), "16 levels"),
        (format!("exclude: [&a x, {}]", "*a, ".repeat(1001)), "1000 aliases"),
        (bomb, "exceeds a limit"),
        (format!("{{{} colour: 1 }}", " ".repeat(100_000)), "(line 1, column 100003)"),
    ] {
        assert_contains(&create_machine_with_manifest(manifest).get_validation_error(), expected);
    }
    assert_contains(
        &create_machine_with_manifest(b"machine: caf\xe9").get_validation_error(),
        "save it as UTF-8",
    );
}
