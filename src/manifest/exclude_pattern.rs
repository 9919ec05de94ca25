//! One pattern of `exclude`, `include` or `materialize.projects`.
//!
//! The syntax is that of gitignore. A pattern that fails to match would publish a private project,
//! so these patterns match more paths than gitignore does in ambiguous cases.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::diagnostic::ValidationError;
use super::record::PatternRecord;
use super::repository_pattern::parse_repository_glob;
use super::{Environment, paths};

const GLOB_SYNTAX: [char; 7] = ['*', '?', '[', ']', '{', '}', '\\'];
/// The names of the parent directories of home directories.
const HOME_PARENTS: [&str; 3] = ["home", "Users", "users"];

/// A pattern, which covers the directories that it matches and their descendants.
#[derive(Clone, Debug)]
pub(super) struct Pattern {
    /// The pattern with `~` and variables expanded.
    pub text: String,
    /// The source text, with every glob that it has resolved to and every recorded match.
    pub record: PatternRecord,
    /// The path before the first wildcard, if the pattern is absolute and not negated.
    pub base_directory: Option<PathBuf>,
    matcher: Gitignore,
    repository_matcher: Gitignore,
    below_home: Option<HomeMatcher>,
}

/// Applies a pattern in this machine's home directory to paths that were recorded in another home
/// directory.
#[derive(Clone, Debug)]
struct HomeMatcher {
    home: PathBuf,
    /// Matches paths relative to a home directory.
    matcher: Gitignore,
    /// Whether any parent of a missing directory may be a home directory.
    accepts_any_home: bool,
}

impl Pattern {
    /// Parses a pattern that withholds projects, and so also covers the targets of matching links.
    pub fn parse(source: &str, env: &Environment) -> Result<Self, ValidationError> {
        let mut pattern = Self::parse_without_links(source, env)?;
        let expanded = pattern.text.strip_prefix('!').filter(|_| pattern.is_negated());
        if let (Some(base), _) = split_glob(expanded.unwrap_or(&pattern.text))? {
            let targets = list_link_targets(&base, &pattern.matcher);
            if !targets.is_empty() {
                pattern.record.globs.extend(targets);
                pattern.matcher = build_matcher(&pattern.record.globs)?;
            }
        }
        Ok(pattern)
    }

    /// Parses a pattern that ignores the links below its base directory.
    pub fn parse_without_links(source: &str, env: &Environment) -> Result<Self, ValidationError> {
        let source = source.trim_start();
        let (sign, glob) = source.split_at(usize::from(source.starts_with('!')));
        if glob.starts_with(['“', '‘']) || glob.match_indices("~/").any(|(offset, _)| offset > 0)
        {
            return Err(ValidationError::new(format!("`{glob}` would match no project"))
                .hint("give each pattern its own list item, in straight quotes"));
        }
        let glob = paths::expand_variables(glob, env, escape_glob)?;
        let (base_directory, wildcards) = split_glob(&glob)?;
        let prefixes = match &base_directory {
            Some(base) => list_path_forms(base).iter().map(|path| escape_path(path)).collect(),
            None => vec!["**".to_owned()],
        };
        let globs: BTreeSet<_> =
            prefixes.iter().map(|prefix| join_glob(prefix, &wildcards)).collect();
        let repository_globs = BTreeSet::from_iter(parse_repository_glob(&glob));
        let below_home = match &base_directory {
            Some(base) => HomeMatcher::new(env.home(), base, &wildcards, !sign.is_empty())?,
            None => None,
        };
        Ok(Self {
            text: format!("{sign}{glob}"),
            base_directory: base_directory.filter(|_| sign.is_empty()),
            matcher: build_matcher(&globs)?,
            repository_matcher: build_matcher(&repository_globs)?,
            record: PatternRecord {
                source: source.to_owned(),
                globs,
                repository_globs,
                ..PatternRecord::default()
            },
            below_home,
        })
    }

    /// Returns the pattern of the entry `machine_name`, covering only paths in other home
    /// directories.
    pub fn restrict_to_other_homes(mut self, machine_name: &str) -> Self {
        if self.is_negated() {
            return self;
        }
        if let Some(matcher) = &mut self.below_home {
            matcher.accepts_any_home = false;
        }
        let source = format!("machines.{machine_name}: {}", self.record.source);
        Self {
            record: PatternRecord { source, ..PatternRecord::default() },
            base_directory: None,
            matcher: Gitignore::empty(),
            repository_matcher: Gitignore::empty(),
            ..self
        }
    }

