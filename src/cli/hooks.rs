//! `chronicle hooks`

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use super::exit::{self, CommandResult, Exit};
use super::failure::Failure;
use super::hook::parse_wait_timeout;
use super::invocation::Invocation;
use super::{output, width};
use crate::error::Error;
use crate::hooks::{DEFAULT_WAIT_TIMEOUT, Effect, Hook, Launcher, NIX_OPTION};
use crate::manifest::AgentKind;
use crate::mode::Mode;

/// Sync as soon as a session ends, or a project is pushed
///
/// Other settings and hooks are kept. A file that is read-only or managed by Nix is left as it is,
/// and the exit status is then 3.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add the hook to each agent on this machine, or bring it up to date
    Install {
        #[command(flatten)]
        options: Options,
        /// Make the agent wait up to TIMEOUT for the run, as a container needs [default: 50s]
        #[arg(long, value_name = "TIMEOUT", num_args = 0..=1, conflicts_with = "git")]
        #[arg(default_missing_value = DEFAULT_WAIT_TIMEOUT, value_parser = parse_wait_timeout)]
        wait: Option<Duration>,
    },
    /// Take chronicle's hooks out again
    Uninstall(Options),
}

#[derive(clap::Args)]
struct Options {
    /// Change only this agent's hook, even if the agent has never run here; can be repeated
    #[arg(long = "agent", value_name = "NAME", value_delimiter = ',', conflicts_with = "git")]
    agents: Vec<String>,
    /// Change a project's git pre-push hook instead of the agents' hooks [default: this directory]
    #[arg(long, value_name = "PROJECT", num_args = 0..=1, default_missing_value = ".")]
    git: Option<PathBuf>,
    /// Show what would happen, and change nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// Print what happened to each hook as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    hook: Hook,
    effect: Option<Effect>,
    next: Option<String>,
    error: Option<Error>,
}

impl Args {
    pub fn run_command(self, invocation: &Invocation) -> CommandResult {
        let (Action::Install { options, .. } | Action::Uninstall(options)) = &self.action;
        let mode = if options.dry_run { Mode::Dry } else { Mode::Real };
        let hooks = options.select_hooks(invocation)?;
        let arguments = match self.action {
            Action::Install { wait, .. } => Some(
                Launcher::new(invocation.named_manifest.as_deref(), &invocation.env)?
                    .build_hook_arguments(wait)?,
            ),
            Action::Uninstall(_) => None,
        };
        let apply_action = |mut hook: Hook| {
            let result = match &arguments {
                Some(arguments) => hook.install_hook(arguments, mode),
                None => hook.uninstall_hook(mode),
            };
            let effect = result.as_ref().ok().copied();
            let next = effect.and_then(|effect| self.get_next_step(&hook, effect));
            Row { hook, effect, next, error: result.err() }
        };
        let rows: Vec<Row> = hooks.into_iter().map(apply_action).collect();

        if options.json {
            output::print_json(&serde_json::json!({"dry_run": options.dry_run, "hooks": rows}))?;
        } else {
            print_rows(&rows, invocation.quiet && !options.dry_run)?;
            if options.dry_run {
                output::print_line("This was a dry run: nothing was changed.")?;
            }
        }
        if arguments.is_some() && rows.iter().all(|row| row.effect == Some(Effect::NoAgent)) {
            let message = "no hook was installed: no agent has a directory, or a program on PATH";
            let hint = "name the agent, as in `chronicle hooks install --agent claude`";
            return Err(Error::failed(message).hint(hint).into());
        }
        let has_read_only_hook = rows.iter().any(|row| row.effect == Some(Effect::ReadOnly));
        let failures = rows.into_iter().filter_map(|row| row.error).map(exit::report_error);
        let failure_exit = failures.min_by_key(|exit| *exit as u8);
        Ok(failure_exit.unwrap_or(if has_read_only_hook { Exit::Skipped } else { Exit::Done }))
    }

    fn get_next_step(&self, hook: &Hook, effect: Effect) -> Option<String> {
        let is_codex = hook.kind == Some(AgentKind::Codex);
        Some(match (effect, &self.action) {
            (Effect::NoAgent, _) => {
                format!("to add its hook in advance, pass `--agent {}`", hook.name)
            }
            (Effect::Installed, Action::Install { wait: Some(_), .. }) if is_codex => {
                "start Codex and trust the hook. Codex waits only 3 s for it, so run \
                 `chronicle run --wait` before the container stops"
                    .to_owned()
            }
            (Effect::Installed, _) if is_codex => "start Codex and trust the hook".to_owned(),
            (Effect::ReadOnly, _) if hook.kind.is_none() => {
                "change it where it is declared; the hook is `chronicle hook`".to_owned()
            }
            (Effect::ReadOnly, Action::Install { wait: Some(_), .. }) => {
                "make it writable or, with Nix, remove the agent from \
                 `services.chronicle.hooks.agents`"
                    .to_owned()
            }
            (Effect::ReadOnly, Action::Install { .. }) => {
                format!("make it writable or, with Nix, set `{NIX_OPTION}`")
            }
            (Effect::ReadOnly, Action::Uninstall(_)) => {
                format!("make it writable or, with Nix, remove `{NIX_OPTION}`")
            }
            _ => return None,
        })
    }
}

impl Options {
    fn select_hooks(&self, invocation: &Invocation) -> Result<Vec<Hook>, Failure> {
        if let Some(project) = &self.git {
            return Ok(vec![Hook::for_project(&invocation.env.resolve_user_path(project)?)?]);
        }
        let mut hooks = Hook::list_for_agents(&invocation.load_config()?, &invocation.env);
        let names: Vec<&str> = hooks.iter().map(|hook| hook.name.as_str()).collect();
        if let Some(unknown) = self.agents.iter().find(|name| !names.contains(&name.as_str())) {
            return Err(Error::usage(format!("`{unknown}` is not an enabled agent with a hook"))
                .hint(format!("pass one of these to `--agent`: {}", names.join(", ")))
                .into());
        }
        if !self.agents.is_empty() {
            hooks.retain(|hook| self.agents.contains(&hook.name));
            hooks.iter_mut().for_each(|hook| hook.is_present = true);
        }
        Ok(hooks)
    }
}

fn print_rows(rows: &[Row], only_problems: bool) -> Result<(), Failure> {
    let name_width = rows.iter().map(|row| row.hook.name.width()).max().unwrap_or_default();
    for Row { hook, effect, next, .. } in rows {
        let file = hook.file.display();
        let text = match effect {
            Some(Effect::ReadOnly) => format!("left {file}: it is read-only or managed by Nix"),
            None => continue,
            _ if only_problems => continue,
            Some(Effect::Installed) => format!("installed in {file}"),
            Some(Effect::Removed) => format!("removed from {file}"),
            Some(Effect::Unchanged) => format!("nothing to change in {file}"),
            Some(Effect::NoAgent) => "is not on this machine".to_owned(),
        };
        output::print_entry(&width::pad_end(&hook.name, name_width), &text, next.as_deref())?;
    }
    Ok(())
}
