//! Tests that the real OpenCode resumes sessions that were started in another home.

use crate::real_agents::sandbox::{Sandbox, SharedMount};

/// Sends `prompt` and returns the names of the user turns in the model request.
fn run_turn(machine: &Sandbox, options: &str, prompt: &str) -> Vec<String> {
    machine.run_script(&format!("opencode run {options} 'turn:{prompt}'"));
    let request = machine.read_last_request();
    let user_messages =
        request["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "user");
    let names = user_messages.map(|message| {
        let text = message["content"].to_string();
        text.split_once("turn:").unwrap().1.chars().take_while(char::is_ascii_lowercase).collect()
    });
    names.collect()
}

/// Returns the session ids that OpenCode lists for the project.
fn list_sessions(machine: &Sandbox) -> Vec<String> {
    let list = machine.run_script("opencode session list --format json");
    let sessions: Vec<serde_json::Value> = serde_json::from_str(&list).unwrap();
    sessions.iter().map(|session| session["id"].as_str().unwrap().to_owned()).collect()
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn resumes_both_branches_in_another_home() {
    let shared_mount = SharedMount::new();
    let laptop = Sandbox::new(&shared_mount, "laptop", "/Users/alice");
    let desktop = Sandbox::new(&shared_mount, "desktop", "/home/bob");
    let sync = || [&laptop, &desktop, &laptop].map(|machine| machine.run_script("chronicle run"));

    run_turn(&laptop, "", "start [run: pwd]");
    sync();
    assert_eq!(run_turn(&desktop, "--continue", "right"), ["start", "right"]);
    let request_text = desktop.read_last_request().to_string();
    assert!(
        request_text.contains(r#""/home/bob/app\n""#) && !request_text.contains(laptop.home),
        "{request_text}"
    );
    run_turn(&laptop, "--continue", "left");
    sync();

    let (forks, original_ids): (Vec<_>, Vec<_>) =
        list_sessions(&desktop).into_iter().partition(|id| id.contains('-'));
    assert_eq!([forks.len(), original_ids.len()], [1, 1]);
    let fork_turns = run_turn(&desktop, &format!("--session {}", forks[0]), "visited");
    assert_eq!(fork_turns, ["start", "left", "visited"]);
    desktop.run_script("rm -r ~/.local/{share,state}/chronicle; chronicle run");
    sync();
    let converged_tip = shared_mount.get_remote_tip();
    sync();
    assert_eq!(shared_mount.get_remote_tip(), converged_tip);
    let original_turns = run_turn(&laptop, &format!("--session {}", original_ids[0]), "back");
    assert_eq!(original_turns, ["start", "left", "visited", "back"]);
    assert_eq!(list_sessions(&laptop).len(), 2);
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn syncs_turn_through_plugin() {
    let shared_mount = SharedMount::new();
    // All sandbox processes exit with the script, so the script waits for the push.
    Sandbox::new(&shared_mount, "laptop", "/Users/alice").run_script(
        "chronicle hooks install; opencode run turn:hooked
         for _ in $(seq 600); do [ -e /mnt/sessions.git/refs/heads/main ] || sleep 0.1; done",
    );
    assert!(shared_mount.remote_contains("turn:hooked"));
}
