//! One configured agent and its session directory on this machine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::agents::{self, Agent, AgentSchema, DirectoryNaming, Entry, FileKind, SharedLog};
use crate::canonical::{FileLocation, Home, Mapper, Providers, Syntax};
use crate::digest::{ContentHash, compute_digest};
use crate::error::{Error, Result};
use crate::format::{is_extracted_blob, is_group_record};
use crate::manifest::{AgentConfig, AgentKind, Config, Environment, resolve_real_path};
use crate::state::LocalFile;

pub struct AgentInstance {
    /// The agent's name in the manifest.
    pub name: String,
    pub kind: AgentKind,
    pub agent: Box<dyn Agent>,
    /// The instance's key in the state database. It includes the session directory, so an agent
    /// with a new directory starts with empty state.
    pub key: String,
    /// The session directory, with symlinks resolved.
    pub real_session_directory: PathBuf,
    /// Maps the ids of other machines' model providers to the local ids.
    pub providers: BTreeMap<String, String>,
}

impl AgentInstance {
    /// Returns one instance for each session directory of the enabled agents.
    pub fn list_enabled(config: &Config, env: &Environment) -> Vec<Self> {
        let (declared, built_in): (Vec<_>, Vec<_>) =
            config.agents.iter().partition(|agent| agent.root.is_some());
        let home = Home::new(env.home());
        let mut instances: Vec<Self> = Vec::new();
        // An environment variable may point a built-in agent at a declared agent's directory. Only
        // the declared agent is kept then.
        for agent in declared.into_iter().chain(built_in) {
            let instance = Self::with_home(agent, env, &home);
            if instances
                .iter()
                .all(|other| other.real_session_directory != instance.real_session_directory)
            {
                instances.push(Self { providers: config.providers.clone(), ..instance });
            }
        }
        instances
    }

    pub fn new(config: &AgentConfig, env: &Environment) -> Self {
        Self::with_home(config, env, &Home::new(env.home()))
    }

    fn with_home(config: &AgentConfig, env: &Environment, home: &Home) -> Self {
        let agent = agents::create_agent(config, env);
        let key =
            format!("{} {}", config.name, home.abbreviate_path(agent.get_session_directory()));
        Self {
            name: config.name.clone(),
            kind: config.kind,
            key,
            real_session_directory: resolve_real_path(agent.get_session_directory()),
            providers: BTreeMap::new(),
            agent,
        }
    }

    /// Returns the schema of the agent's records and file names.
    pub fn get_schema(&self) -> &dyn AgentSchema {
        self.agent.get_schema()
    }

    /// Returns the project whose sessions are in `directory`, if the agent can look it up.
    pub fn find_recorded_project(&self, directory: &str) -> Option<PathBuf> {
        self.agent.as_project_lookup()?.find_recorded_project(directory)
    }

    /// Returns the database files that the agent's mirror is exported from, if it has a mirror.
    pub fn list_source_files(&self) -> Vec<PathBuf> {
        self.agent.as_database_mirror().map(|mirror| mirror.list_source_files()).unwrap_or_default()
    }

    fn list_shared_logs(&self) -> Vec<SharedLog> {
        self.agent.as_shared_logs().map(|logs| logs.list_shared_logs()).unwrap_or_default()
    }

    /// Returns a digest of the agent's name and directory.
    pub fn derive_id(&self) -> ContentHash {
        Self::hash_key(&self.key)
    }

    /// Returns the id of the instance with this `key`.
    pub fn hash_key(key: &str) -> ContentHash {
        ContentHash(compute_digest([key.as_bytes()]))
    }

    /// Returns the absolute path for `path`, which is relative to the session directory or names a
    /// shared log.
    pub fn get_full_path(&self, path: &str) -> PathBuf {
        self.find_shared_log(path).map_or_else(
            || self.agent.get_session_directory().join(path),
            |shared_log| shared_log.path,
        )
    }

    /// Returns the paths of the agent's shared logs. A shared log can be outside the session
    /// directory, so its path is `@` followed by its name.
    pub fn list_shared_log_paths(&self) -> impl Iterator<Item = String> {
        self.list_shared_logs().into_iter().map(|shared_log| format!("@{}", shared_log.name))
    }

    fn find_shared_log(&self, path: &str) -> Option<SharedLog> {
        let name = path.strip_prefix('@')?;
        self.list_shared_logs().into_iter().find(|shared_log| shared_log.name == name)
    }

    fn classify_path(&self, path: &str) -> Option<Entry> {
        if self.find_shared_log(path).is_none() {
            return self.agent.classify_path(path);
        }
        Some(Entry {
            directory: String::new(),
            session: None,
            file: path.to_owned(),
            file_kind: FileKind::SharedLog,
            is_compressed: false,
        })
    }

