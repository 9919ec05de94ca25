//! Uses a system call trace to check that files are flushed in the order that `docs/format.md`
//! specifies, and kills a run at chosen system calls.

use crate::support::agent::Agent::Claude;
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::files::{append, read_text, write};
use crate::support::machine::Machine;
use crate::support::pair::{Pair, list_conversations};

/// The file that a system call writes or flushes.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Target {
    Pack,
    Reference,
    AgentFile,
    SyncedFiles,
    State,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Call {
    Write(Target),
    Flush(Target),
}

/// Parses a line such as `12 fsync(5</home/bob/.claude/a.jsonl>) = 0`.
fn parse_call(line: &str) -> Option<Call> {
    let (name, arguments) = line.split_once('(')?;
    let path = arguments.split_once('>')?.0;
    let target = match path {
        _ if path.contains("/store.git/objects/pack/") => Target::Pack,
        _ if path.contains("/store.git/refs/") => Target::Reference,
        _ if path.contains("/.claude/") => Target::AgentFile,
        _ if path.ends_with("/had.sqlite-wal") => Target::SyncedFiles,
        _ if path.ends_with("/state.sqlite-wal") => Target::State,
        _ => return None,
    };
    Some(if name.ends_with("sync") { Call::Flush(target) } else { Call::Write(target) })
}

fn trace_stage(machine: &Machine, stage: &str) -> Vec<Call> {
    let trace_path = machine.test_env.root().join("trace.txt");
    let mut command = machine.create_program_command("strace");
    command.args(["-f", "-y", "-e", "trace=fsync,fdatasync,write,writev,pwrite64", "-o"]);
    command.arg(&trace_path).args([env!("CARGO_BIN_EXE_chronicle"), "run", "--stage", stage]);
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    read_text(&trace_path).lines().filter_map(parse_call).collect()
}

/// Asserts that each of `targets` is flushed between its last write and the last write to the next
/// target.
#[track_caller]
fn assert_flush_order(calls: &[Call], targets: &[Target]) {
    let find_last_write = |target| {
        let index = calls.iter().rposition(|&call| call == Call::Write(target));
        index.unwrap_or_else(|| panic!("no write to {target:?} in {calls:?}"))
    };
    for pair in targets.windows(2) {
        let between = calls.get(find_last_write(pair[0])..find_last_write(pair[1]));
        let is_flushed = between.is_some_and(|calls| calls.contains(&Call::Flush(pair[0])));
        assert!(is_flushed, "{:?} is not flushed before {:?} in {calls:?}", pair[0], pair[1]);
    }
}

#[test]
fn flushes_pack_reference_synced_files_and_state_in_order() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "dev/app", "first");
    laptop.sync();
    session.append_user_message("second");
    laptop.run(&["run", "--stage", "discover"], 0);
    let calls = trace_stage(&laptop, "canonicalize");
    assert_flush_order(
        &calls,
        &[Target::Pack, Target::Reference, Target::SyncedFiles, Target::State],
    );
}

#[test]
fn flushes_agent_file_synced_files_and_state_in_order() {
    let (_test_env, laptop, desktop) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "dev/app", "first");
    write(&session.get_memory_path("MEMORY.md"), "first\n");
    sync_all(&[&laptop, &desktop]);

    let append_turn = || session.append_user_message("second");
    let create_session = || drop(laptop.start_session(Claude, "dev/app", "other"));
    let edit_memory = || append(&session.get_memory_path("MEMORY.md"), "second\n");
    for change in [&append_turn as &dyn Fn(), &create_session, &edit_memory] {
        change();
        laptop.sync();
        desktop.run(&["run", "--stage", "merge"], 0);
        let calls = trace_stage(&desktop, "materialize");
        assert_flush_order(&calls, &[Target::AgentFile, Target::SyncedFiles, Target::State]);
    }
}

#[test]
fn reopens_side_after_kill_at_each_step_of_its_removal() {
    for kills_at_sidecar in [false, true] {
        let pair = Pair::create_synced(Claude);
        let sidecar = pair.copy.get_sidecar_path("tool-results/a.txt");
        pair.original.append_user_message("left");
        pair.copy.append_user_message("right");
        write(&sidecar, "output");
        pair.sync_both_ways();
        pair.laptop.run(&["forks", "keep", &pair.original.id], 0);

        let mut command = pair.desktop.create_program_command("strace");
        command.args(["-f", "-o", "/dev/null", "-e", "inject=/^unlink:signal=KILL", "-P"]);
        command.arg(if kills_at_sidecar { &sidecar } else { &pair.copy.path });
        assert!(
            !command
                .args([env!("CARGO_BIN_EXE_chronicle"), "run"])
                .output()
                .unwrap()
                .status
                .success()
        );
        assert_eq!((pair.copy.exists(), sidecar.exists()), (!kills_at_sidecar, true));

        let forks = pair.laptop.run_json(&["forks"], 0);
        let closed_id = forks[0]["sides"][1]["fork_ids"][0].as_str().unwrap();
        pair.laptop.run(&["forks", "keep", closed_id], 0);
        pair.desktop.sync();
        assert_eq!(list_conversations(&pair.desktop, Claude), [["first", "right"]]);
        assert_eq!(read_text(&sidecar), "output");
        pair.assert_idempotent();
    }
}
