//! Tests the run deadline and the `on_failure` hook.

use std::fs::File;

use crate::support::agent::Agent::Claude;
use crate::support::assert_contains;
use crate::support::environment::{DAY, get_past_time};
use crate::support::files::{read_text, set_mtime};
use crate::support::machine::{STATE, STORE};
use crate::support::pair::Pair;

const FAILURE_HOOK: &str = r#"on_failure: 'printf "%s\n--\n" "$CHRONICLE_FAILURE" >> ~/told'"#;

fn read_notifications(pair: &Pair) -> Vec<String> {
    read_text(&pair.laptop.resolve_path("told"))
        .split_terminator("--\n")
        .map(String::from)
        .collect()
}

fn create_pair_with_failure_hook() -> Pair {
    let pair = Pair::create_synced(Claude);
    pair.laptop.configure(FAILURE_HOOK);
    pair.laptop.write("told", "");
    pair
}

#[test]
fn runs_failure_hook_once_without_shell_expansion() {
    let pair = create_pair_with_failure_hook();
    for expected in 1..=2 {
        pair.test_env.get_remote().install_hook("pre-receive", "echo '$(touch ~/ran)'; exit 1");
        pair.original.append_user_message("more");
        pair.laptop.run(&["run"], 1);
        pair.laptop.run(&["run"], 1);
        assert_eq!(read_notifications(&pair).len(), expected);
        pair.test_env.get_remote().remove_hook("pre-receive");
        pair.laptop.sync();
    }
    assert_contains(&read_notifications(&pair)[0], "$(touch ~/ran)");
    assert!(!pair.laptop.resolve_path("ran").exists());
}

#[test]
fn runs_failure_hook_only_after_prolonged_outage() {
    let pair = create_pair_with_failure_hook();
    pair.test_env.get_remote().with_outage(|| {
        pair.laptop.run(&["run"], 75);
        assert_eq!(read_notifications(&pair).len(), 0);
        set_mtime(&pair.laptop.resolve_path(STATE).join("failing-since"), get_past_time(2 * DAY));
        pair.laptop.run(&["run"], 75);
        pair.laptop.run(&["run"], 75);
    });
    assert_eq!(read_notifications(&pair).len(), 1);
    assert_contains(&read_notifications(&pair)[0], "no run has succeeded since");
    assert_contains(&pair.laptop.run(&["status"], 0).stdout, "failing for   2days");
    pair.laptop.sync();
    assert!(pair.laptop.run_json(&["status"], 0)["failing_since"].is_null());
}

#[test]
fn runs_failure_hook_despite_future_timestamps() {
    let pair = create_pair_with_failure_hook();
    let next_year = std::time::SystemTime::now() + 365 * DAY;
    pair.test_env.get_remote().with_outage(|| {
        pair.laptop.run(&["run"], 75);
        pair.laptop.write(&format!("{STATE}/last-alarm"), "");
        for file_name in ["failing-since", "last-alarm"] {
            set_mtime(&pair.laptop.resolve_path(STATE).join(file_name), next_year);
        }
        pair.laptop.run(&["run"], 75);
        // The outage duration is measured from the first failure with the correct clock.
        let start_path = pair.laptop.resolve_path(STATE).join("failing-since");
        assert!(start_path.metadata().unwrap().modified().unwrap() <= std::time::SystemTime::now());
        set_mtime(&start_path, get_past_time(2 * DAY));
        pair.laptop.run(&["run"], 75);
    });
    assert_eq!(read_notifications(&pair).len(), 1);
}

#[test]
fn times_out_unresponsive_remote_and_syncs_others() {
    let pair = Pair::create_unsynced(Claude);
    let path = pair.test_env.get_remote().path;
    let unresponsive_remote = "{ url: 'ssh://silent.invalid/x', ssh_command: 'exec sleep 600 #' }";
    pair.laptop.write_manifest(&format!(
        "schedule: {{ timeout: 1s }}\nremotes: {{ a: {unresponsive_remote}, b: {{ url: {path:?} }} }}"
    ));
    assert_contains(&pair.laptop.run(&["run"], 75).stderr, "deadline");
    assert!(pair.test_env.get_remote().contains_text("first"));
}

#[test]
fn waits_for_lock_with_wait_flag() {
    let pair = Pair::create_synced(Claude);
    pair.original.append_user_message("second");
    let lock = File::open(pair.laptop.resolve_path(STORE).join("lock")).unwrap();
    lock.lock().unwrap();
    let mut blocked_process =
        pair.laptop.create_command(&["run", "--wait", "--quiet"]).spawn().unwrap();
    pair.laptop.run(&["run"], 75);
    lock.unlock().unwrap();
    assert!(blocked_process.wait().unwrap().success());
    assert!(pair.test_env.get_remote().contains_text("second"));
}
