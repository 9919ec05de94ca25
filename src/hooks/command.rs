//! Formats and parses the command line of an installed hook.

use std::time::Duration;

use crate::error::{Error, Result};

/// The value of `--wait` without an argument. Claude Code cancels a hook after a minute.
pub const DEFAULT_WAIT_TIMEOUT: &str = "50s";

/// Discards a hook's output and exit status, so that the hook succeeds even if the program was
/// removed.
const SILENT_SUFFIX: &str = " </dev/null >/dev/null 2>&1 || true";

/// Keeps stderr and the exit status of a hook with `--wait`, because the error log of a container
/// is deleted with the container.
const REPORTING_SUFFIX: &str = " </dev/null >/dev/null";

/// Returns the timeout that follows `--wait` in the `arguments` of a hook.
pub(super) fn find_wait_timeout(arguments: &[String]) -> Option<Duration> {
    let index = arguments.iter().position(|argument| argument == "--wait")?;
    let text = arguments.get(index + 1).map_or(DEFAULT_WAIT_TIMEOUT, String::as_str);
    humantime::parse_duration(text).ok()
}

/// Formats `arguments` as a shell command that prints nothing to stdout.
pub(super) fn format_shell_command(arguments: &[String]) -> Result<String> {
    let command = shlex::try_join(arguments.iter().map(String::as_str)).map_err(Error::usage)?;
    let is_waiting = find_wait_timeout(arguments).is_some();
    Ok(command + if is_waiting { REPORTING_SUFFIX } else { SILENT_SUFFIX })
}

/// Returns whether `text`, which may be invalid JSON, contains a command that
/// [`format_shell_command`] could have written.
pub(super) fn may_contain_command(text: &str) -> bool {
    text.contains(REPORTING_SUFFIX) && text.contains("hook")
}

/// Returns the program and arguments of `command`, if `command` only calls `chronicle hook`.
pub(super) fn parse_shell_command(command: &str) -> Option<Vec<String>> {
    let without_suffix =
        [SILENT_SUFFIX, REPORTING_SUFFIX].iter().find_map(|suffix| command.strip_suffix(suffix));
    let arguments = shlex::split(without_suffix.unwrap_or(command))?;
    let (program, rest) = arguments.split_first()?;
    let rest: Vec<&str> = rest.iter().map(String::as_str).collect();
    let (rest, own_suffix) = match &rest[..] {
        [rest @ .., "--wait"] | [rest @ .., "--wait", _] => (rest, REPORTING_SUFFIX),
        rest => (rest, SILENT_SUFFIX),
    };
    let is_chronicle =
        command.ends_with(own_suffix) || program.rsplit('/').next() == Some("chronicle");
    let is_hook = matches!(rest, ["hook"] | ["hook", "--manifest", _] | ["--manifest", _, "hook"]);
    (is_chronicle && is_hook).then_some(arguments)
}
