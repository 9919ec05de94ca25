//! Converts the patterns that name repositories to the normal form of a git remote.

/// Returns the anchored glob for the remotes that `pattern` names, or `None` unless it starts with a
/// host.
pub(super) fn parse_repository_glob(pattern: &str) -> Option<String> {
    let pattern = pattern.trim_end();
    let (host, path) = match pattern.split_once("://") {
        Some((_, address)) => {
            let (authority, path) = address.split_once('/').unwrap_or((address, ""));
            let host_and_port = authority.rsplit('@').next()?;
            (host_and_port.split(':').next()?, path)
        }
        None => split_address(pattern)?,
    };
    if host.is_empty() {
        return None;
    }
    let name = normalize_remote(host, path.trim_end_matches('/'));
    Some(format!("/{}", name.trim_end_matches("/**").trim_end_matches('/')))
}

/// Splits `host:path` or `host/path`. In the second form, only a dot distinguishes a host from a
/// directory.
fn split_address(pattern: &str) -> Option<(&str, &str)> {
    let (host, rest) = pattern.split_at(pattern.find([':', '/']).unwrap_or(pattern.len()));
    if let Some(path) = rest.strip_prefix(':') {
        return Some((host, path));
    }
    (host.contains('.') && !host.starts_with('.')).then_some((host, rest))
}

/// Returns `host/path` in lowercase, without the parts that differ between SSH and HTTPS.
pub fn normalize_remote(destination: &str, path: &str) -> String {
    let host = destination.rsplit('@').next().unwrap_or(destination).to_lowercase();
    let mut prefixes = ["ssh.", "altssh.", "www."].into_iter();
    let host = prefixes.find_map(|prefix| host.strip_prefix(prefix)).unwrap_or(&host);
    let path = path.to_lowercase();
    let mut names: Vec<&str> = path.split('/').filter(|name| !matches!(*name, "" | "~")).collect();
    if host == "dev.azure.com" {
        names.retain(|name| !matches!(*name, "v3" | "_git"));
    }
    let path = names.join("/");
    format!("{host}/{}", path.strip_suffix(".git").unwrap_or(&path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn normalizes_each_spelling() {
        for (pattern, expected) in [
            ("github.com/acme/**", "/github.com/acme"),
            ("GitHub.com/Acme/", "/github.com/acme"),
            ("git@github.com:acme/**", "/github.com/acme"),
            ("https://www.github.com/acme/app.git", "/github.com/acme/app"),
            ("ssh://git@ssh.github.com:443/acme/*.git", "/github.com/acme/*"),
            ("*.acme.com", "/*.acme.com"),
            ("nas:work/**", "/nas/work"),
        ] {
            assert_eq!(parse_repository_glob(pattern).as_deref(), Some(expected), "{pattern}");
        }
    }

    #[test]
    fn ignores_directory_patterns() {
        for pattern in ["/srv/a.b", "**", "*", "secret-*", "clients/a.b", ".cache/x", "file:///a"] {
            assert_eq!(parse_repository_glob(pattern), None, "{pattern}");
        }
    }
}
