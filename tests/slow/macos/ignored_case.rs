//! Syncs with a machine whose agent directory ignores case.

use std::fs;
use std::process::Child;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::agent::Agent::Claude;
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::files::write;
use crate::support::machine::Machine;
use crate::support::memory::{append_to_memory, read_memory, write_memory};
use crate::support::pair::list_conversations;
use crate::support::{assert_contains, get_project_file};

const MOUNT_TIMEOUT: Duration = Duration::from_secs(30);

/// The FUSE server for a machine's `~/.claude`, or `None` if the disk itself ignores case.
struct Mount(Option<Child>);

impl Mount {
    fn new(machine: &Machine) -> Self {
        let [source, mountpoint] = ["disk", ".claude"].map(|name| machine.resolve_path(name));
        fs::create_dir(&mountpoint).unwrap();
        if machine.resolve_path(".CLAUDE").exists() {
            return Self(None);
        }
        write(&source.join("probe"), "");
        // Debian installs fusepy for this interpreter only.
        let mut command = machine.create_program_command("/usr/bin/python3");
        command.arg(get_project_file("tests/slow/macos/ignore_case.py"));
        let mount = Self(Some(command.arg(source).arg(&mountpoint).spawn().unwrap()));
        let start = Instant::now();
        while !mountpoint.join("PROBE").exists() {
            assert!(start.elapsed() < MOUNT_TIMEOUT, "timed out mounting {mountpoint:?}");
            sleep(Duration::from_millis(20));
        }
        mount
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        if let Some(server) = &mut self.0 {
            // libfuse unmounts on `SIGTERM`.
            let _ = kill_process(Pid::from_child(server), Signal::TERM);
            let _ = server.wait();
        }
    }
}

#[test]
fn syncs_memory_and_sessions_into_directory_with_other_case() {
    let (test_env, mac, desktop) = TestEnvironment::create_pair();
    let _mount = Mount::new(&mac);
    let mac_session = mac.start_session(Claude, "Code/app", "first");
    write_memory(&mac_session, "from the mac\n");
    let desktop_session = desktop.start_session(Claude, "code/app", "second");
    write_memory(&desktop_session, "from the desktop\n");
    sync_all(&[&mac, &desktop]);
    assert_contains(&read_memory(&mac_session), "from the mac\n");
    assert_contains(&read_memory(&mac_session), "from the desktop\n");

    append_to_memory(&desktop_session, "later\n");
    desktop_session.append_user_message("third");
    sync_all(&[&desktop, &mac]);
    assert_contains(&read_memory(&mac_session), "later\n");
    assert_eq!(list_conversations(&mac, Claude), [vec!["first"], vec!["second", "third"]]);

    append_to_memory(&mac_session, "last\n");
    sync_all(&[&mac, &desktop]);
    assert_contains(&read_memory(&mac_session), "from the desktop\n");
    assert!(!mac.sync().stdout.contains("waiting"));
    test_env.assert_idempotent(&[&mac, &desktop]);
}

#[test]
fn converges_after_first_pull_of_both_case_variants() {
    let (test_env, mac, desktop) = TestEnvironment::create_pair();
    let _mount = Mount::new(&mac);
    for project in ["Code/app", "code/app"] {
        write_memory(&desktop.start_session(Claude, project, project), &format!("in {project}\n"));
    }
    desktop.sync();
    mac.sync();
    mac.sync();
    assert_eq!(list_conversations(&mac, Claude), [["Code/app"], ["code/app"]]);
    let memory = read_memory(&mac.list_sessions(Claude)[0]);
    assert_contains(&memory, "in Code/app\n");
    assert_contains(&memory, "in code/app\n");
    sync_all(&[&mac, &desktop]);
    test_env.assert_idempotent(&[&mac, &desktop]);
}

#[test]
fn reports_file_whose_name_differs_only_in_case() {
    let (_test_env, mac, desktop) = TestEnvironment::create_pair();
    let _mount = Mount::new(&mac);
    write(&mac.start_session(Claude, "app", "first").get_memory_path("Notes.md"), "mac\n");
    write(&desktop.start_session(Claude, "app", "second").get_memory_path("notes.md"), "desktop\n");
    desktop.sync();
    assert_contains(
        &mac.run(&["run"], 3).stderr,
        "the file system is case-insensitive, and already has",
    );
}
