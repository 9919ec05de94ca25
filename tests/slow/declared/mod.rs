//! Agents that the manifest declares, tested with the two example declarations.

mod documents;
mod guards;
mod logs;
mod validation;

use std::time::Duration;

use crate::support::environment::{TestEnvironment, get_past_time};
use crate::support::files::read_text;
use crate::support::get_project_file;
use crate::support::machine::Machine;
use serde_json::{Value, json};

/// A fake token that matches a secret rule.
const KEY: &str = concat!("ghp_", "Zq3vT8xLm2Rk9WcY4bNf7HdJ1sPa6GeU0oXi");

fn read_example(name: &str) -> String {
    read_text(&get_project_file(&format!("examples/agents/{name}.yaml")))
}

/// Creates a laptop and a desktop whose manifests both include `yaml`.
fn create_pair(yaml: &str) -> (TestEnvironment, Machine, Machine) {
    let (test_env, laptop, desktop) = TestEnvironment::create_pair();
    laptop.configure(yaml);
    desktop.configure(yaml);
    (test_env, laptop, desktop)
}

fn format_time(age: Duration) -> String {
    humantime::format_rfc3339(get_past_time(age)).to_string()
}

/// Writes a trajectory, and returns its path relative to the home directory.
fn write_trajectory(machine: &Machine, project: &str, id: &str, age: Duration) -> String {
    let path = format!("dev/{project}/.trajectories/2027-01/compacted/run-{id}.json");
    let run = json!({
        "id": id,
        "personaId": "builder",
        "projectId": machine.format_path("opaque"),
        "task": { "title": format!("Task {id}"), "description": machine.format_path("notes.md") },
        "startedAt": format_time(age),
        "decisions": [{ "question": "Which?", "chosen": "a", "reasoning": "r", "alternatives": ["b"] }],
        "retrospective": { "summary": "Done", "approach": "Slowly", "learnings": ["One"] },
    });
    machine.write(&path, format!("{run:#}"));
    path
}

fn read_document(machine: &Machine, path: &str) -> Value {
    serde_json::from_str(&read_text(&machine.resolve_path(path))).unwrap()
}
