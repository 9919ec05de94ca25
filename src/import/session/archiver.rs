//! Adds the files of a validated bundle to the archive.

use jiff::Timestamp;

use super::clones::translate_clones;
use super::log::{MatchedLog, NewSegment, match_log};
use super::validation::MACHINE_PREFIX;
use crate::agents::{Entry, FileKind};
use crate::canonical::is_redacted;
use crate::error::{Error, Result};
use crate::format::{
    Base, BundleFile, Header, Position, Segment, Stream, TitleSource, extract_blobs,
};
use crate::import::summary::{Addition, Imported, Summary};
use crate::outcome::Outcome;
use crate::state::SegmentLocation;
use crate::workspace::{AgentInstance, Projects, Workspace};

const PERMISSIONS_NOTICE: &str = "the sender's permissions were not imported, so the agent asks \
                                  before it changes anything; change that inside the agent";

/// The end of an imported transcript, which identifies its side of a fork.
pub struct SessionEnd {
    /// The transcript's stream.
    pub stream: Stream,
    /// The position after the last imported line.
    pub tip: Position,
    last_ordinal: Option<u64>,
}

struct Archiver<'a> {
    workspace: &'a Workspace<'a>,
    projects: Projects<'a>,
    instance: &'a AgentInstance,
    /// The end of the last transcript, which the next transcript must continue.
    end: Option<SessionEnd>,
    has_restricted_permissions: bool,
}

/// Archives the new content of `files`. Nothing is archived if any file is refused.
pub fn archive_files(
    workspace: &Workspace,
    mut files: Vec<BundleFile>,
    summary: &mut Summary,
    outcome: &mut Outcome,
) -> Result<Option<SessionEnd>> {
    let instance = select_instance(workspace, &files)?;
    for file in &mut files {
        file.header.stream.agent.clone_from(&instance.name);
    }
    for file in &files {
        if workspace.repository.state().is_forgotten(&file.header.stream)? {
            summary.forgotten = files.len();
            return Ok(None);
        }
    }
    let projects = Projects::new(workspace)?;
    let mut archiver =
        Archiver { workspace, projects, instance, end: None, has_restricted_permissions: false };
    let mut new_segments = Vec::new();
    for mut file in files {
        let (segments, action) = archiver.select_new_segments(&mut file)?;
        let Header { session, stream, .. } = file.header;
        if segments.is_empty() {
            summary.unchanged += 1;
        } else {
            let file = Entry::format_path("", session.as_deref(), &stream.file);
            summary.imported.push(Imported { agent: stream.agent, session, file, action });
        }
        new_segments.extend(segments);
    }
    archiver.store_segments(new_segments)?;
    outcome
        .notices
        .extend(archiver.has_restricted_permissions.then(|| PERMISSIONS_NOTICE.to_owned()));
    Ok(archiver.end)
}

/// Returns the agent that already has the session, or else the agent that the headers name.
fn select_instance<'a>(
    workspace: &'a Workspace,
    files: &[BundleFile],
) -> Result<&'a AgentInstance> {
    let named = files.last().and_then(|file| workspace.find_agent(&file.header.stream.agent));
    let named = named.ok_or_else(|| Error::failed("the agent is not enabled"))?;
    let group_id = files.last().map(|file| file.header.stream.group_id);
    let others = workspace.instances.iter().filter(|instance| instance.kind == named.kind);
    for instance in [named].into_iter().chain(others) {
        if !workspace.repository.state().list_stream_activity(&instance.name, group_id)?.is_empty()
        {
            return Ok(instance);
        }
    }
    Ok(named)
}

