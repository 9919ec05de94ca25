//! The git branch and the last commit that `show` and `resume` name.

use serde_json::json;

use crate::support::agent::Agent::Claude;
use crate::support::clones::APP_SSH_URL;
use crate::support::environment::TestEnvironment;
use crate::support::session::Session;
use crate::support::{assert_contains, assert_not_contains};

fn append_commit_output(session: &Session, branch: &str, commit: &str) {
    let content = format!("[{branch} {commit}] Fix it\n 1 file changed");
    let result = json!({ "type": "tool_result", "tool_use_id": "call", "content": content });
    let record =
        session.with_next_context(|context| Claude.build_message(context, "user", json!([result])));
    session.append_record(&record);
}

#[test]
fn warns_about_other_branch_and_missing_commit_without_changing_working_tree() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    laptop.create_clone("app", "app", APP_SSH_URL);
    let head = laptop.run_git("app", &["rev-parse", "--short", "HEAD"]);
    let session = laptop.start_session(Claude, "app", "hello");
    append_commit_output(&session, "main", &head);
    let resume = ["resume", &session.id, "--print"];
    assert_eq!(laptop.run(&resume, 0).stderr, format!("Branch main, last commit {head}.\n"));

    append_commit_output(&session, "fix/login", "1a2b3c4");
    assert_contains(
        &laptop.run(&["show", &session.id], 0).stdout,
        "Branch: fix/login\nLast commit: 1a2b3c4",
    );
    let before = laptop.take_snapshot();
    let output = laptop.run(&resume, 0);
    assert_eq!(
        output.stdout,
        format!("cd {} && claude --resume {}\n", laptop.format_path("app"), session.id)
    );
    assert_contains(&output.stderr, "was on branch fix/login, but");
    assert_contains(&output.stderr, "lacks the session's last commit 1a2b3c4");
    laptop.take_snapshot().assert_unchanged_since(&before);
}

#[test]
fn warns_about_commit_that_is_not_merged() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    laptop.create_clone("app", "app", APP_SSH_URL);
    let commit = laptop.run_git("app", &["commit-tree", "HEAD^{tree}", "-p", "HEAD", "-m", "new"]);
    let session = laptop.start_session(Claude, "app", "hello");
    append_commit_output(&session, "main", &commit);
    let resumed = laptop.run_json(&["resume", &session.id], 0);
    assert_eq!([&resumed["branch"], &resumed["commit"]], ["main", &commit]);
    assert_contains(resumed["warnings"][0].as_str().unwrap(), "is not in the HEAD");
}

#[test]
fn escapes_control_characters_in_branch_name() {
    let (_test_env, laptop, _) = TestEnvironment::create_pair();
    laptop.create_clone("app", "app", APP_SSH_URL);
    let session = laptop.start_session(Claude, "app", "hello");
    let mut record =
        session.with_next_context(|context| Claude.build_message(context, "user", json!("hi")));
    record["gitBranch"] = json!("evil\u{1b}[2J");
    session.append_record(&record);
    let stderr = laptop.run(&["resume", &session.id, "--print"], 0).stderr;
    for text in [stderr, laptop.run(&["show", &session.id], 0).stdout] {
        assert_contains(&text, "evil");
        assert_not_contains(&text, "\u{1b}");
    }
}
