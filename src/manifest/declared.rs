//! The manifest as the user wrote it.
//!
//! The JSON Schema is generated from these types, so editors display their doc comments. Every key
//! is an `Option`, because an empty section is parsed as null and an override contains only the
//! keys that it changes.

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

use super::{AgentKind, Level, SecretAction, Written};

/// Says which agents' history chronicle syncs, and where to. Every key is optional.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "chronicle manifest")]
pub struct Manifest {
    /// The version of the manifest's format: 1.
    #[serde(default, deserialize_with = "deserialize_integer")]
    pub version: Option<u32>,
    /// This machine's name. Default: the short host name.
    pub machine: Option<String>,
    #[serde(flatten)]
    pub settings: Settings,
    /// Overrides by machine name, in any case, so that one file serves every machine.
    pub machines: Option<BTreeMap<String, Option<Settings>>>,
}

/// The settings for one machine. They replace the shared ones key by key.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The git repositories to sync through, by name. With none, history is archived locally.
    pub remotes: Option<BTreeMap<String, Option<Remote>>>,
    /// The agents to sync, by name. The built-in ones are on unless turned off.
    pub agents: Option<BTreeMap<String, Option<Agent>>>,
    /// Directories that differ between machines, by name, such as `PROJECTS: ~/code`. The home
    /// directory is built in.
    pub tokens: Option<BTreeMap<String, String>>,
    /// Where chronicle looks for this machine's clones.
    pub projects: Option<Projects>,
    /// How paths inside sessions are mapped between machines.
    pub canonicalization: Option<Canonicalization>,
    /// Gitignore patterns over project paths, and repositories such as `github.com/acme/**`. What
    /// they match is archived but never published. A machine's override only adds to them.
    pub exclude: Option<Vec<String>>,
    /// Which sessions are written to this machine. Default: all of them.
    pub materialize: Option<Materialize>,
    /// What happens to API keys, passwords and the like on their way to a remote.
    pub secrets: Option<Secrets>,
    /// Encrypts everything that is published, with age. A remote may have its own setting.
    pub encryption: Option<Encryption>,
    /// For Codex, the id that another machine's model provider has here, as in `azure: work`.
    pub providers: Option<BTreeMap<String, String>>,
    /// When unattended runs happen, and how long they may take.
    pub schedule: Option<Schedule>,
    /// A shell command to run when somebody has to act, such as a desktop notification. It gets the
    /// message in `$CHRONICLE_FAILURE`.
    pub on_failure: Option<String>,
}

/// A git repository to sync through.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Remote {
    /// An SSH address, an HTTPS URL or an absolute path. Each remote needs one.
    pub url: Option<String>,
    /// The branch that holds the history.
    pub branch: Option<String>,
    /// A shell command to run in place of `ssh`, such as `ssh -i ~/.ssh/chronicle`.
    pub ssh_command: Option<String>,
    /// A file that holds the token for an HTTPS URL. Default: ask git's credential helper.
    pub token_file: Option<String>,
    /// Whether unencrypted history may be sent although anyone can read the repository. Default:
    /// false.
    pub public: Option<bool>,
    /// The author of the commits, as a name and an email address in angle brackets. Default: an
    /// author that does not identify you.
    pub author: Option<String>,
    /// Whether to sign the commits, with the key that git's configuration names. Default: false.
    pub sign: Option<bool>,
    /// The only projects that this remote gets: paths, and repositories such as
    /// `github.com/acme/**`. A machine's override only narrows them. Default: all projects.
    pub include: Option<Vec<String>>,
    /// The projects that this remote does not get: paths, and repositories such as
    /// `github.com/acme/**`. A machine's override only adds to them.
    pub exclude: Option<Vec<String>>,
    /// Replaces the top-level `encryption` for this remote. `false` turns encryption off, and `true`
    /// requires the top-level setting.
    #[serde(default)]
    #[schemars(schema_with = "build_remote_encryption_schema")]
    pub encryption: Option<RemoteEncryption>,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum RemoteEncryption {
    Enabled(bool),
    Own(Encryption),
}

