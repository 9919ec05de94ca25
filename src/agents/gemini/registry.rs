//! Maps directory names to projects. The names are local: `app` may be a different project on
//! another machine.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::agents::directory_naming::flatten_path;
use crate::digest::compute_digest;
use crate::disk::{self, AtomicFile};
use crate::error::{Context, Error, Result};

/// The file in each directory that contains the path of its project.
const MARKER_FILE: &str = ".project_root";
const MAX_SLUG_LENGTH: usize = 64;

pub struct Registry {
    directories: PathBuf,
    index_path: PathBuf,
    cached_index: OnceLock<ProjectIndex>,
}

/// The contents of `projects.json` and the marker files, loaded on first use.
#[derive(Default, Deserialize)]
struct ProjectIndex {
    /// The directory name for each project path.
    projects: BTreeMap<String, String>,
    /// The project path for each directory name.
    #[serde(skip)]
    owners: BTreeMap<String, String>,
}

impl Registry {
    pub fn new(root: &Path) -> Self {
        Self {
            directories: root.join("tmp"),
            index_path: root.join("projects.json"),
            cached_index: OnceLock::new(),
        }
    }

    pub fn directories(&self) -> &Path {
        &self.directories
    }

    /// Returns Gemini CLI's directory name for `project`, or else an unused name that it would
    /// accept.
    pub fn get_directory_name(&self, project: &str) -> String {
        let ProjectIndex { projects, owners } = self.load_index();
        projects.get(project).cloned().unwrap_or_else(|| {
            let base = project.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
            let slug = flatten_path(&base);
            let slug = if slug.is_empty() { "project" } else { &slug };
            // The hash makes the name independent of the order in which projects are written.
            let mut name = format!(
                "{slug:.MAX_SLUG_LENGTH$}-{:08x}",
                compute_digest([project.as_bytes()]) >> 32
            );
            while owners.contains_key(&name) {
                name += "-1";
            }
            name
        })
    }

    pub fn find_project(&self, directory: &str) -> Option<PathBuf> {
        let owner = self
            .read_marker(directory)
            .or_else(|| self.load_index().owners.get(directory).cloned());
        owner.map(PathBuf::from)
    }

    /// Writes the marker file, from which Gemini CLI creates the entry in `projects.json`.
    pub fn write_marker(&self, directory: &str, project: &Path) -> Result<()> {
        let marker = self.directories.join(directory).join(MARKER_FILE);
        // Sessions of one project may be written concurrently, and their temporary files would
        // collide.
        static MARKER_LOCK: Mutex<()> = Mutex::new(());
        let _guard = MARKER_LOCK.lock();
        match self.read_marker(directory) {
            Some(owner) if Path::new(&owner) == project => Ok(()),
            Some(owner) => Err(Error::retry(format!(
                "the directory {directory} is registered to the project {owner}"
            ))),
            None => create_file(&marker, project.as_os_str().as_encoded_bytes())
                .context(|| format!("cannot create {}", marker.display())),
        }
    }

    fn read_marker(&self, directory: &str) -> Option<String> {
        let path = self.directories.join(directory).join(MARKER_FILE);
        let text =
            disk::open_regular(&path, File::options().read(true)).and_then(io::read_to_string);
        Some(text.ok()?.trim().to_owned()).filter(|project| project.starts_with('/'))
    }

    /// Loads the index. As in Gemini CLI, an invalid `projects.json` is treated as empty, and
    /// marker files override it.
    fn load_index(&self) -> &ProjectIndex {
        self.cached_index.get_or_init(|| {
            let index = fs::read(&self.index_path).unwrap_or_default();
            let ProjectIndex { mut projects, mut owners } =
                serde_json::from_slice(&index).unwrap_or_default();
            let names = fs::read_dir(&self.directories).into_iter().flatten().flatten();
            let names = names.filter_map(|directory| directory.file_name().into_string().ok());
            owners.extend(
                names.filter_map(|name| self.read_marker(&name).map(|owner| (name, owner))),
            );
            projects.retain(|project, directory| {
                owners.entry(directory.clone()).or_insert_with(|| project.clone()) == project
            });
            for (directory, project) in &owners {
                projects.entry(project.clone()).or_insert_with(|| directory.clone());
            }
            // Older versions named a directory by its project's hash.
            for project in projects.keys() {
                let hash =
                    Sha256::digest(project).iter().map(|byte| format!("{byte:02x}")).collect();
                owners.entry(hash).or_insert_with(|| project.clone());
            }
            ProjectIndex { projects, owners }
        })
    }
}

fn create_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut temp_file = AtomicFile::new(path)?;
    temp_file.file.write_all(bytes)?;
    temp_file.create_target()?;
    Ok(disk::flush_path(path.parent().unwrap_or(path))?)
}
