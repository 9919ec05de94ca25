//! Commands that see the latest turns of this machine and of others, without a run.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use crate::query::{acquire_run_lock, assert_finds, install_mock_agents};
use crate::support::agent::Agent::Claude;
use crate::support::assert_contains;
use crate::support::environment::{TestEnvironment, sync_all};

#[test]
fn queries_see_unarchived_turns_with_and_without_running_sync() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", "quokka");
    assert_finds(&laptop, &["quokka"], &[&session]);
    session.append_user_message("wombat");
    assert_contains(&laptop.run(&["recent"], 0).stdout, "wombat");

    let lock = acquire_run_lock(&laptop);
    session.append_user_message("numbat");
    assert_finds(&laptop, &["quokka numbat"], &[&session]);
    assert_contains(&laptop.run(&["context", "--last"], 0).stdout, "numbat");
    drop(lock);
    assert_finds(&laptop, &["quokka numbat"], &[&session]);
}

#[test]
fn resume_fetches_before_it_selects_last_session() {
    let (_test_env, laptop, desktop) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "", "one");
    sync_all(&[&laptop, &desktop]);
    desktop.start_session(Claude, "", "other");
    session.append_user_message("two");
    laptop.sync();

    let output = desktop.run(&["resume", "--last", "--print"], 0);
    assert_contains(&output.stdout, &session.id);
    assert_eq!(output.stderr, "");
    assert_eq!(session.locate_on(&desktop).read_messages(), ["one", "two"]);
}

#[test]
fn resume_continues_after_one_timeout_for_all_unresponsive_remotes() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let laptop = install_mock_agents(laptop);
    let session = laptop.start_session(Claude, "", "one");
    // The kernel accepts the connection, and nothing ever responds.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    laptop.write_manifest(&format!(
        "remotes:\n  web: {{ url: 'http://{}/a.git' }}\n  \
         silent: {{ url: 'localhost:a.git', ssh_command: 'sleep 60; :' }}\n  \
         slow: {{ url: 'localhost:b.git', ssh_command: 'printf 0fff; while printf x; do sleep 1; done; :' }}",
        listener.local_addr().unwrap()
    ));

    let start = Instant::now();
    let output = laptop.run(&["resume", &session.id], 0);
    assert!(start.elapsed() < Duration::from_secs(11), "{:?}", start.elapsed());
    assert_contains(&output.stdout, "started in");
    for name in ["web", "silent"] {
        assert_contains(&output.stderr, &format!("remote `{name}`: timed out after 4s"));
    }
    assert_eq!(output.stderr.matches("could not fetch").count(), 3, "{}", output.stderr);
}
