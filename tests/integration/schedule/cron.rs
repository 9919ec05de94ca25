//! The crontab entry and the script that it runs.

use jiff::Timestamp;

use crate::schedule::{
    CRONTAB, INSTALL, STATUS, UNINSTALL, create_machine_with_mock, get_doctor_check,
};
use crate::support::agent::Agent;
use crate::support::assert_contains;
use crate::support::files::{self, Snapshot};
use crate::support::machine::Machine;

/// Runs the last line's command as cron would.
fn run_last_entry(machine: &Machine) {
    let crontab = files::read_text(&machine.resolve_path("crontab"));
    let command = crontab.lines().last().unwrap().splitn(6, ' ').last().unwrap();
    assert_eq!(command.matches('%').count(), command.matches(r"\%").count());
    let mut shell = machine.create_program_command("/bin/sh");
    shell.env_clear().env("PATH", machine.test_env.root().join("bin"));
    let output = shell.args(["-c", &command.replace(r"\%", "%")]).output().unwrap();
    assert!(output.stdout.is_empty() && output.stderr.is_empty(), "cron would mail {output:?}");
}

#[test]
fn syncs_directories_from_shell_environment_and_logs_failures() {
    let laptop =
        create_machine_with_mock("crontab", CRONTAB).with_variable("CLAUDE_CONFIG_DIR", "moved");
    laptop.start_session_in("moved", Agent::Claude, "app", "from cron");
    laptop.run(INSTALL, 0);
    laptop.test_env.get_remote().with_outage(|| run_last_entry(&laptop));
    let log = laptop.run_json(STATUS, 0)[0]["logs"].as_str().unwrap().to_owned();
    assert_contains(&files::read_text(log.as_ref()), "remote.git");
    run_last_entry(&laptop);
    assert!(laptop.test_env.get_remote().contains_text("from cron"));
}

#[test]
fn install_is_idempotent_and_uninstall_keeps_other_entries() {
    let laptop = create_machine_with_mock("crontab", CRONTAB);
    let other_entries = b"# caf\xe9\nMAILTO=me\n\n0 3 * * * chronicle verify\n";
    laptop.write("crontab", other_entries);
    let before = Snapshot::from_directory(&laptop.home);
    assert_contains(&laptop.run(&["schedule", "install", "-n"], 0).stdout, "-59/5 * * * *");
    Snapshot::from_directory(&laptop.home).assert_unchanged_since(&before);

    laptop.run(INSTALL, 0);
    assert_contains(&laptop.run(INSTALL, 0).stdout, "nothing to change");
    laptop.run(UNINSTALL, 0);
    files::assert_bytes(&laptop.resolve_path("crontab"), other_entries);
    assert_contains(&laptop.run(&["status"], 0).stdout, "schedule      none");
}

#[test]
fn does_not_replace_unreadable_crontab() {
    let body = format!("[ $1 = -l ] && {{ echo 'I/O error' >&2; exit 1; }}\n{CRONTAB}");
    let laptop = create_machine_with_mock("crontab", &body);
    assert_contains(&laptop.run(INSTALL, 1).stderr, "I/O error");
    assert!(!laptop.resolve_path("crontab").exists());
}

#[test]
fn status_reports_each_supported_interval_and_next_run() {
    let laptop = create_machine_with_mock("crontab", CRONTAB);
    for seconds in [60, 900, 3600, 6 * 3600, 24 * 3600] {
        laptop.configure(&format!("schedule: {{ interval: {seconds}s }}"));
        laptop.run(INSTALL, 0);
        let before = Timestamp::now();
        let schedule = &laptop.run_json(&["status"], 0)["schedule"][0];
        assert_eq!(schedule["interval_seconds"], seconds);
        let next: Timestamp = schedule["next_run"].as_str().unwrap().parse().unwrap();
        assert!(next > before && next.as_second() <= Timestamp::now().as_second() + seconds);
    }
    assert_eq!(files::read_text(&laptop.resolve_path("crontab")).lines().count(), 1);
}

#[test]
fn rejects_unsupported_interval_and_suggests_nearest() {
    let laptop = create_machine_with_mock("crontab", CRONTAB);
    for (interval, nearest) in [("7m", "to 6m"), ("10s", "to 1m"), ("100m", "to 2h")] {
        laptop.configure(&format!("schedule: {{ interval: {interval} }}"));
        assert_contains(&laptop.run(INSTALL, 2).stderr, nearest);
    }
}

#[test]
fn doctor_detects_missing_stale_or_stopped_schedule() {
    let laptop = create_machine_with_mock("crontab", CRONTAB);
    assert_eq!(get_doctor_check(&laptop, 0)["grade"], "warning");
    laptop.run(INSTALL, 0);
    assert_eq!(get_doctor_check(&laptop, 0)["grade"], "ok");

    laptop.configure("schedule: { interval: 10m }");
    let check = get_doctor_check(&laptop.clone().with_variable("PI_CODING_AGENT_DIR", "~/pi"), 0)
        .to_string();
    assert_contains(&check, "every 5m, but the manifest says 10m");
    assert_contains(&check, "a different PI_CODING_AGENT_DIR");
    let moved = laptop.clone().with_variable("XDG_STATE_HOME", laptop.resolve_path("state"));
    assert_contains(&get_doctor_check(&moved, 0).to_string(), "a different XDG_STATE_HOME");
    laptop.write("crontab", "");
    assert_eq!(get_doctor_check(&laptop, 1)["grade"], "failed");
}
