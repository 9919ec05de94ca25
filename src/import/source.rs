//! Detects the kind of an import source, and lists the source's history files.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::layout::Layout;
use super::{geekmuse, outline};
use crate::agents::{Entry, FileKind};
use crate::error::{Context, Error, Result};
use crate::manifest::{AgentConfig, Config, Environment};
use crate::outcome::{FileDiagnostic, Outcome};
use crate::workspace::AgentInstance;

/// The kind of an import source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SourceKind {
    /// The agents' own files.
    Backup,
    /// A repository of geekmuse/chronicle.
    Repository,
    /// A file from `export --format bundle`.
    Bundle,
    /// The main file of one session.
    Transcript,
}

pub struct Source {
    pub kind: SourceKind,
    pub directories: Vec<SourceDirectory>,
}

/// One agent's session directory in the source.
pub struct SourceDirectory {
    /// The agent instance that receives the files, configured for this home but without this
    /// machine's environment variables.
    pub instance: AgentInstance,
    pub config: AgentConfig,
    pub dir: PathBuf,
    /// The path of `dir` in messages. The paths differ for a bare repository, which is read from a
    /// copy.
    pub display_path: PathBuf,
    pub entries: Vec<Entry>,
    problems: Vec<FileDiagnostic>,
}

impl Source {
    pub fn find_source(
        config: &Config,
        env: &Environment,
        path: &Path,
        scratch: &Path,
        outcome: &mut Outcome,
    ) -> Result<Self> {
        let hint = "name a bundle, a transcript, a backup of a home, of an agent's directory or of its directory of sessions, \
                    or a repository of geekmuse/chronicle";
        let create_error = |cause: &dyn std::fmt::Display| {
            Error::usage(format!("cannot import {}: {cause}", path.display())).hint(hint)
        };
        fs::read_dir(path).map_err(|cause| create_error(&cause))?;
        path.to_str().ok_or_else(|| create_error(&"the path is not UTF-8"))?;

        let copy = scratch.join("repository");
        let is_bare = geekmuse::extract_repository(path, &copy, outcome)
            .context(|| format!("cannot read the repository {}", path.display()))?;
        let base = if is_bare { &copy } else { path };
        let home_only_env = create_environment(env.home())?;
        let mut agents: Vec<_> = config.agents.iter().collect();
        // If several agents have one kind and the path identifies none of them, the built-in agent
        // is used.
        agents.sort_by_key(|agent| agent.name != agent.kind.name());

        let mut directories = select_first_per_kind(agents.iter().filter_map(|agent| {
            let subdirectory = Layout::for_agent_kind(agent.kind)?.directory;
            let directory =
                SourceDirectory::scan_directory(agent, &home_only_env, base.join(subdirectory));
            Some(SourceDirectory { display_path: path.join(subdirectory), ..directory })
        }));
        let entries = directories.iter().flat_map(|directory| &directory.entries);
        let is_repository =
            !directories.is_empty() && (is_bare || geekmuse::is_checkout(path, entries));
        let kind = if is_repository { SourceKind::Repository } else { SourceKind::Backup };
        if directories.is_empty() && !is_bare {
            directories = find_backup_directories(&agents, &home_only_env, path);
        }
        if directories.is_empty() {
            return Err(create_error(
                &"the directory holds no history of an agent that the manifest enables",
            ));
        }
        outcome
            .skipped
            .extend(directories.iter_mut().flat_map(|directory| directory.problems.drain(..)));
        Ok(Self { kind, directories })
    }
}

fn find_backup_directories(
    agents: &[&AgentConfig],
    env: &Environment,
    path: &Path,
) -> Vec<SourceDirectory> {
    let get_relative_session_path = |agent: &AgentConfig| {
        let sessions = AgentInstance::new(agent, env).agent.get_session_directory().to_owned();
        sessions
            .strip_prefix(env.home())
            .unwrap_or(&sessions)
            .iter()
            .filter(|name| *name != "/")
            .collect::<PathBuf>()
    };
    let in_home = agents.iter().map(|agent| {
        SourceDirectory::scan_directory(agent, env, path.join(get_relative_session_path(agent)))
    });
    let in_home: Vec<_> = in_home.filter(SourceDirectory::has_files).collect();
    if !in_home.is_empty() {
        return in_home;
    }
    // Otherwise `path` is a directory between a home and a session directory, and may have been
    // renamed.
    let mut candidates = Vec::new();
    for agent in agents {
        let relative_path = get_relative_session_path(agent);
        for skip_count in 1..=relative_path.iter().count() {
            let dir = path.iter().chain(relative_path.iter().skip(skip_count)).collect::<PathBuf>();
            candidates.push((!dir.ends_with(&relative_path), agent, dir));
        }
    }
    candidates.sort_by_key(|(is_renamed, ..)| *is_renamed);
    select_first_per_kind(candidates.into_iter().filter_map(|(is_renamed, agent, dir)| {
        Some(SourceDirectory::scan_directory(agent, env, dir))
            .filter(|directory| !is_renamed || directory.matches_schema())
    }))
}

