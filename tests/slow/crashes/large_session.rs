//! Tests a session that exceeds both the memory limit of a run and a git host's push size limit.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::process::Stdio;

use wait4::Wait4;

use crate::support::agent::Agent;
use crate::support::environment::TestEnvironment;
use crate::support::machine::Machine;
use crate::support::session::Session;

const SESSION_BYTES: usize = 5_000_000_000;
const LONG_LINE_BYTES: usize = 25_000_000;
const MAX_MEMORY_BYTES: u64 = 300_000_000;
const TEXT_PLACEHOLDER: &str = "@text@";

/// A pre-receive hook that enforces GitHub's limits on the objects in the quarantine directory.
const SIZE_LIMIT_HOOK: &str = r#"
[ "$(du -sk "$GIT_QUARANTINE_PATH" | cut -f1)" -le 1953125 ] || { echo "push over 2 GB"; exit 1; }
git cat-file --batch-all-objects --batch-check='%(objectsize)' |
    awk '$1 > 104857600 { print "file over 100 MiB"; exit 1 }'"#;

/// Appends turns of random text, which compresses too little to fit in one push.
fn append_random_turns(session: &Session) {
    let mut rng = fastrand::Rng::with_seed(1);
    let random_bytes: Vec<u8> = (0..8 << 20).map(|_| rng.alphanumeric() as u8).collect();
    let mut writer = BufWriter::new(File::options().append(true).open(&session.path).unwrap());
    let mut turn: serde_json::Value =
        serde_json::from_str(&session.format_next_line(TEXT_PLACEHOLDER)).unwrap();
    let mut written_bytes = 0;
    let mut has_long_line = false;
    while written_bytes < SESSION_BYTES {
        let is_long = !has_long_line && written_bytes > SESSION_BYTES / 2;
        let length = if is_long { LONG_LINE_BYTES } else { rng.usize(1000..100_000) };
        let line = turn.to_string();
        let (before, after) = line.split_once(TEXT_PLACEHOLDER).unwrap();
        writer.write_all(before.as_bytes()).unwrap();
        for offset in (0..length).step_by(random_bytes.len() / 2) {
            let chunk_length = (length - offset).min(random_bytes.len() / 2);
            writer
                .write_all(
                    &random_bytes[(written_bytes + offset) % (random_bytes.len() - chunk_length)..]
                        [..chunk_length],
                )
                .unwrap();
        }
        writeln!(writer, "{after}").unwrap();
        turn["parentUuid"] =
            std::mem::replace(&mut turn["uuid"], session.machine.test_env.generate_uuid().into());
        written_bytes += length;
        has_long_line |= is_long;
    }
    writer.flush().unwrap();
}

/// Runs chronicle and returns the peak RSS in bytes of the process or any of its children.
fn measure_peak_memory(machine: &Machine) -> u64 {
    let exit_info =
        machine.create_command(&["run"]).stdout(Stdio::null()).spawn().unwrap().wait4().unwrap();
    assert!(exit_info.status.success(), "on {}: {}", machine.name, exit_info.status);
    let megabytes = exit_info.rusage.maxrss / 1_000_000;
    let time = exit_info.rusage.utime + exit_info.rusage.stime;
    println!("{}: {megabytes} MB, {time:.0?} of processor time", machine.name);
    exit_info.rusage.maxrss
}

#[test]
#[ignore = "takes 25 GB of disk and some minutes"]
fn syncs_5_gb_session_with_25_mb_line_within_memory_and_host_limits() {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    test_env.get_remote().install_hook("pre-receive", SIZE_LIMIT_HOOK);
    let original = laptop.start_session(Agent::Claude, "dev/app", "first");
    append_random_turns(&original);

    let peaks = [&laptop, &desktop].map(measure_peak_memory);

    assert!(
        test_env.get_remote().measure_size() > 2_000_000_000,
        "the remote is within the 2 GB limit of a single push"
    );
    let copy = original.locate_on(&desktop);
    assert_eq!(fs::read_dir(copy.get_directory()).unwrap().count(), 1);
    let read_lines = |session: &Session| BufReader::new(File::open(&session.path).unwrap()).lines();
    let mut copy_lines = read_lines(&copy).map(Result::unwrap);
    for (line_index, mut line) in read_lines(&original).map(Result::unwrap).enumerate() {
        // The project path follows the message text, so a reverse search finds it quickly.
        if let Some(offset) = line.rfind(&laptop.format_path("")) {
            line.replace_range(
                offset..offset + laptop.format_path("").len(),
                &desktop.format_path(""),
            );
        }
        assert!(copy_lines.next() == Some(line), "line {} differs", line_index + 1);
    }
    assert!(copy_lines.next().is_none(), "the copy has more lines than the original");
    assert!(peaks.iter().all(|&peak| peak < MAX_MEMORY_BYTES), "{peaks:?}");
}
