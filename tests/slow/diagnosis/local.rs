//! Detecting and repairing corruption in the local store.

use std::fs;

use crate::diagnosis::{
    Repository, archive_three_turns, assert_remote_is_complete, list_faults, overwrite_file,
};
use crate::support::agent::Agent::{self, Claude};
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::files::{self, Snapshot, list_files_recursively};
use crate::support::machine::{Machine, STATE, STORE};
use crate::support::remote::git;
use crate::support::{assert_contains, assert_not_contains};

fn has_damaged_store(machine: &Machine) -> bool {
    machine.resolve_path(STORE).join("damaged.git").exists()
}

/// Asserts that `verify` reports `damage` as `fault`, and that either the remote or the transcript
/// alone suffices for the repair.
#[track_caller]
fn assert_repaired(fault: &str, damage: impl Fn(&Machine)) {
    for from_remote in [true, false] {
        let (test_env, laptop, session) = archive_three_turns();
        if from_remote {
            session.delete()
        } else {
            test_env.get_remote().create()
        }
        damage(&laptop);
        for _ in 0..2 {
            let report = laptop.run_json(&["verify"], 1);
            assert!(list_faults(&report["damage"]).contains(&fault), "{report:#}");
        }
        let repair = laptop.run_json(&["verify", "--repair"], 0);
        assert!(list_faults(&repair["found"]).contains(&fault), "{repair:#}");
        assert!(!has_damaged_store(&laptop));
        assert_eq!(session.exists(), !from_remote);
        laptop.run(&["verify", "--remote"], 0);
        assert_remote_is_complete(&test_env);
    }
}

/// Asserts that, without another copy, the repair reports the loss and keeps the corrupt store.
#[track_caller]
fn assert_unrecoverable(damage: impl Fn(&Machine)) {
    let (test_env, laptop, session) = archive_three_turns();
    session.delete();
    test_env.get_remote().create();
    damage(&laptop);
    let stdout = laptop.run(&["verify", "--repair"], 1).stdout;
    assert_contains(&stdout, &format!("damaged   claude {}.jsonl", session.id));
    assert_contains(&stdout, "damaged.git");
    assert!(has_damaged_store(&laptop));
    assert!(test_env.get_remote().contains_text("first"));
    laptop.run(&["verify"], 1);

    laptop.run(&["forget", "--project", "~/dev/app", "--yes"], 0);
    laptop.run(&["verify"], 0);
}

fn remove_segment(machine: &Machine) {
    let archive = Repository::open_archive(machine);
    let path = archive.find_segment_path(2);
    let blob = archive.read_blob(&path);
    archive.commit_file(&path, None);
    let parentless = archive.run_git(&["commit-tree", "refs/archive^{tree}", "-m", "Damage"]);
    archive.run_git(&["update-ref", "refs/archive", &parentless]);
    fs::remove_file(archive.0.join("index")).unwrap();
    archive.run_git(&["update-ref", "-d", "refs/remotes/origin/tip"]);
    archive.run_git(&["update-ref", "-d", "refs/outbox/origin"]);
    archive.run_git(&["repack", "-adq"]);
    assert!(
        list_files_recursively(&archive.0)
            .iter()
            .all(|file| !files::contains(&files::read(file), &blob))
    );
}

fn truncate_pack(machine: &Machine) {
    let archive = Repository::open_archive(machine);
    archive.modify_packs(&archive.read_blob(&archive.find_segment_path(1)), |pack, offset| {
        pack.truncate(offset + 20)
    });
}

#[test]
fn verify_accepts_intact_history_without_writing() {
    let (_, laptop, desktop) = TestEnvironment::create_pair();
    for agent in Agent::ALL {
        let session = laptop.start_session(
            agent,
            "dev/app",
            &format!("see {}", laptop.format_path("dev/app/a.rs")),
        );
        sync_all(&[&laptop, &desktop]);
        session.append_user_message("left");
        session.append_exit_records();
        session.locate_on(&desktop).append_user_message("right");
        if agent == Claude {
            files::write(
                &session.get_memory_path("MEMORY.md"),
                format!("in {}\nmore", laptop.format_path("dev")),
            );
        }
    }
    sync_all(&[&laptop, &desktop]);
    for machine in [&laptop, &desktop] {
        let before = Snapshot::from_directory(&machine.home);
        let report = machine.run_json(&["verify", "--remote"], 0);
        Snapshot::from_directory(&machine.home).assert_unchanged_since(&before);
        let lines = |entry: &files::Entry| String::from_utf8_lossy(&entry.bytes).lines().count();
        assert_eq!(report["local"]["files"], 5);
        assert_eq!(
            report["local"]["identical"],
            machine.take_snapshot().0.values().map(lines).sum::<usize>()
        );
    }
}

#[test]
fn verify_counts_unarchived_lines_without_reporting_damage() {
    let (test_env, laptop, session) = archive_three_turns();
    session.append_record(&serde_json::json!({ "type": "note" }));
    session.append("{\"half\":");
    assert_eq!(laptop.run_json(&["verify"], 0)["local"]["unarchived"], 1);
    let unused = test_env.create_blank_machine("new", "home/new");
    unused.run(&["verify"], 0);
    assert!(list_files_recursively(&unused.home).is_empty());
}

