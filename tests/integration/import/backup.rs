//! Importing a backup of another machine's agent directories.

use std::fs;

use crate::support::agent::Agent;
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::import::{NO_ACTIONS, run_import};
use crate::support::session::Session;
use crate::support::{assert_contains, files};

#[test]
fn imports_from_any_directory_level_with_local_paths() {
    let levels = [
        (Agent::Claude, ["", ".claude/", ".claude/projects"].as_slice()),
        (Agent::Pi, &["", ".pi", ".pi/agent", ".pi/agent/sessions/"]),
    ];
    for (agent, level) in levels.iter().flat_map(|(a, all)| all.iter().map(|level| (*a, level))) {
        let (test_env, old_machine, new) = TestEnvironment::create_pair();
        let original = old_machine.start_session(agent, "dev/app", "first");
        original.append_user_message(&format!("see {}", old_machine.format_path("notes.txt")));
        let backup = test_env.root().join("backup");
        fs::rename(&old_machine.home, &backup).unwrap();

        let output = new.run(&["import", backup.join(level).to_str().unwrap()], 0);
        assert_contains(
            &output.stdout,
            &format!("Inferred the old home {}", old_machine.format_path("")),
        );
        assert_contains(&output.stdout, "The next `chronicle run`");
        assert!(!original.locate_on(&new).exists());
        assert_eq!(run_import(&new, &backup, &[]), NO_ACTIONS);
        fs::rename(&backup, &old_machine.home).unwrap();
        new.sync();
        original.locate_on(&new).assert_copy_of(&original);
        assert!(test_env.get_remote().contains_text("first"));
    }
}

#[test]
fn detects_renamed_session_directory_by_content() {
    for agent in Agent::ALL {
        let (test_env, old_machine, new) = TestEnvironment::create_pair();
        let original = old_machine.start_session(agent, "dev/app", "first");
        let backup = test_env.root().join("saved");
        fs::rename(original.get_directory().parent().unwrap(), &backup).unwrap();
        assert_eq!(run_import(&new, &backup, &[]), ["added"]);
        new.sync();
        assert_eq!(original.locate_on(&new).read_messages(), ["first"]);
    }
}

#[test]
fn imports_sidecars_and_keeps_local_memory() {
    let (_test_env, old_machine, new) = TestEnvironment::create_pair();
    let original = old_machine.start_session(Agent::Claude, "dev/app", "first");
    let copy = original.locate_on(&new);
    files::write(&original.get_sidecar_path("tool-results/a.txt"), old_machine.format_path("dev"));
    files::write(&original.get_memory_path("MEMORY.md"), "stale\n");
    files::write(&original.get_memory_path("more.md"), "only there\n");
    files::write(&copy.get_memory_path("MEMORY.md"), "ours\n");
    assert_eq!(run_import(&new, &old_machine.home, &[]), ["added"; 3]);
    new.sync();
    files::assert_bytes(&copy.get_sidecar_path("tool-results/a.txt"), new.format_path("dev"));
    files::assert_bytes(&copy.get_memory_path("MEMORY.md"), "ours\n");
    files::assert_bytes(&copy.get_memory_path("more.md"), "only there\n");
}

#[test]
fn extends_session_from_longer_backup_and_still_syncs_with_source() {
    for agent in Agent::ALL {
        let (test_env, old_machine, new) = TestEnvironment::create_pair();
        let original = old_machine.start_session(agent, "dev/app", "first");
        sync_all(&[&old_machine, &new]);
        original.append_user_message("second");
        assert_eq!(run_import(&new, &old_machine.home, &["--dry-run"]), ["extended"]);
        assert_eq!(run_import(&new, &old_machine.home, &[]), ["extended"]);
        original.append_user_message("third");
        sync_all(&[&new, &old_machine]);
        original.locate_on(&new).assert_copy_of(&original);
        assert_eq!(new.list_sessions(agent).len(), 1);
        test_env.assert_idempotent(&[&old_machine, &new]);
    }
}

#[test]
fn requires_home_option_when_home_is_ambiguous() {
    let (test_env, old_machine, new) = TestEnvironment::create_pair();
    let original = old_machine.start_session(Agent::Claude, "dev/app", "first");
    Session::new(
        &old_machine,
        Agent::Claude,
        ".claude",
        "/home/carol/x",
        &test_env.generate_uuid(),
    )
    .create_with_prompt("other");
    let output = new.run(&["import", &old_machine.format_path("")], 2);
    assert_contains(&output.stderr, "/home/carol");
    assert_contains(&output.stderr, "--home");
    assert_contains(
        &new.run(&["import", &old_machine.format_path(""), "--home", "alice"], 2).stderr,
        "absolute UTF-8 path",
    );
    assert_eq!(
        run_import(&new, &old_machine.home, &["--home", &(old_machine.format_path("") + "/")]),
        ["added"; 2]
    );
    new.sync();
    original.locate_on(&new).assert_copy_of(&original);
}

#[test]
fn skips_only_invalid_files() {
    let (_test_env, old_machine, new) = TestEnvironment::create_pair();
    let original = old_machine.start_session(Agent::Claude, "dev/app", "first");
    files::write(&original.get_directory().join("junk.jsonl"), b"\xff\x00\n");
    std::os::unix::fs::symlink(&original.path, original.get_directory().join("link.jsonl"))
        .unwrap();
    let output = new.run(&["import", &old_machine.format_path(".claude")], 3);
    assert_contains(&output.stderr, "junk.jsonl: no line of the file is valid JSON");
    assert_contains(&output.stderr, "link.jsonl: the path is a symbolic link");
    new.sync();
    assert_eq!(new.list_sessions(Agent::Claude).len(), 1);
}

#[test]
fn rejects_path_without_history() {
    let (_test_env, old_machine, new) = TestEnvironment::create_pair();
    old_machine.write("projects/data/rows.jsonl", "{\"a\":1}\n");
    assert_contains(
        &new.run(&["import", &old_machine.format_path("")], 2).stderr,
        "holds no history",
    );
    assert_contains(
        &new.run(&["import", &old_machine.format_path("gone")], 2).stderr,
        "No such file",
    );
}

#[test]
fn does_not_import_forgotten_session() {
    let (_test_env, old_machine, new) = TestEnvironment::create_pair();
    let original = old_machine.start_session(Agent::Claude, "dev/app", "first");
    assert_eq!(run_import(&new, &old_machine.home, &[]), ["added"]);
    new.run(&["forget", &original.id, "--yes"], 0);
    assert_contains(&new.run(&["import", &old_machine.format_path("")], 0).stdout, "1 forgotten");
    new.sync();
    assert!(!original.locate_on(&new).exists());
}
