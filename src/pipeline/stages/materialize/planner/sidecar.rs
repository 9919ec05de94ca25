//! Plans the writes to a transcript's sidecars, such as subagents and tool results.

use std::cell::OnceCell;

use super::Planner;
use crate::agents::{Entry, FileKind};
use crate::clock::is_future;
use crate::error::{Error, Result};
use crate::format::{
    Branch, Forks, Header, LineId, Position, Segment, SessionGroupId, Stream, Versions, WriterId,
    build_branches, is_extracted_blob, is_group_record,
};
use crate::pipeline::stages::materialize::destination::Destination;
use crate::pipeline::stages::materialize::plan::{
    FilePlan, OnError, Operation, QueuedStream, Step, Trigger, create_changed_error,
};
use crate::state::{Activity, LocalFile, SegmentLocation};
use crate::workspace::load_forks;

/// A local session that sidecars belong to.
pub struct SidecarOwner {
    pub directory: String,
    pub id: String,
    /// The writer of the session's last lines. If a sidecar has diverged, this writer's version is
    /// preferred.
    pub writer: WriterId,
    /// Whether the session is written as a new file, which also recreates its deleted sidecars.
    pub is_new: bool,
    /// The id of the transcript's last conversation line, which identifies its side of a fork.
    pub tip: Option<LineId>,
    /// The branches of its session group, loaded for the first sidecar that has several versions.
    pub forks: OnceCell<Forks>,
}

impl SidecarOwner {
    /// Creates the owner for a session that is written, or restored, from `branch`.
    pub fn from_branch(directory: &str, id: &str, branch: &Branch) -> Self {
        Self {
            directory: directory.to_owned(),
            id: id.to_owned(),
            writer: branch.get_last_header().map(|header| header.writer).unwrap_or_default(),
            is_new: true,
            tip: Some(branch.tip.line_id),
            forks: OnceCell::new(),
        }
    }
}

