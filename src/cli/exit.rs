//! Defines the exit statuses and prints errors and warnings to stderr.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use miette::{Diagnostic, MietteHandlerOpts, Report};

use super::failure::Failure;
use super::output::{escape_for_terminal, format_diagnostic};
use crate::error::{Error, ErrorKind};
use crate::outcome::{FileDiagnostic, Outcome};

/// The return type of every command.
pub type CommandResult = Result<Exit, Failure>;

/// The exit statuses, which scripts and timers rely on.
#[derive(Clone, Copy)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Skipped = 3,
    Retry = 75,
}

impl Exit {
    pub fn format_help() -> String {
        let rows = [
            (Self::Done, "done"),
            (Self::Failed, "failed"),
            (Self::Usage, "bad usage or manifest"),
            (Self::Skipped, "done, but the files named were skipped"),
            (Self::Retry, "local work done; the rest can be retried"),
        ];
        let rows = rows.map(|(exit, meaning)| format!("  {:<4}{meaning}", exit as u8));
        format!("Exit status:\n{}", rows.join("\n"))
    }
}

impl From<ErrorKind> for Exit {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::Failed => Self::Failed,
            ErrorKind::Usage => Self::Usage,
            ErrorKind::Retry => Self::Retry,
        }
    }
}

/// Prints the failure in `result`, if any, and returns the exit status.
pub fn report_result(result: CommandResult) -> ExitCode {
    let exit = match result {
        Ok(exit) => exit,
        Err(Failure::ClosedPipe) => Exit::Done,
        Err(Failure::Manifest(error)) => {
            print_report(error);
            Exit::Usage
        }
        Err(Failure::Error(error)) => report_error(error),
    };
    ExitCode::from(exit as u8)
}

/// Prints the problems in `outcome` and returns the exit status of the most severe.
pub fn report_problems(outcome: &Outcome) -> Exit {
    for notice in &outcome.notices {
        print_warning(notice);
    }
    let skipped_exit = report_skipped(&outcome.skipped);
    let failures: Vec<Exit> = outcome.failures.iter().cloned().map(report_error).collect();
    // `Failed` takes precedence over `Retry`, and any failure takes precedence over `Skipped`.
    let failure_exit = failures.into_iter().min_by_key(|exit| *exit as u8);
    failure_exit.unwrap_or(skipped_exit)
}

/// Prints the files that are deferred to a later run to stderr, which keeps stdout for the result.
pub fn report_waiting(outcome: &Outcome) {
    for diagnostic in &outcome.waiting {
        print_warning(format_args!("waiting {}", format_diagnostic(diagnostic)));
    }
}

/// Prints `diagnostics` and returns [`Exit::Skipped`] if there are any.
pub fn report_skipped<'a>(diagnostics: impl IntoIterator<Item = &'a FileDiagnostic>) -> Exit {
    let mut exit = Exit::Done;
    for diagnostic in diagnostics {
        print_warning(format_args!("skipped {}", format_diagnostic(diagnostic)));
        exit = Exit::Skipped;
    }
    exit
}

fn print_warning(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", escape_for_terminal(text));
}

pub fn report_error(Error { kind, message, hint, .. }: Error) -> Exit {
    let escape_lines =
        |text: String| text.lines().map(escape_for_terminal).collect::<Vec<_>>().join("\n");
    // The source is dropped, because `message` includes its text and miette would repeat it.
    print_report(Error { hint: hint.map(escape_lines), ..Error::new(kind, escape_lines(message)) });
    kind.into()
}

fn print_report(error: impl Diagnostic + Send + Sync + 'static) {
    // Wrapping would split the paths and commands that users copy.
    let _ = miette::set_hook(Box::new(|_| {
        Box::new(MietteHandlerOpts::new().wrap_lines(false).build())
    }));
    // If stderr is closed, the exit status still reports the failure.
    let _ = write!(io::stderr(), "{:?}", Report::new(error));
}
