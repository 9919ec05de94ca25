//! Decides whether a remote's `include` accepts a session, whose directories may be only partly
//! inside it.

use std::collections::BTreeSet;
use std::path::Path;

use super::Workspace;
use super::project_locator::{ProjectLocation, ProjectLocator};
use crate::error::Result;
use crate::format::Header;
use crate::manifest::{Coverage, Include, Remote};
use crate::state::SegmentLocation;

/// The directories that contain no project, unless a repository is cloned into them.
const TEMPORARY_DIRECTORIES: [&str; 6] = [
    "/tmp",
    "/var/tmp",
    "/var/folders",
    "/private/tmp",
    "/private/var/tmp",
    "/private/var/folders",
];

/// Matches files against the `include` of one remote, and collects the rejected projects.
pub struct Inclusion<'a> {
    workspace: &'a Workspace<'a>,
    remote: &'a Remote,
    include: &'a Include,
    pub rejected_projects: BTreeSet<String>,
}

impl<'a> Inclusion<'a> {
    /// Returns `None` if `remote` has no `include`.
    pub fn new(workspace: &'a Workspace, remote: &'a Remote) -> Option<Self> {
        let include = remote.filter.include.as_ref()?;
        let rejected_projects = remote.filter.rejected_projects.clone();
        Some(Self { workspace, remote, include, rejected_projects })
    }

    /// Returns whether the file of `header` is in an included project, and in no other project.
    pub fn includes_file(&mut self, locator: &ProjectLocator, header: &Header) -> Result<bool> {
        let mut locations = locator.list_locations(header)?;
        if locations.len() > 1 && !locator.is_memory(header) {
            self.remove_imported_locations(header, &mut locations)?;
        }
        for location in &locations {
            let names = locator.list_possible_remotes(location)?;
            let names = Vec::from_iter(names.iter().map(String::as_str));
            if self.include.match_project(&location.paths, &names) == Coverage::Negated {
                self.rejected_projects.insert(self.format_key(location));
                return Ok(false);
            }
        }
        let (inside, mut outside): (Vec<_>, Vec<_>) =
            locations.iter().partition(|location| self.includes_location(location));
        if inside.is_empty() {
            return Ok(false);
        }
        outside.retain(|location| !self.is_incidental(location, &inside));
        if outside.is_empty() || locator.is_memory(header) {
            return Ok(outside.is_empty());
        }
        // The locations also have the main worktrees, in which the session need not have worked.
        let state = self.workspace.repository.state();
        let segments = state.list_group_segments(SegmentLocation::Archive, &header.stream)?;
        let headers = || segments.iter().map(|segment| &segment.header);
        Ok(outside.iter().all(|location| {
            headers().any(|header| header.repositories.contains(&location.directory))
                && headers().all(|header| !header.dirs.contains(&location.directory))
                && !self.is_reserved(location)
        }))
    }

    /// Removes the directories that only imported segments name, unless the session has no others.
    /// A session that was handed back has the paths of the colleague's machine.
    fn remove_imported_locations(
        &self,
        header: &Header,
        locations: &mut Vec<ProjectLocation>,
    ) -> Result<()> {
        let state = self.workspace.repository.state();
        let segments = state.list_group_segments(SegmentLocation::Archive, &header.stream)?;
        let (imported, own): (Vec<_>, Vec<_>) =
            segments.iter().map(|segment| &segment.header).partition(|header| header.is_imported());
        if own.iter().all(|header| header.dirs.is_empty()) {
            return Ok(());
        }
        locations.retain(|location| {
            let has_directory = |header: &&Header| header.dirs.contains(&location.directory);
            own.iter().any(has_directory) || !imported.iter().any(has_directory)
        });
        Ok(())
    }

    /// Matches `location`, and records a rejection so that no link or variable can reverse it.
    fn includes_location(&mut self, location: &ProjectLocation) -> bool {
        let key = self.format_key(location);
        if self.rejected_projects.contains(&key) {
            return false;
        }
        let is_inside = location.match_include(self.include) == Coverage::Inside;
        if !is_inside {
            self.rejected_projects.insert(key);
        }
        is_inside
    }

    fn format_key(&self, location: &ProjectLocation) -> String {
        let home = &self.workspace.machine.home;
        let paths = Vec::from_iter(location.paths.iter().map(|path| home.abbreviate_path(path)));
        format!("{} {}", paths.join(" "), location.list_remote_names().join(" "))
    }

    /// Returns whether `location` is no other project than those of the locations `inside`.
    fn is_incidental(&self, location: &ProjectLocation, inside: &[&ProjectLocation]) -> bool {
        let directory = Path::new(&location.directory);
        let is_related = |included: &&ProjectLocation| match location.repositories.first() {
            Some(own) => included.repositories.iter().any(|other| other.is_same_repository(own)),
            None => Path::new(&included.directory).starts_with(directory),
        };
        let is_neutral = location.directory == "~"
            || TEMPORARY_DIRECTORIES.iter().any(|parent| directory.starts_with(parent));
        if is_neutral && location.repositories.is_empty() {
            return true;
        }
        inside.iter().any(is_related) && !self.is_reserved(location)
    }

    /// Returns whether the `include` of another remote covers `location`.
    fn is_reserved(&self, location: &ProjectLocation) -> bool {
        let remotes = self.workspace.config.remotes.iter();
        let others = remotes.filter(|other| other.name != self.remote.name);
        let mut other_includes = others.filter_map(|other| other.filter.include.as_ref());
        other_includes.any(|include| location.match_include(include) == Coverage::Inside)
    }
}
