//! Runs the user's `git`, which serves path remotes and provides credentials and signatures.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use super::connection::Service;
use super::process::Process;
use crate::child::collect_output;
use crate::error::{Error, Result};
use crate::manifest::Environment;

/// The variables that git exports to hooks. If chronicle runs in a hook, they would select the
/// wrong repository.
const HOOK_VARIABLES: [&str; 14] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_PROTOCOL",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// Settings for serving a path remote.
const SERVER_SETTINGS: [&str; 14] = [
    // Git maps whole packs by default, so its memory would grow with the history.
    "core.packedGitLimit=32m",
    "core.packedGitWindowSize=4m",
    "core.deltaBaseCacheLimit=16m",
    "pack.deltaCacheSize=16m",
    "pack.threads=1",
    // Blobs are already compressed, so deltas and deflate would not reduce their size.
    "core.bigFileThreshold=64k",
    "pack.compression=0",
    // A push stays one pack, which takes fewer flushes and disk blocks than loose objects.
    "receive.unpackLimit=1",
    "pack.writeReverseIndex=false",
    // Automatic gc walks all history. Bitmaps are not possible when only the small packs are
    // merged.
    "receive.autogc=false",
    "repack.writeBitmaps=false",
    // Otherwise git starts another process during a push to list references that it already has.
    "core.alternateRefsCommand=true",
    // Makes an accepted push durable across a power failure.
    "core.fsync=objects,reference",
    // Another machine's push holds the lock while it flushes, which is slow on some drives.
    "core.filesRefLockTimeout=2000",
];

#[derive(Clone)]
pub struct Git {
    home: PathBuf,
}

impl Git {
    pub fn new(env: &Environment) -> Self {
        Self { home: env.home().to_owned() }
    }

    /// Returns a `git` command that runs outside any repository, regardless of the working
    /// directory.
    pub fn create_git_command(&self) -> Command {
        let mut git = Command::new("git");
        git.current_dir("/").env("HOME", &self.home);
        for name in HOOK_VARIABLES {
            git.env_remove(name);
        }
        git
    }

    /// Starts `service` on the repository at `path`.
    pub fn serve(&self, service: Service, path: &Path) -> Result<Process> {
        let mut git = self.create_git_command();
        git.args(SERVER_SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        if let Service::UploadPack = service {
            git.args(["-c", "pack.window=0"]);
        }
        git.arg(service.get_name()).arg(path);
        // In its own process group, git does not receive signals for chronicle. It detects the
        // closed pipe and removes its locks.
        git.process_group(0);
        let path = path.to_owned();
        Process::spawn(
            git,
            Box::new(move |_, server_message| diagnose_failure(&path, server_message)),
        )
    }

    /// Returns a `git` command that runs in the git directory `path`.
    pub fn create_repository_command(&self, path: &Path) -> Command {
        let mut git = self.create_git_command();
        git.args(
            SERVER_SETTINGS.iter().chain(&["pack.window=0"]).flat_map(|setting| ["-c", setting]),
        )
        .arg("--git-dir")
        .arg(path);
        git
    }
}

/// Runs `git` without input and returns its output. After `timeout`, terminates it together with
/// the processes that it has started.
pub fn run_git(mut git: Command, timeout: Duration) -> io::Result<Output> {
    git.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    collect_output(git.spawn()?, b"", timeout)
}

fn diagnose_failure(path: &Path, server_message: &str) -> Error {
    let displayed_path = path.display();
    let create_hint = format!(
        "create the repository with `git init --bare --object-format=sha1 {displayed_path}`"
    );
    match path.try_exists() {
        Ok(false) => Error::retry(format!("{displayed_path} does not exist"))
            .hint(format!("mount its drive, or {create_hint}")),
        _ => Error::failed(format!("cannot open {displayed_path}:{server_message}"))
            .hint(format!("check the path and its permissions, or {create_hint}")),
    }
}
