//! OpenCode's import merges silently, so two branches must never be imported into one session.

use crate::support::assert_contains;
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::machine::{STATE, STORE};
use crate::support::opencode::{ID, User, assert_idle, create_pair};

fn create_shared_session() -> (TestEnvironment, User, User) {
    let (test_env, laptop, desktop) = create_pair();
    laptop.append_turn(ID, "one");
    sync_all(&[&laptop, &desktop]);
    (test_env, laptop, desktop)
}

#[track_caller]
fn assert_forked(test_env: &TestEnvironment, laptop: &User, desktop: &User) {
    sync_all(&[desktop, laptop]);
    assert_eq!(laptop.list_conversations(), ["one left", "one right"]);
    assert_eq!(desktop.list_conversations(), ["one right", "one left"]);
    assert_idle(test_env, [laptop, desktop]);
}

#[test]
fn syncs_fork_turns_back_and_does_not_fork_after_state_or_store_loss() {
    let (test_env, laptop, desktop) = create_shared_session();
    laptop.append_turn(ID, "left");
    desktop.append_turn(ID, "right");
    assert_forked(&test_env, &laptop, &desktop);

    desktop.append_turn(&desktop.list_session_ids()[1], "visited");
    sync_all(&[&desktop, &laptop]);
    for (removed_directories, text) in
        [(&[STATE][..], "a"), (&[STORE], "b"), (&[STATE, STORE], "c")]
    {
        for directory in removed_directories {
            desktop.remove_directory(directory);
        }
        laptop.append_turn(ID, text);
        sync_all(&[&laptop, &desktop]);
    }
    assert_eq!(laptop.list_conversations(), ["one left visited a b c", "one right"]);
    assert_eq!(desktop.list_conversations(), ["one right", "one left visited a b c"]);
    assert_idle(&test_env, [&laptop, &desktop]);
}

#[test]
fn defers_import_during_unfinished_turn() {
    let (test_env, laptop, desktop) = create_shared_session();
    desktop.import_messages(ID, &[desktop.build_prompt(ID, "right")]);
    laptop.append_turn(ID, "left");
    laptop.sync();
    assert_contains(&desktop.run_json(&["run"], 0)["waiting"].to_string(), "unfinished turn");
    desktop.import_messages(ID, &[desktop.build_reply(ID, "stop")]);
    assert_forked(&test_env, &laptop, &desktop);
}

#[test]
fn defers_import_after_failed_export() {
    let (test_env, laptop, desktop) = create_shared_session();
    desktop.append_turn(ID, "right");
    laptop.append_turn(ID, "left");
    laptop.sync();
    desktop.set_broken(true);
    assert_contains(&desktop.run_json(&["run"], 0)["waiting"].to_string(), "exported first");
    desktop.set_broken(false);
    assert_forked(&test_env, &laptop, &desktop);
}

#[test]
fn forks_when_session_continues_during_deferred_import() {
    let (test_env, laptop, desktop) = create_shared_session();
    laptop.append_turn(ID, "left");
    laptop.sync();
    desktop.set_broken(true);
    desktop.sync();
    desktop.set_broken(false);
    desktop.append_turn(ID, "right");
    assert_forked(&test_env, &laptop, &desktop);
}

#[test]
fn forks_when_turns_are_undone() {
    let (test_env, laptop, desktop) = create_shared_session();
    laptop.append_turn(ID, "left");
    sync_all(&[&laptop, &desktop]);
    desktop.execute_sql("DELETE FROM message WHERE rowid > 2; DELETE FROM part WHERE rowid > 2");
    desktop.append_turn(ID, "right");
    assert_forked(&test_env, &laptop, &desktop);
}

#[test]
fn closed_side_leaves_list_and_stays_in_database() {
    let (test_env, laptop, desktop) = create_shared_session();
    laptop.append_turn(ID, "left");
    desktop.append_turn(ID, "right");
    assert_forked(&test_env, &laptop, &desktop);
    let stderr = laptop.run(&["forks", "keep", ID], 0).stderr;
    assert_contains(&stderr, "until you delete the session in opencode");
    assert_eq!(laptop.list_archived_sessions(&[]).len(), 1);
    assert_forked(&test_env, &laptop, &desktop);
}
