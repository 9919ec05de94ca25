//! Reads a repository of geekmuse/chronicle: detects a checkout, extracts a bare repository and
//! expands tokens.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::LazyLock;

use git2::{BranchType, FileMode, Oid, Repository};
use regex::bytes::{Captures, Regex};

use super::layout::{LAYOUTS, Layout};
use super::outline::visit_lines;
use crate::agents::{AgentSchema, Entry};
use crate::canonical::Home;
use crate::error::{Error, Result};
use crate::manifest::{Config, Environment};
use crate::outcome::{FileDiagnostic, Outcome};

/// Returns whether `path` is a checkout of geekmuse/chronicle. `entries` are the files that were
/// found in the directories of `LAYOUTS`.
pub fn is_checkout<'a>(path: &Path, mut entries: impl Iterator<Item = &'a Entry>) -> bool {
    [".chronicle", ".git"].iter().any(|name| path.join(name).exists())
        || entries.any(|entry| TOKEN.is_match(entry.directory.as_bytes()))
}

/// Returns whether `path` is a bare repository, and if so copies its sessions to `destination`.
pub fn extract_repository(path: &Path, destination: &Path, outcome: &mut Outcome) -> Result<bool> {
    if !path.join("HEAD").is_file() || !path.join("objects").is_dir() {
        return Ok(false);
    }
    let repo = Repository::open_bare(path)?;
    // On a git host, HEAD often names a branch that was never pushed.
    let mut branches: Vec<_> = repo.branches(Some(BranchType::Local))?.collect::<Result<_, _>>()?;
    branches
        .sort_by_key(|(branch, _)| (!branch.is_head(), branch.name_bytes().ok() != Some(b"main")));
    for (branch, _) in branches {
        let tree = branch.get().peel_to_tree()?;
        for Layout { directory, .. } in &LAYOUTS {
            if let Ok(entry) = tree.get_path(Path::new(directory)) {
                copy_tree(&repo, entry.id(), destination, Path::new(directory), 1, outcome)?;
            }
        }
        if destination.exists() {
            break;
        }
    }
    Ok(true)
}

/// Copies the regular files of `tree` to `relative_path` in `destination`, recursing into `depth`
/// levels of subdirectories.
fn copy_tree(
    repo: &Repository,
    tree: Oid,
    destination: &Path,
    relative_path: &Path,
    depth: u32,
    outcome: &mut Outcome,
) -> Result<()> {
    fs::create_dir_all(destination.join(relative_path))?;
    for entry in &repo.find_tree(tree)? {
        let name = String::from_utf8_lossy(entry.name_bytes());
        let mode = entry.filemode();
        let relative_path = relative_path.join(&*name);
        let copied = if name.starts_with('.') || name.contains('/') {
            continue;
        } else if mode == i32::from(FileMode::Tree) && depth > 0 {
            copy_tree(repo, entry.id(), destination, &relative_path, depth - 1, outcome)
        } else if [FileMode::Blob, FileMode::BlobExecutable].map(i32::from).contains(&mode) {
            let blob = repo.find_blob(entry.id()).map_err(Error::from);
            blob.and_then(|blob| Ok(fs::write(destination.join(&relative_path), blob.content())?))
        } else {
            continue;
        };
        outcome.skipped.extend(
            copied.err().map(|cause| FileDiagnostic::new(repo.path().join(relative_path), cause)),
        );
    }
    Ok(())
}

/// Matches a name in double braces, with the context that indicates a path: the preceding field and
/// the following slash.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?-u)((?:"(?:cwd|path|file_path)":\s*)?"?)\{\{([A-Za-z_][\w-]*)\}\}(/?)"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// The directory for each token of geekmuse/chronicle.
pub struct Tokens(BTreeMap<String, String>);

impl Tokens {
    /// Resolves the manifest's tokens against `home`.
    pub fn new(config: &Config, env: &Environment, home: &Home) -> Self {
        let local_home = Home::new(env.home());
        let expand_path = |path: &str| home.expand_path(path).to_string_lossy().into_owned();
        let mut tokens = BTreeMap::new();
        for (name, path) in &config.tokens {
            // Users of geekmuse/chronicle prefix names with `SYNC_`, which a manifest does not
            // allow.
            for name in [name.clone(), format!("SYNC_{name}")] {
                tokens.insert(name, expand_path(&local_home.abbreviate_path(path)));
            }
        }
        tokens.insert("SYNC_HOME".to_owned(), expand_path("~"));
        Self(tokens)
    }

    /// Returns the agent's directory name for `name`, with all tokens expanded.
    pub fn expand_directory(&self, name: &str, schema: &dyn AgentSchema) -> Result<String> {
        let root_prefix = schema.derive_directory_prefix("/");
        let mut unknown = BTreeSet::new();
        let encode =
            |path: &str| schema.derive_directory_prefix(path).replacen(&root_prefix, "", 1);
        let name = self.expand_tokens(name.as_bytes(), encode, |_| true, &mut unknown);
        check_known_tokens(&unknown).map(|()| String::from_utf8_lossy(&name).into_owned())
    }

    /// Copies the log at `source_path` to `target_path`, and replaces each token with its
    /// directory.
    pub fn expand_file(&self, source_path: &Path, target_path: &Path) -> Result<()> {
        let mut writer = BufWriter::new(File::create(target_path)?);
        let mut unknown = BTreeSet::new();
        let escape = |path: &str| {
            let quoted = serde_json::Value::from(path).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        };
        // Conversations also contain templates, whose names in braces are not tokens.
        let is_token = |captures: &Captures| {
            let is_uppercase = !captures[2].iter().any(u8::is_ascii_lowercase);
            captures[2].starts_with(b"SYNC_")
                || captures[1].starts_with(b"\"cwd\"")
                || is_uppercase
                    && (captures[1].len() > 1 || captures[1] == *b"\"" && captures[3] == *b"/")
        };
        visit_lines(source_path, |line| {
            writer.write_all(&self.expand_tokens(line, escape, is_token, &mut unknown))?;
            Ok(ControlFlow::<()>::Continue(()))
        })?;
        writer.flush()?;
        check_known_tokens(&unknown)
    }

    fn expand_tokens(
        &self,
        text: &[u8],
        encode_path: impl Fn(&str) -> String,
        is_token: impl Fn(&Captures) -> bool,
        unknown: &mut BTreeSet<String>,
    ) -> Vec<u8> {
        let replace = |captures: &Captures| {
            let name = String::from_utf8_lossy(&captures[2]);
            match self.0.get(&*name) {
                Some(path) => [&captures[1], encode_path(path).as_bytes(), &captures[3]].concat(),
                None => {
                    if is_token(captures) {
                        unknown.insert(name.into_owned());
                    }
                    captures[0].to_vec()
                }
            }
        };
        TOKEN.replace_all(text, replace).into_owned()
    }
}

fn check_known_tokens(unknown: &BTreeSet<String>) -> Result<()> {
    if unknown.is_empty() {
        return Ok(());
    }
    let join_names = |format_name: fn(&String) -> String| {
        Vec::from_iter(unknown.iter().map(format_name)).join(", ")
    };
    let tokens = join_names(|name| format!("{{{{{name}}}}}"));
    let keys = join_names(|name| format!("`{}`", name.strip_prefix("SYNC_").unwrap_or(name)));
    Err(Error::failed(format!("the manifest has no token for {tokens}"))
        .hint(format!("add {keys} to its `tokens`, and import again")))
}
