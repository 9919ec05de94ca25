//! Tests of the legacy, archived, compressed and migrated forms of a rollout file.

use std::fs::File;

use crate::codex::rollout::{self, Rollout};
use crate::codex::{APP_SERVER, assert_converged, create_machine, create_pair, install};
use crate::support::environment::sync_all;
use crate::support::{assert_contains, files};

#[test]
fn preserves_duplicate_lines_in_legacy_rollout() {
    let (test_env, laptop, desktop) = create_pair();
    let thread = Rollout::start_legacy(&laptop, "one");
    files::append(&thread.path, "{\"type\":\"event_msg\",\"payload\":{\"n\":1}}\n".repeat(3));
    sync_all(&[&laptop, &desktop]);
    thread.locate_on(&desktop).append_user_message("two");
    assert_converged(&test_env, &[&desktop, &laptop]);
    assert_eq!((thread.read_records().len(), &*thread.format_turns()), (6, "one two"));
    let expected = files::replace(
        &files::read(&thread.path),
        &laptop.format_path(""),
        &desktop.format_path(""),
    );
    files::assert_bytes(&thread.locate_on(&desktop).path, expected);
}

#[test]
fn archiving_and_compressing_add_no_segments_and_allow_appends() {
    for start in [Rollout::start_thread, Rollout::start_legacy] {
        let (test_env, laptop, desktop) = create_pair();
        let mut thread = start(&laptop, "one");
        sync_all(&[&laptop, &desktop]);
        thread.archive_rollout();
        test_env.assert_idempotent(&[&laptop, &desktop]);
        thread.compress_rollout();
        test_env.assert_idempotent(&[&laptop, &desktop]);

        thread.locate_on(&desktop).append_user_message("two");
        sync_all(&[&desktop, &laptop]);
        assert_eq!(rollout::list_paths(&laptop), [thread.path.with_extension("")]);
        assert_eq!(thread.locate_on(&laptop).format_turns(), "one two");
        assert_converged(&test_env, &[&laptop, &desktop]);
    }
}

#[test]
fn materializes_archived_compressed_thread_as_archived() {
    let (test_env, laptop, desktop) = create_pair();
    let mut thread = Rollout::start_thread(&laptop, "one");
    thread.archive_rollout();
    thread.compress_rollout();
    assert_converged(&test_env, &[&laptop, &desktop]);
    assert!(
        thread
            .locate_on(&desktop)
            .path
            .starts_with(desktop.resolve_path(".codex/archived_sessions"))
    );
    assert_eq!(thread.locate_on(&desktop).format_turns(), "one");
}

#[test]
fn migration_adds_no_segments_and_no_fork() {
    let (test_env, laptop, desktop) = create_pair();
    let mut thread = Rollout::start_legacy(&laptop, "one");
    sync_all(&[&laptop, &desktop]);
    let before = desktop.take_snapshot();
    thread.migrate_rollout();
    assert_converged(&test_env, &[&laptop, &desktop]);
    desktop.take_snapshot().assert_unchanged_since(&before);
    for machine in [&laptop, &desktop] {
        assert_eq!(machine.run_json(&["forks"], 0), serde_json::json!([]));
        assert_eq!(machine.list_archived_sessions(&[]).len(), 1);
        machine.run(&["restore", "--all"], 0);
        assert_eq!(rollout::list_paths(machine).len(), 1);
    }

    let new_machine = create_machine(&test_env, "newcomer", "home/carol");
    install(&new_machine, APP_SERVER);
    new_machine.sync();
    assert_eq!(rollout::list_paths(&new_machine).len(), 1);
    assert_eq!(thread.locate_on(&new_machine).read_records()[1]["ordinal"], 1);

    thread.locate_on(&desktop).migrate_rollout();
    thread.append_user_message("two");
    assert_converged(&test_env, &[&laptop, &desktop]);
    assert_eq!(rollout::list_paths(&desktop).len(), 1);
    assert_eq!(thread.locate_on(&desktop).format_turns(), "one two");
}

#[test]
fn turn_after_migration_creates_second_session_on_unmigrated_machine() {
    let (test_env, laptop, desktop) = create_pair();
    let mut thread = Rollout::start_legacy(&laptop, "one");
    sync_all(&[&laptop, &desktop]);
    thread.migrate_rollout();
    thread.append_user_message("two");
    assert_converged(&test_env, &[&laptop, &desktop]);
    assert_eq!(thread.locate_on(&desktop).format_turns(), "one");
    let ids = desktop
        .list_archived_sessions(&[])
        .into_iter()
        .map(|row| row["id"].as_str().unwrap().to_owned());
    let fork_id = ids.into_iter().find(|id| *id != thread.id).unwrap();
    assert_eq!(Rollout::find_rollout(&desktop, &fork_id).format_turns(), "one two");
    assert_eq!(rollout::list_paths(&laptop).len(), 1);
}

#[test]
fn defers_write_while_codex_holds_writer_lock() {
    let (test_env, laptop, desktop) = create_pair();
    let thread = Rollout::start_thread(&laptop, "one");
    sync_all(&[&laptop, &desktop]);
    let lock = desktop
        .create_parent_directories(&format!(".codex/thread-writer-locks/{}.lock", thread.id));
    let lock = File::create(lock).unwrap();
    lock.lock().unwrap();
    thread.append_user_message("two");
    laptop.sync();
    assert_contains(&desktop.sync().stdout, "the session is open");
    assert_eq!(thread.locate_on(&desktop).format_turns(), "one");

    lock.unlock().unwrap();
    desktop.sync();
    assert_eq!(thread.locate_on(&desktop).format_turns(), "one two");
    assert_converged(&test_env, &[&laptop, &desktop]);
}

/// No test may use the real `/root`, so this test calls the mapper directly.
#[test]
fn does_not_map_agent_names_when_home_is_root() {
    use chronicle::canonical::{FileLocation, Home, Mapper, Record, Syntax};

    let line = |home: &str| {
        serde_json::json!({
            "author": "/root/checker", "recipient": "/root",
            "text": format!("Task name: /root\nSender: /root/checker\nPayload:\nsee {home}/app"),
            "output": r#"{"task_name":"/root/checker"}"#,
            "arguments": format!(r#"{{"target": "/root/checker", "workdir": "{home}"}}"#),
        })
        .to_string()
    };
    let codex = chronicle::agents::create_schema("codex").unwrap();
    let location =
        FileLocation { sessions: "/srv/codex".as_ref(), directory: "sessions", session: None };
    let mapper =
        |home: &str| Mapper::new(&Home::new(home.as_ref()), &*codex, &location, Syntax::Json);
    let original = line("/root");
    let mut stored = Vec::new();
    let mut rendered = Vec::new();
    let record = Record::scan(original.as_bytes(), &*codex);
    mapper("/root").canonicalize_record(&record, chronicle::manifest::Level::Text, &mut stored);
    mapper("/home/bob").render_record(&stored, &mut rendered);
    assert_eq!(String::from_utf8(rendered).unwrap(), line("/home/bob"));
}
