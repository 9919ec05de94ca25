//! Cursor transcripts, whose lines have no ids, timestamps or working directory.

use std::path::PathBuf;

use serde_json::json;

use crate::support::assert_contains;
use crate::support::environment::{TestEnvironment, sync_all};
use crate::support::files::{append, assert_bytes};
use crate::support::machine::Machine;

fn get_transcript_path(machine: &Machine, project: &str, name: &str) -> PathBuf {
    let project = machine.format_path(project);
    let words: Vec<_> = project.split(['/', '.', '_']).filter(|word| !word.is_empty()).collect();
    machine.resolve_path(format!(
        ".cursor/projects/{}/agent-transcripts/{name}.jsonl",
        words.join("-")
    ))
}

fn format_line(text: &str) -> String {
    format!(
        "{}\n",
        json!({"role": "user", "message": {"content": [{"type": "text", "text": text}]}})
    )
}

#[test]
fn syncs_repeated_lines_for_existing_and_deleted_projects() {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    laptop.create_parent_directories("dev/my_app/README.md");
    let text = |machine: &Machine| {
        format_line("<user_query>\ngo on\n</user_query>").repeat(2)
            + &format_line(&machine.format_path("x"))
    };
    let files = [("dev/my_app", "a/a"), ("dev/my_app", "a/subagents/b"), ("dev/gone", "c")];
    for (project, name) in &files {
        append(&get_transcript_path(&laptop, project, name), text(&laptop));
    }
    sync_all(&[&laptop, &desktop]);
    for (project, name) in files {
        assert_bytes(&get_transcript_path(&desktop, project, name), text(&desktop));
    }
    let listed = desktop.list_archived_sessions(&[]);
    let row = listed.iter().find(|row| row["id"] == "a").unwrap();
    assert_eq!(row["title"], "go on");
    assert_contains(row["project"].as_str().unwrap(), "dev/my_app");
    test_env.assert_idempotent(&[&laptop, &desktop]);
}

#[test]
fn does_not_push_directory_that_may_belong_to_excluded_project() {
    let (test_env, laptop, _) = TestEnvironment::create_pair();
    laptop.configure("exclude: ['~/clients/**']");
    for project in ["dev/app", "clients/acme", "clients/twin", "clients-twin"] {
        laptop.create_parent_directories(&format!("{project}/README.md"));
    }
    append(&get_transcript_path(&laptop, "dev/app", "a/a"), format_line("public-words"));
    for name in ["acme", "twin", "gone"] {
        append(
            &get_transcript_path(&laptop, &format!("clients/{name}"), name),
            format_line("private-words"),
        );
    }
    let output = laptop.create_command(&["run"]).output().unwrap();
    assert_contains(
        &String::from_utf8_lossy(&[output.stdout, output.stderr].concat()),
        "gone.jsonl",
    );
    assert!(test_env.get_remote().contains_text("public-words"));
    assert!(!test_env.get_remote().contains_text("private-words"));
}
