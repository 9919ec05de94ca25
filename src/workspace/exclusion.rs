//! Decides whether a stream may be published. A stream whose project is unknown is withheld.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::project_locator::ProjectLocator;
use super::revision::read_first_revision;
use super::worktrees::{Repositories, list_worktrees};
use super::{AgentInstance, Workspace};
use crate::agents::{Entry, FileKind};
use crate::conversation::ParsedRecord;
use crate::error::Result;
use crate::format::{Header, Stream};
use crate::manifest::{Exclude, ExcludeMatch, Filter, Remote};
use crate::mode::Mode;
use crate::outcome::Outcome;
use crate::state::{Queue, SegmentLocation};

/// The result of matching a file against `exclude`.
pub enum ExclusionResult {
    Publish,
    Excluded,
    /// The filter of one remote rejects the file.
    Filtered,
    /// The project of the file at this path is unknown.
    Unknown(PathBuf),
}

/// The working directories and projects of one session group.
struct GroupDirectories {
    directories: Vec<PathBuf>,
    /// Whether `directories` is non-empty, and every directory name of the group has a known
    /// project.
    is_complete: bool,
}

/// Matches files against `exclude`, and collects the new decisions.
pub struct Exclusion<'a> {
    workspace: &'a Workspace<'a>,
    pub(super) locator: ProjectLocator<'a>,
    /// The remote whose `exclude` is matched, or `None` for the top-level `exclude`.
    remote: Option<&'a Remote>,
    /// The manifest's patterns, with the decisions that were made since it was loaded.
    exclude: Exclude,
    has_new_decisions: bool,
    /// The missing directories that were newly excluded by inference, with the pattern of each.
    inferences: BTreeMap<PathBuf, String>,
    /// The cached match for each directory, because matching resolves symlinks.
    matches: HashMap<PathBuf, Option<ExcludeMatch>>,
    /// The excluded repositories, loaded when the first deleted directory is matched.
    excluded_repositories: OnceCell<Repositories>,
}

/// Matches the changed sessions against `exclude`, so that the decisions are stored even without a
/// remote.
pub fn record_exclusions(workspace: &Workspace, outcome: &mut Outcome) -> Result<()> {
    let state = workspace.repository.state();
    let config = workspace.config;
    let remotes =
        Vec::from_iter(config.remotes.iter().filter(|remote| !remote.filter.exclude.is_empty()));
    let is_unused = config.exclude.is_empty()
        && remotes.is_empty()
        && state.get_policy(Queue::Exclusion)?.is_none();
    if is_unused || workspace.repository.mode() == Mode::Dry {
        return Ok(());
    }
    let remote_globs =
        Vec::from_iter(remotes.iter().map(|remote| remote.filter.exclude.list_globs()));
    let policy = serde_json::to_string(&(config.exclude.list_globs(), remote_globs))?;
    state.subscribe_queue(Queue::Exclusion, None, &policy)?;
    let queued = state.list_queued(Queue::Exclusion)?;
    if queued.is_empty() {
        return Ok(());
    }
    Exclusion::new(workspace)?.record_streams(&queued, outcome)?;
    for remote in remotes {
        Exclusion::for_remote(workspace, remote)?.record_streams(&queued, outcome)?;
    }
    state.run_transaction(|| {
        queued.iter().try_for_each(|(stream, _)| state.dequeue_stream(Queue::Exclusion, stream))
    })
}

impl<'a> Exclusion<'a> {
    /// Creates the matcher for the top-level `exclude`.
    pub fn new(workspace: &'a Workspace) -> Result<Self> {
        Ok(Self {
            workspace,
            locator: ProjectLocator::new(workspace)?,
            remote: None,
            exclude: workspace.config.exclude.clone(),
            has_new_decisions: false,
            inferences: BTreeMap::new(),
            matches: HashMap::new(),
            excluded_repositories: OnceCell::new(),
        })
    }

