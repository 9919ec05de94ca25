//! Reads the remotes and the root commit of a git repository.

use git2::Repository;

use crate::canonical::RepositoryIdentity;
use crate::manifest::{Address, Environment, SshAddress, normalize_remote};
use crate::transport::resolve_ssh_alias;

/// The revisions whose root commit is used, by preference. `HEAD` may be on an orphan branch.
const MAIN_REVISIONS: [&str; 4] =
    ["refs/remotes/origin/HEAD", "refs/heads/main", "refs/heads/master", "HEAD"];

/// Returns the identity of `repository`. `known_root` saves the search for the root commit.
pub fn read_identity(
    repository: &Repository,
    known_root: Option<String>,
    env: &Environment,
) -> RepositoryIdentity {
    let root_commit = known_root.or_else(|| find_root_commit(repository));
    let mut identity = RepositoryIdentity { root_commit, ..RepositoryIdentity::default() };
    for url in list_remote_urls(repository) {
        let Some(remote) = NetworkRemote::parse(&url) else { continue };
        let real_address = remote.ssh_address.and_then(|address| resolve_ssh_alias(&address, env));
        let real_name = real_address.map(|real| normalize_remote(&real.destination, &real.path));
        for name in real_name.into_iter().chain([remote.name]) {
            if !identity.remotes.contains(&name) {
                identity.remotes.push(name);
            }
        }
        identity.url.get_or_insert(remote.url);
    }
    identity
}

/// Returns the URL of each remote, starting with that of `origin`.
fn list_remote_urls(repository: &Repository) -> Vec<String> {
    let Ok(names) = repository.remotes() else { return Vec::new() };
    let mut names: Vec<&str> = names.iter().flatten().collect();
    names.sort_by_key(|name| (*name != "origin", *name));
    let read_url = |name| Some(repository.find_remote(name).ok()?.url().ok()?.to_owned());
    names.into_iter().filter_map(read_url).collect()
}

/// Follows the first parents, because a merge can add the roots of other projects.
fn find_root_commit(repository: &Repository) -> Option<String> {
    if repository.is_shallow() {
        return None;
    }
    let tip = MAIN_REVISIONS.iter().find_map(|name| repository.refname_to_id(name).ok())?;
    let mut walk = repository.revwalk().ok()?;
    walk.simplify_first_parent().ok()?;
    walk.push(tip).ok()?;
    Some(walk.last()?.ok()?.to_string())
}

/// A remote on another host. A path has a different meaning on each machine, and is ignored.
struct NetworkRemote {
    /// The normal form.
    name: String,
    /// The URL without credentials.
    url: String,
    ssh_address: Option<SshAddress>,
}

impl NetworkRemote {
    fn parse(url: &str) -> Option<Self> {
        // A query may contain an access token.
        let url = url.trim().split(['?', '#']).next()?;
        let url = url.strip_prefix("git://").map_or(url.into(), |rest| format!("https://{rest}"));
        // A path with `@` is the end of a password that contains a separator.
        match Address::parse(&url).ok()? {
            Address::Http(address) if !address.path.contains('@') => {
                let (_, authority) = address.origin.split_once("://")?;
                let host = authority.split(':').next()?;
                let name = normalize_remote(host, &address.path);
                Some(Self { name, url: address.origin + &address.path, ssh_address: None })
            }
            Address::Ssh(address) if !address.path.contains('@') => {
                let SshAddress { destination, port, path } = &address;
                // Another user name may be an access token.
                let host = destination.rsplit('@').next()?;
                let destination = if destination.starts_with("git@") { destination } else { host };
                let url = match port {
                    Some(port) => {
                        format!("ssh://{destination}:{port}/{}", path.trim_start_matches('/'))
                    }
                    None => format!("{destination}:{path}"),
                };
                let name = normalize_remote(destination, path);
                Some(Self { name, url, ssh_address: Some(address) })
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_remote_are_equal() {
        for url in [
            "git@github.com:acme/app.git",
            "ssh://git@ssh.github.com:443/acme/app",
            "https://github.com/Acme/App.git/",
            "https://me:hunter2@GitHub.com:443/acme/app?token=hunter2",
            "git://github.com/acme/app.git",
            "hunter2@github.com:acme/app",
        ] {
            let remote = NetworkRemote::parse(url).unwrap();
            assert_eq!(remote.name, "github.com/acme/app", "{url}");
            assert!(!remote.url.contains("hunter2"), "{url}");
        }
        for url in ["git@ssh.dev.azure.com:v3/o/p/r", "https://o@dev.azure.com/o/p/_git/r"] {
            assert_eq!(NetworkRemote::parse(url).unwrap().name, "dev.azure.com/o/p/r");
        }
    }

    #[test]
    fn ignores_paths_and_ambiguous_passwords() {
        for url in [
            "/srv/git/app.git",
            "../app",
            "file:///srv/app",
            "https://to/ken@example.com/app",
            "me:hunter2@example.com:app",
            "ssh://me:hunter2@example.com/app",
        ] {
            assert!(NetworkRemote::parse(url).is_none(), "{url}");
        }
    }
}
