//! Parses and validates the manifest, and resolves it for this machine.
//!
//! Text becomes a [`Config`] in three steps. `yaml` parses it, `schema` validates its structure
//! against the `declared` types, and `resolve` applies this machine's overrides and environment.
//! The last two steps continue after an error, so that one [`ManifestError`] reports all errors.

mod address;
mod author;
mod config;
mod continuity;
mod declaration;
mod declared;
mod diagnostic;
mod environment;
mod exclude;
mod exclude_pattern;
mod filter;
mod include;
mod load;
mod names;
mod paths;
mod pattern;
mod protection;
mod record;
mod remote;
mod repository_pattern;
mod resolve;
mod schema;
mod starter;
mod url;
mod url_secrets;
mod yaml;

pub use address::{Address, HttpAddress, SshAddress};
pub use author::Author;
pub use config::{
    AgentConfig, AgentKind, Config, ConfigContext, Level, MaterializeConfig, ProjectsConfig,
    Schedule, Window,
};
pub use declaration::{Declaration, DirectoryNameRule, FieldPath, Fields, Written};
pub use diagnostic::ManifestError;
pub use environment::Environment;
pub use exclude::{Exclude, ExcludeMatch};
pub use filter::Filter;
pub use include::{Coverage, Include};
pub use paths::resolve_real_path;
pub use pattern::{FilePattern, PatternCaptures};
pub use protection::{Encryption, Recipient, SecretAction, SecretsConfig, TextPattern};
pub use record::{ManifestRecord, ManifestRecords};
pub use remote::{Remote, RemoteId};
pub use repository_pattern::normalize_remote;
pub use schema::build_schema;
pub use starter::{SCHEMA_FILE, render_encryption, render_starter_manifest, validate_remote_url};
pub use url_secrets::is_access_token;
