//! Codex: `sessions/YYYY/MM/DD/rollout-TIME-ID.jsonl`, which may be compressed or archived.

mod agent_names;
mod app_server;
mod convert;
mod database;
mod lock;
mod registry;
mod schema;
mod turns;

use std::any::Any;
use std::path::{Path, PathBuf};

use serde_json::Value;

use self::schema::{CodexSchema, THREAD_NAMES_FILE, classify_path, may_contain_history};
use super::definition::AgentDefinition;
use super::{
    Agent, AgentSchema, ConversionTarget, DirectoryNaming, Entry, Launch, PendingRegistration,
    ProviderCopy, Resume, Resumed, SessionLock, SessionRegistry, SharedLog, SharedLogs,
};
use crate::canonical::Record;
use crate::conversation::ConversionInput;
use crate::error::Result;
use crate::manifest::Environment;

pub const DEFINITION: AgentDefinition = AgentDefinition {
    create_schema: || Box::new(CodexSchema),
    create_agent: |root, env| Box::new(Codex::new(root, env)),
    path_variables: &["CODEX_HOME", "CODEX_SQLITE_HOME"],
};

struct Codex {
    root: PathBuf,
    /// The directory that contains Codex's SQLite databases.
    database_directory: PathBuf,
}

impl Codex {
    fn new(configured_root: Option<&Path>, env: &Environment) -> Self {
        let root =
            configured_root.map(Path::to_owned).or_else(|| env.get_path_variable("CODEX_HOME"));
        let root = root.unwrap_or_else(|| env.home().join(".codex"));
        Self {
            database_directory: env
                .get_path_variable("CODEX_SQLITE_HOME")
                .unwrap_or_else(|| root.clone()),
            root,
        }
    }
}

impl Agent for Codex {
    fn get_schema(&self) -> &dyn AgentSchema {
        &CodexSchema
    }

    fn get_session_directory(&self) -> &Path {
        &self.root
    }

    fn get_config_directory(&self) -> &Path {
        &self.root
    }

    fn get_directory_naming(&self) -> DirectoryNaming<'_> {
        DirectoryNaming::Carried
    }

    fn may_contain_history(&self, directory: &str) -> bool {
        may_contain_history(directory)
    }

    fn classify_path(&self, path: &str) -> Option<Entry> {
        classify_path(path)
    }

    fn as_resumable(&self) -> Option<&dyn Resume> {
        Some(self)
    }

    fn as_conversion_target(&self) -> Option<&dyn ConversionTarget> {
        Some(self)
    }

    fn as_provider_copy(&self) -> Option<&dyn ProviderCopy> {
        Some(self)
    }

    fn as_shared_logs(&self) -> Option<&dyn SharedLogs> {
        Some(self)
    }

    fn as_session_lock(&self) -> Option<&dyn SessionLock> {
        Some(self)
    }

    fn as_session_registry(&self) -> Option<&dyn SessionRegistry> {
        Some(self)
    }
}

impl Resume for Codex {
    fn build_resume_command(&self, session: &Resumed) -> Option<Launch> {
        let mut command = vec!["codex", "resume", session.id];
        if let Some(directory) = session.directory_override {
            command.extend(["--cd", directory.to_str()?]);
        }
        Some(Launch::new(&command, "CODEX_HOME", &self.root))
    }
}

impl ConversionTarget for Codex {
    fn serialize_session(&self, input: &ConversionInput) -> (String, Vec<Value>) {
        let path_prefix = input.time.strftime("sessions/%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S");
        let records = convert::build_records(input, &convert::get_default_provider(&self.root));
        (format!("{path_prefix}-{}.jsonl", input.id), records)
    }
}

impl ProviderCopy for Codex {
    fn create_copy_entry(&self, entry: &Entry, first_record: &Record, id: &str) -> Option<Entry> {
        // The parent thread would treat a copy of its subagent as an additional subagent.
        if first_record.get_field_at(&["payload", "parent_thread_id"]).is_some() {
            return None;
        }
        let (prefix, _) = entry.file.split_once("{id}")?;
        // The copy is neither archived nor reverted, even if the original is.
        let day = prefix.get("rollout-".len().."rollout-2027-01-02".len());
        let directory = day.map(|day| format!("/{}", day.replace('-', "/"))).unwrap_or_default();
        self.classify_path(&format!("sessions{directory}/{prefix}{id}.jsonl"))
    }
}

impl SharedLogs for Codex {
    fn list_shared_logs(&self) -> Vec<SharedLog> {
        ["history.jsonl", THREAD_NAMES_FILE]
            .map(|name| SharedLog { name, path: self.root.join(name) })
            .into()
    }
}

impl SessionLock for Codex {
    fn lock_session(&self, entry: &Entry) -> Result<Option<Box<dyn Any>>> {
        lock::lock_thread(&self.root, entry)
    }
}

impl SessionRegistry for Codex {
    fn register_sessions(&self, registrations: &[PendingRegistration]) -> Vec<Result<()>> {
        registry::register_threads(&self.root, &self.database_directory, registrations)
    }

    fn unregister_session(&self, entry: &Entry) -> Result<()> {
        database::remove_thread(&self.database_directory, entry)
    }
}
