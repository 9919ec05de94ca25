//! Remotes reached through the user's `ssh`.

use std::fs;

use crate::remotes::pair::{Pair, configure_remote};
use crate::remotes::sshd::Sshd;
use crate::support::agent::Agent;
use crate::support::environment::TestEnvironment;
use crate::support::programs::get_search_path;

const URL: &str = "nas:~/remote.git";

fn start_server() -> (Pair, Sshd) {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    let sshd = Sshd::start(test_env.root());
    let [laptop, desktop] = [laptop, desktop].map(|machine| {
        configure_remote(&machine, URL, "");
        machine.with_variable(
            "PATH",
            format!("{}:{}", sshd.get_path("bin").display(), get_search_path()),
        )
    });
    (Pair { test_env, laptop, desktop, port: sshd.port.clone() }, sshd)
}

#[test]
fn syncs_both_ways_through_host_alias() {
    start_server().0.assert_syncs_both_ways();
}

#[test]
fn transfers_large_pack() {
    start_server().0.assert_transfers_large_pack();
}

#[test]
fn recovers_after_outage() {
    start_server().0.assert_recovers_after_outage();
}

#[test]
fn reports_pre_receive_hook_rejection() {
    start_server().0.assert_reports_hook_rejection();
}

#[test]
fn opens_second_connection_only_for_push() {
    assert_eq!(start_server().0.count_connections(), [1, 2, 1]);
}

#[test]
fn accepts_url_with_port_and_path_that_needs_quoting() {
    let (pair, _) = start_server();
    let remote = pair.test_env.get_named_remote("bob's $HOME.git");
    let (port, root) = (pair.port.number, pair.test_env.root().display());
    configure_remote(
        &pair.laptop,
        &format!("ssh://127.0.0.1:{port}{root}/bob%27s%20%24HOME.git"),
        "",
    );
    pair.laptop.start_session(Agent::Pi, "app", "hello");
    pair.laptop.sync();
    assert!(remote.contains_text("hello"));
}

#[test]
fn uses_key_from_ssh_command() {
    let (pair, sshd) = start_server();
    fs::write(sshd.get_path("authorized_keys"), sshd.generate_key("other", "")).unwrap();
    let command = format!("ssh_command: 'ssh -i {}'", sshd.get_path("other").display());
    configure_remote(&pair.laptop, URL, &command);
    pair.laptop.start_session(Agent::Pi, "app", "hello");
    pair.laptop.sync();
    assert!(pair.test_env.get_remote().contains_text("hello"));
}

#[test]
fn fails_on_wrong_key() {
    let (pair, sshd) = start_server();
    sshd.generate_key("key", "");
    pair.assert_refused(&["cannot log in to nas", "Permission denied", "knows your key"]);
}

#[test]
fn fails_without_prompt_on_passphrase_protected_key() {
    let (pair, sshd) = start_server();
    fs::write(sshd.get_path("authorized_keys"), sshd.generate_key("key", "passphrase")).unwrap();
    pair.assert_refused(&["Permission denied", "SSH_AUTH_SOCK"]);
}

#[test]
fn fails_without_prompt_on_unknown_host_key() {
    let (pair, sshd) = start_server();
    fs::write(sshd.get_path("known_hosts"), "").unwrap();
    pair.assert_refused(&["Host key verification failed", "connect once"]);
}

#[test]
fn fails_on_missing_repository() {
    let (pair, _) = start_server();
    configure_remote(&pair.laptop, "nas:~/misspelt.git", "");
    pair.assert_refused(&["misspelt.git", "does not appear to be a git repository"]);
}
