//! Compares each line of the agents' files with the rendered line from the archive.

use std::collections::HashSet;
use std::fs::File;
use std::io::ErrorKind;

use rayon::prelude::*;

use super::segments::Inventory;
use super::{Damage, Fault, FileCounts, Verification};
use crate::agents::{Entry, FileKind};
use crate::canonical::{ComparableLine, Mapper, Record, is_redacted};
use crate::digest::Digest;
use crate::disk;
use crate::error::Result;
use crate::format::{Chain, LineId, Segment, Stream, Versions};
use crate::manifest::Level;
use crate::outcome::FileDiagnostic;
use crate::pipeline::discover_files;
use crate::repository::ForgottenLines;
use crate::workspace::{
    AgentInstance, IdentifiedLine, LineIdentifier, Lines, Projects, Workspace, canonicalize_record,
};

/// Compares all local files with `archive`, and adds the results to `verification`. The state must
/// not contain any file yet.
pub fn compare_files(
    workspace: &Workspace,
    archive: &Inventory,
    verification: &mut Verification,
) -> Result<()> {
    let outcome = discover_files(workspace)?;
    verification.skipped.extend(outcome.skipped);
    let mut files = Vec::new();
    for instance in &workspace.instances {
        for file in workspace.repository.state().list_unread_files(&instance.key)? {
            files.extend(
                instance
                    .get_entry(&file)
                    .filter(|entry| entry.file_kind != FileKind::SharedLog)
                    .map(|entry| (instance, entry, file.file_stat.size)),
            );
        }
    }
    files.sort_by_key(|(_, _, size)| std::cmp::Reverse(*size));
    workspace.progress.start_bytes("comparing", files.iter().map(|(_, _, size)| size).sum());

    let projects = &Projects::new(workspace)?;
    let compare_file = |(instance, entry, _): &(&AgentInstance, Entry, u64)| {
        let mapper = instance.create_mapper(&workspace.machine.home, entry);
        let mut file = Comparison {
            workspace,
            projects,
            instance,
            entry,
            mapper,
            counts: FileCounts::default(),
            edited: None,
        };
        let result = file.check_file(archive);
        (instance.get_full_path(&entry.get_path()), file.counts, file.edited, result)
    };
    let compared: Vec<_> = files.par_iter().with_max_len(1).map(compare_file).collect();
    for (path, counts, edited, result) in compared {
        verification.local.files += counts.files;
        verification.local.identical += counts.identical;
        verification.local.other_paths += counts.other_paths;
        verification.local.redacted += counts.redacted;
        verification.local.unarchived += counts.unarchived;
        if let Some((first, further_edits)) = edited {
            let further_edits = if further_edits == 0 {
                String::new()
            } else {
                format!(", as do {further_edits} more")
            };
            let detail = format!("line {first} differs from the archived one{further_edits}");
            verification.damage.insert(Damage::new(Fault::Edited, path.display(), detail));
        }
        verification.skipped.extend(result.err().map(|cause| FileDiagnostic::new(path, cause)));
    }
    Ok(())
}

/// The result of comparing a line with an archived line. Closer matches sort first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum LineMatch {
    Identical,
    OtherPaths,
    Redacted,
    Edited,
    Unarchived,
}

/// The comparison of one local file with the archive.
struct Comparison<'a> {
    workspace: &'a Workspace<'a>,
    projects: &'a Projects<'a>,
    instance: &'a AgentInstance,
    entry: &'a Entry,
    mapper: Mapper<'a>,
    counts: FileCounts,
    /// The number of the first edited line, and the count of further edited lines.
    edited: Option<(usize, usize)>,
}

