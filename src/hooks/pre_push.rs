//! A line in a project's pre-push script.

use std::path::{Path, PathBuf};

use git2::Repository;

use super::command::{format_shell_command, parse_shell_command};
use super::format::Format;
use crate::error::{Error, Result};

const EMPTY_SCRIPT: &str = "#!/bin/sh\n";
const MARKER_COMMENT: &str = " # added by chronicle";

pub struct PrePush;

/// Returns the directory in which git looks for the hooks of `project`.
pub fn get_hooks_directory(project: &Path) -> Result<PathBuf> {
    let repository = Repository::discover(project).map_err(|cause| {
        Error::usage(format!(
            "{} is not in a git repository: {}",
            project.display(),
            cause.message()
        ))
        .hint("name the project's directory after `--git`")
    })?;
    Ok(match repository.config()?.get_path("core.hooksPath") {
        Ok(hooks_path) => repository.workdir().unwrap_or(repository.path()).join(hooks_path),
        Err(_) => repository.commondir().join("hooks"),
    })
}

fn parse_arguments(line: &str) -> Option<Vec<String>> {
    parse_shell_command(line.trim().strip_suffix(MARKER_COMMENT)?)
}

fn remove_own_lines(text: &str) -> String {
    text.split_inclusive('\n').filter(|line| parse_arguments(line).is_none()).collect()
}

impl Format for PrePush {
    fn find_hook(&self, text: &str) -> Result<Option<Vec<String>>> {
        Ok(text.lines().find_map(parse_arguments))
    }

    /// Inserts the hook after the `#!` line, because the script may end in `exec`, and its last
    /// exit status decides whether git pushes.
    fn add_hook(&self, text: &str, arguments: &[String]) -> Result<String> {
        let text = remove_own_lines(if text.is_empty() { EMPTY_SCRIPT } else { text });
        let (shebang, rest) = text.split_once('\n').unwrap_or((&text, ""));
        let is_shell = |word| matches!(word, "sh" | "bash" | "dash" | "ksh" | "zsh");
        if !shebang.starts_with("#!") || !shebang.split(['/', ' ']).any(is_shell) {
            return Err(Error::failed("the script does not begin with the `#!` line of a shell")
                .hint("add a call of `chronicle hook` to the script manually"));
        }
        Ok(format!("{shebang}\n{}{MARKER_COMMENT}\n{rest}", format_shell_command(arguments)?))
    }

    fn remove_hook(&self, text: &str) -> Result<Option<String>> {
        Ok(Some(remove_own_lines(text)).filter(|rest| rest != EMPTY_SCRIPT))
    }

    fn requires_executable(&self) -> bool {
        true
    }
}
