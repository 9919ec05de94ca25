//! Lists the directories and repositories of a session group, for matching them against patterns.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use super::directory_state::{DirectoryState, read_directory_state};
use super::revision::read_recorded_remotes;
use super::{Projects, Workspace};
use crate::agents::FileKind;
use crate::canonical::{RepositoryIdentity, Token};
use crate::error::{Error, Result};
use crate::format::{Header, Position, SessionGroupId, Stream, is_extracted_blob, is_group_record};
use crate::manifest::{Coverage, Include};

/// The clones that each version of a memory file, or one of its ancestors, was written in.
type ClonesByVersion = HashMap<Position, HashMap<SessionGroupId, BTreeSet<Token>>>;

/// One directory that a session or a version of memory belongs to.
pub struct ProjectLocation {
    /// The directory as it was recorded, with `~` for the home.
    pub directory: String,
    /// The local paths that the directory stands for, and its main worktree. It is never empty.
    pub paths: Vec<PathBuf>,
    /// The repositories that contain the directory, the innermost first.
    pub repositories: Vec<RepositoryIdentity>,
    /// The git remote that the agent recorded, if `repositories` is empty. The clone may have had
    /// further remotes.
    recorded_remote: Option<String>,
}

impl ProjectLocation {
    /// Returns the git remotes of all repositories, in normal form.
    pub fn list_remote_names(&self) -> Vec<&str> {
        let names = self.repositories.iter().flat_map(|repository| &repository.remotes);
        names.chain(&self.recorded_remote).map(String::as_str).collect()
    }

    pub fn match_include(&self, include: &Include) -> Coverage {
        include.match_project(&self.paths, &self.list_remote_names())
    }
}

pub struct ProjectLocator<'a> {
    workspace: &'a Workspace<'a>,
    pub projects: Projects<'a>,
    /// The clones of the memory files, by agent and file name. An entry is built on first use.
    memory_clones: Mutex<HashMap<(String, String), ClonesByVersion>>,
    /// Every clone that the archive or this machine names, loaded on first use.
    known_clones: OnceLock<Result<Vec<Token>>>,
}

impl<'a> ProjectLocator<'a> {
    pub fn new(workspace: &'a Workspace) -> Result<Self> {
        Ok(Self {
            workspace,
            projects: Projects::new(workspace)?,
            memory_clones: Mutex::default(),
            known_clones: OnceLock::new(),
        })
    }

    /// Returns whether `header` is of a project's memory. Its versions are matched one by one,
    /// because two repositories at one path share a stream.
    pub fn is_memory(&self, header: &Header) -> bool {
        let Stream { agent, file, .. } = &header.stream;
        let is_internal =
            agent.starts_with('@') || is_extracted_blob(file) || is_group_record(file);
        header.session.is_none() && !is_internal
    }

    /// Returns the locations of the session group, or of the version of memory, with `header`.
    pub fn list_locations(&self, header: &Header) -> Result<Vec<ProjectLocation>> {
        let Workspace { machine, repository, .. } = self.workspace;
        let state = repository.state();
        let mut directories = state.list_working_directories(&header.stream)?;
        let mut tokens: BTreeSet<Token>;
        if self.is_memory(header) {
            tokens = BTreeSet::from_iter(self.projects.collect_tokens(header));
            tokens.retain(|token| token.repository.is_some());
            if !header.dirs.is_empty() {
                directories = header.dirs.clone();
            }
            // A version keeps the lines of its ancestors, which may be about another repository.
            for token in self.list_ancestor_clones(header)? {
                if directories.iter().all(|directory| !token.covers_path(directory)) {
                    directories.insert(token.path.clone());
                }
                tokens.insert(token);
            }
        } else {
            let clones = state.list_group_clones(&header.stream)?;
            tokens = clones.into_iter().map(|clone| clone.token).collect();
        }
        if let Some(instance) = self.workspace.find_agent(&header.stream.agent) {
            for canonical_name in state.list_directory_names(&header.stream)? {
                let name = self.projects.render_directory(instance, canonical_name.as_bytes());
                let projects = self.projects.find_projects_by_directory_name(instance, &name)?;
                directories.extend(projects.iter().map(|path| machine.home.abbreviate_path(path)));
            }
        }
        let mut locations = Vec::from_iter(
            directories.iter().flat_map(|directory| self.locate_directory(directory, &tokens)),
        );
        self.add_recorded_remotes(&header.stream, &mut locations)?;
        Ok(locations)
    }

    /// Sets `recorded_remote` in the `locations` whose directory is missing or unreadable.
    fn add_recorded_remotes(
        &self,
        stream: &Stream,
        locations: &mut [ProjectLocation],
    ) -> Result<()> {
        for location in locations {
            if location.repositories.is_empty() && !self.is_readable(location) {
                let mut remotes = read_recorded_remotes(self.workspace, stream)?;
                location.recorded_remote = remotes.remove(&location.directory);
            }
        }
        Ok(())
    }

    fn is_readable(&self, location: &ProjectLocation) -> bool {
        read_directory_state(&self.workspace.machine, &location.directory)
            == DirectoryState::Readable
    }

