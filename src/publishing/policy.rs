//! Detects changes to the settings that determine what is published to a remote.

use crate::error::Result;
use crate::manifest::{Filter, Include, Remote};
use crate::secrets::RULES_VERSION;
use crate::state::Queue;
use crate::workspace::Workspace;

/// Returns whether the outbox of `remote` was committed under settings other than the current ones.
pub fn is_policy_stale(workspace: &Workspace, remote: &Remote) -> Result<bool> {
    let recorded = workspace.repository.state().get_policy(Queue::Publish(&remote.storage_name))?;
    Ok(recorded != Some(describe_policy(workspace, remote)?))
}

/// Serializes all settings that determine what is published to `remote`.
pub fn describe_policy(workspace: &Workspace, remote: &Remote) -> Result<String> {
    let Workspace { config, machine, repository, .. } = workspace;
    let records = &config.context.records;
    let other_ids: Vec<_> =
        records.others.iter().map(|other| (&other.remote_ids, &other.instance_ids)).collect();
    // A remote's filter also depends on the `include` of the other remotes.
    let filters = Vec::from_iter(config.remotes.iter().map(|other| {
        let Filter { include, exclude, .. } = &other.filter;
        (&other.name, include.as_ref().map(Include::list_globs), exclude.list_globs())
    }));
    Ok(serde_json::to_string(&(
        remote.derive_id(),
        (&records.own.remote_ids, other_ids),
        config.exclude.list_globs(),
        (!remote.filter.is_empty()).then_some(filters),
        &machine.tokens,
        (RULES_VERSION, remote.secret_action, &config.secrets.patterns, &config.secrets.allow),
        &remote.encryption,
        repository.state().list_tombstones()?.len(),
    ))?)
}
