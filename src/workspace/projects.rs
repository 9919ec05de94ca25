//! Resolves the projects in segment headers to paths on this machine.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::clones::{CloneMapper, MAX_CLONE_COUNT, MappingContext, format_placeholder};
use super::stored_names::StoredNames;
use super::{AgentInstance, Machine, TOKENS_AGENT, Workspace, worktrees};
use crate::agents::DirectoryNaming;
use crate::canonical::{
    DirectoryMap, InheritedIndex, LineComparer, Mapper, RepositoryIdentity, Syntax, Token,
    Translator,
};
use crate::clock;
use crate::error::Result;
use crate::format::{Header, Segment, Stream};
use crate::manifest::{Level, resolve_real_path};
use crate::state::{ArchivedClone, SegmentLocation, State};

type ProjectsByDirectoryName = HashMap<String, BTreeSet<PathBuf>>;

/// Resolves project paths with the token declarations that the archive had at construction.
pub struct Projects<'a> {
    pub(super) machine: &'a Machine,
    instances: &'a [AgentInstance],
    state: &'a State,
    clone_mapper: CloneMapper<'a>,
    declarations: Vec<Header>,
    /// The projects of each directory name, by agent name. An agent's entry is built on first use.
    by_directory: Mutex<HashMap<String, ProjectsByDirectoryName>>,
    /// The results of [`Self::find_main_worktree`].
    main_worktrees: Mutex<HashMap<PathBuf, Option<PathBuf>>>,
    stored_names: StoredNames,
}

impl<'a> Projects<'a> {
    pub fn new(workspace: &'a Workspace) -> Result<Self> {
        let state = workspace.repository.state();
        let mut declarations = Vec::new();
        for declared in state.list_stream_activity(TOKENS_AGENT, None)? {
            let segments = state.list_segments(SegmentLocation::Archive, &declared.stream, 0)?;
            declarations.extend(segments.into_iter().map(|segment| segment.header));
        }
        Ok(Self {
            machine: &workspace.machine,
            instances: &workspace.instances,
            state,
            clone_mapper: CloneMapper::new(
                &workspace.machine.clones,
                &workspace.machine.home,
                workspace.config,
                state,
            ),
            declarations,
            by_directory: Mutex::default(),
            main_worktrees: Mutex::default(),
            stored_names: StoredNames::default(),
        })
    }

    /// Returns the comparer for copies of the lines in `segments`.
    pub fn create_comparer(&self, segments: &[Segment]) -> LineComparer {
        let mut comparer = LineComparer::default();
        comparer.tokens.extend(self.machine.tokens.iter().cloned());
        comparer.writers.insert((self.machine.name.clone(), self.machine.writer.0.0));
        let mut tokens = BTreeSet::new();
        for header in segments.iter().map(|segment| &segment.header).chain(&self.declarations) {
            tokens.extend(&header.tokens);
            comparer.writers.insert((header.machine.clone(), header.writer.0.0));
        }
        let stream = segments.first().map(|segment| &segment.header.stream);
        let group_clones = stream.map(|stream| self.list_group_clones(stream)).unwrap_or_default();
        tokens.extend(group_clones.iter().map(|clone| &clone.token));
        let (clone_tokens, named_tokens): (Vec<&Token>, Vec<&Token>) =
            tokens.into_iter().partition(|token| token.repository.is_some());
        comparer.tokens.extend(named_tokens.into_iter().cloned());
        comparer.tokens.extend(self.name_clones(&clone_tokens));
        comparer
    }

