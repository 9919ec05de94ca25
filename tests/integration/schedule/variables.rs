//! The environment variables that a scheduled run inherits from the shell.

use crate::schedule::{CRONTAB, INSTALL, create_machine_with_mock};
use crate::support::machine::{Machine, STORE};
use crate::support::{assert_contains, assert_not_contains, files};

fn read_script(machine: &Machine) -> String {
    files::read_text(&machine.resolve_path(STORE).join("cron.sh"))
}

#[test]
fn copies_manifest_variables_except_secrets() {
    let laptop = create_machine_with_mock("crontab", CRONTAB)
        .with_variable("CODE", "/srv/code")
        .with_variable("WEBHOOK", "hunter2")
        .with_variable("UNRELATED", "hunter2")
        .with_variable("https_proxy", "http://me:hunter2@localhost:1");
    laptop.configure("tokens: { CODE: $CODE } # $UNRELATED\non_failure: echo $WEBHOOK");
    let stdout = laptop.run(INSTALL, 0).stdout;
    assert_contains(&stdout, "https_proxy may hold a secret");
    assert_contains(&stdout, "$WEBHOOK, which is not copied");
    assert_contains(&read_script(&laptop), "CODE='/srv/code'");
    assert_contains(&read_script(&laptop), "https_proxy='http://localhost:1'");
    assert_not_contains(&read_script(&laptop), "hunter2");
}

#[test]
fn rejects_manifest_that_requires_secret_variable() {
    let laptop = create_machine_with_mock("crontab", CRONTAB).with_variable("GIT_TOKEN", "hunter2");
    laptop.write_manifest("remotes: { origin: { url: 'https://$GIT_TOKEN@localhost/a.git' } }");
    assert_contains(&laptop.run(INSTALL, 2).stderr, "$GIT_TOKEN, which may be a secret");
}

#[test]
fn copies_ssh_auth_sock_only_if_path_is_stable() {
    let laptop = create_machine_with_mock("crontab", CRONTAB);
    for (socket, is_stable) in [(".1password/agent.sock", true), ("ssh-XXXX/agent.4242", false)] {
        laptop.clone().with_variable("SSH_AUTH_SOCK", laptop.resolve_path(socket)).run(INSTALL, 0);
        assert_eq!(read_script(&laptop).contains("SSH_AUTH_SOCK"), is_stable, "{socket}");
    }
}
