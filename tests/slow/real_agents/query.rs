//! Tests that the real agents resume search results and converted sessions, and call the MCP tools.

use serde_json::Value;

use crate::real_agents::sandbox::{Agent, Machine, Sandbox, SharedMount};
use crate::support::assert_contains;

/// Runs chronicle with `--json` in the project.
pub fn run_chronicle(machine: &Sandbox, args: &str) -> Value {
    serde_json::from_str(&machine.run_script(&format!("chronicle {args} --json"))).unwrap()
}

/// Sends a turn to the agent that `chronicle resume` starts, and returns the model request.
fn resume_session(machine: &Sandbox, args: &str) -> String {
    machine.run_script(&format!("/opt/harness/resume.sh {args}"));
    // The Codex TUI also requests a title, and that request is shorter.
    let requests = machine.read_requests().into_iter().map(|request| request.to_string());
    requests.max_by_key(String::len).expect("a request to the model")
}

#[track_caller]
pub fn assert_in_order(mut request: &str, parts: &[&str]) {
    for part in parts {
        assert_contains(request, part);
        request = request.split_once(part).unwrap().1;
    }
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn finds_and_resumes_deleted_session_on_another_machine() {
    for agent in [Agent::Claude, Agent::Pi] {
        let shared_mount = SharedMount::new();
        let laptop = Machine::new(&shared_mount, agent, "laptop", "/Users/alice");
        let desktop = Machine::new(&shared_mount, agent, "desktop", "/home/bob");
        laptop.write("app/log", "quokka\n");
        laptop.send_prompt(&[], "turn:start #sh:cat log");
        laptop.run_script(
            "chronicle run; rm -rf ~/.claude/projects ~/.pi/agent/sessions; chronicle run",
        );
        desktop.run_script("printf '\\nmaterialize: {max_age: 1s}' >>~/.config/chronicle/chronicle.yaml; sleep 1; chronicle run");

        let search_result = run_chronicle(&desktop, "search quokka")["sessions"][0].take();
        assert_eq!(
            [&search_result["hits"][0]["role"], &search_result["machine"]],
            ["tool", "laptop"]
        );
        assert_eq!(search_result["here"], false);
        let id =
            search_result["resume"].as_str().unwrap().strip_prefix("chronicle resume ").unwrap();
        assert_in_order(&resume_session(&desktop, id), &["turn:start", "quokka", "turn:resumed"]);
        assert_eq!(desktop.list_session_ids().len(), 1);

        desktop.run_script("mv ~/app ~/moved; mkdir ~/app");
        let request = resume_session(&desktop, &format!("{id} ~/moved"));
        assert_in_order(&request, &["turn:start", "quokka", "turn:resumed", "turn:resumed"]);
        assert_contains(&request, "/home/bob/moved");
    }
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn resumes_converted_sessions_with_earlier_turns() {
    let shared_mount = SharedMount::new();
    let machine = Machine::new(&shared_mount, Agent::Claude, "laptop", "/Users/alice");
    let get_latest_id = || run_chronicle(&machine, "list")[0]["id"].as_str().unwrap().to_owned();
    machine.write("app/log", "quokka\n");
    machine.send_prompt(&[], "turn:start #sh:cat log");
    let claude = get_latest_id();
    machine.run_script(
        "codex exec --skip-git-repo-check 'turn:start [run: cat log] [say: Finished in Codex]'",
    );
    let codex = get_latest_id();

    for (id, target) in [(&claude, "codex"), (&codex, "claude"), (&claude, "pi"), (&codex, "pi")] {
        let conversion = run_chronicle(&machine, &format!("convert {id} --to {target}"));
        let id = conversion["id"].as_str().unwrap();
        assert_in_order(
            &resume_session(&machine, id),
            &["turn:start", "call_000000", "quokka", "Finished in", "turn:resumed"],
        );
        assert_contains(&machine.run_script(&format!("chronicle show {id}")), "turn:resumed");
    }
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn serves_every_mcp_tool_to_codex() {
    let shared_mount = SharedMount::new();
    let machine = Machine::new(&shared_mount, Agent::Claude, "laptop", "/Users/alice");
    machine.send_prompt(&[], "We chose the quokka queue");
    let id = machine.list_session_ids().pop_first().unwrap();
    let calls = [
        ("search", r#"{"query":"quokka"}"#.to_owned(), "highlights"),
        ("recent", "{}".to_owned(), "We chose"),
        ("session", format!(r#"{{"id":"{id}"}}"#), "ack: We chose"),
        ("context", format!(r#"{{"hit":"{id}"}}"#), "meanwhile"),
        ("stats", "{}".to_owned(), "tool_calls"),
    ];
    let script = String::from_iter(
        calls.iter().map(|(tool, input, _)| format!(" [call: mcp__chronicle.{tool} {input}]")),
    );
    machine.run_script(&format!(
        "chronicle run; codex mcp add chronicle -- chronicle mcp; codex exec --skip-git-repo-check 'Look{script}'"
    ));

    let request = machine.read_last_request();
    let outputs = request["input"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|item| item["type"] == "function_call_output");
    let outputs = Vec::from_iter(outputs.map(|output| output["output"].to_string()));
    assert_eq!(outputs.len(), calls.len());
    for (output, (.., expected)) in outputs.iter().zip(calls) {
        assert_contains(output, expected);
    }
}
