//! The units under a real, private `systemd --user`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::schedule::NAME_WITH_METACHARACTERS;
use crate::support::agent::Agent;
use crate::support::environment::TestEnvironment;
use crate::support::{assert_contains, files, get_project_file};

fn assert_timer_syncs(config: &str) {
    let test_env = TestEnvironment::new();
    fs::set_permissions(test_env.root(), Permissions::from_mode(0o755)).unwrap();
    let laptop = test_env.create_blank_machine("laptop", "alice");
    let desktop = test_env.create_blank_machine("desktop", "alice/second-home");
    let remotes =
        "remotes: { origin: { url: '$SERVER:remote.git', ssh_command: ssh -F ~scratch/ssh } }";
    desktop.write_manifest(remotes);
    let manifest = format!("machine: laptop\n{remotes}\nschedule: {{ interval: 1s }}");
    laptop.write(&format!("{NAME_WITH_METACHARACTERS}/manifest.yaml"), manifest);
    let session = laptop.start_session_in(
        &format!("{NAME_WITH_METACHARACTERS}/claude"),
        Agent::Claude,
        "app",
        "hello",
    );
    laptop.write("second-turn", session.format_next_line("again"));
    fs::copy(
        env!("CARGO_BIN_EXE_chronicle"),
        laptop.resolve_path(NAME_WITH_METACHARACTERS).join("chronicle"),
    )
    .unwrap();
    laptop.write("deliver.sh", include_str!("deliver.sh"));

    let mut command =
        laptop.create_program_command(get_project_file("tests/support/with-user-systemd.sh"));
    command.arg(&laptop.home).args([
        "sh",
        "deliver.sh",
        &laptop.format_path(NAME_WITH_METACHARACTERS),
        &laptop.format_path(config),
    ]);
    let output = command.arg(&session.path).output().unwrap();
    let [stdout, trace] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    let log = files::read_text(&laptop.resolve_path("manager.log"));
    assert!(output.status.success(), "{stdout}\n{trace}\n{log}");
    assert_eq!(desktop.list_sessions(Agent::Claude)[0].read_messages(), ["hello", "again"]);
    for part in ["nothing to change", "systemd, every 1h", "next run", "schedule      none"] {
        assert_contains(&stdout, part);
    }
}

#[test]
#[ignore = "needs root and systemd; tests/run runs it"]
fn syncs_session_to_second_home_over_ssh_on_timer() {
    assert_timer_syncs(".config");
}

#[test]
#[ignore = "needs root and systemd; tests/run runs it"]
fn runs_timer_when_manager_has_different_config_directory() {
    assert_timer_syncs("dotfiles");
}
