//! Applies git's `url.BASE.insteadOf` and `url.BASE.pushInsteadOf` to a remote's URL.

use super::git_config::GitConfig;
use crate::error::{Error, Result};
use crate::manifest::{Address, Remote, SshAddress};

/// The address to which a remote's fetches or pushes go.
pub struct Route {
    pub address: Address,
    /// What git's configuration does to the manifest's URL, for error messages.
    pub rewrite_note: Option<String>,
}

impl Route {
    /// Resolves the URL of `remote` with the first of the settings `keys` that matches it.
    pub fn resolve(remote: &Remote, config: &GitConfig, keys: &[&str]) -> Result<Self> {
        let original = Address::parse(&remote.url)?;
        let rewrite =
            keys.iter().find_map(|key| Some((key, config.rewrite_url(key, &remote.url)?)));
        let Some((key, url)) = rewrite else {
            return Ok(Self { address: original, rewrite_note: None });
        };
        let setting = format!("git's `url.*.{key}`");
        let rewritten = Address::parse(&url).ok();
        if let Some(manifest_key) = find_conflicting_key(remote, &original, rewritten.as_ref()) {
            let note = format!("{setting} is ignored, because the remote has `{manifest_key}`");
            return Ok(Self { address: original, rewrite_note: Some(note) });
        }
        // The message omits `url`, which may contain a token.
        let address = rewritten.ok_or_else(|| {
            Error::failed(format!("{setting} rewrites the URL to an unsupported address"))
                .hint("make it an absolute path, or an SSH or HTTPS address")
        })?;
        let note = format!("{setting} rewrites the URL to {}", format_address(&address));
        Ok(Self { address, rewrite_note: Some(note) })
    }
}

/// Returns the key of `remote` whose credentials are for `original` and do not apply to `rewritten`.
fn find_conflicting_key(
    remote: &Remote,
    original: &Address,
    rewritten: Option<&Address>,
) -> Option<&'static str> {
    match (original, rewritten) {
        (Address::Http(old), Some(Address::Http(new))) if old.origin == new.origin => None,
        (Address::Http(_), _) => remote.token_file.as_ref().map(|_| "token_file"),
        (Address::Ssh(_), Some(Address::Ssh(_))) | (Address::Path(_), _) => None,
        (Address::Ssh(_), _) => remote.ssh_command.as_ref().map(|_| "ssh_command"),
    }
}

/// Formats `address` without the credentials of an HTTP URL.
pub fn format_address(address: &Address) -> String {
    match address {
        Address::Path(path) => path.display().to_string(),
        Address::Ssh(SshAddress { destination, port: None, path }) => {
            format!("{destination}:{path}")
        }
        Address::Ssh(SshAddress { destination, port: Some(port), path }) => {
            format!("ssh://{destination}:{port}/{}", path.trim_start_matches('/'))
        }
        Address::Http(address) => format!("{}{}", address.origin, address.path),
    }
}
