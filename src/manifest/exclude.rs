//! Decides which projects are never published.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};

use super::ManifestRecord;
use super::exclude_pattern::{Pattern, list_path_forms};
use super::record::PatternRecord;

/// The projects that are archived but never published.
#[derive(Clone, Debug, Default)]
pub struct Exclude {
    /// The shared list and each override's list are matched separately, so a `!` pattern in one
    /// list cannot negate a pattern in another.
    lists: Vec<Vec<Pattern>>,
    patterns: Vec<String>,
}

/// The reason that a directory or a session is excluded.
#[derive(Clone, Debug)]
pub struct ExcludeMatch {
    /// The pattern as written in the manifest.
    pub pattern: String,
    /// The path that the pattern matched.
    pub path: PathBuf,
    /// Whether the pattern matches `path` only on the assumption that `path` is in another
    /// machine's home directory.
    pub is_inferred: bool,
    /// The git remote that the pattern matched, if it matched the repository at `path`.
    pub repository: Option<String>,
}

impl Exclude {
    pub(super) fn new(mut lists: Vec<Vec<Pattern>>) -> Self {
        lists.retain(|list| !list.is_empty());
        let patterns = lists.iter().flatten().map(|pattern| pattern.text.clone()).collect();
        Self { lists, patterns }
    }

    /// Merges the globs and matches that `record` has for each pattern into that pattern.
    pub(super) fn apply_record(&mut self, record: &ManifestRecord) {
        for pattern in self.lists.iter_mut().flatten() {
            for recorded in record.iter_patterns() {
                pattern.merge_record(recorded);
            }
        }
    }

    /// Adds the lists of another manifest.
    pub(super) fn add_lists(&mut self, other: &Self) {
        self.lists.extend(other.lists.iter().cloned());
        self.patterns.extend(other.patterns.iter().cloned());
    }

    /// Adds the lists of the entry `name` in `machines`, for history that was copied from that
    /// machine.
    pub(super) fn add_other_machine(&mut self, name: &str, other: Self) {
        for list in other.lists {
            self.lists.push(
                list.into_iter().map(|pattern| pattern.restrict_to_other_homes(name)).collect(),
            );
        }
    }

    /// Rebuilds the patterns of a manifest from its record.
    pub(super) fn from_record(lists: &[Vec<PatternRecord>]) -> Self {
        Self::new(lists.iter().map(|list| list.iter().map(Pattern::from).collect()).collect())
    }

    pub(super) fn to_record(&self) -> Vec<Vec<PatternRecord>> {
        let convert_list =
            |list: &Vec<Pattern>| list.iter().map(|pattern| pattern.record.clone()).collect();
        self.lists.iter().map(convert_list).collect()
    }

    /// Returns whether there are no patterns, including those of other machines.
    pub fn is_empty(&self) -> bool {
        self.lists.is_empty()
    }

    /// Returns the patterns for this machine, with `~` and variables expanded.
    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    /// Returns the source and the resolved globs of each pattern. Cached match results are stale
    /// when this value changes.
    pub fn list_globs(&self) -> Vec<Vec<(&str, &BTreeSet<String>)>> {
        let lists = self.lists.iter();
        lists.map(|list| list.iter().map(Pattern::get_source_and_globs).collect()).collect()
    }

    /// Returns the directories in or below which the patterns with an absolute path match.
    pub fn list_base_directories(&self) -> impl Iterator<Item = &Path> {
        self.lists.iter().flatten().filter_map(|pattern| pattern.base_directory.as_deref())
    }

    /// Returns whether `dir` is excluded, as written or with symlinks resolved. `dir` need not
    /// exist.
    pub fn matches(&self, dir: &Path) -> bool {
        self.find_match(dir).is_some()
    }

    /// Returns why `directory` is excluded, if it is.
    pub fn find_match(&self, directory: &Path) -> Option<ExcludeMatch> {
        if self.is_empty() {
            return None;
        }
        for path in list_path_forms(directory) {
            for list in &self.lists {
                let last = list.iter().rfind(|pattern| pattern.covers(&path));
                if let Some(pattern) = last.filter(|pattern| !pattern.is_negated()) {
                    let is_inferred = !pattern.covers_literally(&path);
                    let pattern = pattern.record.source.clone();
                    return Some(ExcludeMatch { pattern, path, is_inferred, repository: None });
                }
            }
        }
        // Recorded matches apply only to a missing directory. For an existing directory, the file
        // system shows whether it is still a symlink or a worktree.
        self.find_recorded_match(|record| {
            let mut ancestors = directory.ancestors();
            let matched_path = ancestors.find_map(|ancestor| record.directories.get(ancestor));
            Some((matched_path.filter(|_| !directory.exists())?, None))
        })
    }

