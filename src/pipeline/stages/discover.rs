//! Finds the files that changed, from their metadata alone.

use std::borrow::Cow;
use std::fs::{self, DirEntry};
use std::io;

use rayon::prelude::*;

use super::StageResult;
use crate::agents::FileKind;
use crate::error::{Error, Result};
use crate::mode::Mode;
use crate::outcome::{Action, Change, FileDiagnostic, Outcome};
use crate::publishing::release_forgotten_lines;
use crate::state::{FileStat, FileStatsByPath, Journal, LocalFile};
use crate::workspace::{AgentInstance, Workspace, subscribe_agent};

/// Marks new and changed files as unread, and records deleted files.
pub fn run_stage(workspace: &Workspace) -> StageResult {
    Outcome::collect_from(|outcome| {
        if workspace.repository.mode() == Mode::Real {
            refresh_mirrors(workspace, outcome);
        }
        workspace.search_project_roots()?;
        scan_instances(workspace, outcome)
    })
}

fn refresh_mirrors(workspace: &Workspace, outcome: &mut Outcome) {
    for instance in &workspace.instances {
        let Some(mirror) = instance.agent.as_database_mirror() else { continue };
        for (path, error) in mirror.refresh_mirror() {
            outcome.record_file_error(path, error);
        }
    }
}

fn scan_instances(workspace: &Workspace, outcome: &mut Outcome) -> Result<()> {
    let state = workspace.repository.state();
    let scan_instance = |instance: &AgentInstance| {
        rayon::join(
            || state.list_file_stats(&instance.key),
            || {
                scan_directory(instance, "")
                    .into_iter()
                    .chain(stat_shared_logs(instance))
                    .collect::<Vec<_>>()
            },
        )
    };
    let scans: Vec<_> = workspace.instances.par_iter().map(scan_instance).collect();
    for (instance, (recorded_stats, scanned_paths)) in workspace.instances.iter().zip(scans) {
        let directory = instance.agent.get_session_directory();
        let agent = &instance.name;
        tracing::info!(
            %agent,
            directory = %directory.display(),
            exists = directory.exists(),
            file_count = scanned_paths.len(),
            "scanned"
        );
        record_changes(workspace, instance, recorded_stats?, scanned_paths, outcome)?;
        subscribe_agent(workspace, instance)?;
    }
    Ok(())
}

/// A path relative to the session directory, with its file stat or its error.
type ScannedPath = (String, Result<FileStat>);

fn record_changes(
    workspace: &Workspace,
    instance: &AgentInstance,
    mut recorded_stats: FileStatsByPath,
    scanned_paths: Vec<ScannedPath>,
    outcome: &mut Outcome,
) -> Result<()> {
    let state = workspace.repository.state();
    let mut changed_files = Vec::new();
    for (path, file_stat) in scanned_paths {
        match file_stat {
            Ok(file_stat) if recorded_stats.remove(&path) == Some(file_stat) => {}
            Ok(file_stat) => match instance.identify_file(&path) {
                Some(entry) => changed_files.push((entry, path, file_stat)),
                None => tracing::debug!(%path, "ignored a file that is not history"),
            },
            Err(cause) => {
                outcome.skipped.insert(FileDiagnostic::new(instance.get_full_path(&path), cause));
            }
        }
    }
    if changed_files.is_empty() && recorded_stats.is_empty() {
        return Ok(());
    }
    if workspace.repository.mode() == Mode::Real {
        record_directory_presence(workspace, instance, !changed_files.is_empty(), outcome);
    }
    state.run_transaction(|| {
        for (entry, path, file_stat) in changed_files {
            let stream = workspace.machine.get_stream(instance, &entry);
            let group_id = stream.group_id;
            let unread = !state.is_forgotten(&stream)?;
            state.save_file(
                &instance.key,
                &LocalFile {
                    path,
                    session: entry.session.clone(),
                    group_id,
                    file_stat,
                    unread,
                    cursor: None,
                },
            )?;
            if unread {
                outcome.record_changes([Change::to_file(Action::Changed, &instance.name, &entry)]);
            } else {
                let cause = Error::retry("the file was forgotten, so it is not archived");
                outcome
                    .waiting
                    .insert(FileDiagnostic::new(instance.get_full_path(&entry.get_path()), cause));
            }
        }
        for path in recorded_stats.keys() {
            record_deletion(workspace, instance, path, outcome)?;
        }
        // Deleting the state database or a crash can lose a transcript's pending registration.
        let Some(registry) = instance.agent.as_session_registry() else { return Ok(()) };
        for path in registry.list_unregistered_paths() {
            state.add_pending_registration(&instance.key, &path)?;
        }
        Ok(())
    })
}

