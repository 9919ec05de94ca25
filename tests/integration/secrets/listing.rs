//! Tests the output of `chronicle secrets`.

use std::path::Path;

use serde_json::json;

use crate::secrets::create_token;
use crate::support::agent::Agent::Claude;
use crate::support::environment::TestEnvironment;
use crate::support::files::{list_files_recursively, read, write};
use crate::support::{assert_contains, assert_not_contains, get_project_file, get_sample_path};

#[test]
fn lists_masked_findings_with_file_and_line() {
    let (_, laptop, _) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", "first");
    laptop.sync();
    assert_contains(&laptop.run(&["secrets"], 0).stdout, "No secrets");
    session.append_user_message(&create_token(1));
    write(&session.get_memory_path("MEMORY.md"), "one\npassword: hunter22\n");

    let expected = json!([
        {
            "agent": "claude", "project": "~/app", "session": null, "file": "memory/MEMORY.md",
            "line": 2, "kind": "password", "masked": "h****",
        },
        {
            "agent": "claude", "project": "~/app", "session": session.id,
            "file": format!("{}.jsonl", session.id), "line": 3, "kind": "github-token",
            "masked": "ghp_****",
        },
    ]);
    assert_eq!(laptop.run_json(&["secrets"], 0), expected);
    let table = laptop.run(&["secrets"], 0).stdout;
    assert_contains(&table, &session.id);
    assert_contains(&table, "github-token");
    assert_not_contains(&table, "a1B2");
}

#[test]
fn reports_no_finding_in_example_history() {
    assert_has_no_finding(&get_project_file("examples/history"));
}

#[test]
#[ignore = "needs the sample transcripts"]
fn reports_no_finding_in_sample_histories() {
    assert_has_no_finding(&get_sample_path(""));
}

/// Asserts that the files in `directory` add no finding to a session with one synthetic secret.
fn assert_has_no_finding(directory: &Path) {
    let (_, laptop, _) = TestEnvironment::create_pair();
    let session = laptop.start_session(Claude, "app", &create_token(1));
    for (index, path) in list_files_recursively(directory).iter().enumerate() {
        let name = format!("{index}-{}", path.file_name().unwrap().display());
        write(&session.get_sidecar_path(&format!("tool-results/{name}.txt")), read(path));
        write(&session.get_sidecar_path(&format!("subagents/{name}.jsonl")), read(path));
    }
    let findings = laptop.run_json(&["secrets"], 0);
    assert_eq!(
        findings.as_array().unwrap().len(),
        1,
        "expected only the inserted token: {findings:#}"
    );
}
