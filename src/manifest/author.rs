//! The author of the commits that a remote gets.

use std::fmt;

use serde::{Serialize, Serializer};

use super::diagnostic::ValidationError;

/// A name and an email address, as git records them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Author {
    /// The name, which is not empty.
    pub name: String,
    /// The email address, without angle brackets.
    pub email: String,
}

impl Author {
    /// Parses `Name <email>`.
    pub(super) fn parse(text: &str) -> Result<Self, ValidationError> {
        let is_valid = |part: &str| {
            !part.is_empty() && !part.contains(['<', '>']) && !part.contains(char::is_control)
        };
        let parts = text.trim().strip_suffix('>').and_then(|text| text.split_once('<'));
        match parts.map(|(name, email)| (name.trim(), email.trim())) {
            Some((name, email)) if is_valid(name) && is_valid(email) => {
                Ok(Self { name: name.to_owned(), email: email.to_owned() })
            }
            _ => Err(ValidationError::new("the author is not a name and an email address")
                .hint("write it like `Alice <alice@example.com>`")),
        }
    }
}

/// The default identifies neither the user nor the machine.
impl Default for Author {
    fn default() -> Self {
        Self { name: "chronicle".to_owned(), email: "chronicle@localhost".to_owned() }
    }
}

impl fmt::Display for Author {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} <{}>", self.name, self.email)
    }
}

impl Serialize for Author {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
