//! Expands and validates the `url` of a remote.

use super::address::{Address, SCHEMES};
use super::diagnostic::ValidationError;
use super::url_secrets::find_secrets;
use super::{Environment, paths};

/// Expands `text` and returns the result, if it is a valid [`Address`] without a secret.
pub fn resolve_url(text: &str, env: &Environment) -> Result<String, ValidationError> {
    // Check before expansion too, or the text after a `$` in a password would be reported as the
    // name of an unset variable.
    reject_embedded_secret(text)?;
    let url = paths::expand_variables(text, env, str::to_owned)?;
    reject_embedded_secret(&url)?;

    match Address::parse(&url) {
        Ok(Address::Path(path)) if url.starts_with('/') => {
            Ok(paths::normalize_path(&path).to_string_lossy().into_owned())
        }
        Ok(_) => Ok(url),
        Err(_) => Err(create_address_error(&url)),
    }
}

fn create_address_error(url: &str) -> ValidationError {
    match url.split_once("://") {
        Some((scheme, _)) if !SCHEMES.contains(&scheme) => {
            ValidationError::new(format!("the URL scheme `{scheme}` is not supported"))
                .suggest(scheme, &SCHEMES)
        }
        _ => ValidationError::new(format!("`{url}` is neither a URL nor an absolute path")).hint(
            "write it like `git@example.com:me/sessions.git`, \
             `https://example.com/me/sessions.git` or `~/sessions.git`",
        ),
    }
}

fn reject_embedded_secret(url: &str) -> Result<(), ValidationError> {
    match find_secrets(url).next() {
        None => Ok(()),
        Some(_) => Err(ValidationError::new("the URL contains a password or token")
            .hint("move it to a file named by `token_file`, or to git's credential helper")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve_with_test_home(text: &str) -> Option<String> {
        resolve_url(text, &Environment::from_vars([("HOME", "/home/alice")]).unwrap()).ok()
    }

    #[test]
    fn rejects_addresses_that_the_transport_cannot_parse() {
        for url in [
            "nas:",
            "nas:--help",
            "me@-x:s",
            "ssh://nas",
            "ssh://nas:port/s",
            "file://nas/s",
            "https:///s",
            "git://example.com/s",
            "sessions.git",
        ] {
            assert_eq!(resolve_with_test_home(url), None, "{url}");
        }
    }

    #[test]
    fn normalizes_only_plain_paths() {
        for url in ["nas:a/../s", "ssh://[::1]:22/s", "https://example.com/s/", "file:///a%20b/"] {
            assert_eq!(resolve_with_test_home(url).as_deref(), Some(url));
        }
        assert_eq!(resolve_with_test_home("~/a/../s/").as_deref(), Some("/home/alice/s"));
    }
}
