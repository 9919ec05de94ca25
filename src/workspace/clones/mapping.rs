//! Decides which local directory corresponds to a clone that a segment names.

use std::cmp::Reverse;
use std::path::Path;
use std::slice;
use std::sync::OnceLock;

use super::{Clones, LocalClone};
use crate::canonical::{DirectoryMap, Home, RepositoryIdentity, Token};
use crate::format::WriterId;
use crate::manifest::{Config, Include};
use crate::state::{ArchivedClone, State};

/// The number of a segment's clones that are translated. The number comes from a remote.
pub const MAX_CLONE_COUNT: usize = 256;

/// Maps the clones of any machine to this machine's clones.
pub struct CloneMapper<'a> {
    clones: &'a Clones,
    home: &'a Home,
    config: &'a Config,
    state: &'a State,
    archived_clones: OnceLock<Vec<ArchivedClone>>,
}

/// The properties of a segment that decide between several local clones of one repository.
#[derive(Clone, Copy)]
pub struct MappingContext<'a> {
    /// Whether this machine wrote the tokens.
    pub is_own: bool,
    /// Returns the project that the session has on this machine, with `~` for the home.
    pub find_local_project: &'a dyn Fn() -> Option<String>,
}

impl MappingContext<'_> {
    /// The context for a directory whose writer and session are unknown.
    pub const UNKNOWN: MappingContext<'static> =
        MappingContext { is_own: false, find_local_project: &|| None };
}

impl<'a> CloneMapper<'a> {
    pub fn new(clones: &'a Clones, home: &'a Home, config: &'a Config, state: &'a State) -> Self {
        Self { clones, home, config, state, archived_clones: OnceLock::new() }
    }

    fn list_archived_clones(&self) -> &[ArchivedClone] {
        // An error of the state database is reported by the caller's next query.
        self.archived_clones.get_or_init(|| self.state.list_archived_clones().unwrap_or_default())
    }

    /// Returns the archived clones that contain `directory` on the machine `writer`, or on any
    /// machine. A path that several repositories have had is omitted.
    pub fn find_tokens_by_path(&self, directory: &str, writer: Option<WriterId>) -> Vec<Token> {
        let mut tokens = Vec::new();
        for clone in self.list_archived_clones() {
            let applies = writer.is_none_or(|writer| clone.applies_to(writer));
            if applies && clone.token.covers_path(directory) && !self.is_path_shared(&clone.token) {
                tokens.push(clone.token.clone());
            }
        }
        tokens
    }

    /// Adds the clones among `tokens` to `map`. The named tokens in `map` take precedence.
    pub fn add_pairs(&self, map: &mut DirectoryMap, tokens: &[Token], context: MappingContext) {
        let is_unmapped_clone =
            |token: &&Token| token.repository.is_some() && !map.covers_path(&token.path);
        let mut clone_tokens =
            Vec::from_iter(tokens.iter().filter(is_unmapped_clone).take(MAX_CLONE_COUNT));
        clone_tokens.sort_by_key(|token| token.path.len());
        for token in clone_tokens {
            match self.find_local_clone(token, tokens, context) {
                Some(local_path) => map.add_pair(&token.path, &local_path),
                // A submodule that is not cloned here belongs in its superproject.
                None if map.covers_path(&token.path) => {}
                None if self.needs_placeholder(token, context) => {
                    map.add_pair(&token.path, &format_placeholder(token));
                }
                None => {}
            }
        }
    }

    /// Returns the path of the local working tree for `token`, which is one of `writer_tokens`.
    fn find_local_clone(
        &self,
        token: &Token,
        writer_tokens: &[Token],
        context: MappingContext,
    ) -> Option<String> {
        let repository = token.repository.as_deref()?;
        let same_path = self.find_clone_at_same_path(token);
        if context.is_own && same_path.is_some() {
            return same_path;
        }
        let mut clones = self.clones.list_clones_of(repository);
        clones.retain(|clone| clone.is_present() || !self.is_occupied(&clone.path));
        let current_clone = match &clones[..] {
            _ if context.is_own => clones.iter().find(|clone| clone.path == token.path),
            [] | [_] => None,
            _ => find_current_clone(&clones, context),
        };
        match current_clone {
            Some(current) if current.is_present() => {
                // A writer that has used both directories has chosen between them.
                let writer_uses_both = writer_tokens.iter().any(|other| other.path == current.path);
                same_path.filter(|_| writer_uses_both).or(Some(current.path.clone()))
            }
            Some(missing) => {
                let candidates = clones.iter().filter(|clone| can_replace(clone, missing));
                self.select_successor(candidates, &missing.path, token)
                    .or(Some(missing.path.clone()))
            }
            None if context.is_own => self.select_successor(clones.iter(), &token.path, token),
            // A missing clone is the last choice, because its volume may not be mounted.
            None => same_path.or_else(|| select_preferred_clone(clones.iter(), token)),
        }
    }

