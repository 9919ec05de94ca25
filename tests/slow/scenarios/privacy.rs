//! Tests that a change to the environment never publishes an excluded session.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::agent::Agent::{self, Claude};
use crate::support::assert_contains;
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::files::{append, write};
use crate::support::machine::{Machine, STATE, STORE};
use crate::support::pair::Pair;
use crate::support::remote::git;

const EXCLUDE_CLIENTS: &str = "exclude: ['~/clients/**']";
const PRIVATE_TEXT: &str = "private-words";

/// Starts a public session on `machine`, syncs, and asserts that the remote has that session but
/// not `PRIVATE_TEXT`.
#[track_caller]
fn assert_withheld(machine: &Machine) {
    let public_text = format!("public-{}", machine.test_env.generate_uuid());
    machine.start_session(Claude, "dev/site", &public_text);
    machine.sync();
    let remote = machine.test_env.get_remote();
    assert!(remote.contains_text(&public_text));
    assert!(!remote.contains_text(PRIVATE_TEXT));
}

fn create_repository_with_worktree(machine: &Machine) {
    let repository = machine.resolve_path("clients/acme");
    fs::create_dir_all(&repository).unwrap();
    git(&repository, &["init", "--quiet"]);
    git(&repository, &["commit", "--quiet", "--allow-empty", "--message", "Start"]);
    git(
        &repository,
        &["worktree", "add", "--quiet", "-b", "fix-invoices", &machine.format_path("tmp/fix")],
    );
}

fn remove_worktree(machine: &Machine) {
    git(
        &machine.resolve_path("clients/acme"),
        &["worktree", "remove", &machine.format_path("tmp/fix")],
    );
}

#[test]
fn withholds_sessions_on_ejected_volume() {
    for removes_link in [false, true] {
        let (test_env, laptop, _) = TestEnvironment::create_pair();
        let volume = test_env.root().join("Volumes/work");
        fs::create_dir_all(volume.join("acme")).unwrap();
        symlink(&volume, laptop.resolve_path("clients")).unwrap();
        laptop.configure(EXCLUDE_CLIENTS);
        let project = volume.join("acme");
        laptop.start_session(Claude, project.to_str().unwrap(), PRIVATE_TEXT);
        assert_withheld(&laptop);

        laptop.start_session(Claude, project.to_str().unwrap(), PRIVATE_TEXT);
        fs::remove_dir_all(&volume).unwrap();
        laptop.remove_directory(STATE);
        if removes_link {
            fs::remove_file(laptop.resolve_path("clients")).unwrap();
        } else {
            laptop.remove_directory(STORE);
        }
        assert_withheld(&laptop);
    }
}

#[test]
fn withholds_target_of_link_inside_excluded_directory() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    fs::create_dir_all(laptop.resolve_path("disk/acme")).unwrap();
    symlink(laptop.resolve_path("disk/acme"), laptop.create_parent_directories("clients/acme"))
        .unwrap();
    laptop.configure(EXCLUDE_CLIENTS);
    laptop.start_session(Claude, "disk/acme", PRIVATE_TEXT);
    assert_withheld(&laptop);
}

#[test]
fn keeps_exclusion_after_symlink_removal_until_pattern_is_removed() {
    let (test_env, laptop, _) = TestEnvironment::create_pair();
    fs::create_dir_all(laptop.resolve_path("clients/acme")).unwrap();
    symlink(laptop.resolve_path("clients/acme"), laptop.resolve_path("current")).unwrap();
    laptop.write_manifest(EXCLUDE_CLIENTS);
    laptop.start_session(Claude, "current", PRIVATE_TEXT);
    laptop.sync();
    fs::remove_file(laptop.resolve_path("current")).unwrap();
    fs::create_dir(laptop.resolve_path("current")).unwrap();
    laptop.remove_directory(STATE);
    laptop.configure("exclude: ['~/diary', '~/clients/**']");
    assert_withheld(&laptop);

    laptop.configure("exclude: ['~/diary']");
    laptop.sync();
    assert!(test_env.get_remote().contains_text(PRIVATE_TEXT));
}

#[test]
fn publishes_recorded_session_matching_negated_pattern() {
    let (test_env, laptop, _) = TestEnvironment::create_pair();
    laptop.configure(EXCLUDE_CLIENTS);
    laptop.start_session(Claude, "clients/acme", PRIVATE_TEXT);
    laptop.start_session(Claude, "clients/oss", "open-source");
    assert_withheld(&laptop);
    laptop.configure("exclude: ['~/clients/**', '!~/clients/oss']");
    assert_withheld(&laptop);
    assert!(test_env.get_remote().contains_text("open-source"));
}

#[test]
fn withholds_sessions_after_variable_changes() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    laptop.configure("exclude: ['$WORK/**']");
    laptop.clone().with_variable("WORK", laptop.resolve_path("clients")).sync();
    laptop.start_session(Claude, "clients/acme", PRIVATE_TEXT);
    assert_withheld(&laptop.clone().with_variable("WORK", "/srv/other"));
}

