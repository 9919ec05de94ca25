//! Requirements for session syncing. `conform!` runs each function for each agent.

use serde_json::json;

use crate::conformance::create_secret;
use crate::support::agent::Agent;
use crate::support::assert_contains;
use crate::support::files::read_mtime;
use crate::support::machine::{STATE, STORE};
use crate::support::pair::{Pair, collect_field, list_conversations};

pub fn syncs_session_with_local_paths_mtime_and_later_turns(agent: Agent) {
    let pair = Pair::create_unsynced(agent);
    let (original, copy, file) =
        (&pair.original, &pair.copy, pair.laptop.format_path("dev/app/a.rs"));
    original.append_reply(json!([{ "type": "text", "text": file }, agent.build_read_call(&file)]));
    pair.sync_laptop_to_desktop();
    copy.assert_copy_of(original);
    assert_eq!(copy.read_messages(), ["first", &pair.desktop.format_path("dev/app/a.rs")]);
    assert_eq!(read_mtime(&copy.path), read_mtime(&original.path));

    let [listed] = &pair.desktop.list_archived_sessions(&["--agent", agent.get_name()])[..] else {
        panic!("expected exactly one session")
    };
    assert_eq!([&listed["id"], &listed["title"]], [&copy.id, "first"]);
    assert_contains(listed["project"].as_str().unwrap(), "dev/app");

    copy.append_user_message("from the desktop");
    pair.sync_both_ways();
    original.assert_copy_of(copy);

    let signed_block = agent.build_thinking(&format!("Read {file} first"), "c2ln");
    original.append_reply(json!([{ "type": "text", "text": "thought" }, signed_block]));
    pair.sync_laptop_to_desktop();
    assert_contains(&copy.read_text(), &signed_block.to_string());
    pair.assert_idempotent();
    pair.desktop.run(&["verify"], 0);
}

pub fn forks_on_divergence_and_syncs_fork_turns_back(agent: Agent) {
    let pair = Pair::create_synced(agent);
    pair.original.append_user_message("left");
    pair.copy.append_user_message("right");
    pair.sync_both_ways();
    assert_eq!(pair.original.read_messages(), ["first", "left"]);
    assert_eq!(pair.copy.read_messages(), ["first", "right"]);
    let fork = pair.original.find_fork();
    assert_ne!(fork.id, pair.original.id);
    assert!(!fork.read_text().contains(&pair.original.id), "{}", fork.read_text());

    fork.append_user_message("more");
    pair.sync_laptop_to_desktop();
    assert_eq!(pair.copy.read_messages(), ["first", "right", "more"]);
    for machine in [&pair.laptop, &pair.desktop, &pair.create_synced_machine()] {
        let expected = [vec!["first", "left"], vec!["first", "right", "more"]];
        assert_eq!(list_conversations(machine, agent), expected);
    }
    pair.assert_idempotent();
    pair.laptop.run(&["verify"], 0);
}

pub fn does_not_fork_on_metadata_lines(agent: Agent) {
    let pair = Pair::create_synced(agent);
    pair.copy.append_user_message("second");
    pair.copy.append_exit_records();
    pair.original.append_exit_records();
    // Every agent treats a line that is not JSON as a metadata line.
    pair.original.append("not JSON\n");
    pair.sync_both_ways();
    pair.assert_converged(&["first", "second"]);
}

pub fn neither_propagates_nor_reverts_deletion(agent: Agent) {
    let pair = Pair::create_synced(agent);
    pair.copy.delete();
    pair.desktop.sync();
    pair.desktop.remove_directory(STATE);
    pair.sync_laptop_to_desktop();
    assert!(pair.original.exists() && !pair.copy.exists());
    pair.desktop.run(&["restore", &pair.copy.id], 0);
    pair.copy.assert_copy_of(&pair.original);

    pair.copy.delete();
    pair.original.append_user_message("second");
    pair.sync_laptop_to_desktop();
    pair.assert_converged(&["first", "second"]);
}

pub fn changes_nothing_after_state_or_store_loss(agent: Agent) {
    let pair = Pair::create_unsynced(agent);
    pair.original.append_user_message(&pair.laptop.format_path("notes"));
    pair.sync_laptop_to_desktop();
    let (tip, before) = (pair.test_env.get_remote().get_tip(), pair.desktop.take_snapshot());
    for removed_directories in [&[STATE][..], &[STORE], &[STATE, STORE]] {
        for directory in removed_directories {
            pair.desktop.remove_directory(directory);
        }
        pair.desktop.sync();
        pair.desktop.take_snapshot().assert_unchanged_since(&before);
        assert_eq!(
            pair.test_env.get_remote().get_tip(),
            tip,
            "after losing {removed_directories:?}"
        );
    }
    pair.copy.append_user_message("second");
    pair.sync_both_ways();
    pair.original.assert_copy_of(&pair.copy);
}

pub fn does_not_push_settings_secrets_or_excluded_projects(agent: Agent) {
    let pair = Pair::create_unsynced(agent);
    pair.laptop.configure("exclude: [~/clients]");
    pair.laptop.start_session(agent, "clients/acme", "confidential");
    for name in ["auth.json", "settings.json", "config.toml", "state_5.sqlite", "logs/a.jsonl"] {
        pair.laptop
            .write(&format!("{}/{name}", agent.get_default_directory()), "{\"confidential\":1}\n");
    }
    pair.original.append_user_message(&format!("Use {}", create_secret()));
    pair.sync_laptop_to_desktop();
    pair.desktop.remove_directory(STORE);
    pair.sync_both_ways();

    let remote = pair.test_env.get_remote();
    assert!(
        !remote.contains_text("confidential")
            && !remote.contains_text("acme")
            && !remote.contains_text(&create_secret())
    );
    assert_eq!(list_conversations(&pair.desktop, agent), [pair.copy.read_messages()]);
    assert_contains(&pair.copy.read_messages()[1], "Use [REDACTED:github-token");
    assert_eq!(pair.laptop.list_archived_sessions(&[]).len(), 2);
    assert_contains(&pair.original.read_text(), &create_secret());
    pair.assert_idempotent();
}

pub fn purge_removes_session_from_remote_permanently(agent: Agent) {
    let pair = Pair::create_synced(agent);
    pair.laptop.start_session(agent, "dev/app", "kept");
    pair.laptop.run(&["forget", "--purge", "--yes", &pair.original.id], 0);
    pair.copy.append_user_message("first again");
    pair.desktop.remove_directory(STORE);
    pair.sync_both_ways();
    assert!(!pair.test_env.get_remote().contains_text("first"));
    assert_eq!(collect_field(&pair.desktop.list_archived_sessions(&[]), "title"), ["kept"]);
    assert_eq!(list_conversations(&pair.create_synced_machine(), agent), [["kept"]]);
}