fn select_first_per_kind(
    candidates: impl Iterator<Item = SourceDirectory>,
) -> Vec<SourceDirectory> {
    let mut directories: Vec<SourceDirectory> = Vec::new();
    for directory in candidates.filter(SourceDirectory::has_files) {
        if directories.iter().all(|other| other.instance.kind != directory.instance.kind) {
            directories.push(directory);
        }
    }
    directories
}

fn create_environment(home: &Path) -> Result<Environment> {
    Environment::from_vars([("HOME", home)])
}

impl SourceDirectory {
    fn scan_directory(config: &AgentConfig, env: &Environment, dir: PathBuf) -> Self {
        let mut directory = Self {
            instance: AgentInstance::new(config, env),
            config: config.clone(),
            display_path: dir.clone(),
            dir,
            entries: Vec::new(),
            problems: Vec::new(),
        };
        if directory.dir.is_dir() {
            directory.scan_subdirectory("");
        }
        directory.entries.sort_by_key(Entry::get_path);
        directory
    }

    /// Recursively lists `prefix`, which is empty or ends in a slash. Symbolic links are not
    /// followed.
    fn scan_subdirectory(&mut self, prefix: &str) {
        let dir = self.dir.join(prefix);
        let files = match fs::read_dir(&dir).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
            Ok(files) => files,
            Err(cause) => return self.problems.push(FileDiagnostic::new(dir, cause.into())),
        };
        for file in files {
            if self.instance.is_hidden(&file.file_name().to_string_lossy()) {
                continue;
            }
            let path = [prefix, &file.file_name().to_string_lossy()].concat();
            let has_type = |predicate: fn(&fs::FileType) -> bool| {
                file.file_type().is_ok_and(|file_type| predicate(&file_type))
            };
            match self.instance.agent.classify_path(&path) {
                Some(entry) if has_type(fs::FileType::is_file) => {
                    let session = self
                        .instance
                        .get_schema()
                        .read_session_id(&entry, &file.path())
                        .or(entry.session.clone());
                    self.entries.push(Entry { session, ..entry });
                }
                None if !self.instance.agent.may_contain_history(&path) => {}
                None if has_type(fs::FileType::is_dir) => self.scan_subdirectory(&(path + "/")),
                None if !file.path().is_dir() => {}
                _ => {
                    let cause = Error::failed("the path is a symbolic link, or not a regular file")
                        .hint("replace the entry with a regular file or directory");
                    self.problems.push(FileDiagnostic::new(file.path(), cause));
                }
            }
        }
    }

    fn has_files(&self) -> bool {
        !self.entries.is_empty() || !self.problems.is_empty()
    }

    /// Returns whether the content of any transcript matches this agent's schema. File names are
    /// not sufficient, because different agents use similar names.
    fn matches_schema(&self) -> bool {
        let schema = self.instance.get_schema();
        self.list_transcripts().any(|path| {
            outline::find_in_records(&path, schema, |record| {
                schema.locate_session_ids(record).pop()
            })
            .is_some()
        })
    }

    pub fn list_transcripts(&self) -> impl Iterator<Item = PathBuf> {
        let transcripts =
            self.entries.iter().filter(|entry| entry.file_kind == FileKind::Transcript);
        transcripts.map(|entry| self.dir.join(entry.get_path()))
    }
}

/// Returns the agent instance as it was configured in `old_home`. `home` is this machine's
/// home.
pub fn create_source_agent(
    config: &AgentConfig,
    home: &Path,
    old_home: &Path,
) -> Result<AgentInstance> {
    let rebase_root = |root: &PathBuf| {
        root.strip_prefix(home).map_or(root.clone(), |relative_path| old_home.join(relative_path))
    };
    let config = AgentConfig { root: config.root.as_ref().map(rebase_root), ..config.clone() };
    // No agent instance has an empty key, so this machine's synced files are not attributed to
    // the source.
    Ok(AgentInstance {
        key: String::new(),
        ..AgentInstance::new(&config, &create_environment(old_home)?)
    })
}
