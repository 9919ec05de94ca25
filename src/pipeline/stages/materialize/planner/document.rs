//! Plans the writes to documents: a merge for memory, and the latest version for all others.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Planner;
use super::relocation::MisplacedMemory;
use crate::agents::{Entry, FileKind};
use crate::digest::{ContentHash, Digest};
use crate::documents::{LocalSecrets, TextLoader, get_parts};
use crate::error::Result;
use crate::format::{Position, Segment, Stream, Versions};
use crate::merge::{join_lines, split_lines};
use crate::pipeline::stages::materialize::destination::Destination;
use crate::pipeline::stages::materialize::plan::{
    DocumentVersion, FilePlan, OnError, Operation, Step, Trigger, create_changed_error,
};
use crate::repository::ForgottenLines;
use crate::state::{DocumentState, SyncedDocument};

impl<'a> Planner<'a, '_> {
    /// Plans the merged documents that are named like `stream`, in each directory that passes
    /// `includes_directory`.
    pub fn plan_merged_document(
        &self,
        stream: &Stream,
        includes_directory: impl Fn(&str) -> bool,
    ) -> Result<Vec<FilePlan<'a>>> {
        let Destination { workspace, instance, projects, window, .. } = self.destination;
        let state = workspace.repository.state();
        let segments = self.arena.alloc(state.list_versions(stream, FileKind::MergedDocument)?);
        workspace.remove_separate_memory(segments);
        let segments: &[Segment] = segments;
        let versions = Versions::new(segments);
        let mut ids_by_directory = BTreeMap::<String, Vec<Position>>::new();
        let mut directories_by_id = HashMap::<Position, BTreeSet<String>>::new();
        let mut last_header_by_directory = HashMap::new();
        for segment in segments {
            let directory = projects.resolve_directory_name(instance, &segment.header);
            last_header_by_directory.insert(directory.clone(), &segment.header);
            directories_by_id
                .entry(segment.get_end_position())
                .or_default()
                .insert(directory.clone());
            ids_by_directory.entry(directory).or_default().push(segment.get_end_position());
        }
        let misplaced = self.find_misplaced_memory(stream, &versions, &directories_by_id)?;
        // A directory is written only after the memory of another project has left it.
        ids_by_directory.retain(|directory, _| {
            includes_directory(directory)
                && misplaced.iter().all(|memory| memory.entry.directory != *directory)
        });

        let mut plans = Vec::new();
        for (directory, ids) in ids_by_directory {
            let path = Entry::format_path(&directory, None, &stream.file);
            let on_error = OnError::Requeue(vec![(stream.clone(), 0)]);
            let moved = Vec::from_iter(
                misplaced.iter().filter(|memory| memory.target_directory == directory),
            );
            let recreates_deleted = self.trigger == Trigger::Request || !moved.is_empty();
            plans.push(FilePlan::collect_steps(path, on_error, |steps| {
                let entry = instance.validate_incoming_path(&directory, None, &stream.file)?;
                let group_id = workspace.machine.get_stream(instance, &entry).group_id;
                let files = state.list_group_files(&instance.key, group_id)?;
                let select_heads = |local_ids: &[Position]| {
                    versions.find_heads(ids.iter().chain(local_ids).copied())
                };
                let planner = Planner { files: &files, ..*self };
                let has_file = planner.find_local_file(&entry).is_some();
                let is_required = recreates_deleted || has_file;
                if !is_required && !window.includes_project(last_header_by_directory[&directory]) {
                    return Ok(());
                }
                let heads = select_heads(&[]);
                let has_own_ids = heads.iter().all(|id| {
                    directories_by_id.get(id).is_none_or(|directories| directories.len() == 1)
                });
                if !is_required
                    && has_own_ids
                    && planner.is_deleted_elsewhere(stream, &versions, &heads)?
                {
                    return Ok(());
                }
                match moved.first() {
                    Some(memory) if !has_file => {
                        planner.add_moved_document(steps, &entry, &versions, memory)?
                    }
                    _ => planner.add_document(
                        steps,
                        &entry,
                        &versions,
                        select_heads,
                        recreates_deleted,
                    )?,
                }
                steps.extend(moved.iter().map(|memory| memory.create_removal()));
                Ok(())
            }));
        }
        Ok(plans)
    }

    /// Adds the steps that write the versions in `memory` as the new file `entry`. The text has the
    /// secrets of the old file, which the archive may have only in redacted form.
    fn add_moved_document(
        &self,
        steps: &mut Vec<Step<'a>>,
        entry: &Entry,
        versions: &Versions<'a>,
        memory: &MisplacedMemory,
    ) -> Result<()> {
        self.check_absent(entry)?;
        let Destination { workspace, instance, .. } = self.destination;
        let heads = versions.find_heads(memory.synced.base.iter().copied());
        let Some(&latest_head) = heads.last() else { return Ok(()) };
        let parts = get_parts(versions, latest_head)?;
        let merged_text = self.build_text(entry, &memory.entry, versions, &heads, Some(&heads))?;
        let version = DocumentVersion { parts, merged_text };
        let digest = self.compute_digest(entry, &version)?;
        self.add_write(steps, entry, Operation::WriteDocument { version, old_digest: None })?;
        let record =
            SyncedDocument::new(String::new(), DocumentState { base: heads, digest }, None);
        let stream = workspace.machine.get_stream(instance, entry);
        steps.push(Step::new(entry, Operation::SaveDocument { stream, record }));
        Ok(())
    }

    /// Returns whether this machine had all `heads` of the memory `stream` in a file that was
    /// deleted, which may have been in the project's previous directory.
    fn is_deleted_elsewhere(
        &self,
        stream: &Stream,
        versions: &Versions,
        heads: &[Position],
    ) -> Result<bool> {
        let Destination { workspace, instance, .. } = self.destination;
        let repository = &workspace.repository;
        for (group_id, record) in
            repository.synced().list_memory_records(&instance.key, &stream.file)?
        {
            let synced_heads = versions.find_heads(record.base);
            if !heads.iter().all(|head| synced_heads.contains(head)) {
                continue;
            }
            let files = repository.state().list_group_files(&instance.key, group_id)?;
            if !files.iter().any(|file| file.path.ends_with(&stream.file)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Adds the steps that update the file `entry` to the heads that `select_heads` returns. The
    /// last head takes precedence. `select_heads` receives the versions that the file already has.
    ///
    /// With `recreates_deleted`, a deleted file is written even if it has no new version.
    pub(super) fn add_document(
        &self,
        steps: &mut Vec<Step<'a>>,
        entry: &Entry,
        versions: &Versions<'a>,
        select_heads: impl FnOnce(&[Position]) -> Vec<Position>,
        recreates_deleted: bool,
    ) -> Result<()> {
        let Destination { workspace, instance, projects, .. } = self.destination;
        let stream = workspace.machine.get_stream(instance, entry);
        let session = entry.session.clone().unwrap_or_default();
        let synced =
            workspace.repository.synced().get_document(&instance.key, &stream, &session)?;
        let file = self.find_local_file(entry);
        let heads = select_heads(self.get_local_ids(entry, synced.as_ref()));
        let Some(&latest_head) = heads.last() else { return Ok(()) };
        if let Some(synced) = &synced {
            let synced_heads = versions.find_heads(synced.base.iter().copied());
            let needs_write = match file {
                None => recreates_deleted,
                Some(_) => self.has_other_winner(entry, synced, versions, latest_head),
            };
            if !needs_write && heads.iter().all(|head| synced_heads.contains(head)) {
                return Ok(());
            }
        }
        let old_record = match (&file, &synced) {
            (None, _) => {
                self.check_absent(entry)?;
                None
            }
            (Some(file), Some(synced)) if !file.unread => Some(synced),
            (Some(_), _) => return Err(create_changed_error()),
        };

        let parts = get_parts(versions, latest_head)?;
        // A session that is stored as a single document may be the first file in its project's
        // directory.
        if let Some(project) = projects.resolve_project(versions.get_header(latest_head))
            && instance.is_project_directory(&project, &entry.directory)
        {
            steps.push(Step::new(entry, Operation::RegisterDirectory { project }));
        }
        let local_ids = old_record.map(|record| &record.base[..]);
        let merged_text = self.build_text(entry, entry, versions, &heads, local_ids)?;
        let version = DocumentVersion { parts, merged_text };
        let digest = self.compute_digest(entry, &version)?;
        let old_digest = old_record.map(|record| record.digest);
        if old_digest != Some(digest) {
            self.add_write(steps, entry, Operation::WriteDocument { version, old_digest })?;
        }
        if entry.file_kind == FileKind::Attachment && versions.has_provisional_winner(&heads) {
            steps.push(Step::new(entry, Operation::RereadDocument { file }));
        }
        let record = SyncedDocument::new(session, DocumentState { base: heads, digest }, synced);
        steps.push(Step::new(entry, Operation::SaveDocument { stream, record }));
        Ok(())
    }

    fn compute_digest(&self, entry: &Entry, version: &DocumentVersion) -> Result<ContentHash> {
        let mut digest = Digest::default();
        self.destination.render_document(entry, version, &mut |bytes| {
            digest.update(bytes);
            Ok(())
        })?;
        Ok(ContentHash(digest.finish()))
    }

    /// Returns the versions in `synced` that apply regardless of the directory or fork that they
    /// were stored for.
    fn get_local_ids<'h>(
        &self,
        entry: &Entry,
        synced: Option<&'h SyncedDocument>,
    ) -> &'h [Position] {
        let Some(synced) = synced else { return &[] };
        let is_local = entry.file_kind == FileKind::MergedDocument
            || synced.was_read
            || self.is_pinned(synced);
        if is_local { &synced.base } else { &[] }
    }

    /// Returns whether `synced` was recorded by version 0.1. Only a restore changes the version
    /// that such a record has selected.
    fn is_pinned(&self, synced: &SyncedDocument) -> bool {
        synced.recorded.is_none() && self.trigger == Trigger::Sync
    }

    /// Returns whether the file is an attachment that has the bytes of another head than `winner`.
    fn has_other_winner(
        &self,
        entry: &Entry,
        synced: &SyncedDocument,
        versions: &Versions,
        winner: Position,
    ) -> bool {
        let synced_winner = synced.base.last().map(|&id| versions.resolve_alias(id));
        entry.file_kind == FileKind::Attachment
            && !self.is_pinned(synced)
            && synced_winner != Some(winner)
    }

    /// Returns the text for `heads`, or `None` if the last head is written unchanged.
    ///
    /// `local_ids` are the versions in the file `source`, or `None` if that file does not exist.
    fn build_text(
        &self,
        entry: &Entry,
        source: &Entry,
        versions: &Versions,
        heads: &[Position],
        local_ids: Option<&[Position]>,
    ) -> Result<Option<Vec<u8>>> {
        let heads = if entry.file_kind == FileKind::MergedDocument {
            heads
        } else {
            &heads[heads.len() - 1..]
        };
        // Redaction markers can be replaced only with the lines of an existing file.
        if let [only] = *heads
            && (local_ids.is_none() || get_parts(versions, only)?.len() > 1)
        {
            return Ok(None);
        }
        let Destination { workspace, instance, projects, .. } = self.destination;
        let loader =
            TextLoader::new(workspace, projects, instance, entry).with_secrets_from(source);
        let mut history = loader.open_history(versions, heads, local_ids);
        for &head in heads {
            let is_binary =
                history.merge_versions(&[head])?.iter().any(|line| line.bytes.contains(&0));
            if is_binary {
                return Ok(None);
            }
        }
        let text = history.merge_versions(heads)?;
        let stream = workspace.machine.get_stream(instance, entry);
        let forgotten_lines =
            ForgottenLines::load_lines(&workspace.repository, &stream, entry.file_kind)?;
        let local_ids = match local_ids {
            Some(local_ids) if !forgotten_lines.is_empty() => local_ids,
            _ => return Ok(Some(join_lines(&text))),
        };
        let synced_text =
            history.merge_versions(&versions.find_heads(local_ids.iter().copied()))?;
        let local_lines =
            split_lines(&LocalSecrets::new(workspace.config, instance, entry).read_text()?);
        let mapper = instance.create_mapper(&workspace.machine.home, entry);
        let lines = forgotten_lines.insert_into(&text, &local_lines, &synced_text, &mapper);
        Ok(Some(join_lines(&lines)))
    }
}
