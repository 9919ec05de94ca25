//! Recognizes a single transcript by its content, and converts it to a bundle.

use std::io::Read;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::Value;

use crate::agents::{Entry, FileKind};
use crate::canonical::{Home, Record};
use crate::error::{Error, Result};
use crate::format::{Bundle, BundleFile, Header, Stream};
use crate::import::home::extract_home;
use crate::import::source::create_source_agent;
use crate::manifest::{AgentKind, Config, Environment};
use crate::workspace::{AgentInstance, Machine};

/// The number of lines at the start of a file in which its agent is recognized.
const MAX_HEADER_LINE_COUNT: usize = 256;
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Returns the bundle for the transcript `bytes` from `path`, and the home that it was written in.
pub fn convert_transcript(
    config: &Config,
    env: &Environment,
    instances: &[AgentInstance],
    path: &Path,
    bytes: Vec<u8>,
    old_home: Option<&Path>,
) -> Result<(Bundle, PathBuf)> {
    let bytes = normalize_text(decompress_transcript(bytes)?);
    if Bundle::is_decompressed(&bytes) {
        return Err(Error::usage("it is a bundle that was decompressed")
            .hint("import the file that `chronicle export` wrote, without decompressing it"));
    }
    let list_lines = || bytes.split_inclusive(|byte| *byte == b'\n');
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.strip_suffix(".zst").unwrap_or(&name);
    let first_lines = Vec::from_iter(list_lines().take(MAX_HEADER_LINE_COUNT));
    let (instance, mut entry) = identify_transcript(instances, name, &first_lines)?;
    let schema = instance.get_schema();
    let last_line = list_lines().next_back().unwrap_or_default();
    if !last_line.ends_with(b"\n") && !Record::scan(last_line, schema).is_complete_json() {
        return Err(Error::failed("the transcript is truncated").hint("copy the file again"));
    }

    let read_directory =
        |line| Some(PathBuf::from(&*schema.read_metadata(&Record::scan(line, schema)).dir?));
    // Gemini CLI and Cursor do not record their project.
    let project = match list_lines().filter_map(read_directory).find(|path| path.is_absolute()) {
        Some(project) => project,
        None => env.resolve_user_path(".".as_ref())?,
    };
    let mut machine = Machine::new(config, env);
    let is_in_own_home = machine.home.abbreviate_path(&project).starts_with('~');
    let inferred_home = extract_home(&project).filter(|_| !is_in_own_home);
    let home = old_home.map(Path::to_owned).or(inferred_home).unwrap_or(env.home().to_owned());
    if home != env.home() {
        let path = home.to_string_lossy().into_owned();
        machine.home = Home { real: path.clone(), link: path };
    }
    let agent_config = config.agents.iter().find(|agent| agent.name == instance.name);
    let agent_config = agent_config.ok_or_else(|| Error::failed("the agent is not configured"))?;
    let source_instance = create_source_agent(agent_config, env.home(), &home)?;
    if instance.kind != AgentKind::Codex {
        entry.directory = source_instance.derive_directory_name(&project);
    }
    let mapper = source_instance.create_mapper(&machine.home, &entry);
    let mut body = Vec::new();
    for line in list_lines() {
        mapper.canonicalize_record(&Record::scan(line, schema), config.level, &mut body);
    }
    body.extend((!body.ends_with(b"\n")).then_some(b'\n'));
    let project = machine.home.abbreviate_path(&project);
    let header = Header {
        stream: Stream {
            agent: instance.name.clone(),
            file: entry.file.clone(),
            ..Stream::default()
        },
        kind: instance.kind.name().to_owned(),
        session: entry.session.clone(),
        machine: "file".to_owned(),
        level: config.level,
        tokens: machine.clones.create_tokens([&project]),
        project: Some(project),
        directory: Some(entry.directory.clone()),
        ..Header::default()
    };
    let bundle = Bundle { files: vec![BundleFile { header, body }] };
    bundle.check_line_count()?;
    Ok((bundle, home))
}

/// Decompresses `bytes` if Codex has compressed them.
fn decompress_transcript(bytes: Vec<u8>) -> Result<Vec<u8>> {
    if !bytes.starts_with(&ZSTD_MAGIC) {
        return Ok(bytes);
    }
    let mut text = Vec::new();
    zstd::Decoder::with_buffer(&bytes[..])?.take(Bundle::MAX_BYTES + 1).read_to_end(&mut text)?;
    Bundle::check_size(text.len() as u64)?;
    Ok(text)
}

