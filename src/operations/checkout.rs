//! Compares a working tree with the branch and the commit of a session, without changing it.

use std::path::Path;

use git2::{ErrorCode, Repository};

use crate::query::GitRevision;

/// Returns a warning for each difference between `revision` and the working tree at `directory`.
pub fn list_checkout_warnings(directory: &Path, revision: &GitRevision) -> Vec<String> {
    let Ok(repository) = Repository::discover(directory) else { return Vec::new() };
    let directory = directory.display();
    let mut warnings = Vec::new();
    let current_branch = read_current_branch(&repository);
    if let Some(branch) =
        revision.branch.as_ref().filter(|name| Some(*name) != current_branch.as_ref())
    {
        let current =
            current_branch.map_or("a detached HEAD".to_owned(), |name| format!("branch {name}"));
        warnings
            .push(format!("the session was on branch {branch}, but {directory} is on {current}"));
    }
    let Some(id) = &revision.commit else { return warnings };
    match repository.find_commit_by_prefix(id) {
        Ok(commit) if warnings.is_empty() && !is_in_head(&repository, commit.id()) => {
            warnings.push(format!("the session's last commit {id} is not in the HEAD of {directory}"));
        }
        Err(error) if error.code() != ErrorCode::Ambiguous => warnings.push(format!(
            "{directory} lacks the session's last commit {id}; push it from the other clone, and fetch it here"
        )),
        _ => {}
    }
    warnings
}

/// Returns the branch that `HEAD` names, even if it has no commit yet.
fn read_current_branch(repository: &Repository) -> Option<String> {
    let head = repository.find_reference("HEAD").ok()?;
    let name = head.symbolic_target_bytes()?.strip_prefix(b"refs/heads/")?;
    Some(String::from_utf8_lossy(name).into_owned())
}

fn is_in_head(repository: &Repository, commit: git2::Oid) -> bool {
    repository.refname_to_id("HEAD").is_ok_and(|head| {
        head == commit || repository.graph_descendant_of(head, commit).unwrap_or(true)
    })
}
