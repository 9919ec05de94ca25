//! Repacks and prunes a path remote, while other machines may be fetching and pushing.

use std::fs::{self, DirEntry, File};
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use super::git::Git;
use crate::child::collect_output;
use crate::disk;
use crate::error::{Context, Error, Result};
use crate::scratch::remove_if_present;

const MAX_PACK_COUNT: usize = 24;
const LARGE_PACK_BYTES: u64 = 32 << 20;

/// The repository of a path remote.
pub struct Maintenance<'a> {
    git: &'a Git,
    git_directory: PathBuf,
    /// The timeout for each git command, and for the lock.
    timeout: Duration,
}

impl<'a> Maintenance<'a> {
    /// Finds the git directory of `path`, in the order in which `git receive-pack` does.
    pub fn new(git: &'a Git, path: &Path, timeout: Duration) -> Result<Self> {
        let mut with_suffix = path.as_os_str().to_owned();
        with_suffix.push(".git");
        let git_directory = [path.join(".git"), path.to_owned(), with_suffix.into()]
            .into_iter()
            .find(|directory| directory.join("objects").is_dir())
            .ok_or_else(|| Error::retry(format!("{} has no objects directory", path.display())))?;
        Ok(Self { git, git_directory, timeout })
    }

    /// Merges the small packs if there are too many. Each push adds a pack.
    pub fn repack_objects(&self) {
        let packs = list_entries(&self.git_directory.join("objects/pack"))
            .unwrap_or_default()
            .into_iter()
            .filter(|file| file.path().extension().is_some_and(|extension| extension == "pack"));
        let (large_packs, small_packs): (Vec<_>, Vec<_>) = packs
            .partition(|pack| pack.metadata().is_ok_and(|pack| pack.len() >= LARGE_PACK_BYTES));
        if small_packs.len() <= MAX_PACK_COUNT {
            return;
        }
        let keep_arguments: Vec<_> = large_packs
            .iter()
            .map(|pack| format!("--keep-pack={}", pack.file_name().display()))
            .collect();
        let mut arguments = vec!["repack", "-d", "-n", "--quiet", "--geometric=2"];
        arguments.extend(keep_arguments.iter().map(String::as_str));
        // The push has succeeded, and the next push retries the repack.
        if let Ok(lock) = self.acquire_lock(Duration::ZERO) {
            let _ = self.run_git(&lock, &arguments);
        }
    }

    /// Returns the loose objects and the temporary files, relative to the git directory.
    pub fn list_unpacked_files(&self) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for entry in list_entries(&self.git_directory.join("objects"))? {
            let name = entry.file_name();
            let path = Path::new("objects").join(&name);
            if is_temporary(&entry) {
                paths.push(path);
            } else if name.len() == 2 || name == "pack" {
                let mut files = list_entries(&entry.path())?;
                files.retain(|file| name != "pack" || is_temporary(file));
                paths.extend(files.iter().map(|file| path.join(file.file_name())));
            }
        }
        Ok(paths)
    }

    /// Deletes the unreachable objects in packs, and `old_files`, which
    /// [`Self::list_unpacked_files`] returned before the history was replaced.
    ///
    /// `git gc --prune=now` is not used, because it also deletes what a concurrent push has written
    /// and not yet referenced.
    pub fn prune_objects(&self, old_files: &[PathBuf]) -> Result<()> {
        let lock = self.acquire_lock(self.timeout)?;
        self.run_git(&lock, &["reflog", "expire", "--expire-unreachable=now", "--all"])?;
        self.run_git(&lock, &["repack", "-a", "-d", "-l", "--quiet"])?;
        // Packs the loose objects that a push has made reachable during the full repack.
        self.run_git(&lock, &["repack", "-d", "-l", "--quiet"])?;
        for path in old_files {
            remove_if_present(&self.git_directory.join(path))?;
        }
        // If pruning was interrupted, `git gc` may since have unpacked the unreachable objects.
        self.run_git(&lock, &["prune", "--expire=1.hour.ago"])?;
        self.run_git(&lock, &["commit-graph", "write", "--reachable", "--no-progress"])
    }

    /// Locks the repository's directory, because two repacks could delete each other's packs.
    fn acquire_lock(&self, timeout: Duration) -> Result<File> {
        let path = &self.git_directory;
        let directory = File::open(path).context(|| format!("cannot open {}", path.display()))?;
        match disk::lock_with_timeout(&directory, timeout) {
            Ok(false) => Err(Error::retry("another process is repacking the repository")),
            // Some network file systems cannot lock a directory.
            Ok(true) | Err(_) => Ok(directory),
        }
    }

    /// Runs git with `arguments`. git inherits `lock`, because it continues if chronicle is killed.
    fn run_git(&self, lock: &File, arguments: &[&str]) -> Result<()> {
        let describe_command = || format!("`git {}`", arguments[0]);
        let mut git = self.git.create_repository_command(&self.git_directory);
        git.args(arguments).process_group(0);
        git.stdin(lock.try_clone()?).stdout(Stdio::null()).stderr(Stdio::piped());
        let child = git.spawn().context(describe_command)?;
        let output = collect_output(child, b"", self.timeout).context(describe_command)?;
        if output.status.success() {
            return Ok(());
        }
        Err(Error::failed(String::from_utf8_lossy(&output.stderr).trim())).context(describe_command)
    }
}

fn list_entries(directory: &Path) -> Result<Vec<DirEntry>> {
    match fs::read_dir(directory).and_then(Iterator::collect) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries.context(|| format!("cannot read {}", directory.display())),
    }
}

fn is_temporary(entry: &DirEntry) -> bool {
    let name = entry.file_name();
    ["tmp_", ".tmp-"].iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}
