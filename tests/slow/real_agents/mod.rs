//! Tests that the real agents resume sessions across two home directories.
//!
//! Requires x86-64 Linux and root. `tests/run` runs these commands:
//!
//! ```sh
//! .ci/install-agents target/agents
//! CHRONICLE_TEST_AGENTS=target/agents cargo test --test slow real_agents:: -- --ignored
//! ```

mod clones;
mod codex;
mod containers;
mod gemini;
mod opencode;
mod query;
mod sandbox;
mod script_runner;
mod triggers;

use sandbox::{Agent, Machine, SharedMount};
use serde_json::Value;

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn resumes_both_claude_code_branches_in_another_home() {
    assert_resumes_both_branches(Agent::Claude);
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn resumes_both_pi_branches_in_another_home() {
    assert_resumes_both_branches(Agent::Pi);
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn resumes_redacted_claude_code_session() {
    assert_resumes_redacted_session(Agent::Claude);
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn resumes_redacted_pi_session() {
    assert_resumes_redacted_session(Agent::Pi);
}

fn assert_resumes_redacted_session(agent: Agent) {
    let shared_mount = SharedMount::new();
    let laptop = Machine::new(&shared_mount, agent, "laptop", "/Users/alice");
    let desktop = Machine::new(&shared_mount, agent, "desktop", "/home/bob");
    let sync = || {
        for machine in [&laptop, &desktop, &laptop] {
            machine.sync();
        }
    };
    // The mock script repeats the token in signed thinking, a tool call and the tool result.
    let token = format!("ghp_{}", "a1B2".repeat(9));

    let started = laptop.send_prompt(&[], &format!("turn:start {token} #do:secret"));
    assert!(list_thinking_blocks(&started)[0].to_string().contains(&token));
    sync();
    let id = laptop.list_session_ids().pop_first().unwrap();
    let resumed = desktop.send_prompt(&["--resume", &id], "turn:moved");
    assert_eq!(list_turn_names(&resumed), ["start", "moved"]);
    assert!(list_thinking_blocks(&resumed).is_empty(), "{resumed}");
    let request_text = resumed.to_string();
    assert!(
        !request_text.contains(&token) && request_text.contains(r"found:\n[REDACTED:github-token]"),
        "{request_text}"
    );

    sync();
    let laptop_request = laptop.send_prompt(&["--resume", &id], "turn:back");
    assert_eq!(list_turn_names(&laptop_request), ["start", "moved", "back"]);
    assert_eq!(list_thinking_blocks(&laptop_request), list_thinking_blocks(&started));
    sync();
    assert_eq!([laptop.list_session_ids().len(), desktop.list_session_ids().len()], [1, 1]);
}

fn assert_resumes_both_branches(agent: Agent) {
    let shared_mount = SharedMount::new();
    let laptop = Machine::new(&shared_mount, agent, "laptop", "/Users/alice");
    let desktop = Machine::new(&shared_mount, agent, "desktop", "/home/bob");
    let sync = || {
        for machine in [&laptop, &desktop, &laptop] {
            machine.sync();
        }
    };

    // The copy has the desktop's paths, and its signed thinking is unchanged.
    let started = laptop.send_prompt(&[], "turn:start #do:tools");
    sync();
    let id = laptop.list_session_ids().pop_first().unwrap();
    let resume = ["--resume", &id];
    let resumed = desktop.send_prompt(&resume, "turn:moved");
    assert_eq!(list_turn_names(&resumed), ["start", "moved"]);
    assert!(!list_thinking_blocks(&started).is_empty());
    assert_eq!(list_thinking_blocks(&resumed), list_thinking_blocks(&started));
    let mut unsigned = resumed.to_string();
    for block in list_thinking_blocks(&resumed) {
        unsigned = unsigned.replace(&block.to_string(), "");
    }
    assert!(unsigned.contains("root=/home/bob/app"), "{unsigned}");
    // The mock script also writes the path of a sibling of the home, which must not be mapped.
    assert!(unsigned.contains("/Users/alice2/x"), "{unsigned}");
    assert!(!unsigned.replace("/Users/alice2", "").contains("/Users/alice"), "{unsigned}");

    // The laptop's file is fast-forwarded. Then both machines append concurrently.
    sync();
    assert_eq!(
        list_turn_names(&laptop.send_prompt(&["--continue"], "turn:left")),
        ["start", "moved", "left"]
    );
    assert_eq!(
        list_turn_names(&desktop.send_prompt(&resume, "turn:right")),
        ["start", "moved", "right"]
    );
    sync();

    // Each machine receives the other branch as a second session, and can resume it.
    let [right, left] = [&laptop, &desktop].map(|machine| {
        let forks: Vec<_> =
            machine.list_session_ids().into_iter().filter(|other| *other != id).collect();
        let [fork] = forks.try_into().expect("one fork");
        fork
    });
    let request = laptop.send_prompt(&["--resume", &right], "turn:visited");
    assert_eq!(list_turn_names(&request), ["start", "moved", "right", "visited"]);
    let request = desktop.send_prompt(&["--resume", &left], "turn:visited");
    assert_eq!(list_turn_names(&request), ["start", "moved", "left", "visited"]);

    // The turns in the forks sync back to the original sessions.
    sync();
    let request = laptop.send_prompt(&resume, "turn:back");
    assert_eq!(list_turn_names(&request), ["start", "moved", "left", "visited", "back"]);
    let request = desktop.send_prompt(&resume, "turn:back");
    assert_eq!(list_turn_names(&request), ["start", "moved", "right", "visited", "back"]);

    sync();
    let converged_tip = shared_mount.get_remote_tip();
    sync();
    assert_eq!(shared_mount.get_remote_tip(), converged_tip);
    assert_eq!([laptop.list_session_ids().len(), desktop.list_session_ids().len()], [2, 2]);
}

/// Returns the names of the user turns in `request`.
fn list_turn_names(request: &Value) -> Vec<&str> {
    let texts = list_blocks(request).filter_map(|block| block.as_str().or(block["text"].as_str()));
    texts.filter_map(|text| text.strip_prefix("turn:")?.split_whitespace().next()).collect()
}

fn list_thinking_blocks(request: &Value) -> Vec<&Value> {
    let is_thinking =
        |block: &&Value| block["type"] == "thinking" || block["type"] == "redacted_thinking";
    list_blocks(request).filter(is_thinking).collect()
}

/// Returns the content blocks in `request`. A message's content is an array or a single string.
fn list_blocks(request: &Value) -> impl Iterator<Item = &Value> {
    request["messages"].as_array().unwrap().iter().flat_map(|message| match &message["content"] {
        Value::Array(blocks) => blocks.as_slice(),
        text => std::slice::from_ref(text),
    })
}
