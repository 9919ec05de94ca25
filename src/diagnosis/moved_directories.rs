//! Finds the agents' directories that earlier runs have used, and that this process would not use.

use super::check::Check;
use crate::error::{Error, Result};
use crate::manifest::{Config, Environment};
use crate::state::Journal;
use crate::workspace::{AgentInstance, Workspace};

pub(super) fn check_moved_directories(config: &Config, env: &Environment) -> Result<Check> {
    let workspace = Workspace::open_read_only(config, env, &())?;
    let problems = find_moved_directories(&workspace)?;
    let Some(first) = problems.first() else {
        return Ok(Check::ok("no agent's directory has moved since the last run"));
    };
    let messages = Vec::from_iter(problems.iter().map(|problem| problem.message.as_str()));
    Ok(Check::from_warning(Error { message: messages.join("\n"), ..first.clone() }))
}

/// Describes each directory that has had history, and is now missing or no longer selected.
pub fn find_moved_directories(workspace: &Workspace) -> Result<Vec<Error>> {
    let last_run_ids = &workspace.config.context.records.own.instance_ids;
    let journal = Journal::new(&workspace.env.get_state_directory());
    let mut problems = Vec::new();
    for key in workspace.repository.synced().list_instance_keys()? {
        let Some((name, old_directory)) = key.split_once(' ') else { continue };
        let Some(instance) = workspace.find_agent(name) else { continue };
        let directory = instance.agent.get_session_directory();
        let message = if instance.key == key && !directory.exists() {
            format!("{name} had its sessions in {}, which no longer exists", directory.display())
        } else if instance.key == key && journal.is_directory_missing(instance.derive_id()) {
            format!(
                "{} was missing in an earlier run, and {name} has not written there since",
                directory.display()
            )
        } else if instance.key != key && last_run_ids.contains(&AgentInstance::hash_key(&key)) {
            format!(
                "the last run read the sessions of {name} in {old_directory}, but this shell selects {}",
                directory.display()
            )
        } else {
            continue;
        };
        let hint = format!("if the agent's directory has moved, set `agents.{name}.root` to it");
        problems.push(Error::failed(message).hint(hint));
    }
    Ok(problems)
}
