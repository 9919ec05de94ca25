//! `chronicle schedule`, with mocks of `crontab` and `launchctl`, and a private systemd.

mod cron;
mod launchd;
mod nix;
mod timer_failures;
mod user_systemd;
mod variables;

use std::os::unix::fs::symlink;

use crate::support::environment::TestEnvironment;
use crate::support::machine::Machine;
use crate::support::programs;
use serde_json::Value;

const INSTALL: &[&str] = &["schedule", "install"];
const UNINSTALL: &[&str] = &["schedule", "uninstall"];
const STATUS: &[&str] = &["schedule", "status"];
/// A directory name that every scheduler misparses unless it is quoted.
const NAME_WITH_METACHARACTERS: &str = "o'b 5%h $HOME & co";

const CRONTAB: &str = r#"[ "$1" = -l ] || exec cat >"$HOME/crontab"
[ -f "$HOME/crontab" ] || { echo 'no crontab for you' >&2; exit 1; }
cat "$HOME/crontab""#;

/// Creates a machine whose `PATH` has only a mock of `program` and basic tools, and no real
/// scheduler.
fn create_machine_with_mock(program: &str, body: &str) -> Machine {
    let machine = TestEnvironment::new().create_machine("laptop", NAME_WITH_METACHARACTERS);
    let bin = machine.test_env.root().join("bin");
    programs::write_script(&bin.join(program), body);
    programs::write_script(&bin.join("sleep"), "");
    for tool in ["cat", "date", "git", "mkdir", "mv", "nice", "rm", "wc"] {
        let path = programs::get_search_path();
        let mut candidates = std::env::split_paths(&path).map(|dir| dir.join(tool));
        symlink(candidates.find(|candidate| candidate.exists()).unwrap(), bin.join(tool)).unwrap();
    }
    machine.with_variable("PATH", bin)
}

fn get_doctor_check(machine: &Machine, status: i32) -> Value {
    let checks = machine.run_json(&["doctor"], status);
    checks.as_array().unwrap().iter().find(|check| check["name"] == "schedule").unwrap().clone()
}