    pub fn is_negated(&self) -> bool {
        self.record.source.starts_with('!')
    }

    pub fn get_source_and_globs(&self) -> (&str, &BTreeSet<String>) {
        (&self.record.source, &self.record.globs)
    }

    /// Adds the globs and matches of `recorded`, if it is a record of this pattern.
    pub fn merge_record(&mut self, recorded: &PatternRecord) {
        // A negated pattern must not keep old globs, or it would publish projects that it no longer
        // matches.
        if trim_glob(&recorded.source) != trim_glob(&self.record.source) || self.is_negated() {
            return;
        }
        self.record.directories.extend(recorded.directories.clone());
        self.record.sessions.extend(recorded.sessions.clone());
        self.record.repositories.extend(recorded.repositories.clone());
        if !recorded.globs.is_subset(&self.record.globs) {
            self.record.repository_globs.extend(recorded.repository_globs.iter().cloned());
            self.record.globs.extend(recorded.globs.iter().cloned());
            self.rebuild_matcher();
        }
    }

    /// Returns whether the pattern covers `directory`, without assuming that `directory` is in
    /// another home directory.
    pub fn covers_literally(&self, directory: &Path) -> bool {
        is_match(&self.matcher, directory)
    }

    pub fn covers(&self, directory: &Path) -> bool {
        self.covers_literally(directory)
            || self.below_home.as_ref().is_some_and(|matcher| matcher.covers(directory))
    }

    /// Returns whether the pattern can match a repository. It matches directories in any case.
    pub fn names_repository(&self) -> bool {
        !self.record.repository_globs.is_empty()
    }

    /// Returns whether the pattern covers `remote_name`, a git remote in normal form.
    pub fn covers_repository(&self, remote_name: &str) -> bool {
        self.names_repository()
            && is_match(&self.repository_matcher, remote_name.to_lowercase().as_ref())
    }

    /// Recompiles the matchers. A recorded glob that is invalid was edited after it was saved, and
    /// is dropped.
    fn rebuild_matcher(&mut self) {
        self.record.globs.retain(|glob| build_matcher([glob]).is_ok());
        if let Ok(matcher) = build_matcher(&self.record.globs) {
            self.matcher = matcher;
        }
        self.record.repository_globs.retain(|glob| build_matcher([glob]).is_ok());
        if let Ok(matcher) = build_matcher(&self.record.repository_globs) {
            self.repository_matcher = matcher;
        }
    }
}

impl From<&PatternRecord> for Pattern {
    fn from(record: &PatternRecord) -> Self {
        let mut pattern = Self {
            text: record.source.clone(),
            record: record.clone(),
            base_directory: None,
            matcher: Gitignore::empty(),
            repository_matcher: Gitignore::empty(),
            below_home: None,
        };
        pattern.rebuild_matcher();
        pattern
    }
}

impl HomeMatcher {
    /// Returns `None` unless `base_directory` is in `home`.
    fn new(
        home: &Path,
        base_directory: &Path,
        wildcards: &[&str],
        is_negated: bool,
    ) -> Result<Option<Self>, ValidationError> {
        let Ok(relative) = base_directory.strip_prefix(home) else { return Ok(None) };
        let glob = join_glob(&escape_path(&Path::new("/").join(relative)), wildcards);
        Ok(Some(Self {
            home: home.to_owned(),
            matcher: build_matcher([&glob])?,
            // A negated pattern must not publish a project because its volume is unmounted.
            accepts_any_home: !is_negated && relative.iter().next().is_some(),
        }))
    }

    fn covers(&self, directory: &Path) -> bool {
        if directory.starts_with(&self.home) {
            return false;
        }
        // If `directory` does not exist on this machine, any ancestor may be a home directory.
        let may_be_home = |ancestor: &Path| {
            let parent_name = ancestor.parent().and_then(Path::file_name);
            ancestor == Path::new("/root")
                || parent_name.is_some_and(|name| HOME_PARENTS.iter().any(|known| name == *known))
                || self.accepts_any_home && ancestor.parent().is_some() && !directory.exists()
        };
        directory.ancestors().any(|ancestor| {
            let relative = directory.strip_prefix(ancestor).unwrap_or(directory);
            is_match(&self.matcher, relative) && may_be_home(ancestor)
        })
    }
}

/// Removes the suffixes of `glob` that do not change which directories it covers.
fn trim_glob(glob: &str) -> &str {
    glob.trim_end_matches('/').trim_end_matches("/**")
}

