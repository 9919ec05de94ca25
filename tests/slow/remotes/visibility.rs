//! Unencrypted history is not pushed to a publicly readable repository.

use serde_json::Value;

use crate::remotes::http_backend::{AnonymousAccess, HttpBackend};
use crate::remotes::over_https::{TOKEN_FILE, start_server};
use crate::remotes::pair::configure_remote;
use crate::support::agent::Agent::Claude;
use crate::support::assert_contains;
use crate::support::machine::Machine;

#[track_caller]
fn get_doctor_grade(machine: &Machine, expected_status: i32) -> Value {
    let checks = machine.run_json(&["doctor"], expected_status);
    let check = checks.as_array().unwrap().iter().find(|check| check["name"] == "public");
    check.unwrap()["grade"].clone()
}

fn count_anonymous_requests(server: &HttpBackend) -> usize {
    server.take_requests().iter().filter(|(_, has_login)| !has_login).count()
}

#[test]
fn refuses_a_public_repository_until_it_is_declared() {
    let (pair, server) = start_server();
    server.set_anonymous_access(AnonymousAccess::Allowed);
    pair.assert_refused(&["the repository is public", "`public: true`"]);
    assert!(server.take_requests().iter().all(|(method, _)| method == "GET"));
    assert_eq!(get_doctor_grade(&pair.laptop, 1), "failed");

    configure_remote(
        &pair.laptop,
        &server.format_url("remote.git"),
        &format!("{TOKEN_FILE}, public: true"),
    );
    pair.laptop.sync();
    assert!(pair.test_env.get_remote().contains_text("hello"));
    assert_eq!(get_doctor_grade(&pair.laptop, 0), "ok");
}

#[test]
fn detects_a_repository_that_became_public_and_still_fetches() {
    let (pair, server) = start_server();
    let session = pair.laptop.start_session(Claude, "app", "hello");
    pair.laptop.sync();
    let tip = pair.test_env.get_remote().get_tip();

    server.set_anonymous_access(AnonymousAccess::Allowed);
    session.append_user_message("confidential");
    pair.laptop.run(&["run"], 1);
    pair.laptop.run(&["run", "--stage", "push"], 1);
    pair.desktop.start_session(Claude, "other", "confidential");
    pair.desktop.run(&["run"], 1);
    assert_eq!(session.locate_on(&pair.desktop).read_messages(), ["hello"]);
    assert_eq!(pair.test_env.get_remote().get_tip(), tip);

    server.set_anonymous_access(AnonymousAccess::Denied);
    pair.laptop.sync();
    assert!(pair.test_env.get_remote().contains_text("confidential"));
}

#[test]
fn probes_only_before_an_unencrypted_push() {
    let (pair, server) = start_server();
    pair.laptop.start_session(Claude, "app", "hello");
    pair.laptop.sync();
    assert_eq!(count_anonymous_requests(&server), 1);
    pair.laptop.sync();
    assert_eq!(count_anonymous_requests(&server), 0);

    server.set_anonymous_access(AnonymousAccess::Allowed);
    pair.laptop.create_program_command("age-keygen").args(["-o", "key"]).output().unwrap();
    let output =
        pair.laptop.create_program_command("age-keygen").args(["-y", "key"]).output().unwrap();
    let public_key = String::from_utf8(output.stdout).unwrap();
    pair.laptop.write_manifest(&format!(
        "remotes: {{ origin: {{ url: '{}', {TOKEN_FILE} }} }}\n\
         encryption: {{ recipients: [{}], identity: ~/key }}",
        server.format_url("remote.git"),
        public_key.trim()
    ));
    pair.laptop.sync();
    assert_eq!(count_anonymous_requests(&server), 0);
    assert_contains(&pair.test_env.get_remote().git(&["ls-tree", "main"]), "keys.age");
}

#[test]
fn defers_only_two_pushes_while_probe_is_unavailable() {
    let (pair, server) = start_server();
    server.set_anonymous_access(AnonymousAccess::Unavailable);
    pair.laptop.start_session(Claude, "app", "hello");
    for _ in 0..2 {
        assert_contains(&pair.laptop.run(&["run"], 75).stderr, "cannot determine");
        assert_eq!(pair.test_env.get_remote().get_tip(), None);
    }
    assert_contains(&pair.laptop.sync().stderr, "Cannot check");
    assert!(pair.test_env.get_remote().contains_text("hello"));
    assert_eq!(get_doctor_grade(&pair.laptop, 0), "warning");
}

#[test]
fn uses_cached_visibility_when_probe_fails() {
    let (pair, server) = start_server();
    let session = pair.laptop.start_session(Claude, "app", "hello");
    pair.laptop.sync();
    server.set_anonymous_access(AnonymousAccess::Unavailable);
    session.append_user_message("second");
    pair.laptop.sync();
    assert!(pair.test_env.get_remote().contains_text("second"));

    server.set_anonymous_access(AnonymousAccess::Allowed);
    session.append_user_message("confidential");
    pair.laptop.run(&["run"], 1);
    server.set_anonymous_access(AnonymousAccess::Unavailable);
    for _ in 0..4 {
        pair.laptop.run(&["run"], 75);
    }
    assert!(!pair.test_env.get_remote().contains_text("confidential"));
}
