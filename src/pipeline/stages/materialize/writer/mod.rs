//! Applies plans. This is the only part of the stage that distinguishes a dry run.

mod document;
mod log;
mod relocation;
mod removal;
mod shared_log;

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::destination::Destination;
use super::effects::Effects;
use super::plan::{FilePlan, OnError, Operation, QueuedStream, SegmentArena, Trigger};
use super::planner::Planner;
use super::render::Sink;
use super::{Precondition, write_file};
use crate::agents::Entry;
use crate::error::{Cause, Error, Result};
use crate::format::{Header, SessionGroupId};
use crate::manifest::resolve_real_path;
use crate::mode::Mode;
use crate::outcome::{Change, FileDiagnostic};
use crate::pipeline::stages::materialize::plan::Step;
use crate::state::{FileStat, LocalFile};

/// Applies the plans for one session group, and collects their effects.
pub struct Writer<'a> {
    destination: &'a Destination<'a>,
    trigger: Trigger,
    /// The group's local files as they were last read, under their paths after any move.
    files: Vec<LocalFile>,
    /// The new stat of each moved file, by its new path.
    moved_stats: HashMap<String, FileStat>,
    pub effects: Effects,
}

impl<'a> Writer<'a> {
    pub fn new(destination: &'a Destination<'a>, trigger: Trigger) -> Self {
        Self {
            destination,
            trigger,
            files: Vec::new(),
            moved_stats: HashMap::new(),
            effects: Effects::default(),
        }
    }

    /// Loads the records of the local files in `group_id`.
    pub fn load_files(&mut self, group_id: SessionGroupId) -> Result<()> {
        let state = self.destination.workspace.repository.state();
        self.files = state.list_group_files(&self.destination.instance.key, group_id)?;
        Ok(())
    }

