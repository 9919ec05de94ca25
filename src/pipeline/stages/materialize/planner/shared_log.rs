//! Plans the lines that other machines add to a shared log, such as the prompt history.

use super::Planner;
use crate::agents::Entry;
use crate::canonical::Record;
use crate::error::Result;
use crate::format::{SessionGroupId, remove_superseded};
use crate::pipeline::stages::materialize::destination::Destination;
use crate::pipeline::stages::materialize::plan::{
    FilePlan, OnError, Operation, QueuedStream, SharedLogAppend,
};
use crate::state::{Cursor, LocalFile, SegmentLocation};

impl<'a> Planner<'a, '_> {
    /// Plans the shared log that all of `streams` belong to.
    pub fn plan_shared_log(&self, streams: &[QueuedStream]) -> Result<Vec<FilePlan<'a>>> {
        let (first_stream, _) = &streams[0];
        let Some(entry) = self.destination.instance.identify_file(&first_stream.file) else {
            return Ok(Vec::new());
        };
        let retried_streams = streams.iter().map(|(stream, _)| (stream.clone(), 0)).collect();
        let plan = FilePlan::collect_steps(
            entry.file.clone(),
            OnError::Requeue(retried_streams),
            |steps| {
                let append = self.collect_missing_lines(&entry, streams)?;
                if append.line_ids.is_empty() {
                    return Ok(());
                }
                self.add_write(steps, &entry, Operation::ExtendSharedLog(Box::new(append)))
            },
        );
        Ok(vec![plan])
    }

    fn collect_missing_lines(
        &self,
        entry: &Entry,
        streams: &[QueuedStream],
    ) -> Result<SharedLogAppend> {
        let Destination { workspace, instance, window, .. } = self.destination;
        let (file, mut cursor) = self.load_shared_log(entry)?;
        let known_ids = &mut cursor.chain.metadata_lines;
        let mut lines = Vec::new();
        let mut line_ids = Vec::new();
        let mut renamed_transcripts = Vec::new();
        for (stream, _) in streams {
            let mut segments =
                workspace.repository.state().list_segments(SegmentLocation::Archive, stream, 0)?;
            remove_superseded(&mut segments, 0);
            let is_included =
                segments.last().is_none_or(|last| window.includes_project(&last.header));
            if !is_included && self.list_transcript_paths(stream.group_id)?.is_empty() {
                continue;
            }
            for segment in segments {
                if segment.line_ids.iter().all(|line_id| known_ids.contains(line_id)) {
                    continue;
                }
                let rendered_lines = self.destination.render_each_line(entry, &segment)?;
                for (&line_id, line) in segment.line_ids.iter().zip(rendered_lines) {
                    if !known_ids.insert(line_id) {
                        continue;
                    }
                    let record = instance
                        .get_schema()
                        .read_shared_log(&Record::scan(&line, instance.get_schema()));
                    if record.name.is_some() {
                        renamed_transcripts.extend(self.list_transcript_paths(stream.group_id)?);
                    }
                    line_ids.push(line_id);
                    lines.push((record.time, line));
                }
            }
        }
        lines.sort_by_key(|(time, _)| *time);
        let bytes = lines.into_iter().flat_map(|(_, line)| line).collect();
        Ok(SharedLogAppend { file, cursor, bytes, line_ids, renamed_transcripts })
    }

    /// Returns the record of the file `entry` if it exists, and a cursor with the id of every
    /// current or deleted line.
    fn load_shared_log(&self, entry: &Entry) -> Result<(Option<LocalFile>, Cursor)> {
        let Destination { workspace, instance, .. } = self.destination;
        let state = workspace.repository.state();
        let stream = workspace.machine.get_stream(instance, entry);
        let files = state.list_group_files(&instance.key, stream.group_id)?;
        if let Some(file) = files.into_iter().find(|file| file.path == entry.get_path()) {
            let cursor = file.cursor.clone().unwrap_or_default();
            return Ok((Some(file), cursor));
        }
        let mut chain = state.get_cursor(&instance.key, &entry.file)?.unwrap_or_default().chain;
        let synced_ids =
            workspace.repository.synced().list_shared_log_line_ids(&instance.key, &stream)?;
        chain.metadata_lines.extend(synced_ids);
        Ok((None, Cursor { chain, ..Cursor::default() }))
    }

    fn list_transcript_paths(&self, group_id: SessionGroupId) -> Result<Vec<String>> {
        let Destination { workspace, instance, .. } = self.destination;
        let files = workspace.repository.state().list_group_files(&instance.key, group_id)?;
        let planner = Planner { files: &files, ..*self };
        Ok(planner.iter_transcripts().map(|(file, _)| file.path.clone()).collect())
    }
}
