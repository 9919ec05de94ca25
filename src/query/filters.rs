//! Restricts a query to certain sessions, machines and times.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rusqlite::Params;
use serde::Deserialize;

use super::period::parse_period;
use super::{Audience, QueryEngine};
use crate::error::{Error, Result};
use crate::index::ResolvedFilter;
use crate::manifest::resolve_real_path;
use crate::workspace::Workspace;

/// What to look among. The default is everything.
#[derive(Clone, Default, clap::Args, Deserialize, schemars::JsonSchema)]
#[command(next_help_heading = "Filters", about = None, long_about = None)]
#[serde(default)]
pub struct Filters {
    /// Only this agent's sessions, such as claude or codex
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// Only sessions in or below this directory, or in a directory or repository of this name
    #[arg(long, value_name = "DIR")]
    pub project: Option<PathBuf>,
    /// Only sessions of the current project: the git repository, or else the directory
    #[arg(long, conflicts_with = "project")]
    pub here: bool,
    /// Only what was said on this machine
    #[arg(long, value_name = "NAME")]
    pub machine: Option<String>,
    /// Only sessions that were on this git branch
    #[arg(long, value_name = "NAME")]
    pub branch: Option<String>,
    /// Only sessions that made this git commit, or else began on it
    #[arg(long, value_name = "REVISION")]
    pub commit: Option<String>,
    /// Only sessions that read or changed this file, by its path or the end of that
    #[arg(long, value_name = "PATH")]
    pub file: Option<PathBuf>,
    /// Only from this time on: 2026-10, 2026-10-31, yesterday, 3d, "2 months"
    #[arg(long, value_name = "TIME")]
    pub since: Option<String>,
    /// Only up to the end of this time
    #[arg(long, value_name = "TIME")]
    pub until: Option<String>,
}

pub type SessionKeys = HashSet<i64>;

impl Filters {
    /// Returns whether any filter depends on the content of sessions.
    pub fn needs_full_index(&self) -> bool {
        let content_filters = [&self.machine, &self.branch, &self.commit, &self.since, &self.until];
        self.file.is_some() || content_filters.into_iter().any(Option::is_some)
    }

    fn resolve_time_range(&self) -> Result<Option<Range<Timestamp>>> {
        let since = self.since.as_deref().map(parse_period).transpose()?;
        let until = self.until.as_deref().map(parse_period).transpose()?;
        if since.is_none() && until.is_none() {
            return Ok(None);
        }
        let start = since.map_or(Timestamp::MIN, |period| period.start);
        let end = until.map_or(Timestamp::MAX, |period| period.end);
        Ok(Some(start..end))
    }
}