#[test]
fn keeps_override_after_machine_rename() {
    for other_entries in ["", "dhcp-17: {}"] {
        let (test_env, mut laptop, _) = TestEnvironment::create_pair();
        let overrides = format!("machines: {{ laptop: {{ {EXCLUDE_CLIENTS} }}, {other_entries} }}");
        laptop.configure(&overrides);
        laptop.start_session(Claude, "clients/acme", PRIVATE_TEXT);
        assert_withheld(&laptop);

        laptop.name = "dhcp-17".into();
        laptop.configure(&overrides);
        laptop.remove_directory(STATE);
        laptop.start_session(Claude, "clients/new", PRIVATE_TEXT);
        assert_contains(&laptop.sync().stderr, "`machines.laptop` no longer applies");
        assert_withheld(&laptop);

        laptop.configure("");
        assert_eq!(laptop.sync().stderr, "");
        assert!(test_env.get_remote().contains_text(PRIVATE_TEXT));
    }
}

#[test]
fn withholds_history_copied_from_another_home() {
    for old_home in ["Users/alice", "srv/accounts/alice"] {
        for agent in Agent::ALL {
            let test_env = TestEnvironment::new();
            let old_machine = test_env.create_machine("old", old_home);
            let new_machine = test_env.create_machine("new", "home/bob");
            let session = old_machine.start_session(agent, "clients/acme", PRIVATE_TEXT);
            write(&session.get_memory_path("MEMORY.md"), PRIVATE_TEXT);
            old_machine.start_session(agent, "dev/app", "copied-and-public");
            fs::rename(
                old_machine.resolve_path(agent.get_default_directory()),
                new_machine.create_parent_directories(agent.get_default_directory()),
            )
            .unwrap();
            new_machine.configure(EXCLUDE_CLIENTS);
            assert_withheld(&new_machine);
            assert!(test_env.get_remote().contains_text("copied-and-public"));
        }
    }
}

#[test]
fn withholds_worktree_session_before_and_after_its_deletion() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    create_repository_with_worktree(&laptop);
    laptop.configure(EXCLUDE_CLIENTS);
    laptop.start_session(Claude, "tmp/fix", PRIVATE_TEXT);
    assert_withheld(&laptop);

    laptop.start_session(Claude, "tmp/fix/src", PRIVATE_TEXT);
    remove_worktree(&laptop);
    laptop.remove_directory(STATE);
    assert_withheld(&laptop);
}

#[test]
fn applies_later_pattern_to_deleted_worktree() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    create_repository_with_worktree(&laptop);
    laptop.write_manifest("");
    laptop.start_session(Claude, "tmp/fix", PRIVATE_TEXT);
    laptop.sync();
    remove_worktree(&laptop);
    laptop.configure(EXCLUDE_CLIENTS);
    assert_withheld(&laptop);
}

