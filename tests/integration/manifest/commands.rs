//! `init`, `schema`, and behavior that all commands share.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::manifest::{
    create_blank_machine, create_blank_machine_at, create_machine_with_manifest, list_names,
};
use crate::support::machine::MANIFEST;
use crate::support::{assert_contains, get_project_file};

#[test]
fn init_writes_valid_manifest_and_referenced_schema() {
    let machine = create_blank_machine();
    assert_contains(&machine.run(&["init"], 0).stdout, &machine.format_path(MANIFEST));
    assert_eq!(machine.load_config()["remotes"], json!([]));
    let text = fs::read_to_string(machine.format_path(MANIFEST)).unwrap();
    assert_contains(&text, "# yaml-language-server: $schema=./chronicle.schema.json\n");
    let schema =
        fs::read_to_string(machine.format_path(".config/chronicle/chronicle.schema.json")).unwrap();
    assert_eq!(schema, machine.run(&["schema"], 0).stdout);

    // Each comment is either a sentence or a commented-out setting, and the settings must be valid.
    let is_setting = |line: &&str| line.starts_with(|c: char| !c.is_uppercase());
    let uncommented = text.lines().skip(1).map(|line| line.strip_prefix("# ").unwrap_or(line));
    machine.write(MANIFEST, uncommented.filter(is_setting).collect::<Vec<_>>().join("\n"));
    assert_eq!(list_names(&machine.load_config()["remotes"]), ["origin"]);
}

#[test]
fn init_preserves_remote_url_as_string() {
    for url in ["git@host:me/x.git", "/srv/a: b #c", r#"/srv/"it's"\"#, "12:30"] {
        let machine = create_blank_machine();
        assert_eq!(machine.run(&["init", "--quiet", "--remote", url], 0).stdout, "");
        assert_eq!(machine.load_config()["remotes"][0]["url"], url);
    }
    let machine = create_blank_machine_at("$home");
    machine.run(&["init", "--remote", "./sessions.git"], 0);
    assert_eq!(machine.load_config()["remotes"][0]["url"], machine.format_path("sessions.git"));
}

#[test]
fn init_never_overwrites() {
    let machine = create_machine_with_manifest("machine: mine");
    assert_contains(&machine.run(&["init"], 1).stderr, "exists already");
    assert_eq!(machine.load_config()["machine"], "mine");

    let machine = create_blank_machine();
    symlink(machine.format_path("gone"), machine.create_parent_directories(MANIFEST)).unwrap();
    assert_contains(&machine.run(&["init"], 1).stderr, "exists already");
    assert!(machine.resolve_path(MANIFEST).is_symlink() && !machine.resolve_path("gone").exists());
}

#[test]
fn exits_silently_on_closed_pipe() {
    for args in [&["schema"][..], &["config"], &["completions", "bash"], &["man"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = create_blank_machine().create_command(args).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]), "{args:?}");
    }
}

#[test]
fn help_lists_the_exit_statuses() {
    assert_contains(&create_blank_machine().run(&["--help"], 0).stdout, "75  local work done");
}

#[test]
fn schema_matches_committed_file() {
    let file = fs::read_to_string(get_project_file("schemas/chronicle.schema.json")).unwrap();
    let current = file == create_blank_machine().run(&["schema"], 0).stdout;
    assert!(current, "the schema is outdated; docs/contributing.md says how to generate it");
}

#[test]
fn documents_every_key_in_schema_and_reference() {
    let reference = fs::read_to_string(get_project_file("docs/manifest.md")).unwrap();
    let schema = chronicle::manifest::build_schema();
    let mut pending = vec![&schema];
    while let Some(rules) = pending.pop() {
        for (key, inner) in rules["properties"].as_object().into_iter().flatten() {
            assert!(inner["description"].is_string(), "`{key}` has no description");
            assert!(reference.contains(&format!("{key}`")), "`{key}` is not in the reference");
            pending.push(inner);
        }
        pending.extend(rules.get("additionalProperties"));
    }
}

#[test]
fn validate_accepts_all_examples() {
    let files = fs::read_dir(get_project_file("examples/manifests")).unwrap();
    let mut examples: Vec<_> =
        files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    assert!(!examples.is_empty());
    let reference = fs::read_to_string(get_project_file("docs/manifest.md")).unwrap();
    let blocks = reference.split("```yaml\n").skip(1);
    examples.extend(blocks.map(|rest| rest.split("```").next().unwrap().to_owned()));
    for example in examples {
        assert_contains(
            &create_machine_with_manifest(example).run(&["validate"], 0).stdout,
            "is valid",
        );
    }
}