impl Archiver<'_> {
    fn select_new_segments(
        &mut self,
        file: &mut BundleFile,
    ) -> Result<(Vec<NewSegment>, Addition)> {
        let is_transcript = self.is_transcript(&file.header.stream);
        if is_transcript {
            self.use_archived_name(&mut file.header.stream)?;
        }
        translate_clones(self.workspace, &self.projects, self.instance, file)?;
        let header = &file.header;
        let directory = self.projects.resolve_directory_name(self.instance, header);
        let entry = self.instance.validate_incoming_path(
            &directory,
            header.session.as_deref(),
            &header.stream.file,
        )?;
        let archived = self.list_segments(&header.stream)?;
        if entry.file_kind.is_document() {
            // Another version could replace the archived version.
            let parts = if archived.is_empty() { self.split_document(file) } else { Vec::new() };
            return Ok((parts, Addition::Added));
        }
        let mut log = match_log(
            self.workspace,
            &self.projects,
            self.instance,
            &entry,
            file,
            archived.clone(),
        )?;
        self.has_restricted_permissions |= log.has_restricted_permissions;
        let has_later_lines =
            archived.iter().any(|segment| has_line_after(segment, log.shared_position));
        let addition = match archived.last() {
            None => Addition::Added,
            Some(_) if has_later_lines && log.tip != log.shared_position => Addition::Forked,
            Some(_) => Addition::Extended,
        };
        if let Some(last) = archived.last().filter(|_| log.shared_position.line > 0) {
            // New lines must not move or rename a session that the archive has.
            for (header, ..) in &mut log.segments {
                header.project = None;
                header.directory.clone_from(&last.header.directory);
                header.title.take_if(|title| title.source == TitleSource::Prompt);
            }
        }
        if is_transcript {
            self.link_base(&mut log)?;
            let stream = file.header.stream.clone();
            self.end = Some(SessionEnd { stream, tip: log.tip, last_ordinal: log.last_ordinal });
        } else if addition == Addition::Forked {
            // A second branch of a sidecar could be written in place of the archived branch.
            log.segments.clear();
        }
        Ok((log.segments, addition))
    }

    /// Renames a new transcript `stream` to the archived transcript of its session. A second file
    /// would hide the first, which only a revert in Codex may do, and only to imported turns.
    fn use_archived_name(&self, stream: &mut Stream) -> Result<()> {
        let state = self.workspace.repository.state();
        let mut activities = state.list_stream_activity(&stream.agent, Some(stream.group_id))?;
        activities.retain(|activity| self.is_transcript(&activity.stream));
        if activities.iter().any(|activity| activity.stream == *stream) {
            return Ok(());
        }
        let Some(base) = self.end.as_ref().filter(|end| end.stream.group_id == stream.group_id)
        else {
            if let Some(latest) = activities.into_iter().max_by_key(|activity| activity.active) {
                *stream = latest.stream;
            }
            return Ok(());
        };
        for activity in activities {
            let is_hidden = |segment: &Segment| {
                let is_inherited = activity.stream == base.stream
                    && segment.get_end_position().line <= base.tip.line;
                !is_inherited && !segment.header.machine.starts_with(MACHINE_PREFIX)
            };
            if self.list_segments(&activity.stream)?.iter().any(is_hidden) {
                return Err(Error::failed("it reverts turns that were written on your machines")
                    .hint("ask the sender to fork the session in Codex, and to export the fork"));
            }
        }
        Ok(())
    }

    /// Checks that the transcript `log` continues exactly the previous transcript, and records that
    /// base in its first segment.
    fn link_base(&self, log: &mut MatchedLog) -> Result<()> {
        if log.tip.line == 0 {
            return Err(Error::failed("the transcript has no turns"));
        }
        let base = match (&self.end, log.base_ordinal) {
            (None, None) => return Ok(()),
            (Some(end), Some(ordinal)) if end.last_ordinal == Some(ordinal) => {
                Base { stream: end.stream.clone(), position: end.tip, ordinal }
            }
            (None, Some(_)) => {
                return Err(Error::failed("the session continues another, which the file lacks"));
            }
            (Some(_), _) => return Err(Error::failed("the bundle has more than one session")),
        };
        if let Some((header, ..)) =
            log.segments.first_mut().filter(|_| log.shared_position.line == 0)
        {
            header.base = Some(base);
        }
        Ok(())
    }

    fn split_document(&self, file: &BundleFile) -> Vec<NewSegment> {
        let now = Timestamp::now();
        let transcript = self.end.as_ref().map(|end| end.tip);
        let convert_part = |(header, line_ids, body): (Header, _, &[u8])| {
            let dirs = header.project.iter().cloned().collect();
            (
                Header { written: now, active: now, transcript, dirs, ..header },
                line_ids,
                body.to_vec(),
            )
        };
        file.split_document().into_iter().map(convert_part).collect()
    }

    fn store_segments(&self, new_segments: Vec<NewSegment>) -> Result<()> {
        let repository = &self.workspace.repository;
        let pack = repository.store().create_pack_writer();
        let store_blob = |bytes: &[u8]| repository.store().add_blob_if_missing(&pack, bytes);
        let mut segments = Vec::new();
        for (mut header, line_ids, body) in new_segments {
            let (body, blobs) = match self.instance.get_file_kind(&header.stream.file) {
                Some(FileKind::Attachment) => (body.as_slice().into(), Vec::new()),
                _ => extract_blobs(&header, &body, self.instance.get_schema(), store_blob)?,
            };
            header.has_extracted_blobs = !blobs.is_empty();
            // An archive prefers an unredacted copy, if it receives one later.
            header.redacted = usize::from(is_redacted(&body));
            segments.push(pack.add_segment(header, line_ids, &body)?);
            segments.extend(blobs);
        }
        repository.archive_segments(pack, &segments)
    }

    fn is_transcript(&self, stream: &Stream) -> bool {
        self.instance.get_file_kind(&stream.file) == Some(FileKind::Transcript)
    }

    fn list_segments(&self, stream: &Stream) -> Result<Vec<Segment>> {
        self.workspace.repository.state().list_segments(SegmentLocation::Archive, stream, 0)
    }
}

/// Returns whether `segment` has a conversation line that continues `position`.
fn has_line_after(segment: &Segment, position: Position) -> bool {
    let mut lines = segment.iter_positions();
    lines.any(|(start, line_id)| start == position && line_id.is_conversation_line())
}
