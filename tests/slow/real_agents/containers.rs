//! Tests that the last turn reaches a slow remote although the sandbox exits with the agent, which
//! kills every background process, as the end of a container does.

use std::fs;

use serde_json::Value;

use crate::real_agents::sandbox::{Agent, Machine, Sandbox, SharedMount};
use crate::support::files::read_text;
use crate::support::get_project_file;

const HOME: &str = "/home/vscode";

/// The reply of the mock model to the prompt `turn:last` in Claude Code and Pi.
const LAST_REPLY: &str = "ack: turn:last";

/// Returns a mount whose remote takes longer than any agent waits for a hook by default.
fn create_slow_remote() -> SharedMount {
    let shared_mount = SharedMount::new();
    shared_mount.delay_pushes(5);
    shared_mount
}

/// Installs the hook in a fresh home, with `options`, and returns whether a turn of `agent` is on
/// the remote after the sandbox has exited.
fn is_last_turn_sent(agent: Agent, options: &[&str]) -> bool {
    let shared_mount = create_slow_remote();
    let container = Machine::new(&shared_mount, agent, "container", HOME);
    let install = ["env", &format!("HOME={HOME}"), "/mnt/chronicle", "hooks", "install"];
    container.run(&[&install[..], &["--agent", agent.name()], options].concat());
    container.send_prompt(&[], "turn:last");
    shared_mount.remote_contains(LAST_REPLY)
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn last_turn_of_claude_code_is_sent_only_with_wait() {
    assert!(is_last_turn_sent(Agent::Claude, &["--wait"]));
    assert!(!is_last_turn_sent(Agent::Claude, &[]));
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn last_turn_of_interactive_claude_code_is_sent() {
    let shared_mount = create_slow_remote();
    let container = Sandbox::new(&shared_mount, "container", HOME);
    container.run(&["/opt/harness/quit.sh", "claude", HOME, "wait"]);
    assert!(shared_mount.remote_contains(LAST_REPLY));
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn last_turn_of_pi_is_sent() {
    assert!(is_last_turn_sent(Agent::Pi, &["--wait"]));
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn last_turns_of_gemini_and_opencode_are_sent() {
    for (agent, command) in [("gemini", "gemini -p"), ("opencode", "opencode run")] {
        let shared_mount = create_slow_remote();
        Sandbox::new(&shared_mount, "container", HOME).run_script(&format!(
            "chronicle hooks install --wait --agent {agent}; {command} turn:last"
        ));
        assert!(shared_mount.remote_contains("Done: turn:last"), "{agent}");
    }
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn dev_container_recipe_carries_session_to_next_container() {
    let shared_mount = create_slow_remote();
    let first = create_dev_container(&shared_mount);
    first.send_prompt(&[], "turn:last");
    drop(first);

    let second = create_dev_container(&shared_mount);
    let id = second.list_session_ids().pop_first().unwrap();
    let request = second.send_prompt(&["--resume", &id], "turn:next");
    assert!(request.to_string().contains(LAST_REPLY), "{request}");
    assert!(shared_mount.remote_contains("ack: turn:next"));
}

/// Runs the `postCreateCommand` of the example in a fresh sandbox, with its `containerEnv`.
fn create_dev_container(shared_mount: &SharedMount) -> Machine<'_> {
    let read_example =
        |name: &str| read_text(&get_project_file("examples/devcontainer").join(name));
    let container = Machine::new(shared_mount, Agent::Claude, "unused", HOME);
    fs::remove_dir_all(container.get_path(".config")).unwrap();
    let manifest = read_example("chronicle.yaml")
        .replace("git@github.com:me/container-sessions.git", "/mnt/sessions.git");
    container.write("app/.devcontainer/chronicle.yaml", &manifest);

    let workspace = format!("{HOME}/app");
    let text = read_example("devcontainer.json").replace("${containerWorkspaceFolder}", &workspace);
    let recipe: Value = serde_json::from_str(&text).unwrap();
    let variables = recipe["containerEnv"].as_object().unwrap().iter();
    let variables: Vec<String> = variables
        .map(|(name, value)| format!("{name}={}", value.as_str().unwrap()))
        .chain([format!("HOME={HOME}"), "PATH=/mnt:/usr/bin".to_owned()])
        .collect();
    let mut command = vec!["env", "-C", &workspace];
    command.extend(variables.iter().map(String::as_str));
    command.extend(["sh", "-c", recipe["postCreateCommand"].as_str().unwrap()]);
    container.run(&command);
    container
}
