//! Query matching, ranking and output.

use serde_json::json;

use crate::query::{append_reply, append_tool_call, assert_finds, list_ids, run_search};
use crate::support::agent::Agent::{Claude, Pi};
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::files::write;
use crate::support::{assert_contains, assert_not_contains};

#[test]
fn finds_tool_output_on_another_machine_after_transcript_is_deleted() {
    let (_test_env, laptop, desktop) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", "Why does the deploy fail?");
    let output =
        format!("\x1b[31mhandshake\x1b[0m refused in {}", laptop.format_path("app/tls.rs"));
    append_tool_call(&session, "Bash", json!({ "command": "deploy" }), &output);
    laptop.sync();
    session.delete();
    desktop.configure("materialize: { max_age: 1s }");
    sync_all(&[&laptop, &desktop]);

    let [result] = run_search(&desktop, &["handshake"]).try_into().unwrap();
    let fields = ["id", "machine", "project", "here", "resume"].map(|key| result[key].clone());
    let resume = format!("chronicle resume {:.8}", session.id);
    assert_eq!(
        json!(fields),
        json!([session.id, "laptop", desktop.format_path("app"), false, resume])
    );
    let hit = &result["hits"][0];
    assert_eq!(
        hit["snippet"],
        format!("handshake refused in {}", desktop.format_path("app/tls.rs"))
    );
    assert_eq!(
        [&hit["role"], &hit["highlights"]],
        [&json!("tool"), &json!([{ "start": 0, "end": 9 }])]
    );
    let stdout = desktop.run(&["search", "handshake"], 0).stdout;
    assert_contains(
        &stdout,
        "Why does the deploy fail?\nclaude · ~/app · laptop · 23 hours ago · archived\n",
    );
    assert_contains(&stdout, &resume);
}

#[test]
fn searches_text_of_every_role() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", "apple");
    session.append_reply(
        json!([{ "type": "thinking", "thinking": "banana" }, { "type": "text", "text": "cherry" }]),
    );
    append_tool_call(&session, "Bash", json!({ "command": "damson" }), "elder");
    session.append_record(&json!({ "type": "custom-title", "customTitle": "fig" }));
    write(
        &session.get_sidecar_path("subagents/agent-1.jsonl"),
        session.format_next_line("grape") + "\n",
    );
    write(
        &session.get_sidecar_path("tool-results/long.txt"),
        "filler\n".repeat(5000) + "huckleberry",
    );
    write(&session.get_memory_path("MEMORY.md"), "- kiwi");
    laptop.sync();

    let roles = [
        ("apple", "user"),
        ("banana", "assistant"),
        ("cherry", "assistant"),
        ("damson", "tool"),
        ("elder", "tool"),
        ("fig", "title"),
        ("grape", "subagent"),
        ("huckleberry", "tool"),
        ("kiwi", "memory"),
    ];
    for (word, role) in roles {
        let [result] = run_search(&laptop, &[word, "--role", role]).try_into().expect(word);
        assert_eq!(
            [&result["here"], &result["project"]],
            [&json!(true), &json!(laptop.format_path("app"))]
        );
        assert_eq!(result["id"] == session.id, role != "memory");
        let hit = result["hits"][0]["hit"].as_str().unwrap();
        assert_contains(&laptop.run(&["context", hit], 0).stdout, word);
        assert_finds(&laptop, &[word, "--role", "system"], &[]);
    }
}

