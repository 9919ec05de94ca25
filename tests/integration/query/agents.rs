//! The records of every agent parse into one turn format.

use serde_json::{Value, json};

use crate::query::{append_reply, assert_finds, read_turns};
use crate::support::agent::Agent::{Claude, Codex, Copilot, Cursor, Declared, Gemini, Pi};
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::session::Session;
use crate::support::{assert_contains, get_project_file};

#[test]
fn finds_and_shows_session_of_every_agent_on_another_machine() {
    for agent in [Claude, Pi, Codex, Gemini, Cursor, Copilot, Declared] {
        let (_test_env, laptop, desktop) = TestEnvironment::create_pair();
        let (laptop, desktop) = (laptop.with_agent(agent), desktop.with_agent(agent));
        let session = laptop.start_session(agent, "app", "question");
        session.append_record(&json!({ "type": "hologram", "note": "from a later version" }));
        session.append("not JSON\n");
        append_reply(&session, &format!("see {}", laptop.format_path("notes")));
        sync_all(&[&laptop, &desktop]);

        assert_finds(&desktop, &["question", "notes", "--agent", agent.get_name()], &[&session]);
        let expected =
            ["user: question".into(), format!("assistant: see {}", desktop.format_path("notes"))];
        assert_eq!(read_turns(&desktop, &session.id), expected, "{agent:?}");
        // A declaration lists no record types, so only the invalid JSON line is unknown.
        let unknown = if agent == Declared { 1 } else { 2 };
        assert_eq!(
            desktop.run_json(&["show", &session.id], 0)["unknown_records"],
            unknown,
            "{agent:?}"
        );
        assert_eq!(desktop.run_json(&["stats"], 0)["unknown_records"], unknown);
    }
}

#[test]
fn reads_latest_version_of_declared_document_session() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    laptop.configure(
        &std::fs::read_to_string(get_project_file("examples/agents/trajectories.yaml")).unwrap(),
    );
    for reasoning in ["cheaper", "faster"] {
        let run = json!({ "id": "run1", "task": { "description": "Pick a queue" }, "decisions": [{ "reasoning": reasoning }] });
        laptop.write("dev/app/.trajectories/compacted/run.json", format!("{run:#}"));
        laptop.sync();
        assert_eq!(crate::query::list_ids(&laptop, &[reasoning]), ["run1"]);
    }
    assert_eq!(read_turns(&laptop, "run1"), ["user: Pick a queue", "assistant: faster"]);
    assert_finds(&laptop, &["cheaper"], &[]);
}

#[test]
fn reads_lone_surrogates_and_invalid_utf8() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", "first");
    let line = session
        .format_next_line("lone @ and \\ud83d pair 🚀 broken #")
        .replace('@', "\\ud83d")
        .replace('🚀', "\\ud83d\\ude80");
    session.append(
        [&crate::support::files::replace(line.as_bytes(), "#\"", "\0\"")[..], b"\r\n\n"]
            .concat()
            .iter()
            .map(|&b| if b == 0 { 0xff } else { b })
            .collect::<Vec<_>>(),
    );
    assert_eq!(
        read_turns(&laptop, &session.id),
        ["user: first", "user: lone \u{fffd} and \\ud83d pair 🚀 broken \u{fffd}"]
    );
}

/// Builds a message record, applies `change` to it, appends it and returns it.
fn append_modified_message(
    session: &Session,
    role: &str,
    text: &str,
    change: impl FnOnce(&mut Value),
) -> Value {
    let content = json!([{ "type": "text", "text": text }]);
    let mut record =
        session.with_next_context(|context| session.agent.build_message(context, role, content));
    change(&mut record);
    session.append_record(&record);
    record
}

#[test]
fn counts_multi_record_reply_once_across_runs() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let (claude, gemini) =
        (laptop.start_session(Claude, "app", "go"), laptop.start_session(Gemini, "app", "go"));
    for (text, output) in [("one", 5), ("two", 20)] {
        append_modified_message(&claude, "assistant", text, |record| {
            record["message"]["id"] = "msg_1".into();
            record["message"]["model"] = "large".into();
            record["message"]["usage"] = json!({
                "input_tokens": 100, "cache_creation_input_tokens": 7, "cache_read_input_tokens": 900, "output_tokens": output,
            });
        });
        append_modified_message(&gemini, "assistant", "again", |record| {
            record["id"] = "same".into();
            record["tokens"] = json!({ "input": 50, "cached": 30, "output": output });
            record["toolCalls"] = json!([{ "id": "c", "name": "ls", "args": {}, "status": text }]);
        });
        laptop.sync();
        laptop.run(&["stats"], 0);
    }
    let stats = laptop.run_json(&["stats"], 0);
    assert_eq!(
        stats["models"]["large"]["tokens"],
        json!({ "input": 107, "cached": 900, "output": 20 })
    );
    assert_eq!(
        stats["agents"]["gemini"]["tokens"],
        json!({ "input": 20, "cached": 30, "output": 20 })
    );
    assert_eq!(stats["agents"]["gemini"]["tool_calls"], 1);
    assert_contains(
        &laptop.run(&["show", &claude.id], 0).stdout,
        "Tokens: 107 in, 900 cached, 20 out",
    );
    assert_eq!(read_turns(&laptop, &gemini.id), ["user: go", "assistant: again"]);
}

