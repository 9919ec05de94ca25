//! Tests that no change of the environment makes a filter accept more.

use std::fs;
use std::os::unix::fs::symlink;

use super::*;
use crate::support::machine::{STATE, STORE};

#[test]
fn keeps_repository_excluded_after_clone_and_store_are_deleted() {
    let fixture = Fixture::new("include: [~/none]", EXCLUDE_ACME);
    let laptop = &fixture.laptop;
    write_memory(&laptop.start_session(Claude, WORK_CLONE, "work-text"), "work-memory\n");
    laptop.sync();
    for directory in [WORK_CLONE, STORE] {
        laptop.remove_directory(directory);
    }
    laptop.sync();
    fixture.assert_remotes("work-", [false, false]);

    let exclude = "exclude: [github.com/acme/**, '!git@github.com:acme/app']";
    fixture.configure_machines("include: [~/none]", exclude, "");
    laptop.sync();
    fixture.assert_remotes("work-text", [false, true]);
    fixture.assert_remotes("work-memory", [false, true]);
}

#[test]
fn recognizes_repository_in_former_home() {
    for filter in [EXCLUDE_ACME, "include: ['**', '!github.com/acme/**']"] {
        let fixture = Fixture::new(INCLUDE_ACME, filter);
        let laptop = &fixture.laptop;
        let former_clone = fixture.test_env.root().join("former-home").join(WORK_CLONE);
        write_memory(
            &laptop.start_session(Claude, former_clone.to_str().unwrap(), "work-text"),
            "work-memory\n",
        );
        laptop.start_session(Claude, "diary", "diary-text");
        laptop.with_directory(WORK_CLONE).sync();
        assert!(!fixture.personal.contains_text("work-"), "{filter}");
        fixture.assert_remotes("diary-text", [false, true]);
    }
}

#[test]
fn links_do_not_widen_include() {
    let fixture = Fixture::new(INCLUDE_ACME, "include: [~/diary, ~/notes]");
    let laptop = &fixture.laptop;
    let create_link = |link: &str| {
        symlink(laptop.resolve_path(WORK_CLONE), laptop.create_parent_directories(link)).unwrap();
    };
    create_link("diary/shortcut");
    let session = laptop.start_session(Claude, WORK_CLONE, "work-text");
    laptop.sync();
    create_link("notes");
    laptop.remove_directory(STATE);
    session.append_user_message("work-reply");
    laptop.sync();
    fixture.assert_remotes("work-", [true, false]);
    fixture.assert_remotes("work-reply", [true, false]);
}

#[test]
fn keeps_filter_of_former_machine_name() {
    let mut fixture = Fixture::new("", "");
    let overrides = "machines:\n  laptop: { remotes: { personal: { exclude: [~/src] } } }\n  \
                     renamed: { schedule: { interval: 1h } }";
    fixture.configure_machines("", "", overrides);
    fixture.laptop.sync();
    fixture.laptop.name = "renamed".into();
    fixture.configure_machines("", "", overrides);
    fs::create_dir_all(fixture.laptop.resolve_path("src/new")).unwrap();
    fixture.laptop.start_session(Claude, "src/new", "work-text");
    assert_contains(&fixture.laptop.sync().stderr, "machines.laptop");
    fixture.assert_remotes("work-text", [true, false]);
}