    /// Creates the matcher for the `exclude` of `remote`.
    pub(super) fn for_remote(workspace: &'a Workspace, remote: &'a Remote) -> Result<Self> {
        let exclude = remote.filter.exclude.clone();
        Ok(Self { remote: Some(remote), exclude, ..Self::new(workspace)? })
    }

    fn record_streams(mut self, queued: &[(Stream, u32)], outcome: &mut Outcome) -> Result<()> {
        if self.exclude.is_empty() {
            return Ok(());
        }
        let state = self.workspace.repository.state();
        let mut excluded_directories = BTreeSet::new();
        for (stream, line) in queued {
            if let Some(segment) =
                state.list_segments(SegmentLocation::Archive, stream, *line)?.last()
                && let ExclusionResult::Excluded = self.match_file(&segment.header)?
            {
                excluded_directories.extend(self.list_directories(&segment.header)?.directories);
            }
        }
        for directory in &excluded_directories {
            self.record_worktrees(directory);
        }
        self.save_decisions(outcome)
    }

    /// Matches the file of `header` against `exclude`, using every working directory of its
    /// session, its forks and their subagents.
    pub fn match_file(&mut self, header: &Header) -> Result<ExclusionResult> {
        if self.exclude.is_empty() {
            return Ok(ExclusionResult::Publish);
        }
        let session_key = header.stream.format_session_key();
        if let Some(ExcludeMatch { pattern, .. }) = self.exclude.find_recorded_session(&session_key)
        {
            self.log_exclusion(header, &pattern);
            return Ok(ExclusionResult::Excluded);
        }
        let GroupDirectories { directories, is_complete } = self.list_directories(header)?;
        for directory in &directories {
            let reason = match self.find_match(directory) {
                None if !directory.exists() => self.match_deleted_worktree(directory, header)?,
                reason => reason,
            };
            if let Some(reason) = reason {
                self.log_exclusion(header, &reason.pattern);
                self.exclude.record_session(&session_key, directory, &reason);
                self.has_new_decisions = true;
                if reason.is_inferred {
                    self.inferences.insert(directory.clone(), reason.pattern);
                }
                return Ok(ExclusionResult::Excluded);
            }
        }
        if self.exclude.has_repository_patterns() && self.match_repositories(header)? {
            return Ok(ExclusionResult::Excluded);
        }
        // A file with an unknown project is withheld only if this manifest has patterns itself.
        if is_complete || self.exclude.patterns().is_empty() {
            return Ok(ExclusionResult::Publish);
        }
        Ok(ExclusionResult::Unknown(self.get_local_path(header)))
    }

    fn log_exclusion(&self, header: &Header, pattern: &str) {
        let remote = self.remote.map(|remote| &remote.name);
        tracing::info!(path = %self.get_local_path(header).display(), %pattern, remote, "excluded");
    }

    /// Returns the match by which [`Self::match_file`] has excluded the file of `header`.
    pub(super) fn find_recorded_match(&self, header: &Header) -> Option<ExcludeMatch> {
        let keys = [header.stream.format_session_key(), self.format_repository_key(header)];
        keys.iter().find_map(|key| self.exclude.find_recorded_session(key))
    }

