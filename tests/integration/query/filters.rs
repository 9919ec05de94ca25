//! Query filters.

use std::fs;
use std::time::SystemTime;

use serde_json::{Value, json};

use crate::query::{append_tool_call, assert_finds};
use crate::support::agent::Agent::{Claude, Codex, Pi};
use crate::support::assert_contains;
use crate::support::environment::{DAY, TestEnvironment, sync_all};
use crate::support::pair::collect_field;
use crate::support::remote::git;

#[test]
fn applies_each_filter_to_search_recent_and_stats() {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    test_env.set_clock(400 * DAY);
    let old = laptop.start_session(Claude, "dev/api", "timeout");
    append_tool_call(
        &old,
        "Edit",
        json!({ "file_path": laptop.format_path("dev/api/src/net.rs") }),
        "done",
    );
    let mut on_branch: Value = serde_json::from_str(&old.format_next_line("more")).unwrap();
    on_branch["gitBranch"] = "fix/tls".into();
    old.append_record(&on_branch);
    test_env.set_clock(DAY);
    let new = desktop.start_session(Pi, "dev/api-2", "timeout");
    sync_all(&[&laptop, &desktop]);

    let old_timestamp =
        jiff::Timestamp::try_from(SystemTime::now() - 400 * DAY).unwrap().to_string();
    let cases = [
        (["--agent", "PI"], &new),
        (["--machine", "Laptop"], &old),
        (["--project", "~/dev/api/"], &old),
        (["--project", "API-2"], &new),
        (["--branch", "fix/tls"], &old),
        (["--file", "net.rs"], &old),
        (["--file", "src/net.rs"], &old),
        (["--file", "./dev/api/src/net.rs"], &old),
        (["--since", "3d"], &new),
        (["--since", "2 months ago"], &new),
        (["--until", "1 year"], &old),
        (["--until", &old_timestamp[..7]], &old),
        (["--until", &old_timestamp[..10]], &old),
    ];
    for (filter, expected) in cases {
        assert_finds(&desktop, &[&["timeout"][..], &filter].concat(), &[expected]);
        assert_eq!(
            desktop.run_json(&[&["recent"][..], &filter].concat(), 0)[0]["session"],
            expected.id
        );
        assert_eq!(
            desktop.run_json(&[&["stats"][..], &filter].concat(), 0)["total"]["sessions"],
            1
        );
    }
    assert_finds(
        &desktop,
        &["timeout", "--project", "~/dev", "--since", &old_timestamp[..4]],
        &[&old, &new],
    );
    assert_finds(&desktop, &["timeout", "--file", "et.rs"], &[]);
    assert_finds(&desktop, &["timeout", "--agent", "pi", "--machine", "laptop"], &[]);

    fs::create_dir_all(desktop.resolve_path("dev/api/.git")).unwrap();
    let mut command = desktop.create_command(&["search", "timeout", "--here"]);
    let stdout = command.current_dir(desktop.resolve_path("dev/api/.git")).output().unwrap().stdout;
    assert_contains(
        &String::from_utf8(stdout).unwrap(),
        &format!("resume {:.8}\n\n1 session.", old.id),
    );
}

#[test]
fn rejects_invalid_filter_and_lists_valid_values() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    laptop.start_session(Claude, "app", "hello");
    laptop.sync();
    let cases = [
        (["--agent", "claud"], "claude, codex"),
        (["--machine", "lapton"], "the machines are: laptop"),
        (["--since", "autumn"], "2026-10"),
        (["--commit", "HEAD"], "inside the commit's repository"),
    ];
    for (filter, hint) in cases {
        assert_contains(&laptop.run(&[&["search", "hello"][..], &filter].concat(), 2).stderr, hint);
    }
}

#[test]
fn list_finds_session_that_created_commit() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    let laptop = laptop.with_agent(Codex);
    let commit = |file: &str, age: u32| {
        laptop.write(file, "text");
        let date =
            jiff::Timestamp::try_from(SystemTime::now() - age * DAY / 2).unwrap().as_second();
        git(&laptop.home, &["add", file]);
        let author_args = ["-c", "user.name=a", "-c", "user.email=a@example.com"];
        git(
            &laptop.home,
            &[&author_args[..], &["commit", "-m", file, &format!("--date=@{date} +0000")]].concat(),
        );
        String::from_utf8(git(&laptop.home, &["rev-parse", "HEAD"])).unwrap().trim().to_owned()
    };
    git(&laptop.home, &["init", "-b", "main"]);
    let [first, manual_commit, agent_commit] = [commit("a", 4), commit("b", 1), commit("c", 0)];

    let [editor, reader, committer] =
        ["edit", "read", "commit"].map(|text| laptop.start_session(Claude, "", text));
    append_tool_call(&editor, "Write", json!({ "file_path": "b" }), "written");
    append_tool_call(&reader, "Read", json!({ "file_path": laptop.format_path("b") }), "text");
    append_tool_call(
        &committer,
        "Bash",
        json!({ "command": "git commit" }),
        &format!("[topic {agent_commit:.7}] c\n 1 file"),
    );
    let codex_session = laptop.start_session(Codex, "", "begin");
    let git = format!(r#""git":{{"branch":"main","commit_hash":"{first}"}},"cwd""#);
    fs::write(&codex_session.path, codex_session.read_text().replace(r#""cwd""#, &git)).unwrap();

    let cases = [
        (["--commit", &agent_commit], &committer),
        (["--commit", "HEAD"], &committer),
        (["--branch", "topic"], &committer),
        (["--commit", &manual_commit[..8]], &editor),
        (["--commit", &first.to_uppercase()], &codex_session),
        (["--branch", "main"], &codex_session),
    ];
    for (filter, expected) in cases {
        assert_eq!(
            collect_field(&laptop.list_archived_sessions(&filter), "id"),
            [&expected.id],
            "{filter:?}"
        );
    }
}
