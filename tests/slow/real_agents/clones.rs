//! Tests that the real agents resume a session in a clone at another path, after a sync or from a
//! bundle.

use crate::real_agents::query::{assert_in_order, run_chronicle};
use crate::real_agents::sandbox::{Sandbox, SharedMount};
use crate::support::{assert_contains, assert_not_contains};

const AGENTS: [&str; 3] = ["claude", "codex", "pi"];
const CLONE: &str = "/home/bob/src/thing";

fn create_clone(machine: &Sandbox, directory: &str, url: &str) {
    machine.run_script(&format!(
        r#"git init -q -b main {directory}; cd {directory}; git remote add origin {url}
        git -c user.name=test -c user.email=test@example.com commit -q --allow-empty -m first
        [ $PWD = ~/app ] || echo "projects.\"$PWD\".trust_level = \"trusted\"" >>~/.codex/config.toml"#
    ));
}

/// Starts a session whose tool call prints the path of a file in `directory`, and returns its id.
fn start_session(machine: &Sandbox, agent: &str, directory: &str) -> String {
    let command = match agent {
        "codex" => {
            "codex exec 'turn:start [run: realpath marker] [say: Finished in Codex]'".to_owned()
        }
        _ => format!(
            "node /opt/harness/drive.mjs {agent} --home ~ --cwd $PWD --log ~/model.log \
             --prompt 'turn:start #sh:realpath marker'"
        ),
    };
    machine.run_script(&format!("cd {directory}; {command}"));
    run_chronicle(machine, "list")[0]["id"].as_str().unwrap().to_owned()
}

/// Resumes `id` in the desktop's clone, and returns the model request.
fn resume_in_clone(desktop: &Sandbox, id: &str) -> String {
    desktop.run_script(&format!("START_DIRECTORY={CLONE} /opt/harness/resume.sh {id}"));
    // The Codex TUI also requests a title, and that request is shorter.
    let requests = desktop.read_requests().into_iter().map(|request| request.to_string());
    let request = requests.max_by_key(String::len).expect("a request to the model");
    assert_in_order(&request, &["turn:start", "/marker", "turn:resumed"]);
    assert_contains(&request, CLONE);
    request
}

fn create_pair(shared_mount: &SharedMount) -> [Sandbox<'_>; 2] {
    let laptop = Sandbox::new(shared_mount, "laptop", "/Users/alice");
    create_clone(&laptop, "~/app", "git@github.com:acme/app.git");
    [laptop, Sandbox::new(shared_mount, "desktop", "/home/bob")]
}

fn clone_on_desktop(desktop: &Sandbox) {
    create_clone(desktop, CLONE, "https://github.com/acme/app");
}

/// Asserts that the desktop's turn reaches the laptop without a fork.
fn assert_syncs_back(laptop: &Sandbox, desktop: &Sandbox, id: &str) {
    for machine in [desktop, laptop] {
        machine.run_script("chronicle run");
        assert_eq!(run_chronicle(machine, "list").as_array().unwrap().len(), 1);
    }
    assert_contains(&laptop.run_script(&format!("chronicle show {id}")), "turn:resumed");
}

fn assert_resumes_in_other_clone(directory: &str) {
    for agent in AGENTS {
        let shared_mount = SharedMount::new();
        let [laptop, desktop] = create_pair(&shared_mount);
        laptop.run_script("git worktree add -q ~/feature");
        let id = start_session(&laptop, agent, directory);
        laptop.run_script("chronicle run");
        clone_on_desktop(&desktop);

        let request = resume_in_clone(&desktop, &id);
        assert_contains(&request, &format!("{CLONE}/marker"));
        assert_not_contains(&request, "/Users/alice");
        assert_syncs_back(&laptop, &desktop, &id);
    }
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn resumes_in_clone_at_another_path() {
    assert_resumes_in_other_clone("~/app");
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn resumes_session_from_linked_worktree() {
    assert_resumes_in_other_clone("~/feature");
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn resumes_in_clone_that_is_made_after_first_sync() {
    for agent in AGENTS {
        let shared_mount = SharedMount::new();
        let [laptop, desktop] = create_pair(&shared_mount);
        laptop.run_script("git worktree add -q ~/feature");
        let id = start_session(&laptop, agent, "~/feature");
        for machine in [&laptop, &desktop] {
            machine.run_script("chronicle run");
        }
        clone_on_desktop(&desktop);

        let request = resume_in_clone(&desktop, &id);
        // A rollout is never changed, so only the new turn of Codex has the clone's path.
        let expected = match agent {
            "codex" => format!("<cwd>{CLONE}</cwd>"),
            _ => format!("{CLONE}/marker"),
        };
        assert_contains(&request, &expected);
        assert_syncs_back(&laptop, &desktop, &id);
    }
}

#[test]
#[ignore = "needs root, and the agents from .ci/install-agents in CHRONICLE_TEST_AGENTS"]
fn resumes_bundle_in_home_without_shared_remote() {
    for agent in AGENTS {
        let shared_mount = SharedMount::new();
        let [laptop, desktop] = create_pair(&shared_mount);
        desktop.write(".config/chronicle/chronicle.yaml", "machine: desktop");
        let id = start_session(&laptop, agent, "~/app");
        laptop.run_script(&format!("chronicle export {id} --format bundle -o /mnt/session"));
        clone_on_desktop(&desktop);
        desktop.run_script("sed -i '/^approval_policy/d; /^sandbox_mode/d' ~/.codex/config.toml");
        let stdout = desktop.run_script(&format!("cd {CLONE}; chronicle import /mnt/session"));
        assert_contains(&stdout, &format!("chronicle resume {id}\n"));

        let request = resume_in_clone(&desktop, &id);
        assert_contains(&request, &format!("{CLONE}/marker"));
        assert_not_contains(&request, "/Users/alice");
        if agent == "codex" {
            // The sender had full access, and the new turn must not.
            let turn =
                desktop.run_script("grep -rh '\"turn_context\"' ~/.codex/sessions | tail -1");
            assert_contains(&turn, r#""approval_policy":"on-request""#);
            assert_not_contains(&turn, "danger-full-access");
        }

        desktop.run_script(&format!("chronicle export {id} --format bundle -o /mnt/reply"));
        assert_contains(&laptop.run_script("chronicle import /mnt/reply"), "extended");
        assert_contains(&laptop.run_script(&format!("chronicle show {id}")), "turn:resumed");
    }
}