#[test]
fn withholds_worktree_deleted_before_first_run() {
    for is_pruned in [false, true] {
        let (_test_env, laptop, _) = TestEnvironment::create_pair();
        create_repository_with_worktree(&laptop);
        laptop.configure(EXCLUDE_CLIENTS);
        let session = laptop.start_session(Claude, "tmp/fix", PRIVATE_TEXT);
        if is_pruned {
            let branch = r#""gitBranch":"fix-invoices","cwd""#;
            write(&session.path, session.read_text().replace(r#""cwd""#, branch));
            remove_worktree(&laptop);
        } else {
            laptop.remove_directory("tmp/fix");
        }
        assert_withheld(&laptop);
    }
}

#[test]
fn publishes_no_names_when_forgetting_excluded_project() {
    let (test_env, laptop, _) = TestEnvironment::create_pair();
    laptop.configure(EXCLUDE_CLIENTS);
    let session = laptop.start_session(Claude, "clients/acme", PRIVATE_TEXT);
    write(&session.get_memory_path("merger-with-globex.md"), PRIVATE_TEXT);
    assert_withheld(&laptop);
    laptop.run(&["forget", "--yes", "--project", "~/clients"], 0);
    assert_withheld(&laptop);
    for name in ["globex", "acme", "memory/"] {
        assert!(!test_env.get_remote().contains_text(name), "{name}");
    }
    let tree = test_env.get_remote().git(&["ls-tree", "-r", "--name-only", "main"]);
    assert_eq!(tree.matches("_forgotten").count(), 0);
    laptop.run(&["verify", "--remote"], 0);
}

#[test]
fn syncs_new_memory_after_project_is_forgotten() {
    for options in [&[][..], &["--purge"]] {
        let pair = Pair::create_unsynced(Claude);
        let [laptop_memory, desktop_memory] =
            [&pair.original, &pair.copy].map(|session| session.get_memory_path("MEMORY.md"));
        write(&laptop_memory, "forgotten-fact\n");
        pair.sync_laptop_to_desktop();
        pair.laptop.run(&[&["forget", "--yes", "--project", "~/dev/app"], options].concat(), 0);
        pair.laptop.remove_directory(STATE);
        pair.sync_both_ways();
        assert!(
            !pair
                .original
                .locate_on(&pair.create_synced_machine())
                .get_memory_path("MEMORY.md")
                .exists()
        );
        assert_eq!(pair.test_env.get_remote().contains_text("MEMORY.md"), options.is_empty());

        write(&laptop_memory, "new-fact\n");
        pair.sync_both_ways();
        assert!(fs::read_to_string(&desktop_memory).unwrap().contains("new-fact\n"));
        append(&desktop_memory, "later-fact\n");
        sync_all(&[&pair.desktop, &pair.laptop]);
        assert_eq!(fs::read_to_string(&laptop_memory).unwrap(), "new-fact\nlater-fact\n");
        pair.laptop.run(&["verify", "--remote"], 0);
        pair.assert_idempotent();
    }
}

#[test]
fn withholds_session_of_previously_recorded_worktree() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    create_repository_with_worktree(&laptop);
    laptop.configure(EXCLUDE_CLIENTS);
    laptop.start_session(Claude, "clients/acme", PRIVATE_TEXT);
    assert_withheld(&laptop);
    laptop.start_session(Agent::Pi, "tmp/fix", PRIVATE_TEXT);
    remove_worktree(&laptop);
    assert_withheld(&laptop);
}

#[test]
fn keeps_exclusions_after_alternating_store_and_state_loss() {
    let (_test_env, mut laptop, _) = TestEnvironment::create_pair();
    let overrides = format!("machines: {{ laptop: {{ {EXCLUDE_CLIENTS} }} }}");
    laptop.configure(&overrides);
    laptop.start_session(Claude, "clients/acme", PRIVATE_TEXT);
    assert_withheld(&laptop);
    laptop.name = "dhcp-17".into();
    laptop.configure(&overrides);
    for directory in [STORE, STATE, STORE] {
        laptop.remove_directory(directory);
        assert_withheld(&laptop);
    }
}

#[test]
fn keeps_exclusion_with_equivalent_pattern() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    fs::create_dir_all(laptop.resolve_path("disk/acme")).unwrap();
    symlink(laptop.resolve_path("disk"), laptop.resolve_path("clients")).unwrap();
    laptop.configure(EXCLUDE_CLIENTS);
    laptop.start_session(Claude, "disk/acme", PRIVATE_TEXT);
    assert_withheld(&laptop);
    fs::remove_file(laptop.resolve_path("clients")).unwrap();
    laptop.configure("exclude: ['~/clients']");
    assert_withheld(&laptop);
}

#[test]
fn does_not_apply_home_negation_to_ejected_volume() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    laptop.configure("exclude: ['/Volumes/work/**', '!~/oss']");
    laptop.start_session(Claude, "/Volumes/work/oss", PRIVATE_TEXT);
    assert_withheld(&laptop);
}

#[test]
fn reports_directory_excluded_by_inference() {
    let (test_env, laptop, _) = TestEnvironment::create_pair();
    laptop.configure(EXCLUDE_CLIENTS);
    laptop.start_session(Claude, "/srv/www/clients/site", "unrelated-text");
    assert_contains(&laptop.sync().stderr, "add `!/srv/www/clients/site`");
    assert_eq!(laptop.sync().stderr, "");
    laptop.configure("exclude: ['~/clients/**', '!/srv/www/clients/site']");
    laptop.sync();
    assert!(test_env.get_remote().contains_text("unrelated-text"));
}

#[test]
fn applies_old_machine_override_to_copied_history() {
    let test_env = TestEnvironment::new();
    let old_machine = test_env.create_machine("old", "Users/alice");
    let new_machine = test_env.create_machine("new", "home/bob");
    old_machine.start_session(Claude, "clients/acme", PRIVATE_TEXT);
    fs::rename(old_machine.resolve_path(".claude"), new_machine.resolve_path(".claude")).unwrap();
    new_machine.configure(&format!("machines: {{ old: {{ {EXCLUDE_CLIENTS} }} }}"));
    new_machine.start_session(Claude, "clients/other", "own-text");
    assert_contains(&new_machine.sync().stderr, "`machines.old: ~/clients/**`");
    assert_withheld(&new_machine);
    assert!(test_env.get_remote().contains_text("own-text"));

    new_machine.configure("");
    new_machine.sync();
    assert!(test_env.get_remote().contains_text(PRIVATE_TEXT));
}

#[test]
fn keeps_secret_patterns_after_rename_to_configured_machine() {
    let (_test_env, mut laptop, _) = TestEnvironment::create_pair();
    let overrides = format!(
        "machines: {{ laptop: {{ secrets: {{ patterns: [{PRIVATE_TEXT}] }} }}, other: {{}} }}"
    );
    laptop.configure(&overrides);
    laptop.sync();
    laptop.name = "other".into();
    laptop.configure(&overrides);
    laptop.start_session(Claude, "dev/app", PRIVATE_TEXT);
    assert_contains(&laptop.sync().stderr, "`machines.laptop` no longer applies");
    assert_withheld(&laptop);
}
