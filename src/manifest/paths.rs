//! Expands `~` and `$VARS`, and normalizes the resulting paths.

use std::path::{Component, Path, PathBuf};

use super::Environment;
use super::diagnostic::ValidationError;

/// Expands a leading `~` and each variable in `text`, and applies `quote` to the substituted
/// values.
pub fn expand_variables(
    text: &str,
    env: &Environment,
    quote: fn(&str) -> String,
) -> Result<String, ValidationError> {
    let home = || Some(quote(&env.home().to_string_lossy()));
    let get_variable =
        |name: &str| env.get_variable(name).map(|value| Some(quote(value))).ok_or(());
    let expanded = shellexpand::full_with_context(text, home, get_variable)
        .map_err(|error| ValidationError::from_unset_variable(&error.var_name))?;
    if expanded.contains(char::is_control) {
        let validation_error =
            ValidationError::new("this value contains a line break or another control character");
        return Err(validation_error.hint("write it on one line, in single quotes"));
    }
    Ok(expanded.into_owned())
}

/// Expands `text` to a normalized path, and fails unless the result is absolute.
///
/// A relative path has no reliable base: a scheduled run has no meaningful working directory, and
/// the manifest is often a symlink into the Nix store.
pub fn expand_absolute_path(text: &str, env: &Environment) -> Result<PathBuf, ValidationError> {
    let path = PathBuf::from(expand_variables(text, env, str::to_owned)?);
    if path.is_relative() {
        let validation_error =
            ValidationError::new(format!("`{}` is not an absolute path", path.display()));
        return Err(validation_error.hint("start it with `/` or `~/`"));
    }
    Ok(normalize_path(&path))
}

/// Removes `.`, `..` and redundant slashes from the absolute `path`, without file system access.
pub fn normalize_path(path: &Path) -> PathBuf {
    let mut normalized = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            normalized.pop();
        } else {
            normalized.push(component);
        }
    }
    normalized
}

/// Returns `path` with the symlinks in its longest existing prefix resolved.
pub fn resolve_real_path(path: &Path) -> PathBuf {
    let existing = path.ancestors().find(|existing| existing.exists());
    let real = existing.and_then(|existing| {
        Some(existing.canonicalize().ok()?.join(path.strip_prefix(existing).ok()?))
    });
    real.as_deref().unwrap_or(path).components().collect()
}

/// Returns `path` with its symlinks resolved, including a symlink whose target is missing, as on an
/// unmounted volume.
pub fn follow_links(path: &Path) -> PathBuf {
    /// The kernel's limit, which terminates a symlink cycle.
    const MAX_LINK_COUNT: usize = 40;
    let mut path = resolve_real_path(path);
    for _ in 0..MAX_LINK_COUNT {
        let follow_link = |link: &Path| {
            let target = link.parent()?.join(link.read_link().ok()?);
            Some(target.join(path.strip_prefix(link).ok()?))
        };
        match path.ancestors().find_map(follow_link) {
            Some(followed) => path = resolve_real_path(&normalize_path(&followed)),
            None => break,
        }
    }
    path
}
