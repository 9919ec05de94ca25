//! Finds passwords and access tokens in URLs.

use std::ops::Range;

/// The prefixes of GitHub and GitLab access tokens, which may be used as the user name of a URL.
const TOKEN_PREFIXES: [&str; 5] = ["ghp_", "gho_", "ghs_", "github_pat_", "glpat-"];

/// Returns whether the user name `user` of a URL is an access token.
pub fn is_access_token(user: &str) -> bool {
    TOKEN_PREFIXES.iter().any(|prefix| user.starts_with(prefix))
}

/// Returns the byte ranges of the passwords and access tokens in the URLs in `text`.
pub fn find_secrets(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut offset = 0;
    text.split_inclusive(|character: char| character.is_whitespace() || character == '"')
        .filter_map(move |word| {
            let start = offset;
            offset += word.len();
            let (before_host, _) = word.rsplit_once('@')?;
            let end = start + before_host.len();
            Some(end - find_trailing_secret(before_host)?.len()..end)
        })
}

/// Returns the secret at the end of `before_host`, the part of an address before its last `@`.
fn find_trailing_secret(before_host: &str) -> Option<&str> {
    let Some((_, login)) = before_host.split_once("://") else {
        let (_, password) = before_host.split_once(':')?;
        return (!before_host.contains('/')).then_some(password);
    };
    if is_access_token(login) {
        return Some(login);
    }
    // The `@` may be in the path, in which case the colon separates a host from a port.
    let (user, password) = login.split_once(':')?;
    let has_port = password.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
    (!has_port && !user.contains(['/', '['])).then_some(password)
}
