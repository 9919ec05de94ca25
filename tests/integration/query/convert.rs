//! The content that `convert` preserves. `tests/slow/real_agents` resumes the converted sessions.

use serde_json::{Value, json};

use crate::query::{append_reply, append_tool_call, read_turns};
use crate::support::agent::Agent::{Claude, Codex, Gemini};
use crate::support::assert_contains;
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::machine::Machine;

fn run_convert(machine: &Machine, id: &str, to: &str) -> (String, Value) {
    let mut report = machine.run_json(&["convert", id, "--to", to], 0);
    (report["id"].as_str().unwrap().to_owned(), report["left_out"].take())
}

#[test]
fn preserves_conversation_through_every_agent_and_syncs_result() {
    let (_test_env, laptop, desktop) = TestEnvironment::create_pair();
    let (laptop, desktop) = (laptop.with_agent(Codex), desktop.with_agent(Codex));
    let session = laptop.start_session(Claude, "app", "Fix it");
    session.append_reply(json!([{ "type": "thinking", "thinking": "hm", "signature": "c2ln" }]));
    append_tool_call(&session, "mcp.shell", json!({ "command": "make" }), "built");
    append_reply(&session, "Fixed.");
    let image =
        json!({ "type": "image", "source": { "media_type": "image/png", "data": "iVBORw0KGgo=" } });
    session.append_record(&session.with_next_context(|context| {
        Claude.build_message(context, "user", json!([{ "type": "text", "text": "See" }, image]))
    }));
    session.append_reply(
        json!([{ "type": "tool_use", "id": "cut", "name": "Read", "input": "bare" }]),
    );
    let original = session.read_bytes();

    let expected = [
        "user: Fix it",
        "assistant: mcp_shell",
        "tool: built",
        "assistant: Fixed.",
        "user: See",
        "assistant: Read",
        "tool: No result was recorded.",
    ];
    let mut id = session.id.clone();
    for (agent, thinking) in [("codex", 1), ("Pi", 0), ("claude", 0)] {
        let omitted_counts;
        (id, omitted_counts) = run_convert(&laptop, &id, agent);
        assert_eq!(read_turns(&laptop, &id), expected, "{agent}");
        assert_eq!(
            [&omitted_counts["thinking"], &omitted_counts["unknown_records"]],
            [thinking, 0]
        );
    }
    assert_eq!(session.read_bytes(), original);
    sync_all(&[&laptop, &desktop]);
    let received = desktop.run_json(&["show", &id], 0);
    assert_eq!(
        [&received["project"], &received["here"]],
        [&json!(desktop.format_path("app")), &json!(true)]
    );
    assert_eq!(received["turns"][4]["parts"][1]["data"], "iVBORw0KGgo=");
    assert_eq!(received["turns"][5]["parts"][0]["input"], json!({ "input": "bare" }));
}

#[test]
fn starts_compacted_session_at_summary_and_reports_omitted_turns() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", "Long ago");
    append_reply(&session, &"Yes. ".repeat(30_000));
    session.append_user_message("Lately");
    let mut summary: Value = serde_json::from_str(&session.format_next_line("We agreed")).unwrap();
    summary["isCompactSummary"] = true.into();
    session.append_record(&summary);
    session.append_user_message("Now");

    let stdout = laptop.run(&["convert", &session.id, "--to=pi"], 0).stdout;
    assert_contains(&stdout, "2 turns before the last compaction");
    let messages = read_turns(&laptop, stdout.split_whitespace().last().unwrap());
    assert_eq!(
        messages,
        [
            "user: Lately",
            "user: This is a summary of our conversation so far.\n\nWe agreed",
            "user: Now"
        ]
    );
}

#[test]
fn rejects_conversion_that_would_publish_excluded_session() {
    let (test_env, laptop, _) = TestEnvironment::create_pair();
    laptop.configure("exclude: ['~/clients/**']");
    let session = laptop.start_session(Gemini, "clients/acme", "confidential");
    assert_contains(
        &laptop.run(&["convert", &session.id, "--to=pi", "--here"], 2).stderr,
        "`exclude` matches",
    );
    assert_contains(
        &laptop.run(&["convert", &session.id, "--to=gemini"], 2).stderr,
        "claude, codex, pi",
    );
    run_convert(&laptop, &session.id, "pi");
    laptop.start_session(Claude, "app", "public");
    laptop.sync();
    assert!(
        test_env.get_remote().contains_text("public")
            && !test_env.get_remote().contains_text("confidential")
    );
}

#[test]
fn rejects_conversion_of_fork_of_excluded_session() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let laptop = laptop.with_agent(Codex);
    laptop.configure("exclude: ['~/clients/**']");
    let parent = laptop.start_session(Codex, "clients/acme", "confidential");
    let fork = laptop.start_session(Codex, "app", "public");
    let base = json!({ "thread_id": parent.id, "end_ordinal_exclusive": 2, "end_byte_offset": parent.read_bytes().len() });
    std::fs::write(
        &fork.path,
        fork.read_text().replace(r#""cwd""#, &format!(r#""history_base":{base},"cwd""#)),
    )
    .unwrap();

    assert_eq!(read_turns(&laptop, &fork.id), ["user: confidential", "user: public"]);
    assert_contains(&laptop.run(&["convert", &fork.id, "--to=pi"], 2).stderr, "`exclude` matches");
}

#[test]
fn prints_resume_command() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", "Fix it");
    let stdout = laptop.run(&["convert", &session.id, "--to=pi"], 0).stdout;
    assert_contains(&stdout, "Resume with: chronicle resume ");
}
