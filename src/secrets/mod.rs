//! Finds secrets such as API keys and replaces them with redaction markers.
//!
//! Rules are matched against the decoded text. Each match is then mapped to a byte range of the
//! file, so that all other bytes are preserved and each record stays valid.

mod detector;
mod edit;
mod layout;
mod originals;
mod record;
mod scanner;
mod segment_scan;
mod title;

pub use self::detector::{KnownSecrets, RULES_VERSION, RuleMatches, SecretValue, list_examples};
pub use self::originals::Originals;
pub use self::scanner::{Redacted, Scanner, SecretMatch};
