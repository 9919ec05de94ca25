//! Plans and writes the streams that can affect the same files.

use std::collections::BTreeMap;

use super::destination::Destination;
use super::effects::Effects;
use super::plan::{QueuedStream, SegmentArena, Trigger};
use crate::agents::FileKind;
use crate::error::Result;
use crate::format::{SessionGroupId, Stream};
use crate::pipeline::stages::materialize::writer::Writer;
use crate::workspace::AgentInstance;

/// The queued streams of one session group, or of one file that session groups share.
pub struct Job {
    /// Each stream, with its first line that may be new. The list is never empty.
    streams: Vec<QueuedStream>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum JobKey {
    SessionGroup(SessionGroupId),
    SharedFile(String),
}

impl Job {
    /// Groups `queued` into jobs that can run concurrently.
    pub fn group_streams(instance: &AgentInstance, queued: Vec<QueuedStream>) -> Vec<Self> {
        let mut streams_by_key = BTreeMap::<JobKey, Vec<QueuedStream>>::new();
        for (stream, line) in queued {
            let key = match instance.get_file_kind(&stream.file) {
                Some(FileKind::MergedDocument | FileKind::SharedLog) => {
                    JobKey::SharedFile(stream.file.clone())
                }
                _ => JobKey::SessionGroup(stream.group_id),
            };
            streams_by_key.entry(key).or_default().push((stream, line));
        }
        streams_by_key.into_values().map(|streams| Self { streams }).collect()
    }

    /// Updates the job's files, and returns the effects to record in the state.
    pub fn write_files(&self, destination: &Destination) -> Result<Effects> {
        let arena = SegmentArena::new();
        let (first_stream, _) = &self.streams[0];
        let mut writer = Writer::new(destination, Trigger::Sync);
        match destination.instance.get_file_kind(&first_stream.file) {
            Some(FileKind::MergedDocument) => {
                writer.apply_plan(
                    writer.create_planner(&arena).plan_merged_document(first_stream, |_| true)?,
                );
            }
            Some(FileKind::SharedLog) => {
                writer.apply_plan(writer.create_planner(&arena).plan_shared_log(&self.streams)?);
            }
            _ => {
                writer.load_files(first_stream.group_id)?;
                writer.apply_plan(writer.create_planner(&arena).plan_transcripts(&self.streams)?);
                // Sidecars are planned last, because their versions depend on the transcripts' new
                // end positions.
                writer.apply_plan(writer.create_planner(&arena).plan_sidecars(&self.streams)?);
            }
        }
        writer.effects.dequeued_streams =
            self.streams.iter().map(|(stream, _)| stream.clone()).collect();
        Ok(writer.effects)
    }
}

/// Removes the files of the closed sides in the session group of `decision_stream`.
pub fn remove_closed_sides(destination: &Destination, decision_stream: Stream) -> Result<Effects> {
    let arena = SegmentArena::new();
    let mut writer = Writer::new(destination, Trigger::Sync);
    writer.load_files(decision_stream.group_id)?;
    writer.apply_plan(writer.create_planner(&arena).plan_removals(&decision_stream)?);
    writer.effects.dequeued_streams.push(decision_stream);
    Ok(writer.effects)
}
