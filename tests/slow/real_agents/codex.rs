//! Tests that the real Codex lists and resumes sessions that were started in another home.

use serde_json::{Value, json};

use crate::real_agents::sandbox::{Sandbox, SharedMount};

const SPAWN: &str =
    r#"[call: collaboration.spawn_agent {"task_name":"checker","message":"check"}]"#;
const FOLLOW_UP: &str =
    r#"[call: collaboration.followup_task {"target":"/root/checker","message":"again"}]"#;
const WAIT: &str = "[call: collaboration.wait_agent {}]";

/// Runs `codex exec` with `args` and returns the thread id.
fn run_codex_exec(machine: &Sandbox, args: &str) -> String {
    let events = machine.run_script(&format!("codex exec --skip-git-repo-check --json {args}"));
    let started: Value = serde_json::from_str(events.lines().next().unwrap()).unwrap();
    started["thread_id"].as_str().unwrap().to_owned()
}

fn call_method(machine: &Sandbox, calls: &[(&str, Value)]) -> Value {
    let calls: Vec<_> = calls.iter().map(|(name, params)| format!("{name} '{params}'")).collect();
    let script = format!("python3 /opt/harness/codex_rpc.py {}", calls.join(" "));
    serde_json::from_str(&machine.run_script(&script)).unwrap()
}

/// Returns `field` of each thread that the picker lists for the project, newest first.
fn list_picker_field(machine: &Sandbox, field: &str) -> Vec<String> {
    let params = json!({
        "useStateDbOnly": true, "sourceKinds": ["exec"], "modelProviders": [],
        "cwd": format!("{}/app", machine.home), "sortKey": "updated_at",
    });
    let threads = call_method(machine, &[("thread/list", params)])["data"].take();
    let get_field = |thread: &Value| thread[field].as_str().unwrap_or_default().to_owned();
    threads.as_array().unwrap().iter().map(get_field).collect()
}

/// Sends the turn `name` to `thread`, and returns the names of the user turns in the model request.
fn resume_session(machine: &Sandbox, thread: &str, name: &str) -> String {
    run_codex_exec(machine, &format!("resume {thread} turn:{name}"));
    format_turns(&machine.read_last_request())
}

fn format_turns(request: &Value) -> String {
    let user_messages =
        request["input"].as_array().unwrap().iter().filter(|item| item["role"] == "user");
    let names = user_messages.filter_map(|item| {
        item["content"][0]["text"].as_str()?.strip_prefix("turn:")?.split_whitespace().next()
    });
    names.collect::<Vec<_>>().join(" ")
}

/// Returns two sandboxes. Codex has already run on the desktop, so it does not index new files
/// there automatically.
fn create_pair<'a>(shared_mount: &'a SharedMount, home: &'a str) -> [Sandbox<'a>; 2] {
    let desktop = Sandbox::new(shared_mount, "desktop", "/home/robert.tables");
    assert!(list_picker_field(&desktop, "id").is_empty());
    [Sandbox::new(shared_mount, "laptop", home), desktop]
}

fn sync(machines: &[&Sandbox]) {
    for machine in machines {
        let stdout = machine.run_script("chronicle run");
        assert!(!stdout.contains("waiting"), "{stdout}");
    }
}

fn assert_converges(shared_mount: &SharedMount, [laptop, desktop]: [&Sandbox; 2]) {
    sync(&[laptop, desktop, laptop]);
    let converged_tip = shared_mount.get_remote_tip();
    for machine in [desktop, laptop] {
        machine.run_script("chronicle run && chronicle verify");
    }
    assert_eq!(shared_mount.get_remote_tip(), converged_tip);
}

