//! Watches the agents' directories, and filters the file system events for changes to history.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use notify::event::ModifyKind;
use notify::{ErrorKind, Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher};

use crate::error::{Error, Result};
use crate::manifest::resolve_real_path;
use crate::workspace::AgentInstance;

/// On macOS, one watch covers a directory tree. Linux needs one watch per directory, so only
/// directories that can contain history are watched there.
const USE_RECURSIVE_WATCH: bool = cfg!(target_os = "macos");

/// The device and inode number of each directory, or `None` for a missing directory.
type DirectoryIds = Vec<Option<(u64, u64)>>;

pub struct DirectoryWatcher {
    /// Each agent instance, with the ids of its directories at the start of watching.
    instances: Vec<(AgentInstance, DirectoryIds)>,
    /// The resolved paths of the history files that are outside the session directories.
    sources: Vec<PathBuf>,
    watcher: RecommendedWatcher,
    events: Receiver<notify::Result<Event>>,
    /// Whether events were dropped, or a session directory was removed or renamed.
    needs_restart: bool,
    /// The error that prevented a directory from being watched.
    pub problem: Option<Error>,
}

impl DirectoryWatcher {
    pub fn start_watching(instances: Vec<AgentInstance>) -> Result<Self> {
        let (sender, events) = mpsc::channel();
        let watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
            // Access events are ignored, because every run reads these directories.
            if !event.as_ref().is_ok_and(|event| event.kind.is_access()) {
                let _ = sender.send(event);
            }
        });
        let attach_directory_ids = |instance: AgentInstance| {
            let directory_ids = get_directory_ids(&instance);
            (instance, directory_ids)
        };
        let sources = instances.iter().flat_map(|instance| instance.list_source_files());
        let sources = sources.map(|file| resolve_real_path(&file)).collect();
        let instances = instances.into_iter().map(attach_directory_ids).collect();
        let watcher = watcher.map_err(create_watch_error)?;
        let mut directories =
            Self { instances, sources, watcher, events, needs_restart: false, problem: None };
        for index in 0..directories.instances.len() {
            directories.watch_directory(index, "");
        }
        for directory in directories.sources.iter().filter_map(|file| file.parent()) {
            let watched = directories.watcher.watch(directory, RecursiveMode::NonRecursive);
            if let Err(cause) = watched
                && directory.exists()
            {
                directories.problem = Some(create_watch_error(cause));
            }
        }
        Ok(directories)
    }

    /// Returns whether the watcher must be recreated, for example after a directory was created or
    /// replaced.
    pub fn is_stale(&self) -> bool {
        self.needs_restart
            || self
                .instances
                .iter()
                .any(|(instance, initial_ids)| get_directory_ids(instance) != *initial_ids)
    }

    /// Waits up to `idle_timeout` for events, and returns whether history changed.
    pub fn wait_for_change(&mut self, idle_timeout: Duration) -> bool {
        let first = self.events.recv_timeout(idle_timeout).ok();
        let events: Vec<_> = first.into_iter().chain(self.events.try_iter()).collect();
        let mut changed = false;
        for event in events {
            match event {
                Ok(event) if !event.need_rescan() => {
                    for path in &event.paths {
                        changed |= self.record_event(path, event.kind);
                    }
                }
                _ => self.needs_restart = true,
            }
        }
        changed
    }

    fn record_event(&mut self, path: &Path, kind: EventKind) -> bool {
        // Only data writes are changes, because reading a database may create its write-ahead log.
        let mut changed = matches!(kind, EventKind::Modify(ModifyKind::Data(_)))
            && self.sources.iter().any(|file| file == path);
        let is_renamed = matches!(kind, EventKind::Modify(ModifyKind::Name(_)));
        for index in 0..self.instances.len() {
            let instance = &self.instances[index].0;
            match path.strip_prefix(&instance.real_session_directory).ok().and_then(Path::to_str) {
                None => {}
                Some("") => self.needs_restart |= kind.is_remove() || is_renamed,
                // Deletions are not synced, so they need no immediate run.
                Some(_) if kind.is_remove() => {}
                Some(relative_path) if (kind.is_create() || is_renamed) && is_directory(path) => {
                    changed |= instance.agent.may_contain_history(relative_path)
                        && self.watch_directory(index, relative_path);
                }
                Some(relative_path) => {
                    changed |= instance.agent.classify_path(relative_path).is_some()
                }
            }
        }
        changed
    }

    /// Watches `relative_path` of the instance at `index` and its subdirectories. Returns whether
    /// those directories already contain history.
    fn watch_directory(&mut self, index: usize, relative_path: &str) -> bool {
        let path = self.instances[index].0.real_session_directory.join(relative_path);
        let watched = match (USE_RECURSIVE_WATCH, relative_path) {
            (true, "") => self.watcher.watch(&path, RecursiveMode::Recursive),
            (true, _) => Ok(()),
            (false, _) => self.watcher.watch(&path, RecursiveMode::NonRecursive),
        };
        if let Err(cause) = watched
            && path.exists()
        {
            self.problem = Some(create_watch_error(cause));
        }
        let mut has_history = false;
        for file in fs::read_dir(&path).into_iter().flatten().flatten() {
            let child_path = Path::new(relative_path).join(file.file_name());
            let Some(child_path) = child_path.to_str() else { continue };
            let agent = &self.instances[index].0.agent;
            has_history |= if file.file_type().is_ok_and(|file_type| file_type.is_dir()) {
                agent.may_contain_history(child_path) && self.watch_directory(index, child_path)
            } else {
                agent.classify_path(child_path).is_some()
            };
        }
        has_history
    }
}

fn get_directory_ids(instance: &AgentInstance) -> DirectoryIds {
    let sources = instance.list_source_files();
    let directories = sources
        .iter()
        .filter_map(|file| file.parent())
        .chain([instance.agent.get_session_directory()]);
    directories
        .map(|path| fs::metadata(path).ok().map(|metadata| (metadata.dev(), metadata.ino())))
        .collect()
}

fn is_directory(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
}

fn create_watch_error(cause: notify::Error) -> Error {
    let hint = match cause.kind {
        ErrorKind::MaxFilesWatch => "raise the sysctl `fs.inotify.max_user_watches`",
        _ => "check the directory's permissions, and the system's limits on watching files",
    };
    Error::failed(format!("cannot watch for changes: {cause}")).hint(hint)
}