fn is_match(matcher: &Gitignore, directory: &Path) -> bool {
    let relative = directory.strip_prefix("/").unwrap_or(directory);
    let matches_path = |path: &Path| matcher.matched_path_or_any_parents(path, true).is_ignore();
    matches_path(relative)
        || relative
            .to_str()
            .and_then(convert_to_nfc)
            .is_some_and(|path| matches_path(path.as_ref()))
}

/// Returns `text` in NFC, or `None` if it is in NFC already. Keyboards produce NFC and macOS's Finder
/// produces NFD, and the two look identical.
fn convert_to_nfc(text: &str) -> Option<String> {
    (!is_nfc(text)).then(|| text.nfc().collect())
}

/// Compiles `globs` as the lines of a gitignore file at `/`.
fn build_matcher<'a>(
    globs: impl IntoIterator<Item = &'a String>,
) -> Result<Gitignore, ValidationError> {
    let create_error = |cause: ignore::Error| {
        ValidationError::new(cause)
            .hint(r"put `\` before a character that is part of a directory name")
    };
    let mut builder = GitignoreBuilder::new(".");
    builder.case_insensitive(cfg!(target_os = "macos")).map_err(create_error)?;
    for glob in globs {
        builder.add_line(None, glob).map_err(create_error)?;
        if let Some(glob) = convert_to_nfc(glob) {
            builder.add_line(None, &glob).map_err(create_error)?;
        }
    }
    builder.build().map_err(create_error)
}

/// Splits `glob` into the absolute path that it starts with, if any, and its remaining components.
fn split_glob(glob: &str) -> Result<(Option<PathBuf>, Vec<&str>), ValidationError> {
    let mut parts: Vec<&str> = glob.split('/').filter(|part| !part.is_empty()).collect();
    while parts.last() == Some(&"**") {
        parts.pop();
    }
    let mut base_directory = None;
    if glob.starts_with('/') {
        let names: Vec<String> = parts.iter().map_while(|part| get_literal_text(part)).collect();
        parts.drain(..names.len());
        base_directory = Some(paths::normalize_path(&Path::new("/").join(names.join("/"))));
    }
    let has_dots = parts.iter().any(|part| matches!(*part, "." | ".."));
    if glob.trim().is_empty() || glob.starts_with('~') || has_dots {
        return Err(ValidationError::new(format!("`{glob}` would match no project"))
            .hint("write a path such as `~/clients/**`, or a directory name such as `secret-*`"));
    }
    Ok((base_directory, parts))
}

fn join_glob(prefix: &str, wildcards: &[&str]) -> String {
    match [&[prefix.trim_end_matches('/')], wildcards].concat().join("/") {
        root if root.is_empty() => "**".to_owned(),
        glob => glob,
    }
}

/// Returns a glob for the target of each symlink in `directory` that `matcher` matches, because
/// agents record resolved paths.
fn list_link_targets(directory: &Path, matcher: &Gitignore) -> Vec<String> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
    let matching = links.map(|link| link.path()).filter(|link| is_match(matcher, link));
    let targets = matching.map(|link| paths::follow_links(&link));
    // A symlink to an ancestor, such as the home directory, does not identify a project.
    let projects = targets.filter(|target| !paths::follow_links(directory).starts_with(target));
    projects.map(|target| escape_path(&target)).collect()
}

/// Returns `path` as written and, if that differs, with symlinks resolved.
pub(super) fn list_path_forms(path: &Path) -> Vec<PathBuf> {
    let mut forms =
        vec![paths::normalize_path(path), paths::normalize_path(&paths::follow_links(path))];
    forms.dedup();
    forms
}

fn escape_path(path: &Path) -> String {
    escape_glob(&path.to_string_lossy())
}

/// Returns the glob that matches only `text`.
fn escape_glob(text: &str) -> String {
    let mut glob = String::new();
    for character in text.chars() {
        if GLOB_SYNTAX.contains(&character) {
            glob.push('\\');
        }
        glob.push(character);
    }
    glob
}

/// Returns `glob` without escapes, or `None` if it has wildcards.
fn get_literal_text(glob: &str) -> Option<String> {
    let mut text = String::new();
    let mut chars = glob.chars();
    while let Some(character) = chars.next() {
        match character {
            '\\' => text.push(chars.next()?),
            _ if GLOB_SYNTAX.contains(&character) => return None,
            _ => text.push(character),
        }
    }
    Some(text)
}
