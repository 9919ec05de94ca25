//! The command line: a file for each command, and all of chronicle's output.

mod browse;
mod clone;
mod completions;
mod config;
mod context;
mod convert;
mod doctor;
mod errors;
mod exit;
mod export;
mod forget;
mod forks;
mod help;
mod hook;
mod hooks;
mod import;
mod init;
mod list;
mod man;
mod mcp;
mod output;
mod pager;
mod progress;
mod recent;
mod restore;
mod resume;
mod run;
mod schedule;
mod schema;
mod search;
mod secrets;
mod session_args;
mod show;
mod stats;
mod status;
mod styled;
mod validate;
mod verify;
mod watch;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use exit::{CommandResult, Exit, Failure};
use progress::Bar;

use crate::error::Result;
use crate::manifest::{Config, Environment, ManifestError};
use crate::query::{Audience, QueryContext};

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
    Errors(errors::Args),
    Secrets(secrets::Args),
    Validate(validate::Args),
    Config(config::Args),
    Schema(schema::Args),
    Completions(completions::Args),
    Man(man::Args),
}

/// Runs the command that the process was given.
pub fn main() -> ExitCode {
    let Cli { globals, command } = parse_arguments();
    exit::report_result(dispatch(command, globals))
}

/// Parses the process's arguments, or prints the help or the usage error and exits.
fn parse_arguments() -> Cli {
    Cli::try_parse().unwrap_or_else(|error| {
        // Only this path can print the help, so no other command pays for rendering its groups.
        let grouped_result = help::group_commands(Cli::command()).try_get_matches();
        grouped_result.err().unwrap_or(error).exit()
    })
}

fn dispatch(command: Command, globals: Globals) -> CommandResult {
    // Packagers generate the schema, completions and manual in builds that have no home.
    let invocation = || Invocation::new(globals);
    match command {
        Command::Init(args) => args.run(&invocation()?),
        Command::Run(args) => args.run(&invocation()?),
        Command::Status(args) => args.run(&invocation()?),
        Command::Schedule(args) => args.run(&invocation()?),
        Command::Watch(args) => args.run(&invocation()?),
        Command::Hooks(args) => args.run(&invocation()?),
        Command::Hook(args) => args.run(invocation()),
        Command::List(args) => args.run(&invocation()?),
        Command::Search(args) => args.run(&invocation()?),
        Command::Browse(args) => args.run(&invocation()?),
        Command::Recent(args) => args.run(&invocation()?),
        Command::Show(args) => args.run(&invocation()?),
        Command::Context(args) => args.run(&invocation()?),
        Command::Stats(args) => args.run(&invocation()?),
        Command::Resume(args) => args.run(&invocation()?),
        Command::Export(args) => args.run(&invocation()?),
        Command::Convert(args) => args.run(&invocation()?),
        Command::Mcp(args) => args.run(invocation()?),
        Command::Restore(args) => args.run(&invocation()?),
        Command::Clone(args) => args.run(&invocation()?),
        Command::Forget(args) => args.run(&invocation()?),
        Command::Import(args) => args.run(&invocation()?),
        Command::Forks(args) => args.run(&invocation()?),
        Command::Verify(args) => args.run(&invocation()?),
        Command::Doctor(args) => args.run(&invocation()?),
        Command::Errors(args) => args.run(&invocation()?),
        Command::Secrets(args) => args.run(&invocation()?),
        Command::Validate(args) => args.run(&invocation()?),
        Command::Config(args) => args.run(&invocation()?),
        Command::Schema(args) => args.run(),
        Command::Completions(args) => args.run(),
        Command::Man(args) => args.run(),
    }
}

/// The global options and the environment that a command runs in.
struct Invocation {
    env: Environment,
    named_manifest: Option<PathBuf>,
    quiet: bool,
}

impl Invocation {
    fn new(Globals { manifest, quiet }: Globals) -> Result<Self> {
        let env = Environment::from_process()?;
        // Not clap's `env`, which neither expands `~` nor takes an empty value for an unset one.
        let named_manifest = manifest.or_else(|| env.get_path_variable("CHRONICLE_MANIFEST"));
        Ok(Self { env, named_manifest, quiet })
    }

    fn get_manifest_path(&self) -> PathBuf {
        self.named_manifest.clone().unwrap_or_else(|| self.env.get_default_manifest_path())
    }

    fn create_progress_bar(&self) -> Bar {
        Bar::new(self.quiet)
    }

    /// Does `work` with the history, for this audience.
    fn with_query_context<T>(
        &self,
        audience: Audience,
        work: impl FnOnce(&QueryContext) -> Result<T>,
    ) -> Result<T, Failure> {
        let mut config = self.load_config()?;
        // An agent may start `mcp` without the variables that name the manifest.
        if audience == Audience::Model && self.named_manifest.is_none() {
            config.include_other_manifests(&self.env);
        }
        let progress = &self.create_progress_bar();
        Ok(work(&QueryContext { config: &config, env: &self.env, progress, audience })?)
    }

    fn load_config(&self) -> Result<Config, ManifestError> {
        Config::load(self.named_manifest.as_deref(), &self.env)
    }
}
