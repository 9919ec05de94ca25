//! Plans the writes. The planner reads the archive and the local files, and modifies neither.

mod document;
mod relocation;
mod removal;
mod shared_log;
mod sidecar;
mod transcript;

pub use self::sidecar::SidecarOwner;
use super::destination::Destination;
use super::plan::{Operation, SegmentArena, Trigger, create_changed_error};
use crate::agents::{Entry, FileKind};
use crate::error::{Error, Result};
use crate::format::{Branch, Header};
use crate::pipeline::stages::materialize::plan::Step;
use crate::state::LocalFile;

/// Plans the writes for one session group.
#[derive(Clone, Copy)]
pub struct Planner<'a, 'f> {
    pub destination: &'a Destination<'a>,
    pub arena: &'a SegmentArena,
    pub trigger: Trigger,
    /// The group's local files, as they were last read.
    pub files: &'f [LocalFile],
    /// The records of the files that this job has written.
    pub written_files: &'f [LocalFile],
}

impl<'a> Planner<'a, '_> {
    fn find_local_file(&self, entry: &Entry) -> Option<LocalFile> {
        let path = entry.get_path();
        self.files.iter().find(|file| file.path == path).cloned()
    }

    /// Fails if the path of `entry` exists although the state has no record of it.
    fn check_absent(&self, entry: &Entry) -> Result<()> {
        let Destination { instance, projects, .. } = self.destination;
        let path = entry.get_path();
        if instance.get_full_path(&path).symlink_metadata().is_err() {
            return Ok(());
        }
        let stored_path = projects.resolve_stored_path(instance, &path);
        if stored_path == path {
            return Err(create_changed_error());
        }
        Err(Error::failed(format!(
            "the file system is case-insensitive, and already has {stored_path}"
        ))
        .hint("give the two files names that differ in more than case"))
    }

    /// Adds a step that changes the file `entry`, or fails if its session is open.
    pub fn add_write(
        &self,
        steps: &mut Vec<Step<'a>>,
        entry: &Entry,
        operation: Operation<'a>,
    ) -> Result<()> {
        self.destination.check_closed(entry)?;
        steps.push(Step::new(entry, operation));
        Ok(())
    }

    /// Adds the step that appends `lines`, which follow the last whole line of `file`.
    fn add_extension(
        &self,
        steps: &mut Vec<Step<'a>>,
        entry: &Entry,
        file: LocalFile,
        lines: Branch<'a>,
    ) -> Result<()> {
        let Some(last_header) = lines.get_last_header() else { return Ok(()) };
        if file.unread || file.cursor.is_none() {
            return Err(create_changed_error());
        }
        let operation = if entry.is_compressed {
            Operation::DecompressLog { file, stream: last_header.stream.clone() }
        } else {
            Operation::ExtendLog { file, lines }
        };
        self.add_write(steps, entry, operation)
    }

    /// Adds the step that registers the project in `header` with the agent, if the project is
    /// known.
    fn add_directory_registration(
        &self,
        steps: &mut Vec<Step<'a>>,
        entry: &Entry,
        header: &Header,
    ) {
        if let Some(project) = self.destination.projects.resolve_project(header) {
            steps.push(Step::new(entry, Operation::RegisterDirectory { project }));
        }
    }

    /// Fails if another kind of agent wrote the segment with this `header`.
    fn check_agent_kind(&self, header: &Header) -> Result<()> {
        let instance = self.destination.instance;
        if header.kind == instance.kind.name() {
            return Ok(());
        }
        let message = format!(
            "the agent `{}` is of the kind `{}` on {}, and `{}` here",
            instance.name,
            header.kind,
            header.machine,
            instance.kind.name()
        );
        Err(Error::failed(message).hint("give the two agents different names in the manifest"))
    }

    fn iter_transcripts(&self) -> impl Iterator<Item = (&LocalFile, Entry)> {
        let entries = self
            .files
            .iter()
            .filter_map(|file| Some((file, self.destination.instance.get_entry(file)?)));
        entries.filter(|(_, entry)| entry.file_kind == FileKind::Transcript)
    }

    /// Returns the local transcript of the session `id` whose stream has the name `file_name`.
    pub fn find_transcript(&self, file_name: &str, id: &str) -> Option<(LocalFile, Entry)> {
        let mut transcripts = self.iter_transcripts();
        let (file, entry) = transcripts
            .find(|(_, entry)| entry.file == file_name && entry.session.as_deref() == Some(id))?;
        Some((file.clone(), entry))
    }

    /// Returns a transcript that has changed since it was last read, so its branch is unknown.
    fn find_unread_transcript(&self) -> Option<Entry> {
        self.iter_transcripts().find(|(file, _)| file.unread).map(|(_, entry)| entry)
    }
}
