//! `show`, `context`, `recent` and `stats`.

use serde_json::json;

use crate::query::{append_reply, append_tool_call, run_search};
use crate::support::agent::Agent::{Claude, Pi};
use crate::support::environment::{DAY, TestEnvironment, sync_all};
use crate::support::pair::collect_field;
use crate::support::{assert_contains, assert_not_contains};

#[test]
fn show_includes_latest_turn_and_truncates_only_tool_output() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", "Count");
    session.append_reply(json!([{ "type": "thinking", "thinking": "pondering" }]));
    append_tool_call(
        &session,
        "Bash",
        json!({ "command": "seq 9" }),
        "1\n2\n3\n4\n5\n6\n7\n8\nnine",
    );
    append_reply(&session, "Done.");

    let stdout = laptop.run(&["show", &session.id[..4].to_uppercase()], 0).stdout;
    assert_contains(&stdout, "\n▸ Bash seq 9\n  │ 1\n");
    assert_contains(&stdout, "  │ 6\n  │ … 3 more lines\nDone.\n");
    assert_not_contains(&stdout, "pondering");
    let full_stdout = laptop.run(&["show", &session.id, "--full"], 0).stdout;
    for part in ["pondering", "command: seq 9", "nine"] {
        assert_contains(&full_stdout, part);
    }
    assert_contains(&laptop.run(&["show", "zz"], 2).stderr, "no session's id starts with `zz`");
}

#[test]
fn context_shows_surrounding_turns_and_concurrent_prompts() {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    test_env.set_clock(2 * DAY);
    desktop.start_session(Pi, "web", "long before");
    test_env.set_clock(DAY);
    let session = laptop.start_session(Claude, "app", "turn0");
    for number in 1..40 {
        session.append_user_message(&format!("turn{number}"));
        for _ in 0..5 {
            session.append_exit_records();
        }
    }
    desktop.start_session(Pi, "web", "at that time");
    sync_all(&[&laptop, &desktop]);

    let get_context = |word: &str| {
        let results = run_search(&desktop, &[&format!("\"{word}\"")]);
        let context = desktop
            .run_json(&["context", results[0]["hits"][0]["hit"].as_str().unwrap(), "--turns=2"], 0);
        assert_eq!(
            collect_field(context["meanwhile"].as_array().unwrap(), "text"),
            ["at that time"]
        );
        let texts = context["turns"]
            .as_array()
            .unwrap()
            .iter()
            .map(|turn| turn["parts"][0]["text"].clone());
        json!([context["position"], Vec::from_iter(texts)])
    };
    assert_eq!(
        get_context("turn20"),
        json!([2, ["turn18", "turn19", "turn20", "turn21", "turn22"]])
    );
    assert_eq!(get_context("turn1"), json!([1, ["turn0", "turn1", "turn2", "turn3"]]));
    assert_eq!(get_context("turn39"), json!([2, ["turn37", "turn38", "turn39"]]));
    assert_contains(&desktop.run(&["context", &session.id], 0).stdout, "▌ turn39\n\nMeanwhile");
    assert_contains(
        &desktop.run(&["context", &format!("{}:0", session.id)], 2).stderr,
        "search again",
    );
}

#[test]
fn recent_and_stats_include_every_machine() {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    test_env.set_clock(70 * DAY);
    let session = laptop.start_session(Claude, "app", "one");
    append_tool_call(&session, "Bash", json!({}), "output");
    test_env.set_clock(DAY);
    desktop.start_session(Pi, "web", "two");
    session.append_user_message("three");
    sync_all(&[&laptop, &desktop]);

    let recent = desktop.run_json(&["recent", "--limit=2"], 0);
    assert_eq!(collect_field(recent.as_array().unwrap(), "text"), ["three", "two"]);
    assert_contains(&desktop.run(&["recent"], 0).stdout, "claude · ~/app · laptop  three\n");

    let stats = desktop.run_json(&["stats"], 0);
    let get_counts = |group: &serde_json::Value| {
        json!([group["sessions"], group["prompts"], group["tool_calls"]])
    };
    assert_eq!(get_counts(&stats["total"]), json!([2, 3, 1]));
    assert_eq!(get_counts(&stats["machines"]["laptop"]), json!([1, 2, 1]));
    assert_eq!(get_counts(&stats["projects"][desktop.format_path("web")]), json!([1, 1, 0]));
    let months = Vec::from_iter(stats["months"].as_object().unwrap().values().map(get_counts));
    assert_eq!(months, [json!([1, 1, 1]), json!([2, 2, 0])]);
    assert_contains(&desktop.run(&["stats"], 0).stdout, "······█ ");
}
