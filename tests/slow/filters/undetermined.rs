//! Tests repository patterns on sessions whose clone is missing or unreadable.

use std::fs;

use super::*;
use crate::support::files::{read_text, write};

const NOTICE: &str = "cannot be determined";
const BLOG_URL: &str = "git@github.com:alice/blog.git";

fn create_fixture() -> Fixture {
    Fixture::new(INCLUDE_ACME, EXCLUDE_ACME)
}

#[test]
fn withholds_history_of_deleted_clone_and_names_it_once() {
    for (personal_keys, extra_yaml) in [(EXCLUDE_ACME, ""), ("", EXCLUDE_ACME)] {
        let fixture = create_fixture();
        fixture.configure_machines("", personal_keys, extra_yaml);
        let laptop = &fixture.laptop;
        let session = laptop.start_session(Claude, WORK_CLONE, "work-text");
        append_prompt(&session, "work-prompt");
        write(&session.get_memory_path("MEMORY.md"), "work-memory\n");
        laptop.remove_directory(WORK_CLONE);
        assert_contains(&laptop.sync().stderr, "`!~/src/payroll`");
        session.append_user_message("work-reply");
        assert_not_contains(&laptop.sync().stderr, NOTICE);
        fixture.assert_converged();
        assert!(!fixture.personal.contains_text("work-"));

        let exclude = "exclude: [github.com/acme/**, '!~/src/payroll']";
        laptop.write_manifest(&fixture.format_remotes("", exclude));
        laptop.sync();
        assert!(fixture.personal.contains_text("work-text"));
    }
}

#[test]
fn forwards_session_of_plain_directory_that_was_deleted_later() {
    let fixture = Fixture::new("", EXCLUDE_ACME);
    let laptop = &fixture.laptop;
    laptop.write_manifest(&format!("remotes: {{ work: {{ url: {} }} }}", json!(fixture.work.path)));
    laptop.write("notes/todo.txt", "");
    let session = laptop.start_session(Claude, "notes", "personal-text");
    laptop.sync();
    session.append_user_message("personal-reply");
    laptop.remove_directory("notes");
    laptop.sync();
    assert_not_contains(&fixture.desktop.sync().stderr, NOTICE);
    fixture.assert_remotes("personal-reply", [true, true]);
}

#[test]
fn sends_withheld_session_when_its_clone_returns() {
    let fixture = create_fixture();
    let laptop = &fixture.laptop;
    laptop.create_clone("blog", "blog", BLOG_URL);
    let session = laptop.start_session(Claude, "blog", "personal-text");
    write(&session.get_memory_path("MEMORY.md"), "personal-memory\n");
    laptop.rename_path("blog", "unmounted");
    laptop.sync();
    fixture.assert_remotes("personal-", [false, false]);

    laptop.rename_path("unmounted", "blog");
    laptop.with_directory("blog").sync();
    fixture.assert_remotes("personal-text", [false, true]);
    fixture.assert_remotes("personal-memory", [false, true]);
}

#[test]
fn routes_codex_session_by_its_repository_url() {
    let fixture = create_fixture();
    let session = fixture.laptop.start_session(Agent::Codex, WORK_CLONE, "work-text");
    let git = format!(r#""git":{},"model_provider""#, json!({ "repository_url": APP_SSH_URL }));
    write(&session.path, session.read_text().replacen(r#""model_provider""#, &git, 1));
    fixture.laptop.remove_directory(WORK_CLONE);
    assert_not_contains(&fixture.laptop.sync().stderr, NOTICE);
    fixture.assert_remotes("work-text", [true, false]);
}

#[test]
fn excludes_deleted_worktree_by_its_branch() {
    let fixture = create_fixture();
    let laptop = &fixture.laptop;
    laptop.with_directory(WORK_CLONE).sync();
    laptop.add_worktree(WORK_CLONE, "trees/login");
    let session = laptop.start_session(Claude, "trees/login", "work-text");
    write(&session.path, session.read_text().replace(r#""cwd":"#, r#""gitBranch":"login","cwd":"#));
    laptop.run_git(WORK_CLONE, &["worktree", "remove", &laptop.format_path("trees/login")]);
    assert_contains(&laptop.sync().stderr, "as a worktree");
    assert!(!fixture.personal.contains_text("work-text"));
}

#[test]
fn withholds_session_of_unreadable_clone() {
    let extension = "[core]\nrepositoryformatversion = 1\n[extensions]\npartialclone = origin\n";
    for (is_recorded, suffix) in [(true, "[broken"), (false, extension)] {
        let fixture = create_fixture();
        let laptop = &fixture.laptop;
        if is_recorded {
            laptop.with_directory(WORK_CLONE).sync();
        }
        let path = laptop.resolve_path(WORK_CLONE).join(".git/config");
        let config = read_text(&path);
        append(&path, suffix);
        laptop.start_session(Claude, WORK_CLONE, "work-text");
        assert_eq!(laptop.sync().stderr.contains(NOTICE), !is_recorded);
        fixture.assert_remotes("work-text", [false, false]);

        fs::write(&path, config).unwrap();
        laptop.with_directory(WORK_CLONE).sync();
        fixture.assert_remotes("work-text", [true, false]);
    }
}
