//! Gemini CLI: `tmp/DIRECTORY/chats/session-TIME-ID.jsonl`, a log of operations, and subagents in
//! `chats/ID/`.

mod registry;
mod schema;
mod turns;

use std::path::{Path, PathBuf};

use self::registry::Registry;
use self::schema::{GeminiSchema, classify_path};
use super::definition::AgentDefinition;
use super::{
    Agent, AgentSchema, DirectoryNaming, DirectoryRegistry, Entry, Launch, ProjectLookup, Resume,
    Resumed,
};
use crate::error::Result;
use crate::manifest::Environment;

pub const DEFINITION: AgentDefinition = AgentDefinition {
    create_schema: || Box::new(GeminiSchema),
    create_agent: |root, env| Box::new(Gemini::new(root, env)),
    path_variables: &["GEMINI_CLI_HOME"],
};

struct Gemini {
    registry: Registry,
}

impl Gemini {
    fn new(configured_root: Option<&Path>, env: &Environment) -> Self {
        let home =
            env.get_path_variable("GEMINI_CLI_HOME").unwrap_or_else(|| env.home().to_owned());
        Self {
            registry: Registry::new(&configured_root.map_or(home.join(".gemini"), Path::to_owned)),
        }
    }
}

impl Agent for Gemini {
    fn get_schema(&self) -> &dyn AgentSchema {
        &GeminiSchema
    }

    fn get_session_directory(&self) -> &Path {
        self.registry.directories()
    }

    fn get_directory_naming(&self) -> DirectoryNaming<'_> {
        DirectoryNaming::ByProject
    }

    fn derive_directory_name(&self, project: &str) -> String {
        self.registry.get_directory_name(project)
    }

    fn may_contain_history(&self, directory: &str) -> bool {
        let mut parts = directory.split('/').skip(1);
        matches!((parts.next(), parts.nth(1)), (None | Some("chats"), None))
    }

    fn classify_path(&self, path: &str) -> Option<Entry> {
        classify_path(path)
    }

    fn as_resumable(&self) -> Option<&dyn Resume> {
        Some(self)
    }

    fn as_project_lookup(&self) -> Option<&dyn ProjectLookup> {
        Some(self)
    }

    fn as_directory_registry(&self) -> Option<&dyn DirectoryRegistry> {
        Some(self)
    }
}

impl Resume for Gemini {
    /// Gemini CLI finds only the sessions of its working directory.
    fn build_resume_command(&self, session: &Resumed) -> Option<Launch> {
        if session.directory_override.is_some() {
            return None;
        }
        let home = self.get_config_directory().parent()?;
        Some(Launch::new(&["gemini", "--resume", session.id], "GEMINI_CLI_HOME", home))
    }
}

impl ProjectLookup for Gemini {
    fn find_recorded_project(&self, directory: &str) -> Option<PathBuf> {
        self.registry.find_project(directory)
    }
}

impl DirectoryRegistry for Gemini {
    fn register_directory(&self, directory: &str, project: &Path) -> Result<()> {
        self.registry.write_marker(directory, project)
    }
}