    /// Returns every directory that `tokens` may have been translated to, as tokens whose names are
    /// equal for the clones of one repository.
    fn name_clones(&self, tokens: &[&Token]) -> Vec<Token> {
        let mut named_tokens = Vec::new();
        for (index, token) in tokens.iter().enumerate().take(MAX_CLONE_COUNT) {
            let Some(repository) = &token.repository else { continue };
            let mut paths = vec![format_placeholder(token)];
            let copies = tokens.iter().filter(|other| other.is_clone_of(repository));
            paths.extend(copies.map(|other| other.path.clone()));
            let local_clones = self.machine.clones.list_clones_of(repository);
            paths.extend(local_clones.into_iter().map(|clone| clone.path));
            let name = format!("clone {index}");
            named_tokens.extend(paths.into_iter().map(|path| Token::from_name(&name, path)));
        }
        named_tokens
    }

    /// Returns the repositories of the session group of `stream`.
    pub fn list_repositories(&self, stream: &Stream) -> Result<BTreeSet<RepositoryIdentity>> {
        let clones = self.state.list_group_clones(stream)?.into_iter();
        Ok(clones
            .filter_map(|clone| clone.token.repository)
            .map(|repository| *repository)
            .collect())
    }

    /// Returns the repository's main working directory, if `directory` is in a linked worktree.
    pub fn find_main_worktree(&self, directory: &Path) -> Option<PathBuf> {
        let mut cache = self.main_worktrees.lock().unwrap_or_else(PoisonError::into_inner);
        let entry = cache.entry(directory.to_owned());
        entry.or_insert_with(|| worktrees::find_main_worktree(directory)).clone()
    }

    /// Returns the local path of the project in `header`.
    pub fn resolve_project(&self, header: &Header) -> Option<PathBuf> {
        let project = header.project.as_ref()?;
        Some(self.resolve_path(project, &self.map_directories(header)))
    }

    /// Returns the name of the local directory for the file of `header`, in its on-disk case.
    pub fn resolve_directory_name(&self, instance: &AgentInstance, header: &Header) -> String {
        self.resolve_stored_path(instance, &self.derive_directory_name(instance, header))
    }

    /// Returns `path`, which is relative to the session directory, in its on-disk case.
    pub fn resolve_stored_path(&self, instance: &AgentInstance, path: &str) -> String {
        self.stored_names.resolve_path(instance.agent.get_session_directory(), path)
    }

    /// Like [`Self::resolve_directory_name`], but in the case of the project in `header`.
    pub(super) fn derive_directory_name(
        &self,
        instance: &AgentInstance,
        header: &Header,
    ) -> String {
        let home = &self.machine.home;
        let has_fixed_name = instance.agent.get_directory_naming().as_fixed().is_some();
        let stored = match &header.directory {
            Some(stored) if !has_fixed_name => stored,
            _ => {
                let project = self.resolve_project(header).unwrap_or_else(|| home.expand_path("~"));
                return instance.derive_directory_name(&project);
            }
        };
        let mut name = format!("/{stored}").into_bytes();
        if let Some(translator) = self.create_translator(instance, header, Syntax::Text) {
            translator.translate_record(&std::mem::take(&mut name), Level::Text, &mut name);
        }
        self.render_directory(instance, &name[1..])
    }

    /// Returns the local form of the directory name `canonical`, without translating tokens.
    pub fn render_directory(&self, instance: &AgentInstance, canonical: &[u8]) -> String {
        let mut directory = Vec::new();
        instance
            .create_directory_name_mapper(&self.machine.home)
            .render_record(canonical, &mut directory);
        String::from_utf8_lossy(&directory).into_owned()
    }

    /// Returns every local path that can be a working directory of a session of `instance`.
    pub fn list_all_directories(&self, instance: &AgentInstance) -> Result<BTreeSet<PathBuf>> {
        Ok(self
            .state
            .list_all_working_directories(&instance.name)?
            .iter()
            .flat_map(|directory| self.list_candidate_paths(directory))
            .collect())
    }