    /// Returns the kind of the stream file `file`, or `None` if this agent has no such file.
    pub fn get_file_kind(&self, file: &str) -> Option<FileKind> {
        if is_extracted_blob(file) || is_group_record(file) {
            None
        } else if self.find_shared_log(file).is_some() {
            Some(FileKind::SharedLog)
        } else {
            self.get_schema().get_file_kind(file)
        }
    }

    /// Returns the entry for the file at `path`. It may read the file to get the session id.
    pub fn identify_file(&self, path: &str) -> Option<Entry> {
        let entry = self.classify_path(path)?;
        Some(Entry {
            session: self
                .get_schema()
                .read_session_id(&entry, &self.get_full_path(path))
                .or(entry.session.clone()),
            ..entry
        })
    }

    /// Returns the entry for the discovered `file`, without reading it.
    pub fn get_entry(&self, file: &LocalFile) -> Option<Entry> {
        Some(Entry { session: file.session.clone(), ..self.classify_path(&file.path)? })
    }

    /// Returns whether a file or directory with this `name` is ignored.
    pub fn is_hidden(&self, name: &str) -> bool {
        matches!(name, "" | "." | "..") || name.starts_with('.') && !self.agent.allows_hidden(name)
    }

    /// Returns the entry for an incoming file. `directory`, `session` and `file` come from a remote
    /// and are untrusted, so this fails unless they name a session file inside the session
    /// directory.
    pub fn validate_incoming_path(
        &self,
        directory: &str,
        session: Option<&str>,
        file: &str,
    ) -> Result<Entry> {
        let path = Entry::format_path(directory, session, file);
        let create_error = || Error::failed("the path is not one of the agent's session files");
        if path.split('/').any(|name| self.is_hidden(name)) {
            return Err(create_error());
        }
        let real_path = resolve_real_path(&self.real_session_directory.join(&path));
        let Some(relative_path) =
            real_path.strip_prefix(&self.real_session_directory).ok().and_then(Path::to_str)
        else {
            return Err(Self::create_outside_link_error());
        };
        let entry = self.agent.classify_path(relative_path).ok_or_else(create_error)?;
        if entry.file != file || entry.is_compressed || entry.session.is_some() != session.is_some()
        {
            return Err(create_error());
        }
        let entry = Entry { session: session.map(str::to_owned), ..entry };
        if entry.get_path() != relative_path || session.is_some_and(|id| id.contains('/')) {
            return Err(create_error());
        }
        Ok(entry)
    }

    pub fn create_outside_link_error() -> Error {
        Error::failed("a symlink points outside the agent's session directory")
            .hint("replace the symlink with the file or directory that it points to")
    }

    /// Returns whether the agent stores the sessions of `project` in `directory`.
    pub fn is_project_directory(&self, project: &Path, directory: &str) -> bool {
        let has_derived_name = |project: &Path| {
            self.agent.derive_directory_name(&project.to_string_lossy()) == directory
        };
        match self.agent.get_directory_naming() {
            DirectoryNaming::ByProject => {
                has_derived_name(project)
                    || has_derived_name(&resolve_real_path(project))
                    || self
                        .find_recorded_project(directory)
                        .is_some_and(|recorded| recorded == project)
            }
            DirectoryNaming::Fixed(fixed) => fixed == directory,
            DirectoryNaming::Carried => false,
        }
    }

    /// Returns the name of the directory in which the agent looks for the sessions of `project`.
    pub fn derive_directory_name(&self, project: &Path) -> String {
        if let Some(fixed_name) = self.agent.get_directory_naming().as_fixed() {
            return fixed_name.to_owned();
        }
        self.agent.derive_directory_name(&resolve_real_path(project).to_string_lossy())
    }

    pub fn create_mapper<'a>(&'a self, home: &Home, entry: &'a Entry) -> Mapper<'a> {
        let location = FileLocation {
            sessions: self.agent.get_session_directory(),
            directory: &entry.directory,
            session: entry.session.as_deref(),
        };
        let mapper = Mapper::new(home, self.get_schema(), &location, entry.get_syntax());
        if self.providers.is_empty() {
            mapper
        } else {
            mapper.with_providers(Providers::Mapped(&self.providers))
        }
    }

    /// Returns the mapper for a directory name with a leading slash.
    pub fn create_directory_name_mapper(&self, home: &Home) -> Mapper<'_> {
        let location = FileLocation {
            sessions: self.agent.get_session_directory(),
            directory: "",
            session: None,
        };
        Mapper::new(home, self.get_schema(), &location, Syntax::Text)
    }
}