    /// Returns a location for each innermost repository that `tokens` name for `directory`.
    fn locate_directory(&self, directory: &str, tokens: &BTreeSet<Token>) -> Vec<ProjectLocation> {
        let machine = &self.workspace.machine;
        let local_path = machine.home.expand_path(directory);
        let local_clones = machine.clones.find_enclosing_clones(&local_path);
        let local_repositories =
            Vec::from_iter(local_clones.into_iter().map(|(_, clone)| clone.repository));
        let mut paths = match local_path.exists() {
            true => vec![local_path],
            false => Vec::from_iter(self.projects.list_candidate_paths(directory)),
        };
        paths.extend(self.projects.find_main_worktree(&paths[0]));
        let create_location = |repositories| ProjectLocation {
            directory: directory.to_owned(),
            paths: paths.clone(),
            repositories,
            recorded_remote: None,
        };

        let covering = Vec::from_iter(tokens.iter().filter(|token| token.covers_path(directory)));
        let Some(max_length) = covering.iter().map(|token| token.path.len()).max() else {
            return vec![create_location(local_repositories)];
        };
        let (innermost, outer): (Vec<&Token>, Vec<&Token>) =
            covering.into_iter().partition(|token| token.path.len() == max_length);
        let get_repository = |token: &Token| {
            // The clone may have got its first remote after the session.
            let recorded = token.repository.as_deref()?;
            let current = local_repositories.iter().find(|local| token.is_clone_of(local));
            Some(current.filter(|_| recorded.remotes.is_empty()).unwrap_or(recorded).clone())
        };
        let locate_token = |token: &&Token| {
            let nested = [token].into_iter().chain(&outer);
            create_location(nested.filter_map(|token| get_repository(token)).collect())
        };
        innermost.iter().map(locate_token).collect()
    }

    /// Returns every git remote that `location` may belong to, for the patterns that withhold it.
    pub fn list_possible_remotes(&self, location: &ProjectLocation) -> Result<BTreeSet<String>> {
        let repositories = self.list_possible_repositories(location)?;
        let names = repositories.into_iter().flat_map(|repository| repository.remotes);
        Ok(names.chain(location.recorded_remote.clone()).collect())
    }

    /// Returns the repositories of `location`, or else those of the known clones that match it.
    pub(super) fn list_possible_repositories(
        &self,
        location: &ProjectLocation,
    ) -> Result<Vec<RepositoryIdentity>> {
        let machine = &self.workspace.machine;
        let mut repositories = location.repositories.clone();
        for recorded in &location.repositories {
            let clones = machine.clones.list_clones_of(recorded);
            repositories.extend(clones.into_iter().map(|clone| clone.repository));
        }
        if repositories.is_empty() && !self.is_readable(location) {
            let known_clones = self.known_clones.get_or_init(|| self.load_known_clones());
            for token in known_clones.as_ref().map_err(Error::clone)? {
                let Some(repository) = token.repository.as_deref() else { continue };
                let recorded_remote = location.recorded_remote.as_ref();
                if recorded_remote.is_some_and(|name| repository.remotes.contains(name))
                    || may_cover_directory(token, location.directory.as_ref())
                {
                    repositories.push(repository.clone());
                }
            }
        }
        Ok(repositories)
    }

    fn load_known_clones(&self) -> Result<Vec<Token>> {
        let Workspace { machine, repository, .. } = self.workspace;
        let mut tokens = Vec::from_iter(
            repository.state().list_archived_clones()?.into_iter().map(|clone| clone.token),
        );
        let local_clones = machine.clones.list_clones(|_| true).into_iter();
        tokens.extend(local_clones.map(|clone| clone.to_token(clone.path.clone())));
        Ok(tokens)
    }

    fn list_ancestor_clones(&self, header: &Header) -> Result<BTreeSet<Token>> {
        let Stream { agent, file, .. } = &header.stream;
        let key = (agent.clone(), file.clone());
        let mut cache = self.memory_clones.lock().unwrap_or_else(PoisonError::into_inner);
        if !cache.contains_key(&key) {
            cache.insert(key.clone(), self.load_memory_clones(&header.stream)?);
        }
        Ok(collect_parent_clones(&cache[&key], header))
    }

    fn load_memory_clones(&self, stream: &Stream) -> Result<ClonesByVersion> {
        let state = self.workspace.repository.state();
        let mut segments = state.list_versions(stream, FileKind::MergedDocument)?;
        segments.sort_by_key(|segment| segment.get_end_position().line);
        let mut clones = ClonesByVersion::new();
        for segment in &segments {
            let header = &segment.header;
            let mut tokens = collect_parent_clones(&clones, header);
            tokens.extend(header.tokens.iter().filter(|token| token.repository.is_some()).cloned());
            let by_group = clones.entry(segment.get_end_position()).or_default();
            by_group.entry(header.stream.group_id).or_default().extend(tokens);
        }
        Ok(clones)
    }
}

/// Returns whether `token` covers the missing `directory`, any of whose ancestors may be a former
/// home directory.
fn may_cover_directory(token: &Token, directory: &Path) -> bool {
    match token.path.strip_prefix("~/") {
        Some(below_home) if directory.is_absolute() => {
            directory.ancestors().any(|ancestor| ancestor.ends_with(below_home))
        }
        _ => directory.starts_with(&token.path),
    }
}

fn collect_parent_clones(clones: &ClonesByVersion, header: &Header) -> BTreeSet<Token> {
    let parents = header.version.iter().flat_map(|version| &version.parents);
    let mut tokens = BTreeSet::new();
    for by_group in parents.chain([&header.start]).filter_map(|parent| clones.get(parent)) {
        // Unrelated projects can have a version with the same text, and so with the same id.
        match by_group.get(&header.stream.group_id) {
            Some(own_tokens) => tokens.extend(own_tokens.iter().cloned()),
            None => tokens.extend(by_group.values().flatten().cloned()),
        }
    }
    tokens
}
