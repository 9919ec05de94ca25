//! Temporary copies of history are created next to the store, and removed by the command that
//! created them or by the next command.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Stdio;

use crate::support::agent::Agent::Claude;
use crate::support::environment::{DAY, TestEnvironment, get_past_time};
use crate::support::files::{read_mtime, set_mtime, write};
use crate::support::machine::{Machine, STORE};

fn list_scratch_directories(machine: &Machine) -> Vec<PathBuf> {
    let entries = fs::read_dir(machine.resolve_path(STORE)).unwrap().map(Result::unwrap);
    let scratch_entries =
        entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("scratch-"));
    scratch_entries.map(|entry| entry.path()).collect()
}

#[test]
fn writes_nothing_to_tmpdir_and_removes_scratch_directories() {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    let temp_directory = test_env.root().join("tmp");
    fs::create_dir(&temp_directory).unwrap();
    let laptop = laptop.with_variable("TMPDIR", &temp_directory);
    let session = laptop.start_session(Claude, "app", "first");
    desktop.start_session(Claude, "app", "backup");
    laptop.sync();
    session.append_user_message("second");
    // Creating or removing a directory entry would change this mtime.
    let modified_at = get_past_time(DAY);
    set_mtime(&temp_directory, modified_at);

    let backup = desktop.format_path(".claude");
    let commands: [&[&str]; 7] = [
        &["list"],
        &["status"],
        &["forks"],
        &["secrets"],
        &["run", "--dry-run"],
        &["verify", "--remote"],
        &["import", &backup, "--dry-run"],
    ];
    for args in commands {
        laptop.run(args, 0);
        assert_eq!(read_mtime(&temp_directory), modified_at, "{args:?}");
        assert_eq!(list_scratch_directories(&laptop), [] as [PathBuf; 0], "{args:?}");
    }
}

#[test]
fn removes_scratch_directory_of_killed_command() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", "first");
    laptop.sync();
    for args in [&["list"][..], &["search", "first"], &["run"]] {
        session.append_user_message(&"a long message ".repeat(200_000));
        let mut child = laptop.create_command(&["list"]).stdout(Stdio::null()).spawn().unwrap();
        while list_scratch_directories(&laptop).is_empty() {
            assert!(child.try_wait().unwrap().is_none(), "`list` made no scratch directory");
        }
        child.kill().unwrap();
        child.wait().unwrap();
        for directory in list_scratch_directories(&laptop) {
            assert_eq!(directory.metadata().unwrap().permissions().mode() & 0o777, 0o700);
        }

        laptop.run(args, 0);
        assert_eq!(list_scratch_directories(&laptop), [] as [PathBuf; 0], "{args:?}");
    }
}

#[test]
fn keeps_locked_scratch_directory() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let directory = laptop.resolve_path(STORE).join("scratch-used");
    write(&directory.join("copy"), "history");
    let lock = File::open(&directory).unwrap();
    lock.lock().unwrap();
    laptop.sync();
    laptop.run(&["list"], 0);
    assert!(directory.join("copy").exists());
}
