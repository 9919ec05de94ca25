//! Decides which segments one remote may get: by `exclude`, by the remote's own patterns, and by the
//! remote that they came from.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::slice;

use super::inclusion::Inclusion;
use super::project_locator::ProjectLocation;
use super::undetermined::is_repository_undetermined;
use super::{Exclusion, ExclusionResult, TOKENS_AGENT, Workspace};
use crate::agents::FileKind;
use crate::error::Result;
use crate::format::{Header, Position, Segment, Stream, Versions};
use crate::manifest::{Exclude, Filter, Remote, RemoteId};
use crate::mode::Mode;
use crate::outcome::Outcome;
use crate::state::SegmentLocation;

pub struct RemoteFilter<'a> {
    workspace: &'a Workspace<'a>,
    remote: &'a Remote,
    exclusion: Exclusion<'a>,
    remote_exclusion: Option<Exclusion<'a>>,
    inclusion: Option<Inclusion<'a>>,
    unrecognized_sessions: BTreeSet<String>,
    /// Whether the repository of a directory is undetermined, by session key and directory.
    undetermined_cache: HashMap<(String, String), bool>,
    /// The directory with an undetermined repository, for each stream that is withheld for one.
    undetermined_directories: HashMap<Stream, String>,
}

impl<'a> RemoteFilter<'a> {
    pub fn new(workspace: &'a Workspace, remote: &'a Remote) -> Result<Self> {
        let has_exclude = !remote.filter.exclude.is_empty();
        Ok(Self {
            workspace,
            remote,
            exclusion: Exclusion::new(workspace)?,
            remote_exclusion: has_exclude
                .then(|| Exclusion::for_remote(workspace, remote))
                .transpose()?,
            inclusion: Inclusion::new(workspace, remote),
            unrecognized_sessions: remote.filter.unrecognized_sessions.clone(),
            undetermined_cache: HashMap::new(),
            undetermined_directories: HashMap::new(),
        })
    }

    /// Removes the rejected segments from `segments`, which are of one stream. Returns the reason,
    /// or `Publish` if none was removed.
    pub fn retain_accepted(&mut self, segments: &mut Vec<Segment>) -> Result<ExclusionResult> {
        let Some(last) = segments.last() else { return Ok(ExclusionResult::Publish) };
        if !self.exclusion.locator.is_memory(&last.header) {
            let result = match self.match_file(&last.header)? {
                ExclusionResult::Publish => self.match_bases(segments)?,
                reason => reason,
            };
            if !matches!(result, ExclusionResult::Publish) {
                segments.clear();
            }
            return Ok(result);
        }
        let mut result = ExclusionResult::Publish;
        let rejected_ids = self.find_descendants_of_rejected(&last.header.stream)?;
        for segment in std::mem::take(segments) {
            let reason = if rejected_ids.contains(&segment.get_end_position()) {
                ExclusionResult::Filtered
            } else {
                self.match_file(&segment.header)?
            };
            match (reason, &result) {
                (ExclusionResult::Publish, _) => segments.push(segment),
                // The other reasons take precedence, because they lead to a retry.
                (_, ExclusionResult::Unknown(_))
                | (ExclusionResult::Excluded, ExclusionResult::Filtered) => {}
                (reason, _) => result = reason,
            }
        }
        Ok(result)
    }

    /// Returns the versions of the memory `stream` that were edited from a rejected version in
    /// another directory, and so have its lines.
    fn find_descendants_of_rejected(&mut self, stream: &Stream) -> Result<BTreeSet<Position>> {
        let mut descendant_ids = BTreeSet::new();
        if self.remote.filter.is_empty() {
            return Ok(descendant_ids);
        }
        let state = self.workspace.repository.state();
        let segments = state.list_versions(stream, FileKind::MergedDocument)?;
        let versions = Versions::new(&segments);
        let (own, others): (Vec<_>, Vec<_>) =
            segments.iter().partition(|segment| segment.header.stream == *stream);
        let own_ids = Vec::from_iter(own.iter().map(|segment| segment.get_end_position()));
        let all_ancestors = versions.collect_ancestors(own_ids.iter().copied());
        let mut rejected_ids = BTreeSet::new();
        for other in others {
            let id = other.get_end_position();
            if !all_ancestors.contains(&id)
                || own_ids.contains(&id)
                || self.is_group_on_remote(&other.header.stream)?
            {
                continue;
            }
            let is_accepted = matches!(self.match_file(&other.header)?, ExclusionResult::Publish);
            if !is_accepted || self.is_unrecognized(slice::from_ref(other))? {
                rejected_ids.insert(id);
            }
        }
        if !rejected_ids.is_empty() {
            let is_descendant =
                |id: &Position| !versions.collect_ancestors([*id]).is_disjoint(&rejected_ids);
            descendant_ids.extend(own_ids.into_iter().filter(is_descendant));
        }
        Ok(descendant_ids)
    }

