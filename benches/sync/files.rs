//! The session directories of the agents, and file system helpers.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter};
use std::path::{Path, PathBuf};

use crate::Result;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Agent {
    Claude,
    Pi,
}

impl Agent {
    pub const ALL: [Self; 2] = [Self::Claude, Self::Pi];

    /// Returns the parent of the project directories, relative to the home directory.
    pub fn get_session_directory(self) -> &'static str {
        match self {
            Self::Claude => ".claude/projects",
            Self::Pi => ".pi/agent/sessions",
        }
    }

    /// Encodes a short `path` as in the name of a project directory.
    pub fn encode(self, path: &str) -> String {
        match self {
            Self::Claude => path.replace(|c: char| !c.is_ascii_alphanumeric(), "-"),
            Self::Pi => path.replace(['/', '\\', ':'], "-"),
        }
    }
}

/// Returns every file in the session directories of `home`, sorted.
pub fn list_agent_files(home: &Path) -> Result<Vec<(Agent, PathBuf)>> {
    let mut paths = Vec::new();
    for agent in Agent::ALL {
        paths.extend(
            list_files(&home.join(agent.get_session_directory()))?
                .into_iter()
                .map(|path| (agent, path)),
        );
    }
    paths.sort();
    Ok(paths)
}

/// Returns the total size in bytes of the files under `directory`.
pub fn measure_size(directory: &Path) -> Result<u64> {
    list_files(directory)?.iter().map(|path| Ok(path.metadata()?.len())).sum()
}

pub fn list_files(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    if directory.exists() {
        for entry in fs::read_dir(directory)? {
            let entry = entry?;
            match entry.file_type()? {
                kind if kind.is_dir() => paths.extend(list_files(&entry.path())?),
                kind if kind.is_file() => paths.push(entry.path()),
                _ => {}
            }
        }
    }
    Ok(paths)
}

/// Creates a file and its parent directories.
pub fn create(path: &Path) -> Result<BufWriter<File>> {
    fs::create_dir_all(path.parent().ok_or("the path has no parent directory")?)?;
    Ok(BufWriter::new(File::create(path)?))
}

/// Returns the lines of the file at `path`, each with its newline.
pub fn read_lines(path: &Path) -> Result<impl Iterator<Item = Result<Vec<u8>>> + use<>> {
    let file = File::open(path).map_err(|cause| format!("{}: {cause}", path.display()))?;
    let mut file = BufReader::with_capacity(1 << 16, file);
    Ok(std::iter::from_fn(move || {
        let mut line = Vec::new();
        let read = file.read_until(b'\n', &mut line).map_err(Into::into);
        read.map(|length| (length > 0).then_some(line)).transpose()
    }))
}