impl Comparison<'_> {
    fn check_file(&mut self, archive: &Inventory) -> Result<()> {
        let stream = self.workspace.machine.get_stream(self.instance, self.entry);
        if self.workspace.repository.state().is_forgotten(&stream)? {
            return Ok(());
        }
        let path = self.instance.get_full_path(&self.entry.get_path());
        let file = match disk::open_regular(&path, File::options().read(true)) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(()),
            opened => opened?,
        };
        self.counts.files = 1;
        if self.entry.file_kind.is_document() {
            self.check_document(&file, &stream)
        } else {
            self.check_log(&file, archive.get_stream_segments(&stream))
        }
    }

    fn check_log(&mut self, file: &File, archived: &[Segment]) -> Result<()> {
        let mut segments = archived.to_vec();
        self.workspace.repository.remove_unsent_originals(&mut segments, 0)?;
        let edited_ids: HashSet<_> = archived
            .iter()
            .filter(|segment| segment.annotations.is_superseded)
            .map(|segment| segment.id)
            .collect();
        let is_original = |index: u32| edited_ids.contains(&segments[index as usize].id);
        let mut line_locations: Vec<(LineId, u32, u32)> = Vec::new();
        for (segment, index) in segments.iter().zip(0..) {
            line_locations.extend(
                segment.line_ids.iter().zip(0..).map(|(line_id, line)| (*line_id, index, line)),
            );
        }
        // An edit of a published line is compared with the original, which the other machines have.
        line_locations.sort_unstable_by_key(|&(line_id, index, line)| {
            (line_id, !is_original(index), index, line)
        });
        let store = self.workspace.repository.store();
        let mut identifier = LineIdentifier::new(store, self.projects, segments.to_vec());

        // Two rendered segments are cached, because another machine's metadata lines can interrupt
        // a segment that then continues.
        let mut segment_cache: Vec<(u32, Vec<Vec<u8>>)> = Vec::new();
        let mut lines = Lines::read_all(file, self.entry)?;
        let mut chain = Chain::default();
        for line_number in 1.. {
            let line = lines.next()?;
            let identified = identifier.identify_line(
                line,
                self.instance.get_schema(),
                &self.mapper,
                &mut chain,
            )?;
            let Some(IdentifiedLine { record, line_id, .. }) = identified else { break };
            chain.push(line_id);
            if self.mapper.read_base(&record) {
                segment_cache.clear();
            }
            let copies = line_locations
                [line_locations.partition_point(|location| location.0 < line_id)..]
                .iter();
            let mut closest = LineMatch::Unarchived;
            for &(_, index, line_index) in copies.take_while(|location| location.0 == line_id) {
                let segment = &segments[index as usize];
                match segment_cache.iter().position(|(cached_index, _)| *cached_index == index) {
                    Some(position) => segment_cache.swap(0, position),
                    None => {
                        segment_cache.truncate(1);
                        let lines = store.read_lines(segment, 0..segment.line_ids.len())?;
                        segment_cache
                            .insert(0, (index, self.render_records(segment, lines.iter())));
                    }
                }
                let archived =
                    segment_cache[0].1.get(line_index as usize).map_or(&[][..], Vec::as_slice);
                closest = closest.min(self.compare_line(line, archived, segment));
                if closest == LineMatch::Identical || is_original(index) {
                    break;
                }
            }
            self.count_line(line_number, line, closest);
        }
        Ok(())
    }

    fn check_document(&mut self, file: &File, stream: &Stream) -> Result<()> {
        let repository = &self.workspace.repository;
        let session = self.entry.session.as_deref().unwrap_or_default();
        let synced = repository.synced().get_document(&self.instance.key, stream, session)?;
        let digest = Digest::digest_reader(file)?;
        let base = synced
            .filter(|synced| synced.digest.0 == digest)
            .map(|synced| synced.base)
            .unwrap_or_default();
        let segments = repository.state().list_versions(stream, self.entry.file_kind)?;
        let versions = Versions::new(&segments);
        let is_archived =
            !base.is_empty() && base.iter().all(|&id| versions.find_parts(id).is_some());
        let has_forgotten_lines =
            !ForgottenLines::load_lines(repository, stream, self.entry.file_kind)?.is_empty();
        // A memory file that was merged with other versions or with forgotten lines differs from
        // every archived version.
        let is_merged = is_archived
            && self.entry.file_kind == FileKind::MergedDocument
            && (base.len() > 1 || has_forgotten_lines);
        // For any other document with several base versions, the file has the last version.
        let parts = base.last().filter(|_| !is_merged).and_then(|&id| versions.find_parts(id));

        let mut lines = Lines::new(file, 0, file.metadata()?.len())?;
        let mut line_number = 0;
        for part in parts.iter().flatten() {
            let text =
                self.render_records(part, [&repository.store().read_body(part)?[..]]).concat();
            for archived in text.split_inclusive(|byte| *byte == b'\n') {
                let line = lines.next()?;
                line_number += 1;
                self.count_line(line_number, line, self.compare_line(line, archived, part));
            }
        }
        let remaining_match = match &parts {
            None if is_merged => LineMatch::Identical,
            None => LineMatch::Unarchived,
            Some(parts) if parts.iter().any(|part| part.header.redacted > 0) => LineMatch::Redacted,
            Some(_) => LineMatch::Edited,
        };
        while let line @ [_, ..] = lines.next()? {
            line_number += 1;
            self.count_line(line_number, line, remaining_match);
        }
        Ok(())
    }

    /// Returns each of the `records` of `segment` as it would be written to this file.
    fn render_records<'b>(
        &self,
        segment: &Segment,
        records: impl IntoIterator<Item = &'b [u8]>,
    ) -> Vec<Vec<u8>> {
        let syntax = self.entry.get_syntax();
        let mut localize =
            self.projects.create_localizer(self.instance, &self.mapper, &segment.header, syntax);
        let mut rendered_records = Vec::new();
        for record in records {
            let mut rendered = Vec::with_capacity(record.len());
            localize(record, &mut rendered);
            rendered_records.push(rendered);
        }
        rendered_records
    }

    fn compare_line(&self, line: &[u8], archived: &[u8], segment: &Segment) -> LineMatch {
        // A record may have been archived before its newline was written.
        let [line, archived] =
            [line, archived].map(|text| text.strip_suffix(b"\n").unwrap_or(text));
        let digest_without_paths = |text| {
            let canonical =
                canonicalize_record(&self.mapper, &Record::from_plain_text(text), Level::Text);
            ComparableLine::new(&canonical).digest_template()
        };
        if line == archived {
            LineMatch::Identical
        } else if digest_without_paths(line) == digest_without_paths(archived) {
            LineMatch::OtherPaths
        } else if segment.header.redacted > 0 || is_redacted(archived) {
            LineMatch::Redacted
        } else {
            LineMatch::Edited
        }
    }

    fn count_line(&mut self, line_number: usize, line: &[u8], line_match: LineMatch) {
        self.workspace.progress.add_completed(line.len() as u64);
        match line_match {
            LineMatch::Identical => self.counts.identical += 1,
            LineMatch::OtherPaths => self.counts.other_paths += 1,
            LineMatch::Redacted => self.counts.redacted += 1,
            LineMatch::Unarchived => self.counts.unarchived += 1,
            LineMatch::Edited => {
                self.edited =
                    Some(self.edited.map_or((line_number, 0), |(first, further_edits)| {
                        (first, further_edits + 1)
                    }));
            }
        }
    }
}
