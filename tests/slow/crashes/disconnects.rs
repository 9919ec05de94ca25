//! Tests connections that are closed during a push or a fetch.

use fastrand::Rng;
use serde_json::json;

use crate::crashes::get_seeds;
use crate::crashes::workload::Workload;
use crate::support::machine::Machine;

/// A mock `ssh` that runs git locally and truncates one direction after `$BYTES` bytes.
const MOCK_SSH_SCRIPT: &str = r#"
serve="git ${*: -1}" && serve=${serve/git-/}
case "$serve $CUT" in
"git $SERVICE"*request) exec sh -c "$serve" < <(dd bs=1 count="$BYTES" 2>/dev/null) ;;
"git $SERVICE"*answer) exec dd bs=1 count="$BYTES" 2>/dev/null < <(sh -c "$serve") ;;
*) exec sh -c "$serve" ;;
esac"#;

/// Runs chronicle with `direction` of `service` truncated after `byte_limit` bytes. Returns whether
/// the run exited with the retry status.
fn run_with_truncated_connection(
    machine: &Machine,
    service: &str,
    direction: &str,
    byte_limit: usize,
) -> bool {
    let configured_machine =
        machine.clone().with_variable("SERVICE", service).with_variable("CUT", direction);
    let output = configured_machine
        .with_variable("BYTES", byte_limit.to_string())
        .create_command(&["run"])
        .output()
        .unwrap();
    let is_retry = output.status.code() == Some(75);
    assert!(is_retry || output.status.success(), "{service} {direction} {byte_limit}: {output:?}");
    is_retry
}

/// Asserts recovery after `direction` of `service` is truncated at random offsets below
/// `max_bytes`, the expected transfer size.
fn assert_recovers_from_disconnects(service: &str, direction: &str, max_bytes: usize) {
    for seed in get_seeds(0..1) {
        let workload = Workload::new(seed, 2);
        let mut rng = Rng::with_seed(seed);
        for machine in &workload.machines {
            machine.write("wire", MOCK_SSH_SCRIPT);
            let url = format!("nowhere.invalid:{}", workload.test_env.get_remote().path.display());
            let remote = json!({ "url": url, "ssh_command": format!("bash {}", machine.format_path("wire")) });
            machine
                .write_manifest(&format!("remotes: {{ origin: {remote} }}\n{}", workload.settings));
        }
        let mut disconnect_count = 0;
        while disconnect_count < 4 {
            let other_index = rng.usize(..2);
            let other = &workload.machines[other_index];
            let machine = &workload.machines[1 - other_index];
            workload.append_turns(other, &mut rng);
            other.sync();
            workload.append_turns(machine, &mut rng);
            disconnect_count += usize::from(run_with_truncated_connection(
                machine,
                service,
                direction,
                rng.usize(..max_bytes),
            ));
        }
        workload.assert_recovers();
    }
}

#[test]
fn completes_interrupted_push_on_next_run() {
    assert_recovers_from_disconnects("receive-pack", "request", 20_000);
}

#[test]
fn does_not_fork_when_push_response_is_lost() {
    assert_recovers_from_disconnects("receive-pack", "answer", 260);
}

#[test]
fn completes_interrupted_fetch_on_next_run() {
    assert_recovers_from_disconnects("upload-pack", "answer", 20_000);
}