#[test]
fn matches_code_phrases_cjk_and_natural_language_queries() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let texts = [
        "Open src/Foo-Bar.rs and rename snake_case_name",
        "The bar of the foo, in case of a snake. It is written in C, as rs says",
        "Port it to C++ or C#",
        "error[E0499]: cannot borrow `*self` as mutable more than once (line 12) -- \"twice\"",
        "数据库连接超时了，请检查TLS证书",
        "データベースの接続がタイムアウトしました",
        "Die Straße zum Cafe\u{301}, commit 4f2a9c1d0b7e",
        "git push --no-verify",
    ];
    let [file, prose, languages, error, chinese, japanese, german, flag] =
        texts.map(|text| laptop.start_session(Pi, "app", text));
    laptop.sync();

    let cases = [
        ("foo-bar.rs", vec![&file]),
        ("SNAKE_CASE", vec![&file]),
        ("snake case", vec![&file, &prose]),
        ("\"snake case\"", vec![&file]),
        ("“case of a snake”", vec![&prose]),
        ("\"snake case", vec![&file, &prose]),
        ("c++", vec![&languages]),
        ("C#", vec![&languages]),
        (texts[3], vec![&error]),
        ("连接超时", vec![&chinese]),
        ("tls证书", vec![&chinese]),
        ("超连", vec![]),
        ("タイムアウト", vec![&japanese]),
        ("STRASSE café", vec![&german]),
        ("4f2a9c1", vec![&german]),
        ("--no-verify", vec![&flag]),
        ("where did I rename that snake?", vec![&file]),
        ("when did I open and rename that snake, some time in autumn?", vec![&file]),
        ("snake zebra", vec![]),
    ];
    for (query, expected) in cases {
        assert_finds(&laptop, &[query], &expected);
    }
    for query in [
        "\"",
        "*",
        "(",
        "a AND OR NOT zebra:",
        "\\",
        "'; DROP TABLE sessions; --",
        "🚀",
        &"x".repeat(100_000),
    ] {
        assert_finds(&laptop, &[query], &[]);
    }

    let with_new_ids =
        format!("{} pid 101 202 303 404 505 606 707 808 909", texts[3].replace("12", "987"));
    let [result] = run_search(&laptop, &[&with_new_ids]).try_into().unwrap();
    assert_eq!([&result["partial"], &result["id"]], [&json!(true), &json!(error.id)]);
}

#[test]
fn ranks_exact_phrase_above_same_turn_above_different_turns() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let exact = laptop.start_session(Claude, "app", "we get connection refused from it");
    let same_turn = laptop.start_session(Claude, "app", "it refused to open a connection");
    let different_turns = laptop.start_session(Claude, "app", "can you please open a connection");
    append_reply(&different_turns, "the other side has just refused");
    laptop.start_session(Claude, "app", "connection connection connection");
    laptop.sync();

    assert_eq!(
        list_ids(&laptop, &["connection", "refused"]),
        [exact.id.clone(), same_turn.id, different_turns.id]
    );
    assert_eq!(list_ids(&laptop, &["connection refused", "--limit", "1"]), [exact.id]);
    assert_contains(
        &laptop.run(&["search", "connection", "--limit=1"], 0).stdout,
        "1 of 4 sessions",
    );
}

#[test]
fn finds_each_branch_of_divergence_by_its_own_terms() {
    let (_test_env, laptop, desktop) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", "shared");
    sync_all(&[&laptop, &desktop]);
    session.append_user_message("left");
    laptop.sync();
    assert_finds(&laptop, &["left"], &[&session]);
    session.locate_on(&desktop).append_user_message("right");
    sync_all(&[&desktop, &laptop]);

    assert_finds(&laptop, &["shared"], &[&session]);
    assert_finds(&laptop, &["left"], &[&session]);
    assert_finds(&laptop, &["right"], &[&session.find_fork()]);
    assert_finds(&desktop, &["left"], &[&session.locate_on(&desktop).find_fork()]);
    assert_eq!(laptop.run_json(&["stats"], 0)["total"]["prompts"], 3);
    assert_eq!(
        crate::query::read_turns(&laptop, &session.find_fork().id),
        ["user: shared", "user: right"]
    );
}

#[test]
fn escapes_control_sequences_in_all_output() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let malicious_text = "marker \x1b]0;title\x07 \u{9b}2J \x1b[2J \x1bc\r";
    let session = laptop.start_session(Claude, "a\x1b[2Jpp", malicious_text);
    append_tool_call(
        &session,
        malicious_text,
        json!({ malicious_text: malicious_text }),
        malicious_text,
    );
    laptop.sync();

    let id = &*session.id;
    let commands: [&[&str]; 10] = [
        &["search", "marker"],
        &["search", "marker", "--json"],
        &["recent"],
        &["show", id, "--full"],
        &["show", id, "--json"],
        &["context", id],
        &["export", id],
        &["export", id, "--format=html"],
        &["export", id, "--format=json"],
        &["stats"],
    ];
    for command in commands {
        let stdout = laptop.run(command, 0).stdout;
        assert_contains(&stdout, if command == ["stats"] { "pp" } else { "marker" });
        for control in ["\x1b", "\x07", "\u{9b}", "\r"] {
            assert_not_contains(&stdout, control);
        }
    }
}
