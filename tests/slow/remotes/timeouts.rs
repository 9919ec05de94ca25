//! A child process that hangs does not keep the lock.

use std::time::{Duration, Instant};

use crate::remotes::over_https;
use crate::support::agent::Agent::Claude;
use crate::support::assert_contains;
use crate::support::machine::Machine;
use crate::support::pair::Pair;
use crate::support::programs::{get_search_path, write_script};

const SHORT_DEADLINE: &str = "schedule: { timeout: 2s }";
const HANG: &str = "exec sleep 120";

/// Runs chronicle, asserts that it did not wait for [`HANG`], and returns its stderr.
#[track_caller]
fn run_within_timeout(machine: &Machine, expected_status: i32) -> String {
    let start = Instant::now();
    let stderr = machine.run(&["run"], expected_status).stderr;
    assert!(start.elapsed() < Duration::from_secs(60));
    stderr
}

#[test]
fn terminates_a_credential_helper_that_hangs() {
    let (pair, server) = over_https::start_server();
    write_script(&pair.laptop.resolve_path("helper"), HANG);
    pair.laptop.write(
        ".gitconfig",
        format!("[credential]\nhelper = {}\n", pair.laptop.format_path("helper")),
    );
    let url = server.format_url("remote.git");
    pair.laptop
        .write_manifest(&format!("{SHORT_DEADLINE}\nremotes: {{ origin: {{ url: '{url}' }} }}"));
    assert_contains(&run_within_timeout(&pair.laptop, 75), "`git credential fill` timed out");
}

#[test]
fn kills_an_ssh_command_that_does_not_exit() {
    let pair = Pair::create_unsynced(Claude);
    let body =
        format!("for command; do :; done\nsh -c \"git ${{command#git-}}\"\ntrap '' TERM\n{HANG}");
    write_script(&pair.laptop.resolve_path("ssh"), &body);
    pair.laptop.write_manifest(&format!(
        "{SHORT_DEADLINE}\nremotes: {{ origin: {{ url: 'nas:{}', ssh_command: 'exec {}' }} }}",
        pair.test_env.get_remote().path.display(),
        pair.laptop.format_path("ssh")
    ));
    run_within_timeout(&pair.laptop, 0);
    assert!(pair.test_env.get_remote().contains_text("first"));
}

#[test]
fn terminates_a_repack_that_hangs() {
    let pair = Pair::create_synced(Claude);
    let body = format!(
        "case \"$*\" in *' repack '*) {HANG};; esac\nPATH='{}' exec git \"$@\"",
        get_search_path()
    );
    write_script(&pair.laptop.resolve_path("bin/git"), &body);
    pair.test_env.get_remote().with_outage(|| {
        let arguments = ["forget", &pair.original.id, "--purge", "--yes"];
        pair.laptop.create_command(&arguments).output().unwrap()
    });
    pair.laptop.configure(SHORT_DEADLINE);
    let path = format!("{}:{}", pair.laptop.format_path("bin"), get_search_path());
    assert_contains(
        &run_within_timeout(&pair.laptop.with_variable("PATH", path), 1),
        "`git repack`: timed out",
    );
}
