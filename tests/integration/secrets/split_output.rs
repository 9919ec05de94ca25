//! A command that prints a credential, whose call and result are archived by different runs.

use serde_json::json;

use crate::support::agent::Agent::Claude;
use crate::support::assert_not_contains;
use crate::support::machine::STATE;
use crate::support::pair::Pair;

const TOKEN: &str = "q7Rv2LmX9pTz4KcW8nYb3HdF6sJg1AeU";

/// Syncs the call, calls `between_runs`, and then appends the result.
fn create_pair_with_split_call(manifest: &str, between_runs: impl Fn(&Pair)) -> Pair {
    let pair = Pair::create_unsynced(Claude);
    pair.laptop.configure(manifest);
    let input = json!({ "command": "echo $API_TOKEN" });
    pair.original
        .append_reply(json!([{ "type": "tool_use", "id": "t1", "name": "Bash", "input": input }]));
    pair.original.append_reply(json!([{ "type": "text", "text": "word ".repeat(10_000) }]));
    pair.laptop.sync();
    between_runs(&pair);
    let mut record: serde_json::Value =
        serde_json::from_str(&pair.original.format_next_line("")).unwrap();
    record["message"]["content"] =
        json!([{ "type": "tool_result", "tool_use_id": "t1", "content": TOKEN }]);
    pair.original.append_record(&record);
    pair
}

#[test]
fn redacts_output_that_a_later_run_archives() {
    let interruptions: [fn(&Pair); 4] = [
        |pair| {
            for _ in 0..10 {
                pair.original.append_reply(json!([{ "type": "text", "text": "still waiting" }]));
                pair.laptop.sync();
            }
        },
        |pair| drop(pair.laptop.run(&["search", "first"], 0)),
        |pair| pair.laptop.remove_directory(STATE),
        |pair| {
            pair.original.append_record(&json!({ "type": "last-prompt", "lastPrompt": "first" }));
            pair.laptop.sync();
        },
    ];
    for interruption in interruptions {
        let pair = create_pair_with_split_call("", interruption);
        pair.sync_laptop_to_desktop();
        assert!(!pair.test_env.get_remote().contains_text(TOKEN));
        assert!(pair.copy.read_text().contains("[REDACTED:"));
        assert_eq!(pair.laptop.run_json(&["search", TOKEN], 0)["total"], 0);
        assert_not_contains(&pair.laptop.run(&["export", &pair.original.id], 0).stdout, TOKEN);
        assert_eq!(pair.laptop.run_json(&["secrets"], 0)[0]["kind"], "repeated-secret");
        pair.assert_idempotent();
    }
}

#[test]
fn blocks_output_that_a_later_run_archives() {
    let pair = create_pair_with_split_call("secrets: { action: block }", |_| {});
    pair.laptop.run(&["run"], 3);
    assert!(!pair.test_env.get_remote().contains_text(TOKEN));
}
