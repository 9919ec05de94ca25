//! The command reference, which is the `--help` of every command.

use expect_test::expect_file;

use crate::support::agent::Agent;
use crate::support::environment::TestEnvironment;
use crate::support::machine::Machine;

const INTRODUCTION: &str = "# Command reference

This page has the `--help` of every command. It is generated, so to change it, edit the command's doc
comment in `src/cli/` and run `UPDATE_EXPECT=1 cargo test interface::help`.
";

/// Appends the help of `command`, and of each of its subcommands, to `page`.
fn append_help(machine: &Machine, command: &[&str], page: &mut String) {
    let help = machine.run(&[command, &["--help"]].concat(), 0).stdout;
    let lines: Vec<&str> = help.lines().map(str::trim_end).collect();
    // Every command has the same global options, which the first section shows.
    let is_global_heading = |line: &&str| !command.is_empty() && *line == "Global options:";
    let own_line_count = lines.iter().position(is_global_heading).unwrap_or(lines.len());
    let title = [&["chronicle"], command].concat().join(" ");
    let text = lines[..own_line_count].join("\n");
    page.push_str(&format!("\n## {title}\n\n```text\n{}\n```\n", text.trim_end()));

    for name in list_subcommands(&lines) {
        append_help(machine, &[command, &[name]].concat(), page);
    }
}

/// Returns the names below each heading that ends in `ommands:`.
fn list_subcommands<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let sections = lines.split(|line| line.is_empty());
    let command_sections = sections
        .filter(|section| section.first().is_some_and(|heading| heading.ends_with("ommands:")));
    let entries = command_sections.flatten().filter_map(|line| line.strip_prefix("  "));
    let names = entries.filter_map(|entry| entry.split(' ').next());
    names.filter(|name| !name.is_empty() && *name != "help").collect()
}

#[test]
fn command_reference_is_current() {
    let machine = TestEnvironment::new().create_blank_machine("laptop", "home/alice");
    let mut page = INTRODUCTION.to_owned();
    append_help(&machine, &[], &mut page);
    expect_file!["../../../docs/commands.md"].assert_eq(&page);
}

#[test]
fn sync_is_an_alias_of_run() {
    let (test_env, laptop, _) = TestEnvironment::create_pair();
    laptop.start_session(Agent::Claude, "app", "sent by the alias");
    laptop.run(&["sync"], 0);
    assert!(test_env.get_remote().contains_text("sent by the alias"));
}
