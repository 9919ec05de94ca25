//! Checks that an agent's hook, if installed, can start a run.

use rustix::fs::{Access, access};

use super::check::{Check, CheckStatus};
use crate::error::Result;
use crate::hooks::Hook;
use crate::manifest::Environment;
use crate::workspace::AgentInstance;

/// Checks the hook of `instance`. A problem is only a warning, because syncing works without hooks.
pub(super) fn check_hook(instance: &AgentInstance, env: &Environment) -> Result<Check> {
    let Some(hook) = Hook::for_agent(instance, env) else {
        return Ok(Check::ok("chronicle has no hook for this agent"));
    };
    let warn = |detail: String, next: &str| Check::with_status(CheckStatus::Warning, detail, next);
    let copies = match hook.list_installed() {
        Ok(copies) => copies,
        Err(error) => {
            return Ok(warn(error.message, error.hint.as_deref().unwrap_or("fix the file")));
        }
    };
    let Some(installed) = copies.first() else {
        return Ok(Check::ok("it has none; `chronicle hooks install` syncs when a session ends"));
    };
    let file = installed.file.display();
    // A relative program name is resolved with the agent's `PATH`, which is unknown here.
    let is_program_missing =
        installed.program.is_absolute() && access(&installed.program, Access::EXEC_OK).is_err();
    Ok(if let Some(settings) = hook.find_disabling_file() {
        let detail = format!("{} disables all hooks", settings.display());
        warn(detail, "remove `disableAllHooks` from the file")
    } else if is_program_missing {
        let detail = format!("{file} calls {}, which cannot be run", installed.program.display());
        warn(detail, "run `chronicle hooks install` again, with --wait if you used it")
    } else if let Some(duplicate) = copies.get(1) {
        let detail = format!("both {file} and {} have the hook", duplicate.file.display());
        warn(
            detail,
            "run `chronicle hooks install` again, with --wait if you used it; it keeps one",
        )
    } else if installed.is_untrusted {
        warn(
            format!("Codex skips the hook in {file}, because its config.toml does not trust it"),
            "start Codex and trust the hook. If home-manager writes config.toml, set \
             `services.chronicle.hooks.trustInCodex = true;`",
        )
    } else {
        Check::ok(format!("{file} starts a run when a session ends"))
    })
}