#[test]
fn marks_rewound_turns_as_undone() {
    for agent in [Claude, Pi, Codex, Gemini] {
        let (_test_env, laptop, _) = TestEnvironment::create_pair();
        let laptop = laptop.with_agent(agent);
        let session = laptop.start_session(agent, "app", "start");
        let kept = append_modified_message(&session, "assistant", "fine", |_| {});
        let wrong = append_modified_message(&session, "user", "wrong", |_| {});
        append_reply(&session, "worse");
        match agent {
            Codex => session.append_record(&json!({ "type": "event_msg", "payload": { "type": "thread_rolled_back", "num_turns": 1 } })),
            Gemini => session.append_record(&json!({ "$rewindTo": wrong["id"] })),
            _ => {}
        }
        append_modified_message(&session, "user", "right", |record| {
            record["parentUuid"] = kept["uuid"].clone();
            record["parentId"] = kept["id"].clone();
        });
        let expected = [
            "user: start",
            "assistant: fine",
            "user: wrong (undone)",
            "assistant: worse (undone)",
            "user: right",
        ];
        assert_eq!(read_turns(&laptop, &session.id), expected, "{agent:?}");
    }
}

#[test]
fn separates_agent_injected_text_from_user_prompts() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", "<system-reminder>rules</system-reminder>");
    for text in [
        "<command-name>/clear</command-name>",
        "<div>Why is this blue?</div>",
        "# Plan",
        "<system-reminder>a</system-reminder>\nFix it",
        "<my-button> or <button>",
    ] {
        session.append_user_message(text);
    }
    let expected = [
        "system: <command-name>/clear</command-name>",
        "user: <div>Why is this blue?</div>",
        "user: # Plan",
        "user: Fix it",
        "user: <my-button> or <button>",
    ];
    assert_eq!(read_turns(&laptop, &session.id), expected);
}

/// Replaces `value`, or a random descendant of it, with a value of an unexpected type or range.
fn replace_value(value: &mut Value, rng: &mut fastrand::Rng) {
    let unexpected_values = [
        json!(null),
        json!(-1),
        json!(1e300),
        json!(u64::MAX),
        json!(""),
        json!("é<"),
        json!([[]]),
        json!({}),
    ];
    let mut children = match value {
        Value::Array(items) => Vec::from_iter(items),
        Value::Object(members) => Vec::from_iter(members.values_mut()),
        _ => Vec::new(),
    };
    match children.len() {
        count if count > 0 && rng.u8(..8) > 0 => replace_value(children[rng.usize(..count)], rng),
        _ => *value = unexpected_values[rng.usize(..unexpected_values.len())].clone(),
    }
}

#[test]
fn reads_session_despite_unexpected_field_values() {
    let mut rng = fastrand::Rng::with_seed(11);
    for agent in [Claude, Pi, Codex, Gemini, Cursor, Copilot, Declared] {
        let (_test_env, laptop, _) = TestEnvironment::create_pair();
        let laptop = laptop.with_agent(agent);
        let session = laptop.start_session(agent, "app", "first");
        for number in 0..300 {
            let content = json!([{ "type": "text", "text": "word" }, agent.build_read_call("a"), agent.build_thinking("b", "c")]);
            let mut record = session.with_next_context(|context| {
                agent.build_message(context, ["user", "assistant"][number % 2], content)
            });
            replace_value(&mut record, &mut rng);
            session.append_record(&record);
        }
        session.append_user_message("last");

        let id = &*session.id;
        for command in [
            &["show", id][..],
            &["export", id],
            &["export", id, "--format=html"],
            &["search", "last"],
        ] {
            let output = laptop.run(command, 0);
            assert_contains(&output.stdout, "last");
            assert_eq!(output.stderr, "", "{agent:?}");
        }
        laptop.run(&["convert", id, "--to=pi", "--here"], 0);
    }
}
