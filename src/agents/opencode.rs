//! OpenCode, which stores all sessions in one database. chronicle syncs a mirror with one
//! `ID.jsonl` for each session, which `opencode export` fills and `opencode import` reads.

mod database;
mod export;
mod ids;
mod import;
mod program;
mod schema;
mod seen;
mod storage;
mod transcript;
mod turns;

use std::any::Any;
use std::path::{Path, PathBuf};

use self::database::Database;
use self::schema::{OpenCodeSchema, classify_path};
use self::storage::Storage;
use self::transcript::Transcript;
use super::definition::AgentDefinition;
use super::mirror::Mirror;
use super::{
    Agent, AgentSchema, DatabaseMirror, DirectoryNaming, Entry, Launch, PendingRegistration,
    Resume, Resumed, SessionLock, SessionRegistry,
};
use crate::digest::compute_digest;
use crate::error::{Error, Result};
use crate::manifest::Environment;

const NAME: &str = "opencode";

pub const DATABASE_VARIABLE: &str = "OPENCODE_DB";

pub const DEFINITION: AgentDefinition = AgentDefinition {
    create_schema: || Box::new(OpenCodeSchema),
    create_agent: |root, env| Box::new(OpenCode::new(root, env)),
    path_variables: &[],
};

struct OpenCode {
    storage: Storage,
    config_directory: PathBuf,
}

impl OpenCode {
    fn new(configured_root: Option<&Path>, env: &Environment) -> Self {
        const DATABASE_FILE: &str = "opencode.db";
        let data_directory = env.get_data_directory().with_file_name(NAME);
        let database = match configured_root {
            Some(root) => root.join(DATABASE_FILE),
            None => {
                data_directory.join(env.get_variable(DATABASE_VARIABLE).unwrap_or(DATABASE_FILE))
            }
        };
        // If two databases shared a mirror, the sessions of each would appear deleted in the other.
        let name = if database == data_directory.join(DATABASE_FILE) {
            NAME.to_owned()
        } else {
            format!("{NAME}-{:016x}", compute_digest([database.as_os_str().as_encoded_bytes()]))
        };
        let mirror = Mirror::new(&env.get_data_directory(), &name);
        let mut manifest_directory = env.get_default_manifest_path();
        manifest_directory.pop();
        Self {
            storage: Storage { database, mirror },
            config_directory: manifest_directory.with_file_name(NAME),
        }
    }
}

impl Agent for OpenCode {
    fn get_schema(&self) -> &dyn AgentSchema {
        &OpenCodeSchema
    }

    fn get_session_directory(&self) -> &Path {
        self.storage.mirror.get_directory()
    }

    fn get_config_directory(&self) -> &Path {
        &self.config_directory
    }

    fn get_directory_naming(&self) -> DirectoryNaming<'_> {
        DirectoryNaming::Fixed("")
    }

    fn may_contain_history(&self, _directory: &str) -> bool {
        false
    }

    fn classify_path(&self, path: &str) -> Option<Entry> {
        classify_path(path)
    }

    fn as_resumable(&self) -> Option<&dyn Resume> {
        Some(self)
    }

    fn as_session_lock(&self) -> Option<&dyn SessionLock> {
        Some(self)
    }

    fn as_database_mirror(&self) -> Option<&dyn DatabaseMirror> {
        Some(self)
    }

    fn as_session_registry(&self) -> Option<&dyn SessionRegistry> {
        Some(self)
    }
}

impl Resume for OpenCode {
    /// A session is bound to the directory that it was imported in.
    fn build_resume_command(&self, session: &Resumed) -> Option<Launch> {
        let command = ["opencode", "--session", session.id];
        session
            .directory_override
            .is_none()
            .then(|| Launch::new(&command, DATABASE_VARIABLE, &self.storage.database))
    }
}

impl SessionLock for OpenCode {
    /// OpenCode has no lock. Fails while the database has unexported turns, which must precede any
    /// new lines in the transcript.
    fn lock_session(&self, entry: &Entry) -> Result<Option<Box<dyn Any>>> {
        if let (Some(id), Some(database)) =
            (&entry.session, Database::open(&self.storage.database)?)
        {
            database.read_messages(id)?.check_mirrored(&Transcript::read_transcript(
                &self.storage.mirror.get_transcript_path(id),
            )?)?;
        }
        Ok(None)
    }
}

impl DatabaseMirror for OpenCode {
    fn list_source_files(&self) -> Vec<PathBuf> {
        database::list_files(&self.storage.database).into()
    }

    fn refresh_mirror(&self) -> Vec<(PathBuf, Error)> {
        export::export_sessions(&self.storage)
            .unwrap_or_else(|error| vec![(self.storage.database.clone(), error)])
    }

    fn list_unrefreshed_files(&self) -> Vec<(PathBuf, Error)> {
        export::list_unexported_files(&self.storage)
            .unwrap_or_else(|error| vec![(self.storage.database.clone(), error)])
    }
}

impl SessionRegistry for OpenCode {
    fn register_sessions(&self, registrations: &[PendingRegistration]) -> Vec<Result<()>> {
        import::import_sessions(&self.storage, registrations)
    }

    fn list_unregistered_paths(&self) -> Vec<String> {
        seen::list_unimported_paths(&self.storage.mirror)
    }
}
