//! The settings that protect published data: secret handling and encryption.

#![allow(deprecated, reason = "most users' keys are not post-quantum")]

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use regex::bytes::Regex;
use serde::{Deserialize, Serialize, Serializer};

use super::diagnostic::ValidationError;

/// The handling of secrets in transcripts.
#[derive(Clone, Debug, Serialize)]
pub struct SecretsConfig {
    /// The action for the remotes with the top-level encryption. [`Remote`](super::Remote) has the
    /// action that applies to it.
    pub action: SecretAction,
    /// The patterns that match secrets, in addition to the built-in rules.
    pub patterns: Vec<TextPattern>,
    /// The patterns for matches that are not secrets, whichever rule finds them.
    pub allow: Vec<TextPattern>,
}

/// The action for a secret in data that is about to be published.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SecretAction {
    /// The secret is replaced with a redaction marker.
    Redact,
    /// The session that contains the secret is not published.
    Block,
    /// The secret is published unchanged.
    Keep,
}

impl SecretAction {
    /// Returns the action that applies if the manifest declares none.
    pub(super) fn get_default(is_encrypted: bool) -> Self {
        if is_encrypted { Self::Keep } else { Self::Redact }
    }
}

/// A regular expression from the manifest.
#[derive(Clone, Debug)]
pub struct TextPattern(pub Regex);

impl TextPattern {
    pub(super) fn parse(text: &str) -> Result<Self, ValidationError> {
        let regex = Regex::new(text).map_err(|cause| {
            let cause = cause.to_string();
            let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
            ValidationError::new(format!("the pattern is not a regular expression: {cause}")).hint(
                r"write it in single quotes, with `\` before punctuation that is meant literally",
            )
        })?;
        if regex.is_match(b"") {
            return Err(ValidationError::new("the pattern matches the empty string")
                .hint("change it to match at least one character"));
        }
        Ok(Self(regex))
    }
}

impl Serialize for TextPattern {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.0.as_str())
    }
}

/// The keys that encrypt and decrypt the remotes.
#[derive(Clone, Debug, Serialize)]
pub struct Encryption {
    /// The public keys that can decrypt the remotes. The list is not empty.
    pub recipients: Vec<Recipient>,
    /// The file with this machine's private key.
    pub identity: PathBuf,
}

/// An age or SSH public key.
#[derive(Clone, Debug)]
pub enum Recipient {
    /// An `age1…` key.
    Age(age::x25519::Recipient),
    /// An `age1pq1…` key.
    PostQuantum(Box<age::pq::Recipient>),
    /// An `ssh-ed25519` or `ssh-rsa` key.
    Ssh(age::ssh::Recipient),
}

impl Recipient {
    pub(super) fn parse(text: &str) -> Result<Self, ValidationError> {
        text.parse().map_err(|()| explain_invalid_recipient(text.trim()))
    }

    /// Returns whether `recipients` has both post-quantum and classic keys. age refuses to encrypt
    /// for such a list, because the classic keys would void the protection of the others.
    pub fn are_mixed(recipients: &[Self]) -> bool {
        let is_post_quantum = |recipient: &Self| matches!(recipient, Self::PostQuantum(_));
        recipients.iter().any(is_post_quantum) && !recipients.iter().all(is_post_quantum)
    }

    /// Returns the key as a recipient for the age library.
    pub fn key(&self) -> &dyn age::Recipient {
        match self {
            Self::Age(key) => key,
            Self::PostQuantum(key) => &**key,
            Self::Ssh(key) => key,
        }
    }
}

fn explain_invalid_recipient(text: &str) -> ValidationError {
    let error = ValidationError::new("the recipient is not a supported public key");
    if ["AGE-SECRET-KEY", "AGE-PLUGIN-", "PRIVATE KEY"].iter().any(|marker| text.contains(marker)) {
        error.hint("this is a private key, so replace it; `age-keygen -y FILE` prints a public one")
    } else if let Some(plugin) = find_plugin_name(text) {
        ValidationError::new(format!(
            "the recipient is a key for the age plugin `{plugin}`, and plugins are not supported"
        ))
        .hint("runs are unattended, so use a key in a file; `age-keygen -o FILE` generates one")
    } else if ["age1", "ssh-ed25519 ", "ssh-rsa "].iter().any(|prefix| text.starts_with(prefix)) {
        error.hint("the key is truncated or mistyped, or too short if it is RSA; copy it again")
    } else if ["sk-", "ecdsa-", "ssh-dss "].iter().any(|prefix| text.starts_with(prefix)) {
        error
            .hint("age cannot use this type of SSH key; use an `ssh-ed25519`, `ssh-rsa` or age key")
    } else {
        error.hint("give the key itself, which starts with `age1`, `ssh-ed25519` or `ssh-rsa`")
    }
}

/// Returns `NAME` if `text` has the form `age1NAME1DATA` of a plugin's recipient.
fn find_plugin_name(text: &str) -> Option<&str> {
    let (name, _) = text.strip_prefix("age1")?.rsplit_once('1')?;
    // A longer name is the data of a native key in which `l` was mistyped as `1`.
    ((1..=20).contains(&name.len()) && name != "pq").then_some(name)
}

impl FromStr for Recipient {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let text = text.trim();
        text.parse()
            .map(Self::Age)
            .or_else(|_| text.parse().map(Box::new).map(Self::PostQuantum))
            .or_else(|_| text.parse().map(Self::Ssh))
            .map_err(drop)
    }
}

/// Omits the comment of an SSH key, so that each key has one representation.
impl fmt::Display for Recipient {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Age(key) => key.fmt(formatter),
            Self::PostQuantum(key) => key.fmt(formatter),
            Self::Ssh(key) => key.fmt(formatter),
        }
    }
}

impl Serialize for Recipient {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
