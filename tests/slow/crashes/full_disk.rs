//! Tests ENOSPC handling on a small tmpfs in a private mount namespace.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io, thread};

use fastrand::Rng;

use crate::crashes::get_seeds;
use crate::crashes::workload::Workload;
use crate::support::assert_contains;
use crate::support::machine::{Machine, STAGES};

const IN_NAMESPACE_VARIABLE: &str = "CHRONICLE_TEST_UNSHARED";

/// Re-executes the current test in a new mount namespace, and calls `test` only in that process.
fn run_in_own_namespace(test: impl FnOnce()) {
    if env::var_os(IN_NAMESPACE_VARIABLE).is_some() {
        return test();
    }
    let mut unshare = Command::new("unshare");
    unshare.args(["--map-root-user", "--mount"]).arg(env::current_exe().unwrap());
    let output = unshare
        .args(["--exact", thread::current().name().unwrap()])
        .env(IN_NAMESPACE_VARIABLE, "1");
    let output = output.output().unwrap();
    let messages = [output.stdout, output.stderr].concat();
    assert_contains(&String::from_utf8_lossy(&messages), "ok. 1 passed");
}

struct Disk(PathBuf);

impl Disk {
    fn mount(directory: &Path) -> Self {
        let mut mount = Command::new("mount");
        mount.args(["-t", "tmpfs", "-o", "size=24m", "tmpfs"]).arg(directory);
        assert!(mount.status().unwrap().success());
        Self(directory.to_owned())
    }

    /// Calls `action` while the file system has only `free_bytes` bytes free.
    fn with_full_disk<T>(&self, free_bytes: u64, action: impl FnOnce() -> T) -> T {
        let path = self.0.join("filler");
        let mut filler = File::create(&path).unwrap();
        let write_error = io::copy(&mut io::repeat(0), &mut filler).unwrap_err();
        assert_eq!(write_error.kind(), io::ErrorKind::StorageFull);
        filler.set_len(filler.metadata().unwrap().len().saturating_sub(free_bytes)).unwrap();
        let result = action();
        fs::remove_file(path).unwrap();
        result
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

/// Runs `stage` and returns whether it succeeded. Asserts that a failure mentions the full disk.
fn try_stage(machine: &Machine, stage: &str) -> bool {
    let output = machine.create_command(&["run", "--stage", stage]).output().unwrap();
    let messages = String::from_utf8_lossy(&output.stderr).to_lowercase();
    let mentions_disk = messages.contains("space") || messages.contains("disk");
    let is_expected_failure = matches!(output.status.code(), Some(1 | 3 | 75)) && mentions_disk;
    assert!(output.status.success() || is_expected_failure, "{stage}: {output:?}");
    output.status.success()
}

#[test]
fn recovers_from_enospc_in_any_stage_without_loss_or_fork() {
    run_in_own_namespace(|| {
        for seed in get_seeds(0..1) {
            let mut workload = Workload::new(seed, 2);
            let mut rng = Rng::with_seed(seed);
            workload.max_text_bytes = 60_000;
            let machine = &workload.machines[0];
            let other = &workload.machines[1];
            let disk = Disk::mount(&machine.home);
            machine.configure(&workload.settings);
            for (index, stage) in STAGES.into_iter().enumerate() {
                workload.append_turns(other, &mut rng);
                other.sync();
                workload.append_turns(machine, &mut rng);
                for earlier_stage in &STAGES[..index] {
                    machine.run(&["run", "--stage", earlier_stage], 0);
                }
                // The free space grows with each attempt, so that successive writes fail.
                let mut free_bytes = 0;
                while !disk.with_full_disk(free_bytes, || try_stage(machine, stage)) {
                    free_bytes += rng.u64(4096..8192 + free_bytes / 2);
                }
                assert!(free_bytes > 0, "{stage} succeeded with 0 free bytes");
                machine.sync();
            }
            workload.assert_recovers();
        }
    });
}

#[test]
fn completes_push_after_remote_enospc() {
    run_in_own_namespace(|| {
        for seed in get_seeds(0..1) {
            let workload = Workload::new(seed, 2);
            let mut rng = Rng::with_seed(seed);
            let remote = workload.test_env.get_remote();
            let disk = Disk::mount(&remote.path);
            remote.git(&["init", "--quiet", "--bare", "--template="]);
            for machine in &workload.machines {
                workload.append_turns(machine, &mut rng);
                let mut free_bytes = 0;
                while !disk.with_full_disk(free_bytes, || {
                    machine.create_command(&["run"]).output().unwrap().status.success()
                }) {
                    free_bytes += rng.u64(4096..8192 + free_bytes / 2);
                }
                assert!(free_bytes > 0, "the push succeeded with 0 free bytes");
            }
            workload.assert_recovers();
        }
    });
}
