//! Tests that an encrypted remote contains no plaintext, and that only its recipients can read it.

use std::fs;

use serde_json::json;

use crate::support::agent::Agent::{self, Claude};
use crate::support::assert_contains;
use crate::support::environment::sync_all;
use crate::support::files::contains;
use crate::support::machine::{Machine, STATE, STORE};
use crate::support::pair::{Pair, list_conversations};
use crate::support::remote::{Remote, git};

/// Generates a private key on `machine` and returns the public key. The desktop gets an SSH key.
pub fn generate_key(machine: &Machine) -> String {
    let run = |program, args: &[&str]| {
        let output = machine.create_program_command(program).args(args).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    };
    if machine.name == "desktop" {
        run("ssh-keygen", &["-q", "-t", "ed25519", "-N", "", "-f", "key"]);
        return fs::read_to_string(machine.resolve_path("key.pub")).unwrap();
    }
    run("age-keygen", &["-o", "key"]);
    run("age-keygen", &["-y", "key"])
}

pub fn configure_encryption(machine: &Machine, keys: &[String]) {
    machine.configure(&format!("encryption: {{ recipients: {}, identity: ~/key }}", json!(keys)));
}

fn create_encrypted_pair(agent: Agent) -> (Pair, [String; 2]) {
    let pair = Pair::create_unsynced(agent);
    let keys = [&pair.laptop, &pair.desktop].map(generate_key);
    for machine in [&pair.laptop, &pair.desktop] {
        configure_encryption(machine, &keys);
    }
    pair.sync_laptop_to_desktop();
    pair.copy.assert_copy_of(&pair.original);
    (pair, keys)
}

#[track_caller]
fn assert_no_plaintext(remote: &Remote, id: &str) {
    let objects = git(&remote.path, &["cat-file", "--batch-all-objects", "--batch"]);
    for text in ["first", "dev/app", "claude", "laptop", id] {
        assert!(!contains(&objects, text) && !remote.contains_text(text), "{text}");
    }
}

#[test]
fn syncs_in_both_directions_without_plaintext_on_remote() {
    for agent in Agent::ALL {
        let (pair, _) = create_encrypted_pair(agent);
        let key = ["AKIA", "Q3EXAMPLE7KEY4ZZ"].concat();
        pair.copy.append_user_message(&key);
        let size = pair.test_env.get_remote().measure_size();
        pair.desktop.sync();
        assert!(pair.test_env.get_remote().measure_size() - size < 8_000);
        pair.laptop.sync();
        pair.assert_converged(&["first", &key]);
        assert_no_plaintext(&pair.test_env.get_remote(), &pair.original.id);
    }
}

#[test]
fn rebuilds_lost_store_state_or_remote() {
    let (pair, _) = create_encrypted_pair(Claude);
    let tip = pair.test_env.get_remote().get_tip();
    pair.laptop.remove_directory(STATE);
    pair.desktop.remove_directory(STORE);
    pair.sync_both_ways();
    assert_eq!(pair.test_env.get_remote().get_tip(), tip);

    fs::remove_dir_all(pair.test_env.get_remote().path).unwrap();
    pair.test_env.get_remote();
    pair.original.append_user_message("second");
    pair.sync_both_ways();
    pair.assert_converged(&["first", "second"]);
    assert_no_plaintext(&pair.test_env.get_remote(), &pair.original.id);
}

#[test]
fn refuses_to_push_without_key_or_encryption_setting() {
    let (pair, keys) = create_encrypted_pair(Claude);
    let server = pair.test_env.create_machine("server", "srv/carol");
    let tip = pair.test_env.get_remote().get_tip();
    server.start_session(Claude, "app", "private");
    for _ in 0..2 {
        assert_contains(&server.run(&["run"], 1).stderr, "no `encryption`");
    }
    configure_encryption(&server, &keys);
    assert_contains(&server.run(&["run"], 75).stderr, &server.format_path("key"));
    let all_keys = [&keys[..], &[generate_key(&server)]].concat();
    configure_encryption(&server, &all_keys);
    assert_contains(&server.run(&["run"], 1).stderr, "not among its recipients");
    assert_contains(&server.run(&["status"], 0).stdout, "not among its recipients");
    server.run(&["run", "--stage", "push"], 1);
    assert_eq!(pair.test_env.get_remote().get_tip(), tip);

    configure_encryption(&pair.laptop, &all_keys);
    sync_all(&[&pair.laptop, &server]);
    for machine in [&pair.laptop, &server] {
        assert_eq!(list_conversations(machine, Claude), [["first"], ["private"]]);
    }
}

#[test]
fn stops_pushing_when_encryption_setting_is_removed() {
    let (pair, _) = create_encrypted_pair(Claude);
    let tip = pair.test_env.get_remote().get_tip();
    pair.laptop.configure("");
    pair.original.append_user_message("second");
    pair.laptop.run(&["run"], 1);
    assert_eq!(pair.test_env.get_remote().get_tip(), tip);

    let unconfigured_machine = pair.test_env.create_machine("server", "srv/carol");
    unconfigured_machine.start_session(Claude, "app", "private");
    unconfigured_machine.run(&["run"], 1);
    fs::remove_dir_all(pair.test_env.get_remote().path).unwrap();
    let empty_remote = pair.test_env.get_remote();
    for machine in [&pair.laptop, &unconfigured_machine] {
        assert_contains(&machine.run(&["run"], 1).stderr, "was encrypted");
    }
    assert_eq!(empty_remote.get_tip(), None);
}

