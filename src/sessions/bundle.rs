//! Builds the bundle of one session from the archive, with its secrets redacted.

mod selection;

use std::collections::{BTreeSet, HashSet};

use jiff::Timestamp;

use self::selection::{SelectedFile, select_files};
use crate::canonical::{Token, Translator};
use crate::error::Result;
use crate::format::{Bundle, BundleFile, Format, Header};
use crate::manifest::AgentKind;
use crate::secrets::{KnownSecrets, RuleMatches, Scanner};
use crate::sessions::{Archive, SecretScan, SessionSummary};
use crate::workspace::{AgentInstance, Projects, Workspace};

/// Returns the bytes of the bundle of `session`.
pub fn create_bundle(archive: &Archive, session: &SessionSummary) -> Result<Vec<u8>> {
    let workspace = &archive.workspace;
    let projects = Projects::new(workspace)?;
    let (instance, selected_files) = select_files(archive, &projects, session)?;
    let group_ids = BTreeSet::from_iter(selected_files.iter().map(|file| file.stream.group_id));
    let mut secret_values = Vec::new();
    for group_id in group_ids {
        let scan = SecretScan::scan_group(workspace, &instance.name, group_id, &HashSet::new())?;
        secret_values.extend(scan.values);
    }
    let builder = FileBuilder {
        workspace,
        projects,
        instance,
        scanner: Scanner::new(&workspace.config.secrets).with_agents(&workspace.config.agents),
        known_secrets: KnownSecrets::new(&secret_values),
    };
    let mut files = Vec::new();
    let mut total_size = 0;
    for selected_file in &selected_files {
        let body = builder.read_body(selected_file, total_size)?;
        total_size += body.len();
        files.push(BundleFile { header: builder.build_header(selected_file), body });
    }
    Bundle { files }.encode_bundle(|header| {
        instance.get_file_kind(&header.stream.file).is_some_and(|kind| kind.is_document())
    })
}

struct FileBuilder<'a> {
    workspace: &'a Workspace<'a>,
    projects: Projects<'a>,
    instance: &'a AgentInstance,
    scanner: Scanner,
    known_secrets: KnownSecrets,
}

impl FileBuilder<'_> {
    /// Returns the redacted content of `file`. All its writers' paths are translated to this
    /// machine's, so that the recipient needs none of their named tokens.
    fn read_body(&self, file: &SelectedFile, preceding_size: usize) -> Result<Vec<u8>> {
        let store = self.workspace.repository.store();
        let syntax = file.kind.get_syntax(&file.stream.file);
        let mut body = Vec::new();
        for (segment, lines) in &file.pieces {
            let header = &segment.header;
            let text = if file.kind.is_document() {
                store.read_body(segment)?
            } else {
                Vec::from_iter(store.read_lines(segment, lines.clone())?.iter()).concat()
            };
            let redacted = self.scanner.redact_with(
                header,
                &text,
                &self.known_secrets,
                &RuleMatches::default(),
            );
            let text = redacted.map_or(text, |redacted| redacted.body);
            let translator = self.projects.create_translator(self.instance, header, syntax);
            if file.kind.is_document() {
                append_record(&mut body, &text, translator.as_ref(), header);
            } else {
                for line in text.split_inclusive(|byte| *byte == b'\n') {
                    append_record(&mut body, line, translator.as_ref(), header);
                }
                body.extend((!text.ends_with(b"\n")).then_some(b'\n'));
            }
            Bundle::check_size((preceding_size + body.len()) as u64)?;
        }
        Ok(body)
    }

    /// Builds a new header, because the archived headers also describe lines that are not exported.
    fn build_header(&self, file: &SelectedFile) -> Header {
        let machine = &self.workspace.machine;
        let kind = self.instance.kind;
        let mut stream = file.stream.clone();
        if kind != AgentKind::Declared {
            kind.name().clone_into(&mut stream.agent);
        }
        let project = self.projects.resolve_project(&file.location);
        let project = project.map(|project| machine.home.abbreviate_path(&project));
        let levels = file.pieces.iter().map(|(segment, _)| segment.header.level);
        Header {
            stream,
            kind: kind.name().to_owned(),
            format: Format::CURRENT,
            session: Some(file.session.clone()),
            machine: machine.name.clone(),
            written: Timestamp::now(),
            level: levels.max().unwrap_or_default(),
            tokens: project.iter().flat_map(|project| self.list_clones(file, project)).collect(),
            directory: file.location.directory.clone().filter(|_| file.has_carried_directory),
            project,
            ..Header::default()
        }
    }

    /// Returns the clones that contain `project`, and the other working trees of their repositories
    /// in which `file` was written.
    fn list_clones(&self, file: &SelectedFile, project: &str) -> BTreeSet<Token> {
        let headers = file.pieces.iter().map(|(segment, _)| &segment.header);
        let mut clones = BTreeSet::new();
        for header in headers.chain([&file.location]) {
            let directory_map = self.projects.map_directories(header);
            for token in self.projects.collect_tokens(header) {
                let path = directory_map.translate_path(&token.path);
                let is_new = clones.iter().all(|clone: &Token| clone.path != path);
                let repository = token.repository.filter(|_| is_new);
                clones.extend(
                    repository
                        .map(|repository| Token::from_clone(path, *repository, token.is_linked)),
                );
            }
        }
        let project_clones = clones.iter().filter(|clone| clone.covers_path(project));
        let repositories =
            Vec::from_iter(project_clones.filter_map(|clone| clone.repository.clone()));
        clones.retain(|clone| repositories.iter().any(|repository| clone.is_clone_of(repository)));
        clones
    }
}

fn append_record(
    body: &mut Vec<u8>,
    record: &[u8],
    translator: Option<&Translator>,
    header: &Header,
) {
    match translator {
        Some(translator) => translator.translate_record(record, header.level, body),
        None => body.extend_from_slice(record),
    }
}
