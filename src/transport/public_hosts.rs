//! Maps SSH addresses on well-known public hosts to their HTTPS addresses.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::manifest::{HttpAddress, SshAddress};

/// Each SSH host name, and the host that serves the same repositories over HTTPS.
const HTTPS_HOSTS: [(&str, &str); 13] = [
    ("github.com", "github.com"),
    ("ssh.github.com", "github.com"),
    ("gitlab.com", "gitlab.com"),
    ("altssh.gitlab.com", "gitlab.com"),
    ("bitbucket.org", "bitbucket.org"),
    ("altssh.bitbucket.org", "bitbucket.org"),
    ("codeberg.org", "codeberg.org"),
    ("git.sr.ht", "git.sr.ht"),
    ("gitea.com", "gitea.com"),
    ("gitee.com", "gitee.com"),
    ("framagit.org", "framagit.org"),
    ("salsa.debian.org", "salsa.debian.org"),
    ("hf.co", "huggingface.co"),
];

const ESCAPED_IN_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Returns the HTTPS address of the repository at `address`, if its host is in [`HTTPS_HOSTS`].
pub fn find_https_address(address: &SshAddress) -> Option<HttpAddress> {
    let ssh_host = address.destination.rsplit('@').next()?.trim_end_matches('.');
    let (_, https_host) =
        HTTPS_HOSTS.iter().find(|(host, _)| host.eq_ignore_ascii_case(ssh_host))?;
    let path = utf8_percent_encode(address.path.trim_matches('/'), ESCAPED_IN_PATH);
    Some(HttpAddress {
        origin: format!("https://{https_host}"),
        path: format!("/{path}"),
        user: None,
        loopback: false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::Address;

    fn map_url(url: &str) -> Option<String> {
        let Ok(Address::Ssh(address)) = Address::parse(url) else { panic!("{url} is not SSH") };
        find_https_address(&address).map(|address| address.origin + &address.path)
    }

    #[test]
    fn maps_well_known_hosts() {
        for (url, expected) in [
            ("git@github.com:me/s.git", "https://github.com/me/s.git"),
            ("GitHub.com.:/me/s/", "https://github.com/me/s"),
            ("ssh://git@ssh.github.com:443/me/s.git", "https://github.com/me/s.git"),
            ("git@gitlab.com:group/team/s.git", "https://gitlab.com/group/team/s.git"),
            ("ssh://git@codeberg.org/me/s.git", "https://codeberg.org/me/s.git"),
            ("git@bitbucket.org:me/a b?#.git", "https://bitbucket.org/me/a%20b%3F%23.git"),
            ("ssh://git@git.sr.ht/~me/s", "https://git.sr.ht/~me/s"),
        ] {
            assert_eq!(map_url(url).as_deref(), Some(expected), "{url}");
        }
    }

    #[test]
    fn maps_no_other_host() {
        for url in [
            "nas:s.git",
            "ssh://git@127.0.0.1:2222/s.git",
            "git@github.com.example.org:me/s.git",
            "git@notgithub.com:me/s.git",
            "github.com@nas:github.com/s.git",
        ] {
            assert_eq!(map_url(url), None, "{url}");
        }
    }
}
