//! Selects the lines of each source file to archive, and passes them to the canonicalize stage.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};

use super::geekmuse::Tokens;
use super::layout::Layout;
use super::outline::Outline;
use super::patch::{self, ArchivedBranch, ImportPatch};
use super::source::{Source, SourceDirectory, SourceKind, create_source_agent};
use super::summary::{Addition, Imported, Summary};
use crate::agents::{Entry, FileKind};
use crate::canonical::Record;
use crate::error::{Error, Result};
use crate::format::{Branch, Chain, build_branches};
use crate::ingest::{ForeignFile, archive_foreign_files};
use crate::outcome::{FileDiagnostic, Outcome};
use crate::state::{Cursor, SegmentLocation};
use crate::workspace::{AgentInstance, Workspace};

/// The number of files per commit. An interrupted import continues from the last commit.
const FILE_BATCH_SIZE: usize = 256;

pub struct Importer<'a> {
    /// The workspace, whose `machine.home` is the source's home directory.
    workspace: &'a Workspace<'a>,
    /// The tokens to expand, or `None` if the source is a backup.
    tokens: Option<Tokens>,
    scratch: &'a Path,
    summary: &'a mut Summary,
    outcome: &'a mut Outcome,
}

/// A source file, or the part of a source file that the archive lacks.
struct Candidate<'r> {
    file: ForeignFile<'r>,
    addition: Addition,
    _copy: Option<TempPath>,
}

impl<'a> Importer<'a> {
    pub fn new(
        workspace: &'a Workspace<'a>,
        kind: SourceKind,
        scratch: &'a Path,
        summary: &'a mut Summary,
        outcome: &'a mut Outcome,
    ) -> Self {
        let tokens = (kind == SourceKind::Repository)
            .then(|| Tokens::new(workspace.config, workspace.env, &workspace.machine.home));
        Self { workspace, tokens, scratch, summary, outcome }
    }

    pub fn import_source(mut self, source: &Source) -> Result<()> {
        self.workspace.progress.start_bytes("importing", 0);
        for directory in &source.directories {
            let instance = create_source_agent(
                &directory.config,
                self.workspace.env.home(),
                &self.summary.home,
            )?;
            // Documents are imported last, because memory derives its project from the sessions in
            // its directory.
            let (documents, logs): (Vec<_>, _) =
                directory.entries.iter().partition(|entry| entry.file_kind.is_document());
            self.import_files(directory, &instance, &logs)?;
            if self.tokens.is_none() {
                self.import_files(directory, &instance, &documents)?;
            }
        }
        Ok(())
    }

    fn import_files(
        &mut self,
        directory: &SourceDirectory,
        instance: &AgentInstance,
        entries: &[&Entry],
    ) -> Result<()> {
        let mut batch = Vec::new();
        let mut streams = HashSet::new();
        for entry in entries {
            let stream = self.workspace.machine.get_stream(instance, entry);
            if self.workspace.repository.state().is_forgotten(&stream)? {
                self.summary.forgotten += 1;
                continue;
            }
            // The batch is committed first, so that a second copy of a session is matched against
            // the first copy.
            if streams.contains(&stream) || batch.len() == FILE_BATCH_SIZE {
                self.archive_files(std::mem::take(&mut batch))?;
                streams.clear();
            }
            streams.insert(stream);
            let display_path = directory.display_path.join(entry.get_path());
            match self.collect_candidates(
                instance,
                (*entry).clone(),
                &directory.dir.join(entry.get_path()),
            ) {
                Ok(candidates) => batch.push((display_path, candidates)),
                Err(cause) => {
                    self.outcome.skipped.insert(FileDiagnostic::new(display_path, cause));
                }
            }
        }
        self.archive_files(batch)
    }

    fn archive_files(&mut self, batch: Vec<(PathBuf, Vec<Candidate>)>) -> Result<()> {
        let files: Vec<_> = batch
            .iter()
            .flat_map(|(_, candidates)| candidates)
            .map(|candidate| &candidate.file)
            .collect();
        let mut results = archive_foreign_files(self.workspace, &files)?.into_iter();
        for (display_path, candidates) in batch {
            let mut is_unchanged = true;
            for (candidate, result) in candidates.into_iter().zip(&mut results) {
                let ForeignFile { instance, entry, .. } = candidate.file;
                is_unchanged &= !result.has_new_segments && result.problem.is_none();
                if let Some(cause) = result.problem {
                    self.outcome.skipped.insert(FileDiagnostic::new(&display_path, cause));
                }
                if result.has_new_segments {
                    self.summary.imported.push(Imported {
                        agent: instance.name.clone(),
                        file: Entry::format_path("", entry.session.as_deref(), &entry.file),
                        session: entry.session,
                        action: candidate.addition,
                    });
                }
            }
            self.summary.unchanged += usize::from(is_unchanged);
        }
        Ok(())
    }

