//! Parses the arguments and runs the command that they name.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use super::exit::{self, CommandResult, Exit};
use super::invocation::Invocation;
use super::{
    browse, clone, completions, config, context, convert, doctor, errors, export, forget, forks,
    help, hook, hooks, import, init, list, logging, machines, man, mcp, recent, restore, resume,
    run, schedule, schema, search, secrets, show, stats, status, validate, verify, watch, why,
};

/// Makes AI coding-agent history follow you across machines
#[derive(Parser)]
#[command(name = "chronicle", version, after_help = Exit::format_help())]
struct Cli {
    #[command(flatten)]
    globals: Globals,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
struct Globals {
    /// The manifest to use [default: $CHRONICLE_MANIFEST, or else
    /// ~/.config/chronicle/chronicle.yaml]
    #[arg(long, global = true, value_name = "FILE")]
    manifest: Option<PathBuf>,
    /// Print no progress or confirmations, only problems and what you asked to see
    #[arg(short, long, global = true)]
    quiet: bool,
    /// Log each stage, directory and connection to stderr; -vv also logs each file [env:
    /// CHRONICLE_LOG]
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Args),
    #[command(visible_alias = "sync")]
    Run(run::Args),
    Status(status::Args),
    Schedule(schedule::Args),
    Watch(watch::Args),
    Hooks(hooks::Args),
    Hook(hook::Args),
    List(list::Args),
    Search(search::Args),
    Browse(browse::Args),
    Recent(recent::Args),
    Show(show::Args),
    Context(context::Args),
    Stats(stats::Args),
    Resume(resume::Args),
    Export(export::Args),
    Convert(convert::Args),
    Mcp(mcp::Args),
    Restore(restore::Args),
    Clone(clone::Args),
    Forget(forget::Args),
    Import(import::Args),
    Forks(forks::Args),
    Verify(verify::Args),
    Doctor(doctor::Args),
    Why(why::Args),
    Machines(machines::Args),
    Errors(errors::Args),
    Secrets(secrets::Args),
    Validate(validate::Args),
    Config(config::Args),
    Schema(schema::Args),
    Completions(completions::Args),
    Man(man::Args),
}

/// Runs the command in the process's arguments and returns its exit status.
pub fn main() -> ExitCode {
    let Cli { globals, command } = parse_arguments();
    exit::report_result(run_command(command, globals))
}

/// Parses the process's arguments, or prints the help or the usage error and exits.
fn parse_arguments() -> Cli {
    Cli::try_parse().unwrap_or_else(|error| {
        // The help is printed only after a parse error, so other runs skip rendering its groups.
        let grouped_result = help::group_commands(Cli::command()).try_get_matches();
        grouped_result.err().unwrap_or(error).exit()
    })
}

fn run_command(command: Command, globals: Globals) -> CommandResult {
    // A hook must print nothing, and an invalid filter must not stop an unattended run.
    if !matches!(command, Command::Hook(_))
        && let Err(error) = logging::start_logging(globals.verbose)
    {
        exit::report_error(error);
    }
    // Packagers generate the schema, completions and manual in builds that have no home directory.
    let invocation = || Invocation::new(globals.manifest, globals.quiet);
    match command {
        Command::Init(args) => args.run_command(&invocation()?),
        Command::Run(args) => args.run_command(&invocation()?),
        Command::Status(args) => args.run_command(&invocation()?),
        Command::Schedule(args) => args.run_command(&invocation()?),
        Command::Watch(args) => args.run_command(&invocation()?),
        Command::Hooks(args) => args.run_command(&invocation()?),
        Command::Hook(args) => args.run_command(invocation()),
        Command::List(args) => args.run_command(&invocation()?),
        Command::Search(args) => args.run_command(&invocation()?),
        Command::Browse(args) => args.run_command(&invocation()?),
        Command::Recent(args) => args.run_command(&invocation()?),
        Command::Show(args) => args.run_command(&invocation()?),
        Command::Context(args) => args.run_command(&invocation()?),
        Command::Stats(args) => args.run_command(&invocation()?),
        Command::Resume(args) => args.run_command(&invocation()?),
        Command::Export(args) => args.run_command(&invocation()?),
        Command::Convert(args) => args.run_command(&invocation()?),
        Command::Mcp(args) => args.run_command(invocation()?),
        Command::Restore(args) => args.run_command(&invocation()?),
        Command::Clone(args) => args.run_command(&invocation()?),
        Command::Forget(args) => args.run_command(&invocation()?),
        Command::Import(args) => args.run_command(&invocation()?),
        Command::Forks(args) => args.run_command(&invocation()?),
        Command::Verify(args) => args.run_command(&invocation()?),
        Command::Doctor(args) => args.run_command(&invocation()?),
        Command::Why(args) => args.run_command(&invocation()?),
        Command::Machines(args) => args.run_command(&invocation()?),
        Command::Errors(args) => args.run_command(&invocation()?),
        Command::Secrets(args) => args.run_command(&invocation()?),
        Command::Validate(args) => args.run_command(&invocation()?),
        Command::Config(args) => args.run_command(&invocation()?),
        Command::Schema(args) => args.run_command(),
        Command::Completions(args) => args.run_command(Cli::command()),
        Command::Man(args) => args.run_command(Cli::command()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_in_exactly_one_group() {
        let root = Cli::command();
        let mut expected: Vec<&str> = root.get_subcommands().map(clap::Command::get_name).collect();
        let mut grouped = help::COMMAND_GROUPS.map(|(_, names)| names).concat();
        expected.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, expected);
    }
}