#[test]
fn verify_accepts_changed_tokens() {
    let (_, laptop, desktop) = TestEnvironment::create_pair();
    laptop.configure("tokens: { PROJECTS: ~/dev }");
    laptop.start_session(Claude, "dev/app", "first");
    sync_all(&[&laptop, &desktop]);
    desktop.configure("tokens: { PROJECTS: ~/code }");
    assert_ne!(desktop.run_json(&["verify"], 0)["local"]["other_paths"], 0);
}

#[test]
fn repair_reports_edited_line_without_changing_it() {
    let (_, laptop, session) = archive_three_turns();
    let edited = session.read_text().replace("second", "other");
    let line = edited.lines().position(|line| line.contains("other")).unwrap() + 1;
    fs::write(&session.path, &edited).unwrap();
    let stdout = laptop.run(&["verify", "--repair"], 1).stdout;
    assert_contains(&stdout, &format!("{}: line {line} differs", session.path.display()));
    assert_eq!(session.read_text(), edited);
}

#[test]
fn repairs_flipped_bit() {
    assert_repaired("segment", |machine| Repository::open_archive(machine).flip_bit(1));
}

#[test]
fn repairs_missing_segment() {
    assert_repaired("missing", remove_segment);
}

#[test]
fn detects_missing_segment_without_state() {
    assert_repaired("missing", |machine| {
        remove_segment(machine);
        machine.remove_directory(STATE);
    });
}

#[test]
fn repairs_truncated_pack() {
    assert_repaired("store", truncate_pack);
}

#[test]
fn repairs_deleted_state() {
    assert_repaired("state", |machine| machine.remove_directory(STATE));
}

#[test]
fn repairs_deleted_store() {
    assert_repaired("missing", |machine| machine.remove_directory(&format!("{STORE}/store.git")));
}

#[test]
fn recreates_corrupt_synced_files_database() {
    let (test_env, laptop, _) = archive_three_turns();
    laptop.write(&format!("{STORE}/had.sqlite"), "garbage ".repeat(999));
    assert_eq!(list_faults(&laptop.run_json(&["verify"], 1)["damage"]), ["record"]);
    laptop.run(&["verify", "--repair"], 0);
    test_env.assert_idempotent(&[&laptop]);
}

#[test]
fn reports_flipped_bit_as_unrecoverable_without_another_copy() {
    assert_unrecoverable(|machine| Repository::open_archive(machine).flip_bit(1));
}

#[test]
fn reports_missing_segment_as_unrecoverable_without_another_copy() {
    assert_unrecoverable(remove_segment);
}

#[test]
fn reports_truncated_pack_as_unrecoverable_without_another_copy() {
    assert_unrecoverable(truncate_pack);
}

#[test]
fn recovers_segments_when_references_and_trees_are_corrupt() {
    let (test_env, laptop, session) = archive_three_turns();
    session.delete();
    test_env.get_remote().create();
    let archive = Repository::open_archive(&laptop);
    for blob in [0, 1, 2].map(|turn| archive.read_blob(&archive.find_segment_path(turn))) {
        archive.modify_packs(&blob, |pack, offset| pack.truncate(offset + blob.len() + 4));
    }
    overwrite_file(&archive.0.join("refs/archive"), b"garbage");
    laptop.remove_directory(STATE);
    assert_contains(&laptop.run(&["run"], 1).stderr, "verify --repair");

    laptop.run(&["verify", "--repair"], 0);
    git(&archive.0, &["fsck", "--strict"]);
    assert_remote_is_complete(&test_env);
}

#[test]
fn repairs_corrupt_memory_from_local_file() {
    let (test_env, laptop, session) = archive_three_turns();
    files::write(&session.get_memory_path("MEMORY.md"), "a note\n");
    laptop.sync();
    test_env.get_remote().create();
    let archive = Repository::open_archive(&laptop);
    let is_note = |turn: &usize| {
        files::contains(
            &zstd::decode_all(&archive.read_blob(&archive.find_segment_path(*turn))[..]).unwrap(),
            "a note",
        )
    };
    archive.flip_bit((0..4).find(is_note).unwrap());
    assert_contains(&laptop.run(&["verify"], 1).stdout, "MEMORY.md");
    laptop.run(&["verify", "--repair"], 0);
    assert!(test_env.get_remote().contains_text("a note"));
}

#[test]
fn repair_does_not_restore_forgotten_session() {
    let (_, laptop, _) = archive_three_turns();
    let other = laptop.start_session(Claude, "dev/app", "private");
    laptop.sync();
    laptop.run(&["forget", &other.id, "--yes"], 0);
    laptop.sync();
    laptop.run(&["verify", "--remote"], 0);
    overwrite_file(&Repository::open_archive(&laptop).0.join("refs/archive"), b"garbage");
    laptop.run(&["verify", "--repair"], 0);
    assert_not_contains(&laptop.run(&["list"], 0).stdout, &other.id);
}
