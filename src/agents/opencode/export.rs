//! Exports OpenCode's new messages to the mirror.

use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::database::{self, Database, Session};
use super::ids;
use super::program::Program;
use super::seen::{Seen, SeenSession};
use super::storage::Storage;
use super::transcript::{Line, Transcript};
use crate::agents::mirror::Mirror;
use crate::digest::compute_digest;
use crate::error::{Context, Error, Result};

/// Updates the mirror. Returns the transcripts that could not be exported, each with the error.
pub fn export_sessions(storage: &Storage) -> Result<Vec<(PathBuf, Error)>> {
    let mirror = &storage.mirror;
    let mut failures = Vec::new();
    let fingerprint = database::compute_fingerprint(&storage.database);
    let mut seen = Seen::load_record(mirror);
    if fingerprint.is_some() && fingerprint == seen.fingerprint {
        return Ok(failures);
    }
    // A missing database may be on an unmounted disk, so its sessions are not treated as deleted.
    let Some(database) = Database::open(&storage.database)? else { return Ok(failures) };
    let sessions = database.list_sessions()?;
    remove_deleted_sessions(mirror, &sessions, &mut seen)?;

    let mut program = Program::new(storage);
    let mut is_fully_exported = true;
    for session in &sessions {
        let seen_session = seen.sessions.entry(session.id.clone()).or_default();
        seen_session.was_in_database = true;
        if seen_session.version != Some(session.version) && !mirror.is_purged(&session.id) {
            seen_session.version = None;
            if let Err(error) =
                append_new_messages(mirror, &database, &mut program, session, seen_session)
            {
                failures.push((mirror.get_transcript_path(&session.id), error));
            }
            is_fully_exported &= seen_session.version.is_some();
        }
    }
    seen.fingerprint = if is_fully_exported { fingerprint } else { None };
    seen.save_record(mirror)?;
    Ok(failures)
}

/// Returns the mirror's files that lack messages in OpenCode's database, or the database itself if
/// there are many.
pub fn list_unexported_files(storage: &Storage) -> Result<Vec<(PathBuf, Error)>> {
    const MAX_LISTED_FILE_COUNT: usize = 10;
    const HINT: &str = "`chronicle run` exports them";
    let mirror = &storage.mirror;
    let seen = Seen::load_record(mirror);
    let fingerprint = database::compute_fingerprint(&storage.database);
    if fingerprint.is_some() && fingerprint == seen.fingerprint {
        return Ok(Vec::new());
    }
    let Some(database) = Database::open(&storage.database)? else { return Ok(Vec::new()) };
    let mut files = Vec::new();
    for session in database.list_sessions()? {
        let exported_version =
            seen.sessions.get(&session.id).and_then(|seen_session| seen_session.version);
        if exported_version == Some(session.version) || mirror.is_purged(&session.id) {
            continue;
        }
        // An import also changes the version, so the messages are compared.
        let messages = database.read_messages(&session.id)?;
        let transcript = Transcript::read_transcript(&mirror.get_transcript_path(&session.id))?;
        if messages.check_mirrored(&transcript).is_err() {
            let error =
                Error::retry("OpenCode has changes to this session that are not exported yet");
            files.push((mirror.get_transcript_path(&session.id), error.hint(HINT)));
        }
    }
    if files.len() > MAX_LISTED_FILE_COUNT {
        let message = format!("{} sessions have changes that are not exported yet", files.len());
        return Ok(vec![(storage.database.clone(), Error::retry(message).hint(HINT))]);
    }
    Ok(files)
}

