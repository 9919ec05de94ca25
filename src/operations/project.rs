//! Finds the directory in which a session is resumed.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::agents::DirectoryNaming;
use crate::canonical::RepositoryIdentity;
use crate::error::{Error, Result};
use crate::format::{SessionGroupId, Stream};
use crate::manifest::resolve_real_path;
use crate::sessions::SessionSummary;
use crate::workspace::{Projects, Workspace};

/// Returns the project that the local file of `session` names, if it has such a file.
pub fn get_recorded_project(
    workspace: &Workspace,
    session: &SessionSummary,
) -> Result<Option<PathBuf>> {
    let Some(instance) = workspace.find_agent(&session.agent) else { return Ok(None) };
    let group_id = SessionGroupId::from_session_id(&session.id);
    let files = workspace.repository.state().list_group_files(&instance.key, group_id)?;
    let file =
        files.into_iter().find(|file| Some(instance.get_full_path(&file.path)) == session.path);
    Ok(file.and_then(|file| file.cursor?.project).map(|project| resolve_real_path(&project)))
}

/// Returns whether the local file of `session` is in the agent's directory for another project.
pub fn is_misplaced(workspace: &Workspace, session: &SessionSummary) -> Result<bool> {
    let naming =
        workspace.find_agent(&session.agent).map(|instance| instance.agent.get_directory_naming());
    let recorded_project = get_recorded_project(workspace, session)?;
    Ok(naming == Some(DirectoryNaming::ByProject)
        && recorded_project.is_some()
        && recorded_project != session.project)
}

/// Returns the project of `session`, or the top of a clone of its repository if the project is
/// missing.
pub fn find_working_directory(workspace: &Workspace, session: &SessionSummary) -> Result<PathBuf> {
    const HINT: &str = "go to the project's directory, and add --here";
    let Some(project) = session.project.as_deref().map(resolve_real_path) else {
        return Err(Error::usage("the session's project is not known").hint(HINT));
    };
    if project.is_dir() {
        return Ok(project);
    }
    let repositories = list_repositories(workspace, session)?;
    let machine = &workspace.machine;
    let enclosing_clones = machine.clones.find_enclosing_clones(&project).into_iter();
    let other_clones = machine.clones.list_clones(|clone| !clone.is_linked);
    for clone in enclosing_clones.map(|(_, clone)| clone).chain(other_clones) {
        if clone.is_present() && repositories.iter().any(|repository| clone.is_clone_of(repository))
        {
            return Ok(machine.home.expand_path(&clone.path));
        }
    }
    let error =
        Error::usage(format!("the session's project {} is not on this machine", project.display()));
    match repositories.iter().find_map(format_clone_command) {
        Some(command) => Err(error.hint(format!(
            "run `{command}` in any directory, and repeat this command in the clone"
        ))),
        None => Err(error.hint(HINT)),
    }
}

/// Returns the repositories in which `session` has worked.
pub fn list_repositories(
    workspace: &Workspace,
    session: &SessionSummary,
) -> Result<BTreeSet<RepositoryIdentity>> {
    let group_id = SessionGroupId::from_session_id(&session.id);
    let stream = Stream { agent: session.agent.clone(), group_id, file: String::new() };
    Projects::new(workspace)?.list_repositories(&stream)
}

/// Returns the shell command that clones `repository`. Its URL is untrusted, because it may come
/// from a remote or a bundle.
pub fn format_clone_command(repository: &RepositoryIdentity) -> Option<String> {
    let url = repository.url.as_deref()?;
    let is_plain = |character: char| character.is_alphanumeric() || "@:/._-~%+".contains(character);
    let is_safe =
        url.starts_with(char::is_alphanumeric) && url.chars().all(is_plain) && !url.contains("::");
    is_safe.then(|| format!("git clone {url}"))
}
