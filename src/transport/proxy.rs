//! Selects the proxy for an HTTP remote, by the rules of git and curl.

use std::net::IpAddr;

use ureq::{Proxy, ProxyProtocol};

use super::git_config::GitConfig;
use crate::error::{Error, Result};
use crate::manifest::{Environment, HttpAddress};

/// curl's port for a proxy URL that has none, unless the proxy uses TLS.
const DEFAULT_PORT: u16 = 1080;

/// A proxy, and the setting that names it.
pub struct SelectedProxy {
    pub proxy: Proxy,
    setting: &'static str,
}

impl SelectedProxy {
    /// Returns the proxy for `address`, or `None` for a direct connection. An invalid proxy is an
    /// error, so that it is never bypassed.
    pub fn select_proxy(
        address: &HttpAddress,
        config: &GitConfig,
        env: &Environment,
    ) -> Result<Option<Self>> {
        let origin = &address.origin;
        // `HTTP_PROXY` is ignored, because a CGI server sets it from a request's header.
        let variables: &[&str] = match address.is_https() {
            true => &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"],
            false => &["http_proxy", "all_proxy", "ALL_PROXY"],
        };
        let find_variable = |name: &&'static str| Some((*name, env.get_variable(name)?));
        let configured = config.list_http_values("proxy", address).pop();
        let selected = (configured.map(|url| ("http.proxy", url)))
            .or_else(|| variables.iter().find_map(find_variable));
        let Some((setting, url)) = selected.filter(|(_, url)| !url.is_empty()) else {
            tracing::info!("no proxy is set for {origin}");
            return Ok(None);
        };
        if let Some((name, hosts)) = ["no_proxy", "NO_PROXY"].iter().find_map(find_variable)
            && is_exempt(hosts, &address.get_host_and_port().0)
        {
            tracing::info!("no proxy for {origin}, because {name} lists its host");
            return Ok(None);
        }
        // The message omits `url`, which may contain a password.
        let proxy = parse_proxy(url).ok_or_else(|| {
            Error::failed(format!("`{setting}` is not a supported proxy URL")).hint(
                "write it as `SCHEME://[user:password@]host:port`, with the scheme http, https, \
                 socks4, socks4a, socks5 or socks5h",
            )
        })?;
        let selected = Self { proxy, setting };
        tracing::info!("connecting to {origin} through {selected}");
        Ok(Some(selected))
    }
}

/// Describes the proxy without its credentials.
impl std::fmt::Display for SelectedProxy {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { proxy, setting } = self;
        let (protocol, host, port) = (proxy.protocol(), proxy.host(), proxy.port());
        write!(formatter, "the {protocol} proxy {host}:{port} from `{setting}`")
    }
}

fn parse_proxy(url: &str) -> Option<Proxy> {
    let proxy = Proxy::new(url).ok()?;
    let authority = proxy.uri().authority()?;
    if authority.port().is_some() || proxy.protocol() != ProxyProtocol::Http {
        return Some(proxy);
    }
    Proxy::new(&format!("http://{authority}:{DEFAULT_PORT}")).ok()
}

/// Returns whether the `no_proxy` list `hosts` covers the lowercase `host`. A name also covers its
/// subdomains, and an IP address may have a prefix length.
fn is_exempt(hosts: &str, host: &str) -> bool {
    let host = host.trim_matches(['[', ']']).trim_end_matches('.');
    let mut entries = hosts.split([',', ' ', '\t']).filter(|entry| !entry.is_empty());
    hosts == "*"
        || entries.any(|entry| match host.parse() {
            Ok(ip) => is_in_network(ip, entry).unwrap_or(false),
            Err(_) => (host.strip_suffix(&entry.trim_matches('.').to_ascii_lowercase()))
                .is_some_and(|subdomain| subdomain.is_empty() || subdomain.ends_with('.')),
        })
}

/// Returns `None` if `network` is not an address or a CIDR block of the same family as `ip`.
fn is_in_network(ip: IpAddr, network: &str) -> Option<bool> {
    let (base, prefix_length) = match network.split_once('/') {
        Some((base, length)) => (base, Some(length.parse::<u32>().ok()?)),
        None => (network, None),
    };
    let (common_bit_count, bit_count) = match (ip, base.parse().ok()?) {
        (IpAddr::V4(ip), IpAddr::V4(base)) => ((ip.to_bits() ^ base.to_bits()).leading_zeros(), 32),
        (IpAddr::V6(ip), IpAddr::V6(base)) => {
            ((ip.to_bits() ^ base.to_bits()).leading_zeros(), 128)
        }
        _ => return None,
    };
    Some(common_bit_count >= prefix_length.unwrap_or(bit_count))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::Address;

    fn select_proxy(url: &str, variables: &[(&str, &str)]) -> Option<String> {
        let Ok(Address::Http(address)) = Address::parse(url) else { panic!("{url}") };
        let env = Environment::from_vars([variables, &[("HOME", "/home/a")]].concat()).unwrap();
        let selected =
            SelectedProxy::select_proxy(&address, &GitConfig::default(), &env).unwrap()?;
        Some(format!("{}:{}", selected.proxy.host(), selected.proxy.port()))
    }

    #[test]
    fn selects_the_variable_of_the_scheme() {
        let variables = [
            ("ALL_PROXY", "socks5://all"),
            ("http_proxy", "me:secret@plain"),
            ("HTTPS_PROXY", "upper:1"),
            ("https_proxy", "lower:1"),
        ];
        assert_eq!(select_proxy("https://a.test/s", &variables).unwrap(), "lower:1");
        assert_eq!(select_proxy("http://a.test/s", &variables).unwrap(), "plain:1080");
        assert_eq!(select_proxy("https://a.test/s", &variables[..2]).unwrap(), "all:1080");
        assert_eq!(select_proxy("https://a.test/s", &variables[1..2]), None);
        assert_eq!(select_proxy("http://a.test/s", &[("HTTP_PROXY", "upper:1")]), None);
    }

    #[test]
    fn exempts_subdomains_and_networks() {
        let hosts = "Corp.test, .lab.test,10.0.0.0/8,192.168.1.1,fd00::/8";
        for host in ["corp.test", "git.corp.test.", "lab.test", "10.9.8.7", "[fd12::1]"] {
            assert!(is_exempt(hosts, host), "{host}");
        }
        for host in ["notcorp.test", "corp.test.org", "11.0.0.1", "192.168.1.2", "[::1]"] {
            assert!(!is_exempt(hosts, host), "{host}");
        }
        assert!(is_exempt("*", "a.test"));
    }
}
