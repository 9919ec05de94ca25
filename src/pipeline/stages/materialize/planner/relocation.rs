//! Plans the moves of files whose project is now in another directory on this machine.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use super::Planner;
use crate::agents::{DirectoryNaming, Entry, FileKind};
use crate::error::Result;
use crate::format::{Branch, Header, Position, Stream, Versions};
use crate::pipeline::stages::materialize::destination::Destination;
use crate::pipeline::stages::materialize::log_appender::check_line_finished;
use crate::pipeline::stages::materialize::plan::{Operation, Step, Trigger};
use crate::state::{DocumentState, LocalFile, SyncedDocument};

/// A memory file that belongs in another directory.
pub struct MisplacedMemory {
    pub entry: Entry,
    /// The name of the directory that the file belongs in.
    pub target_directory: String,
    file: LocalFile,
    pub synced: SyncedDocument,
}

impl MisplacedMemory {
    /// Returns the step that removes the file, which must follow the write to `target_directory`.
    pub fn create_removal<'a>(&self) -> Step<'a> {
        // Without a base, later memory in the old directory does not descend from this file.
        let state = DocumentState { base: Vec::new(), digest: self.synced.digest };
        let record = SyncedDocument::new(String::new(), state, None);
        Step::new(&self.entry, Operation::RemoveDocument { file: self.file.clone(), record })
    }
}

