//! Translates the sender's clones to paths of this machine, before they reach the archive.
//!
//! An archived clone applies to every session and memory below its path, and selects the remotes of
//! its session. A bundle must have neither effect on the importer's own history.

use std::collections::BTreeSet;

use crate::canonical::{DirectoryMap, Token};
use crate::digest::compute_digest;
use crate::error::Result;
use crate::format::{BundleFile, Header};
use crate::workspace::{AgentInstance, Projects, Workspace};

/// Replaces the clones in `file`, in its header and in its content.
pub fn translate_clones(
    workspace: &Workspace,
    projects: &Projects,
    instance: &AgentInstance,
    file: &mut BundleFile,
) -> Result<()> {
    let header = &mut file.header;
    restrict_repositories(workspace, projects, header)?;
    let directory_map = map_clones(workspace, projects, header)?;
    header.project = header.project.as_ref().map(|project| directory_map.translate_path(project));
    let translate_token =
        |token: &Token| Token { path: directory_map.translate_path(&token.path), ..token.clone() };
    header.tokens = Vec::from_iter(BTreeSet::from_iter(header.tokens.iter().map(translate_token)));

    let Some(file_kind) = instance.get_file_kind(&header.stream.file) else { return Ok(()) };
    let syntax = file_kind.get_syntax(&header.stream.file);
    let Some(translator) = directory_map.create_translator(instance.get_schema(), syntax) else {
        return Ok(());
    };
    let body = std::mem::take(&mut file.body);
    for record in body.split_inclusive(|byte| *byte == b'\n' && !file_kind.is_document()) {
        translator.translate_record(record, header.level, &mut file.body);
    }
    Ok(())
}

/// Limits the clones in `header` to the session's repositories, if the archive has the session.
fn restrict_repositories(
    workspace: &Workspace,
    projects: &Projects,
    header: &mut Header,
) -> Result<()> {
    let stream = &header.stream;
    let state = workspace.repository.state();
    if state.list_stream_activity(&stream.agent, Some(stream.group_id))?.is_empty() {
        return Ok(());
    }
    let repositories = projects.list_repositories(stream)?;
    let use_archived_repository = |token: &Token| {
        let repository = repositories.iter().find(|repository| token.is_clone_of(repository))?;
        Some(Token::from_clone(token.path.clone(), repository.clone(), token.is_linked))
    };
    header.tokens = header.tokens.iter().filter_map(use_archived_repository).collect();
    Ok(())
}

/// Maps each clone in `header` to the local clone of its repository. Without one, the clone keeps its
/// path, or gets a suffix if that path is in use.
fn map_clones(workspace: &Workspace, projects: &Projects, header: &Header) -> Result<DirectoryMap> {
    let local_map = projects.map_directories(header);
    let group_clones = workspace.repository.state().list_group_clones(&header.stream)?;
    let mut directory_map = DirectoryMap::default();
    for token in &header.tokens {
        let is_archived = group_clones.iter().any(|clone| clone.token == *token);
        let path = if local_map.covers_path(&token.path) {
            local_map.translate_path(&token.path)
        } else if !is_archived && is_path_in_use(workspace, projects, &token.path)? {
            let name = token.repository.as_ref().and_then(|repository| repository.get_name());
            format!("{}@{:08x}", token.path, compute_digest(name.map(str::as_bytes)) >> 32)
        } else {
            token.path.clone()
        };
        directory_map.add_pair(&token.path, &path);
    }
    Ok(directory_map)
}

fn is_path_in_use(workspace: &Workspace, projects: &Projects, path: &str) -> Result<bool> {
    let path = workspace.machine.home.expand_path(path);
    for instance in &workspace.instances {
        if projects.list_all_directories(instance)?.iter().any(|used| used.starts_with(&path)) {
            return Ok(true);
        }
    }
    Ok(path.exists())
}