/// Records that the session directory has disappeared, because materialize may create it again
/// although the agent has moved elsewhere.
fn record_directory_presence(
    workspace: &Workspace,
    instance: &AgentInstance,
    has_changed_files: bool,
    outcome: &mut Outcome,
) {
    let journal = Journal::new(&workspace.env.get_state_directory());
    let directory = instance.agent.get_session_directory();
    if !directory.exists() {
        journal.set_directory_missing(instance.derive_id(), true);
        outcome.notices.insert(format!(
            "{} has disappeared. If it has moved, set `agents.{}.root` in the manifest.",
            directory.display(),
            instance.name
        ));
    } else if has_changed_files {
        journal.set_directory_missing(instance.derive_id(), false);
    }
}

fn record_deletion(
    workspace: &Workspace,
    instance: &AgentInstance,
    path: &str,
    outcome: &mut Outcome,
) -> Result<()> {
    let state = workspace.repository.state();
    // Keep a shared log's cursor: its line ids prevent deleted lines from being
    // materialized again.
    match instance.get_file_kind(path) {
        Some(FileKind::SharedLog) => state.remove_file_keeping_cursor(&instance.key, path)?,
        _ => state.remove_file(&instance.key, path)?,
    }
    let entry = instance.agent.classify_path(path);
    if let Some(entry) = entry.as_ref().filter(|entry| entry.file_kind == FileKind::MergedDocument)
    {
        release_forgotten_lines(
            workspace,
            instance,
            &workspace.machine.get_stream(instance, entry),
        )?;
    }
    outcome
        .record_changes(entry.map(|entry| Change::to_file(Action::Gone, &instance.name, &entry)));
    Ok(())
}

fn stat_shared_logs(instance: &AgentInstance) -> impl Iterator<Item = ScannedPath> {
    instance.list_shared_log_paths().filter_map(|path| {
        let metadata = instance.get_full_path(&path).symlink_metadata().ok()?;
        let create_error = || {
            Error::failed("the path is not a regular file").hint("replace it with a regular file")
        };
        Some((path, metadata.is_file().then(|| FileStat::from(&metadata)).ok_or_else(create_error)))
    })
}

/// Lists the files in `directory` recursively. `directory` is empty or ends in a slash.
fn scan_directory(instance: &AgentInstance, directory: &str) -> Vec<ScannedPath> {
    tracing::debug!(directory = %instance.get_full_path(directory).display(), "scanning");
    let entries = fs::read_dir(instance.get_full_path(directory))
        .and_then(Iterator::collect::<Result<Vec<_>, _>>);
    match entries {
        Ok(files) => {
            files.par_iter().flat_map_iter(|file| scan_entry(instance, directory, file)).collect()
        }
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Vec::new(),
        Err(cause) => vec![(directory.to_owned(), Err(cause.into()))],
    }
}

fn scan_entry(instance: &AgentInstance, directory: &str, file: &DirEntry) -> Vec<ScannedPath> {
    let name = file.file_name();
    // `to_str` is several times faster than the lossy conversion.
    let name_text = name.to_str().map_or_else(|| name.to_string_lossy(), Cow::Borrowed);
    if instance.is_hidden(&name_text) {
        return Vec::new();
    }
    let path = [directory, &name_text].concat();
    let is_history = || instance.agent.classify_path(&path).is_some();
    let create_error = |cause: &str| {
        Err(Error::failed(cause).hint("rename it, or move it out of the session directory"))
    };
    let file_stat = match file.metadata() {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Vec::new(),
        Err(cause) => Err(cause.into()),
        Ok(metadata) if name.to_str().is_none() => {
            if !metadata.is_dir() && !is_history() {
                return Vec::new();
            }
            create_error("the file name is not valid UTF-8")
        }
        // An agent that has decompressed a file uses the uncompressed copy.
        Ok(_)
            if path
                .strip_suffix(".zst")
                .is_some_and(|plain| instance.get_full_path(plain).exists())
                && instance.agent.classify_path(&path).is_some_and(|entry| entry.is_compressed) =>
        {
            return Vec::new();
        }
        Ok(metadata) if metadata.is_file() => Ok(FileStat::from(&metadata)),
        Ok(metadata) if metadata.is_symlink() => match file.path().canonicalize() {
            // The target is discovered under its own path.
            Ok(target) if target.starts_with(&instance.real_session_directory) => {
                return Vec::new();
            }
            Ok(target) if target.is_dir() && instance.agent.may_contain_history(&path) => {
                Err(AgentInstance::create_outside_link_error())
            }
            _ if is_history() => Err(AgentInstance::create_outside_link_error()),
            _ => return Vec::new(),
        },
        Ok(metadata)
            if metadata.is_dir()
                && !path.ends_with(".jsonl")
                && instance.agent.may_contain_history(&path) =>
        {
            return scan_directory(instance, &(path + "/"));
        }
        Ok(_) if is_history() => create_error("the path is not a regular file"),
        Ok(_) => return Vec::new(),
    };
    vec![(path, file_stat)]
}
