//! Checks that a copy of a session in another project reaches no further remote.

use std::path::Path;

use crate::error::{Error, Result};
use crate::format::{SessionGroupId, Stream};
use crate::manifest::{Coverage, Exclude, Include};
use crate::sessions::SessionSummary;
use crate::state::SegmentLocation;
use crate::workspace::{ExclusionResult, RemoteFilter, Workspace};

/// The directory of the copy, with the git remotes of the clones that contain it.
struct Target<'a> {
    project: &'a Path,
    remote_names: Vec<&'a str>,
}

impl Target<'_> {
    fn is_excluded(&self, exclude: &Exclude) -> bool {
        let is_match = |name: &&str| exclude.find_repository_match(self.project, name).is_some();
        exclude.matches(self.project) || self.remote_names.iter().any(is_match)
    }

    fn is_included(&self, include: &Include) -> bool {
        include.match_project(&[self.project.to_owned()], &self.remote_names) == Coverage::Inside
    }
}

/// Fails if a copy of `session` in `project` would be sent where `session` is not. `is_excluded` is
/// whether the top-level `exclude` matches `session`.
pub fn check_copy_privacy(
    workspace: &Workspace,
    session: &SessionSummary,
    is_excluded: bool,
    project: &Path,
) -> Result<()> {
    let clones = workspace.machine.clones.find_enclosing_clones(project);
    let remotes = clones.iter().flat_map(|(_, clone)| &clone.repository.remotes);
    let target = Target { project, remote_names: remotes.map(String::as_str).collect() };
    if target.is_excluded(&workspace.config.exclude) {
        return Ok(());
    }
    if is_excluded {
        let message = format!(
            "`exclude` matches session {}, but would not match a copy in {}",
            session.id,
            project.display()
        );
        return Err(Error::usage(message).hint("go to an excluded directory, and add --here"));
    }
    let group_id = SessionGroupId::from_session_id(&session.id);
    let stream = Stream { agent: session.agent.clone(), group_id, file: String::new() };
    for remote in workspace.config.remotes.iter().filter(|remote| !remote.filter.is_empty()) {
        let accepts_copy = !target.is_excluded(&remote.filter.exclude)
            && remote.filter.include.as_ref().is_none_or(|include| target.is_included(include));
        let mut segments =
            workspace.repository.state().list_group_segments(SegmentLocation::Archive, &stream)?;
        let mut filter = RemoteFilter::new(workspace, remote)?;
        let accepts_session =
            matches!(filter.retain_accepted(&mut segments)?, ExclusionResult::Publish);
        if accepts_copy && !accepts_session {
            let message = format!(
                "the remote `{}` does not get session {}, but would get a copy in {}",
                remote.name,
                session.id,
                project.display()
            );
            return Err(Error::usage(message).hint("convert the session in its own project"));
        }
    }
    Ok(())
}
