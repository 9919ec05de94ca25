//! Records how each manifest was resolved on this machine in earlier runs.
//!
//! The resolution of a manifest depends on the host name, symlinks, variables and the home
//! directory. These records prevent a change of those inputs from publishing or displaying more
//! data.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Environment, Remote, RemoteId};
use crate::digest::{ContentHash, compute_digest};
use crate::disk;
use crate::error::{Context, Result};

const DIRECTORY_NAME: &str = "manifests";

/// The durable record of one manifest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ManifestRecord {
    /// The manifest's path, with `~` for the home directory and `*` for the hash in a Nix store
    /// path.
    pub path: String,
    /// The source remote of all format 1 segments, which record no source. It is the first remote
    /// that any manifest listed.
    pub format_1_source: Option<RemoteId>,
    /// The lowercase names of the entries in `machines` that have applied.
    pub overrides: BTreeSet<String>,
    /// The current remotes, by name.
    pub remotes: BTreeMap<String, RemoteRecord>,
    /// Every remote that the manifest has ever listed, except remotes that moved to another
    /// manifest.
    pub remote_ids: BTreeSet<RemoteId>,
    /// The ids of the current agent instances.
    #[serde(rename = "root_ids")]
    pub instance_ids: BTreeSet<ContentHash>,
    /// The sessions that the manifest does not publish, as `AGENT FAMILY`, by the manifest that
    /// they belong to.
    pub foreign_sessions: BTreeMap<String, BTreeSet<String>>,
    /// The `exclude` lists.
    pub exclude: Vec<Vec<PatternRecord>>,
    /// The filter of each remote that has one, by the remote's name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub filters: BTreeMap<String, FilterRecord>,
    /// The value of `secrets.patterns`.
    pub secret_patterns: BTreeSet<String>,
}

/// One remote of a manifest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RemoteRecord {
    pub id: RemoteId,
    pub storage_name: String,
}

/// The `include` and `exclude` of one remote, with the decisions that they have led to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FilterRecord {
    /// The `exclude` lists.
    pub exclude: Vec<Vec<PatternRecord>>,
    /// The `include` lists as written in the manifest.
    pub include: Vec<Vec<String>>,
    /// The projects that `include` did not cover, each as its paths and its git remotes.
    pub rejected_projects: BTreeSet<String>,
    /// The sessions from other remotes that the patterns did not recognize, as `AGENT FAMILY`.
    pub unrecognized_sessions: BTreeSet<String>,
}

/// One pattern of `exclude`, with the directories and sessions that it has excluded.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PatternRecord {
    /// The pattern as written in the manifest.
    pub source: String,
    /// Every gitignore line that the pattern has resolved to.
    pub globs: BTreeSet<String>,
    /// The directories that were excluded through a symlink or as a worktree, each with the path
    /// that matched.
    pub directories: BTreeMap<PathBuf, PathBuf>,
    /// The excluded sessions, as `AGENT FAMILY`, each with the path that matched.
    pub sessions: BTreeMap<String, PathBuf>,
    /// Every glob over git remotes that the pattern has resolved to.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub repository_globs: BTreeSet<String>,
    /// The git remote that matched, for each of `sessions` that was excluded by its repository.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub repositories: BTreeMap<String, String>,
}

/// The records of the manifest in use and of this machine's other manifests.
#[derive(Clone, Debug, Default)]
pub struct ManifestRecords {
    /// The record of the manifest in use, as it was loaded.
    pub own: ManifestRecord,
    /// The other records.
    pub others: Vec<ManifestRecord>,
}

impl ManifestRecords {
    /// Loads all records, for the manifest at `manifest_path`.
    pub fn load(manifest_path: &Path, env: &Environment) -> Result<Self> {
        let path = normalize_manifest_path(manifest_path, env);
        let mut others = read_records(&env.get_data_directory().join(DIRECTORY_NAME))?;
        if others.is_empty() {
            others = read_records(&env.get_state_directory().join(DIRECTORY_NAME))?;
        }
        let own = match others.iter().position(|record| record.path == path) {
            Some(index) => others.remove(index),
            None => ManifestRecord { path, ..ManifestRecord::default() },
        };
        Ok(Self { own, others })
    }

