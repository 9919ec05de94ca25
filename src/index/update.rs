//! Updates the catalog's list of sessions incrementally from the archive.

use std::collections::BTreeSet;

use git2::Oid;
use rusqlite::params;

use super::Catalog;
use super::validity::ClockValidity;
use crate::digest::compute_digest;
use crate::error::Result;
use crate::format::SessionGroupId;
use crate::manifest::resolve_real_path;
use crate::secrets::RULES_VERSION;
use crate::sessions::{Archive, ArchivedSession};
use crate::state::SegmentLocation;
use crate::workspace::{Exclusion, ExclusionResult, Projects, TOKENS_AGENT, Workspace};

/// The number of session groups whose headers are in memory at the same time.
pub const GROUP_BATCH_SIZE: usize = 256;

type GroupSet = BTreeSet<(String, SessionGroupId)>;

/// Returns a digest of the settings that affect indexed content, and of the purge count. A
/// different digest causes a rebuild, which also removes purged content.
pub fn compute_indexing_policy(archive: &Archive) -> Result<String> {
    let Workspace { config, env, repository, .. } = &archive.workspace;
    let declarations =
        config.agents.iter().filter_map(|agent| Some((&agent.name, agent.declaration.as_ref()?)));
    let purge_count =
        repository.state().list_tombstones()?.iter().filter(|tombstone| tombstone.purge).count();
    let secrets = (RULES_VERSION, &config.secrets.patterns, &config.secrets.allow);
    let policy = (
        env!("CARGO_PKG_VERSION"),
        env.get_data_directory(),
        Vec::from_iter(declarations),
        &config.tokens,
        secrets,
        purge_count,
    );
    Ok(compute_digest([&serde_json::to_vec(&policy)?[..]]).to_string())
}

/// Reloads the session groups that have changed, and marks them as stale.
pub fn update_catalog(archive: &Archive, catalog: &Catalog) -> Result<()> {
    let Workspace { config, machine, repository, .. } = &archive.workspace;
    let tree = repository.state().get_tree(SegmentLocation::Archive)?;
    let tree_hex = tree.map(|tree| tree.to_string()).unwrap_or_default();
    let policy =
        serde_json::to_string(&(config.exclude.list_globs(), &config.agents, &machine.home.real))?;
    let validity = ClockValidity::load_if_current(catalog)?;
    let has_same_policy = catalog.get_setting("listing")?.as_ref() == Some(&policy);
    let old_tree =
        if has_same_policy && validity.is_some() { catalog.get_setting("tree")? } else { None };
    let old_versions = catalog.get_setting("clones")?.unwrap_or_default();
    let changed_clones = archive
        .workspace
        .list_changed_clones(&serde_json::from_str(&old_versions).unwrap_or_default());
    let versions = serde_json::to_string(&machine.clones.list_versions())?;
    if old_tree.as_ref() == Some(&tree_hex) && changed_clones.is_empty() {
        return Ok(());
    }
    let appended_groups = old_tree
        .and_then(|old_tree| find_appended_groups(archive, Oid::from_str(&old_tree).ok()?, tree));
    let mut groups = match appended_groups {
        Some(groups) => groups,
        None => {
            &repository.state().list_groups()?
                | &catalog.query_groups("SELECT agent, family FROM sessions")?
        }
    };
    if !changed_clones.is_empty() {
        groups.extend(archive.workspace.find_affected_groups(&changed_clones)?);
    }
    if !config.exclude.is_empty() || !changed_clones.is_empty() {
        // The project of memory, and whether it is excluded, depend on the sessions in its
        // directory.
        groups.extend(catalog.query_groups("SELECT agent, family FROM sessions WHERE memory")?);
    }

    let projects = Projects::new(&archive.workspace)?;
    let mut exclusion = Exclusion::new(&archive.workspace)?;
    let mut validity = validity.unwrap_or_default();
    catalog.0.run_transaction(|| {
        for batch in Vec::from_iter(groups).chunks(GROUP_BATCH_SIZE) {
            let sessions_by_group = archive.load_groups(&projects, batch)?;
            for ((agent, group_id), archived_sessions) in batch.iter().zip(sessions_by_group) {
                save_group(catalog, agent, *group_id, &archived_sessions, &mut exclusion)?;
                for archived_session in &archived_sessions {
                    validity.add_session(archived_session);
                }
            }
        }
        validity.save_range(catalog)?;
        catalog.set_setting("listing", &policy)?;
        catalog.set_setting("clones", &versions)?;
        catalog.set_setting("tree", &tree_hex)
    })
}

