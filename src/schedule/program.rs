//! Runs the schedulers' command-line programs.

use std::process::{Command, Stdio};

use crate::error::{Context, Error, Result};

/// Returns the stdout of `command`, or `None` if it fails.
pub(super) fn read_program_output(command: &[&str]) -> Option<String> {
    run_program(command, Stdio::null())
        .ok()
        .map(|stdout| String::from_utf8_lossy(&stdout).into_owned())
}

pub(super) fn run_program(command: &[impl AsRef<str>], input: Stdio) -> Result<Vec<u8>> {
    let arguments: Vec<&str> = command.iter().map(AsRef::as_ref).collect();
    let output =
        Command::new(arguments[0]).args(&arguments[1..]).env("LC_ALL", "C").stdin(input).output();
    let output = output.context(|| format!("cannot run {}", arguments[0]))?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let cause = String::from_utf8_lossy(&output.stderr);
    Err(Error::failed(format!("`{}` failed: {}", arguments.join(" "), cause.trim()))
        .hint("fix the reported error, then run this again"))
}
