//! Tests fast-forwards, forks of diverged copies, and metadata lines, which cause neither a
//! fast-forward nor a fork.

use std::fs;

use serde_json::json;

use crate::support::agent::Agent::{self, Claude, Pi};
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::files::{assert_bytes, write};
use crate::support::machine::{STATE, STORE};
use crate::support::pair::create_diverged_pair;
use crate::support::session::Session;
use crate::support::session::locate_subagent;
use crate::support::{assert_contains, assert_not_contains};
use crate::sync::{Pair, list_conversations};

#[test]
fn fast_forwards_outdated_copy() {
    for agent in Agent::ALL {
        let pair = Pair::create_synced(agent);
        for text in ["second", "third"] {
            pair.original.append_user_message(text);
            pair.laptop.sync();
        }
        pair.desktop.sync();
        pair.copy.assert_copy_of(&pair.original);
        pair.assert_converged(&["first", "second", "third"]);
    }
}

#[test]
fn accepts_manually_copied_prefix_without_fork() {
    for agent in Agent::ALL {
        for longer_first in [true, false] {
            let pair = Pair::create_unsynced(agent);
            pair.copy.append(
                pair.original
                    .read_text()
                    .replace(&pair.laptop.format_path(""), &pair.desktop.format_path("")),
            );
            pair.original.append_user_message("second");
            if !longer_first {
                pair.desktop.sync();
            }
            pair.sync_both_ways();
            pair.assert_converged(&["first", "second"]);
        }
    }
}

#[test]
fn forks_diverged_session_on_each_machine() {
    for agent in Agent::ALL {
        let pair = create_diverged_pair(agent);
        assert_eq!(pair.original.read_messages(), ["first", "left"]);
        assert_eq!(pair.copy.read_messages(), ["first", "right"]);
        for (own, other) in [(&pair.original, &pair.copy), (&pair.copy, &pair.original)] {
            let fork = own.find_fork();
            fork.assert_copy_of(other);
            // Claude Code's `--continue` ignores a file whose name is not a UUID.
            assert_eq!(fork.id.split('-').map(str::len).collect::<Vec<_>>(), [8, 4, 4, 4, 12]);
            assert_ne!(fork.id, own.id);
        }
        pair.assert_idempotent();
    }
}

#[test]
fn syncs_turns_on_both_branches() {
    for agent in Agent::ALL {
        let pair = create_diverged_pair(agent);
        pair.original.find_fork().append_user_message("right, on the laptop");
        pair.copy.find_fork().append_user_message("left, on the desktop");
        pair.sync_both_ways();
        assert_eq!(pair.original.read_messages(), ["first", "left", "left, on the desktop"]);
        assert_eq!(pair.copy.read_messages(), ["first", "right", "right, on the laptop"]);

        pair.original.append_user_message("left again");
        pair.sync_both_ways();
        pair.copy.find_fork().assert_copy_of(&pair.original);
        pair.original.find_fork().assert_copy_of(&pair.copy);
        pair.assert_idempotent();
    }
}

#[test]
fn writes_both_branches_to_new_machine() {
    for agent in Agent::ALL {
        let pair = create_diverged_pair(agent);
        let server = pair.create_synced_machine();
        assert_eq!(list_conversations(&server, agent), [["first", "left"], ["first", "right"]]);
        assert!(pair.original.locate_on(&server).exists());
        pair.test_env.assert_idempotent(&[&pair.laptop, &pair.desktop, &server]);
    }
}

#[test]
fn creates_three_sessions_when_three_machines_diverge() {
    for agent in Agent::ALL {
        let pair = Pair::create_synced(agent);
        let server = pair.create_synced_machine();
        let machines = [&pair.laptop, &pair.desktop, &server];
        for machine in machines {
            pair.original.locate_on(machine).append_user_message(&machine.name);
        }
        sync_all(&machines);
        for machine in machines {
            let expected = [["first", "desktop"], ["first", "laptop"], ["first", "server"]];
            assert_eq!(list_conversations(machine, agent), expected);
            assert_eq!(pair.original.locate_on(machine).read_messages(), ["first", &machine.name]);
        }
        pair.test_env.assert_idempotent(&machines);
    }
}

#[test]
fn forks_branch_that_diverges_again() {
    for agent in Agent::ALL {
        let pair = create_diverged_pair(agent);
        pair.original.find_fork().append_user_message("a");
        pair.copy.append_user_message("b");
        pair.sync_both_ways();
        let expected = [&["first", "left"][..], &["first", "right", "a"], &["first", "right", "b"]];
        assert_eq!(list_conversations(&pair.laptop, agent), expected);
        assert_eq!(list_conversations(&pair.desktop, agent), expected);
        pair.assert_idempotent();
    }
}

#[test]
fn recognizes_fork_after_store_loss() {
    for agent in Agent::ALL {
        let pair = create_diverged_pair(agent);
        pair.original.find_fork().append_user_message("more");
        pair.laptop.remove_directory(STORE);
        pair.laptop.remove_directory(STATE);
        pair.sync_both_ways();
        for machine in [&pair.laptop, &pair.desktop] {
            let expected = [&["first", "left"][..], &["first", "right", "more"]];
            assert_eq!(list_conversations(machine, agent), expected);
        }
        pair.assert_idempotent();
    }
}