    /// Returns a planner whose file records include the effects of the plans applied so far.
    pub fn create_planner<'p>(&self, arena: &'p SegmentArena) -> Planner<'p, '_>
    where
        'a: 'p,
    {
        let Self { destination, trigger, .. } = *self;
        Planner {
            destination,
            arena,
            trigger,
            files: &self.files,
            written_files: &self.effects.files,
        }
    }

    /// Applies each of `plans`, records their errors, and returns whether all plans succeeded.
    pub fn apply_plan(&mut self, plans: Vec<FilePlan>) -> bool {
        let mut blocked_streams = Vec::new();
        let mut is_complete = true;
        for FilePlan { path, steps, error, on_error } in plans {
            if let OnError::RequeueTranscript(stream) = &on_error
                && blocked_streams.contains(stream)
            {
                continue;
            }
            let Some(error) = self.apply_steps(steps).err().or(error) else { continue };
            is_complete = false;
            match on_error {
                OnError::Skip => {
                    let full_path = self.destination.instance.get_full_path(&path);
                    self.effects.outcome.skipped.insert(FileDiagnostic::new(full_path, error));
                }
                OnError::Reject => {
                    let name = format!("{}:{path}", self.destination.instance.name);
                    self.effects.outcome.skipped.insert(FileDiagnostic::new(name, error));
                }
                OnError::Requeue(streams) => self.requeue_streams(streams, &path, error),
                OnError::RequeueTranscript(stream) => {
                    if error.cause == Cause::FileChanged {
                        blocked_streams.push(stream.clone());
                    }
                    self.requeue_streams(vec![stream], &path, error);
                }
            }
        }
        is_complete
    }

    fn apply_steps(&mut self, steps: Vec<Step>) -> Result<()> {
        let Destination { workspace, instance, .. } = self.destination;
        for step in steps {
            let action = step.get_action();
            let Step { entry, operation } = step;
            match operation {
                Operation::WriteSidecars(plans) => {
                    self.apply_plan(plans);
                }
                Operation::ReportFork { fork_id } => {
                    self.effects.outcome.forks.insert(fork_id);
                }
                Operation::QueueRemoval { decision_stream } => {
                    self.effects.requeued_streams.push((decision_stream, 0));
                }
                Operation::RetainFile { reason } => {
                    let path = instance.get_full_path(&entry.get_path());
                    let notice = format!("{} is a closed fork, but {reason}", path.display());
                    self.effects.outcome.notices.insert(notice);
                }
                _ if workspace.repository.mode() == Mode::Dry => {}
                _ => {
                    let _lock = match instance.agent.as_session_lock() {
                        Some(agent) if action.is_some() => agent.lock_session(&entry)?,
                        _ => None,
                    };
                    self.execute_operation(&entry, operation)?;
                }
            }
            self.effects.outcome.record_changes(
                action.map(|action| Change::to_file(action, &instance.name, &entry)),
            );
        }
        Ok(())
    }

    fn execute_operation(&mut self, entry: &Entry, operation: Operation) -> Result<()> {
        match operation {
            Operation::RegisterDirectory { project } => {
                if let Some(registry) = self.destination.instance.agent.as_directory_registry() {
                    registry.register_directory(&entry.directory, &resolve_real_path(&project))?;
                }
            }
            Operation::WriteSidecars(_)
            | Operation::ReportFork { .. }
            | Operation::QueueRemoval { .. }
            | Operation::RetainFile { .. } => {
                unreachable!("`apply_steps` applies the operations that a dry run shares")
            }
            Operation::TerminateLine { file, decision_stream } => {
                self.terminate_line(file, decision_stream)?
            }
            Operation::RemoveFile { file, record } => self.remove_file(entry, &file, record)?,
            Operation::MoveSession { directory } => self.move_session(entry, &directory)?,
            Operation::TranslateLog { file, old_directory, directories } => {
                self.translate_log(entry, self.apply_moved_stat(file), old_directory, &directories)?
            }
            Operation::RemoveDocument { file, record } => {
                self.remove_document(entry, &file, record)?
            }
            Operation::SaveFile(file) => self.effects.files.push(self.apply_moved_stat(file)),
            Operation::CreateLog { lines } => {
                self.write_log(entry, &lines, Precondition::Absent)?
            }
            Operation::ReplaceLog { file, lines } => {
                self.back_up_file(&file)?;
                self.write_log(entry, &lines, Precondition::HasStat(file.file_stat))?;
            }
            Operation::ExtendLog { file, lines } => {
                self.extend_log(entry, self.apply_moved_stat(file), &lines)?
            }
            Operation::DecompressLog { file, stream } => {
                self.decompress_log(entry, file, stream)?
            }
            Operation::RepeatTitle { line } => self.repeat_title(entry, &line)?,
            Operation::CopyLog { lines, provider } => self.copy_log(entry, &lines, provider)?,
            Operation::WriteDocument { version, old_digest } => {
                self.write_document(entry, &version, old_digest)?
            }
            Operation::SaveDocument { stream, record } => {
                self.effects.documents.push((stream, record))
            }
            Operation::RereadDocument { file } => {
                if let Some(file) = self.find_current_file(entry).or(file) {
                    self.mark_unread(file);
                }
            }
            Operation::ExtendSharedLog(append) => self.extend_shared_log(entry, *append)?,
        }
        Ok(())
    }

    /// Reports why the file at `path` was not written, and requeues `streams` for the next run.
    fn requeue_streams(&mut self, streams: Vec<QueuedStream>, path: &str, error: Error) {
        let instance = self.destination.instance;
        self.effects.outcome.record_file_error(instance.get_full_path(path), error);
        self.effects
            .outcome
            .postponed
            .extend(instance.agent.classify_path(path).and_then(|entry| entry.session));
        self.effects.requeued_streams.extend(streams);
    }

    /// Returns the latest record of the file `entry`.
    fn find_current_file(&self, entry: &Entry) -> Option<LocalFile> {
        let path = entry.get_path();
        self.files.iter().chain(&self.effects.files).rfind(|file| file.path == path).cloned()
    }

    /// Marks `file` as unread, so that the runner reads it before the next pass.
    fn mark_unread(&mut self, file: LocalFile) {
        self.effects.files.push(LocalFile { unread: true, ..file });
        self.effects.has_unread_files = true;
    }

    /// Writes the whole file `entry`, whose last segment has `last_header`.
    fn write_entry(
        &mut self,
        entry: &Entry,
        last_header: &Header,
        precondition: Precondition,
        write_content: impl FnOnce(Sink) -> Result<()>,
    ) -> Result<File> {
        let path = self.destination.instance.get_full_path(&entry.get_path());
        let file = write_file(&path, self.compute_mtime(last_header), precondition, write_content)?;
        self.record_directory_entry(&path);
        Ok(file)
    }

    /// Records that `path` is new in its directory, which may be new itself.
    fn record_directory_entry(&mut self, path: &Path) {
        let session_directory = self.destination.instance.agent.get_session_directory();
        let directories = path
            .ancestors()
            .skip(1)
            .take_while(|directory| directory.starts_with(session_directory));
        self.effects.changed_directories.extend(directories.map(PathBuf::from));
    }

    /// Returns the mtime for a file whose last segment has `last_header`.
    fn compute_mtime(&self, last_header: &Header) -> SystemTime {
        let now = SystemTime::now();
        match SystemTime::try_from(last_header.active) {
            Ok(active) if self.trigger == Trigger::Sync => active.min(now),
            _ => now,
        }
    }

    /// Returns a record without a cursor for the open `file` that was written for `entry`.
    fn create_file_record(&self, entry: &Entry, file: &File) -> Result<LocalFile> {
        let Destination { workspace, instance, .. } = self.destination;
        Ok(LocalFile {
            path: entry.get_path(),
            session: entry.session.clone(),
            group_id: workspace.machine.get_stream(instance, entry).group_id,
            file_stat: FileStat::from(&file.metadata()?),
            unread: false,
            cursor: None,
        })
    }
}