impl QueryEngine<'_> {
    /// Returns the agent names and the machine names that occur in the catalog.
    pub fn list_agents_and_machines(&self) -> Result<[Vec<String>; 2]> {
        let query_names = |sql| self.index.catalog.0.query_rows(sql, [], |row| Ok(row.get(0)?));
        let machines = "SELECT machine FROM sessions UNION SELECT machine FROM activity";
        Ok([query_names("SELECT DISTINCT agent FROM sessions ORDER BY 1")?, query_names(machines)?])
    }

    pub(super) fn resolve_filter(&self, filters: &Filters) -> Result<ResolvedFilter> {
        let Filters { agent, project, here, machine, branch, commit, file, .. } = filters;
        if agent.is_some() || machine.is_some() {
            let [mut agents, mut machines] = self.list_agents_and_machines()?;
            agents.extend(
                self.archive.workspace.instances.iter().map(|instance| instance.name.clone()),
            );
            machines.push(self.archive.workspace.config.machine.clone());
            validate_name("agent", agent.as_deref(), agents)?;
            validate_name("machine", machine.as_deref(), machines)?;
        }
        let project = if *here { Some(self.find_current_project()?) } else { project.clone() };
        let mut key_sets = Vec::new();
        if let Some(agent) = agent {
            let sql = "SELECT key FROM sessions WHERE agent = ? COLLATE NOCASE";
            key_sets.push(self.find_session_keys(sql, [agent])?);
        }
        if let Some(project) = project {
            key_sets.push(self.find_keys_in_project(&project)?);
        }
        if let Some(branch) = branch {
            let sql = "SELECT session FROM branches WHERE name = ? COLLATE NOCASE";
            key_sets.push(self.find_session_keys(sql, [self.scanner.mask_text(branch)])?);
        }
        if let Some(commit) = commit {
            key_sets.push(self.find_sessions_for_commit(commit)?);
        }
        if let Some(file) = file {
            key_sets.push(self.find_keys_with_file(file)?);
        }
        if self.audience == Audience::Model {
            let sql = "SELECT key FROM sessions WHERE NOT excluded";
            key_sets.push(self.find_session_keys(sql, [])?);
        }
        let sessions = key_sets.into_iter().reduce(|left, right| &left & &right);
        Ok(ResolvedFilter {
            sessions,
            roles: Vec::new(),
            time: filters.resolve_time_range()?,
            machine: machine.clone(),
        })
    }

    pub(super) fn find_session_keys(&self, sql: &str, params: impl Params) -> Result<SessionKeys> {
        self.index.catalog.0.query_rows(sql, params, |row| Ok(row.get(0)?))
    }

    fn find_current_project(&self) -> Result<PathBuf> {
        let directory = self.archive.workspace.env.resolve_user_path(".".as_ref())?;
        let repository = directory.ancestors().find(|ancestor| ancestor.join(".git").exists());
        Ok(repository.unwrap_or(&directory).to_owned())
    }

    fn find_keys_in_project(&self, input: &Path) -> Result<SessionKeys> {
        let directory = self.resolve_explicit_path(input)?.or_else(|| input.canonicalize().ok());
        let is_selected = |project: &Path| {
            directory.as_ref().is_some_and(|directory| project.starts_with(directory))
                || project.ancestors().any(|ancestor| has_path_suffix(ancestor, input))
        };
        let sql = "SELECT key, project FROM sessions WHERE project NOT NULL";
        let mut keys = self.query_keys_by_path(sql, [], is_selected)?;

        // A clone stands for its repository, which includes other worktrees and other machines.
        let Workspace { machine, repository, .. } = &self.archive.workspace;
        if let Some(directory) = &directory {
            machine.clones.check_directory(directory);
        }
        let clones = machine.clones.list_clones(|clone| {
            let path = machine.home.expand_path(&clone.path);
            is_selected(&path) && (clone.is_present() || !path.exists())
        });
        let groups = repository.state().find_groups_by_clone(|token| {
            let mut remotes = token.repository.iter().flat_map(|repository| &repository.remotes);
            clones.iter().any(|clone| clone.matches_token(token))
                || remotes.next().is_some_and(|origin| has_path_suffix(origin.as_ref(), input))
        })?;
        for (agent, group_id) in groups {
            let sql = "SELECT key FROM sessions WHERE agent = ? AND family = ?";
            keys.extend(self.find_session_keys(sql, (agent, group_id.0))?);
        }
        Ok(keys)
    }

    fn find_keys_with_file(&self, input: &Path) -> Result<SessionKeys> {
        let file = self.resolve_explicit_path(input)?;
        let name = input.file_name().unwrap_or_default().to_string_lossy();
        self.query_keys_by_path("SELECT session, path FROM files WHERE name = ?", [name], |path| {
            match &file {
                Some(file) => resolve_real_path(path) == *file,
                None => has_path_suffix(path, input),
            }
        })
    }

    /// Returns the key in the first column of each row whose path in the second column satisfies
    /// `predicate`.
    fn query_keys_by_path(
        &self,
        sql: &str,
        params: impl Params,
        predicate: impl Fn(&Path) -> bool,
    ) -> Result<SessionKeys> {
        let read_key = |row: &rusqlite::Row| {
            Ok(predicate(row.get::<_, String>(1)?.as_ref()).then_some(row.get(0)?))
        };
        let keys: Vec<Option<i64>> = self.index.catalog.0.query_rows(sql, params, read_key)?;
        Ok(keys.into_iter().flatten().collect())
    }

    /// Returns the real path of `input` if its first component is `/`, `~`, `.` or `..`.
    fn resolve_explicit_path(&self, input: &Path) -> Result<Option<PathBuf>> {
        if !["/", "~", ".", ".."].iter().any(|start| input.starts_with(start)) {
            return Ok(None);
        }
        Ok(Some(resolve_real_path(&self.archive.workspace.env.resolve_user_path(input)?)))
    }
}

fn has_path_suffix(path: &Path, input: &Path) -> bool {
    let to_lower_path = |path: &Path| PathBuf::from(path.to_string_lossy().to_lowercase());
    to_lower_path(path).ends_with(to_lower_path(input))
}

fn validate_name(category: &str, name: Option<&str>, known_names: Vec<String>) -> Result<()> {
    let Some(name) = name else { return Ok(()) };
    if known_names.iter().any(|known_name| known_name.eq_ignore_ascii_case(name)) {
        return Ok(());
    }
    let choices = Vec::from_iter(BTreeSet::from_iter(known_names)).join(", ");
    Err(Error::usage(format!("unknown {category} `{name}`"))
        .hint(format!("the {category}s are: {choices}")))
}