#[test]
fn revokes_removed_key_despite_stale_manifest() {
    let (pair, keys) = create_encrypted_pair(Claude);
    let server = pair.test_env.create_machine("server", "srv/carol");
    let all_keys = [&keys[..], &[generate_key(&server)]].concat();
    for machine in [&pair.laptop, &pair.desktop, &server] {
        configure_encryption(machine, &all_keys);
    }
    sync_all(&[&pair.laptop, &pair.desktop, &server]);
    let remote = pair.test_env.get_remote();
    server.write("keys.age", git(&remote.path, &["show", "main:keys.age"]));
    let old_tip = remote.get_tip().unwrap();

    configure_encryption(&pair.laptop, &keys);
    pair.laptop.sync();
    pair.copy.append_user_message("second");
    pair.desktop.sync();
    pair.desktop.remove_directory(STORE);
    pair.sync_both_ways();
    pair.assert_converged(&["first", "second"]);
    assert_contains(&server.run(&["run"], 1).stderr, "not among its recipients");

    let can_decrypt = |args: &[&str]| {
        server.create_program_command("age").arg("-d").args(args).output().unwrap().status.success()
    };
    assert!(can_decrypt(&["-i", "key", "-o", "old-keys", "keys.age"]));
    let new_paths = remote.git(&["diff", "--name-only", &old_tip, "main"]);
    assert_eq!(new_paths.lines().count(), 2);
    for path in new_paths.lines() {
        server.write("later", git(&remote.path, &["show", &format!("main:{path}")]));
        assert!(!can_decrypt(&["-i", "key", "-i", "old-keys", "later"]), "{path}");
    }
}

#[test]
fn rewrites_history_and_keeps_unsent_lines_when_enabled() {
    let pair = Pair::create_synced(Claude);
    pair.copy.append_user_message("second");
    pair.test_env.get_remote().with_outage(|| pair.desktop.run(&["run"], 75));
    let keys = [&pair.laptop, &pair.desktop].map(generate_key);
    configure_encryption(&pair.laptop, &keys);
    assert_contains(&pair.laptop.run(&["run", "--quiet"], 0).stderr, "may still hold");
    pair.desktop.run(&["run"], 1);
    assert_no_plaintext(&pair.test_env.get_remote(), &pair.original.id);

    configure_encryption(&pair.desktop, &keys);
    pair.desktop.sync();
    pair.laptop.sync();
    pair.assert_converged(&["first", "second"]);
    assert_no_plaintext(&pair.test_env.get_remote(), &pair.original.id);
}

#[test]
fn adopts_remote_key_after_concurrent_first_push() {
    let pair = Pair::create_unsynced(Claude);
    let keys = [&pair.laptop, &pair.desktop].map(generate_key);
    pair.desktop.start_session(Claude, "other", "other");
    for machine in [&pair.laptop, &pair.desktop] {
        configure_encryption(machine, &keys);
        machine.run(&["run", "--stage", "discover,canonicalize,merge,commit"], 0);
    }
    for machine in [&pair.laptop, &pair.desktop] {
        machine.run(&["run", "--stage", "push"], 0);
    }
    pair.sync_both_ways();
    assert_eq!(list_conversations(&pair.laptop, Claude), [["first"], ["other"]]);
    pair.assert_idempotent();
}

#[test]
fn rejects_recreated_remote_with_different_or_no_key() {
    for encrypts in [true, false] {
        let (pair, keys) = create_encrypted_pair(Claude);
        fs::remove_dir_all(pair.test_env.get_remote().path).unwrap();
        let foreign_machine = pair.test_env.create_machine("server", "srv/carol");
        if encrypts {
            configure_encryption(
                &foreign_machine,
                &[&keys[..], &[generate_key(&foreign_machine)]].concat(),
            );
        }
        foreign_machine.start_session(Claude, "app", "planted");
        foreign_machine.sync();
        let tip = pair.test_env.get_remote().get_tip();
        assert_contains(&pair.laptop.run(&["run"], 1).stderr, "recreated the remote");
        assert_eq!(list_conversations(&pair.laptop, Claude), [["first"]]);
        assert_eq!(pair.test_env.get_remote().get_tip(), tip);
    }
}

#[test]
fn rejects_recipient_list_without_own_key() {
    let pair = Pair::create_unsynced(Claude);
    let [_, other] = [&pair.laptop, &pair.desktop].map(generate_key);
    configure_encryption(&pair.laptop, &[other]);
    assert_contains(&pair.laptop.run(&["run"], 1).stderr, "not among its recipients");
    assert_eq!(pair.test_env.get_remote().get_tip(), None);
}

#[test]
fn closes_fork_without_plaintext_on_remote() {
    let (pair, _) = create_encrypted_pair(Claude);
    pair.original.append_user_message("left");
    pair.copy.append_user_message("right");
    pair.sync_both_ways();
    pair.laptop.run(&["forks", "keep", &pair.original.id], 0);
    pair.desktop.sync();
    assert!(!pair.copy.exists());
    assert_eq!(pair.copy.find_fork().read_messages(), ["first", "left"]);
    assert_no_plaintext(&pair.test_env.get_remote(), &pair.original.id);
}
