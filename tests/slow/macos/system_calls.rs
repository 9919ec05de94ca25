//! Counts system calls with `strace`, and makes them fail as other file systems do.

use std::fs;
use std::process::Output;

use crate::support::agent::Agent::Claude;
use crate::support::environment::TestEnvironment;
use crate::support::files::{list_files_recursively, read_text};
use crate::support::machine::{Machine, STORE};
use crate::support::pair::{Pair, list_conversations};

const NO_EXCHANGE: &str = "inject=renameat2:error=EINVAL";

/// Runs chronicle with `args` under `strace` with `options`, and returns its output and the trace.
fn trace_command(machine: &Machine, options: &[&str], args: &[&str]) -> (Output, String) {
    let trace_path = machine.test_env.root().join("trace.txt");
    let mut command = machine.create_program_command("strace");
    command.args(["-f", "-y", "-o"]).arg(&trace_path).args(options);
    let output = command.arg(env!("CARGO_BIN_EXE_chronicle")).args(args).output().unwrap();
    (output, read_text(&trace_path))
}

/// The call that is an `fdatasync` on Linux is an `F_FULLFSYNC` on macOS.
#[test]
fn flushes_drive_cache_once_after_all_new_files() {
    let (_test_env, laptop, desktop) = TestEnvironment::create_pair();
    for index in 0..5 {
        laptop.start_session(Claude, &format!("app{index}"), "first");
    }
    laptop.sync();
    let (output, trace) = trace_command(&desktop, &["-e", "trace=fsync,fdatasync"], &["run"]);
    assert!(output.status.success(), "{output:?}");
    let calls = Vec::from_iter(trace.lines().filter(|line| line.contains("/.claude/")));
    let (last_call, earlier_calls) = calls.split_last().unwrap();
    assert!(last_call.contains("fdatasync("), "{trace}");
    assert!(earlier_calls.len() > 10 && earlier_calls.iter().all(|call| call.contains("fsync(")));
}

#[test]
fn falls_back_to_fsync_only_if_full_flush_is_unsupported() {
    for (errno, is_success) in [("EOPNOTSUPP", true), ("EIO", false)] {
        let pair = Pair::create_synced(Claude);
        pair.original.append_user_message("second");
        pair.laptop.sync();
        let injection = format!("inject=fdatasync:error={errno}");
        let options = ["-e", &injection, "-P", pair.copy.path.to_str().unwrap()];
        let (output, trace) = trace_command(&pair.desktop, &options, &["run"]);
        assert_eq!(output.status.success(), is_success, "{output:?}");
        assert_eq!(trace.contains(" fsync("), is_success, "{trace}");
    }
}

/// Returns a machine without a remote, whose only copy of a session is in a damaged store.
fn create_machine_with_damaged_store() -> (Machine, String) {
    let laptop = TestEnvironment::new().create_blank_machine("laptop", "Users/alice");
    let session = laptop.start_session(Claude, "app", "first");
    laptop.sync();
    session.delete();
    for file in list_files_recursively(&laptop.resolve_path(STORE).join("store.git/objects/pack")) {
        if file.extension().is_some_and(|extension| extension == "idx") {
            fs::remove_file(file).unwrap();
        }
    }
    laptop.run(&["verify"], 1);
    (laptop, session.id)
}

#[track_caller]
fn assert_restorable(machine: &Machine, session_id: &str) {
    machine.sync();
    machine.run(&["verify"], 0);
    machine.run(&["restore", session_id], 0);
    assert_eq!(list_conversations(machine, Claude), [["first"]]);
    assert!(!machine.resolve_path(STORE).join("store.pending").exists());
}

#[test]
fn repairs_store_without_rename_exchange() {
    let (laptop, session_id) = create_machine_with_damaged_store();
    let (output, trace) = trace_command(&laptop, &["-e", NO_EXCHANGE], &["verify", "--repair"]);
    assert!(output.status.success(), "{output:?}");
    assert!(trace.contains("RENAME_EXCHANGE) = -1 EINVAL"));
    assert_restorable(&laptop, &session_id);
}

#[test]
fn finishes_interrupted_swap_of_stores() {
    let (laptop, session_id) = create_machine_with_damaged_store();
    let store = laptop.resolve_path(STORE).join("store.git");
    let pending_store = store.with_extension("pending");
    // `-P` matches the source of a rename, so the second match is the last rename of the swap.
    let mut options = vec!["-e", NO_EXCHANGE, "-e", "inject=/^rename(at)?$:signal=KILL:when=2"];
    options.extend(["-P", pending_store.to_str().unwrap(), "-P", store.to_str().unwrap()]);
    trace_command(&laptop, &options, &["verify", "--repair"]);
    assert!(pending_store.exists() && !store.exists());
    assert_restorable(&laptop, &session_id);
}