/// Returns the session groups with new segments, or `None` if other groups may have changed too.
fn find_appended_groups(
    archive: &Archive,
    old_tree: Oid,
    new_tree: Option<Oid>,
) -> Option<GroupSet> {
    let repository = &archive.workspace.repository;
    let difference = repository.store().compare_trees(Some(old_tree), new_tree).ok()?;
    let mut groups = GroupSet::new();
    for (path, _) in &difference.added {
        let header = repository.state().get_header(SegmentLocation::Archive, path).ok()?;
        groups.extend(header.map(|header| (header.stream.agent, header.stream.group_id)));
    }
    // New path tokens from another machine change the local paths of its projects.
    let has_tokens = groups.iter().any(|(agent, _)| agent == TOKENS_AGENT);
    (difference.removed.is_empty() && !has_tokens).then_some(groups)
}

fn save_group(
    catalog: &Catalog,
    agent: &str,
    group_id: SessionGroupId,
    archived_sessions: &[ArchivedSession],
    exclusion: &mut Exclusion,
) -> Result<()> {
    let ids = serde_json::to_string(&Vec::from_iter(
        archived_sessions.iter().map(|session| &session.summary.id),
    ))?;
    catalog.0.execute(
        "DELETE FROM sessions WHERE agent = ? AND family = ? AND id NOT IN (SELECT value FROM json_each(?))",
        (agent, group_id.0, ids),
    )?;
    for archived_session @ ArchivedSession { summary, threads, .. } in archived_sessions {
        let last_header = threads.iter().find_map(|thread| thread.list_headers().next_back());
        let exclusion_result =
            last_header.map(|header| exclusion.match_file(header)).transpose()?;
        let project = summary.project.as_deref().map(resolve_real_path);
        catalog.0.execute(
            "INSERT INTO sessions VALUES (NULL, ?1, ?2, ?3, ?4, ?5, NULL, ?6, ?7, ?8, ?9, ?10, ?11, ?12) ON CONFLICT DO UPDATE
             SET (project, title, machine, last_activity, excluded, last_activity_nanoseconds, fork_id, closed)
                = (?5, NULL, ?6, ?7, ?9, ?10, ?11, ?12)",
            params![
                agent,
                group_id.0,
                summary.id,
                archived_session.is_memory(),
                project.as_deref().map(|project| project.to_string_lossy()),
                summary.machine,
                summary.last_activity.as_second(),
                summary.fork,
                !matches!(exclusion_result, Some(ExclusionResult::Publish)),
                summary.last_activity.subsec_nanosecond(),
                summary.fork_id,
                summary.closed,
            ],
        )?;
    }
    save_aliases(catalog, agent, group_id, archived_sessions)?;
    catalog.0.execute("REPLACE INTO pending_titles VALUES (?, ?)", (agent, group_id.0))?;
    catalog.mark_stale(agent, group_id)
}

fn save_aliases(
    catalog: &Catalog,
    agent: &str,
    group_id: SessionGroupId,
    archived_sessions: &[ArchivedSession],
) -> Result<()> {
    catalog.0.execute(
        "DELETE FROM aliases WHERE session IN (SELECT key FROM sessions WHERE agent = ? AND family = ?)",
        (agent, group_id.0),
    )?;
    // The id of a local file means that file, as it does to the agent.
    let is_alias = |id: &&String| archived_sessions.iter().all(|other| other.summary.id != **id);
    for ArchivedSession { summary, fork_ids, .. } in archived_sessions {
        for alias in fork_ids.iter().filter(is_alias) {
            catalog.0.execute(
                "REPLACE INTO aliases SELECT ?, key FROM sessions WHERE agent = ? AND family = ? AND id = ?",
                (alias, agent, group_id.0, &summary.id),
            )?;
        }
    }
    Ok(())
}
