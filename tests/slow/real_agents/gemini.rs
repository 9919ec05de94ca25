//! Tests that the real Gemini CLI lists and resumes sessions that were started in another home.

use crate::real_agents::sandbox::{Sandbox, SharedMount};
use crate::support::files::read_text;
use crate::support::{assert_contains, assert_not_contains, get_project_file};

/// Returns the session ids that Gemini CLI lists. Listing also appends a summary to a session.
fn list_session_ids(machine: &Sandbox) -> Vec<String> {
    let list = machine.run_script("gemini --list-sessions 2>&1");
    let id = |line: &str| Some(line.trim_end().strip_suffix(']')?.rsplit_once('[')?.1.to_owned());
    list.lines().filter_map(id).collect()
}

/// Sends `prompt` to the session `id`, and returns the conversation in the model request.
fn resume_session(machine: &Sandbox, id: &str, prompt: &str) -> String {
    machine.run_script(&format!("gemini --resume {id} -p {prompt}"));
    machine.read_last_request()["contents"].to_string()
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn resumes_both_branches_in_another_home() {
    let shared_mount = SharedMount::new();
    let laptop = Sandbox::new(&shared_mount, "laptop", "/Users/alice");
    let desktop = Sandbox::new(&shared_mount, "desktop", "/home/bob");
    let sync = || [&laptop, &desktop, &laptop].map(|machine| machine.run_script("chronicle run"));
    desktop.write(".gemini/tmp/app/.project_root", "/home/bob/other/app");
    laptop.run_script("gemini --yolo -p 'turn:start [run: pwd] [write: /Users/alice/app/new.txt]'");
    sync();

    let [id] = &list_session_ids(&desktop)[..] else { panic!("expected exactly one session") };
    let request_text = resume_session(&desktop, id, "turn:moved");
    assert_contains(&request_text, "turn:start");
    assert_contains(&request_text, "written to /home/bob/app/new.txt");
    assert_not_contains(&request_text, laptop.home);
    assert_eq!(list_session_ids(&laptop), [id.as_str()]);
    sync();

    // Listing on the laptop caused no fork, so the laptop's session has the desktop's turn.
    assert_contains(&resume_session(&laptop, id, "turn:left"), "turn:moved");
    resume_session(&desktop, id, "turn:right");
    sync();
    let before = shared_mount.get_remote_tip();
    sync();
    assert_eq!(shared_mount.get_remote_tip(), before);

    let ids = list_session_ids(&desktop);
    assert_eq!(ids.len(), 2, "{ids:?}");
    for session_id in ids {
        let request_text = resume_session(&desktop, &session_id, "turn:last");
        let [own, other] = if session_id == *id {
            ["turn:right", "turn:left"]
        } else {
            ["turn:left", "turn:right"]
        };
        for turn in ["turn:start", "turn:moved", own] {
            assert_contains(&request_text, turn);
        }
        for text in [other, laptop.home] {
            assert_not_contains(&request_text, text);
        }
    }
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn resumes_legacy_json_session_and_syncs_turn_through_hook() {
    const ID: &str = "3739ef95-c9ed-4a4f-934a-41af2ec6f90d";
    let shared_mount = SharedMount::new();
    let laptop = Sandbox::new(&shared_mount, "laptop", "/Users/alice");
    let desktop = Sandbox::new(&shared_mount, "desktop", "/home/bob");
    let now = jiff::Timestamp::now().to_string();
    let create_message = |id, kind, text| serde_json::json!({"id": id, "timestamp": now, "type": kind, "content": text});
    let legacy_session = serde_json::json!({
        "sessionId": ID, "projectHash": "43aa", "startTime": now, "lastUpdated": now,
        "messages": [create_message("1", "user", "turn:old /Users/alice/app"), create_message("2", "gemini", "Yes")],
    });
    laptop.write(".gemini/tmp/app/.project_root", "/Users/alice/app");
    laptop.write(
        ".gemini/tmp/app/chats/session-2027-01-02T16-51-3739ef95.json",
        &format!("{legacy_session:#}"),
    );
    desktop.write(".gemini/tmp/app-1/.project_root", "/home/bob/app");
    laptop.run_script("chronicle run");

    // The sandbox exits with its script, so the script waits for the run that the hook starts.
    desktop.run_script(&format!(
        "chronicle run; chronicle hooks install
        tip() {{ cat /mnt/sessions.git/refs/heads/main; }}; before=$(tip)
        gemini --resume {ID} -p turn:new
        for _ in $(seq 600); do [ $(tip) = $before ] || break; sleep 0.1; done"
    ));
    assert_contains(&desktop.read_last_request().to_string(), "turn:old /home/bob/app");
    assert!(shared_mount.remote_contains("turn:new"));
    laptop.run_script("chronicle run");
    assert_contains(&resume_session(&laptop, ID, "turn:back"), "turn:new");
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn runs_hook_symlinked_by_nix_module() {
    let shared_mount = SharedMount::new();
    let laptop = Sandbox::new(&shared_mount, "laptop", "/Users/alice");
    let program = regex::Regex::new("/home/me/[^']*").unwrap();
    for (name, fixture) in
        [("gemini-extension.json", "gemini-extension.json"), ("hooks.json", "gemini-hooks.json")]
    {
        let text = read_text(&get_project_file("tests/nix/expected/linux").join(fixture));
        laptop.write(&format!("store/{name}"), &program.replace(&text, "/mnt/chronicle"));
    }
    laptop.run_script(
        "extension=~/.gemini/extensions/chronicle; mkdir -p $extension/hooks
        ln -s ~/store/gemini-extension.json $extension; ln -s ~/store/hooks.json $extension/hooks
        gemini -p turn:hooked
        for _ in $(seq 200); do [ ! -e /mnt/sessions.git/refs/heads/main ] || break; sleep 0.1; done",
    );
    assert!(shared_mount.remote_contains("turn:hooked"));
}