#[test]
fn copies_referenced_sidecars_to_fork() {
    let pair = Pair::create_unsynced(Claude);
    write(&pair.original.get_sidecar_path("tool-results/base.txt"), "shared output");
    pair.sync_laptop_to_desktop();
    let result = pair.copy.get_sidecar_path("tool-results/right.txt");
    write(&result, "right output");
    locate_subagent(&pair.copy).append_user_message("right subagent");
    pair.copy.append_user_message(result.to_str().unwrap());
    pair.original.append_user_message("left");
    pair.sync_both_ways();

    let fork = pair.original.find_fork();
    assert_eq!(
        fork.read_messages()[1],
        fork.get_sidecar_path("tool-results/right.txt").to_str().unwrap()
    );
    assert_bytes(&fork.get_sidecar_path("tool-results/right.txt"), "right output");
    assert_bytes(&fork.get_sidecar_path("tool-results/base.txt"), "shared output");
    assert_eq!(locate_subagent(&fork).read_messages(), ["right subagent"]);
    pair.assert_idempotent();
}

#[test]
fn substitutes_fork_id_only_in_id_fields() {
    let (_test_env, laptop, desktop) = TestEnvironment::create_pair();
    let original = Session::new(&laptop, Pi, Pi.get_default_directory(), "dev/message", "message");
    original.create_with_prompt("a \"message\" about /message/");
    sync_all(&[&laptop, &desktop]);
    let copy = original.locate_on(&desktop);
    original.append_user_message("left");
    copy.append_user_message("message");
    sync_all(&[&laptop, &desktop]);

    let fork = original.find_fork();
    assert_eq!(fork.read_records()[0]["id"], fork.id);
    assert_eq!(fork.read_records()[0]["cwd"], laptop.format_path("dev/message"));
    assert_eq!(fork.read_records()[1..], copy.read_records()[1..]);
}

#[test]
fn does_not_fork_on_quit_concurrent_with_turn() {
    for quit_is_sent_first in [true, false] {
        let pair = Pair::create_synced(Claude);
        pair.copy.append_user_message("second");
        pair.original.append_exit_records();
        if !quit_is_sent_first {
            pair.desktop.sync();
        }
        pair.sync_both_ways();
        pair.assert_converged(&["first", "second"]);
        // A `last-prompt` line appended after "second" would make Claude Code resume at "first".
        assert_not_contains(pair.copy.read_text().split("second").last().unwrap(), "last-prompt");
    }
}

#[test]
fn does_not_fork_on_concurrent_quits() {
    let pair = Pair::create_synced(Claude);
    pair.original.append_exit_records();
    pair.copy.append_exit_records();
    pair.sync_both_ways();
    pair.assert_converged(&["first"]);
    pair.copy.append_user_message("second");
    pair.sync_both_ways();
    pair.assert_converged(&["first", "second"]);
}

#[test]
fn writes_metadata_lines_positioned_at_tip() {
    let pair = Pair::create_synced(Claude);
    for _ in 0..2 {
        pair.original.append_exit_records();
        pair.sync_laptop_to_desktop();
        assert_contains(&pair.copy.read_text(), "cost-state");
        pair.copy.assert_copy_of(&pair.original);
    }
    pair.assert_idempotent();
}

#[test]
fn treats_rewind_as_conversation_line() {
    let pair = Pair::create_synced(Claude);
    pair.original.append_record(&json!({
        "type": "last-prompt", "leafUuid": "00000000-0000-0000-0000-000000000000",
        "explicit": true, "sessionId": pair.original.id,
    }));
    pair.copy.append_user_message("second");
    pair.sync_both_ways();
    assert_eq!(pair.original.read_messages(), ["first"]);
    assert_eq!(pair.original.find_fork().read_messages(), ["first", "second"]);
    assert_not_contains(&pair.copy.read_text(), "explicit");
    pair.assert_idempotent();
}

#[test]
fn does_not_fork_on_in_place_pi_upgrade() {
    let pair = Pair::create_unsynced(Pi);
    let set_version = |session: &Session, from: u8, to: u8| {
        let format_field = |version| format!("\"version\":{version}");
        fs::write(
            &session.path,
            session.read_text().replace(&format_field(from), &format_field(to)),
        )
        .unwrap();
    };
    set_version(&pair.original, 3, 2);
    pair.sync_laptop_to_desktop();
    set_version(&pair.original, 2, 3);
    pair.sync_both_ways();
    pair.assert_converged(&["first"]);

    pair.original.append_user_message("second");
    pair.sync_both_ways();
    assert!(list_conversations(&pair.desktop, Pi).contains(&pair.original.read_messages()));
    assert_eq!(list_conversations(&pair.laptop, Pi), [["first", "second"]]);
    pair.assert_idempotent();
}
