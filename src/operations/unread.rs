//! The agents' files that a command could not read, and which results each of them affects.

use std::collections::BTreeSet;
use std::path::Path;

use crate::agents::FileKind;
use crate::error::{Error, ErrorKind, Result};
use crate::format::SessionGroupId;
use crate::mode::Mode;
use crate::outcome::{Action, FileDiagnostic, Outcome};
use crate::pipeline::archive_local_files;
use crate::query::Selection;
use crate::sessions::SessionSummary;
use crate::workspace::{AgentInstance, Workspace};

/// The files whose latest content is missing from a workspace's archive.
pub struct UnreadFiles {
    files: Vec<UnreadFile>,
    /// Whether files were read into an overlay only, and so are missing from the real store.
    pub has_uncommitted_files: bool,
}

/// A file or directory that could not be read.
pub struct UnreadFile {
    diagnostic: FileDiagnostic,
    /// `None` if the path belongs to no agent.
    agent: Option<String>,
    scope: Scope,
}

/// The sessions that the path of an [`UnreadFile`] may contain.
enum Scope {
    /// One transcript of this session group.
    Transcript(SessionGroupId),
    /// A sidecar, a memory file or a prompt history of this session group.
    OtherFile(SessionGroupId),
    /// The sessions below a directory.
    Directory,
    /// Any session, as in an agent's database or a remote.
    Any,
}

impl UnreadFiles {
    /// Runs the discover and canonicalize stages, and returns the files that they could not read.
    pub fn archive_new_lines(workspace: &Workspace) -> Result<Self> {
        Self::from_outcome(workspace, archive_local_files(workspace)?)
    }

    /// Collects the diagnostics in `outcome`, which `workspace` produced. Returns an error if
    /// `outcome` has a failure.
    pub fn from_outcome(workspace: &Workspace, mut outcome: Outcome) -> Result<Self> {
        if let Some(failure) = outcome.failures.pop() {
            return Err(failure);
        }
        let is_overlay = workspace.repository.mode() == Mode::Dry;
        let has_uncommitted_files =
            is_overlay && outcome.changes.iter().any(|change| change.action == Action::Archived);
        if is_overlay {
            // A dry run does not refresh an agent's mirror.
            for instance in &workspace.instances {
                let Some(mirror) = instance.agent.as_database_mirror() else { continue };
                for (path, error) in mirror.list_unrefreshed_files() {
                    outcome.waiting.insert(FileDiagnostic::new(path, error));
                }
            }
        }
        let mut files = Vec::new();
        for diagnostic in outcome.skipped.into_iter().chain(outcome.waiting) {
            files.extend(UnreadFile::from_diagnostic(workspace, diagnostic)?);
        }
        Ok(Self { files, has_uncommitted_files })
    }

    /// Adds every unread file to `outcome`: to `skipped`, which sets the exit status, if it
    /// satisfies `affects_result`, and otherwise to `notices`.
    pub fn add_to_outcome(
        &self,
        outcome: &mut Outcome,
        affects_result: impl Fn(&UnreadFile) -> bool,
    ) {
        for file in &self.files {
            let FileDiagnostic { path, reason, .. } = &file.diagnostic;
            if affects_result(file) {
                outcome.skipped.insert(file.diagnostic.clone());
            } else {
                outcome.notices.insert(format!("skipped {path}: {reason}"));
            }
        }
    }

    /// Returns a new outcome that is filled by [`Self::add_to_outcome`].
    pub fn to_outcome(&self, affects_result: impl Fn(&UnreadFile) -> bool) -> Outcome {
        let mut outcome = Outcome::default();
        self.add_to_outcome(&mut outcome, affects_result);
        outcome
    }

