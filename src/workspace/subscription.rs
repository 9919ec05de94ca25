//! Subscribes an agent instance to the streams that change in the archive.

use super::{AgentInstance, Machine, TOKENS_AGENT, Workspace};
use crate::error::Result;
use crate::state::Queue;

/// Subscribes `instance` to the archive's new segments. A change to the settings queues all streams
/// again, because the new settings may include streams that were skipped.
pub fn subscribe_agent(workspace: &Workspace, instance: &AgentInstance) -> Result<()> {
    let config = workspace.config;
    let manifests = config.list_unrelated_manifests();
    let separate_manifests =
        manifests.filter(|other| !other.instance_ids.contains(&instance.derive_id()));
    let separate_paths: Vec<_> = separate_manifests.map(|other| &other.path).collect();
    let Machine { home, tokens, .. } = &workspace.machine;
    // A token that another machine declares later changes where its earlier sessions belong.
    let declaration_count =
        workspace.repository.state().list_stream_activity(TOKENS_AGENT, None)?.len();
    let paths = (&home.real, tokens, declaration_count);
    // A new clone can bring a project into `materialize.projects`.
    let projects = config.materialize.projects.as_ref();
    let projects = projects.map(|include| (include.list_globs(), describe_clones(workspace)));
    let policy =
        serde_json::to_string(&(config.materialize.window, projects, paths, separate_paths))?;
    workspace.repository.state().subscribe_queue(
        Queue::Materialize(&instance.key),
        Some(&instance.name),
        &policy,
    )
}

/// Returns a value that changes with this machine's clones. It ignores linked worktrees, which
/// change often and have the repository of their clone.
pub fn describe_clones(workspace: &Workspace) -> String {
    let clones = workspace.machine.clones.list_clones(|clone| !clone.is_linked);
    let versions = clones.iter().map(|clone| clone.derive_version());
    format!("{:x}", versions.fold(0, u64::wrapping_add))
}