    /// Returns a function that appends the local form of a record to a buffer. The record must be
    /// from the segment with this `header`.
    pub fn create_localizer<'r>(
        &self,
        instance: &'r AgentInstance,
        mapper: &'r Mapper,
        header: &Header,
        syntax: Syntax,
    ) -> impl FnMut(&[u8], &mut Vec<u8>) + use<'r> {
        let record_schema = instance.get_schema();
        let mut localize = create_localizer(
            mapper,
            self.create_translator(instance, header, syntax),
            header.level,
        );
        let mut inherited_localizers = Vec::new();
        for entry in &header.inherited {
            let find_local_project = || Some(self.abbreviate_path(&self.resolve_project(header)?));
            let context = MappingContext { is_own: false, find_local_project: &find_local_project };
            let translator =
                self.map_tokens(&entry.tokens, context).create_translator(record_schema, syntax);
            inherited_localizers.push(create_localizer(mapper, translator, Level::Text));
        }
        let create_index = || InheritedIndex::new(&header.tokens, &header.inherited, record_schema);
        let inherited_index = (!header.inherited.is_empty()).then(create_index);
        move |record, output| {
            let Some(index) = &inherited_index else { return localize(record, output) };
            for (line, entry_index) in index.assign_lines(record) {
                match entry_index {
                    Some(entry_index) => inherited_localizers[entry_index](line, output),
                    None => localize(line, output),
                }
            }
        }
    }

    /// Returns the translator from the token paths of `header` to this machine's, or `None` if they
    /// are equal.
    pub fn create_translator<'r>(
        &self,
        instance: &'r AgentInstance,
        header: &Header,
        syntax: Syntax,
    ) -> Option<Translator<'r>> {
        self.map_directories(header).create_translator(instance.get_schema(), syntax)
    }

    /// Returns the local directory for each token and clone that applies to `header`.
    pub fn map_directories(&self, header: &Header) -> DirectoryMap {
        let find_local_project = || {
            let instance =
                self.instances.iter().find(|instance| instance.name == header.stream.agent)?;
            let project = self.state.get_local_project(&instance.key, header.stream.group_id);
            Some(self.abbreviate_path(&project.ok()??))
        };
        let is_own = header.writer == self.machine.writer;
        let context = MappingContext { is_own, find_local_project: &find_local_project };
        self.map_tokens(&self.collect_tokens(header), context)
    }

    fn map_tokens(&self, writer_tokens: &[Token], context: MappingContext) -> DirectoryMap {
        let mut map = self.machine.tokens.map_directories(writer_tokens);
        self.clone_mapper.add_pairs(&mut map, writer_tokens, context);
        map
    }

    /// Returns the most likely local path for `directory`. Its writer is unknown, so the tokens and
    /// clones of all machines apply.
    pub fn resolve_likeliest_path(&self, directory: &str) -> PathBuf {
        let mut tokens = self.clone_mapper.find_tokens_by_path(directory, None);
        tokens.extend(self.declarations.iter().flat_map(|header| header.tokens.iter().cloned()));
        self.resolve_path(directory, &self.map_tokens(&tokens, MappingContext::UNKNOWN))
    }

    /// Returns every local path that `directory` resolves to: with each token declaration, in the
    /// local clone of its repository, and unchanged.
    pub fn list_candidate_paths(&self, directory: &str) -> BTreeSet<PathBuf> {
        let mut clone_tokens = self.clone_mapper.find_tokens_by_path(directory, None);
        // The directory may be this machine's own, and have nothing to do with another clone.
        if !clone_tokens.is_empty() && self.machine.home.expand_path(directory).exists() {
            clone_tokens.clear();
        }
        let declared_tokens = self.declarations.iter().map(|header| &header.tokens[..]);
        let token_lists = declared_tokens.chain([&clone_tokens[..], &[]]);
        let maps = token_lists.map(|tokens| self.map_tokens(tokens, MappingContext::UNKNOWN));
        maps.map(|map| self.resolve_path(directory, &map)).collect()
    }

    /// Returns the projects from which the name `directory` can be derived. A name cannot be
    /// decoded, so the candidates are the sessions' working directories and their ancestors, such
    /// as a repository's root.
    pub fn find_projects_by_directory_name(
        &self,
        instance: &AgentInstance,
        directory: &str,
    ) -> Result<BTreeSet<PathBuf>> {
        if instance.agent.get_directory_naming() != DirectoryNaming::ByProject {
            return Ok(BTreeSet::new());
        }
        let mut by_agent = self.by_directory.lock().unwrap_or_else(PoisonError::into_inner);
        if !by_agent.contains_key(&instance.name) {
            let mut directories = self.list_all_directories(instance)?;
            let clones = self.machine.clones.list_clones(|_| true);
            directories
                .extend(clones.iter().map(|clone| self.machine.home.expand_path(&clone.path)));
            let real_paths: Vec<_> =
                directories.iter().map(|directory| resolve_real_path(directory)).collect();
            let ancestors: BTreeSet<&Path> = directories
                .iter()
                .chain(&real_paths)
                .flat_map(|directory| directory.ancestors())
                .collect();
            let mut by_directory = ProjectsByDirectoryName::new();
            for project in ancestors {
                let directory = instance.agent.derive_directory_name(&project.to_string_lossy());
                by_directory.entry(directory).or_default().insert(project.to_owned());
            }
            by_agent.insert(instance.name.clone(), by_directory);
        }
        Ok(by_agent[&instance.name].get(directory).cloned().unwrap_or_default())
    }

    /// Returns the tokens in `header`, followed by the tokens that its writer declared later, and by
    /// the clones that other segments name for it.
    pub fn collect_tokens(&self, header: &Header) -> Vec<Token> {
        let is_later = |declared: &&Header| {
            declared.writer == header.writer
                && (declared.written >= header.written || clock::is_future(header.written))
        };
        let headers = [header].into_iter().chain(self.declarations.iter().filter(is_later));
        let mut tokens: Vec<_> = headers.flat_map(|header| header.tokens.iter().cloned()).collect();
        if header.session.is_some() {
            let mut clones = self.list_group_clones(&header.stream);
            // Only another machine may name the project's clone: the session is older than its
            // repository, or the writer had received it without having a clone.
            let covers_project = |clone: &ArchivedClone| {
                header.project.as_ref().is_some_and(|project| clone.token.covers_path(project))
            };
            let has_own_clone =
                clones.iter().any(|clone| clone.applies_to(header.writer) && covers_project(clone));
            clones.retain(|clone| {
                clone.applies_to(header.writer) || !has_own_clone && covers_project(clone)
            });
            clones.retain(|clone| tokens.iter().all(|token| token.path != clone.token.path));
            tokens.extend(clones.into_iter().map(|clone| clone.token));
        } else if tokens.iter().all(|token| token.repository.is_none()) {
            // Memory that names no clone belongs to the repository of its directory's sessions.
            for directory in &header.dirs {
                tokens
                    .extend(self.clone_mapper.find_tokens_by_path(directory, Some(header.writer)));
            }
        }
        tokens
    }

    fn list_group_clones(&self, stream: &Stream) -> Vec<ArchivedClone> {
        // An error of the state database is reported by the caller's next query.
        self.state.list_group_clones(stream).unwrap_or_default()
    }

    pub(super) fn abbreviate_path(&self, path: &Path) -> String {
        self.machine.home.abbreviate_path(path)
    }

    fn resolve_path(&self, directory: &str, map: &DirectoryMap) -> PathBuf {
        self.machine.home.expand_path(&map.translate_path(directory))
    }
}

/// Returns a function that translates canonical text stored at `level`, and renders it.
fn create_localizer<'r>(
    mapper: &'r Mapper,
    translator: Option<Translator<'r>>,
    level: Level,
) -> impl FnMut(&[u8], &mut Vec<u8>) + use<'r> {
    let mut translated = Vec::new();
    move |record, output| {
        let Some(translator) = &translator else { return mapper.render_record(record, output) };
        translated.clear();
        translator.translate_record(record, level, &mut translated);
        mapper.render_record(&translated, output);
    }
}
