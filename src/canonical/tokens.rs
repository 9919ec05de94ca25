//! Tokens, which identify directories that differ between machines.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::token_encodings::list_encodings;
use super::{DirectoryMap, Home, RecordSchema, RepositoryIdentity, Syntax};
use crate::manifest::resolve_real_path;

/// A directory on one machine, with the name or the repository that identifies it on others.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Token {
    /// The token's key in the manifest. It is empty for a clone.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// The directory, with `~` for the home.
    pub path: String,
    /// The repository, if the directory is a clone or one of its worktrees.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repository: Option<Box<RepositoryIdentity>>,
    /// Whether the directory is a linked worktree.
    #[serde(default, rename = "linked", skip_serializing_if = "std::ops::Not::not")]
    pub is_linked: bool,
}

impl Token {
    /// Creates the token that the manifest declares as `name`.
    pub fn from_name(name: &str, path: String) -> Self {
        Self { name: name.to_owned(), path, repository: None, is_linked: false }
    }

    /// Creates the token for the working tree of `repository` at `path`.
    pub fn from_clone(path: String, repository: RepositoryIdentity, is_linked: bool) -> Self {
        Self { name: String::new(), path, repository: Some(Box::new(repository)), is_linked }
    }

    /// Returns whether the token is a working tree of `repository`.
    pub fn is_clone_of(&self, repository: &RepositoryIdentity) -> bool {
        self.repository.as_ref().is_some_and(|own| own.is_same_repository(repository))
    }

    /// Returns whether `directory` is in or below the token's directory.
    pub fn covers_path(&self, directory: &str) -> bool {
        Path::new(directory).starts_with(&self.path)
    }

    /// Returns whether the token's directory occurs in the `canonical` text.
    pub fn occurs_in(
        &self,
        canonical: &[u8],
        record_schema: &dyn RecordSchema,
        syntax: Syntax,
    ) -> bool {
        let mut encodings = list_encodings(&self.path, record_schema, syntax).into_iter();
        encodings.any(|(text, _)| memchr::memmem::find(canonical, text.as_bytes()).is_some())
    }
}

/// This machine's tokens. A token whose path is a symlink has two entries, the resolved path first.
#[derive(Debug, Serialize)]
pub struct Tokens(Vec<Token>);

impl Tokens {
    /// Creates the tokens from `declared`, the value of `tokens` in the manifest.
    pub fn new(declared: &BTreeMap<String, PathBuf>, home: &Home) -> Self {
        let path_forms = declared.iter().flat_map(|(name, path)| {
            [&resolve_real_path(path), path]
                .map(|path| Token::from_name(name, home.abbreviate_path(path)))
        });
        let mut tokens: Vec<_> = path_forms.collect();
        tokens.dedup();
        Self(tokens)
    }

    /// Returns an iterator over the tokens.
    pub fn iter(&self) -> impl Iterator<Item = &Token> {
        self.0.iter()
    }

    /// Maps the directory of each named token in `writer_tokens` that this machine also defines.
    pub fn map_directories(&self, writer_tokens: &[Token]) -> DirectoryMap {
        let mut map = DirectoryMap::default();
        for writer_token in writer_tokens {
            let identical = self.iter().find(|local_token| *local_token == writer_token);
            let find_by_name = || self.iter().find(|token| token.name == writer_token.name);
            if let Some(local_token) = identical.or_else(find_by_name) {
                map.add_pair(&writer_token.path, &local_token.path);
            }
        }
        map
    }
}
