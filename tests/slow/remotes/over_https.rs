//! Remotes reached over HTTPS.

use std::path::PathBuf;

use crate::remotes::http_backend::{HttpBackend, TOKEN};
use crate::remotes::pair::{Pair, configure_remote};
use crate::support::agent::Agent;
use crate::support::environment::TestEnvironment;
use crate::support::files::{self, read_text};
use crate::support::machine::Machine;
use crate::support::programs::{get_search_path, write_script};
use crate::support::{assert_contains, assert_not_contains};

pub const TOKEN_FILE: &str = "token_file: ~/token";

/// Starts a server, and creates two machines that trust its CA and have a token file.
pub fn start_server() -> (Pair, HttpBackend) {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    let server = HttpBackend::start(test_env.root());
    let [laptop, desktop] = [laptop, desktop].map(|machine| {
        machine.write("token", format!("{TOKEN}\n"));
        configure_remote(&machine, &server.format_url("remote.git"), TOKEN_FILE);
        machine
            .with_variable("GIT_SSL_CAINFO", server.get_ca_path())
            .with_variable("GIT_CONFIG_NOSYSTEM", "1")
    });
    (Pair { test_env, laptop, desktop, port: server.port.clone() }, server)
}

/// Configures git's `store` credential helper with `token`, and returns the credentials file.
pub fn configure_credential_helper(
    machine: &Machine,
    server: &HttpBackend,
    token: &str,
) -> PathBuf {
    configure_remote(machine, &server.format_url("remote.git"), "");
    // The helper rewrites this file after each login, so it is outside the snapshotted home
    // directory.
    let store = machine.test_env.root().join(format!("{}.credentials", machine.name));
    files::write(&store, format!("https://me:{token}@127.0.0.1:{}\n", server.port.number));
    let setting = format!("[credential]\nhelper = store --file {}\n", store.display());
    machine.write(".gitconfig", setting);
    store
}

#[test]
fn syncs_both_ways_with_token_file() {
    start_server().0.assert_syncs_both_ways();
}

#[test]
fn syncs_both_ways_with_credential_helper() {
    let (pair, server) = start_server();
    configure_credential_helper(&pair.laptop, &server, TOKEN);
    configure_credential_helper(&pair.desktop, &server, TOKEN);
    pair.assert_syncs_both_ways();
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
    let counts = start_server().0.count_connections();
    assert!(matches!(counts, [1, 1 | 2, 1]), "{counts:?}");
}

#[test]
fn fails_on_wrong_token_without_printing_it() {
    let (pair, _) = start_server();
    pair.laptop.write("token", "expired-token");
    let output = pair.assert_refused(&["401", "unknown login x-access-token:*** Basic ***"]);
    assert_not_contains(&output, "expired-token");
    assert_only_in_token_file(&pair.laptop, "expired-token");
}

#[test]
fn fails_on_wrong_helper_token_without_erasing_it() {
    let (pair, server) = start_server();
    let store = configure_credential_helper(&pair.laptop, &server, "expired-token");
    let output = pair.assert_refused(&["401", "check that the token is current"]);
    assert_not_contains(&output, "expired-token");
    assert_contains(&read_text(&store), "expired-token");
}

#[test]
fn fails_without_prompt_on_missing_token() {
    let (pair, server) = start_server();
    configure_remote(&pair.laptop, &server.format_url("remote.git"), "");
    pair.assert_refused(&["401", "set `token_file`"]);
}

#[test]
fn reports_empty_token_file() {
    let (pair, _) = start_server();
    pair.laptop.write("token", "\n");
    pair.assert_refused(&["token is empty"]);
}

#[test]
fn does_not_leak_token_in_output_arguments_or_environment() {
    let (pair, server) = start_server();
    configure_credential_helper(&pair.desktop, &server, TOKEN);
    let (bin, log) = (pair.test_env.root().join("bin"), pair.test_env.root().join("git.log"));
    let record = format!("{{ echo \"git $*\"; env; }} >>'{}'", log.display());
    write_script(
        &bin.join("git"),
        &format!("{record}\nPATH='{}' exec git \"$@\"", get_search_path()),
    );

    for machine in [pair.laptop, pair.desktop] {
        let machine =
            machine.with_variable("PATH", format!("{}:{}", bin.display(), get_search_path()));
        machine.start_session(Agent::Claude, "app", "hello");
        for command in ["run", "status", "config"] {
            for args in [&[command][..], &[command, "--json"]] {
                let output = machine.run(args, 0);
                assert_not_contains(&(output.stdout + &output.stderr), TOKEN);
            }
        }
        assert_only_in_token_file(&machine, TOKEN);
    }
    assert_contains(&read_text(&log), "git credential fill");
    assert_not_contains(&read_text(&log), TOKEN);
    assert!(!pair.test_env.get_remote().contains_text(TOKEN));
}

#[test]
fn trusts_private_ca_only_when_configured_in_git() {
    let (mut pair, server) = start_server();
    pair.laptop = pair.laptop.with_variable("GIT_SSL_CAINFO", "");
    pair.assert_refused(&["certificate verification failed", "http.sslCAInfo"]);

    let setting = format!("[http]\nsslCAInfo = {}\n", server.get_ca_path().display());
    pair.laptop.write(".gitconfig", setting);
    pair.laptop.sync();
    assert!(pair.test_env.get_remote().contains_text("hello"));
}

#[test]
fn fails_on_missing_repository() {
    let (pair, server) = start_server();
    configure_remote(&pair.laptop, &server.format_url("misspelt.git"), TOKEN_FILE);
    pair.assert_refused(&["404", "check the URL"]);
}

#[test]
fn treats_status_503_as_retryable() {
    let (pair, server) = start_server();
    server.override_next_response(
        "503 Service Unavailable",
        "Content-Type: text/plain",
        "back at noon",
    );
    assert_contains(&pair.laptop.run(&["run"], 75).stderr, "back at noon");
    pair.laptop.sync();
}

#[test]
fn follows_only_same_origin_redirects() {
    let (pair, server) = start_server();
    let redirect = |to: &HttpBackend| {
        let location = to.format_url("remote.git/info/refs?service=git-upload-pack");
        server.override_next_response(
            "301 Moved Permanently",
            &format!("Location: {location}"),
            "",
        );
    };
    let other_env = TestEnvironment::new();
    let other = HttpBackend::start(other_env.root());
    redirect(&other);
    pair.assert_refused(&["redirects to a different origin"]);
    assert_eq!(other.port.take_connections(), 0);

    pair.laptop.sync();
    configure_remote(&pair.desktop, &server.format_url("old-name.git"), TOKEN_FILE);
    redirect(&server);
    pair.desktop.sync();
    assert_eq!(pair.desktop.list_sessions(Agent::Claude)[0].read_messages(), ["hello"]);
}

#[track_caller]
fn assert_only_in_token_file(machine: &Machine, token: &str) {
    let mut local_copies = files::list_files_recursively(&machine.home);
    local_copies.retain(|path| files::contains(&files::read(path), token));
    assert_eq!(local_copies, [machine.resolve_path("token")]);
}
