//! Queries OpenCode's database. The database is never written, and no message content is copied
//! from it.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use rusqlite::{Connection, OpenFlags, OptionalExtension};

use super::ids;
use super::transcript::Transcript;
use crate::clock;
use crate::digest::compute_digest;
use crate::error::{Error, Result};

/// A turn without updates for this duration is treated as ended without a reply.
const TURN_IDLE_TIMEOUT: SignedDuration = SignedDuration::from_hours(1);

/// Returns the paths of the database and its write-ahead log.
pub fn list_files(database: &Path) -> [PathBuf; 2] {
    let mut log = database.as_os_str().to_owned();
    log.push("-wal");
    [database.to_owned(), log.into()]
}

/// Returns a digest of the file stats of `database`, or `None` if a file was modified too recently
/// to distinguish that write from the next.
pub fn compute_fingerprint(database: &Path) -> Option<u64> {
    let mut stat_fields = Vec::new();
    // A read may create an empty write-ahead log, which must not change the fingerprint.
    for file in list_files(database)
        .iter()
        .flat_map(|file| file.metadata())
        .filter(|metadata| metadata.len() > 0)
    {
        if file.modified().ok()?.elapsed().is_ok_and(|age| age.as_millis() < 50) {
            return None;
        }
        stat_fields.extend([file.ino() as i64, file.len() as i64, file.mtime(), file.mtime_nsec()]);
    }
    Some(compute_digest([format!("{stat_fields:?}").as_bytes()]))
}

pub struct Database(Connection);

pub struct Session {
    /// The mirror id, which may differ from OpenCode's native id.
    pub id: String,
    pub title: String,
    /// A digest that changes with the session's title and messages.
    pub version: u64,
}

/// A session's messages, in order.
#[derive(Default)]
pub struct Messages(pub Vec<Message>);

pub struct Message {
    /// The mirror id, which may differ from OpenCode's native id.
    pub id: String,
    pub native_id: String,
    /// Whether the message will receive no more parts.
    is_complete: bool,
    /// Whether the message's turn has ended.
    is_turn_ended: bool,
}

impl Database {
    /// Opens the database read-only. Returns `None` if `path` does not exist.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let open = || {
            let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            // A large sort would otherwise write titles to a file in `$TMPDIR`.
            connection.pragma_update(None, "temp_store", "MEMORY")?;
            Ok(connection)
        };
        Ok(path.try_exists()?.then(open).transpose().map_err(create_read_error)?.map(Self))
    }

    /// Returns all sessions, the most recently updated first.
    pub fn list_sessions(&self) -> Result<Vec<Session>> {
        const QUERY: &str = "SELECT id, title, json_array(title, time_updated,
                (SELECT count(*) FROM message WHERE session_id = s.id),
                (SELECT time_updated FROM message WHERE session_id = s.id
                 ORDER BY time_created DESC, id DESC LIMIT 1))
            FROM session s ORDER BY time_updated DESC";
        let mut sessions = self.query_rows(QUERY, [], |row| {
            Ok(Session {
                id: ids::to_mirror_session_id(row.get_ref(0)?.as_str()?).to_owned(),
                title: String::from_utf8_lossy(row.get_ref(1)?.as_bytes()?).into_owned(),
                version: compute_digest([row.get_ref(2)?.as_bytes()?]),
            })
        })?;
        sessions.retain(|session| ids::is_safe_id(&session.id));
        Ok(sessions)
    }

    pub fn read_messages(&self, session: &str) -> Result<Messages> {
        const QUERY: &str = "SELECT id, time_updated, data ->> 'role' IS 'assistant',
                data ->> '$.time.completed' IS NOT NULL,
                data ->> 'error' IS NOT NULL OR data ->> 'finish' IS NOT 'tool-calls'
            FROM message WHERE session_id = ? ORDER BY time_created, id";
        let suffix = ids::derive_suffix(session);
        let mut last_update = 0;
        let mut messages = self.query_rows(QUERY, [ids::to_native_session_id(session)], |row| {
            let native_id: String = row.get(0)?;
            let is_reply: bool = row.get(2)?;
            let is_completed: bool = row.get(3)?;
            last_update = row.get::<_, i64>(1)?.max(last_update);
            Ok(Message {
                id: native_id.strip_suffix(&suffix).unwrap_or(&native_id).to_owned(),
                native_id,
                is_complete: is_completed || !is_reply,
                is_turn_ended: is_reply && is_completed && row.get(4)?,
            })
        })?;
        let mut has_ended = last_update < (Timestamp::now() - TURN_IDLE_TIMEOUT).as_millisecond()
            || last_update > clock::get_latest_plausible_time().as_millisecond();
        for message in messages.iter_mut().rev() {
            has_ended |= message.is_turn_ended;
            message.is_turn_ended = has_ended;
        }
        Ok(Messages(messages))
    }

    /// Returns the directory that `session` is bound to, if the session is in the database.
    pub fn get_session_directory(&self, session: &str) -> Result<Option<PathBuf>> {
        let query = "SELECT directory FROM session WHERE id = ?";
        let result =
            self.0.query_row(query, [ids::to_native_session_id(session)], |row| row.get(0));
        Ok(result.optional().map_err(create_read_error)?.map(|directory: String| directory.into()))
    }

    /// Returns whether any session has a message with `native_id`.
    pub fn has_message(&self, native_id: &str) -> Result<bool> {
        Ok(!self
            .query_rows("SELECT 1 FROM message WHERE id = ?", [native_id], |_| Ok(()))?
            .is_empty())
    }

    fn query_rows<T>(
        &self,
        query: &str,
        parameters: impl rusqlite::Params,
        read_row: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut statement = self.0.prepare_cached(query).map_err(create_read_error)?;
        statement
            .query_map(parameters, read_row)
            .and_then(Iterator::collect)
            .map_err(create_read_error)
    }
}

impl Messages {
    /// Returns the mirror ids of the messages.
    pub fn collect_ids(&self) -> HashSet<&str> {
        self.0.iter().map(|message| &*message.id).collect()
    }

    /// Returns the ids of the finished messages that are not in `transcript`.
    pub fn list_new_ids(&self, transcript: &Transcript) -> HashSet<&str> {
        let finished = self
            .list_unmirrored(transcript)
            .filter(|message| message.is_turn_ended && message.is_complete);
        finished.map(|message| &*message.id).collect()
    }

    /// Returns whether a turn is in progress. Messages from a partial import are in `transcript`
    /// and do not count.
    pub fn has_unfinished_turn(&self, transcript: &Transcript) -> bool {
        self.list_unmirrored(transcript).any(|message| !message.is_turn_ended)
    }

    /// Fails if OpenCode has turns that are not in `transcript`, which an import would interleave
    /// with other turns.
    pub fn check_mirrored(&self, transcript: &Transcript) -> Result<()> {
        if self.has_unfinished_turn(transcript) {
            Err(Error::retry("the OpenCode session has an unfinished turn"))
        } else if !self.list_new_ids(transcript).is_empty() {
            Err(Error::retry("OpenCode has unexported turns, which must be exported first"))
        } else {
            Ok(())
        }
    }

    fn list_unmirrored(&self, transcript: &Transcript) -> impl Iterator<Item = &Message> {
        let mirrored: HashSet<_> = transcript.list_message_ids().collect();
        self.0.iter().filter(move |message| !mirrored.contains(&*message.id))
    }
}

fn create_read_error(error: rusqlite::Error) -> Error {
    Error::retry(format!("cannot read OpenCode's database: {error}"))
        .hint("if the error persists, check that `opencode session list` works")
}
