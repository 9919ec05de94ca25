//! Decides whether a local file is still in the right project, after a clone, a token or the home
//! directory has changed.

use std::path::{Path, PathBuf};

use super::Projects;
use super::clones::{LocalClone, format_placeholder};
use crate::canonical::{DirectoryMap, RepositoryIdentity, Token};
use crate::format::{Branch, Header};
use crate::manifest::resolve_real_path;

impl Projects<'_> {
    /// Returns the project that the file of `header` belongs in, if that is no longer
    /// `local_project`.
    pub fn find_new_project(&self, header: &Header, local_project: &Path) -> Option<PathBuf> {
        let project = self.resolve_project(header)?;
        if self.abbreviate_path(&project) == self.abbreviate_path(local_project) {
            return None;
        }
        let is_available = project.is_dir() || self.is_in_repository_of(header, &project);
        let should_move = if !local_project.is_dir() {
            is_available
        } else if resolve_real_path(local_project) == project {
            // The clone has moved and left a symlink, and agents record real paths.
            self.is_in_repository_of(header, &project)
        } else {
            self.is_wrong_directory(header, local_project)
                && (is_available || self.find_present_clone(local_project).is_some())
        };
        should_move.then_some(project)
    }

    /// Returns whether `directory` is in a linked worktree that has been deleted.
    pub fn is_in_deleted_worktree(&self, directory: &Path) -> bool {
        let clones = self.machine.clones.find_enclosing_clones(directory);
        clones.first().is_some_and(|(_, clone)| clone.is_linked && !clone.is_present())
    }

    /// Returns whether `header` was written in a clone, and the existing `directory` is in no
    /// working tree of that repository.
    fn is_wrong_directory(&self, header: &Header, directory: &Path) -> bool {
        let has_clone = header.tokens.iter().any(|token| is_project_clone(token, header));
        has_clone && !self.is_in_repository_of(header, directory)
    }

    /// Returns the innermost repository that contained the project of `header` on its writer.
    pub fn find_repository(&self, header: &Header) -> Option<RepositoryIdentity> {
        let mut tokens = self.collect_tokens(header);
        tokens.retain(|token| is_project_clone(token, header));
        let innermost = tokens.into_iter().max_by_key(|token| token.path.len())?;
        innermost.repository.map(|repository| *repository)
    }

    /// Returns whether `directory` is in a present working tree of the repository of `header`.
    fn is_in_repository_of(&self, header: &Header, directory: &Path) -> bool {
        let repository = self.find_repository(header);
        let clone = self.find_present_clone(directory);
        repository.zip(clone).is_some_and(|(repository, clone)| clone.is_clone_of(&repository))
    }

    fn find_present_clone(&self, directory: &Path) -> Option<LocalClone> {
        let clones = self.machine.clones.find_enclosing_clones(directory);
        let (_, innermost) = clones.into_iter().next()?;
        Some(innermost).filter(LocalClone::is_present)
    }

    /// Returns the translation of the paths in a local file of `branch` that moves from
    /// `old_project` to `new_project`.
    pub fn map_moved_directories(
        &self,
        branch: &Branch,
        old_project: &Path,
        new_project: &Path,
    ) -> DirectoryMap {
        let [old_path, new_path] =
            [old_project, new_project].map(|path| self.abbreviate_path(path));
        let mut map = DirectoryMap::default();
        map.add_pair(&old_path, &new_path);
        let stored_project =
            branch.get_location_header().and_then(|header| header.project.as_deref());
        let below_home = stored_project.and_then(|project| project.strip_prefix('~'));
        if let Some(old_home) = below_home.and_then(|suffix| old_path.strip_suffix(suffix))
            && old_home.starts_with('/')
            && !Path::new(old_home).exists()
        {
            map.add_pair(old_home, "~");
        }

        // Each writer's paths were left as they were if this machine had no directory for them.
        let mut headers = Vec::from_iter(branch.list_headers());
        headers.dedup_by_key(|header| (header.writer, &header.tokens));
        for header in headers {
            let tokens = self.collect_tokens(header);
            for (from, to) in self.map_directories(header).iter() {
                map.add_pair(from, to);
                if let Some(token) = tokens.iter().find(|token| token.path == from) {
                    map.add_pair(&format_placeholder(token), to);
                }
                // The project may be a subdirectory of the clone or the token.
                let inner_path = new_path.strip_prefix(to);
                if let Some(old_directory) = inner_path.and_then(|path| old_path.strip_suffix(path))
                {
                    map.add_pair(old_directory, to);
                }
            }
        }
        // A path that is already right stays, also if it is below a translated directory.
        let targets: Vec<String> = map.iter().map(|(_, to)| to.to_owned()).collect();
        for target in &targets {
            map.add_pair(target, target);
        }
        map
    }
}

/// Returns whether `token` is a clone that contains the project of `header`.
fn is_project_clone(token: &Token, header: &Header) -> bool {
    let covers_project = header.project.as_ref().is_some_and(|project| token.covers_path(project));
    token.repository.is_some() && covers_project
}