    /// Returns the path of the working tree at the path of `token`, if it has the same repository.
    fn find_clone_at_same_path(&self, token: &Token) -> Option<String> {
        let clone = self.clones.check_directory(&self.home.expand_path(&token.path))?;
        if !clone.matches_token(token) {
            return None;
        }
        // If a recorded clone has become a symlink, the clone has moved to the link's target.
        let is_moved = clone.path != token.path
            && !self.clones.list_clones(|known| known.path == token.path).is_empty();
        Some(if is_moved { clone.path } else { token.path.clone() })
    }

    /// Returns the path of the clone among `candidates` that takes over the files of `old_path`.
    fn select_successor<'c>(
        &self,
        candidates: impl Iterator<Item = &'c LocalClone>,
        old_path: &str,
        token: &Token,
    ) -> Option<String> {
        let is_eligible = |clone: &&LocalClone| {
            clone.is_present() && self.has_same_privacy(old_path, &clone.path)
        };
        select_preferred_clone(candidates.filter(is_eligible), token)
    }

    /// Returns whether files can move from `old_path` to `new_path` without reaching more remotes.
    fn has_same_privacy(&self, old_path: &str, new_path: &str) -> bool {
        let [old_path, new_path] = [old_path, new_path].map(|path| self.home.expand_path(path));
        let filters = || self.config.remotes.iter().map(|remote| &remote.filter);
        let mut excludes = filters().map(|filter| &filter.exclude).chain([&self.config.exclude]);
        let mut includes = filters().filter_map(|filter| filter.include.as_ref());
        let match_path =
            |include: &Include, path| include.match_project(slice::from_ref(path), &[]);
        excludes.all(|exclude| !exclude.matches(&old_path) || exclude.matches(&new_path))
            && includes
                .all(|include| match_path(include, &new_path) <= match_path(include, &old_path))
    }

    fn is_occupied(&self, path: &str) -> bool {
        self.clones.check_directory(&self.home.expand_path(path)).is_some()
    }

    /// Returns whether the path of `token` belongs to another repository, here or in the archive.
    fn needs_placeholder(&self, token: &Token, context: MappingContext) -> bool {
        let local_clone = self.clones.check_directory(&self.home.expand_path(&token.path));
        if !context.is_own {
            return local_clone.is_some() || self.is_path_shared(token);
        }
        // Without different remotes, the user may only have restarted the project's git history.
        let has_remote = |repository: &RepositoryIdentity| !repository.remotes.is_empty();
        local_clone.is_some_and(|clone| has_remote(&clone.repository))
            && token.repository.as_deref().is_some_and(has_remote)
            && self.has_same_privacy(&token.path, &format_placeholder(token))
    }

    /// Returns whether the archive names another repository at the path of `token`.
    fn is_path_shared(&self, token: &Token) -> bool {
        let Some(repository) = &token.repository else { return false };
        let mut others = self.list_archived_clones().iter().map(|clone| &clone.token);
        others.any(|other| other.path == token.path && !other.is_clone_of(repository))
    }
}

/// Returns whether `clone` takes over the sessions of `missing_clone`.
fn can_replace(clone: &LocalClone, missing_clone: &LocalClone) -> bool {
    missing_clone.is_linked || !missing_clone.survivors.contains(&clone.path)
}

/// Returns the innermost of `candidates` that contains the session's local project.
fn find_current_clone<'c>(
    candidates: &'c [LocalClone],
    context: MappingContext,
) -> Option<&'c LocalClone> {
    let project = (context.find_local_project)()?;
    let enclosing = candidates.iter().filter(|clone| Path::new(&project).starts_with(&clone.path));
    enclosing.max_by_key(|clone| clone.path.len())
}

/// Returns the path of the best counterpart of `token` among `candidates`. Of equal candidates, the
/// first is preferred.
fn select_preferred_clone<'c>(
    candidates: impl Iterator<Item = &'c LocalClone>,
    token: &Token,
) -> Option<String> {
    let origin = token.repository.as_ref().and_then(|repository| repository.get_name());
    let rank_clone = |clone: &&LocalClone| {
        let has_same_origin = clone.repository.get_name() == origin;
        let has_same_name =
            Path::new(&clone.path).file_name() == Path::new(&token.path).file_name();
        Reverse((clone.is_present(), !clone.is_linked, has_same_origin, has_same_name))
    };
    candidates.min_by_key(rank_clone).map(|clone| clone.path.clone())
}

/// Returns the path that stands for `token` while its own path belongs to another repository.
pub fn format_placeholder(token: &Token) -> String {
    let name = token.repository.as_ref().and_then(|repository| repository.get_name());
    let name = name.unwrap_or_default().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    format!("{}@{name}", token.path)
}
