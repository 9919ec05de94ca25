//! Pi: one file for each session, `sessions/DIRECTORY/TIME_ID.jsonl`.

mod convert;
mod processes;
mod schema;
mod turns;

use std::path::{Path, PathBuf};

use serde_json::Value;

use self::schema::{PiSchema, classify_file};
use super::definition::AgentDefinition;
use super::{
    Agent, AgentSchema, ConversionTarget, DirectoryNaming, Entry, Launch, ProcessLookup, Resume,
    Resumed, content,
};
use crate::canonical::RecordSchema;
use crate::conversation::ConversionInput;
use crate::manifest::Environment;

pub const DEFINITION: AgentDefinition = AgentDefinition {
    create_schema: || Box::new(PiSchema),
    create_agent: |root, env| Box::new(Pi::new(root, env)),
    path_variables: &["PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR"],
};

struct Pi {
    root: PathBuf,
    sessions: PathBuf,
    /// Whether the transcripts are directly in `sessions`, without project directories.
    is_flat: bool,
}

impl Pi {
    fn new(configured_root: Option<&Path>, env: &Environment) -> Self {
        let root = configured_root
            .map(Path::to_owned)
            .or_else(|| env.get_path_variable("PI_CODING_AGENT_DIR"));
        let root = root.unwrap_or_else(|| env.home().join(".pi/agent"));
        let flat_directory = match configured_root {
            Some(_) => None,
            None => env.get_path_variable("PI_CODING_AGENT_SESSION_DIR"),
        };
        Self {
            is_flat: flat_directory.is_some(),
            sessions: flat_directory.unwrap_or_else(|| root.join("sessions")),
            root,
        }
    }
}

impl Agent for Pi {
    fn get_schema(&self) -> &dyn AgentSchema {
        &PiSchema
    }

    fn get_session_directory(&self) -> &Path {
        &self.sessions
    }

    fn get_config_directory(&self) -> &Path {
        &self.root
    }

    fn get_directory_naming(&self) -> DirectoryNaming<'_> {
        if self.is_flat { DirectoryNaming::Fixed("") } else { DirectoryNaming::ByProject }
    }

    fn derive_directory_name(&self, project: &str) -> String {
        PiSchema.derive_directory_prefix(project) + "--"
    }

    fn may_contain_history(&self, directory: &str) -> bool {
        !self.is_flat && !directory.contains('/')
    }

    fn classify_path(&self, path: &str) -> Option<Entry> {
        let (directory, name) = if self.is_flat { ("", path) } else { path.split_once('/')? };
        classify_file(directory, name)
    }

    fn as_process_lookup(&self) -> Option<&dyn ProcessLookup> {
        Some(self)
    }

    fn as_resumable(&self) -> Option<&dyn Resume> {
        Some(self)
    }

    fn as_conversion_target(&self) -> Option<&dyn ConversionTarget> {
        Some(self)
    }
}

impl ProcessLookup for Pi {
    fn is_running_in(&self, directory: &Path) -> bool {
        processes::list_working_directories().iter().any(|path| path.starts_with(directory))
    }
}

impl Resume for Pi {
    /// A session is bound to its directory, so it is forked to resume in another directory.
    fn build_resume_command(&self, session: &Resumed) -> Option<Launch> {
        let flag = if session.directory_override.is_some() { "--fork" } else { "--session" };
        Some(Launch::new(&["pi", flag, session.file.to_str()?], "PI_CODING_AGENT_DIR", &self.root))
    }
}

impl ConversionTarget for Pi {
    fn serialize_session(&self, input: &ConversionInput) -> (String, Vec<Value>) {
        let time = content::format_time(input.time).replace([':', '.'], "-");
        (format!("{time}_{}.jsonl", input.id), convert::build_records(input))
    }
}