    /// Matches the sessions that `segments` continue, because a header names its base.
    fn match_bases(&mut self, segments: &[Segment]) -> Result<ExclusionResult> {
        if self.remote.filter.is_empty() {
            return Ok(ExclusionResult::Publish);
        }
        let list_bases = |segments: &[Segment]| {
            let bases = segments.iter().filter_map(|segment| segment.header.base.as_ref());
            Vec::from_iter(bases.map(|base| base.stream.clone()))
        };
        let state = self.workspace.repository.state();
        let mut pending_streams = list_bases(segments);
        let mut visited_streams = BTreeSet::new();
        while let Some(stream) = pending_streams.pop() {
            let base_segments = state.list_segments(SegmentLocation::Archive, &stream, 0)?;
            let Some(last) = base_segments.last().filter(|_| visited_streams.insert(stream)) else {
                continue;
            };
            if !matches!(self.match_file(&last.header)?, ExclusionResult::Publish) {
                return Ok(ExclusionResult::Filtered);
            }
            pending_streams.extend(list_bases(&base_segments));
        }
        Ok(ExclusionResult::Publish)
    }

    fn match_file(&mut self, header: &Header) -> Result<ExclusionResult> {
        match self.exclusion.match_file(header)? {
            ExclusionResult::Publish => {}
            reason => return Ok(reason),
        }
        if let Some(remote_exclusion) = &mut self.remote_exclusion {
            match remote_exclusion.match_file(header)? {
                ExclusionResult::Publish => {}
                ExclusionResult::Excluded => return Ok(ExclusionResult::Filtered),
                reason => return Ok(reason),
            }
        }
        let is_accepted = if header.stream.agent == TOKENS_AGENT {
            self.needs_declaration(header)?
        } else if let Some(inclusion) = &mut self.inclusion {
            if !self.exclusion.is_project_known(header)? {
                return Ok(ExclusionResult::Unknown(self.get_local_path(header)));
            }
            inclusion.includes_file(&self.exclusion.locator, header)?
        } else {
            true
        };
        if !is_accepted {
            return Ok(ExclusionResult::Filtered);
        }
        let Some(directory) = self.find_undetermined_directory(header)? else {
            return Ok(ExclusionResult::Publish);
        };
        self.undetermined_directories.insert(header.stream.clone(), directory);
        Ok(ExclusionResult::Filtered)
    }

    /// Returns a directory of the file of `header` that a repository pattern may cover.
    fn find_undetermined_directory(&mut self, header: &Header) -> Result<Option<String>> {
        let mut excludes = vec![&self.workspace.config.exclude, &self.remote.filter.exclude];
        excludes
            .retain(|exclude| exclude.has_repository_patterns() && !exclude.patterns().is_empty());
        let stream = &header.stream;
        if excludes.is_empty() || stream.agent.starts_with('@') {
            return Ok(None);
        }
        let locator = &self.exclusion.locator;
        let record_key = self.exclusion.format_repository_key(header);
        for location in locator.list_locations(header)? {
            let path = self.workspace.machine.home.expand_path(&location.directory);
            if !location.repositories.is_empty()
                || excludes.iter().all(|exclude| has_exception_for(exclude, &location))
                || excludes
                    .iter()
                    .any(|exclude| exclude.has_recorded_repository(&record_key, &path))
            {
                continue;
            }
            let key = (stream.format_session_key(), location.directory.clone());
            let is_undetermined = match self.undetermined_cache.get(&key) {
                Some(is_undetermined) => *is_undetermined,
                None => is_repository_undetermined(
                    self.workspace,
                    locator,
                    self.remote,
                    stream,
                    &location,
                )?,
            };
            self.undetermined_cache.insert(key, is_undetermined);
            if is_undetermined {
                return Ok(Some(location.directory));
            }
        }
        Ok(None)
    }

    /// Returns the directory with an undetermined repository for which `stream` was rejected.
    pub fn get_undetermined_directory(&self, stream: &Stream) -> Option<&String> {
        self.undetermined_directories.get(stream)
    }

