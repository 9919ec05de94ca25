//! Syncing Codex rollouts with a mock of Codex. `tests/slow/real_agents` uses the real program.

mod bundles;
mod files;
mod forks;
mod providers;
mod registration;
mod rollout;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::environment::TestEnvironment;
use crate::support::machine::Machine;

/// A mock that logs each start and request to `~/calls`, and returns an empty result for every
/// request.
const APP_SERVER: &str = r#"#!/bin/sh
echo "start $* hooks-off=$CHRONICLE_NO_HOOKS" >>"$HOME/calls"
id=0
while read -r line; do
    echo "$line" >>"$HOME/calls"
    case $line in *'"id":'*) id=$((id + 1)) && echo "{\"id\":$id,\"result\":{}}" ;; esac
done
"#;

/// Creates two machines whose `PATH` is only `~/bin`, which contains git.
fn create_pair_without_codex() -> (TestEnvironment, Machine, Machine) {
    let test_env = TestEnvironment::new();
    let (laptop, desktop) = (
        create_machine(&test_env, "laptop", "Users/alice"),
        create_machine(&test_env, "desktop", "home/robert.tables"),
    );
    (test_env, laptop, desktop)
}

fn create_machine(test_env: &TestEnvironment, name: &str, home: &str) -> Machine {
    let machine = test_env.create_machine(name, home);
    let path = std::env::var_os("PATH").unwrap();
    let git = std::env::split_paths(&path).map(|dir| dir.join("git")).find(|git| git.exists());
    std::os::unix::fs::symlink(git.unwrap(), machine.create_parent_directories("bin/git")).unwrap();
    let bin = machine.resolve_path("bin");
    machine.with_variable("PATH", bin)
}

fn create_pair() -> (TestEnvironment, Machine, Machine) {
    let (test_env, laptop, desktop) = create_pair_without_codex();
    install(&laptop, APP_SERVER);
    install(&desktop, APP_SERVER);
    (test_env, laptop, desktop)
}

fn install(machine: &Machine, script: &str) {
    machine.write("bin/codex", script);
    fs::set_permissions(machine.resolve_path("bin/codex"), fs::Permissions::from_mode(0o755))
        .unwrap();
}

#[track_caller]
fn assert_converged(test_env: &TestEnvironment, machines: &[&Machine]) {
    crate::support::environment::sync_all(machines);
    test_env.assert_idempotent(machines);
    for machine in machines {
        machine.run(&["verify"], 0);
    }
}