impl<'a> Planner<'a, '_> {
    /// Adds the steps that move the transcript `file` of `branch` to its project's new directory.
    /// Returns false if the file stays where it is.
    pub fn add_relocation(
        &self,
        steps: &mut Vec<Step<'a>>,
        file: &LocalFile,
        branch: &Branch,
    ) -> Result<bool> {
        let Destination { workspace, instance, projects, .. } = self.destination;
        // Other agents find a session by its id, and Codex forbids changing bytes that it has read.
        if instance.agent.get_directory_naming() != DirectoryNaming::ByProject {
            return Ok(false);
        }
        let Some(header) = branch.get_location_header() else { return Ok(false) };
        let Some(cursor) = &file.cursor else { return Ok(false) };
        let Some(old_project) = &cursor.project else { return Ok(false) };
        // A move that the agent has recorded is applied together with its lines.
        let has_pending_move = branch.get_tail_after(&cursor.chain).find_last_move().is_some();
        if has_pending_move || header.moved && !cursor.moved {
            return Ok(false);
        }
        let Some(project) = projects.find_new_project(header, old_project) else {
            return Ok(false);
        };
        if !self.should_move(header, old_project, &project) {
            return Ok(false);
        }
        let Some(entry) = instance.get_entry(file) else { return Ok(false) };
        let directory = instance.derive_directory_name(&project);
        let target =
            instance.validate_incoming_path(&directory, entry.session.as_deref(), &entry.file)?;
        if target != entry && instance.get_full_path(&target.get_path()).exists() {
            return Ok(false);
        }

        // A process follows its directory. None has the file open if the project was never here.
        let was_project_here = cursor.writer == workspace.machine.writer
            || !workspace.machine.clones.find_enclosing_clones(old_project).is_empty();
        if was_project_here {
            self.destination.check_not_running(old_project)?;
            self.destination.check_not_running(&project)?;
        }
        // The agent would write the rest of a partial line to the old path.
        check_line_finished(file.file_stat, cursor)?;
        let directories = projects.map_moved_directories(branch, old_project, &project);
        steps.push(Step::new(&target, Operation::RegisterDirectory { project: project.clone() }));
        // The rename comes first, so that a crash cannot leave two copies.
        if target != entry {
            let operation = Operation::MoveSession { directory: target.directory.clone() };
            self.add_write(steps, &entry, operation)?;
        }
        // The transcript is last, because its paths show whether the move is complete.
        let sidecars = self.files.iter().filter(|sidecar| {
            instance.get_entry(sidecar).is_some_and(|other| {
                other.file_kind == FileKind::Log
                    && other.session == entry.session
                    && other.directory == entry.directory
            })
        });
        for old_file in sidecars.filter(|sidecar| !sidecar.unread).chain([file]) {
            let Some(old_entry) = instance.get_entry(old_file) else { continue };
            let new_entry = Entry { directory: target.directory.clone(), ..old_entry };
            let mut file = LocalFile { path: new_entry.get_path(), ..old_file.clone() };
            let Some(cursor) = &mut file.cursor else { continue };
            cursor.project = Some(project.clone());
            let old_directory = entry.directory.clone();
            let directories = directories.clone();
            self.add_write(
                steps,
                &new_entry,
                Operation::TranslateLog { file, old_directory, directories },
            )?;
        }
        Ok(true)
    }

    /// Returns whether a session that belongs in `new_project` is moved there now.
    fn should_move(&self, header: &Header, old_project: &Path, new_project: &Path) -> bool {
        let Destination { workspace, projects, .. } = self.destination;
        // Containers can replace the repository at one path many times a day.
        let is_replaced = header.writer == workspace.machine.writer
            && old_project.is_dir()
            && !new_project.is_dir();
        // Most sessions of a deleted worktree are finished, and keep their original paths.
        let is_finished =
            self.trigger == Trigger::Sync && projects.is_in_deleted_worktree(old_project);
        !is_replaced && !is_finished
    }

    /// Returns the local files named like `stream` whose versions all belong in other directories.
    pub(super) fn find_misplaced_memory(
        &self,
        stream: &Stream,
        versions: &Versions,
        directories_by_id: &HashMap<Position, BTreeSet<String>>,
    ) -> Result<Vec<MisplacedMemory>> {
        let Destination { workspace, instance, .. } = self.destination;
        let repository = &workspace.repository;
        let mut misplaced = Vec::new();
        for file in repository.state().find_files_by_name(&instance.key, &stream.file)? {
            let Some(entry) = instance.get_entry(&file) else { continue };
            if entry.file != stream.file
                || entry.file_kind != FileKind::MergedDocument
                || file.unread
            {
                continue;
            }
            let own_stream = Stream { group_id: file.group_id, ..stream.clone() };
            let synced = repository.synced().get_document(&instance.key, &own_stream, "")?;
            let Some(synced) = synced else { continue };
            let heads = versions.find_heads(synced.base.iter().copied());
            let get_directories = |id| directories_by_id.get(id).into_iter().flatten();
            // Equal text has one id in all projects, so such a version identifies no directory.
            let head_directories = BTreeSet::from_iter(heads.iter().flat_map(get_directories));
            let [target_directory] = Vec::from_iter(head_directories)[..] else { continue };
            let is_archived_in_target = *target_directory != entry.directory
                && synced.base.iter().all(|id| versions.get_version(*id).is_some());
            // Forgotten lines exist only in the file.
            if !is_archived_in_target
                || !repository.state().list_tombstones_for(&own_stream)?.is_empty()
            {
                continue;
            }
            let header = versions.get_header(heads[0]);
            let ancestors = versions.collect_ancestors(heads.iter().copied());
            let has_version_in_source = ancestors.iter().any(|id| {
                directories_by_id
                    .get(id)
                    .is_some_and(|directories| directories.contains(&entry.directory))
            });
            if !has_version_in_source && !self.is_directory_in_use(&entry.directory, header)? {
                let target_directory = target_directory.clone();
                misplaced.push(MisplacedMemory { entry, target_directory, file, synced });
            }
        }
        Ok(misplaced)
    }

    /// Returns whether the memory of `header` should stay in the agent's directory `directory`.
    fn is_directory_in_use(&self, directory: &str, header: &Header) -> Result<bool> {
        let Destination { instance, projects, .. } = self.destination;
        let candidates = projects.find_projects_by_directory_name(instance, directory)?;
        let mut existing = candidates.iter().filter(|project| project.is_dir()).peekable();
        if existing.peek().is_some() {
            return Ok(existing.any(|project| projects.find_new_project(header, project).is_none()));
        }
        let has_new_project =
            projects.resolve_project(header).is_some_and(|project| project.is_dir());
        Ok(header.project.is_some()
            && !has_new_project
            && projects.find_repository(header).is_none())
    }
}
