//! Prints styled lines, directly or through the pager. They are coloured only on a terminal.

use std::fmt::Write as _;
use std::io::{self, IsTerminal, Write};
use std::process::{Command, ExitStatus, Stdio};

use ratatui::backend::IntoCrossterm;
use ratatui::text::Line;

use super::failure::Failure;
use super::output;
use crate::manifest::Environment;

/// The exit status of `sh` when the pager is not installed.
const COMMAND_NOT_FOUND: i32 = 127;

pub fn print_lines(lines: &[Line], env: &Environment) -> Result<(), Failure> {
    output::write_bytes(format_lines(lines, env).as_bytes())
}

pub fn show_in_pager(lines: &[Line], env: &Environment) -> Result<(), Failure> {
    let text = format_lines(lines, env);
    if io::stdout().is_terminal() {
        let status = run_pager(&text, env);
        if status.is_ok_and(|status| status.code() != Some(COMMAND_NOT_FOUND)) {
            return Ok(());
        }
    }
    output::write_bytes(text.as_bytes())
}

fn run_pager(text: &str, env: &Environment) -> io::Result<ExitStatus> {
    let mut pager = Command::new("sh")
        .args(["-c", env.get_variable("PAGER").unwrap_or("less")])
        .env("LESS", env.get_variable("LESS").unwrap_or("FRX"))
        .stdin(Stdio::piped())
        .spawn()?;
    if let Some(mut stdin) = pager.stdin.take() {
        // The write fails if the user quits the pager before the end of `text`.
        let _ = stdin.write_all(text.as_bytes());
    }
    pager.wait()
}

fn format_lines(lines: &[Line], env: &Environment) -> String {
    let has_colour = io::stdout().is_terminal() && env.get_variable("NO_COLOR").is_none();
    let mut text = String::new();
    for line in lines {
        for span in &line.spans {
            if has_colour {
                // Writing to a string cannot fail.
                let _ = write!(text, "{}", span.style.into_crossterm().apply(&span.content));
            } else {
                text.push_str(&span.content);
            }
        }
        text.push('\n');
    }
    text
}
