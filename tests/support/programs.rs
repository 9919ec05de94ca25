//! Helpers that run external programs, and mock the programs that chronicle starts.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::files;
use super::machine::Machine;

pub fn get_search_path() -> String {
    std::env::var("PATH").unwrap()
}

/// Returns the absolute path of `program` if it is on `PATH`. With a bare name and a cleared
/// environment, `Command` has to fork the whole test process, which is several times slower.
pub fn find_program(program: &str) -> PathBuf {
    let search_path = get_search_path();
    let mut candidates =
        std::env::split_paths(&search_path).map(|directory| directory.join(program));
    candidates.find(|path| path.is_file()).unwrap_or_else(|| program.into())
}

/// Returns a command that runs `program` in `dir`, with `HOME` set to `dir` and no user
/// configuration.
pub fn create_isolated_command(dir: &Path, program: &str) -> Command {
    let mut command = Command::new(find_program(program));
    command.env_clear().env("PATH", get_search_path()).env("HOME", dir).current_dir(dir);
    command
}

#[track_caller]
pub fn run_program(dir: &Path, program: &str, args: &[&str]) {
    let output = create_isolated_command(dir, program).args(args).output();
    let output = output.unwrap_or_else(|cause| panic!("cannot run {program}: {cause}"));
    assert!(output.status.success(), "{program} {args:?}: {output:?}");
}

pub fn write_script(path: &Path, body: &str) {
    files::write(path, format!("#!/bin/sh\n{body}\n"));
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// Configures an askpass program for ssh and git, which creates `~/asked` if it is called.
pub fn with_askpass(machine: Machine) -> Machine {
    let dialog = machine.resolve_path("dialog");
    write_script(&dialog, &format!("touch '{}'; exit 1", machine.format_path("asked")));
    let machine =
        machine.with_variable("SSH_ASKPASS", &dialog).with_variable("GIT_ASKPASS", &dialog);
    machine.with_variable("SSH_ASKPASS_REQUIRE", "force").with_variable("DISPLAY", ":none")
}
