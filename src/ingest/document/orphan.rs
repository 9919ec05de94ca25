//! Recognizes memory whose directory is named after a project in a former home directory.

use crate::agents::{Entry, FileKind};
use crate::digest::ContentHash;
use crate::error::Result;
use crate::format::Versions;
use crate::ingest::{FileReader, Source};
use crate::state::SyncedDocument;

impl FileReader<'_, '_> {
    /// Returns the record that the memory file with `digest` had before the home directory was
    /// renamed. With that record, the materialize stage moves the file to its project.
    pub(super) fn find_record_of_orphan(
        &self,
        digest: ContentHash,
    ) -> Result<Option<SyncedDocument>> {
        let Source { instance, entry, stream, .. } = &self.source;
        if entry.file_kind != FileKind::MergedDocument || !self.source.is_local() {
            return Ok(None);
        }
        let projects = self.projects.find_projects_by_directory_name(instance, &entry.directory)?;
        if projects.iter().any(|project| project.exists()) {
            return Ok(None);
        }
        let repository = &self.workspace.repository;
        let mut records = repository.synced().list_memory_records(&instance.key, &entry.file)?;
        records.retain(|(_, record)| record.digest == digest);
        if records.is_empty() {
            return Ok(None);
        }
        let segments = repository.state().list_versions(stream, entry.file_kind)?;
        let versions = Versions::new(&segments);
        let is_file_missing = |record: &SyncedDocument| {
            let Some(head) = versions.find_heads(record.base.iter().copied()).pop() else {
                return false;
            };
            let header = versions.get_header(head);
            let directory = self.projects.resolve_directory_name(instance, header);
            let path = instance.get_full_path(&Entry::format_path(&directory, None, &entry.file));
            self.projects.resolve_project(header).is_some_and(|project| project.is_dir())
                && !path.exists()
        };
        Ok(records.into_iter().map(|(_, record)| record).find(is_file_missing))
    }
}
