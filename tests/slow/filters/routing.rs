//! Tests which remote gets each kind of history.

use std::fs;

use super::*;
use crate::support::files::write;

#[test]
fn keeps_all_work_history_off_personal_remote() {
    let fixture = Fixture::new(INCLUDE_ACME, "exclude: ['git@GitHub.com:Acme/**']");
    let Fixture { laptop, desktop, .. } = &fixture;
    let remotes = fixture.format_remotes(INCLUDE_ACME, "exclude: ['git@GitHub.com:Acme/**']");
    laptop.write_manifest(&(remotes + "tokens: { EMPLOYER: ~/src }"));
    let sessions = [Claude, Agent::Codex, Agent::Pi]
        .map(|agent| laptop.start_session(agent, WORK_CLONE, "work-text"));
    let session = &sessions[0];
    let image = "QUJD".repeat(20_000);
    let source = json!({ "type": "base64", "media_type": "image/png", "data": image });
    session.append_reply(json!([{ "type": "image", "source": source }]));
    write(&session.get_sidecar_path("tool-results/a.txt"), "work-sidecar");
    write_memory(session, "work-memory\n");
    append_prompt(session, "work-prompt");
    let diary = laptop.start_session(Claude, "diary", "diary-text");
    write_memory(&diary, "diary-memory\n");
    append_prompt(&diary, "diary-prompt");

    let status = laptop.run_json(&["status"], 0);
    assert_contains(&status["remotes"][0]["outgoing"].to_string(), &diary.id);
    assert_not_contains(&status["remotes"][0]["outgoing"].to_string(), &session.id);
    assert_contains(&status["remotes"][1]["outgoing"].to_string(), &session.id);
    fixture.assert_converged();
    session.locate_on(desktop).append_user_message("work-reply");
    fixture.assert_converged();
    laptop.run(&["verify", "--remote", "--repair"], 0);
    laptop.run(&["secrets", "--rewrite-remotes"], 0);

    let texts = ["work-text", "work-sidecar", "work-memory", "work-prompt", "work-reply"];
    let names = ["acme", "payroll", "EMPLOYER", "@tokens", "#lifted-"];
    for text in texts.into_iter().chain(names).chain(sessions.iter().map(|session| &*session.id)) {
        fixture.assert_remotes(text, [true, false]);
    }
    for text in ["diary", "diary-text", "diary-memory", "diary-prompt", &diary.id] {
        fixture.assert_remotes(text, [false, true]);
    }
    assert_eq!(list_unaccepted(laptop), json!([]));
}

#[test]
fn sends_tombstone_only_to_remote_with_session() {
    let fixture = Fixture::new(INCLUDE_ACME, EXCLUDE_ACME);
    let session = fixture.laptop.start_session(Claude, WORK_CLONE, "work-text");
    fixture.laptop.start_session(Claude, "diary", "diary-text");
    fixture.assert_converged();
    let personal_tip = fixture.personal.get_tip();

    fixture.laptop.run(&["forget", &session.id, "--purge", "--yes"], 0);
    fixture.assert_converged();
    fixture.assert_remotes("@forgotten", [true, false]);
    assert_eq!(fixture.personal.get_tip(), personal_tip);
    assert_eq!(fixture.desktop.list_archived_sessions(&[]).len(), 1);
}

#[test]
fn top_level_exclude_matches_any_remote_of_repository() {
    let (test_env, laptop, _) = TestEnvironment::create_pair();
    laptop.configure("exclude: [github.com/acme/**, '!https://github.com/acme/docs.git']");
    laptop.create_clone("fork", "app", "git@github.com:me/app.git");
    laptop.run_git("fork", &["remote", "add", "upstream", APP_SSH_URL]);
    laptop.create_clone("docs", "docs", "git@github.com:acme/docs.git");
    laptop.create_clone("other", "other", "git@github.com:acme-fans/app.git");
    let cases = [("fork", false), ("go/github.com/acme/x", false), ("docs", true), ("other", true)];
    for (directory, _) in cases {
        laptop.start_session(Claude, directory, &format!("text in {directory}"));
    }
    laptop.sync();
    for (directory, expected) in cases {
        let is_published = test_env.get_remote().contains_text(&format!("text in {directory}"));
        assert_eq!(is_published, expected, "{directory}");
    }
}

