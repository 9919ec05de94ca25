//! Tests custom path tokens, including tokens that differ between machines or change over time.

use crate::support::agent::Agent::{self, Claude};
use crate::support::assert_not_contains;
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::machine::{Machine, STATE};
use crate::support::pair::Pair;
use crate::support::session::Session;

fn set_projects(machine: &Machine, directory: &str) {
    machine.configure(&format!("tokens: {{ PROJECTS: '{directory}' }}"));
}

fn mention_project(session: &Session) {
    session.append_user_message(&format!("Open {}/a.rs", session.project.display()));
}

#[test]
fn maps_token_directory_per_machine() {
    for agent in Agent::ALL {
        let pair = Pair::create_unsynced(agent);
        set_projects(&pair.laptop, "~/dev");
        set_projects(&pair.desktop, "~/Code/mine");
        mention_project(&pair.original);
        pair.sync_laptop_to_desktop();
        let copy =
            pair.original.locate_in(&pair.desktop, agent.get_default_directory(), "Code/mine/app");
        copy.assert_copy_of(&pair.original);

        mention_project(&copy);
        pair.desktop.sync();
        pair.laptop.sync();
        pair.original.assert_copy_of(&copy);
        pair.assert_idempotent();
    }
}

#[test]
fn prefers_longest_matching_token() {
    let pair = Pair::create_unsynced(Claude);
    pair.laptop.configure("tokens: { ALL: ~/dev, APP: ~/dev/app }");
    pair.desktop.configure("tokens: { ALL: ~/code, APP: ~/work/main }");
    let format_paths =
        |machine: &Machine, paths: [&str; 3]| paths.map(|path| machine.format_path(path)).join(" ");
    pair.original
        .append_user_message(&format_paths(&pair.laptop, ["dev/app/a", "dev/apple", "devices"]));
    pair.sync_laptop_to_desktop();
    let copy = pair.original.locate_in(&pair.desktop, ".claude", "work/main");
    assert_eq!(
        copy.read_messages()[1],
        format_paths(&pair.desktop, ["work/main/a", "code/apple", "devices"])
    );
}

#[test]
fn maps_undefined_token_to_writer_directory_in_local_home() {
    for agent in Agent::ALL {
        let pair = Pair::create_unsynced(agent);
        set_projects(&pair.laptop, "~/dev");
        mention_project(&pair.original);
        pair.sync_laptop_to_desktop();
        assert_not_contains(&pair.copy.read_text(), "{{");
        pair.copy.assert_copy_of(&pair.original);

        mention_project(&pair.copy);
        pair.desktop.sync();
        pair.laptop.sync();
        pair.original.assert_copy_of(&pair.copy);
        pair.assert_idempotent();
    }
}

#[test]
fn keeps_writer_path_for_undefined_token_outside_home() {
    for agent in Agent::ALL {
        let (_test_env, laptop, desktop) = TestEnvironment::create_pair();
        set_projects(&laptop, "/mnt/code");
        let session = laptop.start_session(agent, "/mnt/code/app", "Open /mnt/code/app/a.rs");
        sync_all(&[&laptop, &desktop]);
        assert_eq!(session.locate_on(&desktop).read_text(), session.read_text());
    }
}

#[test]
fn applies_new_token_to_existing_sessions() {
    for agent in Agent::ALL {
        let pair = Pair::create_unsynced(agent);
        mention_project(&pair.original);
        pair.laptop.sync();
        set_projects(&pair.laptop, "~/dev");
        set_projects(&pair.desktop, "~/code");
        pair.sync_laptop_to_desktop();
        pair.original
            .locate_in(&pair.desktop, agent.get_default_directory(), "code/app")
            .assert_copy_of(&pair.original);
        pair.assert_idempotent();
    }
}

#[test]
fn does_not_fork_or_duplicate_on_token_changes() {
    for agent in Agent::ALL {
        let pair = Pair::create_synced(agent);
        let mut turn_count = 1;
        for tokens in ["{ PROJECTS: ~/dev }", "{ PROJECTS: ~/code }", "{ CODE: ~/dev/app }", "{}"] {
            pair.laptop.configure("tokens: { PROJECTS: ~/dev }");
            pair.desktop.configure(&format!("tokens: {tokens}"));
            pair.desktop.remove_directory(STATE);
            for session in [&pair.original, &pair.copy] {
                mention_project(session);
                session.machine.sync();
                pair.sync_laptop_to_desktop();
                turn_count += 1;
            }
            for session in [&pair.original, &pair.copy] {
                assert_eq!(session.machine.list_sessions(agent).len(), 1, "{tokens}");
                assert_eq!(session.read_messages().len(), turn_count, "{tokens}");
                assert_not_contains(&session.read_text(), "{{");
            }
            pair.assert_idempotent();
        }
    }
}

#[test]
fn applies_machine_overrides_from_shared_manifest() {
    let pair = Pair::create_unsynced(Claude);
    for machine in [&pair.laptop, &pair.desktop] {
        machine.configure(
            "tokens: { PROJECTS: ~/dev }\nmachines: { desktop: { tokens: { PROJECTS: ~/Dev } } }",
        );
    }
    pair.sync_laptop_to_desktop();
    pair.original.locate_in(&pair.desktop, ".claude", "Dev/app").assert_copy_of(&pair.original);
}