    /// Returns whether the remote gets a session in the directory of the token that `header`
    /// declares. A repository pattern does not match the directory that contains the clones.
    fn needs_declaration(&mut self, header: &Header) -> Result<bool> {
        let Workspace { config, repository, .. } = self.workspace;
        if self.remote.filter.is_empty() && !config.exclude.has_repository_patterns() {
            return Ok(true);
        }
        let state = repository.state();
        for directory in &header.dirs {
            for stream in state.find_streams_in(directory)? {
                let mut segments = state.list_segments(SegmentLocation::Archive, &stream, 0)?;
                segments.retain(|segment| segment.header.writer == header.writer);
                self.retain_accepted(&mut segments)?;
                if !segments.is_empty() && !self.is_unrecognized(&segments)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Returns whether the `missing` segments of one session group came from another remote or an
    /// import, and passed the patterns only because their project has another path on this machine.
    pub fn is_unrecognized(&mut self, missing: &[Segment]) -> Result<bool> {
        let Some(last) = missing.last() else { return Ok(false) };
        let header = &last.header;
        if self.remote.filter.is_empty() || header.stream.agent == TOKENS_AGENT {
            return Ok(false);
        }
        let mut sources =
            BTreeSet::from_iter(missing.iter().filter_map(|segment| segment.annotations.source));
        sources.remove(&self.remote.derive_id());
        let key = header.stream.format_session_key();
        let is_recorded = self.unrecognized_sessions.contains(&key);
        let is_imported = missing.iter().any(|segment| segment.header.is_imported());
        if sources.is_empty() && !is_imported && !is_recorded {
            return Ok(false);
        }
        let locations = self.exclusion.locator.list_locations(header)?;
        if locations.iter().any(|location| has_exception_for(&self.remote.filter.exclude, location))
        {
            return Ok(false);
        }
        if is_recorded {
            // The annotations are missing if the store was deleted and the files were read again.
            return Ok(!sources.is_empty() || !self.is_group_on_remote(&header.stream)?);
        }
        let exists = |location: &ProjectLocation| location.paths.iter().any(|path| path.exists());
        let is_unrecognized = self.is_outside_source(header, &sources)?
            || self.remote.filter.exclude.has_directory_patterns() && !locations.iter().any(exists);
        if is_unrecognized {
            self.unrecognized_sessions.insert(key);
        }
        Ok(is_unrecognized)
    }

    /// Returns whether the `include` of one of `sources` rejects the file of `header` here, although
    /// it accepted the file on another machine.
    fn is_outside_source(&self, header: &Header, sources: &BTreeSet<RemoteId>) -> Result<bool> {
        for source in &self.workspace.config.remotes {
            if sources.contains(&source.derive_id())
                && let Some(mut inclusion) = Inclusion::new(self.workspace, source)
                && !inclusion.includes_file(&self.exclusion.locator, header)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_group_on_remote(&self, stream: &Stream) -> Result<bool> {
        let location = SegmentLocation::Remote(&self.remote.storage_name);
        Ok(!self.workspace.repository.state().list_group_segments(location, stream)?.is_empty())
    }

    /// Returns why the remote does not get the `missing` segments of one stream, or `None` if it
    /// accepts them.
    pub fn explain_rejection(&mut self, missing: &[Segment]) -> Result<Option<String>> {
        let Some(Segment { header, .. }) = missing.last() else { return Ok(None) };
        let reason = match self.retain_accepted(&mut missing.to_vec())? {
            ExclusionResult::Publish if self.is_unrecognized(missing)? => {
                "it arrived from elsewhere, and the remote's patterns do not recognize its project"
            }
            ExclusionResult::Publish => return Ok(None),
            ExclusionResult::Unknown(_) => "patterns are set, and its project is unknown",
            _ if self.undetermined_directories.contains_key(&header.stream) => {
                "a repository pattern may cover it, and its repository is unknown"
            }
            ExclusionResult::Excluded | ExclusionResult::Filtered => {
                return Ok(Some(self.describe_patterns(header)));
            }
        };
        Ok(Some(reason.to_owned()))
    }

    fn describe_patterns(&self, header: &Header) -> String {
        let prefix = format!("remotes.{}", self.remote.name);
        let exclusions = [
            ("exclude".to_owned(), Some(&self.exclusion)),
            (format!("{prefix}.exclude"), self.remote_exclusion.as_ref()),
        ];
        for (key, exclusion) in exclusions {
            let Some(found) = exclusion.and_then(|exclusion| exclusion.find_recorded_match(header))
            else {
                continue;
            };
            let subject = found.repository.unwrap_or_else(|| found.path.display().to_string());
            return format!("the pattern `{}` in `{key}` covers {subject}", found.pattern);
        }
        match self.inclusion {
            Some(_) => format!("`{prefix}.include` does not cover every project of it"),
            None => "it continues history that is excluded".to_owned(),
        }
    }

    /// Returns the local path for the file of `header`. The file need not exist.
    pub fn get_local_path(&self, header: &Header) -> PathBuf {
        self.exclusion.get_local_path(header)
    }

    /// Stores the new decisions durably, unless this is a dry run.
    pub fn save_decisions(&self, outcome: &mut Outcome) -> Result<()> {
        for exclusion in self.remote_exclusion.iter().chain([&self.exclusion]) {
            exclusion.save_decisions(outcome)?;
        }
        let Workspace { config, env, repository, .. } = self.workspace;
        let old = &self.remote.filter;
        let rejected_projects = self
            .inclusion
            .as_ref()
            .map_or(&old.rejected_projects, |inclusion| &inclusion.rejected_projects);
        let is_unchanged = *rejected_projects == old.rejected_projects
            && self.unrecognized_sessions == old.unrecognized_sessions;
        if is_unchanged || repository.mode() == Mode::Dry {
            return Ok(());
        }
        let filter = Filter {
            rejected_projects: rejected_projects.clone(),
            unrecognized_sessions: self.unrecognized_sessions.clone(),
            ..old.clone()
        };
        config.save_filter(self.remote, filter, env)
    }
}

/// Returns whether a `!` pattern of `exclude` covers a path or a git remote of `location`.
fn has_exception_for(exclude: &Exclude, location: &ProjectLocation) -> bool {
    let names = location.list_remote_names();
    location.paths.iter().any(|path| exclude.has_exception_for(path))
        || names.iter().any(|name| exclude.has_repository_exception_for(name))
}
