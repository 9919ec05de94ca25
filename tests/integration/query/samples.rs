//! Transcripts that the real agents wrote can be shown, exported and converted.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::agent::Agent::{self, Claude, Codex, Cursor, Gemini, Pi};
use crate::support::environment::TestEnvironment;
use crate::support::files::{list_files_recursively, read, read_text, write};
use crate::support::machine::{Machine, STORE};
use crate::support::session::Session;
use crate::support::{assert_contains, get_sample_path};

/// Returns the agent that wrote the sample at `path`, or `None` if it is not a transcript.
fn detect_agent(path: &Path) -> Option<Agent> {
    let (name, text) = (path.file_name()?.to_str()?, path.to_str()?);
    let directories = [
        ("pi", Pi),
        ("pi-mono", Pi),
        ("claude", Claude),
        ("ccode", Claude),
        ("codex", Codex),
        ("gemini", Gemini),
        ("cursor", Cursor),
    ];
    let agent = text
        .rsplit('/')
        .find_map(|part| directories.iter().find(|entry| entry.0 == part.trim_start_matches('.')))?
        .1;
    let is_transcript = name.ends_with(".jsonl")
        || agent == Gemini && name.ends_with(".json") && name != "projects.json";
    (is_transcript && !["history.jsonl", "session_index.jsonl"].contains(&name)).then_some(agent)
}

/// Asserts that `show`, `export`, `stats` and `convert` succeed, and returns the conversation.
fn run_read_commands(machine: &Machine, sample: &Path) -> Value {
    let listed = machine.list_archived_sessions(&[]);
    let id = listed[0]["id"].as_str().unwrap();
    let conversation = machine.run_json(&["show", id], 0);
    let turns = conversation["turns"].as_array().unwrap();
    assert!(turns.iter().any(|turn| turn["role"] == "assistant"), "{}", sample.display());
    assert_contains(&machine.run(&["show", id, "--full"], 0).stdout, "\nAssistant");
    assert_contains(&machine.run(&["export", id], 0).stdout, "\n## Assistant\n");
    assert_contains(&machine.run(&["export", id, "--format=html"], 0).stdout, "<h2>Assistant");
    assert_contains(
        &machine.run(&["export", id, "--format=json"], 0).stdout,
        "\"role\": \"assistant\"",
    );
    assert_eq!(machine.run_json(&["stats"], 0)["total"]["sessions"], 1);
    machine.run(&["convert", id, "--to=pi", "--here"], 0);
    conversation
}

#[test]
#[ignore = "needs the sample transcripts"]
fn reads_every_sample() {
    let root = get_sample_path("");
    let mut count = 0;
    for (path, agent) in
        list_files_recursively(&root).iter().filter_map(|path| Some((path, detect_agent(path)?)))
    {
        let test_env = TestEnvironment::new();
        let machine = test_env.create_blank_machine("laptop", "home").with_agent(agent);
        let session = Session::new(
            &machine,
            agent,
            agent.get_default_directory(),
            "app",
            &test_env.generate_uuid(),
        );
        write(&session.path.with_extension(path.extension().unwrap()), read(path));
        let conversation = run_read_commands(&machine, path);
        // The `agent-sessions` samples were edited manually, and contain invented record types.
        if !path.starts_with(root.join("public/agent-sessions")) {
            assert_eq!(conversation["unknown_records"], 0, "{}", path.display());
        }
        count += 1;
    }
    assert!(count > 50, "only {count} samples");
}

#[test]
#[ignore = "needs the sample transcripts"]
fn reads_opencode_export() {
    let directory = get_sample_path("codex-gemini-opencode/opencode-export");
    let test_env = TestEnvironment::new();
    let (machine, path) = (
        test_env.create_blank_machine("laptop", "home").with_agent(Codex),
        &list_files_recursively(&directory)[0],
    );
    let export: Value = serde_json::from_str(&read_text(path)).unwrap();
    let header = json!({ "info": export["info"] });
    let lines = [&header].into_iter().chain(export["messages"].as_array().unwrap());
    let mirror =
        format!("{STORE}/mirrors/opencode/{}.jsonl", export["info"]["id"].as_str().unwrap());
    machine.write(&mirror, String::from_iter(lines.map(|line| format!("{line}\n"))));

    let turns = run_read_commands(&machine, path)["turns"].take();
    assert_eq!(turns[1]["parts"][1]["input"]["command"], "pwd");
    assert_eq!(turns[2]["parts"][0]["text"], "/Users/alice/src/app\n");
    assert_eq!(turns[3]["parts"][1]["files"], json!(["/Users/alice/src/app/o.txt"]));
}

#[test]
#[ignore = "needs the sample transcripts"]
fn shows_codex_fork_with_inherited_turns() {
    let home = get_sample_path("codex-gemini-opencode/home/.codex");
    let test_env = TestEnvironment::new();
    let machine = test_env.create_blank_machine("laptop", "home").with_agent(Codex);
    for path in list_files_recursively(&home) {
        write(&machine.resolve_path(".codex").join(path.strip_prefix(&home).unwrap()), read(&path));
    }
    let mut prompts = crate::query::read_turns(&machine, "01a2d750-6a28");
    prompts.retain(|turn| turn.starts_with("user"));
    let starts = Vec::from_iter(prompts.iter().map(|turn| turn.split(" [").next().unwrap()));
    assert_eq!(
        starts,
        ["user: Add a notes file", "user: Show it", "user: In the fork, list files"]
    );
    assert_eq!(machine.run_json(&["stats"], 0)["unknown_records"], 0);
    assert_eq!(crate::query::list_ids(&machine, &["notes work", "--role=title"]).len(), 2);
    assert_eq!(machine.list_archived_sessions(&["--commit", "24e8f46"]).len(), 5);
}
