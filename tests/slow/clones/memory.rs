//! Tests that a project's memory follows its repository.

use super::*;
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::files::{append, read_text, write};

const FILE: &str = "MEMORY.md";

fn format_note(session: &Session, file: &str) -> String {
    format!("- see {}/{file}\n", session.project.display())
}

#[test]
fn merges_memory_between_clones() {
    let pair = create_synced_clones(Agent::Claude);
    let [original, copy] = [&pair.original, &pair.copy];
    write(&original.get_memory_path(FILE), format_note(original, "a.rs"));
    pair.sync_laptop_to_desktop();
    assert_eq!(read_text(&copy.get_memory_path(FILE)), format_note(copy, "a.rs"));

    // The first line has the laptop's path of the clone as a prefix, and is not in the clone.
    let other_line = |machine: &Machine| format!("- {}\n", machine.format_path("dev/apple"));
    let format_all = |session: &Session| {
        other_line(&session.machine) + &format_note(session, "a.rs") + &format_note(session, "b.rs")
    };
    write(&copy.get_memory_path(FILE), format_all(copy));
    sync_all(&[&pair.desktop, &pair.laptop]);
    assert_eq!(read_text(&original.get_memory_path(FILE)), format_all(original));
    assert_eq!(read_text(&copy.get_memory_path(FILE)), format_all(copy));
    pair.assert_idempotent();
}

#[test]
fn moves_memory_into_later_clone() {
    let pair = create_pair_with_clone(Agent::Claude);
    write(&pair.original.get_memory_path(FILE), format_note(&pair.original, "a.rs"));
    pair.sync_laptop_to_desktop();
    let old_path = pair.original.locate_on(&pair.desktop).get_memory_path(FILE);
    assert!(old_path.exists());

    clone_on_desktop(&pair).sync();
    assert_eq!(read_text(&pair.copy.get_memory_path(FILE)), format_note(&pair.copy, "a.rs"));
    assert!(!old_path.exists());
    pair.assert_idempotent();
}

#[test]
fn moves_unsynced_edit_with_project_and_back() {
    let pair = create_synced_clones(Agent::Claude);
    write(&pair.original.get_memory_path(FILE), "one\n");
    pair.laptop.sync();
    append(&pair.original.get_memory_path(FILE), "two\n");
    for (from, to) in [(LAPTOP_CLONE, "dev/moved"), ("dev/moved", LAPTOP_CLONE)] {
        pair.laptop.rename_path(from, to);
        pair.laptop.with_directory(to).sync();
        let [old, new] = [from, to].map(|path| locate_in(&pair.original, &pair.laptop, path));
        assert_eq!(read_text(&new.get_memory_path(FILE)), "one\ntwo\n");
        assert!(!old.get_memory_path(FILE).exists());
    }
    pair.desktop.sync();
    pair.assert_idempotent();
}

#[test]
fn separates_repositories_at_one_path() {
    let (test_env, first, second) = TestEnvironment::create_pair();
    let host = test_env.create_machine("host", "home/carol");
    let mut sessions = Vec::new();
    for (machine, name) in [(&first, "one"), (&second, "two")] {
        machine.create_clone("workspace", "template", &format!("git@github.com:me/{name}"));
        let session = machine.start_session(Agent::Claude, "workspace", name);
        write(&session.get_memory_path(FILE), format!("{name}\n"));
        sync_all(&[machine, &host]);
        sessions.push((session, name));
    }
    sync_all(&[&first, &second, &host]);
    for (session, name) in &sessions {
        assert_eq!(read_text(&session.get_memory_path(FILE)), format!("{name}\n"));
        let machine = session.machine.with_directory("workspace");
        assert_eq!(list_ids(&machine, &["--here"]), [&*session.id]);
    }

    // The host had received the first repository's files under that path.
    for (directory, (session, name)) in ["workspace", "one"].into_iter().zip(sessions.iter().rev())
    {
        host.create_clone(directory, "template", &format!("https://github.com/me/{name}"));
        host.with_directory(directory).sync();
        let copy = locate_in(session, &host, directory);
        assert_eq!(read_text(&copy.get_memory_path(FILE)), format!("{name}\n"));
        copy.assert_copy_of(session);
        assert_eq!(list_ids(&host.with_directory(directory), &["--here"]), [&*session.id]);
    }
    test_env.assert_idempotent(&[&first, &second, &host]);
}

