//! Plans the removal of the files of the closed sides of a fork.

use super::Planner;
use crate::agents::{Entry, FileKind};
use crate::error::{Error, Result};
use crate::format::Stream;
use crate::pipeline::stages::materialize::destination::Destination;
use crate::pipeline::stages::materialize::plan::{
    FilePlan, OnError, Operation, Step, create_changed_error,
};
use crate::state::{Activity, LocalFile, SyncedLog};
use crate::workspace::{Session, build_sessions};

impl<'a> Planner<'a, '_> {
    /// Returns the plan that queues the removal of the closed session `id`, if it has a file.
    pub(super) fn plan_queued_removal(&self, stream: &Stream, id: &str) -> Option<FilePlan<'a>> {
        let file = self.files.iter().find(|file| file.session.as_deref() == Some(id))?;
        let entry = self.destination.instance.get_entry(file)?;
        let operation = Operation::QueueRemoval { decision_stream: stream.to_decision_stream() };
        let steps = vec![Step::new(&entry, operation)];
        Some(FilePlan { path: file.path.clone(), steps, error: None, on_error: OnError::Skip })
    }

    /// Plans the removal of each closed side in the session group of `decision_stream`.
    pub fn plan_removals(&self, decision_stream: &Stream) -> Result<Vec<FilePlan<'a>>> {
        let Destination { workspace, instance, .. } = self.destination;
        let repository = &workspace.repository;
        let decisions = workspace.load_decisions(decision_stream)?;
        let requeue = || OnError::Requeue(vec![(decision_stream.clone(), 0)]);
        if let Some(entry) = self.find_unread_transcript() {
            let fail = |_: &mut _| Err(create_changed_error());
            return Ok(vec![FilePlan::collect_steps(entry.get_path(), requeue(), fail)]);
        }
        let mut plans = Vec::new();
        for Activity { stream, .. } in repository
            .state()
            .list_stream_activity(&instance.name, Some(decision_stream.group_id))?
        {
            if instance.get_file_kind(&stream.file) != Some(FileKind::Transcript) {
                continue;
            }
            let segments = repository.load_current_segments(&stream, 0)?;
            let synced = repository.synced().list_logs(&instance.key, &stream)?;
            let sessions = build_sessions(instance, &segments, 0, self.files, &synced, &decisions);
            let required_ids = self.find_required_ids(&sessions);
            for session in &sessions {
                if !session.is_closed || required_ids.contains(&session.id) {
                    continue;
                }
                let files = self.list_own_files(session);
                let Some((first_file, _)) = files.first() else { continue };
                plans.push(FilePlan::collect_steps(first_file.path.clone(), requeue(), |steps| {
                    self.add_removal(steps, &stream, &files)
                }));
            }
        }
        Ok(plans)
    }

    /// Returns the transcript of `session`, and then the sidecars that no other transcript owns.
    /// Sidecars outlast the transcript, so that an interrupted removal leaves no partial session.
    fn list_own_files(&self, session: &Session) -> Vec<(&LocalFile, Entry)> {
        let own_path = session.local_status.get_local_file().map(|file| &file.path);
        let files = self.files.iter().filter(|file| file.session.as_ref() == Some(&session.id));
        let entries =
            files.filter_map(|file| Some((file, self.destination.instance.get_entry(file)?)));
        let (transcripts, mut sidecars): (Vec<_>, Vec<_>) =
            entries.partition(|(_, entry)| entry.file_kind == FileKind::Transcript);
        let (mut own_files, others): (Vec<_>, Vec<_>) =
            transcripts.into_iter().partition(|(file, _)| Some(&file.path) == own_path);
        sidecars.retain(|(_, sidecar)| {
            others.iter().all(|(_, other)| other.directory != sidecar.directory)
        });
        own_files.append(&mut sidecars);
        own_files
    }

    /// Adds the steps that remove all `files` of a side of `stream`, or none of them.
    fn add_removal(
        &self,
        steps: &mut Vec<Step<'a>>,
        stream: &Stream,
        files: &[(&LocalFile, Entry)],
    ) -> Result<()> {
        let (first_file, first_entry) = &files[0];
        if let Some(reason) = self.find_reason_to_retain(first_entry)? {
            steps.push(Step::new(first_entry, Operation::RetainFile { reason }));
            return Ok(());
        }
        self.destination.check_closed(first_entry)?;
        if let Some(project) = first_file.cursor.as_ref().and_then(|cursor| cursor.project.as_ref())
        {
            self.destination.check_not_running(project)?;
        }
        if files.iter().any(|(file, _)| file.unread) {
            return Err(create_changed_error());
        }
        if let Some((file, entry)) =
            files.iter().find(|(file, entry)| has_partial_line(file, entry))
        {
            let decision_stream = stream.to_decision_stream();
            let operation = Operation::TerminateLine { file: (*file).clone(), decision_stream };
            return self.add_write(steps, entry, operation);
        }
        for (file, entry) in files {
            if !self.destination.is_file_archived(entry, file.file_stat)? {
                let message = format!(
                    "the fork is closed, but the archive lacks lines of {}",
                    self.destination.instance.get_full_path(&file.path).display()
                );
                return Err(Error::failed(message)
                    .hint("run `chronicle verify`, or move the file away yourself"));
            }
        }
        for (file, entry) in files {
            let record = create_record(file, entry).map(|record| (stream.clone(), record));
            self.add_write(steps, entry, Operation::RemoveFile { file: (*file).clone(), record })?;
        }
        Ok(())
    }

    /// Returns why no later run can remove the file `entry` either, if there is such a reason.
    fn find_reason_to_retain(&self, entry: &Entry) -> Result<Option<String>> {
        let instance = self.destination.instance;
        // A mirror has only a part of what the agent's database has about a session.
        if instance.agent.as_database_mirror().is_some() {
            return Ok(Some(format!("it stays until you delete the session in {}", instance.name)));
        }
        let dependent = self.destination.find_dependent_file(entry)?;
        Ok(dependent.map(|path| format!("it stays because {} continues it", path.display())))
    }
}

fn has_partial_line(file: &LocalFile, entry: &Entry) -> bool {
    let cursor = file.cursor.as_ref().filter(|_| !entry.is_compressed);
    cursor.is_some_and(|cursor| cursor.offset < file.file_stat.size)
}

/// Returns the record of the removal of `file`, if it is a transcript.
fn create_record(file: &LocalFile, entry: &Entry) -> Option<SyncedLog> {
    let cursor = file.cursor.as_ref().filter(|_| entry.file_kind == FileKind::Transcript)?;
    Some(SyncedLog {
        session: entry.session.clone()?,
        generation: cursor.chain.generation,
        position: cursor.chain.position,
        active: cursor.latest.unwrap_or_default(),
        was_closed: true,
    })
}