    fn collect_candidates<'r>(
        &self,
        instance: &'r AgentInstance,
        mut entry: Entry,
        path: &Path,
    ) -> Result<Vec<Candidate<'r>>> {
        let Workspace { machine, repository, .. } = self.workspace;
        let schema = instance.get_schema();
        let layout = Layout::for_agent_kind(instance.kind);
        let stored = repository.state().list_segments(
            SegmentLocation::Archive,
            &machine.get_stream(instance, &entry),
            0,
        )?;
        let create_candidate = |entry: &Entry, addition, cursor, copy: Option<TempPath>| {
            let path = copy.as_deref().unwrap_or(path).to_string_lossy().into_owned();
            Candidate {
                file: ForeignFile { instance, entry: entry.clone(), path, cursor },
                addition,
                _copy: copy,
            }
        };
        if entry.file_kind.is_document() {
            // An old version would be merged into the archived version, and would restore deleted
            // text.
            if !stored.is_empty() {
                return Ok(Vec::new());
            }
            return Ok(vec![create_candidate(&entry, Addition::Added, Cursor::default(), None)]);
        }

        let mut expanded = None;
        if let Some(tokens) = &self.tokens {
            entry.directory = tokens.expand_directory(&entry.directory, schema)?;
            tokens.expand_file(path, expanded.insert(self.create_scratch_file()?))?;
        }
        let path = expanded.as_deref().unwrap_or(path);
        let mut outline = Outline::read_file(path, schema, layout)?;
        let read_branch = |branch: &Branch| {
            ArchivedBranch::read_branch(branch, repository.store(), schema, layout)
        };
        let branches =
            build_branches(&stored, 0).iter().map(read_branch).collect::<Result<Vec<_>>>()?;
        let needs_header =
            branches.is_empty() && layout.is_some_and(|layout| layout.header_type.is_some());
        if outline.nodes.is_empty() {
            return Ok(Vec::new());
        } else if needs_header && !outline.nodes.iter().any(|node| node.is_header) {
            return Err(Error::failed(
                "the transcript has no header, so the agent cannot resume the session",
            )
            .hint("import another copy of the file"));
        } else if self.tokens.is_none() {
            let addition = branches.is_empty().then_some(Addition::Added);
            if let Some(addition) =
                addition.or_else(|| patch::classify_unmodified_file(&branches, &outline.nodes))
            {
                return Ok(vec![create_candidate(&entry, addition, Cursor::default(), None)]);
            }
        }

        let mut dirs = outline.dirs.iter().flat_map(|dir| dir.ancestors());
        let mut project = dirs
            .find(|dir| instance.is_project_directory(dir, &entry.directory))
            .map(Path::to_owned);
        // A directory's name can contain an old home path that no token replaced, or a hash of such
        // a path.
        if project.is_none() && self.tokens.is_some() && entry.file_kind == FileKind::Transcript {
            project = outline.dirs.iter().find(|dir| dir.is_absolute()).cloned();
            entry.directory =
                project.as_ref().map_or(entry.directory, |dir| instance.derive_directory_name(dir));
        }
        outline.restore_order();
        let patches = if branches.is_empty() {
            let chain = Chain::default();
            let lines = outline.nodes.iter().collect();
            vec![ImportPatch { addition: Addition::Added, chain, preceding_nodes: &[], lines }]
        } else {
            patch::compute_patches(&branches, &outline.nodes)
        };
        let stage_patch = |patch: ImportPatch| {
            let copy = self.copy_lines(instance, path, &patch)?;
            let titled = patch.preceding_nodes.iter().any(|node| node.is_prompt);
            let project = project.clone();
            let cursor = Cursor { chain: patch.chain, titled, project, ..Cursor::default() };
            Ok(create_candidate(&entry, patch.addition, cursor, Some(copy)))
        };
        patches.into_iter().map(stage_patch).collect()
    }

    /// Copies the lines of `patch` from the file at `path` to a temporary file.
    fn copy_lines(
        &self,
        instance: &AgentInstance,
        path: &Path,
        patch: &ImportPatch,
    ) -> Result<TempPath> {
        let source_file = File::open(path)?;
        let copy = self.create_scratch_file()?;
        let mut writer = BufWriter::new(File::create(&copy)?);
        let relink_key = Layout::for_agent_kind(instance.kind).and_then(|layout| layout.relink_key);
        let preceding_nodes = patch.preceding_nodes.iter().filter(|node| !node.is_header);
        let mut last_id = preceding_nodes.clone().rev().find_map(|node| node.id.as_ref());
        let mut ids: HashSet<_> = preceding_nodes.filter_map(|node| node.id.as_ref()).collect();
        for node in &patch.lines {
            let mut line = vec![0; (node.bytes.end - node.bytes.start) as usize];
            source_file.read_exact_at(&mut line, node.bytes.start)?;
            if node.parent.as_ref().is_some_and(|parent| !ids.contains(parent))
                && let (Some(key), Some(last_id)) = (relink_key, last_id)
                && let Some(range) = Record::scan(&line, instance.get_schema()).locate_field(key)
            {
                line.splice(range.start - 1..=range.end, serde_json::to_vec(last_id)?);
            }
            if !line.ends_with(b"\n") {
                line.push(b'\n');
            }
            writer.write_all(&line)?;
            if let Some(id) = &node.id
                && !node.is_header
            {
                ids.insert(id);
                last_id = Some(id);
            }
        }
        writer.flush()?;
        Ok(copy)
    }

    fn create_scratch_file(&self) -> Result<TempPath> {
        Ok(NamedTempFile::new_in(self.scratch)?.into_temp_path())
    }
}
