//! Validates the names that are used in git refs, stored paths and transcripts.

use super::diagnostic::ValidationError;

pub fn check_machine(name: &str) -> Result<(), ValidationError> {
    let is_valid = !name.is_empty()
        && name.trim() == name
        && has_only_allowed_chars(name, |character| {
            character.is_alphanumeric() || " '._-".contains(character)
        });
    require_valid_name(
        is_valid,
        name,
        "a machine",
        "use letters, digits, inner spaces, `'`, `.`, `_` and `-`",
    )
}

pub fn check_remote(name: &str) -> Result<(), ValidationError> {
    let is_valid = name.starts_with(|character: char| character.is_ascii_alphanumeric())
        && has_only_allowed_chars(name, |character| {
            character.is_ascii_alphanumeric() || "._-".contains(character)
        })
        && is_ref_name(name);
    require_valid_name(
        is_valid,
        name,
        "a remote",
        "use letters, digits, `_` and `-`, as in `origin`",
    )
}

pub fn check_branch(name: &str) -> Result<(), ValidationError> {
    let is_valid = is_ref_name(name) && !name.starts_with("refs/");
    require_valid_name(
        is_valid,
        name,
        "a branch",
        "use a name that `git branch` accepts, such as `main`",
    )
}

pub fn check_agent(name: &str) -> Result<(), ValidationError> {
    let is_lowercase_or_digit =
        |character: char| character.is_ascii_lowercase() || character.is_ascii_digit();
    let is_valid = name.starts_with(is_lowercase_or_digit)
        && has_only_allowed_chars(name, |character| {
            is_lowercase_or_digit(character) || "_-".contains(character)
        });
    require_valid_name(
        is_valid,
        name,
        "an agent",
        "use lowercase letters and digits, then also `_` and `-`",
    )
}

pub fn check_token(name: &str) -> Result<(), ValidationError> {
    if name.starts_with("SYNC_") {
        let validation_error =
            ValidationError::new("names that start with `SYNC_` are reserved for built-in tokens");
        return Err(
            validation_error.hint("choose another name; the home directory is mapped already")
        );
    }
    let is_valid = name.starts_with(|character: char| !character.is_ascii_digit())
        && has_only_allowed_chars(name, |character| {
            character.is_ascii_alphanumeric() || character == '_'
        });
    require_valid_name(
        is_valid,
        name,
        "a token",
        "use letters and `_`, then also digits, as in `PROJECTS`",
    )
}

/// Applies the rules of `git check-ref-format --branch` to `name`, without the cost of initializing
/// libgit2.
fn is_ref_name(name: &str) -> bool {
    let is_valid_component = |component: &str| {
        !component.is_empty() && !component.starts_with('.') && !component.ends_with(".lock")
    };
    name.split('/').all(is_valid_component)
        && has_only_allowed_chars(name, |character| {
            !character.is_control() && !" ~^:?*[\\".contains(character)
        })
        && !(name.starts_with('-') || name.ends_with('.'))
        && !(name.contains("..") || name.contains("@{"))
        && !matches!(name, "@" | "HEAD")
}

fn has_only_allowed_chars(name: &str, is_allowed: impl Fn(char) -> bool) -> bool {
    name.chars().all(is_allowed)
}

fn require_valid_name(
    is_valid: bool,
    name: &str,
    subject: &str,
    hint: &str,
) -> Result<(), ValidationError> {
    if is_valid {
        Ok(())
    } else {
        Err(ValidationError::new(format!("`{name}` is not a valid name for {subject}")).hint(hint))
    }
}
