//! Matches the URL in a setting `http.URL.KEY`, as `git-config(1)` defines it.

use crate::manifest::{Address, HttpAddress};

/// How closely a pattern matches. The fields are in descending order of significance.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Specificity {
    host_length: usize,
    path_length: usize,
    has_user: bool,
}

/// Returns the specificity of `pattern`, or `None` if it does not match `address`.
pub fn match_url(pattern: &str, address: &HttpAddress) -> Option<Specificity> {
    let Ok(Address::Http(pattern)) = Address::parse(pattern) else { return None };
    let (pattern_host, pattern_port) = pattern.get_host_and_port();
    let (host, port) = address.get_host_and_port();
    let is_same_host = pattern_host.split('.').count() == host.split('.').count()
        && (pattern_host.split('.').zip(host.split('.')))
            .all(|(pattern_label, label)| pattern_label == "*" || pattern_label == label);
    let path_suffix = address.path.strip_prefix(&pattern.path)?;
    let is_match = pattern.is_https() == address.is_https()
        && is_same_host
        && pattern_port == port
        && (path_suffix.is_empty() || path_suffix.starts_with('/'))
        && (pattern.user.is_none() || pattern.user == address.user);
    is_match.then_some(Specificity {
        host_length: pattern_host.len(),
        path_length: pattern.path.len(),
        has_user: pattern.user.is_some(),
    })
}
