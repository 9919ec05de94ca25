//! Decides which projects an allowlist covers.
//!
//! An unintended match would publish a private project, so a pattern matches only literally, and a
//! `!` pattern matches as broadly as a pattern of `exclude`.

use std::path::PathBuf;

use serde::{Serialize, Serializer};

use super::Environment;
use super::diagnostic::ValidationError;
use super::exclude_pattern::{Pattern, list_path_forms};

/// The value of a remote's `include`, or of `materialize.projects`.
#[derive(Clone, Debug)]
pub struct Include {
    /// A project must be inside every list, so an override cannot widen the shared list.
    lists: Vec<Vec<Pattern>>,
}

/// How an allowlist applies to a project, from the most to the least restrictive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coverage {
    /// The last pattern that covers the project is a `!` pattern.
    Negated,
    /// No pattern covers the project.
    Outside,
    /// The project is included.
    Inside,
}

impl Include {
    pub(super) fn new(lists: Vec<Vec<Pattern>>) -> Self {
        Self { lists }
    }

    pub(super) fn parse_pattern(text: &str, env: &Environment) -> Result<Pattern, ValidationError> {
        if text.trim_start().starts_with('!') {
            Pattern::parse(text, env)
        } else {
            Pattern::parse_without_links(text, env)
        }
    }

    /// Matches the project that is at any of `paths`, and has the git remotes `remote_names`.
    pub fn match_project(&self, paths: &[PathBuf], remote_names: &[&str]) -> Coverage {
        let covers_project = |pattern: &&Pattern| {
            let covers_path = |path: &PathBuf| match pattern.is_negated() {
                true => list_path_forms(path).iter().any(|form| pattern.covers(form)),
                false => pattern.covers_literally(path),
            };
            paths.iter().any(covers_path)
                || remote_names.iter().any(|name| pattern.covers_repository(name))
        };
        let match_list = |list: &Vec<Pattern>| match list.iter().rfind(covers_project) {
            Some(pattern) if pattern.is_negated() => Coverage::Negated,
            Some(_) => Coverage::Inside,
            None => Coverage::Outside,
        };
        self.lists.iter().map(match_list).min().unwrap_or(Coverage::Outside)
    }

    /// Returns each list as written in the manifest.
    pub(super) fn list_sources(&self) -> Vec<Vec<String>> {
        let convert_list = |list: &Vec<Pattern>| {
            list.iter().map(|pattern| pattern.record.source.clone()).collect()
        };
        self.lists.iter().map(convert_list).collect()
    }

    /// Returns the source and the resolved globs of each pattern. Cached match results are stale
    /// when this value changes.
    pub fn list_globs(&self) -> impl Serialize {
        let lists = self.lists.iter();
        Vec::from_iter(
            lists.map(|list| Vec::from_iter(list.iter().map(Pattern::get_source_and_globs))),
        )
    }
}

impl Serialize for Include {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.lists.iter().flatten().map(|pattern| &pattern.text))
    }
}