    /// Returns whether a pattern can exclude a repository.
    pub fn has_repository_patterns(&self) -> bool {
        self.iter_positive_patterns().any(Pattern::names_repository)
    }

    /// Returns whether a pattern can exclude only directories.
    pub fn has_directory_patterns(&self) -> bool {
        self.iter_positive_patterns().any(|pattern| !pattern.names_repository())
    }

    fn iter_positive_patterns(&self) -> impl Iterator<Item = &Pattern> {
        self.lists.iter().flatten().filter(|pattern| !pattern.is_negated())
    }

    /// Returns why the clone at `directory` is excluded by its git remote `remote_name`, if it is.
    pub fn find_repository_match(
        &self,
        directory: &Path,
        remote_name: &str,
    ) -> Option<ExcludeMatch> {
        let is_decisive = |pattern: &&Pattern| {
            pattern.covers_repository(remote_name)
                || pattern.is_negated() && pattern.covers(directory)
        };
        let mut last_patterns = self.lists.iter().filter_map(|list| list.iter().rfind(is_decisive));
        let pattern = last_patterns.find(|pattern| !pattern.is_negated())?;
        Some(ExcludeMatch {
            pattern: pattern.record.source.clone(),
            path: directory.to_owned(),
            is_inferred: false,
            repository: Some(remote_name.to_owned()),
        })
    }

    /// Returns why the session with this `key` was excluded earlier, if that pattern still applies.
    pub fn find_recorded_session(&self, key: &str) -> Option<ExcludeMatch> {
        self.find_recorded_match(|record| {
            Some((record.sessions.get(key)?, record.repositories.get(key)))
        })
    }

    /// Returns whether a pattern has recorded the repository of `directory` for the session with
    /// this `key`, even if a `!` pattern now undoes the match.
    pub fn has_recorded_repository(&self, key: &str, directory: &Path) -> bool {
        let mut records = self.lists.iter().flatten().map(|pattern| &pattern.record);
        records.any(|record| {
            record.repositories.contains_key(key)
                && record.sessions.get(key).is_some_and(|path| path == directory)
        })
    }

    fn find_recorded_match(
        &self,
        get_match: impl Fn(&PatternRecord) -> Option<(&PathBuf, Option<&String>)>,
    ) -> Option<ExcludeMatch> {
        for list in &self.lists {
            for (index, pattern) in list.iter().enumerate() {
                let Some((path, repository)) = get_match(&pattern.record) else { continue };
                let last = list[index..].iter().rfind(|later| {
                    later.covers(path)
                        || repository.is_some_and(|name| later.covers_repository(name))
                });
                if !last.is_some_and(Pattern::is_negated) {
                    let pattern = pattern.record.source.clone();
                    return Some(ExcludeMatch {
                        pattern,
                        path: path.clone(),
                        is_inferred: false,
                        repository: repository.cloned(),
                    });
                }
            }
        }
        None
    }

    /// Records that the session with this `key` is excluded, because it was in `directory`.
    pub fn record_session(&mut self, key: &str, directory: &Path, reason: &ExcludeMatch) {
        let records = self.lists.iter_mut().flatten().map(|pattern| &mut pattern.record);
        for record in records.filter(|record| record.source == reason.pattern) {
            record.sessions.insert(key.to_owned(), reason.path.clone());
            match &reason.repository {
                Some(name) => record.repositories.insert(key.to_owned(), name.clone()),
                None => record.repositories.remove(key),
            };
        }
        if directory != reason.path {
            self.record_directory(directory, reason);
        }
    }

    /// Records that `directory` is excluded for `reason`, and returns whether it was not recorded
    /// before.
    pub fn record_directory(&mut self, directory: &Path, reason: &ExcludeMatch) -> bool {
        let mut is_new = false;
        let records = self.lists.iter_mut().flatten().map(|pattern| &mut pattern.record);
        for record in records.filter(|record| record.source == reason.pattern) {
            is_new |=
                record.directories.insert(directory.to_owned(), reason.path.clone()).is_none();
        }
        is_new
    }

    /// Returns whether a `!` pattern covers `directory`.
    pub fn has_exception_for(&self, directory: &Path) -> bool {
        self.lists.iter().flatten().any(|pattern| pattern.is_negated() && pattern.covers(directory))
    }

    /// Returns whether a `!` pattern covers the git remote `remote_name`.
    pub fn has_repository_exception_for(&self, remote_name: &str) -> bool {
        let mut patterns = self.lists.iter().flatten();
        patterns.any(|pattern| pattern.is_negated() && pattern.covers_repository(remote_name))
    }
}

impl Serialize for Exclude {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.patterns.serialize(serializer)
    }
}