#[test]
fn separates_repositories_that_replace_each_other() {
    let pair = create_synced_clones(Agent::Claude);
    let path = pair.original.get_memory_path(FILE);
    write(&path, "app\n");
    pair.laptop.sync();
    pair.laptop.remove_directory(LAPTOP_CLONE);
    pair.laptop.create_clone(LAPTOP_CLONE, "other", "git@github.com:acme/other");
    pair.laptop.sync();
    append(&path, "other\n");
    pair.laptop.sync();
    assert_eq!(read_text(&path), "other\n");
    assert!(list_ids(&pair.laptop.with_directory(LAPTOP_CLONE), &["--here"]).is_empty());

    pair.laptop.remove_directory(LAPTOP_CLONE);
    pair.laptop.create_clone(LAPTOP_CLONE, "app", APP_SSH_URL);
    pair.sync_laptop_to_desktop();
    assert_eq!(read_text(&path), "app\n");
    assert_eq!(read_text(&pair.copy.get_memory_path(FILE)), "app\n");
    assert_only_session(&pair.original);
    pair.assert_idempotent();
}

#[test]
fn keeps_secret_in_moved_memory() {
    let pair = create_synced_clones(Agent::Claude);
    let secret_line = format!("token ghp_{}\n", "a1B2".repeat(9));
    write(&pair.original.get_memory_path(FILE), &secret_line);
    pair.sync_laptop_to_desktop();
    append(&pair.copy.get_memory_path(FILE), "two\n");
    sync_all(&[&pair.desktop, &pair.laptop]);

    pair.laptop.rename_path(LAPTOP_CLONE, "dev/moved");
    pair.laptop.with_directory("dev/moved").sync();
    let moved = locate_in(&pair.original, &pair.laptop, "dev/moved");
    assert_eq!(read_text(&moved.get_memory_path(FILE)), secret_line + "two\n");
    pair.assert_idempotent();
}

#[test]
fn does_not_recreate_deleted_memory_in_moved_project() {
    let pair = create_synced_clones(Agent::Claude);
    write(&pair.original.get_memory_path(FILE), "one\n");
    pair.laptop.sync();
    std::fs::remove_file(pair.original.get_memory_path(FILE)).unwrap();
    pair.laptop.rename_path(LAPTOP_CLONE, "dev/moved");
    pair.laptop.with_directory("dev/moved").sync();
    assert!(!locate_in(&pair.original, &pair.laptop, "dev/moved").get_memory_path(FILE).exists());
}

#[test]
fn keeps_equal_memory_of_two_projects_apart() {
    let pair = create_synced_clones(Agent::Claude);
    write(&pair.original.get_memory_path(FILE), "# Memory\n");
    pair.sync_laptop_to_desktop();
    std::fs::remove_file(pair.copy.get_memory_path(FILE)).unwrap();

    pair.laptop.create_clone("dev/other", "other", "git@github.com:acme/other");
    let other = pair.laptop.start_session(Agent::Claude, "dev/other", "second");
    write(&other.get_memory_path(FILE), "# Memory\n");
    pair.sync_laptop_to_desktop();
    for session in [&pair.original, &other, &other.locate_on(&pair.desktop)] {
        assert_eq!(read_text(&session.get_memory_path(FILE)), "# Memory\n");
    }
    assert!(!pair.copy.get_memory_path(FILE).exists());
    pair.assert_idempotent();
}