fn remove_deleted_sessions(mirror: &Mirror, sessions: &[Session], seen: &mut Seen) -> Result<()> {
    let database_ids: HashSet<_> = sessions.iter().map(|session| &session.id).collect();
    let is_deleted = |id: &String, seen_session: &SeenSession| {
        seen_session.was_in_database && !database_ids.contains(id)
    };
    for (id, _) in seen.sessions.iter().filter(|(id, seen_session)| is_deleted(id, seen_session)) {
        match fs::remove_file(mirror.get_transcript_path(id)) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            result => result.context(|| {
                format!("cannot remove {}", mirror.get_transcript_path(id).display())
            })?,
        }
    }
    seen.sessions.retain(|id, seen_session| !is_deleted(id, seen_session));
    Ok(())
}

fn append_new_messages(
    mirror: &Mirror,
    database: &Database,
    program: &mut Program,
    session: &Session,
    seen_session: &mut SeenSession,
) -> Result<()> {
    let path = mirror.get_transcript_path(&session.id);
    let messages = database.read_messages(&session.id)?;
    let mut transcript = Transcript::read_transcript(&path)?;
    let database_ids = messages.collect_ids();
    let new_ids = messages.list_new_ids(&transcript);
    if !new_ids.is_empty() {
        let mut lines = export_session(mirror, program, &session.id)?;
        let header = lines.remove(0);
        lines.retain(|line| line.message_id.as_deref().is_some_and(|id| new_ids.contains(id)));
        if lines.len() < new_ids.len() {
            return Err(Error::retry("`opencode export` omitted some of the session's messages"));
        }
        if transcript.lines.is_empty() {
            transcript.lines = [header].into_iter().chain(lines).collect();
            transcript.write_transcript(&path)?;
        } else if transcript.list_message_ids().all(|id| database_ids.contains(id)) {
            transcript.append_lines(&path, lines)?;
        } else {
            // OpenCode continued without turns that were undone or not yet imported. The transcript
            // is rewritten to match, and those turns are restored from the archive as a fork.
            transcript.lines.retain(|line| {
                line.message_id.as_deref().is_none_or(|id| database_ids.contains(id))
            });
            transcript.lines.extend(lines);
            transcript.write_transcript(&path)?;
        }
    }

    record_title(&mut transcript, &path, session, seen_session)?;
    if !seen_session.is_importing
        && transcript.list_message_ids().all(|id| database_ids.contains(id))
    {
        seen_session.size = transcript.get_size();
    }
    seen_session.version = (!messages.has_unfinished_turn(&transcript)).then_some(session.version);
    Ok(())
}

/// Returns the header and messages of the session `id`, with their mirror ids.
fn export_session(mirror: &Mirror, program: &mut Program, id: &str) -> Result<Vec<Line>> {
    let native_session_id = ids::to_native_session_id(id);
    let suffix = ids::derive_suffix(id);
    let output =
        program.run_subcommand("export", native_session_id.as_ref(), mirror.get_directory())?;
    let exported = Transcript::from_export(&output)
        .ok_or_else(|| Error::retry("`opencode export` did not print a complete session"))?;
    let to_mirror_id = |native_id: &str| {
        if native_id == native_session_id {
            Some(id.to_owned())
        } else {
            native_id.strip_suffix(&suffix).map(str::to_owned)
        }
    };
    Ok(exported
        .lines
        .iter()
        .map(|line| Line::new(ids::replace_ids(&line.bytes, to_mirror_id)))
        .collect())
}

/// Appends a title record to `transcript` if `session` was renamed in OpenCode.
fn record_title(
    transcript: &mut Transcript,
    path: &Path,
    session: &Session,
    seen_session: &mut SeenSession,
) -> Result<()> {
    let title = compute_digest([session.title.as_bytes()]);
    let is_renamed = match seen_session.title {
        Some(previous_title) => {
            previous_title != title
                && transcript.list_titles().last().as_ref() != Some(&session.title)
        }
        None => transcript.list_titles().all(|earlier_title| earlier_title != session.title),
    };
    if is_renamed && !transcript.lines.is_empty() {
        let line = Line::new(json!({ "title": session.title }).to_string().into_bytes());
        transcript.append_lines(path, vec![line])?;
    }
    seen_session.title = Some(title);
    Ok(())
}
