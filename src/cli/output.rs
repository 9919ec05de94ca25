//! Writes results to stdout, without the panic of `println!` when a pipe closes.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use super::failure::Failure;
use super::width;
pub use crate::clock::format_local_time;
use crate::error::{Context, Error};
use crate::export::escape_controls;
use crate::outcome::{Change, FileDiagnostic, Outcome};

/// Escapes control characters, so that text from a file or a remote cannot send escape sequences.
pub fn escape_for_terminal(text: impl Display) -> String {
    escape_controls(&text.to_string(), &[])
}

pub fn write_bytes(bytes: &[u8]) -> Result<(), Failure> {
    match io::stdout().write_all(bytes) {
        Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Err(Failure::ClosedPipe),
        result => Ok(result.context(|| "cannot write to stdout")?),
    }
}

/// Prints `text` as one line, with its control characters escaped.
pub fn print_line(text: impl Display) -> Result<(), Failure> {
    write_bytes(format!("{}\n", escape_for_terminal(text)).as_bytes())
}

/// Prints `text` wrapped to the output's width.
pub fn print_paragraph(text: impl Display) -> Result<(), Failure> {
    let lines = width::wrap_text(&escape_for_terminal(text), width::get_max_width());
    lines.iter().try_for_each(print_line)
}

pub fn print_json(value: &impl Serialize) -> Result<(), Failure> {
    write_bytes(to_json(value)?.as_bytes())
}

pub fn to_json(value: &impl Serialize) -> Result<String, Error> {
    let text = serde_json::to_string_pretty(value)? + "\n";
    // JSON allows DEL and the C1 control characters unescaped, but terminals interpret them.
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\x7f'..='\u{9f}' => escaped += &format!("\\u{:04x}", u32::from(character)),
            _ => escaped.push(character),
        }
    }
    Ok(escaped)
}

/// Treats a closed pipe as success, so that a command can still return its own exit status.
pub fn ignore_closed_pipe(print_result: Result<(), Failure>) -> Result<(), Failure> {
    match print_result {
        Err(Failure::ClosedPipe) => Ok(()),
        result => result,
    }
}

/// Formats the path, reason and hint of a skipped or deferred file as one line.
pub fn format_diagnostic(FileDiagnostic { path, reason, hint }: &FileDiagnostic) -> String {
    let hint = hint.as_ref().map(|hint| format!(" ({hint})")).unwrap_or_default();
    format!("{path}: {reason}{hint}")
}

pub fn print_waiting(outcome: &Outcome) -> Result<(), Failure> {
    for diagnostic in &outcome.waiting {
        print_line(format_args!("waiting {}", format_diagnostic(diagnostic)))?;
    }
    Ok(())
}

pub fn format_change(Change { action, agent, file, .. }: &Change) -> String {
    format!("{:<12}{agent} {file}", action.get_name())
}

/// Prints the lines of `text` beside `label`, followed by `next_step`, wrapped to the output's
/// width.
pub fn print_entry(label: &str, text: &str, next_step: Option<&str>) -> Result<(), Failure> {
    let mut margin = escape_for_terminal(label) + "  ";
    if margin.width() > width::get_max_width() / 2 {
        // `label` leaves too few columns for `text`, so it gets a line of its own.
        print_paragraph(label.trim_end())?;
        margin = " ".repeat(4);
    }
    let text_width = width::get_max_width().saturating_sub(margin.width());
    let next_step = next_step.map(|step| format!("next: {step}")).unwrap_or_default();
    for paragraph in text.lines().chain(next_step.lines()) {
        for line in width::wrap_text(&escape_for_terminal(paragraph), text_width) {
            print_line(format_args!("{margin}{line}"))?;
            margin = " ".repeat(margin.width());
        }
    }
    Ok(())
}

/// Prints one labelled value of `status` or `schedule status`.
pub fn print_field(label: &str, value: &str) -> Result<(), Failure> {
    print_entry(&format!("{label:<12}"), &escape_for_terminal(value), None)
}

/// Prints the message and the hint of `error` in the layout of [`print_field`].
pub fn print_problem(error: &Error) -> Result<(), Failure> {
    print_field("problem", &error.message)?;
    if let Some(hint) = &error.hint {
        hint.lines().try_for_each(|line| print_field("", line))?;
    }
    Ok(())
}
