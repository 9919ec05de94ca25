//! `chronicle resume`

use std::io::{self, IsTerminal, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::Duration;

use super::exit::{self, CommandResult, Exit};
use super::failure::Failure;
use super::invocation::Invocation;
use super::output;
use super::session_args::OneSession;
use crate::error::{Context, Error};
use crate::operations::{self, ResumeCommand};
use crate::query::{Audience, GitRevision, SessionRef};

/// The variable in which the Nix wrapper saves the `PATH` that it replaces.
const CALLERS_PATH: &str = "CHRONICLE_CALLERS_PATH";

/// How long warnings stay on a terminal before the agent clears it.
const WARNING_DELAY: Duration = Duration::from_secs(3);

/// Resume a session: start its agent in its project
///
/// The remotes are fetched first, for a few seconds at most, and a session that is only archived is
/// written into the agent's directory. It warns if the project is on another branch than the session
/// was, or lacks its last commit, and never changes the working tree.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    session: OneSession,
    /// Resume in the current directory, because the project is there on this machine
    #[arg(long)]
    here: bool,
    /// Print the command for a shell, and start nothing
    #[arg(long)]
    print: bool,
    /// The same, as JSON
    #[arg(long, conflicts_with = "print")]
    json: bool,
}

impl Args {
    pub fn run_command(self, invocation: &Invocation) -> CommandResult {
        let session = self.session.to_session_ref();
        let directory_override = get_directory_override(self.here)?;
        if !self.json && !self.print {
            return resume_session(invocation, &session, directory_override.as_deref());
        }
        let PreparedSession { resumption, exit, .. } =
            prepare_session(invocation, &session, directory_override.as_deref())?;
        if self.json {
            output::print_json(&resumption)?;
        } else {
            output::print_line(resumption.to_shell_command()?)?;
        }
        Ok(exit)
    }
}

pub fn get_directory_override(here: bool) -> Result<Option<PathBuf>, Error> {
    if !here {
        return Ok(None);
    }
    std::env::current_dir().map(Some).context(|| "cannot find the current directory")
}

struct PreparedSession {
    resumption: ResumeCommand,
    exit: Exit,
    /// Whether anything was printed that the user has to read.
    has_warnings: bool,
}

/// Prepares `session`, and replaces this process with its agent.
pub fn resume_session(
    invocation: &Invocation,
    session: &SessionRef,
    directory_override: Option<&Path>,
) -> CommandResult {
    let PreparedSession { resumption, has_warnings, .. } =
        prepare_session(invocation, session, directory_override)?;
    if has_warnings && !resumption.stale && io::stderr().is_terminal() {
        let seconds = WARNING_DELAY.as_secs();
        print_message(&format!("Resuming in {seconds} seconds. Ctrl-C cancels."));
        thread::sleep(WARNING_DELAY);
    }
    start_agent(invocation, resumption)
}

/// Writes the files of `session`, and prints its git revision and any problems.
fn prepare_session(
    invocation: &Invocation,
    session: &SessionRef,
    directory_override: Option<&Path>,
) -> Result<PreparedSession, Failure> {
    let (resumption, outcome) = invocation.with_query_context(Audience::Owner, |context| {
        operations::prepare_resume(context, session, directory_override)
    })?;
    if let Some(description) = describe_revision(&resumption.revision).filter(|_| !invocation.quiet)
    {
        print_message(&description);
    }
    for warning in &resumption.warnings {
        print_message(&format!("warning: {warning}"));
    }
    exit::report_waiting(&outcome);
    let exit = match exit::report_problems(&outcome) {
        Exit::Done if resumption.stale => Exit::Skipped,
        exit => exit,
    };
    let has_warnings = !resumption.warnings.is_empty()
        || !outcome.notices.is_empty()
        || !outcome.waiting.is_empty()
        || !matches!(exit, Exit::Done);
    Ok(PreparedSession { resumption, exit, has_warnings })
}

fn describe_revision(GitRevision { branch, commit }: &GitRevision) -> Option<String> {
    match (branch, commit) {
        (Some(branch), Some(commit)) => Some(format!("Branch {branch}, last commit {commit}.")),
        (Some(branch), None) => Some(format!("Branch {branch}.")),
        (None, Some(commit)) => Some(format!("Last commit {commit}.")),
        (None, None) => None,
    }
}

/// Prints the untrusted `text` to stderr, which keeps stdout for the command.
fn print_message(text: &str) {
    let _ = writeln!(io::stderr(), "{}", output::escape_for_terminal(text));
}

/// Replaces this process with the agent, unless the session is stale. The agent would clear a
/// warning from the screen, and its next turn would fork the session.
fn start_agent(invocation: &Invocation, resumption: ResumeCommand) -> CommandResult {
    let ResumeCommand { session, directory, variable, command, stale, .. } = resumption;
    if stale {
        let message =
            format!("cannot write the latest turns of session {} to its files", session.id);
        let hint =
            "resolve the problem above, or add --print for a command that resumes without them";
        return Err(Error::failed(message).hint(hint).into());
    }
    let program = &command[0];
    let path = invocation.env.get_variable(CALLERS_PATH);
    let cause = Command::new(program)
        .args(&command[1..])
        .envs(variable)
        .envs(path.map(|path| ("PATH", path)))
        .env_remove(CALLERS_PATH)
        .env("PWD", &directory)
        .current_dir(directory)
        .exec();
    Err(Error::failed(format!("cannot start {program}: {cause}"))
        .hint("add its directory to PATH, or add --print to see the command")
        .into())
}
