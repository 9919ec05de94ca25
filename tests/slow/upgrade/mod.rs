//! Stores and remotes in format 1 upgrade without data loss.
//!
//! Each archive in `fixtures/` contains a laptop, a desktop and their remote, as `scenario` wrote
//! them.

mod filters;
mod fixture;
mod kills;
mod scenario;

use crate::support::agent::Agent::{self, Claude, Cursor, Declared};
use crate::support::clones::APP_SSH_URL;
use crate::support::environment::sync_all;
use crate::support::files::{append, read_text, write};
use crate::support::machine::{Machine, STATE, STORE};
use crate::support::pair::{collect_field, list_conversations};
use crate::support::{assert_contains, assert_not_contains};
use fixture::{Fixture, Protection};
use scenario::{PASSWORD, PROJECT};

const AGENTS: [Agent; 3] = [Claude, Cursor, Declared];

fn list_titles(machine: &Machine) -> Vec<String> {
    let mut titles: Vec<_> = collect_field(&machine.list_archived_sessions(&[]), "title")
        .into_iter()
        .map(String::from)
        .collect();
    titles.sort();
    titles
}

/// Upgrades both machines, and asserts that the only change is the desktop's unpushed turn.
fn assert_upgrades(protection: Protection, removed_directories: &[&str]) {
    let fixture = Fixture::unpack_fixture(protection);
    let Fixture { test_env, laptop, desktop } = &fixture;
    for directory in removed_directories {
        laptop.remove_directory(directory);
        desktop.remove_directory(directory);
    }
    // Only the store records which prompts were trimmed, and which memory was forgotten.
    let has_store = !removed_directories.contains(&STORE);
    let before = [laptop, desktop].map(Machine::take_snapshot);
    let session_counts = AGENTS.map(|agent| laptop.list_sessions(agent).len());
    laptop.sync();
    if has_store {
        laptop.take_snapshot().assert_unchanged_since(&before[0]);
    }
    sync_all(&[desktop, laptop]);
    if has_store {
        desktop.take_snapshot().assert_unchanged_since(&before[1]);
    }
    test_env.assert_idempotent(&[laptop, desktop]);

    assert_eq!(AGENTS.map(|agent| laptop.list_sessions(agent).len()), session_counts);
    assert_history_is_complete(&fixture, protection);
}

/// Asserts that both machines and a new machine have all data that `scenario` wrote, and no
/// additional fork.
fn assert_history_is_complete(fixture: &Fixture, protection: Protection) {
    let Fixture { test_env, laptop, desktop } = fixture;
    assert!(list_conversations(laptop, Cursor)[0].contains(&"unsent /srv/data".to_owned()));
    let new_machine = Fixture::add_machine(test_env, protection);
    new_machine.sync();
    for machine in [laptop, desktop, &new_machine] {
        assert_eq!(list_titles(machine), ["declared", "forked", "forked", "no ids", "with image"]);
        assert_eq!(machine.run_json(&["forks"], 0).as_array().unwrap().len(), 1);
        machine.run(&["verify", "--remote"], 0);
        let session = scenario::find_session(machine, Claude, "with image");
        assert_contains(&session.read_text(), &scenario::create_image_data());
        assert_eq!(
            read_text(&session.get_memory_path("MEMORY.md")),
            "from laptop\nshared\nfrom desktop\n"
        );
    }
    assert_eq!(read_text(&new_machine.resolve_path(".claude/history.jsonl")).lines().count(), 2);
}

#[test]
fn matches_old_sessions_on_any_machine_with_clone() {
    let fixture = Fixture::unpack_fixture(Protection::Plain);
    let third = Fixture::add_machine(&fixture.test_env, Protection::Plain);
    third.create_clone(PROJECT, "app", APP_SSH_URL);
    third.sync();

    let desktop = &fixture.desktop;
    let expected = list_conversations(desktop, Claude);
    desktop.remove_directory(PROJECT);
    let clone = desktop.create_clone("src/thing", "app", APP_SSH_URL);
    desktop.with_directory("src/thing").sync();
    assert_eq!(list_conversations(desktop, Claude), expected);
    let session = scenario::find_session(desktop, Claude, "with image");
    assert_eq!(session.project, clone);
    assert_eq!(
        read_text(&session.get_memory_path("MEMORY.md")),
        "from laptop\nshared\nfrom desktop\n"
    );
    desktop.run(&["verify"], 0);
}

