//! The top-level `--help`, which groups the commands by task.

use clap::Command;

/// The heading of each group and the names of its commands, with the most used first.
pub const COMMAND_GROUPS: [(&str, &[&str]); 7] = [
    ("Everyday commands", &["run", "status", "search", "browse", "resume"]),
    ("Query commands", &["list", "recent", "show", "context", "stats", "mcp"]),
    ("Session commands", &["export", "convert", "restore", "clone", "import", "forget"]),
    ("Setup commands", &["init", "validate", "config"]),
    ("Automation commands", &["schedule", "watch", "hooks", "hook"]),
    ("Diagnostic commands", &["doctor", "why", "machines", "errors", "verify", "forks", "secrets"]),
    ("Reference commands", &["schema", "completions", "man"]),
];

/// Returns `root` with a help template that lists its subcommands by group. clap supports only one
/// heading for all subcommands.
pub fn group_commands(root: Command) -> Command {
    let style = root.get_styles().get_header();
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n\n");
    for (heading, names) in COMMAND_GROUPS {
        let rows = render_rows(&root, names);
        template += &format!("{style}{heading}:{style:#}\n{rows}\n");
    }
    template += &format!("{style}Options:{style:#}\n{{options}}{{after-help}}");
    root.help_template(template)
}

/// Returns the help rows of the subcommands in `names`, wrapped to the terminal's width.
fn render_rows(root: &Command, names: &[&str]) -> String {
    let mut group = Command::new("group").disable_help_subcommand(true);
    let subcommands = names.iter().filter_map(|name| root.find_subcommand(name));
    for (index, subcommand) in subcommands.enumerate() {
        group = group.subcommand(subcommand.clone().display_order(index));
    }
    group.help_template("{subcommands}").render_help().ansi().to_string()
}
