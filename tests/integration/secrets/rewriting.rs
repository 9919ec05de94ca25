//! Tests that `secrets --rewrite-remotes` applies the current rules to a remote's existing files.

use crate::support::agent::Agent::{Claude, Cursor};
use crate::support::assert_contains;
use crate::support::environment::sync_all;
use crate::support::files::{append, read_text, write};
use crate::support::pair::{Pair, list_conversations};

const TICKET: &str = "ACME-20270108";
const TICKET_RULE: &str = r"secrets: { patterns: ['ACME-\d{8}'] }";
const REWRITE: [&str; 2] = ["secrets", "--rewrite-remotes"];

#[test]
fn removes_secret_from_tree_and_history_without_forking() {
    for agent in [Claude, Cursor] {
        let pair = Pair::create_synced(agent);
        let with_memory = pair.laptop.start_session(Claude, "dev/site", "hello");
        let desktop_memory = with_memory.locate_on(&pair.desktop).get_memory_path("MEMORY.md");
        write(&with_memory.get_memory_path("MEMORY.md"), format!("{TICKET}\n"));
        pair.original.append_user_message(TICKET);
        pair.original.append_user_message("second");
        pair.sync_laptop_to_desktop();
        assert!(pair.test_env.get_remote().contains_text(TICKET));
        pair.copy.append_user_message("unsent");
        append(&desktop_memory, "unsent fact\n");
        pair.test_env.get_remote().with_outage(|| pair.desktop.run(&["run"], 75));

        for machine in [&pair.laptop, &pair.desktop] {
            machine.configure(TICKET_RULE);
        }
        assert_contains(&pair.laptop.run(&REWRITE, 0).stdout, "origin: 2 files rewritten");
        assert!(!pair.test_env.get_remote().contains_text(TICKET));
        sync_all(&[&pair.desktop, &pair.laptop]);
        assert!(!pair.test_env.get_remote().contains_text(TICKET));

        let expected = ["first", TICKET, "second", "unsent"];
        for session in [&pair.original, &pair.copy] {
            assert_eq!(session.read_messages(), expected);
            assert_eq!(session.machine.list_archived_sessions(&[]).len(), 2);
            session.machine.run(&["verify", "--remote"], 0);
        }
        assert_eq!(
            read_text(&with_memory.get_memory_path("MEMORY.md")),
            format!("{TICKET}\nunsent fact\n")
        );
        let new_machine = pair.create_synced_machine();
        let redacted = ["first", "[REDACTED:custom]", "second", "unsent"].map(String::from);
        assert!(list_conversations(&new_machine, agent).contains(&redacted.to_vec()));
        assert_eq!(new_machine.list_archived_sessions(&[]).len(), 2);
        pair.assert_idempotent();
        assert_contains(&pair.laptop.run(&REWRITE, 0).stdout, "origin: 0 files rewritten");
    }
}

#[test]
fn keeps_published_lines_of_excluded_project_and_adds_none() {
    let pair = Pair::create_unsynced(Cursor);
    pair.original.append_user_message(TICKET);
    pair.laptop.sync();
    pair.laptop.configure(&format!("{TICKET_RULE}\nexclude: ['~/dev']"));
    pair.original.append_user_message("private-words");
    pair.laptop.run(&REWRITE, 0);
    pair.sync_laptop_to_desktop();
    assert_eq!(pair.copy.read_messages(), ["first", "[REDACTED:custom]"]);
}

#[test]
fn refused_forced_push_is_reported_and_blocks_no_turn() {
    let pair = Pair::create_synced(Claude);
    pair.original.append_user_message(TICKET);
    pair.laptop.sync();
    pair.laptop.configure(TICKET_RULE);
    pair.test_env.get_remote().git(&["config", "receive.denyNonFastForwards", "true"]);
    assert_contains(&pair.laptop.run(&REWRITE, 1).stderr, "forced push");
    pair.original.append_user_message("later");
    assert_contains(&pair.laptop.run(&["run"], 3).stderr, "refuses a forced push");
    assert_contains(&pair.laptop.run(&["doctor"], 1).stdout, "forced push");
    pair.desktop.sync();
    assert_eq!(pair.copy.read_messages().last().unwrap(), "later");

    pair.test_env.get_remote().git(&["config", "receive.denyNonFastForwards", "false"]);
    pair.laptop.sync();
    assert!(!pair.test_env.get_remote().contains_text(TICKET));
}

#[test]
fn original_replaces_redacted_copy_once_secrets_are_kept() {
    let pair = Pair::create_unsynced(Claude);
    pair.laptop.configure(TICKET_RULE);
    pair.original.append_user_message(TICKET);
    pair.laptop.sync();
    pair.laptop.configure("secrets: { action: keep }");
    pair.sync_laptop_to_desktop();
    assert_eq!(pair.copy.read_messages(), ["first", TICKET]);
    pair.assert_idempotent();
}

#[test]
fn redacts_remote_of_manifest_that_blocks() {
    let pair = Pair::create_synced(Claude);
    pair.original.append_user_message(TICKET);
    pair.laptop.sync();
    pair.laptop.configure(&TICKET_RULE.replace("patterns", "action: block, patterns"));
    pair.laptop.run(&REWRITE, 0);
    assert!(!pair.test_env.get_remote().contains_text(TICKET));
    pair.sync_laptop_to_desktop();
    assert_eq!(pair.copy.read_messages(), ["first", "[REDACTED:custom]"]);
}