#[test]
fn upgrades_plain_store() {
    assert_upgrades(Protection::Plain, &[]);
}

#[test]
fn upgrades_plain_store_without_state() {
    assert_upgrades(Protection::Plain, &[STATE]);
}

#[test]
fn upgrades_plain_remote_without_store() {
    assert_upgrades(Protection::Plain, &[STATE, STORE]);
}

#[test]
fn upgrades_encrypted_store() {
    assert_upgrades(Protection::Encrypted, &[]);
}

#[test]
fn upgrades_encrypted_store_without_state() {
    assert_upgrades(Protection::Encrypted, &[STATE]);
}

#[test]
fn syncs_machine_upgraded_later_without_fork() {
    let Fixture { test_env, laptop, desktop } = Fixture::unpack_fixture(Protection::Plain);
    let session = scenario::find_session(&laptop, Declared, "declared");
    session.append_user_message(&format!("edit {PROJECT}/a.rs"));
    append(
        &scenario::find_session(&laptop, Claude, "with image").get_memory_path("MEMORY.md"),
        "later\n",
    );
    laptop.run(&["secrets", "--rewrite-remotes"], 0);
    assert_contains(&test_env.get_remote().git(&["show", "main:chronicle.json"]), "\"format\": 2");

    sync_all(&[&desktop, &laptop]);
    for agent in [Claude, Declared] {
        assert_eq!(list_conversations(&desktop, agent), list_conversations(&laptop, agent));
    }
    for machine in [&laptop, &desktop] {
        let [conversation] = &list_conversations(machine, Cursor)[..] else {
            panic!("expected one Cursor session, without a fork")
        };
        assert_eq!(conversation.last().unwrap(), "unsent /srv/data");
        let memory =
            scenario::find_session(machine, Claude, "with image").get_memory_path("MEMORY.md");
        assert_eq!(read_text(&memory), "from laptop\nshared\nfrom desktop\nlater\n");
        machine.run(&["verify", "--remote"], 0);
    }
    test_env.assert_idempotent(&[&laptop, &desktop]);
}

#[test]
fn rewrite_remotes_removes_digests_and_names() {
    let Fixture { test_env, laptop, desktop } = Fixture::unpack_fixture(Protection::Plain);
    let remote = test_env.get_remote();
    let traces = ["password#", "old-notes.md"];
    assert!(traces.iter().all(|trace| remote.contains_text(trace)));
    let segments = remote.read_segments();
    let old_line_ids = segments.iter().find(|text| text.contains("no ids")).unwrap().lines().nth(1);
    let last_line_id = old_line_ids.unwrap().rsplit(' ').next().unwrap();

    laptop.run(&["secrets", "--rewrite-remotes"], 0);
    sync_all(&[&desktop, &laptop]);
    for trace in traces.into_iter().chain([last_line_id, PASSWORD]) {
        assert!(!remote.contains_text(trace), "{trace}");
    }
}

#[test]
fn syncs_new_memory_in_project_forgotten_before_upgrade() {
    let Fixture { test_env, laptop, desktop } = Fixture::unpack_fixture(Protection::Plain);
    sync_all(&[&laptop, &desktop]);
    let find_memory_path = |machine| {
        scenario::find_session(machine, Claude, "forgotten").get_memory_path("old-notes.md")
    };
    write(&find_memory_path(&laptop), "new fact\n");
    sync_all(&[&laptop, &desktop]);
    assert_eq!(read_text(&find_memory_path(&desktop)), "new fact\n");
    assert_not_contains(&test_env.get_remote().read_segments().concat(), "old fact");
}

#[test]
fn rewrite_remotes_finishes_after_edits_of_redacted_file() {
    let Fixture { laptop, desktop, .. } = Fixture::unpack_fixture(Protection::Plain);
    let find_result = |machine| {
        scenario::find_session(machine, Claude, "with image").get_sidecar_path("tool-results/a.txt")
    };
    append(&find_result(&laptop), "more\n");
    laptop.sync();
    laptop.run(&["secrets", "--rewrite-remotes"], 0);
    sync_all(&[&desktop, &laptop]);
    assert_eq!(read_text(&find_result(&laptop)), format!("DB_PASSWORD={PASSWORD}\nmore\n"));
    assert_eq!(read_text(&find_result(&desktop)), "DB_PASSWORD=[REDACTED:password]\nmore\n");
}
