//! Imports the mirror's new sessions and turns into OpenCode.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use super::database::{Database, Messages};
use super::ids;
use super::program::Program;
use super::schema::parse_time;
use super::seen::Seen;
use super::storage::Storage;
use super::transcript::Transcript;
use crate::agents::PendingRegistration;
use crate::canonical::Record;
use crate::digest::compute_digest;
use crate::disk;
use crate::error::{Error, Result};

pub fn import_sessions(
    storage: &Storage,
    registrations: &[PendingRegistration],
) -> Vec<Result<()>> {
    let mut program = Program::new(storage);
    let mut seen = Seen::load_record(&storage.mirror);
    registrations
        .iter()
        .map(|registration| import_session(storage, &mut program, &mut seen, registration))
        .collect()
}

fn import_session(
    storage: &Storage,
    program: &mut Program,
    seen: &mut Seen,
    registration: &PendingRegistration,
) -> Result<()> {
    program.check_available()?;
    let Some(id) = &registration.entry.session else { return Ok(()) };
    let mirror = &storage.mirror;
    let database = Database::open(&storage.database)?;
    let (bound_directory, messages) = match &database {
        Some(database) => (database.get_session_directory(id)?, database.read_messages(id)?),
        None => Default::default(),
    };
    // An import binds the session to its working directory, even if the session already exists.
    let directory = ensure_directory(bound_directory.clone().or(registration.project.clone()))?;
    let transcript = Transcript::read_transcript(&mirror.get_transcript_path(id))?;
    let has_missing_messages = |messages: &Messages| {
        let database_ids = messages.collect_ids();
        transcript.list_message_ids().any(|id| !database_ids.contains(id))
    };

    if has_missing_messages(&messages)
        || seen.sessions.get(id).is_some_and(|seen_session| seen_session.is_importing)
    {
        messages.check_mirrored(&transcript)?;
        let native_ids = assign_native_ids(id, &transcript, &messages, database.as_ref())?;
        let export_json = serialize_export(id, &transcript, &native_ids)?;
        seen.sessions.entry(id.clone()).or_default().is_importing = true;
        seen.save_record(mirror)?;
        disk::write_atomically(&mirror.get_import_path(), &export_json)?;
        let result = program.run_subcommand("import", &mirror.get_import_path(), &directory);
        fs::remove_file(mirror.get_import_path())?;
        result?;
        let imported_messages =
            Database::open(&storage.database)?.map(|database| database.read_messages(id));
        if has_missing_messages(&imported_messages.transpose()?.unwrap_or_default()) {
            return Err(Error::retry("`opencode import` omitted some of the session's messages"));
        }
    }
    let seen_session = seen.sessions.entry(id.clone()).or_default();
    if bound_directory.is_none() {
        seen_session.title =
            transcript.list_titles().last().map(|title| compute_digest([title.as_bytes()]));
    }
    seen_session.was_in_database |= transcript.list_message_ids().next().is_some();
    seen_session.size = transcript.get_size();
    seen_session.is_importing = false;
    seen.save_record(mirror)
}

fn ensure_directory(project: Option<PathBuf>) -> Result<PathBuf> {
    let project = project.ok_or_else(|| {
        Error::retry("the session's project directory does not exist on this machine")
    })?;
    if project.is_dir() {
        return Ok(project);
    }
    Err(Error::retry(format!("the project's directory {} is missing", project.display()))
        .hint("create that directory, or map the project to another with a token"))
}

/// Returns the existing or new OpenCode id of each message, by mirror id.
fn assign_native_ids<'a>(
    session: &str,
    transcript: &'a Transcript,
    messages: &'a Messages,
    database: Option<&Database>,
) -> Result<HashMap<&'a str, String>> {
    let mut native_ids: HashMap<_, _> =
        messages.0.iter().map(|message| (&*message.id, message.native_id.clone())).collect();
    for id in transcript.list_message_ids() {
        if !native_ids.contains_key(id) {
            let is_taken = database.map_or(Ok(false), |database| database.has_message(id))?;
            native_ids.insert(
                id,
                if is_taken { id.to_owned() + &ids::derive_suffix(session) } else { id.to_owned() },
            );
        }
    }
    Ok(native_ids)
}

/// Serializes the session in the format of `opencode export`.
fn serialize_export(
    id: &str,
    transcript: &Transcript,
    native_ids: &HashMap<&str, String>,
) -> Result<Vec<u8>> {
    let session = ids::to_native_session_id(id);
    let suffix = ids::derive_suffix(id);
    let messages = transcript.lines.iter().filter_map(|line| {
        let is_copy = native_ids[line.message_id.as_deref()?].ends_with(&suffix);
        Some(ids::replace_ids(&line.bytes, |field_id| match native_ids.get(field_id) {
            Some(native_id) => Some(native_id.clone()),
            None if field_id == id => Some(session.clone()),
            None => (is_copy && field_id.starts_with("prt")).then(|| field_id.to_owned() + &suffix),
        }))
    });
    let messages: Vec<_> = messages.map(strip_empty_signatures).collect();
    let info = build_current_header(session, transcript, messages.last())
        .ok_or_else(|| Error::retry("the transcript's first line is not a session header"))?;
    Ok([format!("{{\"info\":{info},\"messages\":[").as_bytes(), &messages.join(&b','), b"]}"]
        .concat())
}

/// Removes the signatures that redaction has emptied. A model rejects an empty signature, whereas
/// reasoning without a signature is never sent.
fn strip_empty_signatures(mut line: Vec<u8>) -> Vec<u8> {
    const EMPTY_SIGNATURE: &[u8] = br#"{"signature":""}"#;
    while let Some(offset) = memchr::memmem::find(&line, EMPTY_SIGNATURE) {
        line.drain(offset + 1..offset + EMPTY_SIGNATURE.len() - 1);
    }
    line
}

/// Returns the header from the first export, with the current id, title and update time.
fn build_current_header(
    session: String,
    transcript: &Transcript,
    last: Option<&Vec<u8>>,
) -> Option<Value> {
    let header = transcript.lines.first().filter(|line| line.message_id.is_none())?;
    let mut header: Value = serde_json::from_slice(&header.bytes).ok()?;
    let info = header.get_mut("info")?.as_object_mut()?;
    // An undo that was pending at the first export would delete every later turn at the next
    // prompt.
    info.retain(|key, _| !matches!(&**key, "revert" | "share" | "workspaceID"));
    info.insert("id".into(), session.into());
    info.insert("title".into(), transcript.list_titles().last()?.into());
    let last = last.map(|line| Record::scan_unprotected(line));
    if let Some(time) =
        last.and_then(|last| parse_time(&last, "completed").or(parse_time(&last, "created")))
    {
        info.get_mut("time")?
            .as_object_mut()?
            .insert("updated".into(), time.as_millisecond().into());
    }
    Some(header["info"].take())
}