/// Removes the byte order mark and the CRLF line endings that an editor may have added.
fn normalize_text(bytes: Vec<u8>) -> Vec<u8> {
    let content = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes);
    let mut text = Vec::with_capacity(content.len());
    let mut start = 0;
    for offset in memchr::memmem::find_iter(content, b"\r\n") {
        text.extend_from_slice(&content[start..offset]);
        start = offset + 1;
    }
    text.extend_from_slice(&content[start..]);
    text
}

/// Returns the agent that wrote `lines`, and the entry of their file, whose current name is `name`.
fn identify_transcript<'a>(
    instances: &'a [AgentInstance],
    name: &str,
    lines: &[&[u8]],
) -> Result<(&'a AgentInstance, Entry)> {
    let records = Vec::from_iter(lines.iter().filter_map(|line| serde_json::from_slice(line).ok()));
    let mut candidates = Vec::from_iter(instances);
    // A declared agent has no known header, so it is tried last.
    candidates.sort_by_key(|instance| {
        (instance.kind == AgentKind::Declared, instance.name != instance.kind.name())
    });
    let identify = |instance: &'a AgentInstance| {
        let classify_path = |path: &str| {
            let directory = match instance.kind {
                AgentKind::Codex => String::new(),
                _ => instance.derive_directory_name(Path::new("/project")),
            };
            let entry =
                instance.agent.classify_path(&Entry::format_path(&directory, None, path))?;
            (entry.file_kind == FileKind::Transcript).then_some(entry)
        };
        if instance.kind == AgentKind::Declared {
            lines.iter().find_map(|line| instance.get_schema().extract_prompt(line))?;
            return Some((instance, classify_path(name)?));
        }
        let derive_path = |record| derive_session_path(instance.kind, record, name);
        let (id, path) = records.iter().find_map(derive_path)?;
        // The original name has a local time, which the content does not determine.
        let named_entry = classify_path(Path::new(&path).with_file_name(name).to_str()?);
        let named_entry = named_entry.filter(|entry| entry.session.as_ref() == Some(&id));
        let entry = named_entry.or_else(|| classify_path(&path))?;
        Some((instance, Entry { session: Some(id), ..entry }))
    };
    candidates.into_iter().find_map(identify).ok_or_else(|| {
        Error::usage(
            "it is neither a bundle nor a transcript of an agent that the manifest enables",
        )
        .hint("name a bundle, the main .jsonl file of a session, or a directory with a backup")
    })
}

/// Returns the session id and the file's path below its project's directory, if `record` is one by
/// which the transcripts of `kind` are recognized.
fn derive_session_path(kind: AgentKind, record: &Value, name: &str) -> Option<(String, String)> {
    let get_text = |pointer| record.pointer(pointer)?.as_str();
    let get_time = |pointer| get_text(pointer)?.parse::<Timestamp>().ok();
    let (id, pattern) = match (kind, get_text("/type")) {
        // A subagent's transcript has the id of its parent session.
        (AgentKind::Claude, Some("user" | "assistant")) if record["isSidechain"] != true => {
            (get_text("/sessionId")?, "{id}.jsonl".to_owned())
        }
        (AgentKind::Pi, Some("session")) => {
            let time = get_text("/timestamp")?.replace([':', '.'], "-");
            (get_text("/id")?, format!("{time}_{{id}}.jsonl"))
        }
        (AgentKind::Codex, Some("session_meta")) => {
            let format = "sessions/%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S-{id}.jsonl";
            (get_text("/payload/id")?, get_time("/timestamp")?.strftime(format).to_string())
        }
        (AgentKind::Gemini, _)
            if record["projectHash"].is_string() && record["kind"] != "subagent" =>
        {
            let format = "chats/session-%Y-%m-%dT%H-%M-{id:8}.jsonl";
            (get_text("/sessionId")?, get_time("/startTime")?.strftime(format).to_string())
        }
        (AgentKind::Copilot, Some("session.start")) => {
            (get_text("/data/sessionId")?, "{id}/events.jsonl".to_owned())
        }
        // Cursor has the id only in the file's name.
        (AgentKind::Cursor, None)
            if record["role"].is_string() && record["message"].is_object() =>
        {
            (name.strip_suffix(".jsonl")?, "agent-transcripts/{id}/{id}.jsonl".to_owned())
        }
        _ => return None,
    };
    Some((id.to_owned(), Entry::format_path("", Some(id), &pattern)))
}
