//! Purges that fail, and searches that overlap a purge.

use std::fs::File;
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use crate::query::{CACHE, assert_cache_lacks, assert_finds, list_ids, run_unprivileged, set_mode};
use crate::support::agent::Agent::Claude;
use crate::support::assert_contains;
use crate::support::environment::TestEnvironment;
use crate::support::files::write;
use crate::support::machine::STORE;

#[test]
fn purge_reports_failed_removal_and_next_run_retries() {
    let directories =
        [format!("{STORE}/damaged.git"), format!("{STORE}/scratch-old"), format!("{CACHE}/words")];
    for directory in directories {
        let (_test_env, laptop, _) = TestEnvironment::create_pair();
        let session = laptop.start_session(Claude, "app", "zyzzyva");
        laptop.sync();
        let directory = laptop.resolve_path(directory);
        write(&directory.join("copy"), "zyzzyva");

        set_mode(&directory, 0o500);
        let output = run_unprivileged(&laptop, &["forget", &session.id, "--purge", "--yes"], 1);
        assert_contains(&output.stderr, directory.to_str().unwrap());
        run_unprivileged(&laptop, &["run"], 1);

        set_mode(&directory, 0o700);
        laptop.sync();
        assert!(!directory.exists());
    }
}

#[test]
fn purge_removes_files_written_by_concurrent_index_update() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", "zyzzyva");
    laptop.sync();
    assert_finds(&laptop, &["zyzzyva"], &[&session]);

    let cache_lock = File::open(laptop.resolve_path(CACHE).join("lock")).unwrap();
    cache_lock.lock().unwrap();
    let mut command = laptop.create_command(&["forget", &session.id, "--purge", "--yes"]);
    let mut purge = command.stdout(Stdio::null()).spawn().unwrap();
    thread::sleep(Duration::from_secs(2));
    write(&laptop.resolve_path(CACHE).join("words/late"), "zyzzyva");
    drop(cache_lock);

    assert!(purge.wait().unwrap().success());
    assert_cache_lacks(&laptop, "zyzzyva");
}

#[test]
fn answers_queries_during_purge_without_caching_purged_text() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let kept = laptop.start_session(Claude, "app", "common kept");
    for round in 0..8 {
        let word = format!("zyzzyva{round}");
        let purged = laptop.start_session(Claude, "app", &format!("common {word}"));
        laptop.sync();
        thread::scope(|scope| {
            let purge = scope.spawn(|| {
                // `show` takes the run lock if it is free, and `forget` then exits with 75.
                let mut command =
                    laptop.create_command(&["forget", &purged.id, "--purge", "--yes"]);
                let mut output = command.output().unwrap();
                while output.status.code() == Some(75) {
                    output = command.output().unwrap();
                }
                assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            });
            while !purge.is_finished() {
                assert!(list_ids(&laptop, &["common"]).contains(&kept.id));
                if round % 2 == 1 {
                    assert_contains(&laptop.run(&["show", &kept.id], 0).stdout, "common kept");
                }
            }
        });
        assert_cache_lacks(&laptop, &word);
        assert_finds(&laptop, &["common"], &[&kept]);
    }
}
