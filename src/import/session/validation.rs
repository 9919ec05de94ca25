//! Checks that a bundle has only the files of one session, and replaces its untrusted headers.

use std::collections::HashSet;
use std::path::Path;

use crate::agents::{DirectoryNaming, FileKind};
use crate::canonical::{MAX_LINE_BYTES, Token};
use crate::error::{Context, Error, Result};
use crate::format::{Bundle, BundleFile, Format, Header, SessionGroupId, Stream, WriterId};
use crate::manifest::AgentKind;
use crate::workspace::AgentInstance;

/// The start of the `machine` of imported segments, which distinguishes them from the user's own.
pub const MACHINE_PREFIX: &str = Header::IMPORTED_PREFIX;

const MAX_NAME_LENGTH: usize = 128;
const MAX_PATH_BYTES: usize = 1024;
const MAX_CLONE_COUNT: usize = 64;

/// Returns `bundle` with new headers, whose `agent` names one of `instances`.
pub fn validate_bundle(mut bundle: Bundle, instances: &[AgentInstance]) -> Result<Bundle> {
    let first = bundle.files.first().ok_or_else(|| Error::failed("the bundle is empty"))?;
    let instance = select_instance(instances, &first.header)?;
    let mut streams = HashSet::new();
    let mut transcript: Option<Header> = None;
    let mut has_sidecar = false;
    for BundleFile { header, body } in &mut bundle.files {
        let name = format!("{:.100}", header.stream.file);
        let mut validate_file = || {
            let (new_header, file_kind) = rebuild_header(instance, header)?;
            *header = new_header;
            let has_same_session =
                transcript.as_ref().is_some_and(|last| last.session == header.session);
            let is_transcript = file_kind == FileKind::Transcript;
            let is_expected = if is_transcript { !has_sidecar } else { has_same_session };
            if !is_expected || !streams.insert(header.stream.clone()) {
                return Err(Error::failed("it does not belong to the bundle's session"));
            }
            has_sidecar |= !is_transcript;
            transcript = is_transcript.then(|| header.clone()).or(transcript.take());
            check_body(body, file_kind)
        };
        validate_file().context(|| format!("the file {name:?} is refused"))?;
    }
    Ok(bundle)
}

/// Returns the agent for the kind in `header`. A declared agent must also have the same name.
fn select_instance<'a>(
    instances: &'a [AgentInstance],
    header: &Header,
) -> Result<&'a AgentInstance> {
    let has_same_name = |instance: &AgentInstance| instance.name == header.stream.agent;
    let candidates = instances.iter().filter(|instance| {
        instance.kind.name() == header.kind
            && (instance.kind != AgentKind::Declared || has_same_name(instance))
    });
    candidates.min_by_key(|instance| !has_same_name(instance)).ok_or_else(|| {
        Error::usage(format!(
            "the manifest does not enable the agent `{:.64}`",
            header.stream.agent
        ))
        .hint("enable it under `agents` in the manifest")
    })
}

fn rebuild_header(instance: &AgentInstance, header: &Header) -> Result<(Header, FileKind)> {
    if header.stream.agent.starts_with('@') || header.tombstone.is_some() {
        return Err(Error::failed("it is a tombstone or a token declaration"));
    }
    let session = header.session.as_deref().filter(|id| is_valid_id(id));
    let session = session.ok_or_else(|| Error::failed("it has no valid session id"))?;
    let file = &header.stream.file;
    let directory = match instance.agent.get_directory_naming() {
        DirectoryNaming::Carried => Some(header.directory.clone().unwrap_or_default()),
        _ => None,
    };
    if [file].into_iter().chain(&directory).any(|name| !is_valid_text(name) || name.contains("{{"))
        || header.project.as_deref().is_some_and(|project| !is_valid_directory(project))
    {
        return Err(Error::failed("its path or its project's path is invalid"));
    }
    // The directory of a project is derived later, and is always a single name.
    let example_directory = instance.derive_directory_name(Path::new("/project"));
    let checked_directory = directory.as_deref().unwrap_or(&example_directory);
    let entry = instance.validate_incoming_path(checked_directory, Some(session), file)?;
    let is_session_file =
        matches!(entry.file_kind, FileKind::Transcript | FileKind::Log | FileKind::Attachment);
    if !is_session_file
        || instance.get_file_kind(file) != Some(entry.file_kind)
        || instance.get_schema().is_whole_session(file)
    {
        return Err(Error::failed("it is not a transcript or a sidecar"));
    }
    let sender = header.machine.chars().filter(|character| is_name_character(*character));
    let machine = MACHINE_PREFIX.chars().chain(sender).take(MAX_NAME_LENGTH).collect::<String>();
    let group_id = SessionGroupId::from_session_id(session);
    let new_header = Header {
        stream: Stream { agent: instance.name.clone(), group_id, file: file.clone() },
        kind: instance.kind.name().to_owned(),
        format: Format::CURRENT,
        session: Some(session.to_owned()),
        // No machine has an empty home, so this is never the id of a real writer.
        writer: WriterId::new(&machine, Path::new("")),
        machine,
        level: header.level,
        project: header.project.clone(),
        directory,
        tokens: select_clones(header),
        ..Header::default()
    };
    Ok((new_header, entry.file_kind))
}

/// Returns the clones in `header`. Named tokens are dropped, because they would select the
/// importer's own directories.
fn select_clones(header: &Header) -> Vec<Token> {
    let convert_token = |token: &Token| {
        let is_project =
            is_valid_directory(&token.path) && Path::new(&token.path).iter().count() > 1;
        let repository = token.repository.clone().filter(|_| is_project)?;
        Some(Token::from_clone(token.path.clone(), *repository, token.is_linked))
    };
    header.tokens.iter().filter_map(convert_token).take(MAX_CLONE_COUNT).collect()
}

fn check_body(body: &[u8], file_kind: FileKind) -> Result<()> {
    // The marker would be replaced with an object of the importer's archive.
    if memchr::memmem::find(body, b"{{SYNC_LIFTED:").is_some() {
        return Err(Error::failed("it refers to data outside the bundle"));
    }
    if body.split(|byte| *byte == b'\n').any(|line| line.len() >= MAX_LINE_BYTES) {
        return Err(Error::failed(format!("a line exceeds {} MiB", MAX_LINE_BYTES >> 20)));
    }
    if !file_kind.is_document() && !body.ends_with(b"\n") {
        return Err(Error::failed("its last line is incomplete"));
    }
    Ok(())
}

/// Returns whether `id` is safe in a file name, in JSON and as a command-line argument.
fn is_valid_id(id: &str) -> bool {
    id.len() <= MAX_NAME_LENGTH
        && id.starts_with(|character: char| character.is_ascii_alphanumeric())
        && id.chars().all(is_name_character)
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "._-".contains(character)
}

fn is_valid_directory(path: &str) -> bool {
    let is_rooted = path.starts_with('/') || Path::new(path).starts_with("~");
    is_rooted && is_valid_text(path) && path.split('/').all(|name| name != "..")
}

fn is_valid_text(text: &str) -> bool {
    text.len() <= MAX_PATH_BYTES && !text.contains(char::is_control)
}
