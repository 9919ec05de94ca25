//! The request headers that git's `http.extraHeader` adds.

use ureq::http::{HeaderName, HeaderValue};

use super::git_config::GitConfig;
use crate::error::{Error, Result};
use crate::manifest::HttpAddress;

/// A shorter word of a header's value is not masked, because it would match ordinary text.
const MIN_SECRET_LENGTH: usize = 8;

pub struct ExtraHeaders(pub Vec<(HeaderName, HeaderValue)>);

impl ExtraHeaders {
    /// Returns the headers for `address`. As in git, an empty value removes the earlier headers.
    pub fn load(address: &HttpAddress, config: &GitConfig) -> Result<Self> {
        let lines = config.list_http_values("extraHeader", address);
        let lines = lines.rsplit(|line| line.is_empty()).next().unwrap_or_default();
        let parse_header = |line: &&str| {
            let (name, value) = line.split_once(':')?;
            Some((name.trim().parse::<HeaderName>().ok()?, value.trim().parse().ok()?))
        };
        // The message omits the line, which may contain a token.
        let headers: Vec<_> =
            lines.iter().map(parse_header).collect::<Option<_>>().ok_or_else(|| {
                Error::failed("git's `http.extraHeader` is not a valid HTTP header")
                    .hint("write it as `Name: value`")
            })?;
        for (name, _) in &headers {
            tracing::debug!("adding the header {name} from `http.extraHeader`");
        }
        Ok(Self(headers))
    }

    /// Returns the words of the values that must be masked in server messages.
    pub fn iter_secrets(&self) -> impl Iterator<Item = &str> {
        let values = self.0.iter().filter_map(|(_, value)| value.to_str().ok());
        values.flat_map(str::split_whitespace).filter(|word| word.len() >= MIN_SECRET_LENGTH)
    }
}