fn revert_last_turn(machine: &Sandbox, thread: &str) {
    let thread_params = json!({ "threadId": thread });
    let last =
        call_method(machine, &[("thread/turns/list", thread_params.clone())])["data"][0]["id"]
            .take();
    let revert = json!({ "threadId": thread, "beforeTurnId": last });
    call_method(machine, &[("thread/resume", thread_params), ("thread/revert", revert)]);
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn lists_session_by_name_and_resumes_latest_after_append() {
    let shared_mount = SharedMount::new();
    let [laptop, desktop] = &create_pair(&shared_mount, "/Users/alice");
    let set_name = |name, id| {
        call_method(laptop, &[("thread/name/set", json!({"threadId": id, "name": name}))])
    };
    let id = run_codex_exec(laptop, "'turn:start [run: pwd]'");
    set_name("First", &id);
    let local_id = run_codex_exec(desktop, "turn:own");
    sync(&[laptop, desktop]);
    assert_eq!(list_picker_field(desktop, "id"), [&*local_id, &id]);
    assert_eq!(list_picker_field(desktop, "name"), ["", "First"]);

    resume_session(laptop, &id, "more");
    set_name("Second", &id);
    sync(&[laptop, desktop]);
    assert_eq!(list_picker_field(desktop, "name"), ["Second", ""]);
    assert_eq!(resume_session(desktop, "--last", "moved"), "start more moved");
    let request_text = desktop.read_last_request().to_string();
    assert!(
        request_text.contains(r"/home/robert.tables/app\n") && !request_text.contains(laptop.home),
        "{request_text}"
    );
    assert_converges(&shared_mount, [laptop, desktop]);
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn resumes_nested_fork_with_inherited_turns() {
    let shared_mount = SharedMount::new();
    let [laptop, desktop] = &create_pair(&shared_mount, "/Users/alice");
    let first = run_codex_exec(laptop, "'turn:one [run: pwd]'");
    let second = run_codex_exec(laptop, &format!("fork {first} turn:two"));
    let third = run_codex_exec(laptop, &format!("fork {second} turn:three"));
    resume_session(laptop, &first, "later");
    resume_session(laptop, &second, "later");
    laptop.run_script(&format!("codex archive {first}"));
    sync(&[laptop, desktop]);
    assert_eq!(list_picker_field(desktop, "id"), [&*second, &third]);
    assert_eq!(resume_session(desktop, &third, "moved"), "one two three moved");
    desktop.run_script(&format!("codex unarchive {first}"));
    assert_eq!(resume_session(desktop, &first, "woken"), "one later woken");

    // Syncing to the laptop's shorter home path decreases the byte offsets.
    let fourth = run_codex_exec(desktop, &format!("fork {third} turn:four"));
    resume_session(desktop, &third, "later");
    sync(&[desktop, laptop]);
    assert_eq!(resume_session(laptop, &fourth, "back"), "one two three moved four back");
    assert_converges(&shared_mount, [laptop, desktop]);
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn resumes_subagent_whose_agent_path_matches_home_path() {
    let shared_mount = SharedMount::new();
    let [laptop, desktop] = &create_pair(&shared_mount, "/root");
    let id = run_codex_exec(laptop, &format!("-m gpt-6-sol 'turn:start {SPAWN} {WAIT}'"));
    sync(&[laptop, desktop]);
    assert_eq!(list_picker_field(desktop, "id"), [&*id]);

    run_codex_exec(desktop, &format!("-m gpt-6-sol resume {id} 'turn:moved {FOLLOW_UP} {WAIT}'"));
    assert_eq!(format_turns(&desktop.read_last_request()), "start moved");
    let requests: Vec<_> = desktop.read_requests().iter().map(Value::to_string).collect();
    let is_subagent_request = |request_text: &&String| {
        request_text.matches(r#""recipient":"/root/checker""#).count() == 2
    };
    assert!(requests.iter().any(|request_text| is_subagent_request(&request_text)), "{requests:?}");
    for request_text in requests {
        assert!(!request_text.contains("/root/app"), "{request_text}");
        for suffix in ["/checker", "/task", "`", "/...", r"\nSender", r"\nPayload"] {
            assert!(
                !request_text.contains(&format!("{}{suffix}", desktop.home)),
                "{suffix}: {request_text}"
            );
        }
    }
    assert_converges(&shared_mount, [laptop, desktop]);
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn applies_reverts_to_already_indexed_thread() {
    let shared_mount = SharedMount::new();
    let [laptop, desktop] = &create_pair(&shared_mount, "/Users/alice");
    let id = run_codex_exec(laptop, "turn:kept");
    resume_session(laptop, &id, "dropped");
    sync(&[laptop, desktop]);
    revert_last_turn(laptop, &id);
    resume_session(laptop, &id, "instead");
    sync(&[laptop, desktop]);
    assert_eq!(list_picker_field(desktop, "id"), [&*id]);
    assert_eq!(resume_session(desktop, &id, "dropped"), "kept instead dropped");

    revert_last_turn(desktop, &id);
    sync(&[desktop, laptop]);
    assert_eq!(resume_session(laptop, &id, "left"), "kept instead left");

    // A reverted thread can diverge like any other thread.
    resume_session(desktop, &id, "right");
    sync(&[laptop, desktop, laptop]);
    let fork = list_picker_field(desktop, "id").into_iter().find(|other| *other != id).unwrap();
    assert_eq!(resume_session(desktop, &fork, "seen"), "kept instead left seen");
    assert_eq!(resume_session(desktop, &id, "on"), "kept instead right on");
    assert_converges(&shared_mount, [laptop, desktop]);
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn resumes_both_branches_and_fork_of_branch() {
    let shared_mount = SharedMount::new();
    let [laptop, desktop] = &create_pair(&shared_mount, "/Users/alice");
    let id = run_codex_exec(laptop, "turn:start");
    sync(&[laptop, desktop]);
    resume_session(laptop, &id, "left");
    resume_session(desktop, &id, "right");
    let child = run_codex_exec(laptop, &format!("fork {id} turn:child"));
    sync(&[laptop, desktop, laptop]);

    let [right, left] = [laptop, desktop].map(|machine| {
        let mut forks = list_picker_field(machine, "id");
        forks.retain(|other| *other != id && *other != child);
        let [fork] = forks.try_into().expect("one fork");
        fork
    });
    assert_eq!(resume_session(laptop, &right, "visited"), "start right visited");
    assert_eq!(resume_session(desktop, &left, "visited"), "start left visited");
    assert_eq!(resume_session(desktop, &child, "moved"), "start left child moved");
    sync(&[laptop, desktop, laptop]);
    assert_eq!(resume_session(laptop, &id, "back"), "start left visited back");
    assert_eq!(resume_session(desktop, &id, "back"), "start right visited back");
    assert_converges(&shared_mount, [laptop, desktop]);
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn resumes_clone_of_reverted_thread_with_other_provider() {
    let shared_mount = SharedMount::new();
    let [laptop, desktop] = &create_pair(&shared_mount, "/Users/alice");
    let id = run_codex_exec(laptop, "turn:kept");
    resume_session(laptop, &id, "dropped");
    revert_last_turn(laptop, &id);
    laptop.run_script(&format!("chronicle clone {id} --provider other"));
    assert_eq!(list_picker_field(laptop, "modelProvider"), ["other", "mock"]);
    assert_eq!(list_picker_field(laptop, "preview"), ["turn:kept", "turn:kept"]);
    let copy = list_picker_field(laptop, "id").remove(0);
    sync(&[laptop, desktop]);
    run_codex_exec(desktop, &format!("-c model_provider=other resume {copy} turn:moved"));
    assert_eq!(format_turns(&desktop.read_last_request()), "kept moved");
    assert_eq!(desktop.read_requests()[0]["path"], "/other/responses");
    assert_converges(&shared_mount, [laptop, desktop]);
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn closed_side_leaves_picker_and_resumes_after_restore() {
    let shared_mount = SharedMount::new();
    let [laptop, desktop] = &create_pair(&shared_mount, "/Users/alice");
    let id = run_codex_exec(laptop, "turn:start");
    sync(&[laptop, desktop]);
    resume_session(laptop, &id, "left");
    resume_session(desktop, &id, "right");
    sync(&[laptop, desktop, laptop]);

    laptop.run_script(&format!("chronicle forks keep {id}"));
    sync(&[desktop]);
    assert_eq!(list_picker_field(laptop, "id"), [&*id]);
    let [left] = list_picker_field(desktop, "id").try_into().expect("one thread");
    assert_eq!(resume_session(desktop, &left, "kept"), "start left kept");

    desktop.run_script(&format!("chronicle restore {id}"));
    assert_eq!(list_picker_field(desktop, "id"), [&*id, &left]);
    assert_eq!(resume_session(desktop, &id, "back"), "start right back");
    let turns = call_method(desktop, &[("thread/turns/list", json!({ "threadId": id }))]);
    assert_eq!(turns["data"].as_array().unwrap().len(), 3, "{turns}");
    assert_converges(&shared_mount, [laptop, desktop]);
}
