//! The responses of the MCP server. `tests/slow/real_agents` uses Codex as the client.

use serde_json::{Value, json};

use crate::query::{append_tool_call, create_token};
use crate::support::agent::Agent::Claude;
use crate::support::environment::TestEnvironment;
use crate::support::files::write;
use crate::support::mcp::Client;
use crate::support::pair::collect_field;
use crate::support::{assert_contains, assert_not_contains};

#[test]
fn exposes_read_only_tools_and_paginates_long_session() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", "turn 0");
    for number in 1..60 {
        session.append_user_message(&format!("turn {number} {}", "é ".repeat(700)));
    }
    let output = String::from_iter((0..3000).map(|number| format!("row{number} é\n")));
    append_tool_call(&session, "Bash", json!({}), &output);
    for _ in 0..3 {
        laptop.start_session(Claude, "app", "turn");
    }
    laptop.sync();
    let (before, mut client) = (laptop.take_snapshot(), Client::new(&laptop));

    let tools = client.send_request("tools/list", json!({}))["tools"].take();
    assert_eq!(
        collect_field(tools.as_array().unwrap(), "name"),
        ["context", "recent", "search", "session", "stats"]
    );
    assert!(
        tools
            .as_array()
            .unwrap()
            .iter()
            .all(|tool| tool["annotations"]["readOnlyHint"] == true
                && tool["description"].is_string())
    );

    let (mut next, mut turn_numbers) = (json!(session.id), Vec::new());
    while !next.is_null() {
        let mut page = client.call_tool("session", json!({ "id": next }));
        turn_numbers.extend(
            collect_field(page["turns"].as_array().unwrap(), "text")
                .iter()
                .map(|text| text.split(' ').nth(1).unwrap().to_owned()),
        );
        next = page["next"].take();
    }
    assert_eq!(turn_numbers[..60], Vec::from_iter((0..60).map(|number| number.to_string())));
    assert_eq!(turn_numbers.len(), 62);

    let hit =
        client.call_tool("search", json!({ "query": "row2999", "roles": ["tool"] }))["sessions"][0]
            ["hits"][0]["hit"]
            .take();
    let (mut offset, mut full_text) = (json!(0), String::new());
    while !offset.is_null() {
        let mut turn = client
            .call_tool("context", json!({ "hit": hit, "turns": 99, "offset": offset }))["turns"][5]
            .take();
        full_text += turn["text"].as_str().unwrap();
        offset = turn["more_from_offset"].take();
    }
    assert_eq!(full_text, output);

    let page = client.call_tool("search", json!({ "query": "turn", "limit": 3 }));
    assert_eq!([&page["total"], &page["next_offset"]], [4, 3]);
    let last_page = client.call_tool("search", json!({ "query": "turn", "offset": 3 }));
    assert_eq!(
        (last_page["sessions"].as_array().unwrap().len(), &last_page["next_offset"]),
        (1, &Value::Null)
    );
    assert_eq!(client.call_tool("recent", json!({ "limit": 999 }))["next_offset"], 50);
    assert_eq!(client.call_tool("stats", json!({ "agent": "claude" }))["total"]["prompts"], 63);
    assert_contains(
        client.call_tool("session", json!({ "id": "zz" })).as_str().unwrap(),
        "no session's id",
    );
    laptop.take_snapshot().assert_unchanged_since(&before);
}

#[test]
fn masks_secrets_and_applies_exclude_changes_immediately() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let public = laptop.start_session(Claude, "app", &format!("deploy with {}", create_token()));
    public.append_user_message("DB_PASSWORD=a1B2Zq7vHk2m");
    public.append_user_message("deploy rejects a1B2Zq7vHk2m");
    let private = laptop.start_session(Claude, "clients/acme", "deploy the merger");
    write(&private.get_memory_path("MEMORY.md"), "deploy the merger");
    laptop.sync();
    let mut client = Client::new(&laptop);
    assert_eq!(client.call_tool("search", json!({ "query": "deploy" }))["total"], 3);

    laptop.configure("exclude: ['~/clients/**']");
    let calls = [
        ("search", json!({ "query": "deploy" })),
        ("search", json!({ "query": "" })),
        ("recent", json!({})),
        ("session", json!({ "id": public.id })),
        ("context", json!({ "hit": public.id })),
        ("stats", json!({})),
    ];
    for (tool, arguments) in calls {
        let reply = client.call_tool(tool, arguments).to_string();
        assert_contains(&reply, &laptop.format_path("app"));
        for text in ["a1B2", "merger", "acme", &private.id[..8]] {
            assert_not_contains(&reply, text);
        }
    }
    for query in ["merger", "a1B2a1", "deploy ghp_a1B2"] {
        assert_eq!(client.call_tool("search", json!({ "query": query, "offset": 1 }))["total"], 0);
    }
    for (tool, key) in [("session", "id"), ("context", "hit")] {
        assert_contains(
            client.call_tool(tool, json!({ key: private.id })).as_str().unwrap(),
            "no session's id",
        );
    }
    assert_eq!(crate::query::run_search(&laptop, &["merger"]).len(), 2);
}

#[test]
fn hides_excluded_sessions_when_started_without_variables() {
    let variable_sets: [&[(&str, &str)]; 3] = [
        &[("CHRONICLE_MANIFEST", "dotfiles/chronicle/chronicle.yaml")],
        &[("XDG_CONFIG_HOME", "dotfiles")],
        &[("XDG_CONFIG_HOME", "dotfiles"), ("XDG_DATA_HOME", "data"), ("XDG_STATE_HOME", "state")],
    ];
    for variables in variable_sets {
        let without_variables =
            TestEnvironment::new().create_blank_machine("laptop", "Users/alice");
        let mut laptop = without_variables.clone();
        for (name, path) in variables {
            laptop = laptop.with_variable(name, without_variables.resolve_path(path));
        }
        let manifest = r"{ exclude: ['~/clients/**'], secrets: { patterns: ['ACME-\d+'] } }";
        laptop.write("dotfiles/chronicle/chronicle.yaml", manifest);
        laptop.start_session(Claude, "app", "deploy ACME-17");
        laptop.start_session(Claude, "clients/acme", "deploy the merger");
        laptop.sync();
        without_variables.sync();

        let reply =
            Client::new(&without_variables).call_tool("search", json!({ "query": "deploy" }));
        assert_eq!(reply["total"], 1, "{reply}");
        assert_not_contains(&reply.to_string(), "merger");
        assert_not_contains(&reply.to_string(), "ACME-17");
    }
}
