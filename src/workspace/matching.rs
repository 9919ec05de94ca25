//! Matches archived sessions with this machine's clones, when either has changed.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use super::clones::LocalClone;
use super::revision::read_first_revision;
use super::worktrees::Repositories;
use super::{AgentInstance, Workspace};
use crate::agents::FileKind;
use crate::canonical::Token;
use crate::digest::compute_digest;
use crate::error::Result;
use crate::format::{Format, Header, LineId, Segment, SessionGroupId, Stream};
use crate::outcome::{Action, Change, Outcome};
use crate::state::{Activity, GroupKey, Queue, SegmentLocation};

/// Records the repositories of the sessions that were archived without one, and queues the files
/// that may now belong in another directory.
pub fn match_repositories(workspace: &Workspace, outcome: &mut Outcome) -> Result<()> {
    let Workspace { machine, repository, .. } = workspace;
    let state = repository.state();
    let new_tokens = state.list_new_clones()?;
    for token in &new_tokens {
        machine.clones.find_enclosing_clones(&machine.home.expand_path(&token.path));
    }
    let unmatched_directories = state.list_unmatched_directories()?;
    let is_idle = new_tokens.is_empty() && unmatched_directories.is_empty();
    let mut matches = match_directories(workspace, unmatched_directories)?;

    let seen_versions = state.list_seen_clone_versions()?;
    let changed_clones = workspace.list_changed_clones(&seen_versions);
    workspace.save_clones()?;
    if is_idle && changed_clones.is_empty() {
        return Ok(());
    }
    for clone in changed_clones.iter().filter(|clone| clone.is_present()) {
        let token = clone.to_token(clone.path.clone());
        for instance in &workspace.instances {
            for group in state.find_unmatched_groups_in(&instance.name, &clone.path)? {
                matches.entry(group).or_default().insert(token.clone());
            }
        }
    }
    archive_records(workspace, matches, outcome)?;
    state.run_transaction(|| {
        enqueue_transcripts(workspace, &workspace.find_affected_groups(&changed_clones)?)?;
        let has_main_clone = changed_clones.iter().any(|clone| !clone.is_linked)
            || new_tokens.iter().any(|token| !token.is_linked);
        if has_main_clone {
            enqueue_memory(workspace)?;
        }
        state.finish_matching(&machine.clones.list_versions())
    })
}

type TokensByGroup = BTreeMap<GroupKey, BTreeSet<Token>>;

/// Returns the clones that contain, or once contained, the working `directories` of session groups.
fn match_directories(
    workspace: &Workspace,
    directories: Vec<(GroupKey, String)>,
) -> Result<TokensByGroup> {
    let machine = &workspace.machine;
    let mut matches = TokensByGroup::new();
    let mut missing_directories = Vec::new();
    let mut results_by_directory = BTreeMap::new();
    for (group, directory) in directories {
        let (tokens, exists) = results_by_directory.entry(directory.clone()).or_insert_with(|| {
            (
                machine.clones.create_tokens([&directory]),
                machine.home.expand_path(&directory).exists(),
            )
        });
        if !tokens.is_empty() {
            matches.entry(group).or_default().extend(tokens.iter().cloned());
        } else if !*exists {
            missing_directories.push((group, directory));
        }
    }
    let repositories = LazyCell::new(|| {
        let clones = machine.clones.list_clones(|clone| clone.is_present() && !clone.is_linked);
        Repositories::from_directories(
            clones.iter().map(|clone| machine.home.expand_path(&clone.path)),
        )
    });
    for (group, directory) in missing_directories {
        if let Some(token) = match_deleted_directory(workspace, &repositories, &group, directory)? {
            matches.entry(group).or_default().insert(token);
        }
    }
    Ok(matches)
}

/// Finds the repository of a worktree that was deleted before any run saw it.
fn match_deleted_directory(
    workspace: &Workspace,
    repositories: &Repositories,
    group: &GroupKey,
    directory: String,
) -> Result<Option<Token>> {
    if repositories.is_empty() {
        return Ok(None);
    }
    let machine = &workspace.machine;
    let path = machine.home.expand_path(&directory);
    let mut found = repositories.find_worktree(&path);
    if found.is_none()
        && let Some(record) = read_first_revision(workspace, &create_record_stream(group))?
        && let Some(clone) =
            repositories.find_by_revision(record.branch.as_deref(), record.commit.as_deref())
    {
        // Unrelated repositories can have a branch of one name, so the path must match too.
        let clone_name = clone.file_name().unwrap_or_default().to_string_lossy();
        if record.commit.is_some() || directory.contains(&*clone_name) {
            found = Some((&path, clone));
        }
    }
    let Some((worktree, clone)) = found else { return Ok(None) };
    let clone = machine.clones.check_directory(clone);
    Ok(clone.map(|clone| {
        Token::from_clone(machine.home.abbreviate_path(worktree), clone.repository, true)
    }))
}