impl<'a> Planner<'a, '_> {
    /// Plans the sidecars among `streams`, for the sessions that were local before this job.
    pub fn plan_sidecars(&self, streams: &[QueuedStream]) -> Result<Vec<FilePlan<'a>>> {
        let mut plans = Vec::new();
        if self.find_unread_transcript().is_some() {
            return Ok(plans);
        }
        let mut sidecars = Vec::new();
        for (stream, _) in streams {
            match self.destination.instance.get_file_kind(&stream.file) {
                Some(FileKind::Transcript) => {}
                Some(_) => sidecars.push(stream),
                None if is_extracted_blob(&stream.file) || is_group_record(&stream.file) => {}
                None => {
                    let error = Error::failed("the path is not one of the agent's session files");
                    plans.push(FilePlan::collect_steps(
                        stream.file.clone(),
                        OnError::Reject,
                        |_| Err(error),
                    ));
                }
            }
        }
        if self.has_new_fork() {
            // Versions that were in conflict until now may belong to different sides of the fork.
            let (stream, _) = &streams[0];
            for owner in self.list_sidecar_owners(stream)? {
                plans.extend(self.plan_all_sidecars(stream.group_id, &owner)?);
            }
        } else if let Some(first_sidecar) = sidecars.first() {
            for owner in self.list_sidecar_owners(first_sidecar)? {
                for stream in &sidecars {
                    plans.push(self.plan_sidecar(stream, &owner)?);
                }
            }
        }
        Ok(plans)
    }

    /// Plans every sidecar in `group_id` for the session `owner`.
    pub fn plan_all_sidecars(
        &self,
        group_id: SessionGroupId,
        owner: &SidecarOwner,
    ) -> Result<Vec<FilePlan<'a>>> {
        let Destination { workspace, instance, .. } = self.destination;
        let mut plans = Vec::new();
        for Activity { stream, .. } in
            workspace.repository.state().list_stream_activity(&instance.name, Some(group_id))?
        {
            if let Some(FileKind::Log | FileKind::Attachment) = instance.get_file_kind(&stream.file)
            {
                plans.push(self.plan_sidecar(&stream, owner)?);
            }
        }
        Ok(plans)
    }

    /// Returns whether this job has written a new transcript beside an existing one.
    fn has_new_fork(&self) -> bool {
        let is_new_transcript = |file: &LocalFile| {
            let entry = self.destination.instance.get_entry(file);
            entry.is_some_and(|entry| entry.file_kind == FileKind::Transcript)
                && self.files.iter().all(|old_file| old_file.path != file.path)
        };
        self.iter_transcripts().next().is_some() && self.written_files.iter().any(is_new_transcript)
    }

    /// Returns the sessions that were local before this job. If the group has no transcript on any
    /// machine, `sidecar` is its own owner.
    fn list_sidecar_owners(&self, sidecar: &Stream) -> Result<Vec<SidecarOwner>> {
        let Destination { workspace, instance, .. } = self.destination;
        let mut owners = Vec::new();
        for (file, entry) in self.iter_transcripts() {
            let written_file = self.written_files.iter().rfind(|written| written.path == file.path);
            let Some(cursor) = &written_file.unwrap_or(file).cursor else { continue };
            let Some(id) = entry.session else { continue };
            owners.push(SidecarOwner {
                directory: entry.directory,
                id,
                writer: cursor.writer,
                is_new: false,
                tip: Some(cursor.chain.position.line_id),
                forks: OnceCell::new(),
            });
        }
        if !owners.is_empty() {
            return Ok(owners);
        }
        let streams = workspace
            .repository
            .state()
            .list_stream_activity(&instance.name, Some(sidecar.group_id))?;
        let is_transcript = |activity: &Activity| {
            instance.get_file_kind(&activity.stream.file) == Some(FileKind::Transcript)
        };
        if !streams.iter().any(is_transcript) {
            owners.extend(self.find_owner_without_transcript(sidecar)?);
        }
        Ok(owners)
    }

    /// Returns the owner for a file without a transcript, if it is local, recent or requested.
    pub fn find_owner_without_transcript(&self, stream: &Stream) -> Result<Option<SidecarOwner>> {
        let Destination { workspace, instance, projects, window, .. } = self.destination;
        let segments =
            workspace.repository.state().list_segments(SegmentLocation::Archive, stream, 0)?;
        let versions = Versions::new(&segments);
        let latest_head = versions.find_heads(segments.iter().map(Segment::get_end_position)).pop();
        let last_header = segments.last().map(|segment| &segment.header);
        let Some(header) = latest_head.map(|id| versions.get_header(id)).or(last_header) else {
            return Ok(None);
        };
        let Some(id) = header.session.clone() else { return Ok(None) };
        let is_new = self.trigger == Trigger::Request;
        let mut entries = self.files.iter().filter_map(|file| instance.get_entry(file));
        let directory = match entries.find(|entry| entry.file == stream.file) {
            Some(entry) => entry.directory,
            None if is_new || window.includes_session(header) => {
                projects.resolve_directory_name(instance, header)
            }
            None => return Ok(None),
        };
        let writer = header.writer;
        Ok(Some(SidecarOwner { directory, id, writer, is_new, tip: None, forks: OnceCell::new() }))
    }

    fn plan_sidecar(&self, stream: &Stream, owner: &SidecarOwner) -> Result<FilePlan<'a>> {
        let Destination { workspace, instance, .. } = self.destination;
        let segments: &[Segment] =
            self.arena.alloc(workspace.repository.load_current_segments(stream, 0)?);
        let path = Entry::format_path(&owner.directory, Some(&owner.id), &stream.file);
        Ok(FilePlan::collect_steps(path, OnError::Requeue(vec![(stream.clone(), 0)]), |steps| {
            let entry =
                instance.validate_incoming_path(&owner.directory, Some(&owner.id), &stream.file)?;
            if instance.get_schema().is_whole_session(&entry.file)
                && self.find_local_file(&entry).is_none()
                && let Some(last_segment) = segments.last()
            {
                self.check_agent_kind(&last_segment.header)?;
                self.add_directory_registration(steps, &entry, &last_segment.header);
            }
            if entry.file_kind.is_document() {
                self.add_attachment(steps, &entry, segments, owner)
            } else {
                self.add_sidecar_log(steps, &entry, stream, segments, owner)
            }
        }))
    }

    /// Adds the steps for the version among `segments` that is on the same side of a fork as `owner`.
    fn add_attachment(
        &self,
        steps: &mut Vec<Step<'a>>,
        entry: &Entry,
        segments: &'a [Segment],
        owner: &SidecarOwner,
    ) -> Result<()> {
        let Destination { workspace, instance, .. } = self.destination;
        let no_forks = Forks::default();
        let forks = match (segments, owner.forks.get()) {
            (_, Some(forks)) => forks,
            ([first, _, ..], None) => {
                let forks = load_forks(
                    workspace.repository.state(),
                    instance,
                    first.header.stream.group_id,
                )?;
                owner.forks.get_or_init(|| forks)
            }
            _ => &no_forks,
        };
        let versions = Versions::new(segments);
        let select_heads = |local_ids: &[Position]| {
            let heads = forks.select_heads(&versions, segments, owner.tip, local_ids);
            heads.into_iter().map(|(id, _)| id).collect()
        };
        self.add_document(steps, entry, &versions, select_heads, owner.is_new)
    }

    fn add_sidecar_log(
        &self,
        steps: &mut Vec<Step<'a>>,
        entry: &Entry,
        stream: &Stream,
        segments: &'a [Segment],
        owner: &SidecarOwner,
    ) -> Result<()> {
        let Destination { workspace, instance, .. } = self.destination;
        let file = self.find_local_file(entry);
        let chain = match &file {
            Some(file) => Some(&file.cursor.as_ref().ok_or_else(create_changed_error)?.chain),
            None => None,
        };
        let mut synced_logs = workspace.repository.synced().list_logs(&instance.key, stream)?;
        synced_logs.retain(|synced| synced.session == owner.id);
        let removed_log = synced_logs.iter().max_by_key(|synced| synced.active);
        let position =
            chain.map(|chain| chain.position).or(removed_log.map(|synced| synced.position));

        let rank_branch = |branch: &Branch| {
            let continues_file = position.is_none_or(|position| branch.contains(position));
            let rank_header =
                |last: &Header| (last.writer == owner.writer, !is_future(last.active), last.active);
            (continues_file, branch.get_last_header().map(rank_header))
        };
        let Some(branch) = build_branches(segments, 0).into_iter().max_by_key(rank_branch) else {
            return Ok(());
        };
        if let Some((file, chain)) = file.as_ref().zip(chain) {
            return self.add_extension(steps, entry, file.clone(), branch.get_tail_after(chain));
        }
        if owner.is_new || position != Some(branch.tip) {
            self.check_absent(entry)?;
            self.add_write(steps, entry, Operation::CreateLog { lines: branch })?;
        }
        Ok(())
    }
}