    /// Returns all records, this manifest's first.
    pub fn iter(&self) -> impl Iterator<Item = &ManifestRecord> {
        [&self.own].into_iter().chain(&self.others)
    }

    /// Returns the name under which `remote` is stored. Two manifests may both have an `origin`.
    pub(super) fn choose_storage_name(&self, remote: &Remote) -> String {
        let recorded = self.own.remotes.get(&remote.name);
        let name = recorded.map_or(&remote.name, |recorded| &recorded.storage_name);
        let id = remote.derive_id();
        let mut other_remotes = self.others.iter().flat_map(|record| record.remotes.values());
        let is_taken = other_remotes.any(|other| other.storage_name == *name && other.id != id);
        if is_taken && recorded.is_none_or(|recorded| recorded.id != id) {
            format!("{}+{}", remote.name, self.own.derive_id())
        } else {
            name.clone()
        }
    }
}

impl ManifestRecord {
    /// Writes the record durably. The caller holds the run lock.
    pub fn save(&self, env: &Environment) -> Result<()> {
        let file_name = self.format_file_name();
        let bytes = serde_json::to_vec_pretty(self)?;
        let path = env.get_data_directory().join(&file_name);
        // An agent may start `chronicle mcp` without XDG_DATA_HOME. That process reads only
        // `default_path`.
        let default_path = env.get_default_data_directory().join(&file_name);
        let has_patterns = !self.exclude.is_empty() || !self.secret_patterns.is_empty();
        let can_copy = disk::check_writable(env.home()).is_ok();
        if default_path != path && (default_path.exists() || has_patterns && can_copy) {
            write_file(&default_path, &bytes)?;
        }
        write_file(&path, &bytes)?;
        write_file(&env.get_state_directory().join(&file_name), &bytes)
    }

    /// Returns the patterns of every `exclude` in the manifest.
    pub(super) fn iter_patterns(&self) -> impl Iterator<Item = &PatternRecord> {
        let remote_lists = self.filters.values().flat_map(|filter| &filter.exclude);
        self.exclude.iter().chain(remote_lists).flatten()
    }

    /// Returns whether the record and its backup in the state directory both exist.
    pub(super) fn is_saved(&self, env: &Environment) -> bool {
        let file_name = self.format_file_name();
        [env.get_data_directory(), env.get_state_directory()]
            .iter()
            .all(|parent| parent.join(&file_name).exists())
    }

    fn format_file_name(&self) -> String {
        format!("{DIRECTORY_NAME}/{}.json", self.derive_id())
    }

    /// Returns the manifest's path on this machine.
    pub fn expand_path(&self, env: &Environment) -> Result<PathBuf> {
        env.resolve_user_path(self.path.as_ref())
    }

    fn derive_id(&self) -> String {
        format!("{:016x}", compute_digest([self.path.as_bytes()]))
    }
}

fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    disk::write_atomically(path, bytes).context(|| format!("cannot write {}", path.display()))
}

fn read_records(directory: &Path) -> Result<Vec<ManifestRecord>> {
    let entries = match fs::read_dir(directory) {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(Vec::new());
        }
        entries => entries.context(|| format!("cannot read {}", directory.display()))?,
    };
    let mut records = Vec::new();
    for entry in entries {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "json") {
            let read_record = || -> Result<_> { Ok(serde_json::from_slice(&fs::read(&path)?)?) };
            records.push(read_record().context(|| format!("cannot read {}", path.display()))?);
        }
    }
    records.sort_by(|left: &ManifestRecord, right| left.path.cmp(&right.path));
    Ok(records)
}

/// Returns the key for the record of the manifest at `path`. Symlinks are not resolved, because Nix
/// points the same symlink at a new file after each rebuild.
fn normalize_manifest_path(path: &Path, env: &Environment) -> String {
    let path = super::paths::normalize_path(&std::path::absolute(path).unwrap_or(path.to_owned()));
    if let Ok(below_home) = path.strip_prefix(env.home()) {
        return format!("~/{}", below_home.display());
    }
    let path = path.to_string_lossy();
    match path.strip_prefix("/nix/store/").and_then(|name| name.split_once('-')) {
        Some((_hash, name)) => format!("/nix/store/*-{name}"),
        None => path.into_owned(),
    }
}
