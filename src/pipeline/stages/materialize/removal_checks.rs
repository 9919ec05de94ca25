//! Checks that removing a local file loses no line and breaks no other session.

use std::fs::File;
use std::io::ErrorKind;
use std::path::PathBuf;

use super::destination::Destination;
use super::plan::create_changed_error;
use crate::agents::{Entry, FileKind};
use crate::canonical::{Mapper, Record, Syntax};
use crate::digest::Digest;
use crate::disk;
use crate::error::{Context, Result};
use crate::format::{Chain, LineId, Segment, Stream, Versions};
use crate::state::{FileStat, SegmentLocation};
use crate::workspace::{LineIdentifier, Lines};

impl Destination<'_> {
    /// Returns whether the archive has all of the file `entry`. It reads the file and the segments,
    /// because a cursor proves neither that a line is unedited nor that its segment is readable.
    ///
    /// Fails unless the file still has `file_stat`.
    pub fn is_file_archived(&self, entry: &Entry, file_stat: FileStat) -> Result<bool> {
        let file = self.open_entry(entry)?.ok_or_else(create_changed_error)?;
        if FileStat::from(&file.metadata()?) != file_stat {
            return Err(create_changed_error());
        }
        let stream = self.workspace.machine.get_stream(self.instance, entry);
        if entry.file_kind.is_document() {
            self.is_document_archived(&file, entry, &stream)
        } else {
            self.is_log_archived(&file, entry, &stream)
        }
    }

    fn is_log_archived(&self, file: &File, entry: &Entry, stream: &Stream) -> Result<bool> {
        let repository = &self.workspace.repository;
        let segments = repository.state().list_segments(SegmentLocation::Archive, stream, 0)?;
        let mut identifier = LineIdentifier::new(repository.store(), &self.projects, segments);
        let mut mapper = self.instance.create_mapper(&self.workspace.machine.home, entry);
        let mut lines = Lines::read_all(file, entry)?;
        let mut chain = Chain::default();
        while let bytes @ [_, ..] = lines.next()? {
            let schema = self.instance.get_schema();
            let Some(line) = identifier.identify_line(bytes, schema, &mapper, &mut chain)? else {
                return Ok(false);
            };
            mapper.read_base(&line.record);
            if identifier.find_copy(&line.record, &mapper, &chain)?.is_none()
                && !self.is_rendered_line(bytes, line.line_id, identifier.segments(), &mapper)?
            {
                return Ok(false);
            }
            chain.push(line.line_id);
        }
        Ok(true)
    }

    /// Returns whether a run would write the line `line_id` of `segments` as `bytes`. Writing can
    /// change more than paths, such as the model provider.
    fn is_rendered_line(
        &self,
        bytes: &[u8],
        line_id: LineId,
        segments: &[Segment],
        mapper: &Mapper,
    ) -> Result<bool> {
        for segment in segments {
            let Some(index) = segment.line_ids.iter().position(|id| *id == line_id) else {
                continue;
            };
            let lines = self.workspace.repository.store().read_lines(segment, index..index + 1)?;
            let mut localize = self.projects.create_localizer(
                self.instance,
                mapper,
                &segment.header,
                Syntax::Json,
            );
            let mut rendered = Vec::new();
            lines.iter().for_each(|line| localize(line, &mut rendered));
            if rendered.trim_ascii_end() == bytes.trim_ascii_end() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_document_archived(&self, file: &File, entry: &Entry, stream: &Stream) -> Result<bool> {
        let repository = &self.workspace.repository;
        let session = entry.session.as_deref().unwrap_or_default();
        let synced = repository.synced().get_document(&self.instance.key, stream, session)?;
        let digest = Digest::digest_reader(file)?;
        let Some(synced) = synced.filter(|synced| synced.digest.0 == digest) else {
            return Ok(false);
        };
        let segments = repository.state().list_versions(stream, entry.file_kind)?;
        let versions = Versions::new(&segments);
        let Some(parts) = synced.base.last().and_then(|id| versions.find_parts(*id)) else {
            return Ok(false);
        };
        for part in parts {
            repository.store().read_body(part)?;
        }
        Ok(true)
    }

    /// Returns the path of a local transcript that has the file `entry` as its base.
    pub fn find_dependent_file(&self, entry: &Entry) -> Result<Option<PathBuf>> {
        let Self { workspace, instance, .. } = *self;
        let schema = instance.get_schema();
        let Some(reference) = schema.get_base_reference(entry).filter(|_| schema.has_bases())
        else {
            return Ok(None);
        };
        for path in workspace.repository.state().list_file_stats(&instance.key)?.into_keys() {
            let other = instance.agent.classify_path(&path);
            let Some(other) = other.filter(|other| other.file_kind == FileKind::Transcript) else {
                continue;
            };
            let path = instance.get_full_path(&path);
            let base = self.read_base_reference(&other).context(|| {
                format!("cannot read {}, which may continue this session", path.display())
            })?;
            if base.as_deref() == Some(reference) {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }

    fn read_base_reference(&self, entry: &Entry) -> Result<Option<String>> {
        let Some(file) = self.open_entry(entry)? else { return Ok(None) };
        let schema = self.instance.get_schema();
        let mut lines = Lines::read_all(&file, entry)?;
        let record = Record::scan(lines.next()?, schema);
        Ok(schema.read_metadata(&record).base.map(|base| base.reference.to_owned()))
    }

    /// Opens the file `entry`, or returns `None` if it no longer exists.
    fn open_entry(&self, entry: &Entry) -> Result<Option<File>> {
        let path = self.instance.get_full_path(&entry.get_path());
        match disk::open_regular(&path, File::options().read(true)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            result => Ok(Some(result?)),
        }
    }
}