/// One directory of one agent's history.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    /// Whether to sync it. Default: true.
    pub enabled: Option<bool>,
    /// The built-in program that writes it. Needed unless the name is a built-in one, or `files`
    /// declares the agent.
    #[serde(default)]
    #[schemars(schema_with = "build_kind_schema")]
    pub kind: Option<AgentKind>,
    /// The agent's directory, such as `~/.claude-work`. Needed unless the name is a built-in one.
    pub root: Option<String>,
    /// Declares an agent that is not built in: the patterns of its files below `root`, with `*`,
    /// `?`, `**`, `{id}`, and `{folder}` or `{project}` as the first directory.
    pub files: Option<Vec<String>>,
    /// Whether those are `appended` to, a line at a time, or written `whole`. Default: `whole` for
    /// `.json` files.
    #[serde(default)]
    #[schemars(schema_with = "build_written_schema")]
    pub written: Option<Written>,
    /// How `{folder}` is named after a project's path.
    #[serde(rename = "folders")]
    pub directories: Option<DirectoryNaming>,
    /// Where a record keeps what, as dotted paths such as `decisions[].question`.
    pub fields: Option<Fields>,
    /// The value of `fields.role` for what the user typed. Default: `user`.
    pub user_role: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DirectoryNaming {
    /// What stands in the place of the path's first `/`. Default: nothing.
    pub prefix: Option<String>,
    /// The characters that are replaced besides `/`, such as `:.`.
    pub replace: Option<String>,
    /// What replaces each. Default: `-`.
    pub with: Option<String>,
    /// What follows the path. Default: nothing.
    pub suffix: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fields {
    /// The session's id.
    pub session: Option<String>,
    /// The project's absolute path.
    pub project: Option<String>,
    /// The session's name. Default: the first text that the user typed.
    pub title: Option<String>,
    /// The record's own id.
    pub id: Option<String>,
    /// Who speaks.
    pub role: Option<String>,
    /// When: RFC 3339, or seconds or milliseconds since 1970.
    pub time: Option<String>,
    /// What is said.
    pub text: Option<Vec<String>>,
    /// Those that hold paths, and are mapped at the level `fields` too.
    pub paths: Option<Vec<String>>,
    /// Those whose paths are not mapped, with all that is in them. A secret is still redacted.
    pub untouched: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Projects {
    /// Directories that contain clones, such as `~/src`. A machine's override adds to them.
    pub roots: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Canonicalization {
    /// `paths` (or 1) maps what resuming needs, `fields` (or 2) adds structured path fields, and
    /// `text` (or 3) adds all text. Default: `text`.
    #[serde(default, deserialize_with = "deserialize_level")]
    #[schemars(schema_with = "build_level_schema")]
    pub level: Option<Level>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Materialize {
    /// Only sessions that were active within this time, such as `90d` or `6months`.
    #[schemars(example = &"90d")]
    pub max_age: Option<String>,
    /// Only this many of each project's latest sessions.
    #[serde(default, deserialize_with = "deserialize_integer")]
    pub max_per_project: Option<u32>,
    /// Only the sessions, memory and prompts of these projects: paths, and repositories such as
    /// `github.com/acme/**`.
    pub projects: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Secrets {
    /// `redact` puts a marker in a secret's place, `block` holds its session back, and `keep` sends
    /// it. Default: `keep` for an encrypted remote, and `redact` for any other.
    #[serde(default)]
    #[schemars(schema_with = "build_action_schema")]
    pub action: Option<SecretAction>,
    /// Regular expressions for further secrets. A machine's override adds to them.
    pub patterns: Option<Vec<String>>,
    /// Regular expressions for findings that are no secrets. A machine's override adds to them.
    pub allow: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Encryption {
    /// The age or SSH public keys that can read the remotes.
    pub recipients: Option<Vec<String>>,
    /// The file with this machine's private key, which has no passphrase. Default:
    /// `~/.ssh/id_ed25519`.
    pub identity: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    /// The time from one run to the next, for the timer and for `watch`. Default: `5m`.
    pub interval: Option<String>,
    /// A run's deadline, after which it finishes the batch in hand and stops. Default: `20m`.
    pub timeout: Option<String>,
    /// How long a remote may stay out of reach before `on_failure` is called. Default: `1d`.
    pub alert_after: Option<String>,
}

fn build_action_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "enum": [SecretAction::Redact, SecretAction::Block, SecretAction::Keep, null] })
}

/// Lists the types in one schema, because an error in an `anyOf` would not name the invalid key.
fn build_remote_encryption_schema(generator: &mut SchemaGenerator) -> Schema {
    let mut schema = Encryption::json_schema(generator);
    schema.insert("type".to_owned(), serde_json::json!(["object", "boolean", "null"]));
    schema
}

fn build_written_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "enum": [Written::Appended, Written::Whole, null] })
}

fn build_kind_schema(_: &mut SchemaGenerator) -> Schema {
    let kinds: Vec<_> = AgentKind::ALL.map(Some).into_iter().chain([None]).collect();
    json_schema!({ "enum": kinds })
}

fn build_level_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "enum": [Level::Paths, Level::Fields, Level::Text, 1, 2, 3, null] })
}

/// Deserializes an integer. JSON Schema accepts `1.0` as an integer, but serde does not.
fn deserialize_integer<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<u32>, D::Error> {
    Ok(Option::<f64>::deserialize(deserializer)?.map(|number| number as u32))
}

fn deserialize_level<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Level>, D::Error> {
    let value = Value::deserialize(deserializer)?;
    match value.as_f64() {
        Some(1.0) => Ok(Some(Level::Paths)),
        Some(2.0) => Ok(Some(Level::Fields)),
        Some(3.0) => Ok(Some(Level::Text)),
        _ => serde_json::from_value(value).map_err(de::Error::custom),
    }
}
