//! Limits on the files that a declaration reads and writes.

use std::fs;
use std::os::unix::fs::symlink;

use crate::declared::{create_pair, read_example, write_trajectory};
use crate::support::environment::{DAY, sync_all};
use crate::support::machine::Machine;
use crate::support::{assert_contains, files};

fn format_declaration(root: &str, pattern: &str) -> String {
    format!("agents: {{ notes: {{ root: '{root}', files: ['{pattern}'] }} }}")
}

fn run_with_json_report(machine: &Machine) -> String {
    String::from_utf8(machine.create_command(&["run", "--json"]).output().unwrap().stdout).unwrap()
}

#[test]
fn ignores_files_that_match_only_another_machines_patterns() {
    let (_test_env, laptop, desktop) = create_pair(&format_declaration("~/.notes", "runs/*.json"));
    laptop.configure(&format_declaration("~/.notes", "*/*.json"));
    laptop.write(".notes/runs/a.json", "{}");
    laptop.write(".notes/plugins/b.json", "{}");
    laptop.sync();
    assert_contains(&run_with_json_report(&desktop), "not one of the agent's session files");
    assert_eq!(desktop.take_snapshot().list_paths(), [&desktop.resolve_path(".notes/runs/a.json")]);
}

#[test]
fn excludes_settings_and_hidden_files_from_wildcards() {
    let (_test_env, laptop, desktop) = create_pair(&format_declaration("~/.notes", "*.json"));
    for name in ["a", "settings", "Settings.local", "auth", ".hidden"] {
        laptop.write(&format!(".notes/{name}.json"), "{}");
    }
    sync_all(&[&laptop, &desktop]);
    assert_eq!(desktop.take_snapshot().list_paths(), [&desktop.resolve_path(".notes/a.json")]);
}

#[test]
fn rejects_write_through_symlink_outside_root() {
    let (_test_env, laptop, desktop) = create_pair(&read_example("trajectories"));
    write_trajectory(&laptop, "app", "t1", DAY);
    laptop.sync();
    fs::create_dir(desktop.resolve_path("outside")).unwrap();
    symlink(desktop.resolve_path("outside"), desktop.create_parent_directories("dev/app")).unwrap();
    assert_contains(&run_with_json_report(&desktop), "a symlink points outside");
    assert!(files::list_files_recursively(&desktop.resolve_path("outside")).is_empty());
}

#[test]
fn skips_dependencies_hidden_directories_and_symlinks() {
    let (_test_env, laptop, _) = create_pair(&read_example("trajectories"));
    for project in ["app", "app/node_modules/x", "app/.git", "app/target", "../elsewhere"] {
        write_trajectory(&laptop, project, "t1", DAY);
    }
    symlink(laptop.resolve_path("elsewhere"), laptop.resolve_path("dev/app/result")).unwrap();
    laptop.sync();
    let projects: Vec<_> =
        laptop.list_archived_sessions(&[]).iter().map(|row| row["project"].clone()).collect();
    assert_eq!(projects, [laptop.format_path("dev/app")]);
}
