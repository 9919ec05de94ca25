//! Failures that only the timer has.

use serde_json::Value;

use crate::schedule::{CRONTAB, INSTALL, create_machine_with_mock};
use crate::support::agent::Agent::Claude;
use crate::support::assert_contains;
use crate::support::machine::Machine;
use crate::support::programs::write_script;

/// Mocks ssh, and logs in only if it has an agent.
const SSH: &str = r#"[ -n "$SSH_AUTH_SOCK" ] || { echo 'Permission denied (publickey).' >&2; exit 255; }
for command; do :; done
eval "git ${command#git-}""#;

fn get_check(machine: &Machine, name: &str, status: i32) -> Value {
    let checks = machine.run_json(&["doctor"], status);
    checks.as_array().unwrap().iter().find(|check| check["name"] == name).unwrap().clone()
}

#[test]
fn doctor_names_ssh_agent_that_timer_lacks() {
    let timer = create_machine_with_mock("crontab", CRONTAB);
    write_script(&timer.test_env.root().join("bin/ssh"), SSH);
    let remote_path = timer.test_env.get_remote().path;
    timer.write_manifest(&format!(
        "remotes: {{ origin: {{ url: 'nas:{}' }} }}",
        remote_path.display()
    ));
    timer.start_session(Claude, "app", "first");
    let shell = timer.clone().with_variable("SSH_AUTH_SOCK", "/tmp/ssh-a/agent.1");
    shell.run(INSTALL, 0);
    let check = get_check(&shell, "timer", 1);
    assert_contains(check["detail"].as_str().unwrap(), "the timer has no SSH_AUTH_SOCK");

    timer.run(&["run", "--trigger", "timer"], 1);
    shell.run(&["run", "--quiet"], 0);
    assert_contains(get_check(&shell, "runs", 1)["detail"].as_str().unwrap(), "every timer run");
    assert_contains(&shell.run(&["status"], 0).stdout, "failed: remote `origin`: cannot log in");
    assert_eq!(shell.run_json(&["errors"], 0)[0]["trigger"], "timer");

    let repaired = shell.with_variable("SSH_AUTH_SOCK", "/run/user/1000/agent");
    repaired.run(INSTALL, 0);
    repaired.run(&["run", "--trigger", "timer"], 0);
    assert_eq!(get_check(&repaired, "timer", 0)["grade"], "ok");
}

#[test]
fn records_manifest_that_timer_cannot_load() {
    let timer = create_machine_with_mock("crontab", CRONTAB);
    timer.configure("tokens: { work: $WORK }");
    timer.run(&["run", "--quiet"], 2);
    let shell = timer.with_variable("WORK", "/mnt/work");
    assert_contains(get_check(&shell, "runs", 1)["detail"].as_str().unwrap(), "WORK");
}
