//! Claude Code: `projects/DIRECTORY/ID.jsonl`, its sidecars in `ID/`, and the project's `memory/`.

mod convert;
mod processes;
mod schema;
mod turns;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use self::schema::{ClaudeSchema, classify_path};
use super::definition::AgentDefinition;
use super::{
    Agent, AgentSchema, ConversionTarget, DirectoryNaming, Entry, Launch, OpenSessions, Resume,
    Resumed, SharedLog, SharedLogs,
};
use crate::canonical::RecordSchema;
use crate::conversation::ConversionInput;
use crate::manifest::Environment;

/// A longer directory name is truncated to this length, and a hash is appended.
const MAX_DIRECTORY_NAME_LENGTH: usize = 200;

pub const DIRECTORY_NAME_VARIABLE: &str = "CLAUDE_CODE_PROJECT_DIR_NAME";

pub const DEFINITION: AgentDefinition = AgentDefinition {
    create_schema: || Box::new(ClaudeSchema),
    create_agent: |root, env| Box::new(Claude::new(root, env)),
    path_variables: &["CLAUDE_CONFIG_DIR"],
};

struct Claude {
    root: PathBuf,
    projects: PathBuf,
    fixed_directory: Option<String>,
}

impl Claude {
    fn new(configured_root: Option<&Path>, env: &Environment) -> Self {
        let variable_root = env.get_path_variable("CLAUDE_CONFIG_DIR");
        let root = configured_root
            .or(variable_root.as_deref())
            .map_or(env.home().join(".claude"), Path::to_owned);
        // The variable applies only to the directory that `CLAUDE_CONFIG_DIR` selects.
        let fixed_directory = if variable_root.as_ref() == Some(&root) {
            env.get_variable(DIRECTORY_NAME_VARIABLE).map(str::to_owned)
        } else {
            None
        };
        Self { fixed_directory, projects: root.join("projects"), root }
    }
}

impl Agent for Claude {
    fn get_schema(&self) -> &dyn AgentSchema {
        &ClaudeSchema
    }

    fn get_session_directory(&self) -> &Path {
        &self.projects
    }

    fn get_directory_naming(&self) -> DirectoryNaming<'_> {
        self.fixed_directory.as_deref().map_or(DirectoryNaming::ByProject, DirectoryNaming::Fixed)
    }

    fn derive_directory_name(&self, project: &str) -> String {
        let name = ClaudeSchema.derive_directory_prefix(project);
        if name.len() <= MAX_DIRECTORY_NAME_LENGTH {
            return name;
        }
        let update_hash = |hash: i32, unit: u16| hash.wrapping_mul(31).wrapping_add(unit.into());
        let hash = project.encode_utf16().fold(0, update_hash).unsigned_abs();
        let digits = std::iter::successors(Some(hash), |rest| (*rest >= 36).then_some(rest / 36));
        let digits: Vec<char> = digits.filter_map(|rest| char::from_digit(rest % 36, 36)).collect();
        format!(
            "{}-{}",
            &name[..MAX_DIRECTORY_NAME_LENGTH],
            digits.iter().rev().collect::<String>()
        )
    }

    fn may_contain_history(&self, directory: &str) -> bool {
        let mut parts = directory.split('/').skip(1);
        matches!(
            (parts.next(), parts.next()),
            (_, None | Some("subagents" | "tool-results")) | (Some("memory"), _)
        )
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

    fn as_shared_logs(&self) -> Option<&dyn SharedLogs> {
        Some(self)
    }

    fn as_open_sessions(&self) -> Option<&dyn OpenSessions> {
        Some(self)
    }
}

impl Resume for Claude {
    /// Claude Code finds a session by its id from any directory.
    fn build_resume_command(&self, session: &Resumed) -> Option<Launch> {
        Some(Launch::new(&["claude", "--resume", session.id], "CLAUDE_CONFIG_DIR", &self.root))
    }
}

impl ConversionTarget for Claude {
    fn serialize_session(&self, input: &ConversionInput) -> (String, Vec<Value>) {
        (format!("{}.jsonl", input.id), convert::build_records(input))
    }
}

impl SharedLogs for Claude {
    fn list_shared_logs(&self) -> Vec<SharedLog> {
        vec![SharedLog { name: "history.jsonl", path: self.root.join("history.jsonl") }]
    }
}

impl OpenSessions for Claude {
    fn list_open_sessions(&self) -> HashSet<String> {
        processes::list_open_sessions(&self.root.join("sessions"))
    }
}