#[test]
fn names_session_in_both_projects_once_and_sends_it_nowhere() {
    let fixture = Fixture::new(INCLUDE_ACME, "include: [~/diary]");
    let laptop = &fixture.laptop;
    let incidental = laptop.start_session(Claude, WORK_CLONE, "incidental-text");
    for directory in ["/tmp/build", "", "src"] {
        visit_directory(&incidental, directory, "visit");
    }
    let mixed = laptop.start_session(Claude, "diary", "mixed-text");
    visit_directory(&mixed, WORK_CLONE, "visit");

    assert_contains(&laptop.sync().stderr, &mixed.id);
    mixed.append_user_message("more");
    assert_not_contains(&laptop.sync().stderr, &mixed.id);
    assert_eq!(list_unaccepted(laptop), json!([mixed.id]));
    assert_contains(&laptop.run(&["status"], 0).stdout, &mixed.id);
    fixture.assert_remotes("incidental-text", [true, false]);
    fixture.assert_remotes("mixed-text", [false, false]);

    fixture.configure_machines("include: [github.com/acme/**, ~/diary]", "include: [~/diary]", "");
    fixture.assert_converged();
    fixture.assert_remotes("mixed-text", [true, false]);
    assert_eq!(list_unaccepted(laptop), json!([]));
}

#[test]
fn sends_earlier_lines_when_session_becomes_included() {
    let fixture = Fixture::new(INCLUDE_ACME, "include: [~/diary]");
    let laptop = &fixture.laptop;
    laptop.create_clone("new", "new", "");
    let without_remote = laptop.start_session(Claude, "new", "before-remote");
    let moving = laptop.start_session(Claude, "", "before-move");
    write(&moving.get_sidecar_path("tool-results/a.txt"), "early-sidecar");
    laptop.sync();
    assert_eq!(list_unaccepted(laptop).as_array().unwrap().len(), 2);

    visit_directory(&moving, WORK_CLONE, "after-move");
    laptop.sync();
    assert_eq!(list_unaccepted(laptop), json!([without_remote.id]));
    laptop.run_git("new", &["remote", "add", "origin", "git@github.com:acme/new"]);
    fixture.assert_converged();
    for text in ["before-remote", "before-move", "after-move", "early-sidecar"] {
        fixture.assert_remotes(text, [true, false]);
    }
}

#[test]
fn routes_deleted_worktree_with_its_repository() {
    for patterns in ["[github.com/acme/**]", "[~/src]"] {
        let fixture =
            Fixture::new(&format!("include: {patterns}"), &format!("exclude: {patterns}"));
        let laptop = &fixture.laptop;
        laptop.add_worktree(WORK_CLONE, "feature");
        laptop.start_session(Claude, "feature", "worktree-text");
        laptop.run(&["run", "--stage", "discover", "--stage", "canonicalize"], 0);
        fs::remove_dir_all(laptop.resolve_path("feature")).unwrap();
        fixture.assert_converged();
        fixture.assert_remotes("worktree-text", [true, false]);
    }
}

#[test]
fn separates_memory_of_two_repositories_at_one_path() {
    let fixture = Fixture::new(INCLUDE_ACME, EXCLUDE_ACME);
    let cases = [(&fixture.laptop, "acme/one"), (&fixture.desktop, "me/two")];
    for (machine, name) in cases {
        machine.create_clone("workspace", name, &format!("git@github.com:{name}"));
        write_memory(&machine.start_session(Claude, "workspace", name), &format!("about {name}\n"));
    }
    fixture.assert_converged();
    for (text, is_work) in [("about acme/one", true), ("acme", true), ("about me/two", false)] {
        fixture.assert_remotes(text, [is_work, !is_work]);
    }
    assert_eq!(list_unaccepted(&fixture.laptop), json!([]));
}

#[test]
fn withholds_memory_with_unknown_project() {
    let fixture = Fixture::new("include: ['**']", "include: ['**']");
    fixture.laptop.write(".claude/projects/-srv-unknown/memory/MEMORY.md", "unknown-memory\n");
    let report = fixture.laptop.run_json(&["run"], 0);
    assert_contains(&report["waiting"].to_string(), "its project directory is unknown");
    fixture.assert_remotes("unknown-memory", [false, false]);
}

#[test]
fn refuses_to_convert_work_session_into_personal_project() {
    let fixture = Fixture::new(INCLUDE_ACME, EXCLUDE_ACME);
    let laptop = &fixture.laptop;
    let session = laptop.start_session(Claude, WORK_CLONE, "payroll prompt");
    laptop.write("notes/todo.txt", "");
    let output =
        laptop.with_directory("notes").run(&["convert", &session.id, "--to", "pi", "--here"], 2);
    assert_contains(&output.stderr, "`personal`");

    laptop.run(&["convert", &session.id, "--to", "pi"], 0);
    laptop.sync();
    fixture.assert_remotes("payroll prompt", [true, false]);
}

#[test]
fn omits_unaccepted_notice_for_session_that_enters_work_clone() {
    let fixture = Fixture::new(INCLUDE_ACME, EXCLUDE_ACME);
    let session = fixture.laptop.start_session(Claude, "", "home-text");
    fixture.laptop.sync();
    visit_directory(&session, WORK_CLONE, "work-text");
    assert_not_contains(&fixture.laptop.sync().stderr, "No remote accepts");
    fixture.assert_remotes("work-text", [true, false]);
}
