//! The keys that commands print with `--json`, and the keys in the MCP server's responses.

use expect_test::expect_file;
use serde_json::{Value, json};

use super::key_paths::KeyPaths;
use super::workload::create_history;
use crate::support::agent::Agent::{Claude, Codex};
use crate::support::files::write;
use crate::support::machine::Machine;
use crate::support::mcp::Client;

/// Adds the keys that `arguments` print, under the name of their command.
#[track_caller]
fn add_output(paths: &mut KeyPaths, machine: &Machine, arguments: &[&str], status: i32) {
    paths.add(&format!("{} ", arguments[0]), &machine.run_json(arguments, status));
}

#[test]
fn reading_commands_keep_their_keys() {
    let pair = create_history();
    let (laptop, id) = (&pair.laptop, &*pair.original.id);
    let mut paths = KeyPaths::default();
    std::fs::create_dir_all(&pair.original.project).unwrap();
    let commands: [&[&str]; 14] = [
        &["list"],
        &["search", "first"],
        &["recent"],
        &["show", id],
        &["context", id],
        &["stats"],
        &["resume", id],
        &["forks"],
        &["secrets"],
        &["verify", "--remote"],
        &["why", id],
        &["machines"],
        &["validate"],
        &["config"],
    ];
    for arguments in commands {
        add_output(&mut paths, laptop, arguments, 0);
    }
    let export = laptop.run(&["export", id, "--format", "json"], 0).stdout;
    paths.add("export ", &serde_json::from_str(&export).unwrap());
    expect_file!["snapshots/reading-commands.txt"].assert_eq(&paths.into_text());
}

#[test]
fn writing_commands_keep_their_keys() {
    let pair = create_history();
    let (laptop, id) = (&pair.laptop.clone().with_agent(Codex), &*pair.original.id);
    let mut paths = KeyPaths::default();
    add_output(&mut paths, &pair.test_env.create_blank_machine("new", "home/new"), &["init"], 0);
    add_output(&mut paths, laptop, &["convert", id, "--to", "pi"], 0);
    let rollout = laptop.start_session(Codex, "dev/app", "rollout");
    add_output(&mut paths, laptop, &["run"], 0);
    add_output(&mut paths, &pair.desktop.clone().with_agent(Codex), &["run"], 0);
    add_output(&mut paths, laptop, &["clone", &rollout.id, "--provider", "other"], 0);
    pair.original.delete();
    add_output(&mut paths, laptop, &["restore", id], 0);
    let old_machine = pair.test_env.create_blank_machine("old", "home/old");
    old_machine.start_session(Claude, "dev/old", "from backup");
    add_output(&mut paths, laptop, &["import", &old_machine.format_path(".claude")], 0);
    add_output(&mut paths, laptop, &["secrets", "--rewrite-remotes"], 0);
    add_output(&mut paths, laptop, &["forget", "--yes", "--project", "~/dev/app"], 0);
    expect_file!["snapshots/writing-commands.txt"].assert_eq(&paths.into_text());
}

#[test]
fn reports_of_problems_keep_their_keys() {
    let pair = create_history();
    let laptop = &pair.laptop;
    let mut paths = KeyPaths::default();
    write(&pair.original.path, pair.original.read_text().replace("left", "edited"));
    add_output(&mut paths, laptop, &["verify"], 1);
    write(&pair.original.get_sidecar_path("subagents/agent-a.jsonl"), "{}\r{}");
    pair.test_env.get_remote().with_outage(|| {
        add_output(&mut paths, laptop, &["run"], 75);
    });
    add_output(&mut paths, laptop, &["status"], 0);
    add_output(&mut paths, laptop, &["errors"], 0);
    laptop.configure("exclud: []");
    add_output(&mut paths, laptop, &["validate"], 2);
    // Only the first check is recorded, because the others depend on the test machine.
    paths.add("doctor []", &laptop.run_json(&["doctor"], 1)[0]);
    expect_file!["snapshots/problems.txt"].assert_eq(&paths.into_text());
}

#[test]
fn mcp_tools_keep_their_parameters_and_keys() {
    let pair = create_history();
    let mut client = Client::new(&pair.laptop);
    let tools: Value = client.send_request("tools/list", json!({}));
    expect_file!["snapshots/mcp-tools.json"].assert_eq(&format!("{tools:#}\n"));

    let mut paths = KeyPaths::default();
    for (tool, arguments) in [
        ("search", json!({ "query": "first" })),
        ("recent", json!({})),
        ("session", json!({ "id": pair.original.id })),
        ("context", json!({ "hit": pair.original.id })),
        ("stats", json!({})),
    ] {
        paths.add(&format!("{tool} "), &client.call_tool(tool, arguments));
    }
    expect_file!["snapshots/mcp-results.txt"].assert_eq(&paths.into_text());
}
