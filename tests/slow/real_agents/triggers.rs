//! Tests that hooks and the watcher push a turn of a real agent. `--nocapture` prints the latency.

use crate::real_agents::list_turn_names;
use crate::real_agents::sandbox::{Agent, Machine, Sandbox, SharedMount};
use crate::support::files::read_text;
use crate::support::get_project_file;

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn pushes_last_turn_on_claude_code_exit() {
    assert_pushes_turn(Agent::Claude, "hooks");
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn pushes_last_turn_on_pi_exit() {
    assert_pushes_turn(Agent::Pi, "hooks");
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn watch_pushes_turn_while_claude_code_is_open() {
    assert_pushes_turn(Agent::Claude, "watch");
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn watch_pushes_turn_while_pi_is_open() {
    assert_pushes_turn(Agent::Pi, "watch");
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn claude_code_runs_plugin_symlinked_by_nix_module() {
    let shared_mount = SharedMount::new();
    let laptop = Sandbox::new(&shared_mount, "laptop", "/home/me");
    let hooks = read_text(&get_project_file("tests/nix/expected/linux/claude-hooks.json"));
    laptop.write("store/hooks/hooks.json", &hooks);
    laptop.write("store/.claude-plugin/plugin.json", r#"{"name":"chronicle-hooks"}"#);
    laptop.run_script(
        "mkdir -p ~/.claude/skills ~/.nix-profile/bin
        ln -s ~/store ~/.claude/skills/chronicle-hooks; ln -s /mnt/chronicle ~/.nix-profile/bin
        node /opt/harness/drive.mjs claude --home ~ --cwd ~/app --prompt turn:hooked
        for _ in $(seq 600); do [ -e /mnt/sessions.git/refs/heads/main ] || sleep 0.1; done",
    );
    assert!(shared_mount.remote_contains("turn:hooked"));
}

fn assert_pushes_turn(agent: Agent, trigger: &str) {
    let shared_mount = SharedMount::new();
    let laptop = Machine::new(&shared_mount, agent, "laptop", "/Users/alice");
    let desktop = Machine::new(&shared_mount, agent, "desktop", "/home/bob");
    let latency = laptop
        .measure_sync_latency(trigger, || shared_mount.remote_contains(r#""role":"assistant""#));
    println!("{} with {trigger}: on the remote after {latency:.2?}", agent.name());

    desktop.sync();
    let id = desktop.list_session_ids().pop_first().unwrap();
    assert_eq!(
        list_turn_names(&desktop.send_prompt(&["--resume", &id], "turn:next")),
        ["last", "next"]
    );
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn doctor_agrees_with_codex_on_trust_of_hook() {
    let shared_mount = SharedMount::new();
    let output = Sandbox::new(&shared_mount, "laptop", "/Users/alice").run_script(
        r#"mkdir ~/.codex/sessions
        check() { chronicle doctor --json | jq -r '.[] | select(.detail | test("hooks.json")).grade'; }
        query() { python3 -B /opt/harness/codex_rpc.py hooks/list '{}' | jq -r ".data[0].hooks[0] | $1"; }
        cp ~/.codex/config.toml ~/original.toml
        for options in '' --wait; do
            chronicle hooks install --quiet --agent codex $options
            echo $(check) $(query .trustStatus)
            trust=$(query '"hooks.state.\(.key | tojson).trusted_hash = \(.currentHash | tojson)"')
            { cat ~/original.toml; echo "$trust"; } >~/.codex/config.toml
            echo $(check) $(query .trustStatus)
        done"#,
    );
    assert_eq!(output, "warning untrusted\nok trusted\nwarning modified\nok trusted\n");
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn opencode_loads_plugin_from_fallback_directory() {
    let shared_mount = SharedMount::new();
    Sandbox::new(&shared_mount, "laptop", "/Users/alice").run_script(
        "chronicle hooks install --agent opencode --wait
        mkdir ~/.opencode; mv ~/.config/opencode/plugins ~/.opencode
        opencode run turn:hooked",
    );
    assert!(shared_mount.remote_contains("turn:hooked"));
}
