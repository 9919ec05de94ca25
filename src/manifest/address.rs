//! Parses the forms of a repository address that git accepts.

use std::net::IpAddr;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use ureq::http::Uri;

use crate::error::{Error, Result};

/// The schemes that [`Address::parse`] accepts.
pub(super) const SCHEMES: [&str; 6] = ["ssh", "https", "http", "file", "git+ssh", "ssh+git"];

/// The parsed URL of a remote.
#[derive(Clone, PartialEq)]
#[cfg_attr(test, derive(Debug))]
pub enum Address {
    /// An absolute path or a `file://` URL.
    Path(PathBuf),
    /// An scp-style address or an SSH URL.
    Ssh(SshAddress),
    /// An HTTP or HTTPS URL.
    Http(HttpAddress),
}

/// The address of a repository that is accessed over SSH.
#[derive(Clone, PartialEq)]
#[cfg_attr(test, derive(Debug))]
pub struct SshAddress {
    /// The destination argument of ssh: `host` or `user@host`.
    pub destination: String,
    /// The port, if the URL specifies one.
    pub port: Option<u16>,
    /// The path of the repository on the host.
    pub path: String,
}

/// The address of a repository that is accessed over HTTP or HTTPS.
#[derive(Clone, PartialEq)]
#[cfg_attr(test, derive(Debug))]
pub struct HttpAddress {
    /// The scheme, host and port.
    pub origin: String,
    /// The path of the repository, without a trailing slash.
    pub path: String,
    /// The user name. It is never displayed, because it may be an access token.
    pub user: Option<String>,
    /// Whether the host is `localhost` or a loopback IP address.
    pub loopback: bool,
}

impl HttpAddress {
    /// Returns whether the scheme is `https`.
    pub fn is_https(&self) -> bool {
        self.origin.starts_with("https:")
    }

    /// Returns the host in lowercase, and the port, which defaults to that of the scheme.
    pub fn get_host_and_port(&self) -> (String, u16) {
        let authority = self.origin.rsplit('/').next().unwrap_or_default();
        let (host, port) = split_host(authority).unwrap_or((authority, ""));
        let default_port = if self.is_https() { 443 } else { 80 };
        (host.to_ascii_lowercase(), port.parse().unwrap_or(default_port))
    }
}

impl Address {
    /// Parses an absolute path, an scp-style address or a URL.
    pub fn parse(url: &str) -> Result<Self> {
        let address = match url.split_once("://") {
            _ if url.starts_with('/') => Some(Self::Path(url.into())),
            Some((scheme, rest)) => parse_url(scheme, rest),
            None => parse_scp_address(url).map(Self::Ssh),
        };
        // The message omits `url`, which may contain a token.
        address.ok_or_else(|| {
            Error::usage("the remote URL is not a valid address").hint(
                "write a path, `user@host:path`, `ssh://user@host:port/path` or `https://host/path`",
            )
        })
    }
}

fn parse_url(scheme: &str, rest: &str) -> Option<Address> {
    if !SCHEMES.contains(&scheme) || rest.starts_with('-') {
        return None;
    }
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    match scheme {
        "file" => {
            let is_local = matches!(authority, "" | "localhost") && !path.is_empty();
            is_local.then(|| Address::Path(decode_percent_escapes(path).into()))
        }
        "https" | "http" => parse_http_url(scheme, authority, path).map(Address::Http),
        _ => parse_ssh_url(authority, path).map(Address::Ssh),
    }
}

/// Parses `[user@]host:path`. As in git, a slash before the colon makes `text` a relative path.
fn parse_scp_address(text: &str) -> Option<SshAddress> {
    let (host, path) = split_host(text)?;
    if host.contains(['/', ' ']) {
        return None;
    }
    parse_ssh_address(host, None, path)
}

/// Splits `text` at the first colon that is not inside the brackets of an IPv6 address.
fn split_host(text: &str) -> Option<(&str, &str)> {
    let mut is_in_brackets = false;
    text.split_once(|character| {
        is_in_brackets = character == '[' || is_in_brackets && character != ']';
        character == ':' && !is_in_brackets
    })
}

fn parse_ssh_url(authority: &str, path: &str) -> Option<SshAddress> {
    let (host, port) = match split_host(authority) {
        Some((host, port)) => (host, Some(port.parse().ok()?)),
        None => (authority, None),
    };
    let home_relative_path = path.strip_prefix('/').filter(|path| path.starts_with('~'));
    parse_ssh_address(
        &decode_percent_escapes(host),
        port,
        &decode_percent_escapes(home_relative_path.unwrap_or(path)),
    )
}

fn parse_ssh_address(host: &str, port: Option<u16>, path: &str) -> Option<SshAddress> {
    let destination = host.replace(['[', ']'], "");
    // ssh, or git on the server, would parse an argument with a leading dash as an option.
    let is_operand = |text: &str| !text.is_empty() && !text.starts_with('-');
    (destination.split('@').all(is_operand) && is_operand(path)).then(|| SshAddress {
        destination,
        port,
        path: path.to_owned(),
    })
}

fn parse_http_url(scheme: &str, authority: &str, path: &str) -> Option<HttpAddress> {
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let origin = format!("{scheme}://{host}");
    let path = path.trim_end_matches('/').replace(' ', "%20");
    let uri: Uri = format!("{origin}{path}").parse().ok()?;
    let host_name = uri.host()?.trim_matches(['[', ']']);
    let loopback =
        host_name == "localhost" || host_name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    let user = (!user.is_empty()).then(|| decode_percent_escapes(user));
    Some(HttpAddress { origin, path, user, loopback })
}

fn decode_percent_escapes(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_paths() {
        for url in ["/mnt/a:b c", "file:///mnt/a:b%20c", "file://localhost/mnt/a:b c"] {
            assert_eq!(Address::parse(url).unwrap(), Address::Path("/mnt/a:b c".into()));
        }
    }

    #[test]
    fn parses_ssh_addresses() {
        for (url, destination, port, path) in [
            ("git@example.com:me/s.git", "git@example.com", None, "me/s.git"),
            ("nas:~/a%20b:[c]", "nas", None, "~/a%20b:[c]"),
            ("me@[::1]:/srv/s", "me@::1", None, "/srv/s"),
            ("ssh://nas/srv/a%20b", "nas", None, "/srv/a b"),
            ("ssh://me@nas:2222/~/s", "me@nas", Some(2222), "~/s"),
            ("ssh://[::1]:2222/s", "::1", Some(2222), "/s"),
        ] {
            let expected = SshAddress { destination: destination.into(), port, path: path.into() };
            assert_eq!(Address::parse(url).unwrap(), Address::Ssh(expected));
        }
    }

    #[test]
    fn separates_user_from_http_origin() {
        let expected = HttpAddress {
            origin: "https://example.com:8443".into(),
            path: "/s.git".into(),
            user: Some("me@work".into()),
            loopback: false,
        };
        let address = Address::parse("https://me%40work@example.com:8443/s.git/").unwrap();
        assert_eq!(address, Address::Http(expected));
    }

    #[test]
    fn rejects_options_and_unknown_schemes() {
        for url in [
            "-oProxyCommand=x:s",
            "ssh://%2DoProxyCommand=x/s",
            "me@-x:s",
            "nas:--help",
            "nas:",
            "ssh://nas:port/s",
            "git://example.com/s",
            "file://nas/s",
            "https:///s",
            "https://-x/s",
            "relative/directory:s",
        ] {
            assert!(Address::parse(url).is_err(), "{url}");
        }
    }
}
