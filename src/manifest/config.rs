//! The validated and expanded configuration of this machine.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize, Serializer};

use super::{
    Declaration, Encryption, Exclude, Include, ManifestRecords, Remote, SecretAction, SecretsConfig,
};

/// The settings of the manifest, resolved for this machine.
#[derive(Clone, Debug, Serialize)]
pub struct Config {
    /// The name of this machine.
    pub machine: String,
    /// The remotes that history is published to, sorted by name. Those that keep secrets are last.
    pub remotes: Vec<Remote>,
    /// The enabled agents, sorted by name.
    pub agents: Vec<AgentConfig>,
    /// The user-defined tokens. Each path is absolute, normalized, UTF-8 and not `/`.
    pub tokens: BTreeMap<String, PathBuf>,
    /// The settings for finding clones.
    pub projects: ProjectsConfig,
    /// How much of a transcript has its paths mapped.
    pub level: Level,
    /// The projects that are archived but never published.
    pub exclude: Exclude,
    /// The limits on the sessions that are written to this machine.
    pub materialize: MaterializeConfig,
    /// The handling of secrets in transcripts.
    pub secrets: SecretsConfig,
    /// The encryption of the remotes that have no such setting of their own.
    pub encryption: Option<Encryption>,
    /// The local id of each model provider, by its id on other machines.
    pub providers: BTreeMap<String, String>,
    /// The interval and the timeouts of unattended runs.
    pub schedule: Schedule,
    /// A shell command that notifies the user of a failure.
    pub on_failure: Option<String>,
    /// The records of earlier runs, and the overrides that apply.
    #[serde(skip)]
    pub context: ConfigContext,
}

impl Config {
    /// Returns the remotes with those that keep secrets first, because the first copy of a memory
    /// version is the one that is written.
    pub fn list_remotes_for_merge(&self) -> Vec<&Remote> {
        let mut remotes = Vec::from_iter(&self.remotes);
        remotes.sort_by_key(|remote| remote.secret_action != SecretAction::Keep);
        remotes
    }
}

/// The inputs of a [`Config`] that are not in the text of its manifest.
#[derive(Clone, Debug, Default)]
pub struct ConfigContext {
    /// The records as they were when the manifest was loaded.
    pub records: ManifestRecords,
    /// Whether the manifest exists. If not, the defaults apply and nothing is recorded.
    pub has_file: bool,
    /// The lowercase names of the entries in `machines` that apply, wholly or in part.
    pub overrides: Vec<String>,
    /// A message for each entry that no longer matches this machine's name.
    pub notices: Vec<String>,
}

/// The settings for finding this machine's clones.
#[derive(Clone, Debug, Serialize)]
pub struct ProjectsConfig {
    /// The absolute paths of the directories that are searched for clones.
    pub roots: Vec<PathBuf>,
}

/// The interval and the timeouts of unattended runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Schedule {
    /// The time between two runs.
    #[serde(serialize_with = "serialize_duration")]
    pub interval: Duration,
    /// The maximum duration of a run.
    #[serde(serialize_with = "serialize_duration")]
    pub timeout: Duration,
    /// How long runs may fail with retryable errors before `on_failure` is called.
    #[serde(serialize_with = "serialize_duration")]
    pub alert_after: Duration,
}

fn serialize_duration<S: Serializer>(
    duration: &Duration,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serialize_age(&Some(*duration), serializer)
}

/// One directory of one agent's history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct AgentConfig {
    /// The agent's key in the manifest.
    pub name: String,
    /// The program that writes the history.
    pub kind: AgentKind,
    /// The declared directory. If it is `None`, the agent's default directory is used.
    pub root: Option<PathBuf>,
    /// The layout of the history, if `kind` is [`AgentKind::Declared`].
    #[serde(flatten)]
    pub declaration: Option<Declaration>,
}

/// The programs whose history formats are supported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AgentKind {
    /// Any program that the manifest describes.
    Declared,
    /// Claude Code.
    Claude,
    /// Codex.
    Codex,
    /// GitHub Copilot CLI.
    Copilot,
    /// Cursor.
    Cursor,
    /// Gemini CLI.
    Gemini,
    /// OpenCode.
    OpenCode,
    /// Pi.
    Pi,
}

impl AgentKind {
    /// The built-in kinds. Each has an agent of the same name.
    pub const ALL: [Self; 7] = [
        Self::Claude,
        Self::Codex,
        Self::Copilot,
        Self::Cursor,
        Self::Gemini,
        Self::OpenCode,
        Self::Pi,
    ];

    /// Returns the kind whose name in a segment header is `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().chain([Self::Declared]).find(|kind| kind.name() == name)
    }

    /// Returns the name of the kind in the manifest.
    pub fn name(self) -> &'static str {
        match self {
            Self::Declared => "declared",
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Copilot => "copilot",
            Self::Cursor => "cursor",
            Self::Gemini => "gemini",
            Self::OpenCode => "opencode",
            Self::Pi => "pi",
        }
    }
}

/// How much of a transcript has its paths mapped. Each level includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Directory names, and the fields that are required to resume a session.
    Paths,
    /// All structured path fields.
    Fields,
    /// All text.
    #[default]
    Text,
}

/// The limits on what is written to this machine.
#[derive(Clone, Debug, Serialize)]
pub struct MaterializeConfig {
    /// The limits by last activity.
    #[serde(flatten)]
    pub window: Window,
    /// The only projects whose files are created, or `None` for all.
    pub projects: Option<Include>,
}

/// Limits on the sessions that are written to this machine, by last activity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Window {
    /// The maximum time since a session's last activity.
    #[serde(serialize_with = "serialize_age")]
    pub max_age: Option<Duration>,
    /// The maximum number of sessions for each project, counted from the most recent.
    pub max_per_project: Option<usize>,
}

/// Serializes a whole number of days as days, because humantime would format `90d` as months, days,
/// hours and seconds.
fn serialize_age<S: Serializer>(age: &Option<Duration>, serializer: S) -> Result<S::Ok, S::Error> {
    const DAY: u64 = 24 * 60 * 60;
    let format_age = |age: Duration| match age.as_secs() {
        seconds if seconds > 0 && seconds % DAY == 0 => format!("{}d", seconds / DAY),
        _ => humantime::format_duration(age).to_string(),
    };
    age.map(format_age).serialize(serializer)
}