/// Adds a record with its clones to each session group that names no clone yet.
fn archive_records(
    workspace: &Workspace,
    matches: TokensByGroup,
    outcome: &mut Outcome,
) -> Result<()> {
    let Workspace { machine, repository, .. } = workspace;
    let pack = repository.store().create_pack_writer();
    let mut segments = Vec::new();
    for (group, tokens) in matches {
        let stream = create_record_stream(&group);
        if !repository.state().list_group_clones(&stream)?.is_empty() {
            continue;
        }
        let group_segments =
            repository.state().list_group_segments(SegmentLocation::Archive, &stream)?;
        // A record from this manifest must not reveal a session of another manifest.
        let is_foreign = |segment| workspace.find_source_manifest(segment).is_some();
        let session = group_segments.iter().find(|segment| segment.header.session.is_some());
        let Some(session) = session.filter(|segment| !is_foreign(segment)) else { continue };
        // Since format 2, another machine names its own clone, so its directory is no clone.
        let is_matchable = |segment: &Segment| {
            machine.is_writer_of(segment) || segment.header.format == Format::default()
        };
        let has_session = |segment: &&Segment| segment.header.session.is_some();
        if !group_segments.iter().filter(has_session).any(is_matchable) {
            continue;
        }
        let identity = compute_digest([&serde_json::to_vec(&tokens)?[..]]);
        let header = Header {
            kind: session.header.kind.clone(),
            session: session.header.session.clone(),
            active: session.header.active,
            tokens: Vec::from_iter(tokens),
            ..machine.build_empty_header(stream)
        };
        outcome.record_changes([Change::to_segment(Action::Archived, &header, None)]);
        let line_ids = vec![LineId::default().derive_metadata_id(identity)];
        segments.push(pack.add_segment(header, line_ids, b"{}\n")?);
    }
    repository.archive_segments(pack, &segments)
}

fn create_record_stream((agent, group_id): &GroupKey) -> Stream {
    Stream { agent: agent.clone(), group_id: *group_id, file: Stream::REPOSITORY_FILE.to_owned() }
}

fn enqueue_transcripts(workspace: &Workspace, groups: &BTreeSet<GroupKey>) -> Result<()> {
    for (agent, group_id) in groups {
        if let Some(instance) = workspace.find_agent(agent) {
            enqueue_files(workspace, instance, Some(*group_id), FileKind::Transcript)?;
        }
    }
    Ok(())
}

/// Queues the memory of all projects, because an older version names no clone.
fn enqueue_memory(workspace: &Workspace) -> Result<()> {
    let mut instances = workspace.instances.iter();
    instances
        .try_for_each(|instance| enqueue_files(workspace, instance, None, FileKind::MergedDocument))
}

fn enqueue_files(
    workspace: &Workspace,
    instance: &AgentInstance,
    group_id: Option<SessionGroupId>,
    file_kind: FileKind,
) -> Result<()> {
    let state = workspace.repository.state();
    for Activity { stream, .. } in state.list_stream_activity(&instance.name, group_id)? {
        if instance.get_file_kind(&stream.file) == Some(file_kind) {
            state.enqueue_stream(Queue::Materialize(&instance.key), &stream, 0)?;
        }
    }
    Ok(())
}

impl Workspace<'_> {
    /// Returns the local clones that are new or have changed since they had `old_versions`.
    pub fn list_changed_clones(&self, old_versions: &BTreeSet<u64>) -> Vec<LocalClone> {
        self.machine.clones.list_clones(|clone| !old_versions.contains(&clone.derive_version()))
    }

    /// Returns the session groups whose local project can depend on one of `clones`.
    pub fn find_affected_groups(&self, clones: &[LocalClone]) -> Result<BTreeSet<GroupKey>> {
        if clones.is_empty() {
            return Ok(BTreeSet::new());
        }
        // A linked worktree receives other sessions only if its repository is bare.
        let main_clones = self.machine.clones.list_clones(|clone| !clone.is_linked);
        let is_secondary = |clone: &&LocalClone| {
            clone.is_linked
                && main_clones.iter().any(|main| main.git_directory == clone.git_directory)
        };
        let primary_clones = Vec::from_iter(clones.iter().filter(|clone| !is_secondary(clone)));
        self.repository.state().find_groups_by_clone(|token| {
            clones.iter().any(|clone| clone.path == token.path)
                || primary_clones.iter().any(|clone| clone.matches_token(token))
        })
    }
}
