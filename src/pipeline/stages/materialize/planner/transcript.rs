//! Plans the writes to a session group's transcripts.

use super::{Planner, SidecarOwner};
use crate::agents::{Entry, FileKind};
use crate::canonical::Record;
use crate::error::Result;
use crate::format::{Base, Branch, Format, Header, Stream, TitleSource};
use crate::pipeline::stages::materialize::destination::Destination;
use crate::pipeline::stages::materialize::plan::{
    FilePlan, OnError, Operation, QueuedStream, Step, create_changed_error,
};
use crate::state::{Cursor, LocalFile};
use crate::workspace::{LocalStatus, Session, build_sessions, list_open_fork_ids};

impl<'a> Planner<'a, '_> {
    /// Plans the transcripts among `streams`, and the sidecars of those that are new.
    pub fn plan_transcripts(&self, streams: &[QueuedStream]) -> Result<Vec<FilePlan<'a>>> {
        if let Some(entry) = self.find_unread_transcript() {
            let on_error = OnError::Requeue(streams.to_vec());
            return Ok(vec![FilePlan::collect_steps(entry.get_path(), on_error, |_| {
                Err(create_changed_error())
            })]);
        }
        let mut plans = Vec::new();
        for (stream, line) in streams {
            if self.destination.instance.get_file_kind(&stream.file) == Some(FileKind::Transcript) {
                plans.extend(self.plan_sessions(stream, *line)?);
            }
        }
        Ok(plans)
    }

    /// Plans one transcript for each branch of `stream` that reaches `first_line`.
    fn plan_sessions(&self, stream: &Stream, first_line: u32) -> Result<Vec<FilePlan<'a>>> {
        let Destination { workspace, instance, window, .. } = self.destination;
        let decisions = workspace.load_decisions(stream)?;
        // Only whole branches show which sides are closed.
        let first_line = if decisions.reaches_line(first_line) { 0 } else { first_line };
        let segments =
            self.arena.alloc(workspace.repository.load_current_segments(stream, first_line)?);
        let synced = workspace.repository.synced().list_logs(&instance.key, stream)?;
        let sessions =
            build_sessions(instance, segments, first_line, self.files, &synced, &decisions);
        // The lines before `first_line` are needed unless every session has a local file to extend.
        let is_local = |session: &Session| session.local_status.get_local_file().is_some();
        if first_line > 0 && (sessions.is_empty() || !sessions.iter().all(is_local)) {
            return self.plan_sessions(stream, 0);
        }

        let required_ids = self.find_required_ids(&sessions);
        let open_fork_ids = list_open_fork_ids(&sessions);
        let mut plans = Vec::new();
        for Session { id, branch, local_status, mut fork_ids, is_closed } in sessions {
            if is_closed && !required_ids.contains(&id) {
                plans.extend(self.plan_queued_removal(stream, &id));
                continue;
            }
            let on_error = OnError::RequeueTranscript((stream.clone(), first_line));
            let is_in_window =
                branch.get_last_header().is_some_and(|header| window.includes_session(header));
            match local_status {
                LocalStatus::Present(file) => {
                    plans.push(FilePlan::collect_steps(file.path.clone(), on_error, |steps| {
                        // Only a whole branch has the header that determines its project.
                        if first_line == 0 && self.add_relocation(steps, &file, &branch)? {
                            return Ok(());
                        }
                        self.add_branch_tail(steps, *file, &branch)
                    }));
                    continue;
                }
                LocalStatus::Absent if is_in_window => {}
                _ if required_ids.contains(&id) => {}
                LocalStatus::Absent | LocalStatus::Archived => continue,
            }
            let directory = self.destination.get_directory_name(&branch);
            let path = Entry::format_path(&directory, Some(&id), &stream.file);
            plans.push(FilePlan::collect_steps(path, on_error, |steps| {
                self.add_new_session(steps, &directory, &id, branch)?;
                let fork_id = fork_ids.pop().filter(|fork_id| open_fork_ids.contains(fork_id));
                if let Some((fork_id, last_step)) = fork_id.zip(steps.last()) {
                    steps.push(Step::new(&last_step.entry, Operation::ReportFork { fork_id }));
                }
                Ok(())
            }));
        }
        Ok(plans)
    }

    /// Returns the ids of the `sessions` that must be written because they are required bases.
    pub(super) fn find_required_ids(&self, sessions: &[Session]) -> Vec<String> {
        let find_id = |base: &Base| {
            let candidates =
                sessions.iter().filter(|session| session.branch.contains(base.position));
            let best = candidates.min_by_key(|session| {
                (session.local_status.get_local_file().is_none(), session.is_closed)
            })?;
            Some(best.id.clone())
        };
        self.destination.required_bases.iter().filter_map(find_id).collect()
    }

    /// Adds the steps for a session without a local file. Its sidecars are written first, so that
    /// the transcript never exists without them.
    pub fn add_new_session(
        &self,
        steps: &mut Vec<Step<'a>>,
        directory: &str,
        id: &str,
        branch: Branch<'a>,
    ) -> Result<()> {
        let Some(last_header) = branch.get_last_header() else { return Ok(()) };
        let stream = &last_header.stream;
        self.check_agent_kind(last_header)?;
        let entry =
            self.destination.instance.validate_incoming_path(directory, Some(id), &stream.file)?;
        self.destination.check_closed(&entry)?;
        self.check_absent(&entry)?;
        if let Some(header) = branch.get_location_header() {
            self.add_directory_registration(steps, &entry, header);
        }
        let owner = SidecarOwner::from_branch(&entry.directory, id, &branch);
        let sidecars = self.plan_all_sidecars(stream.group_id, &owner)?;
        steps.push(Step::new(&entry, Operation::WriteSidecars(sidecars)));
        self.add_write(steps, &entry, Operation::CreateLog { lines: branch })
    }

    /// Adds the steps that append the rest of `branch` to `file`, after moving the file if the
    /// session has moved.
    pub fn add_branch_tail(
        &self,
        steps: &mut Vec<Step<'a>>,
        mut file: LocalFile,
        branch: &Branch<'a>,
    ) -> Result<()> {
        let Some(mut entry) = self.destination.instance.get_entry(&file) else { return Ok(()) };
        let Some(cursor) = &file.cursor else { return Ok(()) };
        let lines = branch.get_tail_after(&cursor.chain);
        // A move is a metadata line, so `lines` lacks it if the file has continued without it.
        let missed_move = if cursor.moved { None } else { branch.find_last_move() };
        if let Some(move_header) = lines.find_last_move().or(missed_move) {
            self.add_move(steps, &mut entry, &mut file, move_header)?;
        }

        let is_appendable = !file.unread && !entry.is_compressed;
        let mut final_cursor = if is_appendable { file.cursor.clone() } else { None };
        if let Some((cursor, title)) = final_cursor.as_mut().zip(lines.get_title()) {
            cursor.update_title(title);
        }
        self.add_extension(steps, &entry, file, lines)?;
        if let Some(cursor) = final_cursor
            && let Some(line) = self.find_missing_title(&entry, &cursor, branch)?
        {
            self.add_write(steps, &entry, Operation::RepeatTitle { line })?;
        }
        Ok(())
    }

    /// Adds the steps for the move in `header`, and updates `entry` and `file` to their result.
    fn add_move(
        &self,
        steps: &mut Vec<Step<'a>>,
        entry: &mut Entry,
        file: &mut LocalFile,
        header: &Header,
    ) -> Result<()> {
        let Destination { instance, projects, .. } = self.destination;
        let directory = projects.resolve_directory_name(instance, header);
        let target =
            instance.validate_incoming_path(&directory, entry.session.as_deref(), &entry.file)?;
        if target.directory != entry.directory
            && !instance.get_full_path(&target.get_path()).exists()
        {
            self.add_write(
                steps,
                entry,
                Operation::MoveSession { directory: target.directory.clone() },
            )?;
            file.path = target.get_path();
            *entry = target;
        }
        if let Some(cursor) = &mut file.cursor {
            cursor.project = projects.resolve_project(header);
            cursor.moved = true;
        }
        steps.push(Step::new(entry, Operation::SaveFile(file.clone())));
        Ok(())
    }

    /// Returns the line with the title that the user last gave `branch`, if a file that ends at
    /// `cursor` lacks it. That happens if the title was set at a position before `cursor`.
    fn find_missing_title(
        &self,
        entry: &Entry,
        cursor: &Cursor,
        branch: &Branch,
    ) -> Result<Option<Vec<u8>>> {
        let title = branch.get_title().filter(|title| title.source == TitleSource::User);
        if title.is_none_or(|title| cursor.has_title(title)) {
            return Ok(None);
        }
        let mut segments = branch.line_ranges().iter().map(|(segment, _)| segment);
        let Some(segment) = segments.rfind(|segment| segment.header.title.as_ref() == title) else {
            return Ok(None);
        };
        // An upgrade must not change any file, so a title that format 1 omitted is not appended.
        if segment.header.format == Format::default() {
            return Ok(None);
        }

        // The header has the writer's paths, so only the rendered line can be compared.
        let schema = self.destination.instance.get_schema();
        for line in self.destination.render_each_line(entry, segment)?.into_iter().rev() {
            let title = schema.read_metadata(&Record::scan(&line, schema)).title;
            if let Some(title) = title.filter(|title| title.source == TitleSource::User) {
                return Ok((!cursor.has_title(&title)).then_some(line));
            }
        }
        Ok(None)
    }
}