    /// Appends the unread transcripts to a usage `error` from a session lookup, because they may
    /// contain the session.
    pub fn annotate_error(&self, mut error: Error) -> Error {
        if error.kind == ErrorKind::Usage {
            for file in self.files.iter().filter(|file| file.may_contain_transcript()) {
                error.message +=
                    &format!("\nskipped {}: {}", file.diagnostic.path, file.diagnostic.reason);
            }
        }
        error
    }
}

impl UnreadFile {
    /// Determines the agent and the scope of `diagnostic`. Returns `None` for a forgotten session's
    /// file.
    pub fn from_diagnostic(
        workspace: &Workspace,
        diagnostic: FileDiagnostic,
    ) -> Result<Option<Self>> {
        let path = Path::new(&diagnostic.path);
        for instance in &workspace.instances {
            let agent = Some(instance.name.clone());
            if instance.list_source_files().iter().any(|source| source == path) {
                return Ok(Some(Self { diagnostic, agent, scope: Scope::Any }));
            }
            let Some(relative_path) = get_relative_path(instance, path) else { continue };
            let Some(entry) = instance.identify_file(&relative_path) else {
                return Ok(Some(Self { diagnostic, agent, scope: Scope::Directory }));
            };
            let stream = workspace.machine.get_stream(instance, &entry);
            if workspace.repository.state().is_forgotten(&stream)? {
                return Ok(None);
            }
            let scope = if entry.file_kind == FileKind::Transcript
                || instance.get_schema().is_whole_session(&entry.file)
            {
                Scope::Transcript(stream.group_id)
            } else {
                Scope::OtherFile(stream.group_id)
            };
            return Ok(Some(Self { diagnostic, agent, scope }));
        }
        Ok(Some(Self { diagnostic, agent: None, scope: Scope::Any }))
    }

    /// Returns whether the file may belong to a session in `selected_ids`, or to a session that
    /// `selection` would have included.
    pub fn affects_selection(
        &self,
        selection: &Selection,
        selected_ids: &BTreeSet<String>,
    ) -> bool {
        selection.depends_on_all_sessions() && self.may_contain_transcript()
            || selected_ids.iter().any(|id| self.belongs_to_session(id, None))
    }

    /// Returns whether a list of all sessions may be incomplete or outdated without this file.
    pub fn may_contain_transcript(&self) -> bool {
        !matches!(self.scope, Scope::OtherFile(_))
    }

    /// Returns whether the file may belong to the agent `name`.
    pub fn belongs_to_agent(&self, name: &str) -> bool {
        self.agent.as_ref().is_none_or(|agent| agent.eq_ignore_ascii_case(name))
    }

    /// Returns whether the file may belong to the session `id`, whose transcript is at
    /// `local_path`.
    pub fn belongs_to_session(&self, id: &str, local_path: Option<&Path>) -> bool {
        if local_path.is_some_and(|path| path.starts_with(&self.diagnostic.path)) {
            return true;
        }
        match self.scope {
            Scope::Transcript(group_id) | Scope::OtherFile(group_id) => {
                group_id == SessionGroupId::from_session_id(id)
                    || id == format!("memory-{group_id}")
            }
            // A transcript in an unreadable directory has no known `local_path`.
            Scope::Directory => local_path.is_none() || self.diagnostic.path.contains(id),
            Scope::Any => true,
        }
    }

    /// Returns whether the file may belong to `session`.
    pub fn belongs_to_summary(&self, session: &SessionSummary) -> bool {
        self.belongs_to_agent(&session.agent)
            && self.belongs_to_session(&session.id, session.path.as_deref())
    }
}

/// Returns `path` relative to the directory of `instance`, or `None` if it is outside.
fn get_relative_path(instance: &AgentInstance, path: &Path) -> Option<String> {
    if let Some(shared_log) = instance
        .list_shared_log_paths()
        .find(|shared_log| instance.get_full_path(shared_log) == path)
    {
        return Some(shared_log);
    }
    let relative_path = path.strip_prefix(instance.agent.get_session_directory()).ok()?;
    Some(relative_path.to_string_lossy().into_owned())
}