    /// Returns whether a repository of the file of `header` is excluded, and records the match.
    fn match_repositories(&mut self, header: &Header) -> Result<bool> {
        let locations = self.locator.list_locations(header)?;
        let key = self.format_repository_key(header);
        if self.locator.is_memory(header) {
            let has_repository = locations.iter().any(|location| !location.repositories.is_empty());
            if !has_repository && self.exclude.find_recorded_session(&key).is_some() {
                return Ok(true);
            }
        }
        for location in &locations {
            let directory = self.workspace.machine.home.expand_path(&location.directory);
            let names = self.locator.list_possible_remotes(location)?;
            let reason =
                names.iter().find_map(|name| self.exclude.find_repository_match(&directory, name));
            if let Some(reason) = reason {
                self.log_exclusion(header, &reason.pattern);
                self.exclude.record_session(&key, &directory, &reason);
                self.has_new_decisions = true;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns the key under which a repository match of the file of `header` is recorded.
    pub(super) fn format_repository_key(&self, header: &Header) -> String {
        let key = header.stream.format_session_key();
        // The record must not cover the memory of another repository at the same path.
        if self.locator.is_memory(header) { key + " repository" } else { key }
    }

    /// Returns whether every project of the session group of `header` is known.
    pub(super) fn is_project_known(&self, header: &Header) -> Result<bool> {
        Ok(self.list_directories(header)?.is_complete)
    }

    /// Records the worktrees of the repository at `directory`, if the repository is excluded. A
    /// worktree may be removed before a run discovers its session.
    fn record_worktrees(&mut self, directory: &Path) {
        let Some(reason) = self.exclude.find_match(directory) else { return };
        for worktree in list_worktrees(directory) {
            self.has_new_decisions |= self.exclude.record_directory(&worktree, &reason);
        }
    }

    /// Stores the new decisions durably, unless this is a dry run, and reports the inferred
    /// exclusions.
    pub fn save_decisions(&self, outcome: &mut Outcome) -> Result<()> {
        if !self.has_new_decisions || self.workspace.repository.mode() == Mode::Dry {
            return Ok(());
        }
        let destination = self.remote.map(|remote| format!(" to the remote `{}`", remote.name));
        let destination = destination.unwrap_or_default();
        for (directory, pattern) in &self.inferences {
            outcome.notices.insert(format!(
                "Sessions in {0} are not sent{destination}. That directory does not exist here, and `{pattern}` \
                 seems to cover it, in another home or as a worktree. To send them, add `!{0}` after \
                 that pattern.",
                directory.display()
            ));
        }
        let Workspace { config, env, .. } = self.workspace;
        let Some(remote) = self.remote else {
            return config.save_record(&self.exclude, env, |_| {});
        };
        let filter = Filter { exclude: self.exclude.clone(), ..remote.filter.clone() };
        config.save_filter(remote, filter, env)
    }

    /// Returns the local path for the file of `header`. The file need not exist.
    pub fn get_local_path(&self, header: &Header) -> PathBuf {
        let format_path = |directory: &str| {
            Entry::format_path(directory, header.session.as_deref(), &header.stream.file)
        };
        match self.workspace.find_agent(&header.stream.agent) {
            Some(instance)
                if instance.get_file_kind(&header.stream.file) == Some(FileKind::SharedLog) =>
            {
                instance.get_full_path(&header.stream.file)
            }
            Some(instance) => instance.get_full_path(&format_path(
                &self.locator.projects.resolve_directory_name(instance, header),
            )),
            None => format_path(&header.stream.agent).into(),
        }
    }

    /// Returns the directories of the session group of `header`.
    fn list_directories(&self, header: &Header) -> Result<GroupDirectories> {
        let state = self.workspace.repository.state();
        let recorded = state.list_working_directories(&header.stream)?;
        let mut directories: Vec<_> = recorded
            .iter()
            .flat_map(|directory| self.locator.projects.list_candidate_paths(directory))
            .collect();
        let mut is_complete = true;
        if let Some(instance) = self.workspace.find_agent(&header.stream.agent) {
            if header.session.is_none() {
                directories.extend(self.find_projects_sharing_memory(
                    instance,
                    &self.locator.projects.derive_directory_name(instance, header),
                )?);
            }
            for canonical_name in state.list_directory_names(&header.stream)? {
                let name =
                    self.locator.projects.render_directory(instance, canonical_name.as_bytes());
                let projects =
                    self.locator.projects.find_projects_by_directory_name(instance, &name)?;
                is_complete &= !projects.is_empty();
                directories.extend(projects);
            }
        }
        is_complete &= !directories.is_empty();
        Ok(GroupDirectories { directories, is_complete })
    }

    /// Matches `directory` itself, and then the repository that it is a worktree of.
    fn find_match(&mut self, directory: &Path) -> Option<ExcludeMatch> {
        let match_directory = || {
            self.exclude.find_match(directory).or_else(|| {
                let repository = self.locator.projects.find_main_worktree(directory)?;
                self.exclude.find_match(&repository)
            })
        };
        self.matches.entry(directory.to_owned()).or_insert_with(match_directory).clone()
    }

    /// Matches a `directory` that was deleted before chronicle recorded it, using the worktree
    /// lists, commits and branches of the excluded repositories.
    fn match_deleted_worktree(
        &self,
        directory: &Path,
        header: &Header,
    ) -> Result<Option<ExcludeMatch>> {
        let repositories = match self.excluded_repositories.get() {
            Some(repositories) => repositories,
            None => {
                let found = self.search_excluded_repositories()?;
                self.excluded_repositories.get_or_init(|| found)
            }
        };
        if repositories.is_empty() {
            return Ok(None);
        }
        if let Some((_, repository)) = repositories.find_worktree(directory) {
            return self.match_clone(repository, header);
        }
        let revision = read_first_revision(self.workspace, &header.stream)?;
        let Some(ParsedRecord { branch, commit, .. }) = revision else { return Ok(None) };
        let repository = repositories.find_by_revision(branch.as_deref(), commit.as_deref());
        let Some(repository) = repository else { return Ok(None) };
        match self.match_clone(repository, header)? {
            Some(reason) if !self.exclude.has_exception_for(directory) => {
                Ok(Some(ExcludeMatch { path: directory.to_owned(), is_inferred: true, ..reason }))
            }
            _ => Ok(None),
        }
    }

    /// Matches the clone at `directory`, of which the session of `header` may have used a worktree.
    fn match_clone(&self, directory: &Path, header: &Header) -> Result<Option<ExcludeMatch>> {
        if let Some(reason) = self.exclude.find_match(directory) {
            return Ok(Some(reason));
        }
        // The repositories that a session names are stronger evidence than a branch name.
        let clones = self.workspace.repository.state().list_group_clones(&header.stream)?;
        Ok(self.match_git_remotes(directory).filter(|_| clones.is_empty()))
    }

    fn match_git_remotes(&self, directory: &Path) -> Option<ExcludeMatch> {
        let clone = self.workspace.machine.clones.check_directory(directory)?;
        let mut names = clone.repository.remotes.iter();
        names.find_map(|name| self.exclude.find_repository_match(directory, name))
    }

    fn search_excluded_repositories(&self) -> Result<Repositories> {
        let mut base_directories: BTreeSet<PathBuf> =
            self.exclude.list_base_directories().map(Path::to_owned).collect();
        for instance in &self.workspace.instances {
            let directories = self.locator.projects.list_all_directories(instance)?.into_iter();
            base_directories
                .extend(directories.filter(|directory| self.exclude.matches(directory)));
        }
        let machine = &self.workspace.machine;
        let clones = machine.clones.list_clones(|clone| clone.is_present() && !clone.is_linked);
        let paths = clones.iter().map(|clone| machine.home.expand_path(&clone.path));
        base_directories.extend(paths.filter(|path| self.match_git_remotes(path).is_some()));
        Ok(Repositories::search_directories(base_directories, |directory| {
            self.exclude.matches(directory) || self.match_git_remotes(directory).is_some()
        }))
    }

    /// Returns the projects whose directory name is `directory_name`. For a project that is a git
    /// repository, the result includes the sessions' working directories inside it.
    fn find_projects_sharing_memory(
        &self,
        instance: &AgentInstance,
        directory_name: &str,
    ) -> Result<BTreeSet<PathBuf>> {
        let projects =
            self.locator.projects.find_projects_by_directory_name(instance, directory_name)?;
        let mut directories = projects.clone();
        for repository in projects.iter().filter(|project| project.join(".git").exists()) {
            let candidates = self.locator.projects.list_all_directories(instance)?.into_iter();
            directories.extend(candidates.filter(|directory| directory.starts_with(repository)));
        }
        Ok(directories)
    }
}
